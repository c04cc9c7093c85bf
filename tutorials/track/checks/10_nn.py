"""Stage 10."""

import nn
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from tensor import Tensor
from value import order

from track.checks.bench import bench
from track.checks.expect import and_then, refused

few = settings(max_examples=15)
small = st.integers(1, 4)
ROUNDING = 2e-5


def parameter(b, values):
    return Tensor(b.put(values, writable=True), requires_grad=True)


@few
@given(small, small, small)
def check_linear(rows, n_in, n_out):
    with bench() as b:
        layer = nn.Linear(n_in, n_out, np.random.default_rng(0))
        for name, shape in (("weight", (n_in, n_out)), ("bias", (n_out,))):
            p = getattr(layer, name, None)
            assert isinstance(p, Tensor) and p.shape == shape, f"{name} should be a {shape} Tensor"
            assert p.requires_grad and not p.inputs, f"{name} should be a leaf that requires_grad"
        b.expect("the bias", layer.bias.data, np.zeros(n_out))
        (x, xs), (bias, biases) = b.random((rows, n_in)), b.random((n_out,), low=1)
        layer.bias = Tensor(bias, requires_grad=True)
        out, wanted = layer(Tensor(x)), xs @ b.read(layer.weight.data) + biases
        assert isinstance(out, Tensor), f"forward should return a Tensor, not {out!r}"
        b.expect("the output", out.data, wanted, "It is x @ weight + bias.", ROUNDING)
        assert {layer.weight, layer.bias} <= set(order(out)), "use Tensor's own operations"

        one, other = (
            b.read(nn.Linear(200, 50, np.random.default_rng(1)).weight.data) for _ in "12"
        )
        assert (one == other).all(), "draw the weights with `rng`, so that a run can be repeated"
        assert abs(one.mean()) < 0.005 and abs(one.std() - 0.1) < 0.005, (  # 5 standard errors
            "With 200 inputs the weights should have mean 0 and standard deviation"
            f" sqrt(2 / 200) = 0.1,\nbut they have {one.mean():.3f} and {one.std():.3f}."
        )


leaves = st.sampled_from(["parameter", "shared parameter", "constant", "text"])
modules = st.recursive(
    st.lists(leaves, max_size=2).map(tuple),
    lambda inner: st.lists(
        leaves | inner | st.lists(leaves | inner, max_size=2), min_size=1, max_size=3
    ).map(tuple),
    max_leaves=6,
)


@settings(max_examples=100)
@given(modules)
def check_parameters(attributes):
    """A tuple stands for a Module with those attributes, and a list for a list."""

    def made(plan):
        if isinstance(plan, list):
            return [made(each) for each in plan]
        if isinstance(plan, tuple):
            module = nn.Module()
            vars(module).update({f"attribute{k}": made(each) for k, each in enumerate(plan)})
            return module
        if plan == "text":
            return plan
        tensor = shared if plan == "shared parameter" else Tensor(x, (), plan == "parameter")
        if tensor.requires_grad:
            wanted.add(tensor)
        return tensor

    with bench() as b:
        x, wanted = b.put(0), set()
        shared = Tensor(x, requires_grad=True)
        got = made(attributes).parameters()
    assert isinstance(got, list), f"the result should be a list, but is {got!r}"
    assert set(got) <= wanted, "only Tensors that require a gradient are parameters"
    assert set(got) == wanted, (
        f"You found {len(set(got))} of {len(wanted)}. Look inside lists and Modules too."
        "\n(Below, a tuple stands for a Module and its attributes.)"
    )
    assert len(got) == len(wanted), "a shared parameter is listed twice, so it would move twice"


