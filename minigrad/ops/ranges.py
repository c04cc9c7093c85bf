"""The bounds of an integer result, from those of its inputs (core/bounds.py).

With these, an index such as `(i * n + j) % size` can be checked without a download.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial

from ..core import elementwise as core
from ..core.bounds import Bounds, between, union
from . import elementary as ew


def _at_corners(function: Callable[[Sequence[int]], int], *inputs: Bounds) -> Bounds:
    """For a function that is furthest out when each input is at one of its two ends."""
    ends = [(each[0], each[-1]) for each in inputs if each]
    if len(ends) < len(inputs):
        return None
    corners = [*map(function, itertools.product(*ends))]
    return between(min(corners), max(corners))


def _quotient(a: Bounds, b: Bounds) -> Bounds:
    return _at_corners(lambda x: x[0] // x[1], a, b) if b and b[0] > 0 else None


def _clamped(x: Bounds, low: Bounds, high: Bounds) -> Bounds:
    if not x:
        return low and high and between(min(low + high), high[-1])
    return _at_corners(lambda x: min(max(x[:2]), x[2]), x, low, high)


core.add.bounds = partial(_at_corners, sum)
core.sub.bounds = partial(_at_corners, lambda x: x[0] - x[1])
core.mul.bounds = partial(_at_corners, math.prod)
core.neg.bounds = partial(_at_corners, lambda x: -x[0])
ew.maximum.bounds = partial(_at_corners, max)
ew.minimum.bounds = partial(_at_corners, min)
ew.floor_divide.bounds = _quotient
ew.remainder.bounds = lambda a, b: between(0, b[-1] - 1) if b and b[0] > 0 else None
ew.clamp.bounds = _clamped
ew.where.bounds = lambda condition, a, b: union(a, b)
