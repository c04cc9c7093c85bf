"""A Tensor is an array and its place in the graph. Operations and their methods come later.

References point only from results towards inputs, and a leaf's node holds its tensor weakly. With
no cycle anywhere, everything is freed the moment it is dropped, without the garbage collector.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .array import Array
from .context import mode, observers, tell
from .device import Device
from .dtypes import DType
from .engine import Node, Walk, tick
from .layout import Shape

if TYPE_CHECKING:
    from .bound import Bound  # declares, for editors and mypy, the methods that are bound later
else:
    Bound = object


class Tensor(Bound):
    """An n-dimensional array on a device, which can record how it was made."""

    _array: Array
    _node: TensorNode | None = None  # None if no gradient is wanted
    _leaf: Leaf | None = None  # outlives requires_grad = False, and so do its hooks
    _view: View | None = None
    _grad: Tensor | None = None

    __array_priority__ = 1000  # so that `np.float64(2) * tensor` comes to __rmul__

    @property
    def shape(self) -> Shape:
        """The size of each dimension."""
        return self._array.shape

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._array.shape)

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._array.dtype

    @property
    def device(self) -> Device:
        """Where the elements are."""
        return self._array.device

    def numpy(self) -> np.ndarray:
        """A copy on the host. It waits until the device has computed this tensor."""
        if observers:
            tell("escaped", self._array, "host")
        return self._array.numpy()

    def detach(self) -> Tensor:
        """The same memory with no history."""
        array = self._array
        if mode.interceptor:  # forward mode must be able to tell the two apart
            tell("detached", array := array.view(array.shape, array.strides))
        return from_array(array)

    def _history(self) -> TensorNode | None:
        """The node. A view's is out of date once its base has been written to in the graph."""
        if self._view is not None and self._view.base._node is not self._view.seen:
            self._follow_base()
        return self._node

    def _set_history(self, node: TensorNode | None) -> None:
        old, self._node = self._node, node
        if old and node and old.hooks and "retain" in old.hooks:  # it is for the newest value
            node.hooks = {**(node.hooks or {}), "retain": old.hooks.pop("retain")}

    @property
    def grad_fn(self) -> TensorNode | None:
        """The node that made this tensor, or None for a leaf."""
        node = self._history()
        return None if isinstance(node, Leaf) else node

    @property
    def requires_grad(self) -> bool:
        """Whether gradients flow to this tensor. A leaf's can be set."""
        return self._history() is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if bool(wanted) == self.requires_grad:
            return
        if self.grad_fn is not None:
            raise RuntimeError("requires_grad: only a leaf's can be changed; use detach()")
        if not self.dtype.is_floating_point:
            raise RuntimeError(f"requires_grad: needs a float tensor, got {self.dtype}")
        self._leaf = self._leaf or Leaf(self)
        self._node, self._view = self._leaf if wanted else None, None

    @property
    def grad(self) -> Any:  # not `Tensor | None`, so that `p.grad.zero_()` passes a type checker
        """The sum of the gradients since it was last cleared, or None."""
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            check_gradient("grad", grad, self._array)
        self._grad = grad


def from_array(array: Array, node: TensorNode | None = None) -> Tensor:
    out = object.__new__(Tensor)
    out._array, out._node, out._view = array, node, None
    return out


class View:
    """The link from a view to its base, and the history that the base had when last looked at."""

    __slots__ = ("base", "follows", "seen")

    def __init__(self, of: Tensor) -> None:
        link = of._view
        self.base: Tensor = link.base if link else of
        self.seen = self.base._node
        # A view made under no_grad stays a constant.
        self.follows: bool = mode.grad_enabled and (link is None or link.follows)


class TensorNode(Node):
    """The history of one tensor. The gradient that reaches it has the tensor's shape and type."""

    __slots__ = ("__weakref__", "dtype", "hooks", "name", "shape")
    edges: Sequence[TensorNode | None]
    name: str

    def __init__(self, edges: Sequence[TensorNode | None], result: Array) -> None:
        self.born, self.edges = tick(), edges
        self.shape, self.dtype = result.shape, result.dtype
        self.hooks: dict[object, tuple[int, Callable[..., Tensor | None]]] | None = None

    def receive(self, grad: Tensor | None, walk: Walk) -> Tensor | None:
        if self.hooks:
            for _, hook in sorted(self.hooks.values(), key=lambda entry: entry[0]):  # by rank
                grad = hook(grad, walk)
        if grad is not None and self in walk.wanted:
            grad._array.storage.is_shared = True
        return grad

    def check(self) -> None:
        """Raise if backward cannot pass through here."""

    def __repr__(self) -> str:
        return f"<{self.name}>"


class Leaf(TensorNode):
    """Where a gradient ends up: in the `grad` of a tensor that the user made."""

    __slots__ = ("afterwards", "tensor")

    def __init__(self, tensor: Tensor) -> None:
        super().__init__((), tensor._array)
        self.name, self.tensor = "accumulate", weakref.ref(tensor)
        self.afterwards: dict[object, Callable[[Tensor], None]] = {}

    def chain(self, grad: Tensor, walk: Walk) -> list[Tensor]:
        tensor = self.tensor()
        if tensor is not None and tensor._node is not None:
            check_gradient("backward", grad, tensor._array)  # its `data` may have been replaced
            if (old := tensor._grad) is None:
                tensor._grad = from_array(writable(grad._array))
            else:  # the old one may be in this pass too, as its seed
                tensor._grad = old + grad if old._array.storage.is_shared else old.add_(grad)
            for hook in list(self.afterwards.values()):
                hook(tensor)
        return []


def is_owned(grad: Array) -> bool:
    """Whether backward may keep this gradient, or write over it, rather than make a copy.

    A gradient belongs to the pass that made it. Whoever lets a second party have it (two inputs of
    one node, or the user) says so by setting `is_shared`.
    """
    return not grad.storage.is_shared and grad.size == grad.storage.size and grad.form.is_dense


def writable(grad: Array) -> Array:
    """This gradient if nothing else can see it, and else a copy."""
    return grad if is_owned(grad) else grad.copy()


def spare(grad: Array) -> Array:
    """Where to write the next gradient: over this one, if nothing else can see it."""
    return grad if is_owned(grad) else grad.new()


def check_gradient(name: str, grad: object, of: Array) -> None:
    """Raise unless `grad` could be the gradient of the array `of`."""
    if not isinstance(grad, Tensor):
        raise TypeError(f"{name}: a gradient must be a Tensor, got {type(grad).__name__}")
    got = grad._array
    if got.shape != of.shape or got.dtype is not of.dtype or got.device is not of.device:
        raise RuntimeError(f"{name}: got a gradient of {got} for a tensor of {of}")
