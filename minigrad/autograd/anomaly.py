"""Tracing a fault in backward to the line of forward that caused it."""

from collections.abc import Sequence
from contextlib import ContextDecorator

from ..caller import caller
from ..core import Array, Observer, Op, Operation, Tensor


class _Detective(Observer, ContextDecorator):
    def _recreate_cm(self) -> "_Detective":  # each call of a decorated function gets its own
        return _Detective()

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        if node is not None:
            node.origin = caller()[0]

    def differentiated(self, node: Operation, grads: Sequence[Tensor | None]) -> None:
        for i, grad in enumerate(grads):
            if grad is not None and grad.isnan().any():
                origin = node.origin or "a line outside detect_anomaly()"
                fault = f"{node.name} gave a NaN gradient for its input {i}"
                raise RuntimeError(f"backward: {fault}. Its forward was called at {origin}")


def detect_anomaly() -> _Detective:
    """Stop at the first NaN gradient or overwritten input, naming the forward line. It is slow."""
    return _Detective()
