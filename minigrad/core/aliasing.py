"""Second reading: keeping a view and its base in step.

Writing to a view changes its base, and so the base's other views. In the graph, such a write gives
the base a new node (minigrad/ops/inplace.py). Each view remembers its base, and when it is next
used it takes the history of being sliced from the base as that is now.
"""

from collections.abc import Callable
from typing import Any

from .array import Array
from .context import call_in_mode, mode
from .elementwise import add
from .graph import TensorNode
from .layout import Shape
from .op import Primitive
from .tensor import Tensor

Pick = Callable[[Array], Array]  # chooses part of an array, as a view


class View:
    """The link from a view to its base."""

    def __init__(self, of: Tensor) -> None:
        self.base = of
        self.follows = mode.grad_enabled  # a view made under no_grad stays a constant
        if of._view:
            self.base = of._view.base
            self.follows = self.follows and of._view.follows
        self.seen = self.base._node

    def update(self, x: Tensor) -> None:
        """If the base has a new node, give the view `x` the history of being sliced from that."""
        if self.base._node is self.seen or not self.follows or base_of(x) is x:
            return
        pick = region(unexpanded(x._array), self.base._array)

        def slice_again() -> Tensor:
            return part(self.base, pick=pick).expand(x._array.shape)

        set_history(x, call_in_mode(slice_again, grad_enabled=True, interceptor=None)._node)
        self.seen = self.base._node


def link(result: Tensor, source: Tensor) -> Tensor:
    if result._array.storage is source._array.storage:
        result._view = View(source)
    return result


def base_of(x: Tensor) -> Tensor:
    """The tensor that `x` is a view of, or else `x`. Replacing the base's `data` parts them."""
    if x._view and x._view.base._array.storage is x._array.storage:
        return x._view.base
    return x


def set_history(x: Tensor, node: TensorNode | None) -> None:
    old = x._node
    x._node = node
    if old and node and old.hooks and "retain" in old.hooks:  # retain_grad is for the newest value
        node.hooks = node.hooks or {}
        node.hooks["retain"] = old.hooks.pop("retain")


def region(inner: Array, whole: Array) -> Pick:
    """Picks the elements that `inner` has in `whole`, from any array of that shape."""
    if not whole.layout.is_contiguous:
        raise RuntimeError(
            "a view of a detached, non-contiguous tensor cannot follow an inplace operation "
            "in the graph; clone() that tensor first"
        )
    layout = inner.layout
    skip = inner.offset - whole.offset
    return lambda array: array.contiguous().view(layout.shape, layout.strides, skip)


def unexpanded(x: Array) -> Array:
    """A view with each element once."""
    shape = [min(n, 1) if step == 0 else n for n, step in zip(x.shape, x.strides)]
    return x.view(tuple(shape), x.strides)


# Slicing a part out, and pasting a part in, are each other's gradient.


def _paste(base: Any, patch: Any, pick: Pick, shape: Shape, total: Array | None = None) -> Array:
    """`base` with a part replaced. In a gradient, `base` is 0 and the part adds to `total`."""
    if total:
        out = total.reused_or_copied()
        add.forward(pick(out), patch, out=pick(out))
        return out
    like = base if isinstance(base, Array) else patch
    out = like.new(shape).write(base)
    pick(out).write(patch)
    return out


part: Primitive = Primitive(
    "slice",
    lambda x, pick: pick(x),
    x=lambda g, pick, input_shape, total: paste(0, g, pick=pick, shape=input_shape, total=total),
)
paste: Primitive = Primitive(
    "paste",
    _paste,
    base=lambda g, pick, shape: paste(g, 0, pick=pick, shape=shape),
    patch=lambda g, pick: part(g, pick=pick),
)
