"""An operation runs its forward, and leaves behind a node with what its gradient will need.

Most operations are a `Primitive`: a forward and, for each input, a rule. A rule's parameters say
what is kept. In

    mul = Primitive("mul", forward, a=lambda g, b: g * b, b=lambda g, a: g * a)

`b` is kept only if `a` needs a gradient, and `x + y` keeps nothing at all. What is kept is a raw
array and its version, never a Tensor, so a node can keep its own output without making a cycle.
A forward takes arrays. A rule takes Tensors, so it can be differentiated in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .arguments import as_number
from .array import Array, Storage
from .context import mode, observers, tell
from .layout import remembered
from .tensor import Tensor, TensorNode, from_array

Edges = list[TensorNode | None]
Result = Array | tuple[Array, ...]

REGISTRY: dict[str, Op] = {}  # the methods, the tests, the docs and `explain` all read this


class Op:
    inputs: Sequence[str]
    forward: Callable[..., Any]  # from arrays, numbers and settings to a Result

    def __init__(self, name: str, register: bool = True) -> None:
        self.name = name
        if register:
            REGISTRY[name] = self

    def keeps(self, needed: tuple[bool, ...]) -> Sequence[str]:
        """Which inputs (or "out") backward reads, when the `needed` inputs want gradients."""
        return ()

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Tensor | None]:
        """A gradient for each needed input, from a Tensor `g`, or Pieces for several results."""
        raise NotImplementedError

    def __call__(self, *operands: Any, **settings: Any) -> Any:
        if mode.interceptor is not None:
            return mode.interceptor(self, operands, settings)
        values, edges = self.unwrap(operands)
        if observers:
            tell("began", self, operands, settings)
        result = self.forward(*values, **settings)
        node = self.record(values, edges, result, settings) if any(edges) else None
        if observers:
            tell("ran", self, result if type(result) is tuple else (result,), node)
        return from_array(result, node) if type(result) is Array else self.wrap(result, node)

    def unwrap(self, operands: Sequence[Any]) -> tuple[list[Any], Edges]:
        """Each operand as an array, a number or None; and each one's history."""
        values: list[Any] = []
        edges: Edges = []
        device = None
        recording = mode.grad_enabled
        for x in operands:
            if isinstance(x, Tensor):
                if (array := x._array).device is not device and device is not None:
                    raise RuntimeError(
                        f"{self.name}: the tensors are on different devices, {device} and "
                        f"{x.device}; move one with .to(). Note that 'cpu' and .cpu() mean numpy, "
                        "unless the program is started with `python -m minigrad run`"
                    )
                device = array.device
                values.append(array)
                edges.append((x._history() if x._view else x._node) if recording else None)
            else:
                values.append(x if x is None else as_number(self.name, x))
                edges.append(None)
        return values, edges

    def record(
        self, values: list[Any], edges: Edges, result: Result, settings: dict[str, Any]
    ) -> Operation | None:
        """The node for a result. One that is not a float has no gradient, and needs none."""
        if isinstance(result, Array) and not result.dtype.is_floating_point:
            return None
        node = Operation(self, edges, result if isinstance(result, Array) else result[0], settings)
        for name in self.keeps(tuple(map(bool, edges))):
            node.save(name, result if name == "out" else values[self.inputs.index(name)])
        return node

    def wrap(self, result: Result, node: Operation | None) -> Any:
        if isinstance(result, Array):
            return from_array(result, node)
        return tuple(
            from_array(x, Output(node, i, x) if node and x.dtype.is_floating_point else None)
            for i, x in enumerate(result)
        )


