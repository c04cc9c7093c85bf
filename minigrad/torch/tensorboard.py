"""`torch.utils.tensorboard`. tensorboardX writes the event files, and is given NumPy arrays."""

import warnings
from typing import Any

from ..core import Tensor
from ..tools.extras import require

__all__ = ["SummaryWriter"]


class SummaryWriter:
    """Writes events for TensorBoard: `add_scalar`, `add_histogram`, `add_image` and the rest."""

    def __init__(self, log_dir: Any = None, comment: str = "", *, flush_secs: int = 120) -> None:
        writer = require("tensorboardX", "tensorboard").SummaryWriter
        self._writer = writer(log_dir and str(log_dir), comment, flush_secs=flush_secs)
        self.log_dir = self._writer.logdir

    def __getattr__(self, name: str) -> Any:
        method = getattr(object.__getattribute__(self, "_writer"), name)  # this cannot recurse
        return lambda *args, **named: method(*map(_host, args), **_host(named))

    def add_graph(self, *args: Any, **named: Any) -> None:
        """Warns, and writes nothing. `minigrad.viz.graph` draws a graph."""
        warnings.warn("add_graph is skipped; minigrad.viz.graph(loss) draws a graph", stacklevel=2)

    def __enter__(self) -> "SummaryWriter":
        return self

    def __exit__(self, *error: Any) -> None:
        self.close()


def _host(value: Any) -> Any:
    """`value` with arrays in place of tensors."""
    if isinstance(value, dict):
        return {key: _host(item) for key, item in value.items()}
    return value._download() if isinstance(value, Tensor) else value
