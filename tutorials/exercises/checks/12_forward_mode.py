"""Checks for chapter 12, against Jacobians written out in full and derivatives done by algebra."""

import numpy as np
from grading.rules import forbids
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import minigrad as mg

SETTINGS = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate, Phase.shrink],
)
SIDES = st.integers(1, 3)


def tables(rows, columns):
    row = st.lists(st.integers(-2, 2), min_size=columns, max_size=columns)
    return st.lists(row, min_size=rows, max_size=rows)


def same(found, expected):
    return np.shape(found) == np.shape(expected) and np.allclose(found, expected, atol=1e-6)


@forbids("minigrad", advice="Work the tangent out on paper, and write it in NumPy.")
def check_softmax_tangent(answer):
    def compare(x, v):
        what = f"for x = {x} and v = {v},"
        x, v = np.array(x, float), np.array(v, float)
        y = np.exp(x - np.logaddexp.reduce(x, axis=1, keepdims=True))
        expected = np.array([(np.diag(p) - np.outer(p, p)) @ each for p, each in zip(y, v)])
        with np.errstate(all="ignore"):
            found = np.asarray(answer(x, v), float)
        hints = [
            (found.shape != x.shape, f"It must have the shape of x, which is {x.shape}."),
            (np.isnan(found).any(), "Did exp overflow? Subtract each row's largest score first."),
            (same(found, y * v), "The sum that you divide by has a tangent too."),
            (same(found, y * (1 - y) * v), "Softmax is not elementwise: each x_j moves every y_k."),
            (len(x) > 1, "Does each row have sums of its own? See `axis` and `keepdims`."),
            (True, "Each row of y adds up to 1, so each row of its tangent must add up to 0."),
        ]
        hint = next(text for applies, text in hints if applies)
        assert same(found, expected), f"{what} you gave\n{found}\nand not\n{expected}\n{hint}"

    @SETTINGS
    @given(st.tuples(SIDES, SIDES).flatmap(lambda shape: st.tuples(tables(*shape), tables(*shape))))
    def tangent_is_right(x_and_v):
        compare(*x_and_v)

    tangent_is_right()
    compare([[1000, 999]], [[1, 0]])
    compare([[1000, 999], [0, 1]], [[1, 0], [1, 0]])


@forbids(
    "minigrad.func",
    "minigrad.autograd.functional",
    advice="Call `grad` twice: first by x with create_graph=True, and then by u.",
)
def check_jvp_by_reverse(answer):
    def compare(A, x, v):
        what = f"for f(x) = A @ x^2 with A = {A}, x = {x} and v = {v},"
        J, passes = 2 * np.array(A) * x, []

        def f(point):
            y = mg.tensor(A, dtype=mg.float32) @ (point * point)
            if y.requires_grad:
                y.register_hook(lambda g: passes.append(None))
            return y

        point = mg.tensor(x, dtype=mg.float32, requires_grad=True)
        found = answer(f, point, mg.tensor(v, dtype=mg.float32))
        assert isinstance(found, mg.Tensor), f"return a Tensor, not a {type(found).__name__}"
        found = found.detach().numpy()
        is_transposed = len(A) == len(v) and same(found, J.T @ v)
        hint = "\nThat is J^T v, which is what one backward pass gives." if is_transposed else ""
        assert same(found, J @ v), f"{what} J v is {J @ v}, but you gave {found}{hint}"
        assert point.grad is None, "x.grad was changed: use grad(), not backward()"
        assert passes, "nothing went backward through f: finite differences are only estimates"
        assert len(passes) <= 2, f"{len(passes)} backward passes went through f: do not build J"

    def for_shapes(shapes):
        @SETTINGS
        @given(shapes.flatmap(lambda shape: st.tuples(tables(*shape), tables(2, shape[1]))))
        def product_is_right(case):
            A, (x, v) = case
            compare(A, x, v)

        product_is_right()

    for_shapes(SIDES.map(lambda n: (n, n)))  # first, since here J^T v raises no error of its own
    for_shapes(st.tuples(SIDES, SIDES))


# An expression is a number, a variable's name, ("+", a, b), ("*", a, b) or ("d", name, body, at).
NAMES = "xyz"


@st.composite
def expressions(draw, names, depth):
    kind = draw(st.sampled_from(["leaf", "+", "*", "d", "*", "d"])) if depth else "leaf"
    if kind == "leaf" or (kind == "d" and names == NAMES):
        return draw(st.sampled_from([1, 2, *names, *names]))
    if kind == "d":
        inner = NAMES[: len(names) + 1]
        return "d", inner[-1], draw(expressions(inner, depth - 1)), draw(expressions(names, 0))
    return kind, draw(expressions(names, depth - 1)), draw(expressions(names, depth - 1))


def written(e):
    match e:
        case "d", name, body, at:
            return f"derivative(lambda {name}: {written(body)}, {written(at)})"
        case sign, a, b:
            return f"({written(a)} {sign} {written(b)})"
    return str(e)


def evaluate(e, values, derivative):
    match e:
        case "d", name, body, at:
            return derivative(
                lambda x: evaluate(body, values | {name: x}, derivative),
                evaluate(at, values, derivative),
            )
        case sign, a, b:
            a, b = evaluate(a, values, derivative), evaluate(b, values, derivative)
            return a + b if sign == "+" else a * b
    return values.get(e, e)


def differentiate(e, by):
    match e:
        case "+", a, b:
            return "+", differentiate(a, by), differentiate(b, by)
        case "*", a, b:
            return "+", ("*", differentiate(a, by), b), ("*", a, differentiate(b, by))
    return int(e == by)


def by_algebra(e, values):
    """`e` with its derivatives worked out as formulas, and `values` put for its variables."""
    match e:
        case "d", name, body, at:
            slope = differentiate(by_algebra(body, {}), name)
            return by_algebra(by_algebra(slope, {name: at}), values)
        case sign, a, b:
            return sign, by_algebra(a, values), by_algebra(b, values)
    return values.get(e, e)


@forbids("minigrad", advice="Write a class of dual numbers, as the chapter did.")
def check_derivative(answer):
    def compare(e):
        expected = evaluate(by_algebra(e, {}), {}, None)
        try:
            found = evaluate(e, {}, answer)
        except (AttributeError, TypeError) as error:
            hint = "f may return a plain number, and may put one on either side of + and *."
            raise AssertionError(f"{written(e)} raised {error!r}\n{hint}") from error
        hint = "Check the rules for + and *. The argument's tangent is 1, and a constant's is 0."
        if written(e).count("derivative") > 1:
            hint = (
                "Was one call's tangent taken for another's? Compare tags in + and *, and also "
                "when `derivative` reads the tangent of f's result."
            )
        assert found == expected, f"{written(e)} is {expected}, but you gave {found}\n{hint}"

    @settings(SETTINGS, max_examples=60)
    @given(expressions("x", 4), st.integers(1, 3))
    def nests(body, at):
        compare(("d", "x", body, at))

    nests()
    compare(("d", "x", ("*", "x", ("d", "y", ("+", "x", "y"), 1)), 1))  # the chapter's puzzle
    compare(("d", "x", ("*", "x", ("d", "y", "x", 1)), 1))
    compare(("d", "x", ("d", "y", ("d", "z", ("*", "x", ("*", "y", "z")), 1), 2), 3))
