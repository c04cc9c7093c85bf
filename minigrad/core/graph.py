"""The nodes of a computational graph of tensors: operations, what they save, and leaves."""

import weakref
from collections.abc import Sequence
from typing import Any

from .array import Array
from .context import mode, process
from .engine import Node, tick
from .tensor import Tensor, check_gradient, from_array

Edges = Sequence["TensorNode | None"]


class TensorNode(Node):
    """The history of one tensor. The gradient that reaches it has the tensor's shape and type."""

    edges: Edges
    hooks: Any = None  # the user's functions, by key. Each has a rank

    def __init__(self, name: str, edges: Edges, result: Array) -> None:
        self.born = tick()
        self.name = name
        self.edges = edges
        self.shape = result.shape
        self.dtype = result.dtype

    def receive(self, grad: Tensor | None, backward: Any) -> Tensor | None:
        if self.hooks:
            for _, hook in sorted(self.hooks.values(), key=lambda entry: entry[0]):
                grad = hook(grad, backward)
        if self in backward.wanted and grad is not None:
            grad._array.share()  # with the user
        return grad

    def check(self) -> None:
        """Raise if backward cannot pass through here."""

    def __repr__(self) -> str:
        return f"<{self.name}>"


class Leaf(TensorNode):
    """Where a gradient ends up: in the `grad` of a tensor that the user made."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__("accumulate", (), tensor._array)
        self.tensor = weakref.ref(tensor)
        self.afterwards: Any = {}  # hooks that run once `grad` is updated

    def vjp(self, grad: Tensor, backward: Any) -> list[Tensor]:
        tensor = self.tensor()
        if tensor is None or tensor._node is None:  # it has been dropped, or frozen
            return []
        check_gradient("backward", grad, tensor._array)  # its `data` may have been replaced
        if tensor._grad is None:
            tensor._grad = from_array(grad._array.reused_or_copied())
        else:
            tensor._grad = backward.accumulate(tensor._grad, grad)
        for hook in list(self.afterwards.values()):
            hook(tensor)
        return []


class Saved:
    """An array that a node keeps for backward, and the version that its storage had then.

    It is never a Tensor, so a node can keep its own result without making a cycle. To save memory,
    minigrad/memory/recompute.py may take the array away, and leave a recipe that makes it again.
    """

    recipe: Any = None

    def __init__(self, array: Array) -> None:
        self.array: Any = array
        self.version = array.storage.version
        if process.as_pytorch:  # then NumPy may write to it unseen: minigrad/sharing.py
            array.storage.protect(self)


class Operation(TensorNode):
    """One call of an Op: the `grad_fn` of its result."""

    is_freed = False  # whether a backward pass has begun to let go of what it saved
    origin = ""  # the user's line, if an observer noted it

    def __init__(self, op: Any, edges: Edges, result: Array, settings: dict[str, Any]) -> None:
        super().__init__(op.name, edges, result)
        self.op = op
        self.settings = settings
        self.version = result.storage.version
        self.saved: dict[str, Any] = {}

    def save(self, name: str, value: Any) -> None:
        self.saved[name] = Saved(value) if isinstance(value, Array) else value

    def array(self, name: str) -> Any:
        """The array or number that was saved under this name."""
        value = self.saved[name]
        if type(value) is not Saved:
            return value
        while value.array is None:
            value.recipe.run()
        return value.array

    def tensor(self, name: str) -> Any:
        """The same as a Tensor. If backward is being recorded, it gets its history back."""
        value = self.array(name)
        if not isinstance(value, Array):
            return value
        if not mode.grad_enabled:
            return from_array(value)
        if name == "out":
            return from_array(value, self)
        return from_array(value, self.edges[self.op.inputs.index(name)])

    def check(self) -> None:
        if self.is_freed:
            raise RuntimeError(
                f"backward: {self.name} has already freed what it saved, in an earlier backward "
                "(even one that failed). To go through a graph a second time, pass "
                "retain_graph=True the first time; or run forward again"
            )
        for name, value in self.saved.items():
            if type(value) is not Saved:
                continue
            if value.array is None:
                value.recipe.check()
            elif value.array.storage.version != value.version:
                where = self.origin or "a line that autograd.detect_anomaly() will name"
                raise RuntimeError(
                    f"backward: {self.name} saved '{name}' of {value.array}, which was then "
                    "modified by an inplace operation; write to a clone() instead. "
                    f"It was saved at {where}"
                )

    def vjp(self, grad: Any, backward: Any) -> list[Tensor | None]:
        self.check()
        self.is_freed = bool(self.saved) and not backward.retain_graph
        grads = self.op.backward(self, grad, backward.needed(self))
        if self.is_freed:
            self.saved.clear()  # their blocks are free from here on, for the next gradients to take
        return backward.fit(self, grads)
