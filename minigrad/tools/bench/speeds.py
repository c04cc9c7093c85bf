"""How fast a device is.

Devices differ a thousandfold, so no one size suits them all. Each job is timed at a small size, and
then at larger ones for as long as the next would fit in the time that is allowed.
"""

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ...core import Device
from ...devices import get_device
from ...ops.creation import ones
from . import models

GROWTH = 8  # each size is so many times the work of the one before
SIDES = 32, 64, 128, 256, 512, 1024, 2048, 4096
LENGTHS = 1 << 12, 1 << 15, 1 << 18, 1 << 21, 1 << 24  # the last outgrows most caches
BATCHES = 1, 8, 64
LONG_ENOUGH = 0.01  # seconds. Over a shorter run of calls, the wait at its end would count too much

Job = Callable[[], Any]


class Roofline(NamedTuple):
    """The two limits on a kernel's speed, as the library's own kernels reach them in float32."""

    gflops: float  # thousands of millions of operations a second, in a matrix product
    gbytes: float  # and of bytes read and written, in adding two long vectors


def roofline(device: Device | str | None = None, seconds: float = 2.0) -> Roofline:
    """Measure a device's peak GFLOP/s and GB/s, in about so many seconds."""
    device = get_device(device)
    gflops, _ = _gflops(device, seconds / 2)
    gbytes, _ = _gbytes(device, seconds / 2)
    return Roofline(gflops, gbytes)


def _gflops(device: Device, allowed: float) -> tuple[float, int]:
    def product(n: int) -> Job:
        x = ones(n, n, device=device)
        return lambda: x @ x

    seconds, n = _largest(product, SIDES, device, allowed)
    return 2 * n**3 / seconds / 1e9, n


def _gbytes(device: Device, allowed: float) -> tuple[float, int]:
    def addition(n: int) -> Job:
        x = ones(n, device=device)
        y = ones(n, device=device)
        return lambda: x + y

    seconds, n = _largest(addition, LENGTHS, device, allowed)
    return 3 * 4 * n / seconds / 1e9, n  # two floats are read for each that is written


def _largest(
    prepare: Callable[[int], Job], sizes: tuple[int, ...], device: Device, allowed: float
) -> tuple[float, int]:
    """The seconds that a job takes at the largest size that there is time for, and that size."""
    for size in sizes:
        seconds = _seconds(prepare(size), device, allowed / len(sizes))
        if 2 * GROWTH * seconds > allowed:  # the next would run at least twice
            break
    return seconds, size


def _seconds(job: Job, device: Device, allowed: float) -> float:
    """The least time for a call. Whatever else the machine does can only add to it."""
    job()  # this one may have to compile, and to ask for memory
    device.synchronize()
    deadline = time.perf_counter() + allowed
    least = math.inf
    calls = 1
    while True:
        start = time.perf_counter()
        for _ in range(calls):
            job()
        device.synchronize()
        end = time.perf_counter()
        least = min(least, (end - start) / calls)
        if end > deadline:
            return least
        if end - start < LONG_ENOUGH:
            calls *= 2


# The rows of the table. Each takes the default device and the seconds that it is allowed.


def _product(device: Device, allowed: float) -> str:
    gflops, n = _gflops(device, allowed)
    return f"{_figure(gflops)} (n = {n})"


def _addition(device: Device, allowed: float) -> str:
    gbytes, n = _gbytes(device, allowed)
    return f"{_figure(gbytes)} (n = {n:,})"


def _sum(device: Device, allowed: float) -> str:
    seconds, n = _largest(lambda n: ones(n).sum, LENGTHS, device, allowed)
    return f"{_figure(4 * n / seconds / 1e9)} (n = {n:,})"


def _launch(device: Device, allowed: float) -> str:
    x = ones(1)
    return _figure(1e6 * _seconds(lambda: x + x, device, allowed))


def _round_trip(device: Device, allowed: float) -> str:
    x = ones(1)
    return _figure(1e6 * _seconds(lambda: (x + x).item(), device, allowed))


def _step_of(model: Callable[[int], Job]) -> Callable[[Device, float], str]:
    def row(device: Device, allowed: float) -> str:
        seconds, batch = _largest(model, BATCHES, device, allowed)
        return f"{_figure(1e3 * seconds)} (batch {batch})"

    return row


def _figure(x: float) -> str:
    return f"{x:.3g}" if x < 100 else f"{x:,.0f}"


QUICK = {"product, GFLOP/s": _product, "addition, GB/s": _addition, "launch, us": _launch}
SPEEDS = QUICK | {
    "launch and read, us": _round_trip,
    "sum, GB/s": _sum,
    "MLP step, ms": _step_of(models.mlp),
    "CNN step, ms": _step_of(models.cnn),
    "transformer step, ms": _step_of(models.transformer),
}
