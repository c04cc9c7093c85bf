"""Under a memory limit, the pool evicts and backward recomputes. The bits are those without one."""

import contextlib
import os
import random
import subprocess
import sys

import numpy as np
import pytest
from helpers import allocated
from hypothesis import given, settings
from hypothesis import strategies as st
from test_programs import REFUSALS, STEPS, picks, run

import minigrad as mg
from minigrad import memory, nn
from minigrad.memory import tracking
from minigrad.nn import functional as F
from minigrad.utils.checkpoint import checkpoint

pytestmark = pytest.mark.usefixtures("no_holes")

ARRAY = 64 * 256 * 4  # bytes of most arrays here


@contextlib.contextmanager
def room_for(size):
    memory.empty_cache()
    memory.set_limit(memory.stats().reserved + int(size))
    try:
        yield
    finally:
        memory.set_limit(None)


def evict_all():
    """As a request would that needs all the room there is. It does nothing without a limit."""
    evictor = mg.device().pool.evictor
    while evictor and evictor.evict_cheapest():
        pass


def bits(tensors):
    return [None if x is None else x.detach().numpy().tobytes() for x in tensors]


def leaf(*shape):
    return mg.randn(*shape or (64, 256)).requires_grad_()


def check_same(program, room=1 << 28, evicts=True):
    """`program` returns tensors. They must be the same under a limit, and nothing may leak."""
    mg.manual_seed(0)
    expected = bits(program())
    mg.manual_seed(0)
    before = memory.stats()
    with room_for(room):
        assert bits(program()) == expected
        assert allocated() == before.allocated
    assert (memory.stats().evictions > before.evictions) == evicts


# Whole models, with no help from the test.


def mlp():
    layers = [nn.Sequential(nn.Linear(32, 32), nn.Tanh(), nn.Dropout(0.2)) for _ in range(16)]
    model = nn.Sequential(*layers)
    return model, lambda: model(mg.randn(512, 32))


def resnet():
    def unit():
        return nn.Sequential(nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU(True))

    def forward():
        h = mg.randn(16, 4, 16, 16)
        for block in model:
            out = block(h)
            out += h
            h = out.relu_()
        return h

    model = nn.ModuleList(nn.Sequential(unit(), unit()[:2]) for _ in range(10))
    return model, forward


def transformer():
    layer = nn.TransformerEncoderLayer(16, 2, 32, 0.1, batch_first=True)
    model = nn.TransformerEncoder(layer, 8)
    return model, lambda: model(mg.randn(16, 32, 16))


def unet():
    def stage(channels):
        convolutions = [nn.Conv2d(n, 4, 3, padding=1) for n in [channels] + 9 * [4]]
        return nn.Sequential(*[nn.Sequential(each, nn.Tanh()) for each in convolutions])

    def forward():
        h, skips = mg.randn(16, 4, 16, 16), []
        for down in model[:3]:
            skips.append(down(h))
            h = F.max_pool2d(skips[-1], 2)
        for up in model[3:]:
            h = up(mg.cat([F.interpolate(h, scale_factor=2), skips.pop()], 1))
        return h

    model = nn.ModuleList(map(stage, (4, 4, 4, 8, 8, 8)))
    return model, forward


def lstm_cell():
    def forward():
        state = None
        for x in mg.randn(40, 128, 2):
            state = model(x, state)
        return state[0]

    model = nn.LSTMCell(2, 32)
    return model, forward


def changing_tree():
    def forward():
        trees = [model[0](mg.randn(512, 1)).tanh()]
        for _ in range(shapes.randrange(24, 32)):
            trees.append(model[0](mg.randn(512, 1)).tanh())
            while len(trees) > 1 and (len(trees) > 4 or shapes.random() < 0.6):
                trees.append(model[1](mg.cat([trees.pop(), trees.pop()], 1)).tanh())
        return sum(trees)

    shapes = random.Random(0)
    model = nn.ModuleList([nn.Linear(1, 16), nn.Linear(32, 16)])
    return model, forward


def noisy():
    """Keeping each layer's noise, so as to recompute it, would take more than it saves."""

    def forward():
        h = mg.randn(512, 32)
        for _ in range(12):
            h = h + mg.randn(512, 32) + mg.randn(512, 32) + mg.randn(512, 32)
            h = model(model(model(h).tanh()).tanh()).tanh()
        return h

    model = nn.Linear(32, 32)
    return model, forward