class Primitive(Op):
    """`rules` maps each input's name to its gradient rule, or to None if it has no gradient.

    After the gradient `g`, a rule may name: inputs, the result `out`, the settings of the call,
    and `input_shape`, the shape of the input that it is the rule for.
    """

    def __init__(self, name: str, forward: Callable[..., Result], /, **rules: Any) -> None:
        super().__init__(name)
        self.forward, self.inputs, self.rules = forward, list(rules), list(rules.values())
        codes = [rule and rule.__code__ for rule in self.rules]
        self.reads = [code.co_varnames[1 : code.co_argcount] if code else () for code in codes]
        self.last_reads = [set(own).difference(*self.reads[:i]) for i, own in enumerate(self.reads)]

    @remembered
    def keeps(self, needed: tuple[bool, ...]) -> Sequence[str]:
        read = {name for reads, wanted in zip(self.reads, needed) if wanted for name in reads}
        return [name for name in (*self.inputs, "out") if name in read]

    def backward(self, node: Operation, g: Tensor, needed: list[bool]) -> Sequence[Tensor | None]:
        walk: Any = mode.walk
        grads: list[Tensor | None] = [None] * len(needed)
        for i in reversed(range(len(needed))):  # so a layer's input goes before its gradient comes
            if needed[i]:
                grads[i] = self.rules[i](g, *[node.recall(name, i) for name in self.reads[i]])
            for name in self.last_reads[i]:
                if name in node.saved and not walk.keep_graph:
                    node.saved[name] = None
        return grads


class Operation(TensorNode):
    """One call of an Op: the `grad_fn` of its result."""

    __slots__ = ("op", "origin", "saved", "settings", "versions")

    def __init__(self, op: Op, edges: Edges, result: Array, settings: dict[str, Any]) -> None:
        TensorNode.__init__(self, edges, result)
        self.op, self.name, self.settings = op, op.name, settings
        self.saved: Any = {}  # name -> array or number. None once backward has freed it
        self.versions = {"out": result.storage.version}  # and that of each saved array
        self.origin: str | None = None  # the user's line, if an observer noted it

    def save(self, name: str, value: Any) -> None:
        self.saved[name] = value
        if type(value) is Array:
            self.versions[name] = value.storage.version

    def recall(self, name: str, i: int = 0) -> Any:
        """What a rule means by `name`. Under create_graph an array gets its history back."""
        if name == "input_shape" and (edge := self.edges[i]):
            return edge.shape
        value = self.saved[name] if name in self.saved else self.settings[name]
        if type(value) is not Array:
            return value
        if not mode.grad_enabled:
            return from_array(value)
        return from_array(value, self if name == "out" else self.edges[self.op.inputs.index(name)])

    def check(self) -> None:
        if self.saved is None:
            raise RuntimeError(
                f"backward: {self.name} has already freed what it saved: to go through a graph a "
                "second time, pass retain_graph=True the first time"
            )
        for name, value in self.saved.items():
            if type(value) is Array and value.storage.version != self.versions[name]:
                where = self.origin or "a line that autograd.detect_anomaly() will name"
                raise RuntimeError(
                    f"backward: {self.name} saved '{name}' of {value}, which was then modified by "
                    f"an inplace operation; write to a clone() instead. It was saved at {where}"
                )

    def chain(self, grad: Any, walk: Any) -> list[Tensor | None]:
        self.check()
        needed = walk.needed(self)
        grads: list[Any] = list(self.op.backward(self, grad, needed))
        if self.saved and not walk.keep_graph:
            self.saved = None
        given: set[Storage] = set()
        for i, edge in enumerate(self.edges):
            if not (needed[i] and edge) or (part := grads[i]) is None:
                grads[i] = None
                continue
            if part._array.shape != edge.shape:  # broadcast: each element gets the sum of its uses
                part = grads[i] = part._sum_to(edge.shape)
            if part._array.dtype is not edge.dtype:  # promoted
                part = grads[i] = part._cast(edge.dtype)
            storage = part._array.storage
            storage.is_shared |= storage in given  # as in x + y, two inputs get one gradient
            given.add(storage)
        if observers:
            tell("differentiated", self, grads)
        return grads


class Output(TensorNode):
    """One of the several results of an operation."""

    __slots__ = ("index",)

    def __init__(self, node: Operation, index: int, result: Array) -> None:
        super().__init__((node,), result)
        self.index, self.name = index, node.name

    def chain(self, grad: Tensor, walk: Any) -> list[Pieces]:
        return [Pieces({self.index: grad})]


class Pieces(dict[int, Tensor]):
    """The gradients of an operation's several results. Adding only collects them, so T pieces
    cost O(T). Padding each with zeros to full size and adding those would cost O(T^2)."""

    def __add__(self, other: Pieces) -> Pieces:
        for index, grad in other.items():
            self[index] = self[index] + grad if index in self else grad
        return self
