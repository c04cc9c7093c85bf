"""What the host knows of the integers in an array, so that checking an index needs no download.

Bounds are the two lowest and the two highest values that may occur, in order, or None if nothing
is known. With two, a label that is to be ignored, such as -100, does not hide the others' range.
ops/ranges.py carries them through arithmetic.
"""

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
