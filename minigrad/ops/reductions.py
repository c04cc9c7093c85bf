"""The largest and smallest elements. The device reduces with max or min; the rest is composed."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..core import Array, Elementwise, Primitive, Shape, Tensor, dim_of, dims_of, dtypes, sums
from ..core.dtypes import DType
from ..core.sums import reduce, unreduce
from ..narrow_dtypes import uint8
from . import elementary as ew
from .creation import positions
from .fused import Fused
from .indexing import along


class Selection(NamedTuple):
    """What `max`, `min` and `topk` find along a dimension."""

    values: Tensor
    indices: Tensor


def _extreme(op: Elementwise, worst: int) -> Any:
    """Reducing starts from the type's lowest value (`worst` is 0) or from its highest (1)."""

    def forward(x: Array, *, dims: Shape, keepdim: bool) -> Array:
        return reduce(op, _ends(x.dtype)[worst], x, dims, keepdim)

    return forward


def _ends(dtype: DType) -> tuple[float, float]:
    if dtype.is_floating_point:
        return -math.inf, math.inf
    if dtype is dtypes.boolean:
        return False, True
    limits = np.iinfo(dtype.numpy)
    return limits.min, limits.max


def _shared_by_ties(g: Any, x: Any, out: Any, dims: Shape) -> Any:
    is_equal = ew.eq(x, unreduce(out, dims, x.shape))
    won = ew.bitwise_or(is_equal, ew.ne(x, x))  # a NaN wins too
    ties = sums.add_up(won * 1, dims=dims, keepdim=True, over=1)
    return ew.where(won, unreduce(g, dims, x.shape) / ties, 0)


_amax = Primitive("amax", _extreme(ew.maximum, worst=0), x=_shared_by_ties)
_amin = Primitive("amin", _extreme(ew.minimum, worst=1), x=_shared_by_ties)
_REDUCTIONS = {ew.maximum: _amax, ew.minimum: _amin}


def _filled_dims(name: str, x: Tensor, dim: Any) -> Shape:
    dims = dims_of(name, dim, x.ndim)
    if 0 in [x.shape[d] for d in dims]:
        error = RuntimeError if dim is None else IndexError
        raise error(f"{name}: there are no elements to choose from in shape {x.shape}")
    return dims


def amax(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The largest elements. Ties share the gradient equally."""
    return _amax(x, dims=_filled_dims("amax", x, dim), keepdim=keepdim)


def amin(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """The smallest elements. Ties share the gradient equally."""
    return _amin(x, dims=_filled_dims("amin", x, dim), keepdim=keepdim)


class FirstExtreme(Fused):
    """Where the extreme is: the lowest position among the elements equal to it, or NaN."""

    inputs = ("x",)

    def composite(self, x: Tensor, *, op: Elementwise, dim: int, keepdim: bool) -> Tensor:
        won = (x == _REDUCTIONS[op](x, dims=(dim,), keepdim=True)) | x.isnan()
        candidates = ew.where(won, positions(x, dim), x.shape[dim] - 1)
        return _amin(candidates, dims=(dim,), keepdim=keepdim)


_first_extreme = FirstExtreme("first_extreme")


def _first(name: str, op: Elementwise, x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
    if dim is None or not x.ndim:
        dim_of(name, dim or 0, x.ndim)
        index = _first(name, op, x.detach().flatten(), 0, keepdim=False)
        return index.reshape([1] * x.ndim if keepdim else [])
    (dim,) = _filled_dims(name, x, dim_of(name, dim, x.ndim))
    return _first_extreme(x.detach(), op=op, dim=dim, keepdim=keepdim)


def argmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Where the first largest element is, along `dim` or in the flattened tensor."""
    return _first("argmax", ew.maximum, x, dim, keepdim)


def argmin(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """Where the first smallest element is, along `dim` or in the flattened tensor."""
    return _first("argmin", ew.minimum, x, dim, keepdim)


def _select(name: str, op: Elementwise, x: Tensor, dim: Any, keepdim: bool) -> Any:
    if isinstance(dim, Tensor):
        return op(x, dim)
    if dim is None:
        return _REDUCTIONS[op](x, dims=_filled_dims(name, x, None), keepdim=keepdim)
    index = _first(name, op, x, dim, keepdim=True)
    values = along(x, dim_of(name, dim, x.ndim), index)
    if keepdim:
        return Selection(values, index)
    return Selection(values.squeeze(dim), index.squeeze(dim))


def max(x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The largest element; along `dim`, (values, indices); with a tensor, `maximum`."""
    return _select("max", ew.maximum, x, dim, keepdim)


def min(x: Tensor, dim: Any = None, keepdim: bool = False) -> Any:
    """The smallest element; along `dim`, (values, indices); with a tensor, `minimum`."""
    return _select("min", ew.minimum, x, dim, keepdim)


def _tested(name: str, reduction: Primitive, x: Tensor, dim: Any, keepdim: bool) -> Tensor:
    """For `all` and `any`, unlike the other reductions, an empty list names no dimension."""
    dims = () if dim in ((), []) else dims_of(name, dim, x.ndim)
    result = reduction(x.bool(), dims=dims, keepdim=keepdim)
    return result.byte() if x.dtype is uint8 else result  # as in PyTorch, bytes are a mask


def all(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """Whether every element is true."""
    return _tested("all", _amin, x, dim, keepdim)


def any(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    """Whether some element is true."""
    return _tested("any", _amax, x, dim, keepdim)
