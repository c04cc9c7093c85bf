"""The OpenCL device: the primitives of kernels.py, and the fast paths that it offers by name."""

from typing import Any

from ..core import Array, FastPath
from .fast import attention, convolution, distances, norms, pooling, recurrent, rows
from .kernels import Kernels

PATHS = {
    "softmax": rows.Softmax, "log_softmax": rows.LogSoftmax, "cross_entropy": rows.CrossEntropy,
    "nll_loss": rows.NllLoss, "first_extreme": rows.FirstExtreme, "variance": rows.Variance,
    "cumsum": rows.Cumsum, "sum_of_squares": rows.SumOfSquares, "stack": rows.Stack,
    "dropout": rows.Dropout, "distances": distances.Distances,
    "layer_norm": norms.LayerNorm, "rms_norm": norms.RMSNorm, "group_norm": norms.GroupNorm,
    "batch_norm": norms.BatchNorm,
    "rnn_cell": recurrent.RNN, "gru_cell": recurrent.GRU, "lstm_cell": recurrent.LSTM,
    "rnn": recurrent.RNN, "gru": recurrent.GRU, "lstm": recurrent.LSTM,
    "attention": attention.Attention,
    "conv2d": convolution.Conv2d, "conv_transpose2d": convolution.ConvTranspose2d,
    "max_pool2d": pooling.MaxPool2d, "zeros": pooling.Zeros,
}  # fmt: skip


class OpenCLDevice(Kernels):
    def fast_path(self, name: str, *values: Any, **settings: Any) -> FastPath | None:
        if name not in PATHS or 0 in [x.size for x in values if type(x) is Array]:
            return None
        path = PATHS[name](self)
        return path if path.accepts(*values, **settings) else None
