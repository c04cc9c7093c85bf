"""Adding up along dimensions. Summing and broadcasting are each other's gradient."""

import math
from collections.abc import Sequence
from typing import Any

from . import dtypes, layout
from .arguments import dims_of
from .array import Array
from .elementwise import Elementwise, add
from .layout import Shape
from .op import Primitive
from .tensor import Tensor


def fold(
    op: Elementwise, identity: float, x: Array, dims: Shape, keepdim: bool = False, over: int = 1
) -> Array:
    """Combine the elements along `dims` with `op`. A mean also divides by their number, `over`."""
    shape, passes = fold_plan(x.shape, dims, keepdim)
    if not x.size:
        return x.new(shape).write(identity if over else math.nan)
    x = x.dense()
    for sizes in passes:
        out = x.new(shape if (is_last := sizes is passes[-1]) else sizes[::2])
        x.device.reduce(op.value, identity, out, x, sizes, over if is_last else 1, False)
        x = out
    return x if passes else x.reshape(shape).copy()


@layout.remembered
def fold_plan(shape: Shape, dims: Shape, keepdim: bool) -> tuple[Shape, Sequence[Shape]]:
    """The result's shape, and one (outer, n, inner) for each run of neighbouring dims."""
    passes, n, inner = [], 1, 1
    for d, size in reversed(list(enumerate(shape))):
        if d in dims:
            n *= size
        elif size > 1:
            passes.append((math.prod(shape[: d + 1]), n, inner))
            n, inner = 1, inner * size
    passes = [each for each in (*passes, (1, n, inner)) if each[1] > 1]
    kept = [1 if d in dims else size for d, size in enumerate(shape) if keepdim or d not in dims]
    return tuple(kept), passes


def spread(g: Any, dims: Shape, shape: Shape) -> Any:
    """A reduced array or tensor, repeated back to `shape`."""
    if len(g.shape) not in (0, len(shape)):
        g = g.reshape(tuple(1 if d in dims else n for d, n in enumerate(shape)))
    return g.expand(shape)


_sum = Primitive(
    "sum",
    lambda x, dims, keepdim, over: fold(add, 0, x, dims, keepdim, over),
    x=lambda g, dims, over, input_shape: spread(g if over == 1 else g / over, dims, input_shape),
)


def sum(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The total along `dim`, or of everything. Integers and booleans add up in int64."""
    x = x._cast(dtypes.checked(dtype or (x.dtype if x.dtype.is_floating_point else dtypes.int64)))
    return _sum(x, dims=dims_of("sum", dim, x.ndim), keepdim=keepdim, over=1)


def mean(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The average along `dim`, or of everything."""
    x, shape = x._cast(dtypes.checked(dtype)) if dtype else x, x.shape
    if not x.dtype.is_floating_point:
        raise RuntimeError(f"mean: expected a floating dtype, got {x.dtype.name}")
    dims = dims_of("mean", dim, len(shape))
    return _sum(x, dims=dims, keepdim=keepdim, over=math.prod([shape[d] for d in dims]))


def sum_to(x: Tensor, shape: Shape) -> Tensor:
    """Add up the dimensions along which `shape` was broadcast to the shape of `x`."""
    whole = x._array.shape
    total = _sum(x, dims=repeats(shape, whole), keepdim=len(shape) == len(whole), over=1)
    return total if total._array.shape == shape else total.reshape(shape)


@layout.remembered
def repeats(shape: Shape, whole: Shape) -> Shape:
    """The dimensions of `whole` along which `shape` is broadcast."""
    if not layout.stretches(shape, whole):
        raise RuntimeError(f"backward: got a gradient of shape {whole} for shape {shape}")
    new = len(whole) - len(shape)
    return tuple(d for d, n in enumerate(whole) if d < new or n != shape[d - new])
