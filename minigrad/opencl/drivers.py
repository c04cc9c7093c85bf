"""Finding an OpenCL driver that works, and saying what to do when none does."""

import atexit
import contextlib
import itertools
import os
import shutil
import sys
import sysconfig
import tempfile
import threading
import warnings
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

_owner: int | None = None  # the process that started OpenCL
_building = threading.Lock()  # all threads share the warning filters, which `quietly` changes
_INSTALL_POCL = {
    "apt-get": "install pocl-opencl-icd",
    "dnf": "install pocl",
    "pacman": "-S pocl",
}
# An integrated GPU has no faster memory than the CPU, and its launches cost more. An accelerator
# may be an FPGA or its emulator, which nobody wants by surprise.
_BEST_FIRST = "discrete GPU", "CPU", "integrated GPU", "accelerator"
APPLE_CLOCK = 24e6  # ticks in a second
AVX512_LANES = 16  # of float32
_AVX512_PROBE = """kernel void first() {}
#if __x86_64__ && !__AVX512F__
kernel void narrow() {}
#endif"""


class DriverError(RuntimeError):
    """OpenCL cannot be used. The message names the fix."""


def advice() -> str:
    """How to get a working driver on this system. The way that needs no root comes first."""
    if sys.platform == "win32" and _intel_runtime():  # it is installed, so it has not been found
        return (
            "use a shell without an Administrator's rights, as the OpenCL loader overlooks Intel's "
            "runtime under those, or install the OpenCL driver of your graphics card"
        )
    if sysconfig.get_platform() in ("linux-x86_64", "win-amd64"):
        intel = "pip install --upgrade pyopencl intel-opencl-rt intel-cmplr-lib-rt"
        rootless = f"run `{intel}` (Intel's CPU runtime: large, and under Intel's licence)"
    else:
        rootless = "run `conda install -c conda-forge pyopencl pocl-cpu` in a conda environment"
    for tool, install in _INSTALL_POCL.items():
        if sys.platform == "linux" and shutil.which(tool):
            sudo = "" if os.geteuid() == 0 else "sudo "
            return f"{rootless}, or `{sudo}{tool} {install} binutils`"
    return f"{rootless}, or install the OpenCL driver of your graphics card"


def check_process() -> None:
    """A forked child inherits the driver's locks but not its threads, and would hang."""
    if _owner is not None and _owner != os.getpid():
        fix = "use multiprocessing.get_context('spawn')"
        raise DriverError(f"OpenCL cannot be used in a process forked after it started: {fix}")


@cache
def opencl() -> Any:
    """pyopencl, imported on first use so that `import minigrad` starts no driver."""
    global _owner
    _find_writable_cache()
    _announce_intel_runtime()
    try:
        import pyopencl
    except ImportError as error:
        raise DriverError(f"{error}: run `pip install pyopencl`") from error
    _owner = os.getpid()
    return pyopencl


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))


def _find_writable_cache() -> None:
    """PoCL lists no device, and pyopencl raises, if they cannot keep compiled kernels."""
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        spare = tempfile.mkdtemp(prefix="minigrad-")
        os.environ["XDG_CACHE_HOME"] = spare
        atexit.register(shutil.rmtree, spare, ignore_errors=True)


@cache
def _intel_runtime() -> str | None:
    """The library that the `intel` extra installs, if it is there."""
    with contextlib.suppress(metadata.PackageNotFoundError):
        for file in metadata.files("intel-opencl-rt") or []:
            if file.name in ("libintelocl.so", "intelocl64.dll"):
                return os.path.realpath(str(file.locate()))
    return None


def _announce_intel_runtime() -> None:
    """pip cannot register a driver. The loader takes those in this variable besides its own."""
    library = _intel_runtime()
    if not library:
        return
    _append("OCL_ICD_FILENAMES", library)
    if sys.platform == "win32":
        # pip puts its compiler and tbb12.dll beside it, in a folder where Windows does not look.
        folder = os.path.dirname(library)
        _append("PATH", folder)
        os.environ.setdefault("CL_CONFIG_TBB_DLL_PATH", folder)  # which its cl.cfg leaves empty
        os.add_dll_directory(folder)


def _append(variable: str, entry: str) -> None:
    """Add to a list in the environment, unless this process has inherited that entry."""
    listed = os.environ.get(variable, "")
    if entry not in listed.split(os.pathsep):
        os.environ[variable] = listed + os.pathsep + entry if listed else entry


def installed() -> list[Any]:
    """Every OpenCL device, best first."""
    check_process()
    cl = opencl()
    threads_before = _native_threads()
    devices = []
    for driver in _or_empty(cl.get_platforms):
        devices += _or_empty(driver.get_devices)
    workers = sorted(_native_threads() - threads_before)
    _place_workers(workers, devices)
    return sorted(devices, key=_rank)


