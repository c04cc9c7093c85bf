"""20,000 training steps must leave the pool and the process flat, and repeat to the bit."""

import gc
import os
import subprocess

import minigrad as mg
from minigrad import nn


def train(steps):
    mg.manual_seed(0)
    x, y = mg.randn(512, 16), mg.randint(4, (512,))
    model = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Dropout(0.1), nn.Linear(64, 4))
    optimizer = mg.optim.Adam(model.parameters())
    for step in range(1, steps + 1):
        batch = mg.randint(512, (32,))
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x[batch]), y[batch])
        loss.backward()
        optimizer.step()
        if step % 2000 == 0:
            stats = mg.memory.stats()
            yield loss.item(), (stats.allocated, stats.reserved), resident()


def resident():
    """The process's memory now, in MiB. Its peak would hide a leak behind the compiler's."""
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())])) / 1024


gc.disable()
losses, pool, process = zip(*train(20_000))
growth = process[-1] - process[0]
print(f"From step 2,000 to 20,000: pool bytes {pool[0]} to {pool[-1]}, process {growth:+.1f} MiB")
assert len(set(pool)) == 1 and growth < 2
assert next(train(2000))[0] == losses[0], "the same seed gave another loss"
