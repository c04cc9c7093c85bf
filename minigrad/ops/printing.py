"""How a tensor prints."""

from typing import Any

import numpy as np

from ..core import Tensor, dtypes
from ..core.context import process
from ..devices import get_device

# PyTorch turns to scientific notation beyond these sizes.
LARGE = 1e8
SMALL = 1e-4
WIDE = 1000  # and when the largest is so many times the smallest: under minigrad.torch, so do we

_USUAL = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80, "sci_mode": None}
_PROFILES = {"default": {}, "short": {"precision": 2, "edgeitems": 2}, "full": {"threshold": 2**62}}
_options: dict[str, Any] = dict(_USUAL)


def set_printoptions(precision: int | None = None, *, profile: Any = None, **more: Any) -> None:
    """Change `precision`, `threshold`, `edgeitems`, `linewidth` or `sci_mode`; or all by name."""
    if set(more) - set(_USUAL) or profile not in (None, *_PROFILES):
        raise TypeError(f"set_printoptions: knows {list(_USUAL)} and profiles {list(_PROFILES)}")
    if profile:
        _options.update(_USUAL | _PROFILES[profile])
    for name, value in {"precision": precision, **more}.items():
        if value is not None:
            _options[name] = value


def formatted(x: Tensor, spec: str) -> str:
    return format(str(x) if x.ndim else x._array.numpy().item(), spec)


def describe(x: Tensor) -> str:
    """Like PyTorch's: the values, then whatever is not the default."""
    values = x._array.numpy()
    parts = [_elements(values)]
    if not values.size and x.ndim != 1:
        parts.append(f"size={x.shape}")
    if x.device is not get_device():
        parts.append(f"device='{x.device}'")
    if x.dtype not in dtypes.OF_PYTHON.values():
        parts.append(f"dtype={x.dtype}")
    if x.requires_grad:
        parts.append("requires_grad=True" if x.is_leaf else f"grad_fn={x.grad_fn}")
    return f"tensor({', '.join(parts)})"


def _elements(values: np.ndarray) -> str:
    spec = _format_spec(values)
    width = _width(values, spec)
    return np.array2string(
        values,
        max_line_width=_options["linewidth"],
        threshold=_options["threshold"],
        edgeitems=_options["edgeitems"],
        separator=", ",
        prefix="tensor(",
        formatter={"float_kind": lambda value: format(value, spec).rjust(width)},
    )


def _format_spec(values: np.ndarray) -> str:
    """Four decimals, unless all are whole, or that would hide a very small or large number."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)].astype(float))
    digits = _options["precision"]
    is_scientific = _options["sci_mode"]
    if is_scientific is None:
        is_scientific = sizes.max(initial=0) >= LARGE or sizes.min(initial=1) < SMALL
        if process.as_pytorch and sizes.size:
            is_scientific |= sizes.max() > WIDE * sizes.min()
    if is_scientific:
        return f".{digits}e"
    if (sizes % 1).any():
        return f"#.{digits}f"
    return "#.0f"


def _width(values: np.ndarray, spec: str) -> int:
    """The length of the longest number, so that the columns line up."""
    is_finite = np.isfinite(values)
    finite = values[is_finite].astype(float)
    ends = finite.min(initial=0), finite.max(initial=0)
    texts = [format(end, spec) for end in ends]
    texts += map(str, np.unique(values[~is_finite]))
    return max(map(len, texts))
