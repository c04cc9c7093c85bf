"""Kinks, ties, NaN and dtypes: where finite differences cannot say what is right."""

from functools import partial
from math import inf, nan

import numpy as np
import pytest
from helpers import close, leaf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import minigrad as mg
from minigrad.nn import functional as F

GRADIENTS = {
    "relu at 0": (mg.relu, [[-1, 0, 1]], [[0, 0, 1]]),
    "abs at 0": (mg.abs, [[-1, 0, 1]], [[-1, 0, 1]]),
    "maximum": (mg.maximum, [[1, 2, 0], [1, 0, 2]], [[0.5, 1, 0], [0.5, 0, 1]]),
    "minimum": (mg.minimum, [[1, 2, 0], [1, 0, 2]], [[0.5, 0, 1], [0.5, 1, 0]]),
    "clamp": (
        mg.clamp,
        [[-1, 0, 1, 2, 0], [0, 0, 0, 0, 3], [1, 1, 1, 1, 2]],
        [[0, 1, 1, 0, 0], [1, 0, 0, 0, 0], [0, 0, 0, 1, 1]],
    ),
    "x ** 0": (lambda x: x**0, [[0, 2]], [[0, 0]]),
    "0 ** y": (mg.pow, [[0, 0, 2], [1, 0, 1]], [[1, 0, 1], [0, 0, 2 * np.log(2)]]),
    "negative base": (lambda x: x**-2, [[-2]], [[0.25]]),
    "norm at 0": (mg.norm, [[0, 0]], [[0, 0]]),
    "std of equals": (mg.std, [[1, 1]], [[0, 0]]),
    "prod with a zero": (mg.prod, [[2, 0, 3]], [[0, 6, 0]]),
    "ties in max": (mg.max, [[1, 3, 3]], [[0, 0.5, 0.5]]),
    "NaN in max": (mg.max, [[1, nan]], [[0, 1]]),
    "ties along a dim": (lambda x: x.max(0).values, [[1, 3, 3]], [[0, 1, 0]]),
    "ties in pooling": (lambda x: F.max_pool2d(x, 2), [[[[1, 1], [1, 1]]]], [[[[1, 0], [0, 0]]]]),
    "saturation": (lambda x: x.sigmoid() + x.tanh(), [[-1000, 1000]], [[0, 0]]),
    "masked softmax": (lambda x: x.softmax(0)[0], [[0, -inf, 0]], [[0.25, 0, -0.25]]),
    "huge logits": (lambda x: F.cross_entropy(x, mg.tensor([1])), [[[1e4, -1e4]]], [[[1, -1]]]),
    "empty": (lambda x: x[:0] * 2, [[1, 2]], [[0, 0]]),
}


@pytest.mark.parametrize("name", GRADIENTS)
@pytest.mark.parametrize("create_graph", [False, True])
def test_gradient_at_an_edge(name, create_graph, device):
    function, inputs, expected = GRADIENTS[name]
    xs = [leaf(x) for x in inputs]
    for ours, theirs in zip(
        mg.autograd.grad(function(*xs).sum(), xs, create_graph=create_graph), expected
    ):
        close(ours, theirs)


def test_nan_is_never_hidden(device):
    x = mg.tensor([1.0, nan, 2.0])
    for y in (x.relu(), x.abs(), x.clamp(0, 1), x.maximum(x * 0), x.tanh(), x.exp(), x.log()):
        assert y.isnan().tolist() == [False, True, False]
    assert F.leaky_relu(x).isnan().tolist() == [False, True, False]
    assert x.max().isnan() and x.min().isnan() and x.argmax() == 1
    assert F.max_pool2d(x.view(1, 1, 3), (1, 3)).isnan()


@pytest.mark.parametrize("place", [0, 7, 16, 39])
def test_one_nan_spoils_a_whole_softmax_and_its_loss(place, device):
    x = mg.arange(40.0)[None].masked_fill(mg.arange(40) == place, nan)
    assert x.softmax(1).isnan().all() and F.cross_entropy(x, mg.tensor([3])).isnan()


def test_lerp_is_exact_at_both_ends(device):
    a, b = mg.tensor([1.0, 1e-9]), mg.tensor([1e-9, 1.0])
    assert a.lerp(b, 0).equal(a) and a.clone().lerp_(b, 1).equal(b)


