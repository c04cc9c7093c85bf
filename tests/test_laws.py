"""The five memory laws of docs/memory.md, with the garbage collector off."""

import numpy as np
import pytest
from helpers import allocated, close, leaf

import minigrad as mg
from minigrad import memory, nn
from minigrad.nn import functional as F

pytestmark = pytest.mark.usefixtures("no_collector")


def trainer(width=64):
    model = nn.Sequential(nn.Linear(width, 96), nn.ReLU(inplace=True), nn.Linear(96, 10))
    optimizer = mg.optim.Adam(model.parameters())

    def step(batch=32):
        optimizer.zero_grad()
        F.cross_entropy(model(mg.ones(batch, width)), mg.zeros(batch, dtype=mg.long)).backward()
        optimizer.step()

    return step


def test_law1_a_warm_step_never_calls_the_driver(device):
    step = trainer()
    step(), step(), step()
    before = memory.stats().driver_allocations
    step(), step()
    assert memory.stats().driver_allocations == before


def test_law1_gradients_take_freed_regions_and_leave_forward_buffers_alone(device):
    x = mg.randn(1 << 18, requires_grad=True)
    memory.empty_cache()
    with mg.trace() as t:
        kept = x.tanh()
        values = kept.numpy()
        (kept.tanh() * kept.exp()).tanh().sum().backward()
    reused = [a.reused.role for a in t.allocations if a.role == "gradient" and a.reused]
    assert "activation" in reused
    np.testing.assert_array_equal(kept.numpy(), values)


def test_law1_forward_in_place_allocates_nothing(device):
    x = leaf([-1, 2])
    h = x * 2
    with mg.trace() as t:
        h += x
        nn.ReLU(inplace=True)(h.mul_(2))
    h.sum().backward()
    assert not t.allocations and x.grad.tolist() == [0, 6]


@pytest.mark.parametrize(("kind", "outputs"), [(nn.GRUCell, 1), (nn.LSTMCell, 2)])
def test_law2_a_cell_is_three_launches_and_one_workspace(kind, outputs):
    cell, x = kind(16, 32), mg.randn(8, 16)
    state = cell(x)
    before = allocated()
    with mg.trace() as t:
        later = cell(x, state)
    assert len(t.launches) == 3 and allocated() - before == (4 + outputs) * 8 * 32 * 4
    loss = sum(each.sum() for each in later)
    first = mg.autograd.grad(loss, cell.parameters(), retain_graph=True)
    for a, b in zip(first, mg.autograd.grad(loss, cell.parameters())):
        assert a.abs().max() > 0 and a.equal(b)


@pytest.mark.parametrize("cut", [mg.unbind, lambda x: x.split(1), lambda x: x.chunk(len(x))])
def test_law2_backward_through_t_pieces_costs_t(cut, device):
    def cost(steps):
        loss = mg.stack(
            [piece.sum() for piece in cut(mg.ones(steps, 256, requires_grad=True))]
        ).sum()
        with mg.trace() as t:
            loss.backward()
        return sum(a.bytes for a in t.allocations) + 1024 * len(t.launches)

    assert cost(80) <= 4.1 * cost(20)


def test_law3_only_what_a_gradient_needs_is_saved(device):
    x, constant = mg.ones(1024, requires_grad=True), mg.ones(1024)
    before = allocated()
    y = ((x * 2 + x) * constant - 1).view(2, -1).T
    assert allocated() - before == 4 * y.numel()


def test_law3_backward_frees_as_it_goes(device):
    y = x = mg.ones(1024, requires_grad=True)
    before, seen = allocated(), []
    for _ in range(10):
        y = y.tanh()
        y.register_hook(lambda g: seen.append(allocated()))
    loss = y.sum()
    del y
    loss.backward()
    assert np.diff(seen[1:]).tolist() == [-4096] * 8
    assert allocated() - before == 4 * x.grad.numel() + 64


def test_law3_grad_prunes_what_leads_nowhere(device):
    a, b, calls = leaf([1]), leaf([2]), []
    side = b.exp()
    side.register_hook(calls.append)
    assert mg.autograd.grad(a * side, a)[0].item() == pytest.approx(np.exp(2))
    assert not calls and a.grad is None and b.grad is None
    side.backward()  # it was not run, so it was not freed
    close(b.grad, [np.exp(2)])


@pytest.mark.parametrize("walk", [True, False])
def test_law3_a_deep_graph_needs_no_recursion(walk):
    before = allocated()
    y = x = leaf([1])
    for _ in range(100_000):
        y = y.view(1)
    if walk:
        y.backward()
        assert x.grad.item() == 1
    del x, y
    assert allocated() == before


def test_law4_views_and_hooks_copy_nothing(device):
    x = mg.ones(4, 4, requires_grad=True)
    with mg.trace() as t:
        x.register_hook(lambda g: None), x.register_post_accumulate_grad_hook(lambda p: None)
        x.view(-1), x.T, x[1, ::2], x[None].expand(3, 4, 4), x.detach(), x.unbind(), x.chunk(2)
    assert not t.launches and not t.allocations
    loss = x.exp().sum()
    with mg.trace() as t:
        loss.backward()
    assert [a.bytes for a in t.allocations if "[4, 4]" in a.contents] == [64], "grad was cloned"


def test_law5_gradients_have_history_only_when_asked(device):
    x = leaf([2])
    (x**3).backward()
    plain, with_history = (mg.autograd.grad(x**3, x, create_graph=c)[0] for c in (False, True))
    assert not x.grad.requires_grad and not plain.requires_grad
    assert mg.autograd.grad(with_history, x)[0].item() == 12


def test_law5_memory_stays_flat(device):
    step, seen = trainer(), set()
    for _ in range(30):
        step()
        seen.add(allocated())
    assert len(seen) == 1


def test_the_program_carries_on_after_running_out(device):
    memory.empty_cache()  # or the weights could pin a large segment that an earlier test left
    step = trainer()
    step()
    before = allocated()
    memory.empty_cache()
    memory.set_limit(memory.stats().reserved + (1 << 20))
    with pytest.raises(memory.OutOfMemoryError, match=r"float32\[96, 64\] parameter"):
        step(3000)
    step()
    assert allocated() == before


def test_nan_fill_shows_unwritten_memory(device):
    memory.set_nan_fill(True)
    assert np.isnan(mg.ones(1)._array.new((5,)).numpy()).all()


def test_with_caching_off_sizes_are_exact(device):
    memory.set_caching(False)
    before, x = memory.stats(), mg.ones(3)
    assert memory.stats().reserved - before.reserved == 12
    del x
    assert memory.stats().reserved == before.reserved


def test_a_layer_drops_its_input_before_it_makes_that_inputs_gradient(device, no_collector):
    x, w = mg.ones(512, 512, requires_grad=True), mg.ones(2, 512, requires_grad=True)
    loss = mg.nn.functional.linear(x + 2, w).sum()
    before = mg.memory.stats().allocated
    mg.memory.reset_peak()
    loss.backward()
    assert mg.memory.stats().peak_allocated - before < 1 << 16
