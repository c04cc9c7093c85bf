import pytest
from helpers import allocated, close, leaf

import minigrad as mg


def round_of(y):
    return mg.tanh(y * 1.1 + 0.1) * y.sigmoid()


def test_one_kernel_each_way_that_saves_only_its_input():
    x, upstream = mg.randn(1024, requires_grad=True), mg.randn(1024)
    before = allocated()
    with mg.trace() as t:
        y = mg.fuse(round_of)(x)
        held = allocated() - before
        y.backward(upstream)
    assert [launch.kernel for launch in t.launches] == ["fused", "fused_backward"] and held == 4096
    close(y, round_of(x))
    close(x.grad, mg.autograd.grad(round_of(x), x, upstream)[0])


def test_nothing_is_left_for_the_collector(device, no_collector):
    before = allocated()
    mg.fuse(round_of)(leaf([1]) * 2).backward()
    assert allocated() == before


def test_numbers_and_captured_tensors_never_go_stale(device):
    settings, w = {"scale": 2}, leaf([1])
    f = mg.fuse(lambda x, shift: x * settings["scale"] * w + shift)
    assert f(mg.ones(1), 0).item() == 2
    settings["scale"], w = 3.0, leaf([10])
    y = f(mg.ones(1), shift=0.5)
    y.backward()
    assert y.item() == 30.5 and w.grad.item() == 3


def test_masks_nesting_and_no_grad_inside(device):
    inner = mg.fuse(lambda x: x * x)

    @mg.fuse
    def f(x, mask, unused):
        with mg.no_grad():
            frozen = x * 3
        return mg.where(mask & ~(x > 5), inner(x), frozen)

    x, unused = leaf([2, 4, 6]), leaf([1])
    y = f(x, mg.tensor([True, False, True]), unused)
    y.sum().backward()
    assert y.tolist() == [4, 12, 18] and x.grad.tolist() == [4, 0, 0] and unused.grad is None


def test_inputs_that_depend_on_each_other_are_not_counted_twice():
    x = leaf([2])
    (slope,) = mg.autograd.grad(mg.fuse(mg.mul)(x, x * x), x, create_graph=True)
    assert slope.item() == 12 and mg.autograd.grad(slope, x)[0].item() == 12


def test_as_many_tensors_as_are_allowed():
    xs = [leaf([n]) for n in range(1, 9)]
    mg.fuse(lambda *xs: sum(x * x for x in xs))(*xs).backward()
    assert [x.grad.item() for x in xs] == list(range(2, 17, 2))


def test_a_cast_that_changes_nothing_can_be_fused():
    assert mg.fuse(lambda x: x.float() * x.to(mg.float32))(mg.tensor([3.0])).item() == 9


def test_the_source_shows_both_kernels():
    source = mg.fuse(round_of).source(mg.ones(2))
    assert source.count("kernel void") == 2 and "tanh_value(" in source and "tanh_dx(" in source


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.sum(), "sum"),
        (lambda x: x @ x, "not elementwise"),
        (lambda x: x if x > 0 else -x, "bool"),
        (lambda x: x.add_(1), "in place"),
        (lambda x: (x, x), "one tensor, not a tuple"),
        (lambda x: (x > 0) * 2, "int64"),
        (lambda x: sum(x * mg.ones(1) for _ in range(9)), "more than 8 tensors"),
    ],
)
def test_what_cannot_be_fused_is_said(function, message):
    with pytest.raises(TypeError, match=f"cannot fuse <lambda>.*{message}"):
        mg.fuse(function)(mg.ones(1))
    assert (mg.ones(1) + 1).item() == 2
