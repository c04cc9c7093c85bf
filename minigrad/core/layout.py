"""Arithmetic on shapes and strides. Element (i, j) lives at offset + i*strides[0] + j*strides[1].

Transposing, slicing and broadcasting only change these numbers, which is why they copy nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from weakref import WeakValueDictionary

from .dtypes import DType

Shape = tuple[int, ...]

MAX_DIMS = 8  # kernels receive shapes in arrays of this length
MAX_ELEMENTS = 2**31 - 2**16  # kernels count in 32 bits, and may step a little past the end

remembered = lru_cache(maxsize=4096)  # a training loop asks the same questions every step


@dataclass(frozen=True, eq=False)
class Form:
    """All about an array but its place. Like arrays share one, so it is a quick key to a plan."""

    dtype: DType
    shape: Shape
    strides: Shape
    size: int
    is_dense: bool  # whether the elements follow one another in memory, in row-major order


_forms: WeakValueDictionary[object, Form] = WeakValueDictionary()  # all that arrays or plans hold


@remembered
def form(dtype: DType, shape: Shape, strides: Shape | None = None) -> Form:
    if any(n < 0 for n in shape):
        raise RuntimeError(f"sizes cannot be negative, got shape {shape}")
    if len(shape) > MAX_DIMS:
        raise RuntimeError(f"a tensor has at most {MAX_DIMS} dimensions, got shape {shape}")
    size, strides = math.prod(shape), dense(shape) if strides is None else strides
    is_dense = not size or merged(shape, strides) == [(size, (1,))]
    return _forms.setdefault((dtype, shape, strides), Form(dtype, shape, strides, size, is_dense))


@remembered
def dense(shape: Shape) -> Shape:
    """The row-major strides of `shape`."""
    if math.prod(n for n in shape if n) > MAX_ELEMENTS:
        raise RuntimeError(f"a tensor has at most {MAX_ELEMENTS:,} elements, got shape {shape}")
    return tuple(math.prod(shape[d + 1 :]) for d in range(len(shape)))


@remembered
def broadcast(name: str, *shapes: Shape) -> Shape:
    """The shape that all `shapes` stretch to: aligned on the right, sizes agree or are 1."""
    result = []
    for d in range(-max(map(len, shapes), default=0), 0):
        sizes = {shape[d] for shape in shapes if len(shape) >= -d} - {1}
        if len(sizes) > 1:
            raise RuntimeError(f"{name}: cannot broadcast shapes {' and '.join(map(str, shapes))}")
        result.append(sizes.pop() if sizes else 1)
    return tuple(result)


@remembered
def stretches(shape: Shape, target: Shape) -> bool:
    """Whether `shape` broadcasts to exactly `target`."""
    fits = all(n in (1, m) for n, m in zip(reversed(shape), reversed(target)))
    return fits and len(shape) <= len(target)


@remembered
def stretched(shape: Shape, strides: Shape, ndim: int) -> Shape:
    """Strides for broadcasting to `ndim` dimensions. Stride 0 repeats an element."""
    return (0,) * (ndim - len(shape)) + tuple(0 if n == 1 else s for n, s in zip(shape, strides))


def merged(shape: Sequence[int], *strides: Sequence[int]) -> list[tuple[int, Shape]]:
    """The fewest dimensions that walk several arrays of one shape in the same order.

    Returns (size, one stride for each array), innermost dimension first. Two dimensions merge
    when a step in the outer one continues where the inner one ended, in every array.
    """
    dims: list[tuple[int, Shape]] = []
    for n, steps in reversed(list(zip(shape, zip(*strides)))):
        if dims and all(step == dims[-1][0] * inner for step, inner in zip(steps, dims[-1][1])):
            dims[-1] = (dims[-1][0] * n, dims[-1][1])
        elif n != 1:
            dims.append((n, steps))
    return dims or [(1, (1,) * len(strides))]


@remembered
def permuted(old: Form, order: Shape) -> tuple[Shape, Shape]:
    """The shape and the strides, with the dimensions in this order."""
    return tuple(old.shape[d] for d in order), tuple(old.strides[d] for d in order)


@remembered
def reshaped(old: Form, new: Shape) -> Shape | None:
    """Strides that show the same elements in shape `new`, or None if that takes a copy."""
    if old.is_dense:
        return dense(new)
    runs = merged(old.shape, old.strides)
    result: list[int] = []
    left = stride = 1
    for n in reversed(new):  # carve the new dimensions out of the runs, innermost first
        if left == 1 and runs:
            left, (stride,) = runs.pop(0)
        if left % n:
            return None
        result.insert(0, stride)
        left, stride = left // n, stride * n
    return tuple(result)
