"""Writes in place give the right gradient, or are refused and change nothing."""

import pytest
from helpers import allocated, close, leaf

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


def test_an_update_outside_the_graph_reads_the_old_values_and_counts_as_a_write(device):
    w = mg.arange(100.0).view(10, 10).clone().requires_grad_()
    loss, expected = (w * w).sum(), (w + w.T - w[0]).tolist()
    w.data += w.data.T - w.data[0]
    assert w.tolist() == expected
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    for alias in (w.data.T, w.data[0]):
        expected = (w + alias).tolist()
        w.data += alias
        assert w.tolist() == expected


def test_a_retained_gradient_is_that_of_the_newest_value(device):
    y = leaf([1]) * 1
    y.retain_grad()
    y *= 3
    (y * 2).backward()
    close(y.grad, [2])


@pytest.mark.parametrize("write", ["add_", "copy_"])
def test_a_constant_that_is_written_in_the_graph_joins_it(write, device):
    x, target = leaf([1, 2]), mg.zeros(2)
    assert getattr(target, write)(x * 3) is target
    target.sum().backward()
    close(x.grad, [3, 3])


def test_a_write_to_a_whole_tensor_adds_one_node(device):
    y = leaf([1, 2]) * 1
    assert y.tanh_().grad_fn.name == "tanh"


def test_what_was_overwritten_gets_a_gradient_of_zero(device):
    x = leaf([1, 2])
    (x * 3).fill_(1).sum().backward()
    close(x.grad, [0, 0])


def test_integers_that_are_copied_from_the_graph_stay_out_of_it(device):
    counts = mg.zeros(2, dtype=mg.int64)
    counts[:1] = leaf([1.5])
    assert counts.tolist() == [1, 0] and not counts.requires_grad


@pytest.mark.parametrize("write", ["add_", "copy_"])
def test_a_view_made_under_no_grad_may_be_written_only_outside_the_graph(write, device):
    constant, x = mg.zeros(2), leaf([0, 0])
    with mg.no_grad():
        of_constant, of_leaf = constant[0], x[0]
        getattr(of_leaf, write)(1)
    getattr(of_constant, write)(1)
    with pytest.raises(RuntimeError, match="made under no_grad"):
        getattr(of_constant, write)(leaf(5))
    assert constant.tolist() == x.tolist() == [1, 0]


def test_only_elements_that_really_repeat_are_refused(device):
    x = mg.zeros(2)
    x.expand(1, 2).add_(1)
    x.expand(3, 2)[0:1].add_(1)
    x.expand(3, 2)[:, :0].add_(1)
    assert x.tolist() == [2, 2]


@pytest.mark.parametrize(
    "write", [lambda x: x.add_(x), lambda x: x.mul_(x), lambda x: x.copy_(x[:])]
)
def test_a_write_that_is_safe_as_it_is_copies_nothing(write, device):
    x = mg.ones(4)
    before = mg.memory.stats().allocations
    write(x)
    assert mg.memory.stats().allocations == before


def test_assigning_a_tensor_to_itself_is_no_write(device):
    x, w = mg.ones(2), leaf([1, 2])
    loss = (x * w).sum()
    x[:] = x
    loss.backward()
    close(w.grad, [1, 1])


def test_the_graph_does_not_keep_a_written_tensor_alive(device, no_collector):
    y = leaf([1] * 1024) * 1
    y += 1
    loss, before = y.sum(), allocated()
    del y
    assert allocated() == before - 4096 and loss.requires_grad


def test_anomaly_detection_names_the_line_of_a_write_through_a_view(device):
    with mg.autograd.detect_anomaly():
        y = leaf([1, 2]) * 1
        y[0] = 5
        with pytest.raises(RuntimeError, match=r"(?s)paste.*test_inplace\.py"):
            y.backward(mg.tensor([1, float("nan")]))


@pytest.mark.parametrize("repeat", [mg.Tensor.repeat, mg.repeat_interleave])
def test_repeats_made_under_no_grad_are_no_views(repeat):
    x, w = mg.ones(2), leaf(3)
    with mg.no_grad():
        y = repeat(x, 2)
    y[1:] = w
    y.sum().backward()
    assert w.grad == 3 and y.tolist() == [1, 3, 3, 3] and x.tolist() == [1, 1]
