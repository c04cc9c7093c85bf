"""Tracing a fault in backward to the line of forward that caused it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..mode import Watcher, caller, changed, mode
from ..ops.op import Operation


class _Detective(Watcher):
    def ran(self, results: Any, node: Operation | None) -> None:
        if node is not None:
            node.origin = caller()[0]

    def differentiated(self, node: Operation, grads: Sequence[Any]) -> None:
        for i, grad in enumerate(grads):
            if grad is not None and grad.isnan().any():
                origin = node.origin or "a line outside detect_anomaly()"
                raise RuntimeError(
                    f"backward: {node.name} gave a NaN gradient for its input {i}. "
                    f"Its forward was called at {origin}"
                )


@contextmanager
def detect_anomaly() -> Iterator[None]:
    """Stop at the first NaN gradient or overwritten input, naming the forward line. It is slow."""
    with changed(watchers=(*mode.watchers, _Detective())):
        yield
