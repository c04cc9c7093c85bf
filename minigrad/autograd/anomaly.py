"""Tracing a NaN, or a gradient that is infinite, back to the operation that made it.

A NaN in forward may be harmless, as in `where(x > 0, x.log(), 0)`. So each number that is not
finite is only given a story, which its descendants inherit. It is told when backward meets one.
"""

from collections.abc import Sequence
from contextlib import ContextDecorator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..caller import caller, warn
from ..core import Array, Leaf, Op, Operation, Tensor, layout, mode
from ..scopes import Observer

Seen = tuple[Any, str]  # values on the host, and how those that are not finite came about
NAN, INFINITY = "a NaN", "an infinity"


def _worst(values: Any) -> str:
    return NAN if np.isnan(values).any() else INFINITY if np.isinf(values).any() else ""


def _story(who: str, values: np.ndarray, inputs: Sequence[Seen]) -> str:
    """Where the worst of `values` came from: from an input that had the like, or from `who`."""
    worst = _worst(values)
    inherited = [story for given, story in inputs if _worst(given) == worst]
    if inherited or not worst:
        return inherited[0] if worst else ""
    at = np.argwhere(np.isnan(values) if worst == NAN else np.isinf(values))[0].tolist()
    shown = " and ".join(_shown(np.asarray(given), at, values.shape) for given, _ in inputs)
    earlier = next((f". Before that, {story}" for _, story in inputs if story), "")
    return f"{who} made {worst} at {at}{shown and ' from '}{shown}{earlier}"


def _shown(given: np.ndarray, at: list[int], shape: tuple[int, ...]) -> str:
    """What an input had at that place, if it has such a place."""
    if layout.broadcasts_to(given.shape, shape):
        return f"{np.broadcast_to(given, shape)[tuple(at)]:g}"
    return f"values between {given.min():g} and {given.max():g}" if given.size else "no values"


class _Detective(Observer, ContextDecorator):
    guards_kernels = True  # see tools/kernel.py

    def __init__(self) -> None:
        self.stories: Any = WeakKeyDictionary()  # by storage, and for a gradient by its node
        self.forwards: Any = WeakKeyDictionary()  # for each node, what it was given and gave
        self.inputs: list[Seen] = []

    def _recreate_cm(self) -> "_Detective":  # each call of a decorated function gets its own
        return _Detective()

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        given = [x for x in operands if x is not None and mode.backward is None]
        self.inputs = [self.seen(x._array) if isinstance(x, Tensor) else (x, "") for x in given]

    def seen(self, x: Array) -> Seen:
        worst = _worst(values := x.numpy())
        return values, worst and self.stories.get(x.storage, f"a tensor came with {worst} in it")

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        line, inputs, self.inputs = caller()[0], self.inputs, []
        for x in results if mode.backward is None else ():
            if not inputs and x.storage in self.stories:
                continue  # a Function returns what an operation inside it made
            if story := _story(f"{op.name} at {line}", x.numpy(), inputs):
                self.stories[x.storage] = story
        if node is not None:
            node.origin = line
        if node is not None and results:
            self.forwards[node] = inputs, self.seen(results[0])

    def differentiated(self, node: Operation, grads: Sequence[Tensor | None]) -> None:
        walk: Any = mode.backward
        inputs, result = self.forwards.get(node, ([], (0, "")))
        origin = node.origin or "a line outside detect_anomaly()"
        for i, (grad, edge) in enumerate(zip(grads, node.edges)):
            if grad is None:
                continue
            if type(edge) is Leaf and not walk.wanted:
                _check_cleared(edge.tensor(), origin)
            worst = _worst(values := grad._array.numpy())
            for given, story in (*inputs, result) if worst == NAN else ():
                if _worst(given) == NAN:
                    raise RuntimeError(f"backward: a gradient is NaN, because in forward {story}")
            who = f"the gradient of {node.name} at {origin}"
            earlier = [*self.stories.get(node, []), *self.stories.get(edge, [])]  # it may be a sum
            story = _story(who, values, [*inputs, *earlier])
            if worst == NAN or (story and type(edge) is Leaf):
                fault = f"{node.name} gave {'a NaN' if worst == NAN else 'an infinite'} gradient"
                raise RuntimeError(f"backward: {fault} for its input {i}: {story}")
            if story:
                self.stories[edge] = [(values, story)]
        if _worst(result[0]) == NAN and node in walk.roots:
            raise RuntimeError(f"backward: the result is NaN, because in forward {result[1]}")


def _check_cleared(x: Any, origin: str) -> None:
    grad = getattr(x, "grad", None)  # the tensor may be gone
    if grad is not None and grad._array.storage.version < x._array.storage.version:
        used = f"a weight that is used at {origin} has moved since its gradient was made"
        warn(f"backward: {used}, and this adds to that gradient. Is zero_grad() missing?")


def detect_anomaly() -> _Detective:
    """Trace a NaN, an infinite gradient or an overwritten input to its line. It is slow.

    It also warns of a forgotten `zero_grad`, and catches a Kernel that writes past its tensors.
    """
    return _Detective()
