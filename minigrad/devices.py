"""Finding a device by its name, and the default one. Devices are opened on first use."""

import copyreg
import os
import re
import threading
import warnings
from typing import Any

from .caller import warn
from .core import Array, Device
from .core.dtypes import float32
from .memory.pool import Pool
from .opencl import drivers, pocl
from .opencl.drivers import DriverError
from .opencl.kernels import FORMS
from .opencl.plain import PlainDevice
from .opencl.tuned import TunedDevice
from .reference import NumpyDevice

_opened: dict[str, Device] = {}
_opening = threading.RLock()
_default: Device | None = None
cpu_is_default = False  # importing minigrad.torch sets it


class _Reference(NumpyDevice):
    """A program that says "cpu" seldom means to leave the kernels, so it is told once."""

    was_called_cpu = has_warned = False

    def contract(self, spec: str, out: Array, a: Array, b: Array, plus: Array | None) -> None:
        if self.was_called_cpu and not self.has_warned and a.size * b.size * out.size > 1 << 48:
            self.has_warned = True
            warn(
                '"cpu" is minigrad\'s NumPy reference, not its OpenCL kernels. Say "opencl", or '
                'start the program with `python -m minigrad run`; say "numpy" if that is meant'
            )
        super().contract(spec, out, a, b, plus)


def get_device(name: str | Device | None = None) -> Device:
    """The device called "opencl", "opencl:N" or "numpy" (also "cpu"); by default, the default."""
    if name is None or (cpu_is_default and name in ("cpu", "cpu:0")):
        return _default or _choose_default()
    if isinstance(name, Device):
        return name
    if not isinstance(name, str) or not re.fullmatch(r"numpy|cpu|opencl(:\d+)?", name):
        raise RuntimeError(f"unknown device {name!r}: expected 'opencl', 'opencl:N' or 'numpy'")
    _Reference.was_called_cpu |= name == "cpu"
    name = "numpy" if name == "cpu" else name
    with _opening:
        if name not in _opened:
            _opened[name] = _Reference(allocator=Pool) if name == "numpy" else _open_opencl(name)
        return _opened[name]


def _pickled(device: Device) -> tuple[Any, ...]:
    return get_device, (device.name,)  # so that a model that notes where it is can be copied


for _kind in _Reference, PlainDevice, TunedDevice, pocl.PoCLDevice:
    copyreg.pickle(_kind, _pickled)

Device.finder = get_device


def set_default_device(device: str | Device) -> None:
    """Make new tensors on `device` from now on."""
    global _default
    _default = get_device(device)


def synchronize() -> None:
    """Wait until every device has finished what was launched on it."""
    for device in list(_opened.values()):
        device.synchronize()


def _choose_default() -> Device:
    """MINIGRAD_DEVICE, or else OpenCL. Only a device that nobody named may fall back to NumPy."""
    drivers.check_process()
    named = os.environ.get("MINIGRAD_DEVICE")
    try:
        set_default_device({"cpu": "numpy"}.get(named or "", named) or "opencl")
    except DriverError as error:
        if named:
            raise
        warnings.warn(f"{error}\nUsing the numpy device instead.", RuntimeWarning, stacklevel=2)
        set_default_device("numpy")
    return get_device()


def _open_opencl(name: str) -> Device:
    """The OpenCL device with that number, or the first that works."""
    hardware = {f"opencl:{n}": each for n, each in enumerate(drivers.installed())}
    if hardware and name != "opencl" and name not in hardware:
        raise DriverError(f"there is no {name}; the OpenCL devices are {', '.join(hardware)}")
    faults = ""
    for candidate in [each for each in hardware if name in (each, "opencl")]:
        try:
            if candidate not in _opened:
                _opened[candidate] = open_hardware(candidate, hardware[candidate])
            return _opened[candidate]
        except (DriverError, drivers.opencl().Error) as error:
            faults += f"\n  {candidate}: {error}"
    raise DriverError(f"no OpenCL device works{faults}\nTo fix this, {drivers.advice()}.")


def open_hardware(name: str, hardware: Any) -> Device:
    """A device with the kernels that MINIGRAD_KERNELS names, or else those that suit it best."""
    form = os.environ.get("MINIGRAD_KERNELS", "")
    choices = ["plain", "cpu", *FORMS]
    if form and form not in choices:
        raise ValueError(f"MINIGRAD_KERNELS must be one of {choices}, got {form!r}")
    device: Device
    if form == "plain":
        device = PlainDevice(name, hardware, allocator=Pool)
    elif pocl.suits(hardware):
        device = pocl.PoCLDevice(name, hardware, form=form, allocator=Pool)
    else:
        device = TunedDevice(name, hardware, form=form, allocator=Pool)
    Array.empty(device, float32, ()).write(0)  # a driver that cannot compile fails here
    return device
