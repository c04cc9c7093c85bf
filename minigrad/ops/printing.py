"""How a tensor prints."""

from typing import Any

import numpy as np

from ..core import Tensor, dtypes
from ..devices import get_device

_USUAL = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80, "sci_mode": None}
_PROFILES = {"default": {}, "short": {"precision": 2, "edgeitems": 2}, "full": {"threshold": 2**62}}
_options: dict[str, Any] = dict(_USUAL)


def set_printoptions(precision: int | None = None, *, profile: Any = None, **more: Any) -> None:
    """Change `precision`, `threshold`, `edgeitems`, `linewidth` or `sci_mode`; or all by name."""
    if set(more) - set(_USUAL) or profile not in (None, *_PROFILES):
        raise TypeError(f"set_printoptions: knows {list(_USUAL)} and profiles {list(_PROFILES)}")
    _options.update(_USUAL | _PROFILES[profile] if profile else {})
    _options.update({k: v for k, v in {"precision": precision, **more}.items() if v is not None})


def formatted(x: Tensor, spec: str) -> str:
    return format(str(x) if x.ndim else x._array.numpy().item(), spec)


def describe(x: Tensor) -> str:
    """Like PyTorch's: the values, then whatever is not the default."""
    values = x._array.numpy()
    style = {name: _options[name] for name in ("threshold", "edgeitems")} | _style(values)
    style |= {"max_line_width": _options["linewidth"], "separator": ", ", "prefix": "tensor("}
    parts = [np.array2string(values, **style)]
    if not values.size and x.ndim != 1:
        parts.append(f"size={x.shape}")
    if x.device is not get_device():
        parts.append(f"device='{x.device}'")
    if x.dtype not in dtypes.OF_PYTHON.values():
        parts.append(f"dtype={x.dtype}")
    if x.requires_grad:
        parts.append("requires_grad=True" if x.is_leaf else f"grad_fn={x.grad_fn}")
    return f"tensor({', '.join(parts)})"


def _style(values: np.ndarray) -> dict[str, Any]:
    """Four decimals, unless all are whole, or that would hide a very small or large number."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)].astype(float))
    digits, is_scientific = _options["precision"], _options["sci_mode"]
    if is_scientific is None:
        is_scientific = sizes.max(initial=0) >= 1e8 or sizes.min(initial=1) < 1e-4
    spec = f".{digits}e" if is_scientific else f"#.{digits if (sizes % 1).any() else 0}f"
    ends = values[np.isfinite(values)].astype(float)
    width = max(len(format(end, spec)) for end in (ends.min(initial=0), ends.max(initial=0)))
    width = max(width, *(len(str(each)) for each in {0, *values[~np.isfinite(values)][:99]}))
    return {"formatter": {"float_kind": lambda value: format(value, spec).rjust(width)}}
