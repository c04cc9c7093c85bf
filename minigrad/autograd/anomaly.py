"""Tracing a NaN, or a gradient that is infinite, back to the operation that made it.

A NaN in forward may be harmless, as in `where(x > 0, x.log(), 0)`. So each number that is not
finite is only given a cause, which its descendants inherit. It is reported when backward meets one.
"""

from collections.abc import Sequence
from contextlib import ContextDecorator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..caller import caller, warn
from ..core import Array, Leaf, Op, Operation, Tensor, mode
from ..core.layout import broadcasts_to
from ..scopes import Observer

NAN = "a NaN"
INFINITY = "an infinity"


class Seen(NamedTuple):
    values: Any  # on the host
    cause: str = ""  # how those that are not finite came about


def _worst(values: Any) -> str:
    if np.isnan(values).any():
        return NAN
    if np.isinf(values).any():
        return INFINITY
    return ""


def _cause(who: str, values: np.ndarray, inputs: Sequence[Seen]) -> str:
    """Where the worst of `values` came from: from an input that had the like, or from `who`."""
    worst = _worst(values)
    if not worst:
        return ""
    for each in inputs:
        if _worst(each.values) == worst:
            return each.cause
    is_bad = np.isnan(values) if worst == NAN else np.isinf(values)
    at = np.argwhere(is_bad)[0].tolist()
    cause = f"{who} made {worst} at {at}"
    if inputs:
        shown = [_shown(np.asarray(each.values), at, values.shape) for each in inputs]
        cause += " from " + " and ".join(shown)
    for each in inputs:
        if each.cause:
            return f"{cause}. Before that, {each.cause}"
    return cause


def _shown(given: np.ndarray, at: list[int], shape: tuple[int, ...]) -> str:
    """What an input had at that place, if it has such a place."""
    if broadcasts_to(given.shape, shape):
        return f"{np.broadcast_to(given, shape)[tuple(at)]:g}"
    if not given.size:
        return "no values"
    return f"values between {given.min():g} and {given.max():g}"


class _Detector(Observer, ContextDecorator):
    guards_kernels = True  # see tools/kernel.py

    def __init__(self) -> None:
        self.causes: Any = WeakKeyDictionary()  # by storage
        self.gradients: Any = WeakKeyDictionary()  # by node: the last it got that was not finite
        self.forwards: Any = WeakKeyDictionary()  # by node: what it was given, and what it gave
        self.inputs: list[Seen] = []  # of the operation that is running

    def _recreate_cm(self) -> "_Detector":  # each call of a decorated function gets its own
        return _Detector()

    def look_at(self, x: Array) -> Seen:
        values = x.numpy()
        worst = _worst(values)
        if not worst:
            return Seen(values)
        return Seen(values, self.causes.get(x.storage, f"a tensor came with {worst} in it"))

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        self.inputs = []
        if mode.backward is not None:
            return
        for x in operands:
            if isinstance(x, Tensor):
                self.inputs.append(self.look_at(x._array))
            elif x is not None:
                self.inputs.append(Seen(x))

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        line, _ = caller()
        inputs = self.inputs
        self.inputs = []
        if mode.backward is None:
            for x in results:
                if not inputs and x.storage in self.causes:
                    continue  # a Function returns what an operation inside it made
                cause = _cause(f"{op.name} at {line}", x.numpy(), inputs)
                if cause:
                    self.causes[x.storage] = cause
        if node is not None:
            node.origin = line
            if results:
                self.forwards[node] = inputs, self.look_at(results[0])

    def differentiated(self, node: Operation, grads: Sequence[Tensor | None]) -> None:
        inputs, result = self.forwards.get(node, ([], Seen(0)))
        for i, grad in enumerate(grads):
            if grad is not None:
                self.check_gradient(node, i, grad, inputs, result)
        if _worst(result.values) == NAN and node in mode.backward.roots:
            raise RuntimeError(f"backward: the result is NaN, because in forward {result.cause}")

    def check_gradient(
        self, node: Operation, i: int, grad: Tensor, inputs: list[Seen], result: Seen
    ) -> None:
        """A NaN is refused at once. An infinity may yet vanish, so only when it reaches a leaf."""
        edge = node.edges[i]
        origin = node.origin or "a line outside detect_anomaly()"
        if isinstance(edge, Leaf) and not mode.backward.wanted:
            _check_cleared(edge.tensor(), origin)
        values = grad._array.numpy()
        is_nan = _worst(values) == NAN
        for each in *inputs, result:
            if is_nan and _worst(each.values) == NAN:
                raise RuntimeError(f"backward: a gradient is NaN, because in forward {each.cause}")
        # The gradient may be a sum that includes what the input had already.
        earlier = [self.gradients[each] for each in (node, edge) if each in self.gradients]
        cause = _cause(f"the gradient of {node.name} at {origin}", values, inputs + earlier)
        if is_nan or (cause and isinstance(edge, Leaf)):
            kind = "a NaN" if is_nan else "an infinite"
            fault = f"{node.name} gave {kind} gradient for its input {i}"
            raise RuntimeError(f"backward: {fault}: {cause}")
        if cause:
            self.gradients[edge] = Seen(values, cause)


def _check_cleared(x: Any, origin: str) -> None:
    grad = getattr(x, "grad", None)  # the tensor may be gone
    if grad is not None and grad._array.storage.version < x._array.storage.version:
        used = f"a weight that is used at {origin} has moved since its gradient was made"
        warn(f"backward: {used}, and this adds to that gradient. Is zero_grad() missing?")


def detect_anomaly() -> _Detector:
    """Trace a NaN, an infinite gradient or an overwritten input to its line. It is slow.

    It also warns of a forgotten `zero_grad`, and catches a Kernel that writes past its tensors.
    """
    return _Detector()
