"""Writes in place give the right gradient, or are refused and change nothing."""

import pytest
from helpers import close, leaf

import minigrad as mg


@pytest.mark.parametrize(
    "overwrite",
    [
        lambda y: y.add_(1),
        lambda y: y.data.zero_(),
        lambda y: y.detach()[0].fill_(3),
        lambda y: y.view(2, 1).mul_(2),
        lambda y: y.__setitem__([1], 0),
    ],
)
def test_overwriting_what_backward_needs_names_who_saved_it(overwrite, device):
    x, other = leaf([1, 2]), leaf(1)
    y = x * 1
    loss = y.sin().sum() + other
    overwrite(y)
    with pytest.raises(RuntimeError, match="sin saved 'x'.*inplace"):
        loss.backward()
    assert x.grad is None and other.grad is None


def test_an_optimizer_step_counts_as_a_write(device):
    w = leaf([1, 2])
    loss = (w * w).sum()
    loss.backward(retain_graph=True)
    mg.optim.SGD([w], lr=1).step()
    with pytest.raises(RuntimeError, match="mul"):
        loss.backward()


def view_made_under_no_grad(x):
    y = x * 1
    with mg.no_grad():
        v = y[0]
    return y, lambda: v.mul_(2)


@pytest.mark.parametrize(
    ("setup", "message"),
    [
        (lambda x: (x, lambda: x.add_(1)), "leaf"),
        (lambda x: (x, lambda: x[0].zero_()), "leaf"),
        (lambda x: (x, lambda: x.__setitem__([0], 5)), "leaf"),
        (lambda x: (y := x * 1, lambda: y.add_(mg.ones(2, 2))), "cannot write shape"),
        (lambda x: (y := x * 1, lambda: y.expand(2, 2).add_(1)), "share memory"),
        (lambda x: (y := mg.arange(2), lambda: y.mul_(0.5)), "does not fit"),
        (lambda x: (y := mg.arange(2), lambda: y.__ifloordiv__(0)), "zero"),
        (view_made_under_no_grad, "no_grad"),
    ],
)
def test_a_refused_write_changes_nothing(setup, message, device):
    target, write = setup(leaf([1, 2]))
    before, uses_it = target.tolist(), (target * leaf([1, 1])).sum()
    with pytest.raises(RuntimeError, match=message):
        write()
    assert target.tolist() == before
    uses_it.backward()  # not even the version moved


def test_views_follow_their_base_and_the_base_its_views(device):
    x = leaf([2, 3])
    out = mg.zeros(2, 2)
    column = out[:, 0]
    out[0] = x * x
    out.T[0] += x
    assert column.tolist() == [6, 3]
    (column * mg.tensor([1, 10])).sum().backward()
    close(x.grad, [5, 10])


def test_multiplying_in_place_by_itself(device):
    x = leaf([2, 3])
    y = x * 1
    y *= y
    y.sum().backward()
    close(x.grad, [4, 6])


def test_overlapping_writes_copy_first(device):
    x = mg.arange(40.0)
    x[1:] += x[:-1]
    assert x.tolist() == [0, *range(1, 79, 2)]
    square = mg.arange(100.0).view(10, 10)
    expected = square.T.tolist()
    assert square.copy_(square.T).tolist() == expected


def test_a_retained_gradient_is_that_of_the_newest_value(device):
    y = leaf([1]) * 1
    y.retain_grad()
    y *= 3
    (y * 2).backward()
    close(y.grad, [2])
