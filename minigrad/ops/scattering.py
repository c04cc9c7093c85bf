"""Repeating elements, and sending them to the places that an index names."""

import math
from typing import Any

import numpy as np

from ..core import Tensor, dim_of, dtypes, integer, integers, layout, tensors
from . import indexing
from .creation import constant


def repeat(x: Tensor, *sizes: Any, repeats: Any = ()) -> Tensor:
    """Whole copies of `x`, so many along each dimension."""
    counts = integers("repeat", sizes or repeats)
    if len(counts) < x.ndim or min(counts, default=0) < 0:
        raise RuntimeError(f"repeat: cannot repeat shape {x.shape} {counts} times")
    x = x.reshape((1,) * (len(counts) - x.ndim) + x.shape)
    if set(counts) <= {1}:
        return x.clone()
    for dim, count in enumerate(counts):
        if count != 1:
            x = _repeated(x, dim, count, whole=True)
    return x


def _repeated(x: Tensor, dim: int, count: int, whole: bool) -> Tensor:
    """A new dimension of stride 0, before `dim` or after it, is merged with it."""
    before = x.shape[:dim]
    n = x.shape[dim]
    after = x.shape[dim + 1 :]
    shape = [math.prod(before), n, math.prod(after)]
    new = 1 if whole else 2
    copies = x.reshape(shape).unsqueeze(new)
    shape.insert(new, count)
    out = copies.expand(shape).clone().view(*before, n * count, *after)
    out._view = None  # nobody else has the copy, so there is no base to keep in step
    return out


def tile(x: Tensor, *sizes: Any, dims: Any = ()) -> Tensor:
    """`repeat`, where missing counts at the front are 1."""
    counts = integers("tile", sizes or dims)
    return repeat(x, (1,) * (x.ndim - len(counts)) + counts)


def repeat_interleave(x: Tensor, repeats: Any, dim: int | None = None) -> Tensor:
    """Each element along `dim` so many times. `repeats` may have a count for each."""
    if dim is None:
        x = x.flatten()
        dim = 0
    dim = dim_of("repeat_interleave", dim, x.ndim)
    if isinstance(repeats, Tensor):
        sources = np.arange(x.size(dim)).repeat(repeats._download())
        return index_select(x, dim, constant(sources, x))
    if integer("repeat_interleave", repeats) < 0:
        raise RuntimeError(f"repeat_interleave: repeats must be at least 0, got {repeats}")
    return _repeated(x, dim, repeats, whole=False)


def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Each vector, stretched over the grid of all. With "xy" the first runs along the columns."""
    vectors = tensors[0] if isinstance(tensors[0], (list, tuple)) else tensors
    if indexing not in (None, "ij", "xy") or any(x.ndim > 1 for x in vectors):
        raise RuntimeError("meshgrid: expected vectors, and the indexing 'ij' or 'xy'")
    shape = [x.numel() for x in vectors]
    grids = []
    for d, x in enumerate(vectors):
        later = len(shape) - d - 1
        grid = x.reshape(-1, *[1] * later).expand(shape)
        if indexing == "xy" and grid.ndim > 1:
            grid = grid.transpose(0, 1)
        grids.append(grid)
    return tuple(grids)


def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` that the vector `index` names."""
    indexing.check_range("index_select", index, 0, x.size(dim))
    before = [slice(None)] * (dim % x.ndim)
    return x[(*before, _vector("index_select", index).long())]


def _vector(name: str, index: Tensor) -> Tensor:
    if index.ndim > 1:
        raise IndexError(f"{name}: the index must be a vector, got shape {index.shape}")
    return index.flatten()


def index_add_(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """Add the slices of `source` along `dim` to those that `index` names."""
    indexing.check_range("index_add", index, 0, x.size(dim))
    rows = _vector("index_add", index).long()
    whole = x.movedim(dim, 0)
    source = source.movedim(dim, 0)
    if source.shape != rows.shape + whole.shape[1:] or source.dtype is not x.dtype:
        raise RuntimeError(f"index_add: {source._array} is not {len(rows)} slices of {x._array}")
    total = indexing.scatter_add(source, rows, lead=1, shape=whole.shape)
    return x.add_(total.movedim(0, dim), alpha=alpha)


def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """`index_add_` on a copy."""
    return index_add_(x.clone(), dim, index, source, alpha=alpha)


def _destinations(name: str, x: Tensor, dim: int, index: Tensor, src: Any) -> tuple[Tensor, Any]:
    """Where `index` points, as rows for `take` and `put`, and the values that go there."""
    tensors(name, index)
    index = index.reshape(index.shape or 1)
    dim = dim_of(name, dim, x.ndim)
    fits = _lies_within(index, x, except_along=dim)
    source = index
    if isinstance(src, Tensor):
        source = src.reshape(src.shape or 1)
        fits = fits and _lies_within(index, source) and src.dtype is x.dtype
    if not fits:
        raise RuntimeError(f"{name}: index {index.shape} and {source._array} do not fit {x._array}")
    if isinstance(src, Tensor):
        src = source[tuple(map(slice, index.shape))]
    index = indexing.unexpanded(x.shape, dim, index)
    indexing.check_range(name, index, 0, x.shape[dim])
    return indexing.places(x.shape, dim, index), src


def _lies_within(index: Tensor, x: Tensor, except_along: int | None = None) -> bool:
    if index.ndim != x.ndim:
        return False
    return all(index.shape[d] <= x.shape[d] for d in range(x.ndim) if d != except_along)


def scatter(x: Tensor, dim: int, index: Tensor, src: Any = None, *, value: Any = None) -> Tensor:
    """`x` with out[index[i][j]][j] = src[i][j] for dim 0, and likewise for the others."""
    places, values = _destinations("scatter", x, dim, index, value if src is None else src)
    out = x.clone()
    out.flatten(0, places.ndim - 1)[places] = values
    return out


def scatter_add(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter` with += in place of =."""
    places, values = _destinations("scatter_add", x, dim, index, src)
    return x + indexing.scatter_add(values, places, lead=places.ndim, shape=x.shape)


def scatter_(x: Tensor, dim: int, index: Tensor, src: Any = None, *, value: Any = None) -> Tensor:
    """`scatter`, in place."""
    return x.copy_(scatter(x, dim, index, src, value=value))


def scatter_add_(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter_add`, in place."""
    return x.copy_(scatter_add(x, dim, index, src))


def masked_select(x: Tensor, mask: Tensor) -> Tensor:
    """The elements where `mask` holds, as a vector."""
    tensors("masked_select", mask)
    if mask.dtype is not dtypes.boolean:
        raise RuntimeError(f"masked_select: the mask must be bool, got {mask.dtype.name}")
    shape = layout.broadcast("masked_select", x.shape, mask.shape)
    return x.expand(shape)[mask.expand(shape)]
