"""Random variates: from random bits to uniform, normal and discrete distributions, on the host.

There are many right ways to draw each. These use up the same words as PyTorch does on a CPU, in
the same order, so that this draw and every later one agree with it.
"""

import cmath
import functools
import math
from typing import Any

import numpy as np

from ..core import DType, dtypes
from .bitstream import BitStream

BLOCK = 16  # normal draws are made so many at a time, which suits two SIMD registers of 8
LONG_RANGE = 2**28  # from here on, one word modulo the range would favour small numbers by 6%


def _unit(stream: BitStream, n: int, dtype: DType) -> np.ndarray:
    """Draws from [0, 1), in the precision in which `dtype` is computed."""
    return stream.doubles(n) if dtype is dtypes.float64 else stream.floats(n)


def rounded(values: np.ndarray, dtype: DType) -> np.ndarray:
    """The nearest numbers that a floating `dtype` holds."""
    return dtype.decode(dtype.encode(values))


def uniform(stream: BitStream, n: int, dtype: DType, low: float, high: float) -> np.ndarray:
    """Draws from [low, high)."""
    draws = _unit(stream, n, dtype)
    if (low, high) == (0, 1) and dtype.wide is dtype:
        return draws
    ends = np.array([low, high], draws.dtype)
    scaled = draws.astype(np.float64) * (ends[1] - ends[0]) + ends[0]  # a float32 is rounded once
    draws = rounded(scaled, dtype)
    ends = rounded(ends, dtype)
    draws[draws == ends[1]] = ends[0]  # rounding may reach the end that is left out
    return draws


def uniform_number(stream: BitStream, low: float = 0.0, high: float = 1.0) -> float:
    """One draw from [low, high), with the precision of the default dtype."""
    return uniform(stream, 1, dtypes.OF_PYTHON[float], low, high).item()


def bernoulli(stream: BitStream, n: int, p: float) -> np.ndarray:
    """True with probability `p`."""
    return stream.doubles(n) < p


# The Box-Muller transform: if u and v are uniform, then the point at the radius sqrt(-2 log(1 - u))
# and the angle 2 pi v has two independent normal coordinates.


@functools.cache
def _constants(dtype: np.dtype[Any]) -> list[np.ndarray]:
    """As arrays, which NumPy takes up faster than Python's numbers."""
    return [np.array(number, dtype) for number in (1, -2, math.tau)]


def _box_muller(u: np.ndarray, v: np.ndarray) -> None:
    """Write the two coordinates over `u` and `v`."""
    one, minus_two, tau = _constants(u.dtype)
    radius = one - u
    np.log(radius, radius)
    radius *= minus_two
    np.sqrt(radius, radius)
    if u.itemsize == 4:
        v *= tau
        np.cos(v, u)
        np.sin(v, v)
        u *= radius
        v *= radius
    else:  # in float64 these are slow, and the tangent of half the angle gives both
        v *= math.pi
        tangent = np.tan(v, v)
        diameter = (radius + radius) / (one + tangent * tangent)
        np.subtract(diameter, radius, u)
        v *= diameter


def _scaled(draws: np.ndarray, mean: float, std: float) -> np.ndarray:
    if mean == 0 and std == 1:
        return draws
    return draws * std + mean


