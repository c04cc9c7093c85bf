"""`torch.utils.tensorboard`. tensorboardX writes the event files, and is given NumPy arrays."""

from __future__ import annotations

import os
import warnings
from typing import Any

from ..core.tensor import Tensor
from ..tools.extras import require

__all__ = ["SummaryWriter"]


class SummaryWriter:
    """Writes events for TensorBoard: `add_scalar`, `add_histogram`, `add_image` and the rest."""

    def __init__(
        self, log_dir: Any = None, comment: str = "", purge_step: int | None = None,
        max_queue: int = 10, flush_secs: int = 120, filename_suffix: str = "",
    ) -> None:  # fmt: skip
        self._writer = require("tensorboardX", "tensorboard").SummaryWriter(
            log_dir and os.fspath(log_dir), comment, purge_step, max_queue, flush_secs,
            filename_suffix,
        )  # fmt: skip
        self.log_dir = self._writer.logdir

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("add_") and name not in ("flush", "close"):
            raise AttributeError(f"SummaryWriter has no attribute {name!r}")
        method, is_image = getattr(self._writer, name), name.startswith("add_image")
        return lambda *args, **named: method(*_on_host(args, is_image), **_on_host(named, is_image))

    def add_graph(self, *args: Any, **named: Any) -> None:
        """Warns, and writes nothing. `minigrad.viz.graph` draws a graph."""
        warnings.warn("add_graph is skipped; minigrad.viz.graph(loss) draws a graph", stacklevel=2)

    def get_logdir(self) -> str:
        """The folder that the events go to."""
        return self.log_dir

    def __enter__(self) -> SummaryWriter:
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()


def _on_host(value: Any, is_image: bool) -> Any:
    """`value` with arrays in place of tensors. An image of integers counts as one of bytes."""
    if isinstance(value, dict):
        return {key: _on_host(item, is_image) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_on_host(item, is_image) for item in value]
    if not isinstance(value, Tensor):
        return value
    return value.numpy().astype("u1") if is_image and value.numpy().dtype == "i8" else value.numpy()
