"""The OpenCL device: the primitives of kernels.py, and the fast paths that it offers by name."""

from __future__ import annotations

from typing import Any

from ..core import Array, FastPath
from .fast import images, recurrent, rows
from .kernels import Kernels

PATHS = {
    "softmax": rows.Softmax, "cross_entropy": rows.CrossEntropy, "layer_norm": rows.LayerNorm,
    "coin_flips": rows.CoinFlips, "gru_cell": recurrent.GRU, "lstm_cell": recurrent.LSTM,
    "conv2d": images.Conv2d, "max_pool2d": images.MaxPool2d,
}  # fmt: skip


class OpenCLDevice(Kernels):
    def fast_path(self, name: str, *values: Any, **settings: Any) -> FastPath | None:
        if name not in PATHS or any(type(x) is Array and not x.size for x in values):
            return None
        return PATHS[name](self)