@given(
    hnp.arrays("f4", hnp.array_shapes(), elements=st.sampled_from([-inf, -1, 0, 1, 2, inf, nan])),
    st.data(),
    st.booleans(),
)
def test_topk_is_the_start_of_a_stable_sort(values, data, largest):
    dim = data.draw(st.integers(0, values.ndim - 1))
    x, k = mg.tensor(values), data.draw(st.integers(0, values.shape[dim]))
    assert x.topk(k, dim, largest).indices.equal(x.argsort(dim, largest).narrow(dim, 0, k))


@pytest.mark.parametrize("loss", [F.nll_loss, partial(F.cross_entropy, label_smoothing=0.1)])
@pytest.mark.parametrize("create_graph", [False, True])
def test_logs_labels_and_indices_may_be_written_to_before_backward(loss, create_graph, device):
    def gradient(spoil):
        x, labels = mg.tensor([[1.0, 3, 2], [0, -1, 4]], requires_grad=True), mg.tensor([2, 0])
        logs, best = x.log_softmax(1), x[0].max(0)
        total = loss(logs, labels.int()) + F.nll_loss(logs, labels) + best.values
        for each in [logs, labels, best.indices] * spoil:
            each.detach().zero_()
        return mg.autograd.grad(total, x, create_graph=create_graph)[0].tolist()

    assert gradient(spoil=True) == gradient(spoil=False)


def test_a_long_column_of_indices(device):
    rows, x = np.arange(20_000)[:, None] % 9973, mg.arange(9973.0, requires_grad=True)
    picked = x[mg.tensor(rows)]
    picked.sum().backward()
    np.testing.assert_array_equal(picked.numpy(), rows)
    np.testing.assert_array_equal(x.grad.numpy(), np.bincount(rows.ravel()))


def test_promotion(device):
    f, i, i32, b = mg.ones(2), mg.arange(2), mg.arange(2).int(), mg.tensor([True, False])
    results = [i / 2, i * 0.5, i + f, i + i32, i32 + 1, i32 + i[0], b + b, b + 1, b.sum(), i > 0.5]
    expected = "float32 float32 float32 int64 int32 int32 bool int64 int64 bool"
    assert [x.dtype.name for x in results] == expected.split()


def test_a_gradient_comes_back_in_its_own_dtype(float64):
    x = leaf([1, 2])
    (x * mg.tensor([3, 4], dtype=float64)).sum().backward()
    assert x.grad.dtype is mg.float32 and x.grad.tolist() == [3, 4]


def test_integers_divide_as_in_python(device):
    a, b = np.array([7, -7, 7, -7, 6, -(2**63)]), np.array([2, 2, -2, -2, -3, -1])
    with np.errstate(over="ignore"):
        assert (mg.tensor(a) // mg.tensor(b)).tolist() == (a // b).tolist()
    assert (mg.tensor(a) % mg.tensor(b)).tolist() == (a % b).tolist()
    assert (mg.tensor([3, -2, 2**31]) ** 2).tolist() == [9, 4, 2**62]


@pytest.mark.parametrize("integer", [np.int64, np.int32, mg.tensor])
@pytest.mark.parametrize(
    "call",
    [
        lambda n: mg.multinomial(mg.ones(43, 2), n),
        lambda n: F.conv2d(mg.ones(1, 2, 3, 43), mg.ones(2, 1, 2, 2), groups=n),
        lambda n: F.conv_transpose2d(mg.ones(1, 2, 3, 43), mg.ones(2, 1, 2, 2), groups=n),
    ],
)
def test_any_integer_will_do_for_a_size(device, call, integer):
    """Plans are remembered by value, so one made from a stranger would be given to `int`s too."""
    results = call(integer(2)), call(2)
    assert results[0].shape == results[1].shape
    assert {type(n) for x in results for n in (*x.shape, *x.stride(), x.numel())} == {int}


def test_empty_tensors(device):
    x = mg.zeros(0, 3, requires_grad=True)
    w = leaf(np.ones((3, 2)))
    (x @ w).softmax(1).sum().backward()
    assert x.grad.shape == (0, 3) and w.grad.tolist() == [[0, 0]] * 3
    assert x.sum(0).tolist() == [0, 0, 0] and x.mean().isnan() and x.prod() == 1
