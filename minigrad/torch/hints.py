"""Truthful answers about the hardware, and hints that cannot change a result.

What PyTorch calls a hint but could change one is carried out, or refused.
"""

import contextlib
import copy
import os
from collections.abc import Iterator
from typing import Any

from ..core import dtypes
from ..devices import find_gpu, synchronize
from ..nn import Module
from .modules import module
from .scaler import GradScaler

__all__ = ["accelerator", "amp", "autocast", "backends", "cuda", "jit", "mps"]
__all__ += ["channels_last", "compile", "GradScaler", "get_num_threads", "set_num_threads"]
__all__ += ["set_float32_matmul_precision", "use_deterministic_algorithms"]


def no(*args: Any, **named: Any) -> bool:
    return False


def has_gpu() -> bool:
    return find_gpu() is not None


def gpu_count() -> int:
    return int(has_gpu())


def current_accelerator(check_available: bool = False) -> Any:
    return find_gpu()


def accept(*args: Any, **named: Any) -> None: ...


def compile(model: Any = None, *args: Any, **named: Any) -> Any:
    return compile if model is None else model


def script(obj: Any, *args: Any, **named: Any) -> Any:
    """A scripted module shares its tensors with the original, but has its own mode and settings."""
    if not isinstance(obj, Module):
        return obj
    twin = copy.copy(obj)
    for name, child in vars(obj).items():
        if isinstance(child, Module):
            setattr(twin, name, script(child))
    return twin


def trace(*args: Any, **named: Any) -> Any:
    raise NotImplementedError(
        "minigrad has no torch.jit.trace, which would fix the branches and the training mode of "
        "one call for all others. Call the model itself, or use minigrad.capture for speed"
    )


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


set_float32_matmul_precision = set_num_threads = use_deterministic_algorithms = accept
get_num_threads, channels_last = os.cpu_count, None
_none: dict[str, Any] = {"is_available": no, "is_built": no, "device_count": lambda: 0}
amp = module("amp", autocast=autocast, GradScaler=GradScaler)
_gpu: dict[str, Any] = {"is_available": has_gpu, "is_built": has_gpu, "device_count": gpu_count}
accelerator = module("accelerator", current_accelerator=current_accelerator, **_gpu)
jit = module("jit", script=script, trace=trace)
mps = module("mps", manual_seed=accept, **_gpu)
_hints: Any = dict.fromkeys(["manual_seed", "manual_seed_all", "empty_cache"], accept) | _gpu
cuda = module("cuda", is_bf16_supported=no, synchronize=lambda device=None: synchronize(), **_hints)
cuda.amp = module("cuda.amp", GradScaler=CudaGradScaler, autocast=lambda *_, **__: autocast())
_cudnn = module("backends.cudnn", benchmark=False, deterministic=False, **_none)
_cuda = module("backends.cuda", matmul=module("backends.cuda.matmul", allow_tf32=False), **_none)
backends = module("backends", cudnn=_cudnn, cuda=_cuda, mps=module("backends.mps", **_gpu))
