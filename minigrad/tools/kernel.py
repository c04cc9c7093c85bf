"""Running your own OpenCL C on tensors. Wrap it in an autograd.Function to differentiate it."""

from __future__ import annotations

import linecache
import math
import re
from typing import Any

from ..caller import caller
from ..core.arguments import as_number, integers
from ..core.mode import mode, tell
from ..core.tensor import Tensor
from ..devices import get_device
from ..opencl import source
from ..opencl.drivers import DriverError
from ..opencl.runtime import NUMBERS, Compiled, Runtime


class Kernel:
    """One `kernel void` function, given as source text. It is compiled when first called.

    Call it with a contiguous tensor for each `global` pointer and a number for each other
    parameter. Pointers that are not `const` count as written. Nothing checks your indices.
    """

    def __init__(self, source_text: str, /) -> None:
        self.source = source_text
        found = source.with_offsets(source_text)[1]
        if len(found) != 1:
            raise ValueError(f"Kernel: expected one `kernel void` function, found {list(found)}")
        ((self.name, self._parameters),) = found.items()
        self._file, _, line = caller()[0].rpartition(":")
        self._line = _first_line(source_text, self._file, int(line))
        self._compiled: dict[Runtime, Compiled] = {}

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
        kernel, size = self._compile(device), integers(self.name, size)
        if 0 in size:
            return
        try:
            device.launch(
                kernel, size, group and integers(self.name, group), values, math.prod(size)
            )
        except (device.cl.Error, TypeError) as error:
            raise RuntimeError(
                f"{self.name}: cannot run size {size}, group {group}: {error}"
            ) from None
        for p, x in zip(self._parameters, values):
            if p.is_pointer:
                tell("escaped", x if p.is_const else x.wrote(), "kernel")

    def _argument(self, p: source.Parameter, x: Any) -> Any:
        name = f"{self.name}: `{p.name}`"
        if not p.is_pointer:
            number = as_number(name, x)
            if p.type not in NUMBERS or (isinstance(number, float) and NUMBERS[p.type][0] != "f"):
                raise TypeError(f"{name} is declared {p.type}, but got {number!r}")
            return number
        if not isinstance(x, Tensor) or x.dtype.c != p.type:
            found = x.dtype.name if isinstance(x, Tensor) else type(x).__name__
            raise TypeError(f"{name} must be a Tensor whose C type is {p.type}, got {found}")
        if not x.is_contiguous():
            raise RuntimeError(f"{name} is not contiguous; pass it through .contiguous()")
        if x.requires_grad and mode.grad_enabled and mode.walk is None:
            raise RuntimeError(
                f"{name} requires grad, but a kernel has no gradient: "
                "call it inside an autograd.Function, or detach() the tensor"
            )
        return x._array

    def _compile(self, device: Runtime) -> Compiled:
        if device not in self._compiled:
            file = re.sub(r'["\\]|/(?=[/*])', "_", self._file)
            try:
                kernels = device.compile(f'#line {self._line} "{file}"\n{self.source}')
            except DriverError as error:
                raise RuntimeError(
                    f"{self.name}, defined at {self._file}:{self._line}: {error}"
                ) from None
            self._compiled[device] = kernels[self.name]
        return self._compiled[device]


def _first_line(text: str, file: str, near: int) -> int:
    """The line of the user's file on which `text` starts, so that compile errors point there."""
    whole = "".join(linecache.getlines(file))
    starts = [
        whole.count("\n", 0, found.start()) + 1 for found in re.finditer(re.escape(text), whole)
    ]
    return min(starts, key=lambda line: abs(line - near), default=near)
