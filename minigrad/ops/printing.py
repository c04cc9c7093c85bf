"""How a tensor prints."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..core import dtypes
from ..core.tensor import Tensor
from ..devices import get_device


def formatted(x: Tensor, spec: str) -> str:
    return format(str(x) if x.ndim else x._array.numpy().item(), spec)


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
