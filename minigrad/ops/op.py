"""An operation runs its forward, and leaves behind a node with what its gradient will need.

Most operations are a `Primitive`: a forward and, for each input, a rule. A rule's parameters say
what is kept. In

    mul = Primitive("mul", forward, a=lambda g, b: g * b, b=lambda g, a: g * a)

`b` is kept only if `a` needs a gradient, and `x + y` keeps nothing at all. What is kept is a raw
array and its version, never a Tensor, so a node can keep its own output without making a cycle.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend.array import Array
from ..graph import TensorNode
from ..mode import mode
from ..variable import Variable

if TYPE_CHECKING:
    from ..tensor import Tensor

REGISTRY: dict[str, Op] = {}  # the tests, the docs and `explain` all read this


class Op:
    inputs: Sequence[str]
    workspace: Sequence[str] = ()  # names for arrays that forward returns only for backward's use

    def __init__(self, name: str, register: bool = True) -> None:
        self.name, self.label = name, f"saved by {name}"
        if register:
            REGISTRY[name] = self

    def forward(self, *values: Any, **settings: Any) -> Any:
        """From arrays and numbers to an array, or a tuple of them."""
        raise NotImplementedError

    def keeps(self, needed: tuple[bool, ...]) -> Sequence[str]:
        """Which inputs (or "out") backward reads, when the `needed` inputs want gradients."""
        return ()

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Any]:
        """A gradient for each needed input. The node undoes any broadcasting."""
        raise NotImplementedError

    def __call__(self, *operands: Any, **settings: Any) -> Any:
        if mode.fusion is not None:
            return mode.fusion.add(self, operands)
        first, values, edges = self.unwrap(operands)
        mode.forward = self.name
        try:
            result = self.forward(*values, **settings)
        finally:
            mode.forward = None
        extra = None
        if self.workspace:
            result, extra = result[0], dict(zip(self.workspace, result[1:]))
        return self.wrap(first, result, self.record(values, edges, result, settings, extra))

    def unwrap(self, operands: Sequence[Any]) -> tuple[Tensor, list[Any], list[Any]]:
        """The first tensor; each operand as an array or a number; and each one's history."""
        first: Any = None
        values: list[Any] = []
        edges: list[Any] = []
        recording = mode.grad_enabled
        for x in operands:
            if isinstance(x, Variable):
                if first is None:
                    first = x
                elif x._array.device is not first._array.device:
                    raise RuntimeError(
                        f"{self.name}: the tensors are on different devices, {first.device} and "
                        f"{x._array.device}; move one with .to()"
                    )
                values.append(x._array)
                edges.append((x._history() if x._view else x._node) if recording else None)
            else:
                values.append(x if x is None else as_number(self.name, x))
                edges.append(None)
        if first is None:
            raise TypeError(f"{self.name}: expected a Tensor, got only {values}")
        return first, values, edges

    def record(
        self, values: list[Any], edges: list[Any], result: Any, settings: Any, extra: Any = None
    ) -> Operation | None:
        """The node for a result that needs one. `extra` holds more arrays to keep."""
        results = result if type(result) is tuple else (result,)
        node = None
        if any(edges) and (len(results) > 1 or results[0].dtype.is_floating_point):
            node = Operation(self, edges, results[0], settings)
            for name in self.keeps(tuple(map(bool, edges))):
                node.save(name, result if name == "out" else values[self.inputs.index(name)])
            for name, array in extra.items() if extra else ():
                node.save(name, array)
        for watcher in mode.watchers:
            watcher.ran(results, node)
        return node

    @staticmethod
    def wrap(like: Tensor, result: Any, node: Operation | None) -> Any:
        if type(result) is not tuple:
            return like._wrap(result, node)
        return tuple(
            like._wrap(x, Output(node, i, x) if node and x.dtype.is_floating_point else None)
            for i, x in enumerate(result)
        )


class Primitive(Op):
    """`rules` maps each input's name to its gradient rule, or to None if it has no gradient.

    After the gradient `g`, a rule may name: inputs, the result `out`, the settings of the call,
    and `input_shape`, the shape of the input that it is the rule for.
    """

    def __init__(self, name: str, forward: Any, /, **rules: Callable[..., Any] | None) -> None:
        super().__init__(name)
        if forward is not None:
            self.forward = forward  # type: ignore[method-assign]
        self.inputs, self.rules = list(rules), list(rules.values())
        self.reads = [parameters(rule)[1:] if rule else () for rule in self.rules]
        self._kept: dict[tuple[bool, ...], list[str]] = {}

    def keeps(self, needed: tuple[bool, ...]) -> Sequence[str]:
        if needed not in self._kept:
            read = {name for reads, wanted in zip(self.reads, needed) if wanted for name in reads}
            self._kept[needed] = [name for name in (*self.inputs, "out") if name in read]
        return self._kept[needed]

    def backward(self, node: Operation, g: Tensor, needed: list[bool]) -> Sequence[Any]:
        return [self.gradient(i, node, g) if wanted else None for i, wanted in enumerate(needed)]

    def gradient(self, i: int, node: Operation, g: Tensor) -> Any:
        rule: Any = self.rules[i]
        return rule(g, *[node.recall(name, g, i) for name in self.reads[i]])


