"""Between tensors and plain Python: reading data in, and printing it out."""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any

import numpy as np

from .backend import dtypes, get_device
from .backend.array import Array
from .backend.dtypes import DType
from .variable import Variable

if TYPE_CHECKING:
    from .tensor import Tensor


def to_array(name: str, data: Any, dtype: DType | None, device: Any) -> Array:
    """A copy of a number, nested lists, a NumPy array or a tensor. Python floats are float32."""
    if isinstance(data, Variable):
        device = device or data._array.device
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name}: the lists in {reprlib.repr(data)} are ragged: {error}") from None
    if values.dtype.kind not in "biuf":
        raise TypeError(f"{name}: expected real numbers that fit 64 bits, got {reprlib.repr(data)}")
    if dtype is None:
        dtype = dtypes.from_numpy(values.dtype)
        if dtype is dtypes.float64 and not _holds_float64(data):
            dtype = dtypes.float32
    if dtype.kind == dtypes.INTEGER and values.size:
        for extreme in (values.min(), values.max()):
            dtype.number(extreme.item())  # raises, where NumPy would wrap around
    with np.errstate(over="ignore"):
        return Array.of(values, get_device(device), dtype)


def _holds_float64(data: Any) -> bool:
    if isinstance(data, (list, tuple)):
        return any(_holds_float64(item) for item in data if type(item) is not float)
    return hasattr(data, "__array__") and np.asarray(data).dtype == np.float64


def describe(x: Tensor) -> str:
    """Like PyTorch's: the values, then whatever is not the default."""
    values = x._array.numpy()
    parts = [np.array2string(values, 80, separator=", ", prefix="tensor(", **_style(values))]
    if not values.size and x.ndim != 1:
        parts.append(f"size={x.shape}")
    if x.device is not get_device():
        parts.append(f"device='{x.device}'")
    if x.dtype in (dtypes.float64, dtypes.int32):
        parts.append(f"dtype={x.dtype}")
    if x.requires_grad:
        parts.append("requires_grad=True" if x.is_leaf else f"grad_fn={x.grad_fn}")
    return f"tensor({', '.join(parts)})"


def _style(values: np.ndarray) -> dict[str, Any]:
    """Four decimals, unless all are whole, or that would hide a very small or large number."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)].astype(float))
    if sizes.max(initial=0) >= 1e8 or sizes.min(initial=1) < 1e-4:
        return {
            "formatter": {"float_kind": "{: .4e}".format if values.min() < 0 else "{:.4e}".format}
        }
    return {
        "precision": 4 if (sizes % 1).any() else 0,
        "floatmode": "fixed",
        "suppress_small": True,
    }
