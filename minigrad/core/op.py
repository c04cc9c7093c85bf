"""An operation runs its forward, and leaves behind a node with what its gradient will need.

Most operations are a `Primitive`: a forward and, for each input, a rule that turns the result's
gradient `g` into that input's. A rule's parameters say what is saved. In

    mul = Primitive("mul", forward, a=lambda g, b: g * b, b=lambda g, a: g * a)

`b` is saved only if `a` needs a gradient, and `x + y` saves nothing at all.

An operation's inputs are passed by position. What is passed by keyword is a setting, such as a
shape: the node keeps it, and it has no gradient.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import dtypes
from .arguments import as_number
from .array import Array
from .context import mode, observers, tell
from .graph import Edges, Operation
from .layout import memoize
from .tensor import Tensor, from_array

REGISTRY: dict[str, Op] = {}  # the methods, the tests, the docs and `explain` all read this


class Op:
    inputs: Sequence[str]  # their names
    forward: Callable[..., Any]  # from arrays, numbers and settings to an array
    on_record: Any = None  # for the library: it may swap what a new node saved for a recipe

    def __init__(self, name: str, register: bool = True) -> None:
        self.name = name
        if register:
            REGISTRY[name] = self

    def __call__(self, *operands: Any, **settings: Any) -> Any:
        is_called_by_a_rule = Array in map(type, operands)
        if is_called_by_a_rule:  # then there is no graph to keep
            return self.forward(*operands, **settings)
        if mode.interceptor:
            return mode.interceptor(self, operands, settings)
        values, edges = self.unwrap(operands)
        if observers:
            tell("began", self, operands, settings)
        result = self.forward(*values, **settings)
        node = None
        if any(edges) and result.dtype.is_floating_point:
            node = self.record(values, edges, result, settings)
            if self.on_record:
                self.on_record(node, operands)
        if observers:
            tell("ran", self, [result], node)
        return from_array(result, node)

    def unwrap(self, operands: Sequence[Any]) -> tuple[list[Any], Edges]:
        """Each operand as an array, a number or None; and each one's node, if it has one."""
        values: list[Any] = []
        edges: list[Any] = []
        device = None
        is_recording = mode.grad_enabled
        for x in operands:
            if not isinstance(x, Tensor):
                values.append(_constant(self.name, x, operands))
                edges.append(None)
                continue
            array = x._array
            if device and device is not array.device:
                return self.unwrap(x._on_one_device(self.name, operands))  # ops/copying.py
            device = array.device
            values.append(array)
            if x._view and is_recording:  # its base may have been written to
                x._view.update(x)
            edges.append(x._node if is_recording else None)
        return values, edges

    def record(self, values: list[Any], edges: Edges, result: Array, settings: Any) -> Operation:
        node = Operation(self, edges, result, settings)
        needed = tuple(map(bool, edges))
        for name in self.saves(needed):
            value = result if name == "out" else values[self.inputs.index(name)]
            node.save(name, value)
        return node

    def saves(self, needed: tuple[bool, ...]) -> Sequence[str]:
        """Which inputs (or "out") backward reads, when the `needed` inputs want gradients."""
        return ()

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Any]:
        """A gradient for each needed input, as a tensor or an array."""
        raise NotImplementedError


class Primitive(Op):
    """`rules` has one entry for each input, in the order of the forward's parameters: its gradient
    rule, or None if it has no gradient. After `g`, a rule may name:

        an input, or the result `out`
        a setting       which the call must have passed
        input_shape     the shape of the input that it is the rule for
        total           the gradient that this input has had from its other uses so far, or None.
                        The rule adds its own to it, which spares an array and a pass over memory

    An ordinary backward gives a rule arrays. With create_graph=True (see `autograd.grad`) the same
    rule is given tensors, so its result has a graph and can be differentiated in turn. A rule may
    therefore use only what both have: + - * / @, reshape, permute, mT, expand, and any Op.

    It returns `g`, a view of `g`, or something new. Not what was saved: backward may overwrite it.
    """

    def __init__(self, name: str, forward: Callable[..., Array], /, **rules: Any) -> None:
        super().__init__(name)
        self.forward = forward
        self.inputs = list(rules)
        self.rules = list(rules.values())
        self.reads = [_parameters(rule)[1:] for rule in self.rules]

    @memoize
    def saves(self, needed: tuple[bool, ...]) -> Sequence[str]:
        read: set[str] = set()
        for names, is_needed in zip(self.reads, needed):
            if is_needed:
                read.update(names)
        return [name for name in (*self.inputs, "out") if name in read]

    def backward(self, node: Operation, g: Tensor, needed: list[bool]) -> Sequence[Any]:
        if mode.grad_enabled:
            return self.apply_rules(node, g, needed, node.tensor)
        return self.apply_rules(node, g._array, needed, node.array)

    def apply_rules(self, node: Any, g: Any, needed: list[bool], fetch: Any) -> Sequence[Any]:
        """The last input goes first: so a layer frees its input before it makes that gradient."""
        grads = [None] * len(needed)
        for i in reversed(range(len(needed))):
            if not needed[i]:
                continue
            grads[i] = self.rules[i](
                g, *[_argument(name, node, i, fetch) for name in self.reads[i]]
            )
            if i and node.is_freed:
                still_read = self.saves(tuple(needed[:i]))
                for name in node.saved.keys() - still_read:
                    del node.saved[name]
        return grads


def _parameters(rule: Any) -> Sequence[str]:
    if rule is None:
        return ()
    code = rule.__code__
    return code.co_varnames[: code.co_argcount]


def _argument(name: str, node: Any, i: int, fetch: Any) -> Any:
    """What the rule for input `i` means by `name`."""
    if name in node.saved:
        return fetch(name)
    if name == "total":
        return mode.backward.take_total(node.edges[i])
    if name == "input_shape":
        return node.edges[i].shape
    return node.settings[name]


def tensors(name: str, *xs: object) -> None:
    for x in xs:
        if not isinstance(x, Tensor):
            raise TypeError(f"{name}: expected a Tensor, got {type(x).__name__}")


def _constant(name: str, x: Any, operands: Sequence[Any]) -> Any:
    """An operand that is no Tensor. A NumPy array goes to the device of the tensor beside it."""
    if x is None or type(x) in (float, int, bool):
        return x
    for other in operands:
        if isinstance(x, np.ndarray) and x.ndim and isinstance(other, Tensor):
            return other._array.new(x.shape, dtypes.from_numpy(x.dtype)).upload(x)
    return as_number(name, x)
