"""Variable: an array and its place in the graph. Tensor adds the arithmetic."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import graph
from .backend.array import Array
from .graph import Handle, Leaf, TensorNode, check_gradient

if TYPE_CHECKING:
    from .ops.views import View
    from .tensor import Tensor


class Variable:
    _array: Array
    _node: TensorNode | None = None  # None if no gradient is wanted
    _leaf: Leaf | None = None  # outlives requires_grad = False, and so do its hooks
    _view: View | None = None
    _grad: Tensor | None = None
    _retaining: Handle | None = None

    @staticmethod
    def _wrap(array: Array, node: TensorNode | None = None) -> Tensor:
        """A plain Tensor. Through this, operations make tensors without importing the class."""
        raise NotImplementedError

    def _history(self) -> TensorNode | None:
        """The node. A view's is out of date once its base has been written to in the graph."""
        if self._view is not None:
            self._view.update(self)
        return self._node

    def _set_history(self, node: TensorNode | None) -> None:
        self._node = node
        if self._retaining and node:  # it is the gradient of the newest value that is retained
            self._retaining.remove()
            self._retaining = None
            self.retain_grad()

    def _node_for(self, name: str) -> TensorNode:
        node = self._history()
        if node is None:
            raise RuntimeError(f"{name}: the tensor does not require grad")
        return node

    @property
    def grad_fn(self) -> TensorNode | None:
        """The node that made this tensor, or None for a leaf."""
        node = self._history()
        return None if isinstance(node, Leaf) else node

    @property
    def is_leaf(self) -> bool:
        return self.grad_fn is None

    @property
    def requires_grad(self) -> bool:
        return self._history() is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if bool(wanted) == self.requires_grad:
            return
        if not self.is_leaf:
            raise RuntimeError("requires_grad: only a leaf's can be changed; use detach()")
        if not self._array.dtype.is_floating_point:
            raise RuntimeError(f"requires_grad: needs a float tensor, got {self._array.dtype}")
        self._leaf = self._leaf or Leaf(self)
        self._node, self._view = self._leaf if wanted else None, None

    def requires_grad_(self, requires_grad: bool = True) -> Any:
        self.requires_grad = requires_grad
        return self

    @property
    def grad(self) -> Any:
        """The sum of the gradients since it was last cleared, or None."""
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            check_gradient("grad", grad, self._array)
        self._grad = grad

    def detach(self) -> Tensor:
        """The same memory with no history."""
        return self._wrap(self._array)

    @property
    def data(self) -> Tensor:
        """The same as `detach()`. Assigning to it swaps the memory under this tensor."""
        return self.detach()

    @data.setter
    def data(self, data: Tensor) -> None:
        if not isinstance(data, Variable):
            raise TypeError(f"data: expected a Tensor, got {type(data).__name__}")
        old, new = self._array, data._array
        if new.same_elements(old):
            return
        alike = (old.shape, old.dtype, old.device) == (new.shape, new.dtype, new.device)
        if self.requires_grad and not alike and not (self.is_leaf and new.dtype.is_floating_point):
            raise RuntimeError(f"data: a tensor of {old} in the graph cannot become {new}")
        self._array, self._view = new, None
        if old.storage.label == "parameter":
            new.storage.label = "parameter"
        if self._leaf and not alike:  # graphs that exist keep the node with the old shape
            was, self._leaf, self._grad = self._leaf, Leaf(self), None
            self._leaf.hooks, self._leaf.afterwards = was.hooks, was.afterwards
            self._node = self._node and self._leaf

    def backward(
        self: Any, gradient: Tensor | None = None, retain_graph: bool | None = None
    ) -> None:
        """Add this tensor's gradient to the `grad` of every leaf it depends on."""
        graph.backward("backward", [self], [gradient], keep_graph=bool(retain_graph))

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Handle:
        """Call `hook(grad)` when this tensor's gradient is complete. It may return another."""

        def call(grad: Tensor | None, walk: graph.Pass) -> Tensor | None:
            if grad is None:
                return None
            replacement = read_only("a hook", [grad], hook, grad)
            if replacement is None:
                return grad
            check_gradient("register_hook", replacement, grad._array)
            return replacement

        return self._node_for("register_hook").add_hook(call, Handle())

    def retain_grad(self) -> None:
        """Keep the gradient of this interior tensor in its `grad`, as a leaf does."""
        node, weak = self._node_for("retain_grad"), weakref.ref(self)
        if isinstance(node, Leaf) or self._retaining:
            return

        def keep(grad: Tensor | None, walk: graph.Pass) -> Tensor | None:
            if grad is not None and (tensor := weak()) is not None:
                kept = grad.detach()
                tensor._grad = kept.clone() if tensor._grad is None else tensor._grad + kept
            return grad

        self._retaining = node.add_hook(keep, Handle(), last=True)

    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> Handle:
        """Call `hook(tensor)` each time backward has added to this leaf's `grad`."""
        node = self._node_for("register_post_accumulate_grad_hook")
        if not isinstance(node, Leaf):
            raise RuntimeError("register_post_accumulate_grad_hook: the tensor is not a leaf")
        return Handle()._add(node.afterwards, hook)


def read_only(who: str, given: Any, function: Callable[..., Any], *args: Any) -> Any:
    """Call a user's function, which must not write to the tensors `given`: nodes share them."""
    storages = [x._array.storage for x in given if x is not None]
    versions = [storage.version for storage in storages]
    result = function(*args)
    if versions != [storage.version for storage in storages]:
        raise RuntimeError(f"{who} changed its argument in place; return a new tensor instead")
    return result
