"""The figures of docs/memory.md: one for each law, and one for the pool."""

import gc
import random

from models import trainer

import minigrad as mg
from minigrad import memory, nn

gc.disable()


def live():
    return memory.stats().allocated


def law1():
    step, _ = trainer(mg, "mlp")
    step(), step(), step()
    before = memory.stats()
    for _ in range(100):
        step()
    after = memory.stats()
    requests, calls = (
        after.allocations - before.allocations,
        after.driver_allocations - before.driver_allocations,
    )
    return f"100 warm steps of the MLP: {requests} blocks, {calls} driver calls"


def law2():
    kept = {}
    for device in ("opencl", "numpy"):  # the NumPy device runs the unfused composite
        mg.set_default_device(device)
        cell, x = nn.GRUCell(128, 128), mg.zeros(64, 128)
        before, h = live(), cell(x, x)
        kept[device] = (live() - before) / (4 * h.numel())
        del cell, x, h
    mg.set_default_device("opencl")
    return f"a GRU step holds {kept['opencl']:g} states fused, and {kept['numpy']:g} unfused"


def law3():
    def extra(depth):
        w, h = mg.randn(128, 128, requires_grad=True), mg.randn(64, 128)
        for _ in range(depth):
            h = (h @ w).tanh()
        before = live()
        memory.reset_peak()
        h.sum().backward()
        return (memory.stats().peak_allocated - before) // 1024

    return f"backward's peak is {extra(20)} KiB above forward's at depth 20, {extra(2000)} at 2,000"


def law4():
    x = mg.ones(1024, 1024, requires_grad=True)
    with mg.trace() as t:
        x.T, x[::2], x.view(-1), x.expand(9, -1, -1), x.unbind(), x.register_hook(print)
    return f"views and a hook on 4 MiB: {len(t.allocations)} blocks, {len(t.launches)} launches"


def law5():
    layer, x, seen = nn.Linear(64, 64), mg.randn(32, 64), []
    for _ in range(1000):
        layer(x).tanh().sum().backward()
        seen.append(live())
    return f"over 1,000 accumulating passes, live bytes move by {max(seen) - min(seen)}"


def changing_shapes():
    net = nn.Sequential(
        nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 10)
    )
    optimizer, draw, ratios = mg.optim.Adam(net.parameters()), random.Random(0), []
    for order in (list, sorted):
        memory.empty_cache(), memory.reset_peak()
        for batch in order(draw.randint(1, 2048) for _ in range(200)):
            optimizer.zero_grad()
            net(mg.ones(batch, 784)).logsumexp(1).mean().backward()
            optimizer.step()
        ratios.append(memory.stats().peak_reserved / memory.stats().peak_allocated)
    return "peak reserved / peak allocated: {:.2f} at random, {:.2f} growing".format(*ratios)


for figure in (law1, law2, law3, law4, law5, changing_shapes):
    print(f"{figure.__name__}: {figure()}")