@and_then([3, 4, 1000], [3, 4, -1000])
@few
@given(small, st.integers(2, 4), st.sampled_from([0, 1000, -1000]))
def cross_entropy_case(rows, classes, added_to_first_row):
    with bench() as b:
        scores = b.rng.integers(-8, 8, (rows, classes)) / 4
        labels = b.rng.integers(0, classes, rows)
        chances = np.exp(scores) / np.exp(scores).sum(1, keepdims=True)
        wanted = -np.log(chances[np.arange(rows), labels]).mean()
        scores[0] += added_to_first_row  # which changes no probability
        logits = Tensor(b.put(scores), requires_grad=True)
        loss = nn.cross_entropy(logits, labels)
        assert isinstance(loss, Tensor), f"the loss should be a Tensor, but is {loss!r}"
        assert np.isfinite(b.read(loss.data)).all(), (
            "The loss is infinite or NaN. In float32 exp(89) is too large, and exp(-104) is 0:"
            "\nfirst subtract from each row the largest logit of THAT row."
        )
        mistakes = {"Take the mean over the rows.": wanted * rows, "The sign is wrong.": -wanted}
        b.expect("the loss", loss.data, wanted, "", ROUNDING, mistakes)
        loss.backward()
        advice = "Build the loss from Tensor's operations, so that all of it is in the graph."
        assert logits.grad is not None, f"No gradient reached the logits. {advice}"
        gradient = (chances - np.eye(classes)[labels]) / rows
        b.expect("the gradient of the logits", logits.grad, gradient, advice, ROUNDING)
        for bad in ([classes] * rows, [-1] * rows, [0] * (rows + 1)):
            with refused(f"for logits of shape {logits.shape}, the labels {bad}"):
                nn.cross_entropy(logits, np.array(bad))


def check_cross_entropy():
    cross_entropy_case()
    with bench() as b:
        loss = nn.cross_entropy(Tensor(b.put([[0, 200]])), np.array([0]))
        advice = "That probability rounds to 0. Work out its log as logit - log(sum(exp(logits)))."
        b.expect("the loss for logits [0, 200] and label 0", loss.data, 200, advice, ROUNDING)


def check_zero_grad():
    with bench() as b:
        parameters = [parameter(b, [1, 2]), parameter(b, 3)]
        for p in parameters:
            p.grad = b.random(p.shape)[0]
        nn.Adam(parameters).zero_grad()
        assert all(p.grad is None for p in parameters), "every parameter's grad should be None"


@and_then([[True, False, True], 0.5])
@few
@given(st.lists(st.booleans(), min_size=1, max_size=3), st.sampled_from([1e-8, 0.5]))
def check_adam(second_has_grad, eps):
    """Two parameters. The first has a gradient at every step, and the second only at some."""
    lr, beta1, beta2 = 0.25, 0.75, 0.875
    with bench() as b:
        values = [np.array([1.0, -2.0]), np.array([[3.0], [0.5]])]
        parameters = [parameter(b, each) for each in values]
        arrays, m, v, t = [p.data for p in parameters], [0, 0], [0, 0], [0, 0]
        adam = nn.Adam(parameters, lr, beta1, beta2, eps)
        for step, has_grad in enumerate([*second_has_grad, True], 1):
            mistakes = [{}, {}]
            for k, p in enumerate(parameters):
                p.grad, g = b.random(p.shape, low=1) if k == 0 or has_grad else (None, None)
                if g is not None:
                    m[k], v[k] = beta1 * m[k] + (1 - beta1) * g, beta2 * v[k] + (1 - beta2) * g * g
                    t[k] += 1
                    mean, square = m[k] / (1 - beta1 ** t[k]), v[k] / (1 - beta2 ** t[k])
                    move = lr * mean / (np.sqrt(square) + eps)
                    mistakes[k] = {
                        "Move AGAINST the gradient.": values[k] + move,
                        "Correct m and v for having begun at 0.": (
                            values[k] - lr * m[k] / (np.sqrt(v[k]) + eps)
                        ),
                        "eps goes outside the root.": values[k] - lr * mean / np.sqrt(square + eps),
                    }
                    values[k] = values[k] - move
            adam.step()
            for k, p in enumerate(parameters):
                assert p.data is arrays[k], "write into p.data, with apply's `out`: keep the array"
                advice = "Store m and v uncorrected, and count each parameter's own steps, from 1."
                what = f"after step {step}, parameter {k}"
                b.expect(what, p.data, values[k], advice, ROUNDING, mistakes[k])
        kept = [*adam.m.values(), *adam.v.values()]
        assert not any(getattr(each, "inputs", None) for each in kept), (
            "m or v carries a graph, which grows at every step: make the gradient a plain Tensor."
        )
