"""Slicing an array. Like the views in core/array.py, it only changes strides and the offset."""

from collections.abc import Sequence

from .core import Array


def index(x: Array, key: Sequence[int | slice | None], d: int = 0) -> Array:
    """Basic indexing from dimension `d` on. No integer is negative."""
    shape = x.shape[:d]
    strides = x.strides[:d]
    skip = 0
    for item in key:
        if item is None:
            shape += (1,)
            strides += (1,)
            continue
        step = x.strides[d]
        if isinstance(item, slice):
            chosen = range(x.shape[d])[item]
            skip += chosen.start * step
            shape += (len(chosen),)
            strides += (step * chosen.step if len(chosen) > 1 else step,)
        else:
            skip += item * step
        d += 1
    return x.view(shape + x.shape[d:], strides + x.strides[d:], skip)


def same_elements(x: Array, other: Array) -> bool:
    here = (x.storage, x.offset, x.shape, x.strides)
    return here == (other.storage, other.offset, other.shape, other.strides)


Array.index = index
Array.same_elements = same_elements
