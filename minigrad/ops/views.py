"""Views: other strides over the same memory. They copy nothing, forwards or backwards.

Writing to a tensor also changes its views, and writing to a view changes its base. So a view
remembers its base, and whenever the base has gained new history the view takes its own from that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..backend import layout
from ..backend.array import Array
from ..backend.layout import Shape
from ..mode import changed, mode
from .arguments import dim_of, dims_of, integers
from .op import Primitive

if TYPE_CHECKING:
    from ..tensor import Tensor

Pick = Callable[[Array], Array]  # chooses part of an array, as a view


class View:
    """The link from a view to its base, and the history that the base had when last looked at."""

    __slots__ = ("base", "follows", "seen")

    def __init__(self, of: Tensor) -> None:
        link = of._view
        self.base: Tensor = link.base if link else of
        self.seen = self.base._node
        # A view made under no_grad stays a constant.
        self.follows: bool = mode.grad_enabled and (link is None or link.follows)

    def update(self, view: Any) -> None:
        if self.base._node is self.seen or not self.follows or not self.is_attached(view):
            return
        array = view._array
        once = tuple(min(n, 1) if step == 0 else n for n, step in zip(array.shape, array.strides))
        pick = self.region(array.view(once, array.strides))
        with changed(grad_enabled=True):
            renewed = _expand(window(self.base, pick=pick), shape=array.shape)
        self.seen = self.base._node
        view._set_history(renewed._node)

    def is_attached(self, view: Tensor) -> bool:
        return self.base._array.storage is view._array.storage  # until base.data is replaced

    def region(self, part: Array) -> Pick:
        """Picks the elements that `part` has in the base, from any array of the base's shape."""
        whole = self.base._array
        if not whole.is_dense:
            raise RuntimeError(
                "a view of a detached, non-contiguous tensor cannot follow an inplace operation "
                "in the graph; clone() that tensor first"
            )
        shape, strides, skip = part.shape, part.strides, part.offset - whole.offset
        return lambda array: array.dense().view(shape, strides, skip)


def linked(result: Tensor, to: Tensor) -> Tensor:
    if result._array.storage is to._array.storage:
        result._view = View(to)
    return result


def _paste(base: Any, patch: Any, *, pick: Pick, shape: Shape) -> Array:
    out = (base if type(base) is Array else patch).new(shape).write(base)
    pick(out).write(patch)
    return out


# Cutting a part out, and pasting a part in, are each other's gradient.
window: Primitive = Primitive(
    "slice",
    lambda x, pick: pick(x),
    x=lambda g, pick, input_shape: paste(0, g, pick=pick, shape=input_shape),
)
paste: Primitive = Primitive(
    "paste",
    _paste,
    base=lambda g, pick, shape: paste(g, 0, pick=pick, shape=shape),
    patch=lambda g, pick: window(g, pick=pick),
)
_reshape = Primitive("reshape", Array.reshape, x=lambda g, input_shape: g.reshape(input_shape))
_expand = Primitive("expand", Array.expand, x=lambda g: g)  # the node sums over the repeats
_permute = Primitive(
    "permute", Array.permute, x=lambda g, order: g.permute([*map(order.index, sorted(order))])
)


def sliced(x: Tensor, key: Sequence[int | slice | None]) -> Tensor:
    return linked(window(x, pick=lambda array: array.index(key)), x)


def reshape(x: Tensor, shape: Any, *more: int) -> Tensor:
    """The same elements in another shape: a view if possible, else a copy. One size may be -1."""
    new = _resolved("reshape", x.shape, integers("reshape", (shape, *more)))
    return linked(_reshape(x, shape=new), x)


def view(x: Tensor, *shape: Any) -> Tensor:
    """Like `reshape`, but never a copy."""
    array, new = x._array, _resolved("view", x.shape, integers("view", shape))
    if layout.reshaped(array.shape, array.strides, new) is None:
        raise RuntimeError(
            f"view: shape {array.shape} with strides {array.strides} cannot be seen as {new} "
            "without a copy; use reshape()"
        )
    return linked(_reshape(x, shape=new), x)


@layout.remembered
def _resolved(name: str, old: Shape, new: Shape) -> Shape:
    size, known = math.prod(old), math.prod(n for n in new if n != -1)
    shape = tuple(size // known if n == -1 and known else n for n in new)
    if new.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise RuntimeError(f"{name}: shape {new} does not fit the {size} elements of shape {old}")
    return shape


def flatten(x: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    first, last = dim_of("flatten", start_dim, x.ndim), dim_of("flatten", end_dim, x.ndim)
    if first > last:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    return reshape(x, *x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :])


def squeeze(x: Tensor, dim: Any = None) -> Tensor:
    dims = () if dim in ((), []) else dims_of("squeeze", dim, x.ndim)
    return reshape(x, [n for d, n in enumerate(x.shape) if n != 1 or d not in dims])


def unsqueeze(x: Tensor, dim: int) -> Tensor:
    dim = dim_of("unsqueeze", dim, x.ndim + 1)
    return reshape(x, *x.shape[:dim], 1, *x.shape[dim:])


def permute(x: Tensor, dims: Any, *more: int) -> Tensor:
    order = [dim_of("permute", d, x.ndim) for d in integers("permute", (dims, *more))]
    if sorted(order) != list(range(x.ndim)):
        raise RuntimeError(f"permute: {order} is not an order of the dimensions of shape {x.shape}")
    return linked(_permute(x, order=order), x)


def transpose(x: Tensor, dim0: int, dim1: int) -> Tensor:
    a, b = dim_of("transpose", dim0, x.ndim), dim_of("transpose", dim1, x.ndim)
    return linked(
        _permute(x, order=[b if d == a else a if d == b else d for d in range(x.ndim)]), x
    )


def t(x: Tensor) -> Tensor:
    """The transpose of a matrix."""
    if x.ndim > 2:
        raise RuntimeError(f"t: expected at most 2 dimensions, got shape {x.shape}")
    return transpose(x, 0, -1)


def expand(x: Tensor, *sizes: Any) -> Tensor:
    """Repeat dimensions of size 1, by giving them stride 0. A size of -1 is left as it is."""
    asked = integers("expand", sizes)
    old = (-1,) * (len(asked) - x.ndim) + x.shape
    shape = tuple([was if n == -1 else n for n, was in zip(asked, old)])
    if -1 in shape or not layout.stretches(x.shape, shape):
        raise RuntimeError(f"expand: shape {x.shape} cannot be expanded to {asked}")
    return linked(_expand(x, shape=shape), x)
