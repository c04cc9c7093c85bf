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
    mode,
    tensors,
)
from ..core.aliasing import link, part
from ..core.context import observers
from ..core.layout import broadcast, row_major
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


def _put_rule(g: Any, rows: Any, lead: int) -> Any:
    """The rows that were overwritten have no gradient."""
    shape = rows.shape + g.shape[lead:]
    if isinstance(g, Tensor):
        return put(g, g.new_zeros(shape), rows, lead)
    return put(g, g.new(shape).write(0), rows, lead, out=g.reused_or_copied())


def _take_rule(g: Any, rows: Any, lead: int, input_shape: Shape, total: Any) -> Any:
    return scatter_add(g, rows, lead=lead, shape=input_shape, total=total)


# Where an index repeats, the last value stays. The caller must cut the others out of the graph.
put: Primitive = Primitive(
    "put",
    _put,
    x=_put_rule,
    values=lambda g, rows, lead: take(g, rows, lead=lead),
    rows=None,
    lead=None,
)
take: Primitive = Primitive(
    "take",
    _take,
    x=_take_rule,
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
    is_outside = (values < low) | (values >= high)
    wrong = values[is_outside & (values != ignore)]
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
    if host.dtype == bool:
        return host
    return constant(host, x) if host.ndim else int(host)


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
    shape = x.shape
    used = sum(map(_dims_used, items))
    if used > len(shape) or sum(item is ... for item in items) > 1:
        raise IndexError(f"index: too many indices for shape {shape}")
    basic: list[Any] = []
    indices: dict[int, Tensor] = {}  # by the dimension of the view
    dim = 0  # of x
    for item in items:
        if item is ...:
            entries: list[Any] = [ALL] * (len(shape) - used)
        elif type(item) is np.ndarray:
            entries = _mask_indices(item, x, dim)
        else:
            entries = [item]
        for entry in entries:
            if isinstance(entry, Tensor):
                view_dim = sum(type(each) is not int for each in basic)
                indices[view_dim] = entry
                entry = ALL if _dims_used(item) else None  # x[True] adds a dimension
            basic.append(_basic(entry, shape, dim))
            if entry is not None:
                dim += 1
    if indices and all(entry is ALL for entry in basic):
        return x, indices
    return sliced(x, basic), indices


def _dims_used(item: Any) -> int:
    """How many of the tensor's dimensions an item of the key stands for, apart from `...`."""
    if item is None or item is ...:
        return 0
    return item.ndim if type(item) is np.ndarray else 1


def _mask_indices(mask: np.ndarray, x: Tensor, dim: int) -> list[Tensor]:
    """Where a mask is true, as an index for each of its dimensions."""
    if mask.shape != x.shape[dim : dim + mask.ndim]:
        raise IndexError(f"index: mask {mask.shape} does not match shape {x.shape} at dim {dim}")
    return [constant(hits, x) for hits in np.atleast_1d(mask).nonzero()]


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
    """The index as int64, with no negative entries."""
    lowest = check_range("index", index, -n, n)
    if lowest < 0:
        return index.long() % n
    return index.long()


def _rows(x: Tensor, indices: dict[int, Tensor]) -> tuple[Tensor, Tensor, list[int]]:
    """`x` with the indexed dimensions first; the chosen rows; and the order for the result.

    The rows' dimensions go back to where the indices stood, if those stood side by side.
    """
    dims = list(indices)
    try:
        broadcast("index", *(index.shape for index in indices.values()))
    except RuntimeError as error:
        raise IndexError(str(error)) from None
    rows: Any = None
    for dim, index in indices.items():
        n = x.shape[dim]
        index = _from_front(index, n)
        rows = index if rows is None else rows * n + index
    if dims != list(range(len(dims))):
        others = [d for d in range(x.ndim) if d not in indices]
        x = x.permute(dims + others)
    order = list(range(rows.ndim + x.ndim - len(dims)))
    are_adjacent = dims[-1] - dims[0] == len(dims) - 1
    if are_adjacent:
        split = rows.ndim + dims[0]
        order[:split] = order[rows.ndim : split] + order[: rows.ndim]
    return x, rows, order


def _select(x: Tensor, indices: dict[int, Tensor]) -> Tensor:
    x, rows, order = _rows(x, indices)
    out = take(x, rows, lead=len(indices))
    if order == sorted(order):
        return out
    return out.permute(order).clone()


def _part(x: Tensor, key: Any) -> Array | None:
    """A short cut for x[i], x[i, j] and x[i:j], as in a Dataset, if there is nothing to record."""
    if x._node or x._view or observers:
        return None
    array = x._array
    if type(key) is slice and array.shape:
        return array.index([_basic(key, array.shape, 0)])
    if type(key) is not tuple:
        key = (key,)
    skip = 0
    dim = 0
    for i in key:
        if type(i) is Tensor and i._array.dtype is dtypes.int64 and not i._array.shape:
            i = i.item()
        if type(i) is not int or dim == len(array.shape) or not 0 <= i < array.shape[dim]:
            return None
        skip += i * array.strides[dim]
        dim += 1
    return array.view(array.shape[dim:], array.strides[dim:], skip)


def _is_look_up(table: Array, key: Any) -> bool:
    """Whether `key` is one index tensor, which needs none of the above."""
    if type(key) is not Tensor:
        return False
    rows = key._array
    if not rows.shape or not table.shape:
        return False
    return rows.dtype in (dtypes.int64, dtypes.int32) and rows.device is table.device


def getitem(x: Tensor, key: Any) -> Tensor:
    array = _part(x, key)
    if array is not None:
        return link(from_array(array), x)
    if _is_look_up(x._array, key):
        return take(x, _from_front(key, x._array.shape[0]), lead=1)
    x, indices = _parse(x, key)
    return _select(x, indices) if indices else x


def setitem(x: Tensor, key: Any, value: Any) -> None:
    if type(value) is Tensor and not value._node:
        element = _part(x, key)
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
    lead = len(indices)
    shape = rows.shape + x.shape[lead:]
    if not isinstance(value, Tensor):
        value = x.new_full((), value)
    # The value broadcasts to the shape that x[key] has. Then its dimensions go where `put` wants.
    value = _without_leading_ones(value, len(shape)).to(x)
    value = value.expand([shape[d] for d in order])
    inverse = list(map(order.index, sorted(order)))
    value = value.permute(inverse)
    recording = mode.grad_enabled and (x.requires_grad or value.requires_grad)
    inplace.check_writable("index", x, (), recording)
    if mode.interceptor or (recording and value.requires_grad):
        along_the_row = [None] * (x.ndim - lead)
        stays = _is_last(rows, x.shape[:lead])[(..., *along_the_row)]
        value = value.where(stays, 0)
        del stays
    else:
        value = value.clone()  # it may overlap x, and so may the rows
    inplace.write(put, x, [x, value, rows.clone(), lead], recording)


def _is_last(rows: Tensor, shape: Shape) -> Tensor:
    """For each index, whether no later one names the same place in `shape`."""
    numbers = positions(rows.flatten(), 0).view(rows.shape)
    last = rows.new_zeros(shape)
    last = put(last, numbers, rows, len(shape), out=last._array)
    return take(last, rows, lead=len(shape)) == numbers


def _without_leading_ones(value: Any, ndim: int) -> Any:
    if not isinstance(value, Tensor):
        return value
    extra = value.ndim - ndim
    if extra > 0 and math.prod(value.shape[:extra]) == 1:
        return value.reshape(value.shape[extra:])
    return value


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
    is_across_rows = last > dim and index.shape[last] == shape[last] > 1
    if is_across_rows and index._array.strides[last] == 0:
        return unexpanded(shape, dim, index[..., 0])
    return index


def along(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """`gather`, where the index is known to fit. Dimensions beyond its own are taken whole."""
    if x.ndim == 0:
        return x.clone()
    return take(x, places(x.shape, dim, index), lead=index.ndim)


def places(shape: Shape, dim: int, index: Tensor) -> Tensor:
    """Where each element of `index` points along `dim`, counting through its part of `shape`."""
    steps = row_major(shape[: index.ndim])
    found = index.long()
    if steps[dim] != 1:
        found = found * steps[dim]
    for d, n in enumerate(index.shape):
        if n > 1 and d != dim:
            found = found + positions(index, d, steps[d])
    if found is index:  # which its owner may go on to change
        return index.clone()
    return found


def _flipped(x: Array, *, dims: Shape) -> Array:
    key = [slice(None, None, -1) if d in dims else ALL for d in range(len(x.shape))]
    return x.index(key).copy()


_flip: Primitive = Primitive("flip", _flipped, x=lambda g, dims: _flip(g, dims=dims))


def flip(x: Tensor, dims: Any, *more: int) -> Tensor:
    """A copy with the order of the elements along `dims` reversed."""
    given = integers("flip", (dims, *more))
    chosen = dims_of("flip", given, x.ndim) if given else ()
    return _flip(x, dims=chosen)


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