@pytest.mark.parametrize("make", [mlp, resnet, transformer, unet, lstm_cell, changing_tree, noisy])
def test_a_model_trains_in_half_its_memory(make, no_collector):
    asked = []

    def train():
        model, forward = make()
        optimizer = mg.optim.Adam(model.parameters())
        losses = []
        for _ in range(6):
            asked.append(memory.stats().driver_allocations)
            optimizer.zero_grad()
            losses.append(forward().square().mean())
            losses[-1].backward()
            optimizer.step()
        asked.append(memory.stats().driver_allocations)
        return [*losses, *model.state_dict().values()]

    memory.reset_peak()
    train()
    check_same(train, (memory.stats().peak_allocated - allocated()) / 2)
    assert asked[-1] == asked[-4], "a warm step asks the driver for nothing"


def test_a_run_repeats():
    def counts():
        with room_for(14 * ARRAY):
            before = memory.stats()
            mlp()[1]().sum().backward()
            after = memory.stats()
        return after.evictions - before.evictions, after.recomputations - before.recomputations

    assert counts() == counts() > (0, 0)


# Each feature, with everything evicted that can be.


def chain(h, n=4):
    for _ in range(n):
        h = (h * 1.1).tanh()
    return h


def with_a_write(write):
    def program():
        x, shift = leaf(), nn.Parameter(mg.randn(64, 256))
        loss = chain(x + shift).sum()
        evict_all()
        with mg.no_grad():
            write(shift)
        loss.backward()
        return x.grad, shift.grad, shift

    return program


def stepped(make):
    def write(x):
        x.grad = mg.ones_like(x)
        make([x], lr=0.1).step()

    return write


def loaded(x):
    nn.ParameterList([x]).load_state_dict({"0": mg.ones(64, 256)})


def by_a_kernel(x):
    mg.Kernel("kernel void zero(global float *x) { x[get_global_id(0)] = 0; }")(x, size=x.numel())


WRITES = {
    "add_": lambda x: x.add_(1),
    "zero_": lambda x: x.zero_(),
    "normal_": lambda x: x.normal_(),
    "bernoulli_": lambda x: x.bernoulli_(0.5),
    "data": lambda x: x.data.mul_(2),
    "copy_": lambda x: x.copy_(mg.ones(256)),
    "slice": lambda x: x.__setitem__(slice(2), 0),
    "rows": lambda x: x.__setitem__([3, 5], 0),
    "mask": lambda x: x.__setitem__(x > 0, 0),
    "scatter_": lambda x: x.scatter_(0, mg.zeros(1, 256, dtype=mg.int64), 3.0),
    "init": nn.init.xavier_uniform_,
    "dropout": lambda x: F.dropout(x, inplace=True),
    "running mean": lambda x: F.batch_norm(mg.randn(8, 256), x[0], x[1].abs(), training=True),
    "load_state_dict": loaded,
    "SGD": stepped(mg.optim.SGD),
    "Adam": stepped(mg.optim.Adam),
    "Kernel": by_a_kernel,
}


@pytest.mark.parametrize("write", WRITES)
def test_a_source_may_be_written_to_after_an_eviction(write, no_collector):
    check_same(with_a_write(WRITES[write]))


def test_what_was_made_from_a_tensor_since_written_to_is_kept(no_collector):
    def program():
        x, shift = leaf(), mg.randn(64, 256)
        loss = (x + shift).tanh().sum()
        shift += 1
        evict_all()
        return mg.autograd.grad(loss, x)

    check_same(program, evicts=False)


def test_a_write_that_backward_refuses_is_refused_under_a_limit_too():
    with room_for(1 << 24):
        x = leaf()
        h = x.tanh()
        loss = chain(h).sum()
        evict_all()
        h.detach().zero_()
        del h
        evict_all()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()
    assert x.grad is None


def retained():
    x = leaf()
    loss = chain(x).sum()
    for _ in range(3):
        evict_all()
        loss.backward(retain_graph=True)
    return [x.grad]