def _rank(device: Any) -> tuple[int, bool, bool]:
    """For one processor: system drivers, Intel's runtime from PyPI, and then the PoCL from PyPI."""
    return _BEST_FIRST.index(sort_of(device)), is_from_pypi(device), _is_pypi_pocl(device)


def _place_workers(workers: list[int], devices: list[Any]) -> None:
    """Each PoCL starts one worker thread for each core. Linux tends to wake them on the core that
    woke them, where they take turns while another idles. So each gets a core of its own, and is
    told not to interrupt Python when it wakes."""
    if sys.platform != "linux" or "POCL_AFFINITY" in os.environ:
        return
    cores = sorted(os.sched_getaffinity(0))
    counts = [device.max_compute_units for device in devices if _is_pocl(device)]
    if set(counts) != {len(cores)} or len(workers) != sum(counts):
        return  # these threads may not be PoCL's
    for worker, core in zip(workers, itertools.cycle(cores)):
        with contextlib.suppress(OSError):
            os.sched_setscheduler(worker, os.SCHED_BATCH, os.sched_param(0))
            os.sched_setaffinity(worker, {core})


def _native_threads() -> set[int]:
    threads = {int(task.name) for task in Path("/proc/self/task").glob("*")}
    return threads - {thread.native_id for thread in threading.enumerate()}


def _or_empty(listing: Any) -> list[Any]:
    try:
        return listing()
    except opencl().Error:  # OpenCL reports an empty list as an error
        return []


def kind(device: Any) -> str:
    """What sort of device it is. A simulator that claims to be every sort counts as a CPU."""
    if device.type & opencl().device_type.CPU:
        return "CPU"
    if device.type & opencl().device_type.GPU:
        return "GPU"
    return "accelerator"


def sort_of(device: Any) -> str:
    """Its `kind`, but a GPU is "integrated" if it shares the host's memory, and else "discrete"."""
    if not is_gpu(device):
        return kind(device)
    with contextlib.suppress(opencl().Error):  # since OpenCL 2.0, a driver need not say
        if device.host_unified_memory:
            return "integrated GPU"
    return "discrete GPU"


def is_gpu(device: Any) -> bool:
    """Only these get the GPU form of the kernels, which counts on large work-groups."""
    return kind(device) == "GPU"


def is_from_pypi(device: Any) -> bool:
    is_intel = device.platform.name == "Intel(R) OpenCL" and kind(device) == "CPU"
    return _is_pypi_pocl(device) or (is_intel and _intel_runtime() is not None)


def _is_pocl(device: Any) -> bool:
    return "PoCL" in device.platform.version


def _is_pypi_pocl(device: Any) -> bool:
    return "PoCL 3.0-rc2" in device.platform.version


def describe(device: Any) -> str:
    driver = f"{device.platform.name} {device.driver_version}"
    if _is_pocl(device):
        driver = " ".join(device.platform.version.split()[:4])
    return f"{device.name.strip()}, {driver}"


def seconds_per_tick(device: Any) -> float:
    """The unit of profiling times: a nanosecond, but Apple Silicon counts a 24 MHz clock."""
    apple_silicon = device.platform.name == "Apple" and device.name.startswith("Apple")
    return 1 / APPLE_CLOCK if apple_silicon else 1e-9


def rounds_correctly(device: Any) -> bool:
    """Whether it offers correctly rounded division and square roots in float32."""
    return bool(device.single_fp_config & opencl().device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)


def build_options(device: Any) -> list[str]:
    """Unless it is asked to round them correctly, a GPU's 41 / 41 need not be 1."""
    return ["-cl-fp32-correctly-rounded-divide-sqrt"] if rounds_correctly(device) else []


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """For compiling: pyopencl warns of any build log, and Intel's is never empty."""
    with _building, warnings.catch_warnings():
        warnings.simplefilter("ignore", opencl().CompilerWarning)
        yield


def overrates_itself(context: Any) -> bool:
    """Whether PoCL reports AVX-512, but compiles for a processor without it. The one from PyPI
    does so on AMD's Zen 4, which is newer than its compiler."""
    (device,) = context.devices
    if not _is_pocl(device) or device.native_vector_width_float < AVX512_LANES:
        return False
    try:
        with quietly():
            probe = opencl().Program(context, _AVX512_PROBE).build()
            return "narrow" in probe.kernel_names
    except opencl().Error:  # then the first real kernel will fail too, and say why
        return False


def check_linker(device: Any) -> None:
    """PoCL links each kernel with `ld`. Without it, it aborts or returns stale data."""
    if _is_pocl(device) and sys.platform == "linux" and not shutil.which("ld"):
        raise DriverError("PoCL needs the linker `ld` (from binutils), which is not on the PATH")
