"""`torch.cuda` and its kin. Their answers are about the GPU that OpenCL finds, if it finds one."""

import contextlib
import time
from types import SimpleNamespace
from typing import Any

from ..core.allocator import OutOfMemoryError
from ..devices import find_gpu, get_device, synchronize
from ..repeating import not_captured
from . import habits
from .hints import CudaGradScaler, accept, autocast, no
from .modules import module

__all__ = ["accelerator", "backends", "cpu", "cuda", "mps", "version", "xpu"]


def has_gpu() -> bool:
    return find_gpu() is not None


def gpu_count() -> int:
    return int(has_gpu())


def current_accelerator(check_available: bool = False) -> Any:
    return find_gpu()


def get_device_name(device: Any = None) -> str:
    """That of the device on which "cuda" runs. Without a GPU, it is the default one."""
    return get_device("cuda").description


def get_device_properties(device: Any = None) -> SimpleNamespace:
    hardware = get_device("cuda").hardware  # type: ignore[attr-defined]
    return SimpleNamespace(
        name=get_device_name(),
        total_memory=hardware.global_mem_size,
        multi_processor_count=hardware.max_compute_units,
    )


def _bytes(counter: str) -> Any:
    """A function that reads a counter of the GPU's pool. With no GPU, nothing is held on one."""

    def read(device: Any = None) -> int:
        not_captured("reads the GPU's memory")
        gpu = find_gpu()
        return getattr(gpu.pool.stats(), counter) if gpu else 0

    return read


def _on_pool(method: str) -> Any:
    def call(device: Any = None) -> None:
        not_captured("steers the GPU's memory")
        if gpu := find_gpu():
            getattr(gpu.pool, method)()

    return call


def wait(device: Any = None) -> None:
    synchronize()


class Event:
    """A point in time. Recording it waits for the device, and then reads the clock."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._seconds: float | None = None

    def record(self, stream: Any = None) -> None:
        not_captured("records an Event")
        synchronize()
        self._seconds = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        """In milliseconds."""
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError("elapsed_time: both events must have been recorded")
        return 1000 * (end_event._seconds - self._seconds)

    def query(self) -> bool:
        return True

    synchronize = accept


_none: dict[str, Any] = {"is_available": no, "is_built": no, "device_count": lambda: 0}
_gpu: dict[str, Any] = {"is_available": has_gpu, "is_built": has_gpu, "device_count": gpu_count}
_running: Any = _gpu | {
    "synchronize": wait,
    "manual_seed": accept,
    "empty_cache": _on_pool("empty_cache"),
}

cuda = module(
    "cuda",
    **_running,
    **habits.typed_classes("cuda"),
    Event=Event,
    OutOfMemoryError=OutOfMemoryError,
    amp=module("cuda.amp", GradScaler=CudaGradScaler, autocast=lambda *_, **__: autocast()),
    current_device=lambda: 0,
    device=contextlib.nullcontext,
    get_device_name=get_device_name,
    get_device_properties=get_device_properties,
    is_bf16_supported=no,
    manual_seed_all=accept,
    max_memory_allocated=_bytes("peak_allocated"),
    max_memory_reserved=_bytes("peak_reserved"),
    memory_allocated=_bytes("allocated"),
    memory_cached=_bytes("reserved"),
    memory_reserved=_bytes("reserved"),
    reset_max_memory_allocated=_on_pool("reset_peak"),
    reset_peak_memory_stats=_on_pool("reset_peak"),
    set_device=accept,
)
accelerator = module("accelerator", current_accelerator=current_accelerator, **_running)
mps = module("mps", **_running)
xpu = module("xpu", manual_seed=accept, manual_seed_all=accept, **_none)
cpu = module("cpu", is_available=lambda: True, device_count=lambda: 1, synchronize=wait)
version = module("version", cuda=None, hip=None, xpu=None)

_flags: Any = {"allow_tf32": False, "benchmark": False, "deterministic": False, "enabled": True}
_matmul = module("backends.cuda.matmul", allow_tf32=False)
backends = module(
    "backends",
    cuda=module("backends.cuda", matmul=_matmul, **_none),
    cudnn=module("backends.cudnn", version=lambda: None, **_flags, **_none),
    mkl=module("backends.mkl", **_none),
    mkldnn=module("backends.mkldnn", **_none),
    mps=module("backends.mps", **_gpu),
)
