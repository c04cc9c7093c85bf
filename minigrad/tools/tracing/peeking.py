"""Reading values for a trace, without a kernel or a block that would change what it shows."""

import math
from typing import Any

import numpy as np

from ...core import Array, Tensor
from ...ops.results import Pieces
from .record import Numbers

FEW = 32  # elements are kept in full
CHUNK = 1 << 16  # elements are widened at a time


def peek(x: Any) -> Numbers | None:
    """Of a float, an array or a tensor. Of an operation's several results, the first."""
    if isinstance(x, Pieces):
        x = x[min(x)]
    if isinstance(x, Tensor):
        x = x._array
    if isinstance(x, Array):
        return _summary(_on_host(x), form_of(x))
    if isinstance(x, float):
        is_finite = math.isfinite(x)
        return Numbers("", 1, x, x, x, abs(x), int(x == 0), int(not is_finite), x)
    return None


def form_of(x: Any) -> str:
    return f"{x.dtype.name}{list(x.shape)}"


def _on_host(x: Array) -> np.ndarray:
    """Download the stretch of memory that `x` lies in, and look at that through its strides."""
    if not x.size:
        return np.empty(x.shape)
    reaches = [(n - 1) * step for n, step in zip(x.shape, x.strides)]
    before = sum(reach for reach in reaches if reach < 0)
    span = 1 + sum(map(abs, reaches))
    stretch = x.view((span,), (1,), before).numpy()
    width = stretch.itemsize
    strides = [step * width for step in x.strides]
    return np.ndarray(x.shape, stretch.dtype, stretch, -before * width, strides)


def _summary(values: np.ndarray, form: str) -> Numbers:
    """In float64, since the square of a vanishing gradient is 0 in float32."""
    found = Numbers(form, values.size)
    if values.size <= FEW:
        found.elements = values.tolist()
    if not values.size:
        return found
    total = 0.0
    flags: Any = ["external_loop", "buffered"]
    chunks: Any = np.nditer(values, flags, op_dtypes=["f8"], casting="unsafe", buffersize=CHUNK)
    with np.errstate(all="ignore"):
        for chunk in chunks:
            total += float(chunk.sum())
            found.norm = math.hypot(found.norm, math.sqrt(np.square(chunk).sum()))
            found.zeros += chunk.size - np.count_nonzero(chunk)
            found.not_finite += chunk.size - np.count_nonzero(np.isfinite(chunk))
        found.low = float(values.min())
        found.high = float(values.max())
    found.mean = total / values.size
    found.zeros = int(found.zeros)
    found.not_finite = int(found.not_finite)
    return found
