"""Finding an OpenCL driver that works, and saying what to do when none does."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import os
import platform
import shutil
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path
from typing import Any

_owner: int | None = None  # the process that started OpenCL


class DriverError(RuntimeError):
    """OpenCL cannot be used. The message names the fix."""


def advice() -> str:
    """How to get a working driver on this operating system."""
    conda = "`conda install -c conda-forge pocl-cpu`"
    if sys.platform == "win32":
        return "install your graphics driver, or Intel's CPU Runtime for OpenCL Applications"
    if sys.platform == "darwin":
        return f"run {conda}, and install pyopencl from conda-forge too"
    for tool, packages in [
        ("apt-get", "install pocl-opencl-icd binutils"),
        ("dnf", "install pocl binutils"),
        ("pacman", "-S pocl binutils"),
    ]:
        if shutil.which(tool):
            return f"run `sudo {tool} {packages}`"
    return f"install PoCL and binutils for {platform.machine()}, for example with {conda}"


def check_process() -> None:
    """A forked child inherits the driver's locks but not its threads, and would hang."""
    if _owner is not None and _owner != os.getpid():
        raise DriverError(
            "OpenCL cannot be used in a process forked after it started: "
            "use multiprocessing.get_context('spawn')"
        )


@cache
def opencl() -> Any:
    """pyopencl, imported on first use so that `import minigrad` starts no driver."""
    global _owner
    _find_writable_cache()
    try:
        import pyopencl
    except ImportError as error:
        raise DriverError(f"{error}: run `pip install pyopencl`") from error
    _owner = os.getpid()
    return pyopencl


def _find_writable_cache() -> None:
    """PoCL lists no device, and pyopencl raises, if they cannot keep compiled kernels."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        os.environ["XDG_CACHE_HOME"] = spare = tempfile.mkdtemp(prefix="minigrad-")
        atexit.register(shutil.rmtree, spare, ignore_errors=True)


def installed() -> list[Any]:
    """Every OpenCL device, best first: GPUs, then system drivers, then the PoCL from PyPI."""
    check_process()
    cl, before = opencl(), _native_threads()
    devices = [d for driver in _or_none(cl.get_platforms) for d in _or_none(driver.get_devices)]
    _place_workers(sorted(_native_threads() - before), devices)
    return sorted(devices, key=lambda d: (not is_gpu(d), is_from_pypi(d)))


def _place_workers(workers: list[int], devices: list[Any]) -> None:
    """Each PoCL starts one worker thread for each core. Linux tends to wake them on the core that
    woke them, where they take turns while another idles. So each gets a core of its own, and is
    told not to interrupt Python when it wakes."""
    if sys.platform != "linux" or "POCL_AFFINITY" in os.environ:
        return
    cores = sorted(os.sched_getaffinity(0))
    teams = [d.max_compute_units for d in devices if "PoCL" in d.platform.version]
    if set(teams) == {len(cores)} and len(workers) == sum(teams):  # else they may not be PoCL's
        for worker, core in zip(workers, itertools.cycle(cores)):
            with contextlib.suppress(OSError):
                os.sched_setscheduler(worker, os.SCHED_BATCH, os.sched_param(0))
                os.sched_setaffinity(worker, {core})


def _native_threads() -> set[int]:
    threads = {int(task.name) for task in Path("/proc/self/task").glob("*")}
    return threads - {thread.native_id for thread in threading.enumerate()}


def _or_none(listing: Any) -> list[Any]:
    try:
        return listing()
    except opencl().Error:  # OpenCL reports an empty list as an error
        return []


def is_gpu(device: Any) -> bool:
    return not device.type & opencl().device_type.CPU


def is_from_pypi(device: Any) -> bool:
    return "PoCL 3.0-rc2" in device.platform.version


def describe(device: Any) -> str:
    driver = " ".join(device.platform.version.split()[:4])
    return f"{device.name.strip()}, {driver}"


def check_linker(device: Any) -> None:
    """PoCL links each kernel with `ld`. Without it, it aborts or returns stale data."""
    if "PoCL" in device.platform.version and sys.platform == "linux" and not shutil.which("ld"):
        raise DriverError("PoCL needs the linker `ld` (from binutils), which is not on the PATH")
