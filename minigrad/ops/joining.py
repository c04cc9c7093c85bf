"""Joining tensors along a dimension, and cutting them apart: each is the other's gradient."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from ..core import (
    Array,
    Op,
    Operand,
    Operation,
    Shape,
    Tensor,
    dim_of,
    dtypes,
    integer,
    integers,
    mode,
    tell,
)
from ..core import tensors as check_tensors
from ..core.aliasing import link, part
from ..core.arguments import numpy_names
from ..core.layout import Layout, permuted
from .results import Pieces, as_tensors

# Where each piece lies along the dimension. An integer drops the dimension; a slice keeps it.
Places = Sequence[int | slice]


class Join(Op):
    """Given `strides`, the result may be laid out by them rather than row by row."""

    def forward(
        self, *pieces: Operand, dim: int, places: Places, shape: Shape, strides: Any = None
    ) -> Array:
        arrays = [piece for piece in pieces if type(piece) is Array]
        dtype = dtypes.promote({(piece.dtype, 1) for piece in arrays})
        out = arrays[0].new(shape, dtype)
        is_stack = dim == 0 and type(places) is range
        path = is_stack and out.device.fast_path("stack", *pieces, out=out)
        if path:
            path.forward(*pieces, out=out)
            return out
        if strides:
            out = out.view(shape, strides)
        for piece, place in zip(pieces, places):
            out.index([place], dim).write(piece)
        return out

    def backward(self, node: Operation, g: Tensor, needed: list[bool]) -> Sequence[Tensor]:
        return _cut(g, dim=node.settings["dim"], places=node.settings["places"])


class Cut(Op):
    def __call__(self, x: Tensor, **settings: Any) -> Any:
        """As for any operation, but with several results."""
        if mode.interceptor:
            return mode.interceptor(self, [x], settings)
        values, edges = self.unwrap([x])
        tell("began", self, [x], settings)
        pieces = self.forward(*values, **settings)
        node = None
        if any(edges):
            node = self.record(values, edges, pieces[0], settings | {"layout": x._array.layout})
        tell("ran", self, pieces, node)
        return as_tensors(pieces, node)

    def forward(self, x: Array, *, dim: int, places: Places) -> tuple[Array, ...]:
        if type(places) is not range:
            return tuple([x.index([place], dim) for place in places])
        layout = x.index([0], dim).layout  # the slices of `unbind` differ only in where they begin
        return tuple([Array(x.storage, layout, x.offset + i * x.strides[dim]) for i in places])

    def backward(self, node: Operation, g: Pieces, needed: list[bool]) -> Sequence[Tensor]:
        dim = node.settings["dim"]
        places = node.settings["places"]
        x = node.settings["layout"]
        pieces = [g.get(i, 0) for i in range(len(places))]  # 0 if it was unused
        strides = x.strides if _will_be_permuted_back(node.edges[0], x) else None
        return [_join(*pieces, dim=dim, places=places, shape=x.shape, strides=strides)]


def _will_be_permuted_back(maker: Any, x: Layout) -> bool:
    """Whether `x` is a contiguous array permuted, and only that permutation sees its gradient.

    A gradient with the same strides then comes out contiguous, without a copy.
    """
    if maker.name != "permute" or maker.hooks or maker in mode.backward.wanted:
        return False
    order = tuple(sorted(range(len(x.shape)), key=lambda d: -x.strides[d]))
    return permuted(x, order).is_contiguous


_join = Join("cat")
_cut = Cut("split")


def _consecutive(sizes: Sequence[int]) -> Places:
    return [slice(stop - n, stop) for n, stop in zip(sizes, accumulate(sizes))]


def _listed(name: str, tensors: Any) -> list[Tensor]:
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"{name}: expected a list of tensors, got {type(tensors).__name__}")
    if not tensors:
        raise RuntimeError(f"{name}: expected at least one tensor")
    check_tensors(name, *tensors)
    return list(tensors)


@numpy_names
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new dimension."""
    shapes = list({x._array.shape: None for x in _listed("stack", tensors)})
    if len(shapes) > 1:
        raise RuntimeError(f"stack: the shapes must be equal, got {shapes[0]} and {shapes[1]}")
    each = shapes[0]
    dim = dim_of("stack", dim, len(each) + 1)
    shape = (*each[:dim], len(tensors), *each[dim:])
    return _join(*tensors, dim=dim, places=range(len(tensors)), shape=shape)


