"""x[key], to read and to assign.

Integers, slices and None give a view. Index tensors, lists and masks then choose rows of that
view: their dimensions are moved to the front and counted through as one, so that a single pair of
primitives, take and put, serves every form of indexing.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import (
    Array,
    Primitive,
    Shape,
    Tensor,
    dim_of,
    dims_of,
    dtypes,
    from_array,
    integer,
    integers,
    layout,
    mode,
    tensors,
)
from ..core.aliasing import link, part
from ..core.context import observers
from ..narrow_dtypes import uint8
from ..repeating import repeated
from . import inplace
from .arguments import known_bounds
from .creation import constant, positions

ALL = slice(None)
LONG_LIST = 32  # PyTorch reads a list of this length as one index, whatever it holds


def _take(x: Array, rows: Array, *, lead: int) -> Array:
    out = x.new(rows.shape + x.shape[lead:])
    if out.size:
        x.device.take(out, x, rows.contiguous(), lead)
    return out


def put_rows(values: Array, rows: Array, *, out: Array, lead: int, add: bool = False) -> Array:
    if add and out.dtype.wide is not out.dtype:  # without adding, it only moves bits
        wide = out.dtype.wide
        return out.write(put_rows(values.copy(wide), rows, out=out.copy(wide), lead=lead, add=True))
    if values.size:
        out.device.put(out, values.contiguous(), rows.contiguous(), lead, add)
    return out


def _scatter_add(
    values: Array, rows: Array, *, lead: int, shape: Shape, total: Array | None = None
) -> Array:
    out = total.reused_or_copied() if total else values.new(shape).write(0)
    return put_rows(values, rows, out=out, lead=lead, add=True)


def _put(x: Array, values: Array, rows: Array, lead: int, out: Array | None = None) -> Array:
    return put_rows(values, rows, out=out or x.copy(), lead=lead)


def _put_by_x(g: Any, rows: Any, lead: int) -> Any:
    """The rows that were overwritten have no gradient."""
    shape = rows.shape + g.shape[lead:]
    if isinstance(g, Tensor):
        return put(g, g.new_zeros(shape), rows, lead)
    return put(g, g.new(shape).write(0), rows, lead, out=g.reused_or_copied())


def _take_by_x(g: Any, rows: Any, lead: int, input_shape: Shape, total: Any) -> Any:
    return scatter_add(g, rows, lead=lead, shape=input_shape, total=total)


# Where an index repeats, the last value stays. The caller must cut the others out of the graph.
put: Primitive = Primitive(
    "put",
    _put,
    x=_put_by_x,
    values=lambda g, rows, lead: take(g, rows, lead=lead),
    rows=None,
    lead=None,
)
take: Primitive = Primitive(
    "take",
    _take,
    x=_take_by_x,
    rows=None,
)
scatter_add: Primitive = Primitive(
    "scatter_add",
    _scatter_add,
    values=lambda g, rows, lead: take(g, rows, lead=lead),
    rows=None,
)


def check_range(name: str, index: Tensor, low: int, high: int, ignore: int | None = None) -> int:
    """Raise unless low <= index < high. Returns a number that no index is below.

    The host follows the bounds of integers, so this seldom has to wait for the device.
    """
    if index.dtype.kind != dtypes.INTEGER:
        raise IndexError(f"{name}: indices must be integers, got {index.dtype.name}")
    lowest = _checked(name, index._array, low, high, ignore)
    return lowest if mode.recorder is None else low  # a replay may be given any batch


@repeated
def _checked(name: str, index: Array, low: int, high: int, ignore: int | None) -> int:
    known = known_bounds(index)
    if known and all(low <= n < high or n == ignore for n in known):
        return known[0]
    values = index.numpy()
    wrong = values[((values < low) | (values >= high)) & (values != ignore)]
    if wrong.size:
        raise IndexError(f"{name}: index {wrong[0]} is out of range for size {high}")
    return int(values.min(initial=0))


def sliced(x: Tensor, key: Sequence[int | slice | None]) -> Tensor:
    return link(part(x, pick=lambda array: array.index(key)), x)


def _item(item: Any, x: Tensor) -> Any:
    """One entry of a key as None, ..., a slice, an int, an index tensor, or a host mask."""
    if item is None or item is ... or type(item) in (int, slice):
        return item
    if isinstance(item, Tensor) and item._array.dtype is uint8:  # as in PyTorch, bytes are a mask
        item = item.bool()
    if isinstance(item, Tensor) and item._array.dtype.kind == dtypes.INTEGER:
        return item.to(x.device) if item._array.shape else item.item()
    host = item._array.numpy() if isinstance(item, Tensor) else np.asarray(item)
    if isinstance(item, (list, tuple, range)) and not host.size:
        host = host.astype(int)
    if host.dtype == np.uint8 and host.ndim:
        host = host != 0
    if host.dtype.kind not in "biu":
        raise IndexError(f"index: expected integers, slices or a mask, got {item!r}")
    return host if host.dtype == bool else constant(host, x) if host.ndim else int(host)


def _entries(key: Any) -> Sequence[Any]:
    """PyTorch reads a short list of lists or tensors as a tuple, and NumPy as one index."""
    if isinstance(key, tuple):
        return key
    if not isinstance(key, list) or len(key) >= LONG_LIST:
        return [key]
    if any(item is None or item is ... or type(item) is slice for item in key):
        return key  # this can only be a tuple
    if any(isinstance(item, (Sequence, Tensor, np.ndarray)) for item in key):
        raise IndexError(
            "index: a list of lists or tensors is ambiguous. Write x[tuple(key)] for an index "
            "along each dimension, or x[tensor(key)] for one along the first"
        )
    return [key]


def _parse(x: Tensor, key: Any) -> tuple[Tensor, dict[int, Tensor]]:
    """The view that the basic entries of `key` give, and an index for some of its dimensions."""
    items = [_item(item, x) for item in _entries(key)]
    used = sum(i.ndim if type(i) is np.ndarray else i is not None and i is not ... for i in items)
    if used > x.ndim or sum(item is ... for item in items) > 1:
        raise IndexError(f"index: too many indices for shape {x.shape}")
    basic: list[Any] = []
    indices: dict[int, Tensor] = {}
    dim = 0  # of x
    for item in items:
        if item is ...:
            entries: list[Any] = [ALL] * (x.ndim - used)
        elif type(item) is np.ndarray:
            if item.shape != x.shape[dim : dim + item.ndim]:
                raise IndexError(
                    f"index: mask {item.shape} does not match shape {x.shape} at dim {dim}"
                )
            entries = [constant(hits, x) for hits in np.atleast_1d(item).nonzero()]
        else:
            entries = [item]
        for entry in entries:
            if isinstance(entry, Tensor):
                indices[sum(type(b) is not int for b in basic)] = entry
                entry = ALL if getattr(item, "ndim", 1) else None  # x[True] adds a dimension
            basic.append(_basic(entry, x.shape, dim))
            dim += entry is not None
    untouched = indices and all(entry is ALL for entry in basic)
    return x if untouched else sliced(x, basic), indices


def _basic(entry: Any, shape: Shape, dim: int) -> Any:
    if entry is None or entry is ALL:
        return entry
    if type(entry) is slice:
        start, stop, step = entry.indices(shape[dim])
        if step < 0:
            raise ValueError(f"index: a slice's step must be positive, got {step}; use flip()")
        return slice(start, stop, step)
    if not -shape[dim] <= entry < shape[dim]:
        raise IndexError(f"index: {entry} is out of range for dim {dim} of shape {shape}")
    return entry % shape[dim]


def _from_front(index: Tensor, n: int) -> Tensor:
    is_negative = check_range("index", index, -n, n) < 0
    return index.long() % n if is_negative else index.long()


def _rows(x: Tensor, indices: dict[int, Tensor]) -> tuple[Tensor, Tensor, list[int]]:
    """`x` with the indexed dimensions first; the chosen rows; and the order for the result.

    The rows' dimensions go back to where the indices stood, if those stood side by side.
    """
    dims = list(indices)
    try:
        layout.broadcast("index", *(index.shape for index in indices.values()))
    except RuntimeError as error:
        raise IndexError(str(error)) from None
    rows: Any = None
    for dim, index in indices.items():
        index = _from_front(index, n := x.shape[dim])
        rows = index if rows is None else rows * n + index
    if dims != list(range(len(dims))):
        x = x.permute(dims + [d for d in range(x.ndim) if d not in indices])
    order = list(range(rows.ndim + x.ndim - len(dims)))
    if dims[-1] - dims[0] == len(dims) - 1:
        split = rows.ndim + dims[0]
        order[:split] = order[rows.ndim : split] + order[: rows.ndim]
    return x, rows, order


def _select(x: Tensor, indices: dict[int, Tensor]) -> Tensor:
    x, rows, order = _rows(x, indices)
    out = take(x, rows, lead=len(indices))
    return out if order == sorted(order) else out.permute(order).clone()


def _element(x: Tensor, key: Any) -> Array | None:
    """A short cut for x[i] and x[i, j], as in a Dataset, when there is nothing to record."""
    array, skip, dim = x._array, 0, 0
    if x._node or x._view or observers:
        return None
    for i in key if type(key) is tuple else (key,):
        if type(i) is not int or dim == len(array.shape) or not 0 <= i < array.shape[dim]:
            return None
        skip += i * array.strides[dim]
        dim += 1
    return array.view(array.shape[dim:], array.strides[dim:], skip)


def _is_look_up(table: Array, key: Any) -> bool:
    """Whether `key` is one index tensor, which needs none of the above."""
    if not (type(key) is Tensor and (rows := key._array).shape and table.shape):
        return False
    return rows.dtype in (dtypes.int64, dtypes.int32) and rows.device is table.device


def getitem(x: Tensor, key: Any) -> Tensor:
    if (array := _element(x, key)) is not None:
        return link(from_array(array), x)
    if _is_look_up(x._array, key):
        return take(x, _from_front(key, x._array.shape[0]), lead=1)
    x, indices = _parse(x, key)
    return _select(x, indices) if indices else x


def setitem(x: Tensor, key: Any, value: Any) -> None:
    element = type(value) is Tensor and not value._node and _element(x, key)
    if element and element.same_elements(value._array):
        return  # the end of x[i, j] += 1
    if isinstance(value, (list, tuple, np.ndarray)):
        value = constant(np.asarray(value, x.dtype.numpy), x)
    is_mask = isinstance(key, Tensor) and key.dtype is dtypes.boolean and key.shape == x.shape
    if is_mask and key.device is x.device and not isinstance(value, Tensor):
        x.masked_fill_(key, value)  # the host need not learn which elements these are
        return
    x, indices = _parse(x, key)
    if not indices:
        x.copy_(_without_leading_ones(value, x.ndim))
        return
    x, rows, order = _rows(x, indices)
    lead, shape = len(indices), rows.shape + x.shape[len(indices) :]
    if not isinstance(value, Tensor):
        value = x.new_full((), value)
    value = _without_leading_ones(value, len(shape)).to(x).expand([shape[d] for d in order])
    value = value.permute([*map(order.index, sorted(order))])
    recording = mode.grad_enabled and (x.requires_grad or value.requires_grad)
    inplace.check_writable("index", x, (), recording)
    if mode.interceptor or (recording and value.requires_grad):
        value = value.where(_is_last(rows, x.shape[:lead])[(..., *[None] * (x.ndim - lead))], 0)
    else:
        value = value.clone()  # it may overlap x, and so may the rows
    inplace.write(put, x, [x, value, rows.clone(), lead], recording)


def _is_last(rows: Tensor, shape: Shape) -> Tensor:
    """For each index, whether no later one names the same place in `shape`."""
    numbers, last = positions(rows.flatten(), 0).view(rows.shape), rows.new_zeros(shape)
    last = put(last, numbers, rows, len(shape), out=last._array)
    return take(last, rows, lead=len(shape)) == numbers


def _without_leading_ones(value: Any, ndim: int) -> Any:
    extra = value.ndim - ndim if isinstance(value, Tensor) else 0
    can_drop = extra > 0 and math.prod(value.shape[:extra]) == 1
    return value.reshape(value.shape[extra:]) if can_drop else value


def gather(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """out[i][j] = x[index[i][j]][j] for dim 0, and likewise for the other dimensions."""
    tensors("gather", index)
    dim = dim_of("gather", dim, x.ndim)
    others = [d for d in range(x.ndim) if d != dim]
    if index.ndim != x.ndim or any(index.shape[d] > x.shape[d] for d in others):
        raise RuntimeError(f"gather: index {index.shape} does not fit shape {x.shape} at dim {dim}")
    index = unexpanded(x.shape, dim, index)
    check_range("gather", index, 0, x.shape[dim] if x.ndim else 1)
    return along(x, dim, index)


def unexpanded(shape: Shape, dim: int, index: Tensor) -> Tensor:
    """An index that was expanded across whole rows of `shape` needs only one number for each."""
    last = index.ndim - 1
    repeats = last > dim and index.shape[last] == shape[last] > 1 and not index._array.strides[last]
    return unexpanded(shape, dim, index[..., 0]) if repeats else index


def along(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """`gather`, where the index is known to fit. Dimensions beyond its own are taken whole."""
    return take(x, places(x.shape, dim, index), lead=index.ndim) if x.ndim else x.clone()


def places(shape: Shape, dim: int, index: Tensor) -> Tensor:
    """Where each element of `index` points along `dim`, counting through its part of `shape`."""
    steps, found = layout.row_major(shape[: index.ndim]), index.long()
    found = found if steps[dim] == 1 else found * steps[dim]
    for d in (d for d, n in enumerate(index.shape) if n > 1 and d != dim):
        found = found + positions(index, d, steps[d])
    return found.clone() if found is index else found  # which its owner may go on to change


def _flipped(x: Array, *, dims: Shape) -> Array:
    key = [slice(None, None, -1) if d in dims else ALL for d in range(len(x.shape))]
    return x.index(key).copy()


_flip: Primitive = Primitive("flip", _flipped, x=lambda g, dims: _flip(g, dims=dims))


def flip(x: Tensor, dims: Any, *more: int) -> Tensor:
    """A copy with the order of the elements along `dims` reversed."""
    given = integers("flip", (dims, *more))
    return _flip(x, dims=dims_of("flip", given, x.ndim) if given else ())


def tril(x: Tensor, diagonal: int = 0) -> Tensor:
    """The lower triangle of the last two dimensions, and zeros above it."""
    return x.masked_fill(_diagonals("tril", x) > integer("tril", diagonal), 0)


def triu(x: Tensor, diagonal: int = 0) -> Tensor:
    """The upper triangle of the last two dimensions, and zeros below it."""
    return x.masked_fill(_diagonals("triu", x) < integer("triu", diagonal), 0)


def _diagonals(name: str, x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise RuntimeError(f"{name}: expected at least 2 dimensions, got shape {x.shape}")
    return positions(x, -1) - positions(x, -2)