def normal(stream: BitStream, n: int, dtype: DType, mean: float, std: float) -> np.ndarray:
    """Normal draws in blocks. In each, the first half gives the radii and the second the angles."""
    if n < BLOCK:
        return normal_in_pairs(stream, n, mean, std)
    rest = n % BLOCK
    if rest:  # one more whole block is drawn, for wide dtypes after passing over `rest` draws
        whole = n - rest
        draws = _unit(stream, (n if dtype.wide is dtype else whole) + BLOCK, dtype)
        draws[whole : whole + BLOCK] = draws[-BLOCK:]
        draws = draws[: whole + BLOCK]
    else:
        draws = _unit(stream, n, dtype)
    halves = draws.reshape(-1, 2, BLOCK // 2).swapaxes(0, 1)
    points = halves.copy()  # all the first halves, and then all the second ones
    _box_muller(points[0], points[1])
    halves[...] = points
    if rest:  # that block gives the last draws
        draws[n - BLOCK : n] = draws[-BLOCK:]
    return _scaled(draws[:n], mean, std)


def normal_in_pairs(stream: BitStream, n: int, mean: float, std: float) -> np.ndarray:
    """Normal draws in float64, two at a time. One that is left over is kept for the next call."""
    draws: Any = [] if stream.spare_normal is None else [stream.spare_normal]
    pairs = (n - len(draws) + 1) // 2
    if n < BLOCK:  # too few to pay for calling NumPy
        units = iter(stream.few_doubles(2 * pairs))
        for v, u in zip(units, units):
            point = cmath.rect(math.sqrt(-2 * math.log(1 - u)), math.tau * v)
            draws += point.real, point.imag
    else:
        points = stream.doubles(2 * pairs).reshape(-1, 2)[:, ::-1].copy()
        _box_muller(points[:, 0], points[:, 1])
        draws = np.append(draws, points)
    stream.spare_normal = float(draws[n]) if len(draws) > n else None
    return _scaled(np.asarray(draws[:n]), mean, std)


def integers(stream: BitStream, n: int, low: int, high: int) -> np.ndarray:
    """Whole numbers from `low` up to but not including `high`."""
    span = high - low
    words = stream.long_words(n) if span >= LONG_RANGE else stream.words(n)
    if span == 2**64:
        return words.view(np.int64)
    return (words % span).view(np.int64) + low


def naturals(stream: BitStream, n: int, dtype: DType, high: int) -> np.ndarray:
    """Whole numbers below `high`, where it is `dtype` that decides how many words each takes."""
    words = stream.long_words(n) if dtype.itemsize == 8 else stream.words(n)
    return (words % high).view(np.int64)


def new_seed(stream: BitStream) -> int:
    """A seed for another stream."""
    return stream.long_words(1).item() % 2**63


def permutation(stream: BitStream, n: int) -> np.ndarray:
    """0 to n - 1 after a Fisher-Yates shuffle: step i swaps place i with a place from i on."""
    steps = np.arange(n)
    targets = steps.copy()
    targets[:-1] += stream.words(max(n - 1, 0)).view(np.int64) % (n - steps[:-1])
    return _after_swaps(targets)


def _after_swaps(targets: np.ndarray) -> np.ndarray:
    """0, 1, 2 ... after swapping each place i in turn with targets[i] >= i, without that loop.

    Step i takes what lies at its target, for good, and leaves there what lay at place i. So it
    takes the target's own number, or else what the last step with the same target left.
    """
    n = len(targets)
    target, step = np.divmod(np.sort(targets * n + np.arange(n)), n)  # by target, then by time
    is_last = np.ones(n, bool)  # of the steps with its target
    is_last[:-1] = target[:-1] != target[1:]

    # What step i leaves was left at place i by an earlier step, and so on back to a place that
    # still had its own number. Pointer jumping halves all these chains at once.
    leaves = np.arange(n)
    leaves[target[is_last]] = step[is_last]
    while not np.array_equal(further := leaves[leaves], leaves):
        leaves = further

    followed = np.flatnonzero(~is_last)
    taken = targets.copy()
    taken[step[followed + 1]] = leaves[step[followed]]
    return taken


def with_replacement(stream: BitStream, rows: np.ndarray, count: int) -> np.ndarray:
    """`count` indices for each row of weights, by inverting its cumulative distribution."""
    totals = np.add.accumulate(rows, 1)
    cumulative = totals / totals[:, -1:]
    return np.array([row.searchsorted(stream.doubles(count)) for row in cumulative])


def exponential(stream: BitStream, n: int, rate: float = 1) -> np.ndarray:
    """Waiting times with a mean of 1 / rate."""
    return np.log1p(-stream.doubles(n)) / -rate


def first_to_arrive(rows: np.ndarray, waits: np.ndarray, count: int) -> np.ndarray:
    """`count` distinct indices for each row of weights, from as many `exponential` waits.

    It is a race: i arrives at waits[i] / weights[i], and so wins in proportion to its weight.
    """
    speeds = rows / waits
    if count == 1:
        return speeds.argmax(1)
    return np.argsort(-speeds, 1)[:, :count]
