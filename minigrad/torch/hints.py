"""Truthful answers about hardware that is not there, and hints that cannot change a result."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from ..core import dtypes
from ..devices import synchronize
from .habits import half
from .modules import module

__all__ = ["accelerator", "amp", "autocast", "backends", "cuda", "jit", "mps"]
__all__ += ["channels_last", "compile", "get_num_threads", "set_num_threads"]
__all__ += ["set_float32_matmul_precision", "use_deterministic_algorithms"]


def no(*args: Any, **named: Any) -> bool:
    return False


def accept(*args: Any, **named: Any) -> None: ...


def compile(model: Any = None, *args: Any, **named: Any) -> Any:
    return compile if model is None else model


@contextlib.contextmanager
def autocast(device_type: str = "cuda", dtype: Any = None, enabled: bool = True) -> Iterator[None]:
    if enabled and device_type != "cuda":
        dtypes.checked(half)  # warns
    yield


class GradScaler:
    """float32 needs no scaling."""

    __init__ = unscale_ = update = load_state_dict = accept
    is_enabled, state_dict = no, dict

    def scale(self, loss: Any) -> Any:
        return loss

    def step(self, optimizer: Any) -> Any:
        return optimizer.step()


set_float32_matmul_precision = set_num_threads = use_deterministic_algorithms = accept
get_num_threads, channels_last = os.cpu_count, None
_none: dict[str, Any] = {"is_available": no, "is_built": no, "device_count": lambda: 0}
amp = module("amp", autocast=autocast, GradScaler=GradScaler)
accelerator = module("accelerator", current_accelerator=accept, **_none)
jit = module("jit", script=compile, trace=compile)
mps = module("mps", manual_seed=accept, **_none)
_hints: Any = dict.fromkeys(["manual_seed", "manual_seed_all", "empty_cache"], accept) | _none
cuda = module("cuda", is_bf16_supported=no, synchronize=lambda device=None: synchronize(), **_hints)
cuda.amp = module("cuda.amp", GradScaler=GradScaler, autocast=lambda *args, **named: autocast())
_cudnn = module("backends.cudnn", benchmark=False, deterministic=False, **_none)
_cuda = module("backends.cuda", matmul=module("backends.cuda.matmul", allow_tf32=False), **_none)
backends = module("backends", cudnn=_cudnn, cuda=_cuda, mps=module("backends.mps", **_none))
