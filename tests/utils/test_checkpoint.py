"""A checkpoint gives the gradient of what forward did, whatever has happened since."""

import threading
import weakref

import pytest
from helpers import allocated, close, leaf

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.utils.checkpoint import checkpoint


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: (x / n).softmax(0),
        lambda x, n: (x * n).tanh().masked_fill(x > 2, -float("inf")).exp(),
        lambda x, n: x.roll(n).sin().tanh(),
        lambda x, n: (x.sin() if n == 1 else x.cos()).tanh(),
    ],
)
def test_a_setting_that_changes_after_forward(function, device):
    x, setting = leaf([1, 2, 3]), [1]
    expected = mg.autograd.grad(function(x, 1)[0], x)[0]
    y = checkpoint(lambda x: function(x, setting[0]), x)
    setting[0] = 2
    assert mg.autograd.grad(y[0], x)[0].equal(expected)


def test_requires_grad_may_change_before_backward(device):
    model, x = nn.Sequential(nn.Linear(2, 2), nn.Tanh(), nn.Linear(2, 1)), leaf([1, 2])
    expected = mg.autograd.grad(model(x), x)[0]
    y = checkpoint(model, x)
    model.requires_grad_(False)
    y.backward()
    assert x.grad.equal(expected)


def test_generators_are_left_alone():
    mine, x = mg.Generator().manual_seed(1), leaf([1, 2])
    y = checkpoint(lambda x: (F.dropout(x) * mg.randn(2, generator=mine)).tanh(), x)
    mg.manual_seed(5)
    y.sum().backward()
    assert mg.rand(1).equal(mg.rand(1, generator=mg.Generator().manual_seed(5)))


def test_another_threads_operations_are_not_on_the_tape():
    w, made = leaf([1]), []

    def function(x):
        thread = threading.Thread(target=lambda: made.append(w.exp()))
        thread.start(), thread.join()
        return x.exp()

    checkpoint(function, leaf([1]))
    assert made[0].grad_fn.saved


def test_a_module_that_keeps_its_output_makes_no_cycle(no_collector):
    class Keeper(nn.Linear):
        def forward(self, x):
            self.out = checkpoint(self.body, x)

        def body(self, x):
            self.inner = F.linear(x, self.weight).tanh()
            return self.inner.tanh()

    before, module = allocated(), Keeper(4, 4)
    module(mg.ones(4))
    weak = weakref.ref(module)
    del module
    assert weak() is None and allocated() == before


def in_place(x, outside):
    h = x * 2
    h += x.exp()
    h[0] = x[1] * 3
    return h.relu_().tanh()


def reads_then_writes_outside(x, outside):
    h = (x * outside.clone()).tanh()
    outside += 1
    return (h * outside).tanh()


def writes_into_noise(x, outside):
    mg.manual_seed(0)
    return mg.randn(3).mul_(x).sin().tanh()


def differentiates_inside(x, outside):
    return mg.autograd.grad(x.sin().tanh().sum(), x, create_graph=True)[0].tanh()


def differentiates_a_checkpoint_inside(x, outside):
    inner = checkpoint(lambda x: (x * 2).sin().tanh(), x)
    return mg.autograd.grad(inner.sum(), x, create_graph=True)[0].tanh()


def uses_a_function(x, outside):
    class Cube(mg.autograd.Function):
        forward = staticmethod(lambda ctx, x: (setattr(ctx, "square", x * x), x * x * x)[1])
        backward = staticmethod(lambda ctx, g: 3 * g * ctx.square)

    return Cube.apply(x.sin()).tanh()


def assigns_by_index(x, outside):
    table = mg.zeros(3)
    table[[2, 0]] = 5
    return (x * table).sin().flip(0)[[0, 0, 2]].tanh()


@pytest.mark.parametrize(
    "function",
    [
        in_place, reads_then_writes_outside, writes_into_noise, differentiates_inside,
        differentiates_a_checkpoint_inside, uses_a_function, assigns_by_index,
    ],
)  # fmt: skip
def test_whatever_the_function_does_it_happens_once(function, device):
    outcomes = []
    for run in (function, lambda *args: checkpoint(function, *args)):
        x, outside = leaf([0.1, -0.2, 0.3]), mg.ones(3)
        y = run(x, outside).sum()
        y.backward(retain_graph=True)
        y.backward()
        outcomes.append((x.grad.tolist(), outside.tolist()))
    assert outcomes[0] == outcomes[1]


