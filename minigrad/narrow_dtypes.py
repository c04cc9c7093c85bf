"""The narrow dtypes: ways of storing numbers in one or two bytes.

No kernel computes in them. One rule serves: load wide, compute, store narrow. A map kernel does
that in its registers. The other primitives run on float32 or int32 copies.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .core import Array, DType, Operand
from .core.dtypes import FLOATING, INTEGER, boolean, float32, int32


class Narrow(DType):
    def operands(self, values: Any, is_compared: bool) -> Any:
        """As in PyTorch, they first become what this dtype would store: in uint8, 300 is 44."""
        return [self._as_stored(x) for x in values]

    def _as_stored(self, x: Operand) -> Operand:
        if not isinstance(x, Array):
            return self.decode(self.encode(np.array(x))).item()
        return x if x.dtype in (self, boolean) else x.copy(self)


class SmallInteger(Narrow):
    """Arithmetic wraps around, since storing keeps only the low bits."""

    def __init__(self, name: str, c: str) -> None:
        super().__init__(name, INTEGER, c, "int", store="{array}[{at}] = (long){value}")
        self.wide = int32

    def holds(self, integer: int) -> bool:
        limits = np.iinfo(self.numpy)
        return limits.min <= integer <= limits.max

    def number(self, value: Any) -> Any:
        if self.numpy.kind == "u" and value < 0 and self.holds(-value):  # as in PyTorch, -1 is 255
            return int(value) % 256
        return super().number(value)

    def encode(self, data: np.ndarray) -> np.ndarray:
        if data.dtype.kind == "f":  # in C, a float that is out of range need not wrap around
            data = data.astype(np.int64)
        return super().encode(data)


class Half(Narrow):
    """A float of 16 bits. To C it is a `ushort`, since `half` itself would need an extension."""

    def __init__(self, name: str, load: str, store: str, numpy_name: str = "") -> None:
        super().__init__(name, FLOATING, "ushort", "float", load, store, numpy_name)
        self.wide = float32

    def operands(self, values: Any, is_compared: bool) -> Any:
        """A factor keeps its digits and its range. But 0.1 equals the half that was made of it."""
        return super().operands(values, is_compared) if is_compared else values

    def number(self, value: Any) -> float:
        return float(self.decode(self.encode(np.array(float(value)))))

    def encode(self, data: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):  # what is too large becomes infinite
            return super().encode(np.asarray(data, np.float32))


class BFloat16(Half):
    """The upper half of a float32. NumPy has no such type, so the host sees float32."""

    def __init__(self, name: str, load: str, store: str) -> None:
        super().__init__(name, load, store, "uint16")
        self.numpy = np.dtype(np.float32)

    def encode(self, data: np.ndarray) -> np.ndarray:
        values = super().encode(data)
        bits = values.view(np.uint32).astype(np.int64)
        nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
        return np.where(np.isnan(values), 0x7FC0, nearest_even).astype(np.uint16)

    def decode(self, stored: np.ndarray) -> np.ndarray:
        return np.asarray(stored.astype(np.uint32) << 16).view(np.float32)


uint8 = SmallInteger("uint8", "uchar")
int8 = SmallInteger("int8", "char")
int16 = SmallInteger("int16", "short")
float16 = Half(
    "float16",
    load="vload_half({at}, (global const half *){array})",
    store="vstore_half((float){value}, {at}, (global half *){array})",
)
bfloat16 = BFloat16(
    "bfloat16",
    load="as_float((uint){array}[{at}] << 16)",
    store=(
        "{array}[{at}] = {value} != {value} ? 0x7FC0"  # NaN; else to the nearest, as `encode` does
        " : (as_uint((float){value}) + 0x7FFF + (as_uint((float){value}) >> 16 & 1)) >> 16"
    ),
)

# Of two types of one size, neither holds the other's values.
uint8.with_rival = int8.with_rival = int16
float16.with_rival = bfloat16.with_rival = float32


def on_wide_copies(primitive: Callable[..., None], written: int, *args: Any) -> None:
    """Run a device's primitive for narrow arrays. It writes to its argument number `written`."""
    wide = [x.copy(x.dtype.wide) if isinstance(x, Array) else x for x in args]
    primitive(*wide)
    args[written].write(wide[written])


def widened(written: int) -> Callable[[Any], Any]:
    """Decorate a primitive, so that it runs `on_wide_copies` when its result is narrow."""

    def decorate(primitive: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(primitive)
        def run(device: Any, *args: Any) -> None:
            dtype = args[written].dtype
            if dtype.wide is dtype:
                return primitive(device, *args)
            on_wide_copies(functools.partial(primitive, device), written, *args)

        return run

    return decorate
