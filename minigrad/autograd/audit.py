"""Can a Function's backward be differentiated in turn? Only if the graph saw all that it used.

A number that depends on the inputs, but has no history, would pass for a constant and give a wrong
second derivative. It does not matter where the Function keeps such a thing: to have an effect, it
must become the operand of an operation. So under create_graph every operand is looked at.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Array, Op, Operation, Tensor, mode
from ..core.engine import tick
from ..core.graph import TensorNode
from ..scopes import Observer


class Forward(Observer):
    """What there is to know of one call's forward."""

    def __init__(self, inputs: Sequence[Any], varying: Sequence[Tensor]) -> None:
        self.start = tick()
        self.has_escaped = False  # whether any float went to the host or to a Kernel
        self.numbers = [x for x in inputs if type(x) is float]
        self.varying = {x._array.storage.version for x in varying}  # a version names a storage

    def escaped(self, array: Array, by: str) -> None:
        self.has_escaped |= array.dtype.is_floating_point


class Backward(Observer):
    """`is_opaque` once backward has computed a float from something that the graph cannot trace."""

    def __init__(self, forward: Forward, node: Operation, literals: Sequence[Any]) -> None:
        self.forward = forward
        self.inputs = node.edges
        self.start = tick()
        self.constants = {id(x) for x in (*literals, *forward.numbers)}
        self.traced: set[Array] = set()  # handed to backward, or made by its operations
        self.has_escaped = forward.has_escaped
        self.is_suspect = (
            False  # whether the running operation has an operand that cannot be traced
        )
        self.is_opaque = False

    def can_trace(self, x: Any) -> bool:
        if isinstance(x, (float, np.floating, np.ndarray)):  # it may be made from what escaped
            return not self.has_escaped or id(x) in self.constants
        if not isinstance(x, Tensor) or not x.is_floating_point() or x._array in self.traced:
            return True
        version = x._array.storage.version
        if version in self.forward.varying:
            return x.requires_grad and x._history() in self.inputs
        if version < self.forward.start:  # it is older than the call, so a constant
            return True
        return version > self.start and not self.has_escaped

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        given = (*operands, *settings.values())
        self.is_suspect = not all(map(self.can_trace, given))

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        if self.is_suspect and any(x.dtype.is_floating_point for x in results):
            self.is_opaque = True
        self.is_suspect = False
        self.traced.update(results)

    def differentiated(self, node: Operation, grads: Sequence[Tensor | None]) -> None:
        self.is_opaque |= not mode.grad_enabled  # a pass of its own, which left no graph

    def escaped(self, array: Array, by: str) -> None:
        self.has_escaped |= array.dtype.is_floating_point
        self.is_opaque |= by == "kernel"


class Barrier(TensorNode):
    """The history of a tensor that the graph could not follow. It refuses to be passed."""

    def __init__(self, edges: Sequence[TensorNode | None], result: Array, why: str) -> None:
        super().__init__("barrier", edges, result)
        self.why = why

    def check(self) -> None:
        raise RuntimeError(f"backward: {self.why}")
