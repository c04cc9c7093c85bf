"""Views share their base's memory, and stay in step with its history."""

import numpy as np
import pytest
from helpers import close, leaf

import minigrad as mg

VIEWS = {
    "reshape": (lambda x: x.reshape(-1, 2), lambda a: a.reshape(3, 2)),
    "permute": (lambda x: x.permute(-1, 0, 1), lambda a: a.transpose(2, 0, 1)),
    "transpose": (lambda x: x.transpose(0, -1), lambda a: a.swapaxes(0, 2)),
    "expand": (lambda x: x.expand(2, -1, 4, -1), lambda a: np.broadcast_to(a, (2, 2, 4, 3))),
    "slice": (lambda x: x[1, :, 1:], lambda a: a[1, :, 1:]),
    "view of a view": (lambda x: x[1].T[::2], lambda a: a[1].T[::2]),
    "empty expansion": (lambda x: x.expand(2, 0, 3), lambda a: a[:, :0]),
}
NUMBERS = np.arange(6).reshape(2, 1, 3)


@pytest.mark.parametrize("name", VIEWS)
def test_like_arrays_share_a_layout(name):
    ours, theirs = VIEWS[name]
    first = ours(mg.tensor(NUMBERS))._array.layout
    assert ours(mg.tensor(NUMBERS))._array.layout is first
    assert ours(mg.tensor(NUMBERS).float())._array.layout is not first
    assert first.is_contiguous == theirs(NUMBERS).flags.c_contiguous


@pytest.mark.parametrize("name", VIEWS)
@pytest.mark.parametrize("written", [False, True])
def test_a_view_has_the_values_and_history_that_its_base_has_now(name, written, device):
    ours, theirs = VIEWS[name]
    x = leaf(NUMBERS)
    base = x * 1
    view, factor = ours(base), 3 if written else 1
    if written:
        base *= factor
    close(view, theirs(NUMBERS) * factor)
    weights = np.arange(view.numel(), dtype="f4").reshape(view.shape)
    view.backward(mg.tensor(weights))
    expected = np.bincount(theirs(NUMBERS).ravel(), weights.ravel(), 6)
    close(x.grad.flatten(), expected * factor)


@pytest.mark.parametrize(
    ("view", "message"),
    [
        (lambda x: x.reshape(4), "does not fit"),
        (lambda x: x.reshape(-1, 4), "does not fit"),
        (lambda x: x.reshape(-2, -3, 1), "does not fit"),
        (lambda x: x.reshape(-1, 0), "does not fit"),
        (lambda x: x[0, 0].reshape(-1, -1), "does not fit"),
        (lambda x: x.permute(0, 0), "not an order"),
        (lambda x: x.expand(2, 6), "cannot be expanded"),
        (lambda x: x.expand(-1, 2, 3), "cannot be expanded"),
    ],
)
def test_a_view_that_does_not_fit_is_refused(view, message, device):
    with pytest.raises(RuntimeError, match=message):
        view(mg.ones(2, 3))


def test_shapes_may_have_no_elements_or_no_dimensions(device):
    assert mg.ones(0, 3).reshape(3, 0).shape == mg.ones(0).reshape(3, -1).shape == (3, 0)
    assert mg.ones(1).reshape(()).shape == ()


def test_a_cast_copies_only_to_another_dtype(device):
    x = leaf([1.5])
    assert x.float() is x and x.long().tolist() == [1]


def test_a_reshape_that_had_to_copy_is_no_view(device):
    x = leaf([[1, 2], [3, 4]])
    base = x * 1
    copy = base.T.reshape(4)
    base *= 5
    part = copy[:2]
    part *= 3
    copy.sum().backward()
    close(x.grad, [[3, 1], [3, 1]])


def test_a_base_may_start_anywhere_in_its_memory(device):
    base, x = mg.zeros(3, 2)[1:].detach(), leaf([1, 2])
    base[1] = x
    base.backward(mg.tensor([[1.0, 2], [3, 4]]))
    close(x.grad, [3, 4])


def test_a_view_keeps_its_node_until_the_base_is_written(device):
    base = leaf([1, 2]) * 1
    view = base[0]
    first = view.grad_fn
    assert first.name == "slice"
    base += 1
    assert view.grad_fn is view.grad_fn is not first


def test_a_view_catches_up_even_if_first_looked_at_under_no_grad(device):
    base, x = mg.zeros(2), leaf([1, 2])
    view = base[1]
    base += x
    with mg.no_grad():
        assert view.requires_grad
    view.backward()
    close(x.grad, [0, 1])


def test_a_view_made_under_no_grad_stays_a_constant_and_so_do_its_views(device):
    base = leaf([1, 2]) * 1
    with mg.no_grad():
        view = base[:]
    inner = view[0]
    base *= 2
    assert inner.item() == 2 and not view.requires_grad and not inner.requires_grad


def test_replacing_the_data_of_a_base_parts_it_from_its_views(device):
    x = leaf([1, 2])
    base = x * 1
    view = base[:]
    base.data = mg.zeros(2)
    base *= 5
    view *= 3
    view.sum().backward()
    close(x.grad, [3, 3])
    close(base, [0, 0])


def test_a_base_that_is_not_dense_cannot_be_written_through_a_view_in_the_graph(device):
    base = mg.zeros(2, 2).T.detach()
    with pytest.raises(RuntimeError, match="non-contiguous"):
        base[0] = leaf([1, 2])
    base[1] = 5
    close(base, [[0, 0], [5, 5]])
