"""The tuned device: the tuned kernels, the fast paths by name, and the bounds of integers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core import Array, DType, Formula, Operand, Shape
from ..core.dtypes import INTEGER
from ..repeating import not_captured, repeated
from . import bounds
from .fast import attention, convolution, distances, norms, pooling, recurrent, rows
from .fast.gpu.paths import GPU_PATHS
from .kernels import TunedKernels

PATHS = {
    "attention": attention.Attention,
    "batch_norm": norms.BatchNorm,
    "bounds": rows.KnownBounds,
    "conv2d": convolution.Conv2d,
    "conv_transpose2d": convolution.ConvTranspose2d,
    "cross_entropy": rows.CrossEntropy,
    "cumsum": rows.Cumsum,
    "distances": distances.Distances,
    "dropout": rows.Dropout,
    "first_extreme": rows.FirstExtreme,
    "group_norm": norms.GroupNorm,
    "gru": recurrent.GRU,
    "gru_cell": recurrent.GRU,
    "layer_norm": norms.LayerNorm,
    "log_softmax": rows.LogSoftmax,
    "lstm": recurrent.LSTM,
    "lstm_cell": recurrent.LSTM,
    "max_pool2d": pooling.MaxPool2d,
    "nll_loss": rows.NllLoss,
    "rms_norm": norms.RMSNorm,
    "rnn": recurrent.RNN,
    "rnn_cell": recurrent.RNN,
    "softmax": rows.Softmax,
    "stack": rows.Stack,
    "sum_of_squares": rows.SumOfSquares,
    "variance": rows.Variance,
}
ANY_DTYPE = "bounds", "stack"  # these compute nothing, so they can take narrow arrays


class TunedDevice(TunedKernels):
    storage_class = bounds.NotedStorage

    def __init__(self, name: str, hardware: Any, **options: Any) -> None:
        super().__init__(name, hardware, **options)
        self.paths = PATHS | GPU_PATHS if self.gpu_style else PATHS

    def fast_path(self, name: str, *values: Any, **settings: Any) -> Any:
        if name not in PATHS:
            return None
        for x in values:
            if type(x) is Array and not (x.size and (x.dtype.wide is x.dtype or name in ANY_DTYPE)):
                return None
        path = self.paths[name](self)
        return path if path.accepts(*values, **settings) else None

    # Each primitive again, noting the bounds of the integers that it writes.

    @repeated
    def upload(self, out: Array, data: np.ndarray) -> None:
        known = bounds.after_write(out, bounds.of_data(data))
        self._copy_in(out, data)
        bounds.note(out, known)

    def download(self, out: np.ndarray, x: Array) -> None:
        known = bounds.of(x)
        if known and len(known) == 1:  # there is no need to wait for the device
            not_captured("reads a tensor's value")
            out[...] = known[0]
        else:
            super().download(out, x)

    def map(self, f: Formula, dtype: DType, outs: Sequence[Array], xs: Sequence[Operand]) -> None:
        out = outs[0]
        if out.size == 1 and self.map_on_the_host(f, dtype, out, xs):
            return None
        if out.dtype.kind != INTEGER:
            return super().map(f, dtype, outs, xs)
        known = bounds.after_write(out, bounds.of_formula(f, dtype, xs))
        super().map(f, dtype, outs, xs)
        bounds.note(out, known)

    def map_on_the_host(self, f: Formula, dtype: DType, out: Array, xs: Sequence[Operand]) -> bool:
        """Whether that was done. It takes a driver whose memory the host may use: see pocl.py."""
        return False

    def reduce(
        self, f: Formula, identity: Any, out: Array, x: Array, sizes: Shape, over: int, adds: bool
    ) -> None:
        super().reduce(f, identity, out, x, sizes, over, adds)
        if f.name != "add":  # a maximum or a minimum is one of the elements
            bounds.note(out, bounds.of(x))

    def count(self, out: Array, first: int, step: int) -> None:
        super().count(out, first, step)
        last = first + step * (out.size - 1)
        bounds.note(out, bounds.between(min(first, last), max(first, last)))

    def take(self, out: Array, x: Array, rows: Array, lead: int) -> None:
        super().take(out, x, rows, lead)
        bounds.note(out, bounds.of(x))

    def put(self, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
        known = bounds.union(bounds.of(x), bounds.of(values))
        super().put(x, values, rows, lead, add)
        if not add:
            bounds.note(x, known)
