"""Asking about a tensor's shape, and giving it another."""

import math
from typing import Any

from ..core import REGISTRY, Tensor, dim_of, dims_of, integers, layout
from ..core.aliasing import link, set_history
from ..core.views import resolve_shape


def size(x: Tensor, dim: int | None = None) -> Any:
    """The shape, or the size of one dimension."""
    if dim is not None and not x.ndim:
        raise IndexError(f"size: a 0-d tensor has no dim {dim}")
    return x.shape if dim is None else x.shape[dim_of("size", dim, x.ndim)]


def stride(x: Tensor, dim: int | None = None) -> Any:
    """How many elements apart neighbours lie in memory, along each dimension or along one."""
    return x._array.strides if dim is None else x._array.strides[dim_of("stride", dim, x.ndim)]


def dim(x: Tensor) -> int:
    """The number of dimensions."""
    return x.ndim


def numel(x: Tensor) -> int:
    """The number of elements."""
    return x._array.size


def nbytes(x: Tensor) -> int:
    """The bytes in all the elements."""
    return numel(x) * x.dtype.itemsize


def element_size(x: Tensor) -> int:
    """The bytes in one element."""
    return x.dtype.itemsize


def is_contiguous(x: Tensor) -> bool:
    """Whether the elements follow one another in memory in row-major order."""
    return x._array.layout.is_contiguous


def is_floating_point(x: Tensor) -> bool:
    """Whether the elements are floats."""
    return x.dtype.is_floating_point


def view(x: Tensor, *shape: Any, size: Any = ()) -> Tensor:
    """Like `reshape`, but never a copy."""
    array = x._array
    new = resolve_shape("view", x.shape, integers("view", shape or size))
    if layout.reshaped(array.layout, new) is None:
        old = f"shape {array.shape} with strides {array.strides}"
        raise RuntimeError(f"view: {old} cannot be seen as {new} without a copy; use reshape()")
    return link(REGISTRY["reshape"](x, shape=new), x)


def view_as(x: Tensor, other: Tensor) -> Tensor:
    """A view in the shape of `other`."""
    return x.view(other.shape)


def expand_as(x: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of `other`."""
    return x.expand(other.shape)


def flatten(x: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """The dimensions from `start_dim` to `end_dim` as one."""
    shape = x.shape
    first = dim_of("flatten", start_dim, len(shape))
    last = dim_of("flatten", end_dim, len(shape))
    if first > last:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    merged = math.prod(shape[first : last + 1])
    return x.reshape(*shape[:first], merged, *shape[last + 1 :])


def squeeze(x: Tensor, dim: Any = None) -> Tensor:
    """A view without the dimensions of size 1, or without those among `dim`."""
    dims = () if dim in ((), []) else dims_of("squeeze", dim, x.ndim)
    return x.reshape([n for d, n in enumerate(x.shape) if n != 1 or d not in dims])


def unsqueeze(x: Tensor, dim: int) -> Tensor:
    """A view with a new dimension of size 1 at `dim`."""
    dim = dim_of("unsqueeze", dim, x.ndim + 1)
    return x.reshape(*x.shape[:dim], 1, *x.shape[dim:])


def squeeze_(x: Tensor, dim: Any = None) -> Tensor:
    """`squeeze`, in place."""
    return _become(x, x.squeeze(dim))


def unsqueeze_(x: Tensor, dim: int) -> Tensor:
    """`unsqueeze`, in place."""
    return _become(x, x.unsqueeze(dim))


def _become(x: Tensor, view: Tensor) -> Tensor:
    if x.requires_grad and (x.is_leaf or not view.requires_grad):
        raise RuntimeError("the shape of this tensor, which requires grad, cannot change in place")
    x._array = view._array
    set_history(x, view._node)
    return x


def unflatten(x: Tensor, dim: int, sizes: Any) -> Tensor:
    """A view with one dimension split into several."""
    dim = dim_of("unflatten", dim, x.ndim)
    parts = resolve_shape("unflatten", x.shape[dim : dim + 1], integers("unflatten", sizes))
    return x.reshape(*x.shape[:dim], *parts, *x.shape[dim + 1 :])


def movedim(x: Tensor, source: Any, destination: Any) -> Tensor:
    """A view with one dimension, or several, moved to other places."""
    if isinstance(source, (tuple, list)):
        return _moved_together(x, source, integers("movedim", destination))
    order = list(range(x.ndim))
    moved = order.pop(dim_of("movedim", source, x.ndim))
    order.insert(dim_of("movedim", destination, x.ndim), moved)
    return x.permute(order)


def _moved_together(x: Tensor, sources: Any, places: Any) -> Tensor:
    pairs = zip(places, sources, strict=True)
    moved = {dim_of("movedim", to, x.ndim): dim_of("movedim", d, x.ndim) for to, d in pairs}
    if len(set(moved.values())) < len(sources):
        raise RuntimeError(f"movedim: {sources} or {places} name a dimension twice")
    others = (d for d in range(x.ndim) if d not in moved.values())
    return x.permute([moved[d] if d in moved else next(others) for d in range(x.ndim)])


def narrow(x: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` elements along `dim`."""
    n = x.size(dim)
    if -n <= start < 0:
        start = start + n
    if not 0 <= start <= start + length <= n:
        raise RuntimeError(f"narrow: {length} elements from {start} do not fit size {n}")
    before = [slice(None)] * (dim % x.ndim)
    return x[(*before, slice(start, start + length))]


def t(x: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if x.ndim > 2:
        raise RuntimeError(f"t: expected at most 2 dimensions, got shape {x.shape}")
    return x.transpose(0, -1)


def reverse_dims(x: Tensor) -> Tensor:
    """A view with the dimensions in reverse order."""
    return x.permute([*reversed(range(x.ndim))])