class Operation(TensorNode):
    """One call of an Op: the `grad_fn` of its result."""

    __slots__ = ("op", "origin", "restore", "saved", "settings", "versions")
    edges: Sequence[Any]

    def __init__(self, op: Op, edges: list[Any], result: Array, settings: dict[str, Any]) -> None:
        TensorNode.__init__(self, edges, result)
        self.op, self.settings = op, settings
        self.saved: Any = {}  # name -> array or number. None once backward has freed it
        self.versions: dict[str, int] = {}
        self.origin: str | None = None  # the user's line, if a watcher noted it
        self.restore: Callable[[], None] | None = None  # refills `saved` after a checkpoint

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.op.name

    def save(self, name: str, value: Any) -> None:
        self.saved[name] = value
        if type(value) is Array:
            self.versions[name] = value.storage.version
            if value.storage.label not in ("parameter", "gradient"):
                value.storage.label = self.op.label

    def recall(self, name: str, like: Tensor, i: int = 0) -> Any:
        """What a rule means by `name`. Under create_graph an array gets its history back."""
        if name not in self.saved:
            return self.edges[i].shape if name == "input_shape" else self.settings[name]
        value = self.saved[name]
        if type(value) is not Array:
            return value
        if not mode.grad_enabled:
            return like._wrap(value)
        return like._wrap(value, self if name == "out" else self.edges[self.op.inputs.index(name)])

    def check(self) -> None:
        if self.saved is None:
            raise RuntimeError(
                f"backward: {self.name} has already freed what it saved: to go through a graph a "
                "second time, pass retain_graph=True the first time"
            )
        for name, value in self.saved.items():
            if type(value) is Array and value.storage.version != self.versions[name]:
                where = (
                    f"at {self.origin}"
                    if self.origin
                    else "at a line that autograd.detect_anomaly() will name"
                )
                raise RuntimeError(
                    f"backward: {self.name} saved '{name}' of {value}, which was then modified by "
                    f"an inplace operation; write to a clone() instead. It was saved {where}"
                )

    def chain(self, grad: Any, walk: Any) -> list[Any]:
        if self.restore is not None:
            self.restore()
        mode.backward = self
        self.check()
        needed = walk.needed(self)
        grads = self.op.backward(self, grad, needed)
        if self.saved and not walk.keep_graph:
            self.saved = None
        grads = [
            edge.conform(g) if wanted and g is not None else None
            for edge, g, wanted in zip(self.edges, grads, needed)
        ]
        for watcher in mode.watchers:
            watcher.differentiated(self, grads)
        return grads


class Output(TensorNode):
    """One of the several results of an operation."""

    __slots__ = ("index",)
    edges: Sequence[Any]

    def __init__(self, node: Operation, index: int, result: Array) -> None:
        super().__init__((node,), result)
        self.index = index

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.edges[0].name

    def chain(self, grad: Any, walk: Any) -> list[Any]:
        return [Pieces({self.index: grad})]


class Pieces(dict[int, Any]):
    """The gradients of an operation's several results. Adding only collects them, so T pieces
    cost O(T). Padding each with zeros to full size and adding those would cost O(T^2)."""

    def __add__(self, other: Pieces) -> Pieces:
        for index, grad in other.items():
            self[index] = self[index] + grad if index in self else grad
        return self


def parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    return function.__code__.co_varnames[: function.__code__.co_argcount]


def as_number(name: str, x: Any) -> bool | int | float:
    """A Python or NumPy scalar as a Python number."""
    if type(x) in (float, int, bool):
        return x
    if isinstance(x, (np.generic, np.ndarray)) and x.ndim == 0 and x.dtype.kind in "biuf":
        return as_number(name, float(x) if x.dtype.kind == "f" else x.item())
    if isinstance(x, (float, int)):
        return float(x) if isinstance(x, float) else int(x)
    hint = "; make it one with minigrad.tensor()" if isinstance(x, (list, np.ndarray)) else ""
    raise TypeError(f"{name}: expected a Tensor or a number, got {type(x).__name__}{hint}")
