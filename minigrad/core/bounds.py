"""What the host knows of the integers in an array, so that checking an index needs no download.

Bounds are the two lowest and the two highest values that may occur, in order, or None if nothing
is known. With two, a label that is to be ignored, such as -100, does not hide the others' range.
"""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

Bounds = tuple[int, ...] | None


def between(low: int, high: int) -> Bounds:
    return union((low, high), (min(low + 1, high), max(high - 1, low)))


def union(*parts: Bounds) -> Bounds:
    if None in parts:
        return None
    values = sorted({value for part in parts for value in part or ()})
    return (*values[:2], *values[2:][-2:])


def of_data(data: np.ndarray) -> Bounds:
    if data.size <= 64:
        return union(tuple(data.ravel().tolist()))
    low, high = int(data.min()), int(data.max())
    inner = data.min(where=data > low, initial=high), data.max(where=data < high, initial=low)
    return union((low, high), tuple(map(int, inner)))


# These are furthest out when each input is at one of its two ends.
_AT_CORNERS: dict[str, Callable[[Sequence[int]], int]] = {
    "add": sum, "sub": lambda x: x[0] - x[1], "mul": math.prod, "neg": lambda x: -x[0],
    "maximum": max, "minimum": min, "clamp": lambda x: min(max(x[:2]), x[2]),
    "floor_divide": lambda x: x[0] // x[1],
}  # fmt: skip


def of_result(name: str, inputs: Sequence[Bounds]) -> Bounds:
    """The bounds after the elementwise operation `name`."""
    if name == "where":
        return union(*inputs[1:])
    if name in ("remainder", "floor_divide") and not (inputs[1] and inputs[1][0] > 0):
        return None
    if name == "remainder" and inputs[1]:
        return between(0, inputs[1][-1] - 1)
    if name == "clamp" and not inputs[0]:
        return inputs[1] and inputs[2] and between(min(inputs[1] + inputs[2]), inputs[2][-1])
    ends = [(each[0], each[-1]) for each in inputs if each]
    if name not in _AT_CORNERS or len(ends) < len(inputs):
        return None
    corners = [*map(_AT_CORNERS[name], itertools.product(*ends))]
    return between(min(corners), max(corners))
