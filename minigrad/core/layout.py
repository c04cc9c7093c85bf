"""Arithmetic on shapes and strides. Element (i, j) lives at offset + i*strides[0] + j*strides[1].

Transposing, slicing and broadcasting only change these numbers, which is why they copy nothing.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from .context import process
from .dtypes import DType

Shape = tuple[int, ...]

MAX_DIMS = 8  # kernels receive shapes in arrays of this length
MAX_ELEMENTS = 2**31 - 2**16  # kernels count in 32 bits, and may step a little past the end

memoize = lru_cache(maxsize=4096)  # a training loop asks the same questions at every step


class Size(tuple[int, ...]):
    """A tuple that is meant as a shape."""

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        found = tuple.__getitem__(self, key)
        return Size(found) if type(key) is slice else found

    def __repr__(self) -> str:
        if process.as_pytorch:
            return f"torch.Size({list(self)})"
        return repr(tuple(self))


class Layout:
    """All about an array but its place in memory."""

    def __init__(self, dtype: DType, shape: Shape, strides: Shape | None = None) -> None:
        self.dtype = dtype
        self.shape = tuple(map(int, shape))
        if min(shape, default=0) < 0:
            raise RuntimeError(f"sizes cannot be negative, got shape {self.shape}")
        if len(shape) > MAX_DIMS:
            raise RuntimeError(f"a tensor has at most {MAX_DIMS} dimensions, got shape {shape}")
        self.strides = strides or row_major(self.shape)
        self.size = math.prod(self.shape)
        one_run = [(self.size, (1,))]
        self.is_contiguous = self.size == 0 or merge_dims(self.shape, self.strides) == one_run


layout_of = memoize(Layout)  # like arrays share one Layout, which makes it a quick key to a cache


def row_major(shape: Shape) -> Shape:
    """The strides of a contiguous array: the last dimension's neighbours lie side by side."""
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        raise RuntimeError(f"a tensor has at most {MAX_ELEMENTS:,} elements, got shape {shape}")
    return tuple(math.prod(shape[d + 1 :]) for d in range(len(shape)))


@memoize
def broadcast(name: str, *shapes: Shape) -> Shape:
    """The shape that all `shapes` broadcast to: aligned on the right, sizes agree or are 1."""
    ndim = max(map(len, shapes), default=0)
    padded = [(1,) * (ndim - len(shape)) + shape for shape in shapes]
    result = []
    for sizes in zip(*padded):
        others = set(sizes) - {1}
        if len(others) > 1:
            raise RuntimeError(f"{name}: cannot broadcast shapes {' and '.join(map(str, shapes))}")
        result.append(max(others, default=1))
    return tuple(result)


@memoize
def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target))
    return len(shape) <= len(target) and all(n in (1, m) for n, m in pairs)


@memoize
def broadcast_strides(shape: Shape, strides: Shape, ndim: int) -> Shape:
    """Strides for broadcasting to `ndim` dimensions. Stride 0 repeats an element."""
    new = (0,) * (ndim - len(shape))
    return new + tuple(0 if n == 1 else step for n, step in zip(shape, strides))


@memoize
def permuted(old: Layout, order: Shape) -> Layout:
    shape = tuple(old.shape[d] for d in order)
    strides = tuple(old.strides[d] for d in order)
    return layout_of(old.dtype, shape, strides)


def merge_dims(shape: Sequence[int], *strides: Sequence[int]) -> list[tuple[int, Shape]]:
    """The fewest dimensions that go through several arrays of one shape in the same order.

    Returns (size, one stride for each array), innermost dimension first. Two dimensions merge
    when a step in the outer one continues where the inner one ended, in every array.
    """
    dims: list[tuple[int, Shape]] = []
    ends = None
    for d in reversed(range(len(shape))):
        steps = tuple(each[d] for each in strides)
        if shape[d] == 1:
            continue
        if steps == ends:
            inner, inner_steps = dims.pop()
            dims.append((inner * shape[d], inner_steps))
        else:
            dims.append((shape[d], steps))
        ends = tuple(shape[d] * step for step in steps)
    return dims or [(1, (1,) * len(strides))]


@memoize
def reshaped(old: Layout, shape: Shape) -> Layout | None:
    """The layout that shows the same elements in another shape, or None if that takes a copy."""
    if old.is_contiguous:
        return layout_of(old.dtype, shape)
    runs = merge_dims(old.shape, old.strides)
    strides: Shape = ()
    left = step = 1
    for n in reversed(shape):  # carve the new dimensions out of the runs, innermost first
        if left == 1 and runs:
            left, (step,) = runs.pop(0)
        if left % n:
            return None
        strides = (step, *strides)
        left //= n
        step *= n
    return layout_of(old.dtype, shape, strides)
