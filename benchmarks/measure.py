"""One measurement, in a process of its own: `python measure.py WHAT LIBRARY [ARGUMENT ...]`.

The idle threads of one library would slow another, so they never share a process.
"""

import importlib
import json
import random
import statistics
import sys
import time
from itertools import accumulate

from models import trainer


def seconds(work):
    """The median time of `work()`, once it is warm, over at least 7 runs and a second."""
    times = []
    while len(times) < 10 or sum(times[3:]) < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:])


def step(lib, name, scale=1):
    """Milliseconds for a training step."""
    if lib.__name__ == "tinygrad":
        return 1e3 * seconds(importlib.import_module("tinygrad_models").trainer(name))
    return 1e3 * seconds(trainer(lib, name, float(scale))[0])


def replayed(lib, name):
    """The same under `minigrad.capture`, or under `torch.compile`."""
    work = trainer(lib, name, wrap=lib.capture if lib.__name__ == "minigrad" else lib.compile)[0]
    work(), work()  # the rest of their warming up
    return 1e3 * seconds(work)


def peak(lib, name, scale=1):
    """The most MiB that a warm step holds beyond what is live before it."""
    work, optimizer = trainer(lib, name, float(scale))
    work(), work(), optimizer.zero_grad()
    if lib.__name__ == "minigrad":
        lib.memory.reset_peak()
        start = lib.memory.stats().allocated
        work()
        return (lib.memory.stats().peak_allocated - start) / 2**20
    with lib.profiler.profile(profile_memory=True) as log:
        work()
    events = sorted(log.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events if event.name() == "[memory]")) / 2**20


def repeated(lib, count, operation, *shapes):
    """Seconds for one `operation` on random tensors, when `count` are queued at a time."""
    is_lazy = lib.__name__ == "tinygrad"
    xs = [lib.Tensor.randn(*shape).realize() if is_lazy else lib.randn(shape) for shape in shapes]
    run = lib.TinyJit(lambda *xs: operation(*xs).realize()) if is_lazy else operation
    wait = lib.Device["CL"].synchronize if is_lazy else getattr(lib, "synchronize", lambda: None)

    def work():
        for _ in range(count):
            run(*xs)
        wait()

    return seconds(work) / count


def matmul(lib, *sizes):
    """GFLOP/s for square products."""
    return [
        2 * n**3 / 1e9 / repeated(lib, 1 + 10**8 // n**3, lambda a, b: a @ b, (n, n), (n, n))
        for n in map(int, sizes)
    ]


def bandwidth(lib):
    """GB/s read and written by a + b, on 16 million numbers."""
    return 12 * 2**24 / 1e9 / repeated(lib, 1, lambda a, b: a + b, (2**24,), (2**24,))


def small_op(lib):
    """Microseconds for a product of 8 numbers, with its graph node."""
    w = lib.ones(8, requires_grad=True)
    return 1e6 * repeated(lib, 1000, lambda x: w * x, (8,))


def chores(lib):
    """Microseconds for an item of two kinds of Dataset, for a draw, and for a count."""
    loader = importlib.import_module(f"{lib.__name__}.utils.data").DataLoader
    xs, ys, weights, counts = lib.randn(1024, 20), lib.arange(1024), lib.rand(27), lib.zeros(9, 9)
    rows = xs.numpy()

    class Indexed:
        def __len__(self):
            return len(xs)

        def __getitem__(self, i):
            return xs[i], ys[i]

    class Converted(Indexed):
        def __getitem__(self, i):
            return lib.tensor(rows[i]), i

    def count():
        counts[3, 4] += 1

    def epoch(data):
        return seconds(lambda: [*loader(data, 64, shuffle=True)][-1][1].tolist()) / len(data)

    calls = [repeated(lib, 500, f) for f in (lambda: lib.multinomial(weights, 1).item(), count)]
    return [1e6 * each for each in (epoch(Indexed()), epoch(Converted()), *calls)]


def first_step(lib):
    """Seconds to open the device, build the MLP and finish its first step."""
    start = time.perf_counter()
    trainer(lib, "mlp")[0]()
    return time.perf_counter() - start


def scalars(lib):
    """Milliseconds for forward and backward of a 2-16-16-1 network of Values on 20 points."""
    module = "minigrad.scalar" if lib.__name__ == "minigrad" else "micrograd.nn"
    net = importlib.import_module(module).MLP(2, [16, 16, 1])
    points = [[random.random(), random.random()] for _ in range(20)]
    return 1e3 * seconds(lambda: sum((net(x) - 1) ** 2 for x in points).backward())


def importing(lib):
    """Seconds to import the library."""
    return IMPORTED - STARTED


if __name__ == "__main__":
    what, name, *arguments = sys.argv[1:]
    STARTED = time.perf_counter()
    library = importlib.import_module(name)
    IMPORTED = time.perf_counter()
    print(json.dumps(globals()[what](library, *arguments)))
