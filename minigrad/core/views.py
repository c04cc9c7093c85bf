"""Views: other strides over the same memory. They copy nothing, forwards or backwards.

Writing to a tensor also changes its views, and writing to a view changes its base. So a view
remembers its base, and whenever the base has gained new history the view takes its own from that.
"""

import math
from collections.abc import Callable
from typing import Any

from . import layout
from .arguments import dim_of, integers
from .array import Array, Operand
from .context import changed
from .dtypes import DType
from .layout import Shape
from .op import Primitive
from .tensor import Tensor, View

Pick = Callable[[Array], Array]  # chooses part of an array, as a view


def _paste(base: Any, patch: Operand, *, pick: Pick, shape: Shape) -> Array:
    out = (base if type(base) is Array else patch).new(shape).write(base)  # type: ignore[union-attr]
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
_copy = Primitive("copy", Array.copy, x=lambda g: g)  # the node converts the gradient back


def clone(x: Tensor) -> Tensor:
    """A dense copy, which stays in the graph."""
    return _copy(x)


def cast(x: Tensor, dtype: DType) -> Tensor:
    return x if dtype is x.dtype else _copy(x, dtype=dtype)


def reshape(x: Tensor, shape: Any, *more: int) -> Tensor:
    """The same elements in another shape: a view if possible, else a copy. One size may be -1."""
    new = resolved("reshape", x._array.shape, integers("reshape", (shape, *more)))
    return linked(_reshape(x, shape=new), x)


@layout.remembered
def resolved(name: str, old: Shape, new: Shape) -> Shape:
    size, known = math.prod(old), math.prod(n for n in new if n != -1)
    shape = tuple(size // known if n == -1 and known else n for n in new)
    if new.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise RuntimeError(f"{name}: shape {new} does not fit the {size} elements of shape {old}")
    return shape


def permute(x: Tensor, dims: Any, *more: int) -> Tensor:
    """A view with the dimensions in another order."""
    ndim = len(x._array.shape)
    order = [dim_of("permute", d, ndim) for d in integers("permute", (dims, *more))]
    if sorted(order) != list(range(ndim)):
        raise RuntimeError(f"permute: {order} is not an order of the dimensions of shape {x.shape}")
    return linked(_permute(x, order=order), x)


def transpose(x: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two dimensions swapped."""
    ndim = len(x._array.shape)
    a, b = dim_of("transpose", dim0, ndim), dim_of("transpose", dim1, ndim)
    return linked(_permute(x, order=[b if d == a else a if d == b else d for d in range(ndim)]), x)


def expand(x: Tensor, *sizes: Any) -> Tensor:
    """Repeat dimensions of size 1, by giving them stride 0. A size of -1 is left as it is."""
    asked = integers("expand", sizes)
    old = (-1,) * (len(asked) - x.ndim) + x.shape
    shape = tuple([was if n == -1 else n for n, was in zip(asked, old)])
    if -1 in shape or not layout.stretches(x.shape, shape):
        raise RuntimeError(f"expand: shape {x.shape} cannot be expanded to {asked}")
    return linked(_expand(x, shape=shape), x)


# Keeping a view and its base in step.


def linked(result: Tensor, to: Tensor) -> Tensor:
    if result._array.storage is to._array.storage:
        result._view = View(to)
    return result


def base_of(x: Tensor) -> Tensor:
    """The tensor that `x` is a view of, or else `x`. Replacing the base's `data` parts them."""
    return x._view.base if x._view and x._view.base._array.storage is x._array.storage else x


def region(part: Array, whole: Array) -> Pick:
    """Picks the elements that `part` has in `whole`, from any array of that shape."""
    if not whole.form.is_dense:
        raise RuntimeError(
            "a view of a detached, non-contiguous tensor cannot follow an inplace operation "
            "in the graph; clone() that tensor first"
        )
    shape, strides, skip = part.shape, part.strides, part.offset - whole.offset
    return lambda array: array.dense().view(shape, strides, skip)


def follow_base(x: Tensor) -> None:
    """Give a view the history of being cut from its base as that is now."""
    link, base, array = x._view, base_of(x), x._array
    if link and link.follows and base is not x:
        once = tuple(min(n, 1) if step == 0 else n for n, step in zip(array.shape, array.strides))
        pick = region(array.view(once, array.strides), base._array)
        with changed(grad_enabled=True, interceptor=None):
            x._set_history(_expand(window(base, pick=pick), shape=array.shape)._node)
        link.seen = base._node
