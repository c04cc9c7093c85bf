"""Finding a device by its name, and the default one. Devices are opened on first use.

An OpenCL device must first pass a self-test. If its tuned kernels fail, it gets the plain ones. If
those fail too, the next device is tried. What was asked for by name is never replaced by another.
"""

import copyreg
import os
import re
import threading
from typing import Any

from .caller import warn
from .core import Array, Device
from .core.context import process
from .core.dtypes import float32
from .memory.pool import Pool
from .memory.sizes import from_units
from .opencl import drivers, pocl, selftest
from .opencl.drivers import DriverError
from .opencl.kernels import FORMS
from .opencl.plain import PlainDevice
from .opencl.tuned import TunedDevice
from .reference import NumpyDevice
from .repeating import not_captured

_opened: dict[str, Device] = {}  # by every name that it has been asked for under
_faults: dict[str, str] = {}  # why each OpenCL device that could not be opened was passed over
_told: set[str] = set()  # those that the user has heard of
_opening = threading.RLock()
_default: Device | None = None


def get_device(name: str | Device | None = None) -> Device:
    """The device called "cpu", "gpu", "opencl", "opencl:N" or "numpy"; by default, the default."""
    if name is None:
        return _default or _choose_default()
    if isinstance(name, Device):
        return name
    if process.as_pytorch and name in ("cuda", "cuda:0", "mps", "mps:0", 0):
        return find_gpu() or get_device()
    if name == "cpu:0":
        name = "cpu"
    if not isinstance(name, str) or not re.fullmatch(r"numpy|cpu|gpu|opencl(:\d+)?", name):
        expected = "'cpu', 'gpu', 'opencl', 'opencl:N' or 'numpy'"
        raise RuntimeError(f"unknown device {name!r}: expected {expected}")
    with _opening:
        if name not in _opened:
            _opened[name] = _open(name)
        return _opened[name]


def set_default_device(device: str | Device) -> None:
    """Make new tensors on `device` from now on."""
    global _default
    _default = get_device(device)


def synchronize() -> None:
    """Wait until every device has finished what was launched on it."""
    for device in list(_opened.values()):
        device.synchronize()


def find_gpu() -> Device | None:
    try:
        return get_device("gpu")
    except DriverError:
        _tell_faults("Going on without a GPU.")
        return None


def _choose_default() -> Device:
    """MINIGRAD_DEVICE, or else the best. As in PyTorch, minigrad.torch starts on the processor."""
    drivers.check_process()
    named = os.environ.get("MINIGRAD_DEVICE")
    if named or process.as_pytorch:
        set_default_device(named or "cpu")
    else:
        set_default_device(_or_numpy("opencl"))
    return get_device()


def _open(name: str) -> Device:
    if name == "numpy":
        return NumpyDevice(allocator=_new_pool)
    if name != "cpu":
        return _open_opencl(name)
    named = os.environ.get("MINIGRAD_DEVICE", "")
    if named.startswith("opencl:") and get_device(named).is_host:  # one of several drivers
        return get_device(named)
    return _or_numpy("cpu")


def _or_numpy(name: str) -> Device:
    """An OpenCL device. If none works, the reference, with a note on getting a driver."""
    try:
        return _open_opencl(name)
    except DriverError as error:
        warn(f"{error}\nUsing the numpy device instead.", RuntimeWarning)
        return get_device("numpy")


def _open_opencl(name: str) -> Device:
    """The OpenCL device with that number, or the first that works: of any kind, or of one."""
    installed = {f"opencl:{n}": each for n, each in enumerate(drivers.installed())}
    if installed and name.startswith("opencl:") and name not in installed:
        raise DriverError(f"there is no {name}; the OpenCL devices are {', '.join(installed)}")
    _faults.pop(name, None)  # one that is asked for by its number gets another try
    faults = ""
    for number, hardware in installed.items():
        if name not in (number, "opencl", drivers.kind(hardware).lower()):
            continue
        if number not in _opened and number not in _faults:
            try:
                _opened[number] = open_hardware(number, hardware)
            except (DriverError, MemoryError, drivers.opencl().Error) as error:
                _faults[number] = str(error)
        if number in _opened:
            _tell_faults(f"Using {number} instead.")
            return _opened[number]
        faults += f"\n  {number}: {_faults[number]}"
    if name == "gpu":
        raise DriverError(f"no GPU works{faults}\nIf there is one, install its OpenCL driver.")
    _told.update(_faults)
    raise DriverError(f"no OpenCL device works{faults}\nTo fix this, {drivers.advice()}.")


def _tell_faults(outcome: str) -> None:
    """Say which devices were passed over, once for each."""
    news = [f"{name} does not work: {why}\n" for name, why in _faults.items() if name not in _told]
    _told.update(_faults)
    if news:
        warn("".join(news) + outcome, RuntimeWarning)


def open_hardware(name: str, hardware: Any) -> Device:
    """A device with the kernels that MINIGRAD_KERNELS names, or else the best that work on it."""
    form = named_form()
    if form:
        return _tested(name, hardware, form)
    try:
        return _tested(name, hardware, form)
    except (DriverError, drivers.opencl().Error) as error:
        fault = f"The tuned kernels do not work on {name} ({drivers.describe(hardware)}): {error}"
    device = _tested(name, hardware, "plain")
    warn(f"{fault}\nUsing its plain kernels instead, which are many times slower.", RuntimeWarning)
    return device


def named_form() -> str:
    """The form of the kernels that MINIGRAD_KERNELS names, if any."""
    form = os.environ.get("MINIGRAD_KERNELS", "")
    choices = ["plain", "cpu", *FORMS]
    if form and form not in choices:
        raise ValueError(f"MINIGRAD_KERNELS must be one of {choices}, got {form!r}")
    return form


def untested(name: str, hardware: Any, form: str) -> PlainDevice:
    """A device with this form of the kernels, or with "" the tuned form that suits it."""
    if form == "plain":
        return PlainDevice(name, hardware, allocator=Pool)
    if pocl.suits(hardware):
        return pocl.PoCLDevice(name, hardware, form=form, allocator=Pool)
    return TunedDevice(name, hardware, form=form, allocator=Pool)


def _tested(name: str, hardware: Any, form: str) -> Device:
    not_captured("opens a device")
    device = untested(name, hardware, form)
    selftest.check(device)
    device.pool = _new_pool(device)  # so the self-test is under no limit, and shows in no count
    Array.empty(device, float32, ()).write(0)  # a driver that can no longer compile fails here
    return device


def _new_pool(device: Device) -> Pool:
    pool = Pool(device)
    limit = os.environ.get("MINIGRAD_MEMORY_LIMIT")
    if limit:
        try:
            pool.limit = from_units(limit)
        except ValueError as error:
            raise ValueError(f"MINIGRAD_MEMORY_LIMIT: {error}") from None
    return pool


def _pickled(device: Device) -> tuple[Any, ...]:
    return get_device, (device.name,)  # so that a model that notes where it is can be copied


for _kind in NumpyDevice, PlainDevice, TunedDevice, pocl.PoCLDevice:
    copyreg.pickle(_kind, _pickled)

Device.finder = get_device
