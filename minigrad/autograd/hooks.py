"""Hooks: the user's own code, in the middle of a backward pass."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ..core import Leaf, Tensor, from_array, mode
from ..core.backward import TensorPass
from ..core.graph import TensorNode
from ..core.tensor import check_gradient

# The ranks of hooks. Those that only look run last, and see what the others have made.
CHANGES = 0
LOOKS = 1


class Handle:
    """Returned by every `register_..._hook`. `remove()` takes the hook off again."""

    def __init__(self) -> None:
        self._tables: list[dict[object, Any]] = []
        self._key = object()

    def _add(self, table: dict[object, Any], hook: Any) -> Handle:
        table[self._key] = hook
        self._tables.append(table)
        return self

    def __enter__(self) -> Handle:
        return self

    def __exit__(self, *error: Any) -> None:
        self.remove()

    def remove(self) -> None:
        """Take the hook off. Doing so twice is harmless."""
        while self._tables:
            table = self._tables.pop()
            table.pop(self._key, None)


def node_of(name: str, x: Tensor) -> TensorNode:
    node = x._history()
    if node is None:
        raise RuntimeError(f"{name}: the tensor does not require grad")
    return node


def hooks_of(node: TensorNode) -> dict[object, Any]:
    if node.hooks is None:
        node.hooks = {}
    return node.hooks


def requires_grad_(x: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `requires_grad`, and return the tensor."""
    x.requires_grad = requires_grad
    return x


def detach_(x: Tensor) -> Tensor:
    """Drop this tensor's own history."""
    x._node = None
    x._view = None
    return x


def register_hook(x: Tensor, hook: Callable[[Tensor], Tensor | None]) -> Handle:
    """Call `hook(grad)` when this tensor's gradient is complete. It may return another."""

    def call(grad: Tensor | None, backward: TensorPass) -> Tensor | None:
        if grad is None:
            return None
        (replacement,) = lend("a hook", lambda g: [hook(g)], [grad])
        if replacement is None:
            return grad
        check_gradient("register_hook", replacement, grad._array)
        return replacement

    node = node_of("register_hook", x)
    return Handle()._add(hooks_of(node), (CHANGES, call))


def retain_grad(x: Tensor) -> None:
    """Keep the gradient of this interior tensor in its `grad`, as a leaf does."""
    node = node_of("retain_grad", x)
    weak = weakref.ref(x)

    def keep(grad: Tensor | None, backward: TensorPass) -> Tensor | None:
        tensor = weak()
        if grad is None or tensor is None:
            return grad
        if tensor._grad is None:
            tensor._grad = grad.detach().clone()
        else:
            tensor._grad = tensor._grad + grad.detach()
        return grad

    if not isinstance(node, Leaf):
        hooks_of(node)["retain"] = LOOKS, keep


def register_post_accumulate_grad_hook(x: Tensor, hook: Callable[[Tensor], None]) -> Handle:
    """Call `hook(tensor)` each time backward has added to this leaf's `grad`."""
    node = node_of("register_post_accumulate_grad_hook", x)
    if not isinstance(node, Leaf):
        raise RuntimeError("register_post_accumulate_grad_hook: the tensor is not a leaf")
    return Handle()._add(node.afterwards, hook)


def read_only(who: str, given: Sequence[Any], function: Callable[..., Any], *args: Any) -> Any:
    """Call a user's function, which must not write to the tensors `given`: nodes share them."""
    storages = [x._array.storage for x in given if x is not None]
    versions = [storage.version for storage in storages]
    result = function(*args)
    if versions != [storage.version for storage in storages]:
        raise RuntimeError(f"{who} changed its argument in place; return a new tensor instead")
    return result


def lend(who: str, function: Callable[..., Any], grads: Sequence[Tensor]) -> list[Any]:
    """The results of `function(*grads)`. A gradient that it has kept is marked as shared.

    Our own code says when it shares a gradient, but the user's cannot be asked to. Assuming the
    worst would cost a copy at every hooked leaf, against law 4. So here, and only here, we count
    references: whatever was kept, a tensor or a view of it, holds the storage through an Array.
    """
    result = read_only(who, grads, function, *map(fresh, grads))
    result = list(map(fresh, as_list(result)))
    ours = {x._array for x in (*grads, *result) if isinstance(x, Tensor)}
    for array in ours:
        holders = sys.getrefcount(array.storage) - 1  # less its own argument
        known_holders = sum(other.storage is array.storage for other in ours)
        if holders > known_holders:
            array.share()
    return result


def as_list(result: Any) -> list[Any]:
    """What a user's function returned: one thing, or several."""
    if isinstance(result, (tuple, list)):
        return list(result)
    return [result]


def fresh(x: Any) -> Any:
    """The same tensor through an Array of its own. It has history only under create_graph."""
    if not isinstance(x, Tensor):
        return x
    array = x._array.view(x._array.shape, x._array.strides)
    node = x._history() if mode.grad_enabled else None
    return from_array(array, node)
