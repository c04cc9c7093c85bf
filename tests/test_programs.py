"""Random programs of shared nodes, views, indexing and writes in place.

Each gives NumPy's values and the finite-difference gradient, or a clear refusal, and leaks nothing.
"""

import numpy as np
from helpers import allocated
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad.testing import arrays, to_tensor

REFUSALS = ("modified by an inplace operation", "share memory")


def tanh(x):
    return np.tanh(x) if isinstance(x, np.ndarray) else x.tanh()


def copy(x):
    return x.copy() if isinstance(x, np.ndarray) else x.clone()


def write(target, key, value):
    target[key] = value


def add_at(target, key, value):
    target[key] += value


# Every value is 2 x 2, so any two combine. A step takes two earlier values, and may make a new one.
STEPS = {
    "add": lambda a, b: a + b,
    "mul": lambda a, b: a * b / 2,
    "matmul": lambda a, b: a @ b / 4,
    "tanh": lambda a, b: tanh(a),
    "centre": lambda a, b: a - b.mean(0),
    "copy": lambda a, b: copy(a),
    "transpose": lambda a, b: a.T,
    "new axis": lambda a, b: a[None][0],
    "rows": lambda a, b: a[[1, 1]],
    "columns": lambda a, b: a[:, [1, 0]],
    "iterate": lambda a, b: b * list(a)[1],
    "+=": lambda a, b: a.__iadd__(b),
    "*=": lambda a, b: a.__imul__(tanh(b)),
    "row *= row": lambda a, b: (a[0].__imul__(b[1]), None)[1],
    "row =": lambda a, b: write(a, 0, copy(b[:, 1])),
    "column +=": lambda a, b: add_at(a, (slice(None), 1), b[0]),
    "constant =": lambda a, b: write(a, (1, 0), 0.5),
    "repeated index =": lambda a, b: write(a, [1, 1], copy(b)),
    "index +=": lambda a, b: add_at(a, ([0, 1], [1, 1]), b[0]),
}
picks = st.integers(0, 20)
programs = st.lists(st.tuples(st.sampled_from(list(STEPS)), picks, picks), min_size=2, max_size=8)


def run(program, x, y, constant):
    values = [copy(constant), copy(x), copy(y)]
    for name, i, j in program:
        result = STEPS[name](values[i % len(values)], values[j % len(values)])
        values += [] if result is None else [result]
    return values


def is_accepted(program, x, y):
    xs = [to_tensor(each).requires_grad_() for each in (x, y)]
    constant = np.array([[0.3, -0.6], [0.9, 0.2]])
    for ours, theirs in zip(run(program, *xs, mg.tensor(constant)), run(program, x, y, constant)):
        np.testing.assert_allclose(ours.numpy(), theirs, 1e-10, 1e-10)
    try:
        return mg.autograd.gradcheck(
            lambda *xs: run(program, *xs, mg.tensor(constant)), xs, atol=1e-6, rtol=1e-5
        )
    except RuntimeError as error:
        assert any(reason in str(error) for reason in REFUSALS), error
        return False


def test_random_programs(device, float64, no_collector):
    outcomes = []

    @settings(max_examples=8 * settings.default.max_examples)
    @given(programs, arrays((2, 2), -1, 1), arrays((2, 2), -1, 1))
    def right_or_refused(program, x, y):
        before = allocated()
        outcomes.append(is_accepted(program, x, y))
        assert allocated() == before

    right_or_refused()
    assert np.mean(outcomes) > 0.5, "refusing everything is not a way to pass"


def test_random_programs_in_forward_mode(device, float64):
    """A tangent needs nothing that was saved, so no write in place is a reason to refuse."""
    constant, h = np.array([[0.3, -0.6], [0.9, 0.2]]), 1e-6

    @settings(max_examples=8 * settings.default.max_examples)
    @given(programs, *[arrays((2, 2), -1, 1)] * 4)
    def matches_differences(program, x, y, u, v):
        def function(x, y):
            return run(program, x, y, mg.tensor(constant))

        _, tangents = mg.func.jvp(
            function, (to_tensor(x), to_tensor(y)), (to_tensor(u), to_tensor(v))
        )
        above, below = (run(program, x + s * u, y + s * v, constant) for s in (h, -h))
        for tangent, a, b in zip(tangents, above, below, strict=True):
            np.testing.assert_allclose(tangent.numpy(), (a - b) / (2 * h), 1e-5, 1e-6)

    matches_differences()


def test_random_programs_under_capture(no_collector, backwards):
    replayed, draw = [], np.random.default_rng(0).uniform
    backwards()

    @settings(max_examples=settings.default.max_examples)  # each compiles kernels of its own
    @given(programs)
    def same_as_eager(program):
        def step(x, y, constant):
            values = run(program, x, y, constant)
            total = sum((value * n).sum() for n, value in enumerate(values, 1))
            return [*values, *mg.autograd.grad(total, [x, y])]

        captured = mg.capture(step)
        for _ in range(4):
            xs = [
                mg.tensor(draw(-1, 1, (2, 2)).astype("f4"), requires_grad=n < 2) for n in range(3)
            ]
            try:
                eager = step(*xs)
            except RuntimeError as error:
                assert any(reason in str(error) for reason in REFUSALS), error
                return
            for ours, theirs in zip(captured(*xs), eager, strict=True):
                np.testing.assert_array_equal(ours.numpy(), theirs.numpy())
        replayed.append("launches" in str(captured))

    same_as_eager()
    assert replayed and all(replayed)
