"""Hints that cannot change a result.

What PyTorch calls a hint but could change one is carried out, or refused.
"""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ..core import dtypes
from .modules import module
from .scaler import GradScaler

__all__ = ["amp", "autocast", "compiler", "_C", "set_num_interop_threads"]
__all__ += ["contiguous_format", "preserve_format", "strided"]
__all__ += ["is_autocast_enabled", "are_deterministic_algorithms_enabled"]
__all__ += ["channels_last", "compile", "GradScaler", "get_num_threads", "set_num_threads"]
__all__ += ["set_float32_matmul_precision", "use_deterministic_algorithms"]


def no(*args: Any, **named: Any) -> bool:
    return False


def accept(*args: Any, **named: Any) -> None: ...


def compile(model: Any = None, *args: Any, **named: Any) -> Any:
    return compile if model is None else model


@contextlib.contextmanager
def autocast(
    device_type: str = "cuda", dtype: Any = None, enabled: bool = True, cache_enabled: Any = None
) -> Iterator[None]:
    """It acts only on tensors of `device_type`, and there are none on PyTorch's accelerators."""
    is_here = device_type not in ("cuda", "mps", "xpu")
    if enabled and is_here and dtype not in (dtypes.float32, dtypes.float64):
        raise NotImplementedError(
            f"minigrad has no autocast({device_type!r}): pass enabled=False, or convert the "
            "model and its inputs with .to(dtype)"
        )
    yield


class CudaGradScaler(GradScaler):
    def __init__(self, *args: Any, **named: Any) -> None:
        super().__init__("cuda", *args, **named)


_asked = {"deterministic": False}


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """They all are. The wish is only noted."""
    _asked["deterministic"] = mode


def are_deterministic_algorithms_enabled() -> bool:
    return _asked["deterministic"]


set_float32_matmul_precision = set_num_threads = set_num_interop_threads = accept
is_autocast_enabled = no
get_num_threads = os.cpu_count
channels_last = contiguous_format = preserve_format = strided = None  # there is one layout
amp = module("amp", autocast=autocast, GradScaler=GradScaler)
compiler = module("compiler", disable=compile, is_compiling=no, reset=accept)
_C = module("_C", _log_api_usage_once=accept)
