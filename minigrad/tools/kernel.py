"""Running your own OpenCL C on tensors. Wrap it in an autograd.Function to differentiate it."""

import linecache
import math
import re
from typing import Any

import numpy as np

from ..caller import caller, frames
from ..core import Array, Tensor, as_number, integers, kernels, mode, tell
from ..core.kernels import NUMBERS
from ..core.opencl import Launch
from ..devices import get_device
from ..opencl.drivers import DriverError
from ..opencl.runtime import Runtime
from ..scopes import is_observed

EXTRA_MARGIN = 64  # elements in a guard band, beyond one for each work-item
ALSO_DECLARED = {"float16": "half"}  # for vload_half and vstore_half, which need no extension


class WrongPointer(TypeError):
    """A kernel was given something else than the tensor that it declares."""


class Kernel:
    """One `kernel void` function, given as source text. It is compiled when first called.

    Call it with a contiguous tensor for each `global` pointer and a number for each other
    parameter. Pointers that are not `const` count as written. Nothing checks your indices.
    """

    def __init__(self, source_text: str, /) -> None:
        self.source = source_text
        found = kernels.with_offsets(source_text)[1]
        if len(found) != 1:
            raise ValueError(f"Kernel: expected one `kernel void` function, found {list(found)}")
        ((self.name, self._parameters),) = found.items()
        user_line, _ = caller()
        self._file, _, number = user_line.rpartition(":")
        path = frames()[-1].f_code.co_filename
        self._line = _first_line(source_text, path, int(number))
        self._compiled: dict[Runtime, kernels.Kernel] = {}

    def __call__(self, *args: Any, size: Any, group: Any = None) -> None:
        """Run `size` work-items (up to 3 dimensions), in work-groups of `group` if that matters."""
        if len(args) != len(self._parameters):
            names = [p.name for p in self._parameters]
            raise TypeError(f"{self.name}: expected the arguments {names}, got {len(args)}")
        values = [self._argument(p, x) for p, x in zip(self._parameters, args)]
        devices = {x.device for x in args if isinstance(x, Tensor)} or {get_device()}
        device = next(iter(devices))
        if len(devices) > 1 or not isinstance(device, Runtime):
            raise RuntimeError(f"{self.name}: needs tensors on one OpenCL device, got {devices}")
        if device not in self._compiled:
            self._compiled[device] = self._compile(device)
        size = integers(self.name, size)
        if 0 in size:
            return
        pairs = zip(self._parameters, values)
        tell("writing", [x for p, x in pairs if p.is_pointer and not p.is_const])
        try:
            sides = group and integers(self.name, group)
            launch = Launch(self._compiled[device], size, sides, math.prod(size))
            if is_observed("guards_kernels"):
                self._run_guarded(device, launch, values, math.prod(size) + EXTRA_MARGIN)
            else:
                device.run(launch, *values)
        except (device.cl.Error, TypeError) as error:
            what = f"size {size}, group {group}"
            raise RuntimeError(f"{self.name}: cannot run {what}: {error}") from None
        for p, x in zip(self._parameters, values):
            if p.is_pointer:
                tell("escaped", x, "kernel")

    def _run_guarded(self, device: Runtime, launch: Launch, values: list[Any], margin: int) -> None:
        """Run on copies that lie between bands of NaN, and see whether the bands survive."""
        copies: dict[Any, tuple[Array, Array]] = {}
        for x in values:
            if type(x) is Array:
                # Each band has bits of its own, so that a NaN copied from one to another shows too.
                copies[x.storage, x.offset] = _between_bands(x, margin, bits=-2 - len(copies))
        stand_ins = [copies[x.storage, x.offset][1] if type(x) is Array else x for x in values]
        device.run(launch, *stand_ins)
        for p, x in zip(self._parameters, values):
            if not p.is_pointer or p.is_const:
                continue
            whole, inner = copies[x.storage, x.offset]
            strays = _stray_writes(whole, margin)
            if strays.size:
                fault = f"wrote `{p.name}[{strays[0]}]`, but that has {x.size} elements"
                where = f"{self.name}, defined at {self._file}:{self._line}"
                raise IndexError(f"{where}, {fault}. Is a guard such as `if (i < n)` missing?")
            x.write(inner)

    def _argument(self, p: kernels.Parameter, x: Any) -> Any:
        name = f"{self.name}: `{p.name}`"
        if not p.is_pointer:
            number = as_number(name, x)
            code = NUMBERS.get(p.type)  # for struct.pack, in which "f" and "d" are the floats
            if code is None or (isinstance(number, float) and code not in "fd"):
                raise TypeError(f"{name} is declared {p.type}, but got {number!r}")
            return number
        if not isinstance(x, Tensor) or p.type not in (x.dtype.c, ALSO_DECLARED.get(x.dtype.name)):
            found = x.dtype.name if isinstance(x, Tensor) else type(x).__name__
            raise WrongPointer(f"{name} must be a Tensor whose C type is {p.type}, got {found}")
        if not x.is_contiguous():
            raise RuntimeError(f"{name} is not contiguous; pass it through .contiguous()")
        if x.requires_grad and mode.grad_enabled and mode.backward is None:
            advice = "call it inside an autograd.Function, or detach() the tensor"
            raise RuntimeError(f"{name} requires grad, but a kernel has no gradient: {advice}")
        return x._array

    def _compile(self, device: Runtime) -> kernels.Kernel:
        file = re.sub(r'["\\]|/(?=[/*])', "_", self._file)  # what C would misread in a string
        where = f"{self._file}:{self._line}"
        try:
            return device.compile(f'#line {self._line} "{file}"\n{self.source}')[self.name]
        except DriverError as error:
            raise RuntimeError(f"{self.name}, defined at {where}: {error}") from None


def _between_bands(x: Array, margin: int, bits: int) -> tuple[Array, Array]:
    """An array filled with these bits, and a view of its middle that holds a copy of `x`."""
    band = np.full(x.size + 2 * margin, bits, f"i{x.dtype.itemsize}")
    whole = x.new(band.shape).upload(x.dtype.decode(band.view(x.dtype.stored)))
    inner = whole.view(x.shape, x.strides, margin)
    return whole, inner.write(x)


def _stray_writes(whole: Array, margin: int) -> np.ndarray:
    """The places in the bands that have changed, as indices into the middle."""
    bits = whole.numpy().view(f"u{whole.dtype.numpy.itemsize}")
    changed = np.flatnonzero(bits != bits[0]) - margin
    size = whole.size - 2 * margin
    return changed[(changed < 0) | (changed >= size)]


def _first_line(text: str, file: str, near: int) -> int:
    """The line of the user's file on which `text` starts, so that compile errors point there."""
    whole = "".join(linecache.getlines(file))
    starts = [whole.count("\n", 0, at.start()) + 1 for at in re.finditer(re.escape(text), whole)]
    return min(starts, key=lambda line: abs(line - near), default=near)