def second_order():
    x, layer = leaf(), nn.Linear(256, 256)
    loss = chain(F.layer_norm(layer(chain(x)), [256]).softmax(1)).sum()
    evict_all()
    (g,) = mg.autograd.grad(loss, x, create_graph=True)
    penalty = g.square().sum()
    evict_all()
    penalty.backward()
    return g, x.grad, layer.weight.grad


def hooked():
    x, calls = leaf(), []
    h = chain(x)
    h.register_hook(lambda g: (calls.append(evict_all()), 2 * g)[1])
    h = chain(h).sum()
    evict_all()
    h.backward()
    return x.grad, mg.tensor(len(calls))


def checkpointed():
    x = leaf()
    h = checkpoint(lambda h: F.dropout(chain(h)), chain(x), use_reentrant=False)
    h = chain(h).sum()
    evict_all()
    h.backward()
    return [x.grad]


def fused():
    x = leaf()
    loss = chain(mg.fuse(lambda h: h.sin() * h)(chain(x))).sum()
    evict_all()
    return mg.autograd.grad(loss, x)


def with_workspaces():
    x, gru = leaf(8, 4, 16), nn.GRU(16, 16, 2, dropout=0.5)
    h = F.scaled_dot_product_attention(*[gru(x)[0][None]] * 3, dropout_p=0.3)
    h = F.cross_entropy(F.max_pool2d(h.relu(), 2).flatten(0, 1)[:, 0], mg.arange(8))
    evict_all()
    h.backward()
    return x.grad, gru.weight_hh_l0.grad


def with_draws():
    x = leaf()
    h = chain(x) * mg.rand_like(x) + mg.bernoulli(x.sigmoid())
    h = chain(F.dropout2d(h.view(4, 16, 16, 16))).sum()
    evict_all()
    h.backward()
    return x.grad, mg.rand(4), F.dropout(mg.ones(64))


