"""Interrupt training at random moments, as Ctrl-C does, and see that nothing is left broken.

    python scripts/interrupts.py [COUNT]

A timer delivers a real signal to Python's own handler for Ctrl-C. The exception is kept while the
checks run, as a notebook keeps it.
"""

import gc
import random
import signal
import sys
import time

import minigrad as mg
from minigrad import nn
from minigrad.core.context import mode, observers
from minigrad.utils.checkpoint import checkpoint

model = nn.Sequential(nn.Linear(8, 200), nn.Tanh(), nn.Linear(200, 3))
optimizer = mg.optim.SGD(model.parameters(), lr=0)
swish, pool = mg.fuse(lambda x: x * x.sigmoid()), mg.device().pool


def train():
    optimizer.zero_grad()
    x = mg.ones(random.randint(1, 60), 8)
    loss = swish(checkpoint(model, x)).mean()
    loss.backward()
    optimizer.step()
    return loss.item()


def switch_modes():
    with mg.no_grad(), mg.enable_grad(), mg.inference_mode(), mg.autograd.detect_anomaly():
        mg.no_grad()(int)()


def churn():
    [mg.empty(random.randint(1, 50_000)) for _ in range(5)]
    if random.random() < 0.2:
        mg.memory.empty_cache()


def check():
    assert mg.is_grad_enabled() and mode.interceptor is None and mode.backward is None
    assert not observers
    stats = pool.stats()
    pool.empty_bins()
    live, free = [block for _, block in pool.live()], pool.free
    assert stats.allocated == sum(size for size, _, _ in live)
    assert stats.reserved == sum(size for size, _, _ in live + free)
    spans = sorted((address, address + size) for size, address, _ in live + free)
    assert all(end <= start for (_, end), (start, _) in zip(spans, spans[1:]))


def at_rest():
    optimizer.zero_grad()
    gc.collect()
    return pool.stats().allocated


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 10_000
    expected = [(train(), switch_modes(), churn()) for _ in range(100)][0][0]
    before = at_rest()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    sys.unraisablehook = lambda _: None  # Python drops an interrupt that lands in a finaliser
    delivered = 0
    while delivered < count:
        work, end = random.choice([train, train, switch_modes, churn]), time.monotonic() + 0.05
        try:
            signal.setitimer(signal.ITIMER_REAL, random.uniform(1e-5, 2e-3))
            while time.monotonic() < end:
                work()
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            delivered += 1
            check()
    assert at_rest() == before and abs(train() - expected) < 1e-5
    print(f"After {count} interrupts the modes are right, and the pool adds up.")
