"""What the host knows of the integers in an array, so that checking an index needs no download.

Bounds are the two lowest and the two highest values that may occur, in order, or None if nothing
is known. With two, a label that is to be ignored, such as -100, does not hide the others' range.
They are noted at upload, and followed through copies and arithmetic: so an index such as
`(i * n + j) % size` is checked on the host.

A note is for one version of a storage. A write that leaves no new note thus voids the old one.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core import Array, DType, Formula, Operand
from ..core.dtypes import INTEGER, boolean
from ..sharing import SharableStorage

Bounds = tuple[int, ...] | None

FEW = 64  # elements. Python finds the bounds of so few sooner than four calls of NumPy


class NotedStorage(SharableStorage):
    """A storage, with what its device remembers of it."""

    bounds: tuple[int, Bounds] = 0, None  # a version, and the bounds at that time
    ticket: Any = None  # of the launch that last wrote it: see pocl.py


def of(x: Any) -> Bounds:
    if not isinstance(x, Array):
        is_whole = isinstance(x, int) or x.is_integer()
        return (int(x),) if is_whole else None
    if x.dtype is boolean:
        return 0, 1
    storage: Any = x.storage
    version, known = storage.bounds
    is_current = version == storage.version and not storage.was_exposed
    return known if is_current else None


def note(x: Array, known: Bounds) -> None:
    """These are the bounds of the whole storage of `x`, as it is now."""
    storage: Any = x.storage
    if known and x.dtype.kind == INTEGER and all(map(x.dtype.holds, known)):
        storage.bounds = storage.version, known


def after_write(out: Array, written: Bounds) -> Bounds:
    """What the bounds of a storage will be, once the part `out` has been written."""
    storage = out.storage
    is_untouched = storage.version == storage.born
    if is_untouched or out.size == storage.layout.size:
        return written
    return union(of(out), written)


def between(low: int, high: int) -> Bounds:
    return union((low, high), (min(low + 1, high), max(high - 1, low)))


def union(*parts: Bounds) -> Bounds:
    if None in parts:
        return None
    values = sorted({value for part in parts for value in part or ()})
    return (*values[:2], *values[2:][-2:])


def of_data(data: np.ndarray) -> Bounds:
    if data.dtype.kind not in "iu":
        return None
    if data.size <= FEW:
        return union(tuple(data.ravel().tolist()))
    low = int(data.min())
    high = int(data.max())
    second_lowest = int(data.min(where=data > low, initial=high))
    second_highest = int(data.max(where=data < high, initial=low))
    return union((low, second_lowest, second_highest, high))


def of_formula(f: Formula, dtype: DType, xs: Sequence[Operand]) -> Bounds:
    """The bounds of an elementwise result that is computed in `dtype`."""
    if f.name not in RULES or dtype.is_floating_point:
        return None
    known = RULES[f.name](*map(of, xs))
    is_exact = known and (dtype is boolean or all(map(dtype.holds, known)))  # else it may wrap
    return known if is_exact else None


def _at_corners(function: Callable[[Sequence[int]], int], *inputs: Bounds) -> Bounds:
    """For a function that is furthest out when each input is at one of its two ends."""
    ends = [(each[0], each[-1]) for each in inputs if each]
    if len(ends) < len(inputs):
        return None
    corners = [function(corner) for corner in itertools.product(*ends)]
    return between(min(corners), max(corners))


def _quotient(a: Bounds, b: Bounds) -> Bounds:
    if b and b[0] > 0:
        return _at_corners(lambda x: x[0] // x[1], a, b)
    return None


def _remainder(a: Bounds, b: Bounds) -> Bounds:
    if b and b[0] > 0:
        return between(0, b[-1] - 1)
    return None


def _clamped(x: Bounds, low: Bounds, high: Bounds) -> Bounds:
    if not x:
        return low and high and between(min(low + high), high[-1])
    return _at_corners(lambda x: min(max(x[:2]), x[2]), x, low, high)


RULES: dict[str, Callable[..., Bounds]] = {
    "copy": lambda x: x,
    "add": partial(_at_corners, sum),
    "sub": partial(_at_corners, lambda x: x[0] - x[1]),
    "mul": partial(_at_corners, math.prod),
    "neg": partial(_at_corners, lambda x: -x[0]),
    "maximum": partial(_at_corners, max),
    "minimum": partial(_at_corners, min),
    "floor_divide": _quotient,
    "remainder": _remainder,
    "clamp": _clamped,
    "where": lambda condition, a, b: union(a, b),
}