def with_a_function():
    class Noise(mg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            calls.append(x.shape)
            ctx.save_for_backward(x)
            return x * len(calls)

        @staticmethod
        def backward(ctx, g):
            return g * ctx.saved_tensors[0]

    x, calls = leaf(), []
    loss = chain(Noise.apply(chain(x))).sum()
    evict_all()
    loss.backward()
    return x.grad, mg.tensor(len(calls))


def in_half_precision():
    x = mg.randn(64, 256).half().requires_grad_()
    loss = chain(chain(x).softmax(1)).sum()
    evict_all()
    return mg.autograd.grad(loss, x)


FEATURES = [retained, second_order, hooked, checkpointed, fused, with_workspaces, with_draws]
FEATURES += [with_a_function, in_half_precision]


@pytest.mark.parametrize("program", FEATURES)
def test_the_same_bits(program, no_collector):
    check_same(program)


def test_backward_works_after_the_limit_is_lifted():
    x, shift = leaf(), mg.randn(64, 256)
    expected = mg.autograd.grad(chain(x + shift).sum(), x)
    with room_for(1 << 24):
        loss = chain(x + shift).sum()
        evict_all()
    assert not mg.core.observers, "with no limit, nothing watches"
    shift.zero_()
    assert bits(mg.autograd.grad(loss, x)) == bits(expected)


def test_random_programs_under_random_limits(device, no_collector):
    """Each value is a block of 64 bytes. Most die once the loss is made, and can be evicted."""
    long_programs = st.lists(st.tuples(st.sampled_from(list(STEPS)), picks, picks), max_size=16)
    data = np.random.default_rng(0).uniform(-1, 1, (3, 2, 2)).astype("f4")
    start = memory.stats().recomputations

    def gradients(program, order):
        x, y, constant = map(mg.tensor, data)
        inputs = [x.requires_grad_(), y.requires_grad_()]
        total = 0
        for _ in range(3):
            values = run(program, x, y, constant)
            total = total + sum((value * value).sum() for value in values)
            x, y = values[-1].tanh(), values[-2] * y
        del values, x, y
        try:
            grads = mg.autograd.grad(total, inputs, create_graph=order > 1)
            if order > 1:
                grads += mg.autograd.grad((grads[0] * grads[1]).sum(), inputs, allow_unused=True)
        except memory.OutOfMemoryError:
            raise
        except RuntimeError as error:
            assert any(reason in str(error) for reason in REFUSALS), error
            return "refused"
        return bits(grads)

    @settings(max_examples=3 * settings.default.max_examples)
    @given(long_programs, st.integers(1, 2), st.floats(0.5, 1))
    def same_bits_or_out_of_memory(program, order, share):
        before = allocated()
        memory.reset_peak()
        try:
            expected = gradients(program, order)
        except RuntimeError as error:
            assert any(reason in str(error) for reason in REFUSALS), error
            return
        room = share * (memory.stats().peak_allocated - before)
        with room_for(room), contextlib.suppress(memory.OutOfMemoryError):
            assert gradients(program, order) == expected
        assert allocated() == before

    same_bits_or_out_of_memory()
    assert memory.stats().recomputations > start


# It ends.


def test_a_long_chain_is_made_again_without_recursion():
    def program():
        x = leaf(4)
        loss = chain(x, 2 * sys.getrecursionlimit()).sum()
        evict_all()
        return mg.autograd.grad(loss, x)

    check_same(program)


def test_bookkeeping_grows_like_the_graph():
    def calls(depth):
        count = 0

        def note(frame, event, argument):
            nonlocal count
            count += event == "call"

        x = leaf(64)
        with room_for(depth * 256 / 3):
            sys.setprofile(note)
            try:
                chain(x, depth).sum().backward()
            finally:
                sys.setprofile(None)
        return count

    assert calls(1600) < 1.5 * 8 * calls(200)


def test_a_limit_that_cannot_be_met(no_collector):
    model, forward = mlp()
    weights, before = bits(model.parameters()), allocated()
    with room_for(2.5 * ARRAY):
        with pytest.raises(memory.OutOfMemoryError, match="(?s)Largest holders.*not weights"):
            forward().sum().backward()
        assert allocated() == before
        model(mg.randn(4, 32)).sum().backward()
    assert bits(model.parameters()) == weights


def test_recomputing_has_a_bound():
    x = leaf()
    with room_for(4.5 * ARRAY):
        before = memory.stats().recomputations
        with pytest.raises(memory.OutOfMemoryError, match="more than 10 times its forward pass"):
            chain(x, 150).sum().backward()
        assert memory.stats().recomputations - before <= tracking.MOST_PASSES * 301
        chain(x, 4).sum().backward()


@pytest.mark.parametrize("limit", ["200MiB", -1, float("nan"), True])
def test_a_limit_that_is_no_size(limit):
    with pytest.raises(ValueError, match=f"got {limit!r}"):
        memory.set_limit(limit)


# Tools.


def test_capture_runs_eagerly_and_says_so():
    def step(x):
        return mg.autograd.grad(chain(x, 20).sum(), x)

    x, captured = leaf(), mg.capture(step)
    expected = bits(step(x))
    with room_for(10 * ARRAY), pytest.warns(match="a memory limit is set") as said:
        assert [bits(captured(x)) for _ in range(4)] == [expected] * 4
    assert len(said) == 1


def test_a_trace_shows_arrays_leaving_and_coming_back(tmp_path):
    x = leaf()
    with room_for(10 * ARRAY), mg.trace() as trace:
        before = memory.stats()
        chain(x, 20).sum().backward()
    evicted = [each for each in trace.allocations if each.evicted]
    assert len(evicted) == memory.stats().evictions - before.evictions > 0
    assert any(each.remade for each in trace.allocations)
    assert "Evicted" in str(trace)
    mg.viz.memory(trace, tmp_path / "memory.png")


SCRIPT = """
import torch, minigrad
h = x = torch.from_numpy(__import__("numpy").ones((64, 256), "f4")).requires_grad_()
for _ in range(50):
    h = h.tanh()
h.sum().backward()
stats = minigrad.memory.stats()
print(stats.peak_reserved <= 2**20, stats.evictions > 0)
"""


def run_script(*options, **environment):
    command = [sys.executable, "-m", "minigrad", "run", *options, "-c", SCRIPT]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_run_takes_a_limit():
    assert run_script("--memory-limit", "1MiB").stdout == "True True\n"
    assert "'lots' is not a size" in run_script("--memory-limit=lots").stderr
    assert "MINIGRAD_MEMORY_LIMIT: 'x' is not" in run_script(MINIGRAD_MEMORY_LIMIT="x").stderr
