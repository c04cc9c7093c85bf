"""Trading time for memory: forget what a function saved, and run it again when backward asks.

The graph is recorded as usual, so gradients reach everything the function touches, and any kind
of backward pass works. Only the saved arrays are dropped. The second run makes the same nodes in
the same order, and each first-run node takes its twin's arrays.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import sampling
from ..backend.array import Array
from ..mode import Watcher, changed, mode
from ..ops.op import Operation
from ..tensor import Tensor

__all__ = ["checkpoint"]


def checkpoint(
    function: Callable[..., Any], *args: Any, use_reentrant: bool = False, **kwargs: Any
) -> Any:
    """`function(*args, **kwargs)`, keeping only its arguments for backward.

    Random draws are replayed. If the second run gives another result, backward raises.
    """
    if use_reentrant:
        raise ValueError("checkpoint: use_reentrant=True is not supported; pass False")
    if not mode.grad_enabled:
        return function(*args, **kwargs)
    replay = _Replay(lambda: function(*args, **kwargs))
    with changed(watchers=(replay, *mode.watchers)):  # first, so the innermost checkpoint decides
        result = replay.run()
    replay.fingerprint = _fingerprint(result)
    return result


def _is_ours(node: Operation | None) -> bool:
    """Whether a node holds arrays that no checkpoint further in has taken charge of."""
    return node is not None and bool(node.versions) and node.restore is None


class _Replay(Watcher):
    def __init__(self, run: Callable[[], Any]) -> None:
        self.run, self.random_state = run, sampling.snapshot()
        self.nodes: list[tuple[str, weakref.ref[Operation]]] = []
        self.fingerprint: list[Tensor] | None = None

    def ran(self, results: Any, node: Any) -> None:
        if _is_ours(node):
            self.nodes.append((node.name, weakref.ref(node)))
            node.saved, node.restore = {}, self.restore

    def restore(self) -> None:
        if self.fingerprint is None:
            raise RuntimeError("checkpoint: cannot run backward inside the checkpointed function")
        twins, now = _Twins(), sampling.snapshot()
        try:
            sampling.rewind(self.random_state)
            with changed(grad_enabled=True, backward=None, watchers=(twins, *mode.watchers)):
                fingerprint = _fingerprint(self.run())
        finally:
            sampling.rewind(now)
        sums = [[float(x) for x in run] for run in (self.fingerprint, fingerprint)]
        names = [[name for name, _ in run] for run in (self.nodes, twins.saved)]
        if names[0] != names[1] or not np.array_equal(sums[0], sums[1], equal_nan=True):
            raise RuntimeError(
                "checkpoint: the function gave another result when run again; something that it "
                "uses was modified by an inplace operation, or replaced, since forward"
            )
        for (_, weak), (_, saved) in zip(self.nodes, twins.saved):
            if (node := weak()) is not None:  # it keeps the first run's versions to check against
                node.saved, node.restore = saved, None


class _Twins(Watcher):
    def __init__(self) -> None:
        self.saved: list[tuple[str, dict[str, Array]]] = []

    def ran(self, results: Any, node: Any) -> None:
        if _is_ours(node):
            self.saved.append((node.name, node.saved))


def _fingerprint(result: Any) -> list[Tensor]:
    """The sum of each tensor in a result. Kernels are deterministic, so sums repeat to the bit."""
    if isinstance(result, Tensor):
        return [result.detach().sum()]
    if isinstance(result, Mapping):
        result = list(result.values())
    parts = result if isinstance(result, (list, tuple)) else []
    return [total for part in parts for total in _fingerprint(part)]
