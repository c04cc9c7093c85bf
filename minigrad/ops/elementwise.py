"""Operations that work on each element by itself. Each is declared once, in the table below.

An entry gives the NumPy function and one gradient rule for each input. cl_kernels/elementwise.cl
has the same in C: `tanh_value(x)`, and `tanh_dx(g, out)` with the parameters of the rule. The C
derivative is the fast path, a single kernel. The rule is what it must agree with, and is the way
to second derivatives.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import dtypes, layout
from ..backend.array import Array
from ..backend.device import Formula
from ..backend.dtypes import BOOLEAN, FLOATING, INTEGER, DType
from ..mode import mode
from .op import Operation, Primitive

if TYPE_CHECKING:
    from ..tensor import Tensor

# What an operation does with each kind of element.
ANY = "any"  # takes every kind, and keeps it
NUMBERS = "numbers"  # refuses booleans
REAL = "real"  # turns integers and booleans into float32
DIVISION = "division"  # like NUMBERS, and refuses an integer zero on the right
BITS = "bits"  # refuses floats
TEST = "test"  # gives booleans


class Elementwise(Primitive):
    def __init__(self, name: str, numpy: Any, domain: str, /, **rules: Any) -> None:
        super().__init__(name, None, **rules)
        self.domain = domain
        self.value = _calling(f"{name}_value", len(rules), name, numpy)
        self.derivatives = [
            _calling(f"{name}_d{x}", 1 + len(reads), f"{name}_d{x}", None)
            for x, reads in zip(self.inputs, self.reads)
        ]

    def signature(self, values: Sequence[Any]) -> tuple[DType, DType, layout.Shape]:
        """The type to compute in, and the type and shape of the result."""
        forms: list[Any] = [(x.dtype, x.shape) if type(x) is Array else type(x) for x in values]
        return result_form(self, *forms)

    def forward(self, *values: Any, out: Array | None = None) -> Array:
        compute, dtype, shape = self.signature(values)
        if self.domain is DIVISION and compute.kind == INTEGER:
            _refuse_zero(self.name, values[1])
        if out is None:
            some = values[0] if type(values[0]) is Array else _first_array(values)
            out = Array(some.device, dtype, shape)
        out.device.map(self.value, compute, (out,), values)
        return out

    def gradient(self, i: int, node: Operation, g: Tensor) -> Any:
        upstream = g._array
        if mode.grad_enabled or upstream.device.type == "numpy" or self.rules[i] is _same:
            return super().gradient(i, node, g)
        out, saved = upstream.new(), [node.saved[name] for name in self.reads[i]]
        out.device.map(self.derivatives[i], out.dtype, (out,), (upstream, *saved))
        return g._wrap(out)


def _first_array(values: Sequence[Any]) -> Array:
    return next(x for x in values if type(x) is Array)


def _calling(function: str, count: int, name: str, numpy: Any) -> Formula:
    return Formula(name, f"y0 = {function}({', '.join(f'x{i}' for i in range(count))});", numpy)


@layout.remembered
def result_form(op: Elementwise, *forms: Any) -> tuple[DType, DType, layout.Shape]:
    if type(None) in forms:
        raise TypeError(f"{op.name}: expected a Tensor or a number, got None")
    shape = layout.broadcast(op.name, *(form[1] for form in forms if type(form) is tuple))
    pairs = [(f[0], len(f[1])) if type(f) is tuple else (dtypes.OF_PYTHON[f], -1) for f in forms]
    dtype = dtypes.promote(pairs)
    if op.domain is REAL and dtype.kind != FLOATING:
        dtype = dtypes.float32
    if dtype.kind == {NUMBERS: BOOLEAN, DIVISION: BOOLEAN, BITS: FLOATING}.get(op.domain):
        raise RuntimeError(f"{op.name}: not defined for {dtype.name} tensors")
    return dtype, dtypes.boolean if op.domain is TEST else dtype, shape


def _refuse_zero(name: str, divisor: Any) -> None:
    """Integers have no NaN to show the mistake, and a kernel would give some number."""
    if not np.all(divisor.numpy() if type(divisor) is Array else divisor):
        raise RuntimeError(f"{name}: ZeroDivisionError: an integer divisor is zero")


def _same(g: Tensor) -> Tensor:
    return g  # needs no kernel


def _flat(g: Tensor) -> Tensor:
    return g._wrap(g._array.new().write(0))


def _lift(x: Any, like: Tensor) -> Tensor:
    """A saved operand, which may be a number or an integer tensor, as a tensor like `like`."""
    if isinstance(x, (int, float)):
        return like._wrap(like._array.new(()).write(x))
    return x.to(like.dtype)


def _winner(g: Tensor, loses: Tensor, ties: Tensor) -> Tensor:
    return where(loses, 0, where(ties, g / 2, g))


def _pow_by_base(g: Tensor, a: Any, b: Any) -> Tensor:
    b = _lift(b, g)
    flat = (b == 0) & (a == 0)  # 0 * 0^-1 would be NaN
    return g * b * a ** where(flat, 1, b - 1)


def _pow_by_exponent(g: Tensor, a: Any, b: Any) -> Tensor:
    a = _lift(a, g)
    a = where((a == 0) & (b >= 0), 1, a)  # 0^b log 0 would be NaN
    return g * a**b * a.log()


def _power(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.dtype.kind == "f":
        return a**b
    return np.where((b < 0) & (np.abs(a) != 1), 0, a ** np.abs(b))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


_erf: Callable[..., np.ndarray] = np.vectorize(math.erf, otypes=[float])
_GELU_A, _GELU_B = math.sqrt(8 / math.pi), 0.044715 * math.sqrt(8 / math.pi)


def _gelu_by_x(g: Tensor, x: Tensor) -> Tensor:
    density = (-x * x / 2).exp() / math.sqrt(2 * math.pi)
    return g * ((1 + (x / math.sqrt(2)).erf()) / 2 + x * density)


def _gelu_tanh_by_x(g: Tensor, x: Tensor) -> Tensor:
    s = (x * (_GELU_A + _GELU_B * x * x)).sigmoid()
    return g * (s + x * s * (1 - s) * (_GELU_A + 3 * _GELU_B * x * x))


add = Elementwise("add", np.add, ANY, a=_same, b=_same)
sub = Elementwise("sub", np.subtract, NUMBERS, a=_same, b=lambda g: -g)
mul = Elementwise("mul", np.multiply, ANY, a=lambda g, b: g * b, b=lambda g, a: g * a)
div = Elementwise("div", np.divide, REAL, a=lambda g, b: g / b, b=lambda g, a, b: -g * (a / b / b))
pow = Elementwise("pow", _power, NUMBERS, a=_pow_by_base, b=_pow_by_exponent)
floor_divide = Elementwise("floor_divide", np.floor_divide, DIVISION, a=_flat, b=_flat)
remainder = Elementwise("remainder", np.mod, DIVISION, a=_same, b=lambda g, a, b: -g * (a // b))

neg = Elementwise("neg", np.negative, NUMBERS, x=lambda g: -g)
square = Elementwise("square", np.square, NUMBERS, x=lambda g, x: g * 2 * x)
cube = Elementwise("cube", lambda x: x * x * x, NUMBERS, x=lambda g, x: g * 3 * x * x)
sign = Elementwise("sign", lambda x: 1 * (x > 0) - 1 * (x < 0), NUMBERS, x=_flat)
abs = Elementwise("abs", np.abs, NUMBERS, x=lambda g, x: g * x.sign())
relu = Elementwise(
    "relu", lambda x: np.maximum(x, 0), NUMBERS, x=lambda g, out: where(out <= 0, 0, g)
)

exp = Elementwise("exp", np.exp, REAL, x=lambda g, out: g * out)
log = Elementwise("log", np.log, REAL, x=lambda g, x: g / x)
log10 = Elementwise("log10", np.log10, REAL, x=lambda g, x: g / (x * math.log(10)))
log1p = Elementwise("log1p", np.log1p, REAL, x=lambda g, x: g / (1 + x))
sqrt = Elementwise("sqrt", np.sqrt, REAL, x=lambda g, out: g / (2 * out))
rsqrt = Elementwise("rsqrt", lambda x: 1 / np.sqrt(x), REAL, x=lambda g, out: -g * out**3 / 2)
sin = Elementwise("sin", np.sin, REAL, x=lambda g, x: g * x.cos())
cos = Elementwise("cos", np.cos, REAL, x=lambda g, x: -g * x.sin())
tanh = Elementwise("tanh", np.tanh, REAL, x=lambda g, out: g * (1 - out * out))
sigmoid = Elementwise("sigmoid", _sigmoid, REAL, x=lambda g, out: g * out * (1 - out))
erf = Elementwise("erf", _erf, REAL, x=lambda g, x: g * (-x * x).exp() * (2 / math.sqrt(math.pi)))
gelu = Elementwise("gelu", lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2, REAL, x=_gelu_by_x)
gelu_tanh = Elementwise(
    "gelu_tanh", lambda x: x * _sigmoid(x * (_GELU_A + _GELU_B * x * x)), REAL, x=_gelu_tanh_by_x
)

maximum = Elementwise(
    "maximum", np.maximum, ANY,
    a=lambda g, a, b: _winner(g, a < b, a == b),
    b=lambda g, a, b: _winner(g, b < a, a == b),
)  # fmt: skip
minimum = Elementwise(
    "minimum", np.minimum, ANY,
    a=lambda g, a, b: _winner(g, a > b, a == b),
    b=lambda g, a, b: _winner(g, b > a, a == b),
)  # fmt: skip
clamp = Elementwise(
    "clamp", lambda x, low, high: np.minimum(np.maximum(x, low), high), NUMBERS,
    x=lambda g, x, low, high: where((x >= low) & (x <= high), g, 0),
    low=lambda g, x, low, high: where((x < low) & (low < high), g, 0),
    high=lambda g, x, low, high: where((x > high) | (high < low), g, 0),
)  # fmt: skip
where: Elementwise = Elementwise(
    "where", np.where, ANY,
    mask=None,
    a=lambda g, mask: where(mask, g, 0),
    b=lambda g, mask: where(mask, 0, g),
)  # fmt: skip

eq = Elementwise("eq", np.equal, TEST, a=None, b=None)
ne = Elementwise("ne", np.not_equal, TEST, a=None, b=None)
lt = Elementwise("lt", np.less, TEST, a=None, b=None)
le = Elementwise("le", np.less_equal, TEST, a=None, b=None)
gt = Elementwise("gt", np.greater, TEST, a=None, b=None)
ge = Elementwise("ge", np.greater_equal, TEST, a=None, b=None)
bitwise_and = Elementwise("bitwise_and", np.bitwise_and, BITS, a=None, b=None)
bitwise_or = Elementwise("bitwise_or", np.bitwise_or, BITS, a=None, b=None)
bitwise_xor = Elementwise("bitwise_xor", np.bitwise_xor, BITS, a=None, b=None)