@numpy_names
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dimension that they have. One of shape (0,) fits anywhere."""
    pieces = _listed("cat", tensors)
    first = next((x.shape for x in pieces if x.shape != (0,)), (0,))
    dim = dim_of("cat", dim, len(first))
    before = first[:dim]
    after = first[dim + 1 :]
    sizes = []
    for i, x in enumerate(pieces):
        if x.shape == (0,):
            x = pieces[i] = x.reshape(*before, 0, *after)
        shape = x.shape
        fits = shape[:dim] == before and shape[dim + 1 :] == after
        if not fits or not first or len(shape) != len(first):
            raise RuntimeError(f"cat: cannot join shapes {first} and {shape} along dim {dim}")
        sizes.append(shape[dim])
    joined = (*before, sum(sizes), *after)
    return _join(*pieces, dim=dim, places=_consecutive(sizes), shape=joined)


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as rows."""
    pieces = _listed("vstack", tensors)
    return cat([x.reshape(1, -1) if x.ndim < 2 else x for x in pieces])


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join side by side."""
    pieces = [x if x.ndim else x[None] for x in _listed("hstack", tensors)]
    return cat(pieces, min(1, pieces[0].ndim - 1))


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as columns."""
    pieces = _listed("column_stack", tensors)
    return cat([x.reshape(-1, 1) if x.ndim < 2 else x for x in pieces], 1)


def _views(x: Tensor, dim: int, places: Places) -> tuple[Tensor, ...]:
    if not places:
        return ()
    pieces = _cut(x, dim=dim % x.ndim, places=places)
    return tuple([link(piece, x) for piece in pieces])


def unbind(x: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Every slice along `dim`, as views without that dimension."""
    return _views(x, dim, range(x.size(dim)))


def split(
    x: Tensor, split_size_or_sections: Any = None, dim: int = 0, *, split_size: Any = None
) -> tuple[Tensor, ...]:
    """Views of the given size along `dim` (the last may be smaller), or of the given sizes."""
    if split_size is not None:  # PyTorch's method has this name for it, and its function the other
        split_size_or_sections = split_size
    n = x.size(dim)
    sizes = integers("split", split_size_or_sections)
    is_one_size = not isinstance(split_size_or_sections, (list, tuple))
    if is_one_size and sizes[0] > 0:
        size = sizes[0]
        starts = range(0, max(n, 1), size)  # an empty tensor gives one piece
        sizes = tuple(min(size, n - start) for start in starts)
    if sum(sizes) != n or min(sizes, default=0) < 0:
        raise RuntimeError(f"split: sizes {sizes} do not add up to dim {dim} of shape {x.shape}")
    return _views(x, dim, _consecutive(sizes))


def chunk(x: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views of equal size along `dim` (the last may be smaller)."""
    if integer("chunk", chunks) < 1:
        raise RuntimeError(f"chunk: expected at least one chunk, got {chunks}")
    n = x.size(dim)
    if n == 0:
        return split(x, [0] * chunks, dim)
    return split(x, (n + chunks - 1) // chunks, dim)


def unfold(x: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """The windows along a dimension, as a new last one: a view, or a copy if they overlap."""
    n = x.size(dimension)
    dim = dimension % x.ndim
    if not 0 <= size <= n or step < 1:
        raise RuntimeError(f"unfold: windows of {size} in steps of {step} do not fit size {n}")
    starts = range(0, n - size + 1, step)

    def pick(a: Array) -> Array:
        shape = [*a.shape, size]
        strides = [*a.strides, a.strides[dim]]
        shape[dim] = len(starts)
        strides[dim] *= step
        return a.view(tuple(shape), tuple(strides))

    if step >= size:
        return link(part(x, pick=pick), x)
    windows = [x.narrow(dim, start, size).movedim(dim, -1) for start in starts]
    return stack(windows, dim)


def roll(x: Tensor, shifts: int | Sequence[int], dims: Any = None) -> Tensor:
    """Shift elements along `dims`. Those that fall off the end come back at the start."""
    if dims is None:
        return roll(x.flatten(), shifts, 0).reshape(x.shape)
    steps = integers("roll", shifts)
    along = integers("roll", dims)
    if len(steps) != len(along):
        raise RuntimeError(f"roll: got shifts {steps} for dims {along}")
    for step, dim in zip(steps, along):
        n = x.size(dim)
        wrapped = step % max(n, 1)
        x = cat(split(x, [n - wrapped, wrapped], dim)[::-1], dim)
    return x
