"""One number that can have no gradient is computed by the host, if the device has nothing to do.

In `data[i : i + n]` and `if guess == label:`, Python needs the answer at once. To wake the driver's
thread and wait for it takes many times as long as the sum. So an integer, a truth value, or a float
under `no_grad` is worked out here, by operators that give the very bits that a kernel would.
"""

import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from ..core import Array, DType, Formula, Operand, mode
from ..core.dtypes import boolean, float32, float64, int32, int64
from ..core.engine import tick

Operators = dict[str, Callable[..., Any]]  # by a formula's name

_EITHER: Operators = {
    "copy": lambda x: x,
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "neg": operator.neg,
    "eq": operator.eq, "ne": operator.ne,
    "lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge,
}  # fmt: skip
_WHOLE = _EITHER | {
    "floor_divide": operator.floordiv, "remainder": operator.mod,
    "bitwise_and": operator.and_, "bitwise_or": operator.or_,
}  # fmt: skip
# A double has over twice the digits of a float32, so rounding twice does these no harm.
_REAL = _EITHER | {"div": operator.truediv}

OPERATORS = {boolean: _WHOLE, int32: _WHOLE, int64: _WHOLE, float32: _REAL, float64: _REAL}
FORMATS = {dtype: struct.Struct(letter) for dtype, letter in zip(OPERATORS, "?iqfd")}


def compute(f: Formula, dtype: DType, out: Array, xs: Sequence[Operand]) -> bool:
    """As `Device.map`, in the device's own memory. Returns whether it could."""
    is_float = out.dtype.is_floating_point
    if is_float and (mode.grad_enabled or mode.backward or out.dtype is not dtype):
        return False
    operands = []
    try:
        function = OPERATORS[dtype][f.name]
        for x in xs:
            if type(x) is not Array:
                operands.append(_as_a_kernel_gets_it(x, dtype))
            elif x.dtype is dtype or x.dtype is boolean:
                operands.append(read(x))
            else:
                return False
        result = function(*operands)
        format = FORMATS[out.dtype]
        format.pack(result)  # which refuses before anything is written
    except (KeyError, ArithmeticError, struct.error):
        return False  # a kernel has other operators, and wraps around or overflows
    out.storage.version = tick()
    format.pack_into(out.storage.buffer.hostbuf, out.offset * format.size, result)
    return True


def read(x: Array) -> Any:
    """The only element. Its dtype is one of FORMATS."""
    format = FORMATS[x.dtype]
    return format.unpack_from(x.storage.buffer.hostbuf, x.offset * format.size)[0]


def _as_a_kernel_gets_it(number: Any, dtype: DType) -> Any:
    if dtype is not float32:
        return dtype.number(number)
    format = FORMATS[dtype]
    return format.unpack(format.pack(float(number)))[0]
