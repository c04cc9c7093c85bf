"""Reductions. The device folds with +, max or min; the rest is composed from those three."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..backend import dtypes, layout
from ..backend.array import Array
from ..backend.layout import Shape
from ..variable import Variable
from . import elementwise as ew
from .arguments import dim_of, dims_of, floats, numpy_names
from .copying import positions
from .op import Primitive

if TYPE_CHECKING:
    from ..tensor import Tensor


class Selection(NamedTuple):
    """What `max`, `min` and `topk` find along a dimension."""

    values: Tensor
    indices: Tensor


def fold(op: ew.Elementwise, identity: Any, x: Array, dims: Shape, keepdim: bool = False) -> Array:
    """Combine the elements along `dims` with `op`."""
    shape, passes = _plan(x.shape, dims, keepdim)
    if not x.size:
        return x.new(shape).write(identity)
    x = x.dense()
    for sizes in passes:
        out = x.new(shape if sizes is passes[-1] else sizes[::2])
        x.device.reduce(op.value, identity, out, x, sizes)
        x = out
    return x if passes else x.reshape(shape).copy()


@layout.remembered
def _plan(shape: Shape, dims: Shape, keepdim: bool) -> tuple[Shape, Sequence[Shape]]:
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


def _spread(g: Tensor, dims: Shape, shape: Shape) -> Tensor:
    """A reduced tensor, repeated back to `shape`."""
    return g.reshape([1 if d in dims else n for d, n in enumerate(shape)]).expand(shape)


def _add_up(x: Array, *, dims: Shape, keepdim: bool, over: int) -> Array:
    total = fold(ew.add, 0, x, dims, keepdim)
    return total if over == 1 else ew.div.forward(total, over, out=total)


def _extreme(op: ew.Elementwise, sign: int) -> Any:
    def forward(x: Array, *, dims: Shape, keepdim: bool) -> Array:
        if x.dtype.kind == dtypes.INTEGER:
            worst: Any = int(
                np.iinfo(x.dtype.numpy).min if sign > 0 else np.iinfo(x.dtype.numpy).max
            )
        else:
            worst = -sign * math.inf if x.dtype.is_floating_point else sign < 0
        return fold(op, worst, x, dims, keepdim)

    return forward


def _shared_by_ties(g: Tensor, x: Tensor, out: Tensor, dims: Shape) -> Tensor:
    won = (x == _spread(out, dims, x.shape)) | x.isnan()
    return ew.where(won, _spread(g, dims, x.shape) / won.sum(dims, keepdim=True), 0)


_sum = Primitive(
    "sum",
    _add_up,
    x=lambda g, dims, over, input_shape: _spread(g if over == 1 else g / over, dims, input_shape),
)
_amax = Primitive("amax", _extreme(ew.maximum, +1), x=_shared_by_ties)
_amin = Primitive("amin", _extreme(ew.minimum, -1), x=_shared_by_ties)


@numpy_names
def sum(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Integers and booleans add up in int64."""
    x = x.to(dtype or (x.dtype if x.dtype.is_floating_point else dtypes.int64))
    return _sum(x, dims=dims_of("sum", dim, x.ndim), keepdim=keepdim, over=1)


def sum_to(x: Tensor, shape: Shape) -> Tensor:
    """Add up the dimensions along which `shape` was broadcast to the shape of `x`."""
    if not layout.stretches(shape, x.shape):
        raise RuntimeError(f"backward: got a gradient of shape {x.shape} for shape {shape}")
    new = x.ndim - len(shape)
    dims = tuple(d for d, n in enumerate(x.shape) if d < new or n != shape[d - new])
    total = _sum(x, dims=dims, keepdim=False, over=1)
    return total if total.shape == shape else total.reshape(shape)


@numpy_names
def mean(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    floats("mean", x := x.to(dtype))
    dims = dims_of("mean", dim, x.ndim)
    return _sum(x, dims=dims, keepdim=keepdim, over=math.prod(x.shape[d] for d in dims))


def _filled_dims(name: str, x: Tensor, dim: Any) -> Shape:
    dims = dims_of(name, dim, x.ndim)
    if builtins.any(x.shape[d] == 0 for d in dims):
        error = RuntimeError if dim is None else IndexError
        raise error(f"{name}: there are no elements to choose from in shape {x.shape}")
    return dims


@numpy_names
def amax(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The largest elements. Ties share the gradient equally."""
    return _amax(x, dims=_filled_dims("amax", x, dim), keepdim=keepdim)


@numpy_names
def amin(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The smallest elements. Ties share the gradient equally."""
    return _amin(x, dims=_filled_dims("amin", x, dim), keepdim=keepdim)


def _first(name: str, extreme: Primitive, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    """Where the extreme is: the lowest position among the elements equal to it, or NaN."""
    x = x.detach()
    if dim is None or not x.ndim:
        dim_of(name, dim or 0, x.ndim)
        return _first(name, extreme, x.flatten(), 0, False).reshape([1] * x.ndim * keepdim)
    dims = _filled_dims(name, x, dim_of(name, dim, x.ndim))
    won = (x == extreme(x, dims=dims, keepdim=True)) | x.isnan()
    return _amin(ew.where(won, positions(x, dim), x.shape[dim]), dims=dims, keepdim=keepdim)


@numpy_names
def argmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _first("argmax", _amax, x, dim, keepdim)


@numpy_names
def argmin(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    return _first("argmin", _amin, x, dim, keepdim)


def _select(name: str, extreme: Primitive, x: Tensor, dim: Any, keepdim: bool) -> Any:
    if dim is None:
        return extreme(x, dims=_filled_dims(name, x, None), keepdim=keepdim)
    index = _first(name, extreme, x, dim, keepdim=True)
    only = x.masked_fill(positions(x, dim) != index, 0) if x.ndim else x
    return Selection(only.sum(dim, keepdim).to(x.dtype), index if keepdim else index.squeeze(dim))


@numpy_names
def max(x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest element; along `dim`, (values, indices); with a tensor, `maximum`."""
    return (
        ew.maximum(x, dim) if isinstance(dim, Variable) else _select("max", _amax, x, dim, keepdim)
    )


@numpy_names
def min(x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest element; along `dim`, (values, indices); with a tensor, `minimum`."""
    return (
        ew.minimum(x, dim) if isinstance(dim, Variable) else _select("min", _amin, x, dim, keepdim)
    )


@numpy_names
def all(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    return _amin(x.bool(), dims=dims_of("all", dim, x.ndim), keepdim=keepdim)


@numpy_names
def any(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    return _amax(x.bool(), dims=dims_of("any", dim, x.ndim), keepdim=keepdim)