def test_running_averages_move_once(device):
    norm = nn.BatchNorm1d(1)
    checkpoint(norm, leaf([[1], [3]])).tanh().sum().backward()
    close(norm.running_mean, [0.2])


def test_overwriting_inside_what_was_saved_inside_is_still_refused():
    y = checkpoint(lambda x: x.exp().mul_(2), leaf([1]))
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def chain(x, length=8):
    for _ in range(length):
        x = x.sin()
    return x


def test_only_the_input_and_the_output_stay_in_memory(device):
    x = leaf([1] * 1024)
    before = allocated()
    y = checkpoint(chain, x, length=5)
    assert allocated() - before == 4096
    assert mg.autograd.grad(y.sum(), x)[0].equal(mg.autograd.grad(chain(x, 5).sum(), x)[0])


def test_the_replay_drops_what_no_node_needs_as_it_goes(device):
    x = leaf([1] * 1024)
    loss = checkpoint(lambda x: sum([1] * 20, x).sin().sum(), x)
    mg.memory.reset_peak()
    before = allocated()
    loss.backward()
    assert mg.memory.stats().peak_allocated - before < 4 * 4096


def test_only_what_backward_needs_is_replayed_and_only_once(device):
    x = leaf([1, 2])
    loss = checkpoint(lambda x: (x * 2).cos().sin().sum(), x)
    with mg.trace() as trace:
        loss.backward(retain_graph=True)
        loss.backward()
    replayed = [each for each in trace.allocations if each.phase == "forward"]
    assert [(each.operation, each.role) for each in replayed] == [
        ("mul", "activation"), ("cos", "activation"),
    ]  # fmt: skip


def test_writing_to_what_the_function_read_is_refused(device):
    x, shift = leaf([1, 2]), mg.ones(2)
    y = checkpoint(lambda x: (x + shift).sin().sum(), x)
    shift += 1
    with pytest.raises(RuntimeError, match="would give another result now"):
        y.backward()


def test_views_and_several_results_are_found_again(device):
    def function(x):
        first, rest = (x * 2).split([1, 2])
        values, _ = (rest * first).sort(descending=True)
        return (values[1:].sin() * x[2:]).sum()

    x = leaf([1, 2, 3])
    expected = mg.autograd.grad(function(x), x)[0]
    assert mg.autograd.grad(checkpoint(function, x), x)[0].equal(expected)


@pytest.mark.parametrize("function", [chain, lambda x: checkpoint(chain, x.cos()).tanh()])
def test_second_derivatives_and_checkpoints_within_checkpoints(function, device):
    x, outcomes = leaf(1), []
    for y in (function(x), checkpoint(function, x)):
        (first,) = mg.autograd.grad(y, x, create_graph=True)
        outcomes.append((first.item(), mg.autograd.grad(first, x)[0].item()))
    assert outcomes[0] == outcomes[1]


def test_under_no_grad_it_is_a_plain_call():
    with mg.no_grad():
        assert not checkpoint(chain, leaf(1), length=1).requires_grad


def test_the_reentrant_form_is_refused():
    with pytest.raises(ValueError, match="use_reentrant"):
        checkpoint(chain, leaf(1), use_reentrant=True)


def test_a_gradient_that_is_taken_inside(device):
    def block(x, w):
        z = x.detach().requires_grad_()
        return (w * mg.autograd.grad(z.tanh().max(), z)[0]).sum()

    w = leaf([1, 1])
    checkpoint(block, mg.tensor([0.0, 1.0]), w).backward()
    close(w.grad, [0, 0.419974])


def test_what_was_read_before_a_write_is_made_again_as_it_was(device):
    def function(x):
        h = x * 2
        early = (h + 1).sin()
        h[0] = 5
        return early.sum() + (h + 1).cos().sum()

    x = leaf([1, 2, 3])
    expected = mg.autograd.grad(function(x), x)[0]
    assert mg.autograd.grad(checkpoint(function, x), x)[0].equal(expected)


def test_a_loop_of_writes_is_made_again_in_place_and_without_recursion():
    def function(x):
        rows = mg.zeros(1200, 2, device="numpy")
        for i in range(len(rows)):
            rows[i] = i
        return (rows * x).sum()

    x = mg.ones(2, device="numpy", requires_grad=True)
    loss = checkpoint(function, x)
    before = x.device.pool.stats().allocations
    loss.backward()
    assert x.grad.tolist() == [1199 * 600] * 2
    assert x.device.pool.stats().allocations - before < 10
