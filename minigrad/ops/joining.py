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
    layout,
    mode,
    tell,
)
from ..core import tensors as check_tensors
from ..core.aliasing import link, part
from ..core.arguments import numpy_names
from .results import Pieces, as_tensors

# Where each piece lies along the dimension. An integer drops the dimension; a slice keeps it.
Places = Sequence[int | slice]


class Join(Op):
    """Given `strides`, the result may be laid out by them rather than row by row."""

    def forward(
        self, *pieces: Operand, dim: int, places: Places, shape: Shape, strides: Any = None
    ) -> Array:
        arrays = [piece for piece in pieces if type(piece) is Array]
        out = arrays[0].new(shape, dtypes.promote({(piece.dtype, 1) for piece in arrays}))
        is_stack = dim == 0 and type(places) is range
        path = is_stack and out.device.fast_path("stack", *pieces, out=out)
        if path:
            path.forward(*pieces, out=out)
        else:
            out = out.view(shape, strides) if strides else out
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
        return tuple([x.index([place], dim) for place in places])

    def backward(self, node: Operation, g: Pieces, needed: list[bool]) -> Sequence[Tensor]:
        dim, places, x = node.settings["dim"], node.settings["places"], node.settings["layout"]
        pieces = [g.get(i, 0) for i in range(len(places))]  # 0 if it was unused
        strides = x.strides if _turns_back(node.edges[0], x) else None
        return [_join(*pieces, dim=dim, places=places, shape=x.shape, strides=strides)]


def _turns_back(maker: Any, x: layout.Layout) -> bool:
    """Whether `x` is a dense array permuted, and only that permutation will see its gradient.

    A gradient with the same strides then comes out dense, without a copy.
    """
    if maker.name != "permute" or maker.hooks or maker in mode.backward.wanted:
        return False
    order = tuple(sorted(range(len(x.shape)), key=lambda d: -x.strides[d]))
    return layout.permuted(x, order).is_contiguous


_join, _cut = Join("cat"), Cut("split")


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
    dim = dim_of("stack", dim, len(shapes[0]) + 1)
    shape = (*shapes[0][:dim], len(tensors), *shapes[0][dim:])
    return _join(*tensors, dim=dim, places=range(len(tensors)), shape=shape)


@numpy_names
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along a dimension that they have. One of shape (0,) fits anywhere."""
    pieces = _listed("cat", tensors)
    first = next((x.shape for x in pieces if x.shape != (0,)), (0,))
    dim = dim_of("cat", dim, len(first))
    before, after = first[:dim], first[dim + 1 :]
    pieces = [x.reshape(*before, 0, *after) if x.shape == (0,) else x for x in pieces]
    for x in pieces:
        if not x.ndim == len(first) > 0 or (x.shape[:dim], x.shape[dim + 1 :]) != (before, after):
            raise RuntimeError(f"cat: cannot join shapes {first} and {x.shape} along dim {dim}")
    sizes = [x.shape[dim] for x in pieces]
    return _join(*pieces, dim=dim, places=_consecutive(sizes), shape=(*before, sum(sizes), *after))


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as rows."""
    return cat([x.reshape(1, -1) if x.ndim < 2 else x for x in _listed("vstack", tensors)])


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join side by side."""
    pieces = [x if x.ndim else x[None] for x in _listed("hstack", tensors)]
    return cat(pieces, min(1, pieces[0].ndim - 1))


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as columns."""
    return cat([x.reshape(-1, 1) if x.ndim < 2 else x for x in _listed("column_stack", tensors)], 1)


def _views(x: Tensor, dim: int, places: Places) -> tuple[Tensor, ...]:
    pieces = _cut(x, dim=dim % x.ndim, places=places) if places else ()
    return tuple([link(piece, x) for piece in pieces])


def unbind(x: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Every slice along `dim`, as views without that dimension."""
    return _views(x, dim, range(x.size(dim)))


def split(x: Tensor, split_size_or_sections: Any, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of the given size along `dim` (the last may be smaller), or of the given sizes."""
    n, sizes = x.size(dim), integers("split", split_size_or_sections)
    if not isinstance(split_size_or_sections, (list, tuple)) and sizes[0] > 0:
        sizes = tuple(min(sizes[0], n - start) for start in range(0, max(n, 1), sizes[0]))
    if sum(sizes) != n or min(sizes, default=0) < 0:
        raise RuntimeError(f"split: sizes {sizes} do not add up to dim {dim} of shape {x.shape}")
    return _views(x, dim, _consecutive(sizes))


def chunk(x: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """At most `chunks` views of equal size along `dim` (the last may be smaller)."""
    if integer("chunk", chunks) < 1:
        raise RuntimeError(f"chunk: expected at least one chunk, got {chunks}")
    return split(x, -(-x.size(dim) // chunks) or [0] * chunks, dim)


def unfold(x: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """The windows along a dimension, as a new last one: a view, or a copy if they overlap."""
    n, dim = x.size(dimension), dimension % x.ndim
    if not 0 <= size <= n or step < 1:
        raise RuntimeError(f"unfold: windows of {size} in steps of {step} do not fit size {n}")
    starts = range(0, n - size + 1, step)

    def pick(a: Array) -> Array:
        shape, strides = [*a.shape, size], [*a.strides, a.strides[dim]]
        shape[dim] = len(starts)
        strides[dim] *= step
        return a.view(tuple(shape), tuple(strides))

    if step >= size:
        return link(part(x, pick=pick), x)
    return stack([x.narrow(dim, start, size).movedim(dim, -1) for start in starts], dim)


def roll(x: Tensor, shifts: int | Sequence[int], dims: Any = None) -> Tensor:
    """Shift elements along `dims`. Those that fall off the end come back at the start."""
    if dims is None:
        return roll(x.flatten(), shifts, 0).reshape(x.shape)
    steps, along = integers("roll", shifts), integers("roll", dims)
    if len(steps) != len(along):
        raise RuntimeError(f"roll: got shifts {steps} for dims {along}")
    for step, dim in zip(steps, along):
        wrapped = step % max(x.size(dim), 1)
        x = cat(split(x, [x.size(dim) - wrapped, wrapped], dim)[::-1], dim)
    return x
