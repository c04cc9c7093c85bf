"""The graph of tensors: nodes that have a shape and hooks, leaves, and running backward.

References point only from results towards inputs, and a leaf's node holds its tensor weakly. With
no cycle anywhere, everything is freed the moment it is dropped, without the garbage collector.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .backend.array import Array
from .engine import Node, Walk, tick
from .mode import changed, mode

if TYPE_CHECKING:
    from .tensor import Tensor

Hook = Callable[[Any, "Pass"], Any]  # takes a gradient or None, and returns what to go on with


class Handle:
    """Returned by every `register_..._hook`. `remove()` takes the hook off again."""

    def __init__(self) -> None:
        self._tables: list[dict[object, Any]] = []
        self._key = object()

    def _add(self, table: dict[object, Any], hook: Any) -> Handle:
        table[self._key] = hook
        self._tables.append(table)
        return self

    def remove(self) -> None:
        while self._tables:
            self._tables.pop().pop(self._key, None)


class Pass(Walk):
    """One backward pass over tensors."""

    def __init__(self, roots: Sequence[Node], wanted: Sequence[Node], keep_graph: bool) -> None:
        super().__init__(roots, wanted)
        self.keep_graph = keep_graph
        self.notes: dict[Any, Any] = {}  # for hooks: it ends with the pass, even one that fails


class TensorNode(Node):
    """The history of one tensor. The gradient that reaches it has the tensor's shape and type."""

    __slots__ = ("__weakref__", "dtype", "hooks", "shape")
    name: str

    def __init__(self, edges: Sequence[Any], result: Array) -> None:
        self.born, self.edges = tick(), edges
        self.shape, self.dtype = result.shape, result.dtype
        self.hooks: dict[object, tuple[bool, Hook]] | None = None

    def add_hook(self, hook: Hook, handle: Handle, last: bool = False) -> Handle:
        """Hooks that only look go `last`, to see what the others have made of the gradient."""
        if self.hooks is None:
            self.hooks = {}
        return handle._add(self.hooks, (last, hook))

    def receive(self, grad: Any, walk: Any) -> Any:
        if self.hooks:
            for _, hook in sorted(self.hooks.values(), key=lambda entry: entry[0]):
                grad = hook(grad, walk)
        return grad

    def check(self) -> None:
        """Raise if backward cannot pass through here."""

    def conform(self, grad: Tensor) -> Tensor:
        """Undo broadcasting and promotion: an element used many times gets the sum of its uses."""
        if grad._array.shape != self.shape:
            grad = grad._sum_to(self.shape)
        return grad if grad._array.dtype is self.dtype else grad.to(self.dtype)

    def __repr__(self) -> str:
        return f"<{self.name}>"


class Leaf(TensorNode):
    """Where a gradient ends up: in the `grad` of a tensor that the user made."""

    __slots__ = ("afterwards", "tensor")
    name = "accumulate"

    def __init__(self, tensor: Any) -> None:
        super().__init__((), tensor._array)
        self.tensor = weakref.ref(tensor)
        self.afterwards: dict[object, Callable[[Tensor], None]] = {}

    def chain(self, grad: Tensor, walk: Walk) -> list[Any]:
        mode.backward = self
        tensor = self.tensor()
        if tensor is not None and tensor._node is not None:
            check_gradient("backward", grad, tensor._array)  # its `data` may have been replaced
            is_first = tensor._grad is None
            if is_first:
                tensor._grad = grad
            else:
                tensor._grad += grad
            walk.chores.append(lambda: self._finish(tensor, is_first))
        return []

    def _finish(self, tensor: Tensor, is_first: bool) -> None:
        """By now the engine has let go. A gradient that nobody else can see is kept as it is."""
        if is_first and not _is_sole_owner(tensor):
            shared: Any = tensor._grad
            tensor._grad = None  # if there is no room for the copy, leave nothing shared behind
            tensor._grad = shared.clone()
            del shared
        tensor.grad._array.storage.label = "gradient"
        for hook in list(self.afterwards.values()):
            hook(tensor)


def _is_sole_owner(t: Any) -> bool:
    """Whether t's gradient is dense, fills its storage, and can be reached only through t."""
    references = (
        sys.getrefcount(t._grad),
        sys.getrefcount(t._grad._array),
        sys.getrefcount(t._grad._array.storage),
    )
    array = t._grad._array
    fills_storage = array.is_dense and array.size == array.storage.size
    return fills_storage and references == (2, 2, 2)  # the attribute, and getrefcount's argument


def check_gradient(name: str, grad: Any, of: Array) -> None:
    """Raise unless `grad` could be the gradient of the array `of`."""
    array = getattr(grad, "_array", None)
    if array is None:
        raise TypeError(f"{name}: a gradient must be a Tensor, got {type(grad).__name__}")
    if (array.shape, array.dtype, array.device) != (of.shape, of.dtype, of.device):
        raise RuntimeError(f"{name}: got a gradient of {array} for a tensor of {of}")


def backward(
    name: str,
    outputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    wanted: Sequence[Node] = (),
    keep_graph: bool = False,
    create_graph: bool = False,
) -> dict[Node, Any]:
    """Run one pass. Gradients are added to the leaves, unless some nodes are `wanted` instead."""
    roots: list[Any] = [output._history() for output in outputs]
    if None in roots:
        raise RuntimeError(
            f"{name}: the tensor does not require grad: it depends on no tensor with "
            "requires_grad=True, or was made under no_grad"
        )
    walk = Pass(roots, wanted, keep_graph)
    for node in walk.waiting:  # refuse before any gradient has been changed
        if not wanted or any(walk.needed(node)):
            node.check()
    with changed(grad_enabled=create_graph, backward=roots[0]):
        grads = [_seed(name, output, seed) for output, seed in zip(outputs, seeds)]
        return walk.run(grads, in_place=not create_graph)


def _seed(name: str, output: Tensor, seed: Any) -> Tensor:
    if seed is None:
        if output.numel() != 1:
            raise RuntimeError(
                f"{name}: a tensor of shape {output.shape} is not a scalar: "
                "reduce it first, or pass a gradient of that shape"
            )
        return output._wrap(output._array.new().write(1))
    if hasattr(seed, "_array"):
        seed = seed.to(output.dtype)
    check_gradient(name, seed, output._array)
    return seed
