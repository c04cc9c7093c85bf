"""The table of elementwise operations, continued from core/elementwise.py."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Array, Elementwise, Operand, Tensor
from ..core.dtypes import INTEGER
from ..core.elementwise import ANY, BITS, NUMBERS, REAL, TEST, identity, zero
from ..repeating import repeated
from .arguments import known_bounds


class Division(Elementwise):
    """Refuses an integer zero on the right: integers have no NaN to show the mistake."""

    def compute(self, *values: Operand, out: Array | None = None) -> Array:
        dtype = self.signature(values).compute
        if dtype.kind == INTEGER:
            if dtype.wide is not dtype:
                values = dtype.operands(values, is_compared=False)
            self._check(values[1])
        return super().compute(*values, out=out)

    @repeated
    def _check(self, divisor: Any) -> None:
        known = known_bounds(divisor)
        may_be_zero = not known or known[0] <= 0 <= known[-1]
        if may_be_zero and not np.all(divisor.numpy() if type(divisor) is Array else divisor):
            raise RuntimeError(f"{self.name}: ZeroDivisionError: an integer divisor is zero")


def _lift(x: Tensor | float, like: Tensor) -> Tensor:
    """A saved operand, which may be a number or an integer tensor, as a tensor like `like`."""
    return x.to(like.dtype) if isinstance(x, Tensor) else like.new_full((), x)


def _winner(g: Tensor, loses: Tensor, ties: Tensor) -> Tensor:
    return where(loses, 0, where(ties, g / 2, g))


def _pow_by_base(g: Tensor, a: Any, b: Any) -> Tensor:
    b = _lift(b, g)
    is_flat = (b == 0) & (a == 0)  # 0 * 0^-1 would be NaN
    return g * b * a ** where(is_flat, 1, b - 1)


def _pow_by_exponent(g: Tensor, a: Any, b: Any) -> Tensor:
    a = _lift(a, g)
    a = where((a == 0) & (b >= 0), 1, a)  # 0^b log 0 would be NaN
    return g * a**b * a.log()


def _over_squared_radius(x: Tensor, a: Any, b: Any) -> Tensor:
    """x / (a^2 + b^2), and 0 at the origin."""
    squared = a * a + b * b
    is_origin = squared == 0
    return where(is_origin, 0, x / where(is_origin, 1, squared))


def _logit_loss(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.where(x > 0, 1 - y, -y) * x + np.log1p(np.exp(-np.abs(x)))


def _power(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    if a.dtype.kind == "f":
        return a**b
    return np.where((b < 0) & (np.abs(a) != 1), 0, a ** np.abs(b))


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


_erf: Callable[..., np.ndarray] = np.vectorize(math.erf, otypes=[float])
_GELU_A = math.sqrt(8 / math.pi)
_GELU_B = 0.044715 * math.sqrt(8 / math.pi)


def _gelu_by_x(g: Tensor, x: Tensor) -> Tensor:
    density = (-x * x / 2).exp() / math.sqrt(2 * math.pi)
    return g * ((1 + (x / math.sqrt(2)).erf()) / 2 + x * density)


def _gelu_tanh_by_x(g: Tensor, x: Tensor) -> Tensor:
    s = (x * (_GELU_A + _GELU_B * x * x)).sigmoid()
    return g * (s + x * s * (1 - s) * (_GELU_A + 3 * _GELU_B * x * x))


pow = Elementwise("pow", _power, NUMBERS, a=_pow_by_base, b=_pow_by_exponent)
floor_divide = Division("floor_divide", np.floor_divide, NUMBERS, a=zero, b=zero)
remainder = Division("remainder", np.mod, NUMBERS, a=identity, b=lambda g, a, b: -g * (a // b))
trunc_divide = Elementwise(
    "trunc_divide", lambda a, b: np.trunc(np.divide(a, b)), REAL, is_method=False, a=zero, b=zero
)

square = Elementwise("square", np.square, NUMBERS, x=lambda g, x: g * 2 * x)
cube = Elementwise("cube", lambda x: x**3, NUMBERS, is_method=False, x=lambda g, x: g * 3 * x * x)
pow_half = Elementwise("pow_half", np.sqrt, REAL, is_method=False, x=lambda g, x: g / 2 / x**0.5)
pow_minus_half = Elementwise(
    "pow_minus_half", lambda x: 1 / np.sqrt(x), REAL, is_method=False,
    x=lambda g, x: -g / 2 / (x * x**0.5),
)  # fmt: skip
pow_minus_one = Elementwise(
    "pow_minus_one", np.reciprocal, REAL, is_method=False, x=lambda g, x: -g / x / x
)
# Far faster than `pow`. Like it they save x, so that the result may be written to.
POWERS = {2: square, 3: cube, 0.5: pow_half, -0.5: pow_minus_half, -1: pow_minus_one}

sign = Elementwise("sign", lambda x: 1 * (x > 0) - 1 * (x < 0), NUMBERS, x=zero)
abs = Elementwise("abs", np.abs, NUMBERS, x=lambda g, x: g * x.sign())

floor = Elementwise("floor", np.floor, NUMBERS, x=zero)
ceil = Elementwise("ceil", np.ceil, NUMBERS, x=zero)
round = Elementwise("round", np.round, NUMBERS, x=zero)
trunc = Elementwise("trunc", np.trunc, NUMBERS, x=zero)

expm1 = Elementwise("expm1", np.expm1, REAL, x=lambda g, out: g * (out + 1))
log2 = Elementwise("log2", np.log2, REAL, x=lambda g, x: g / (x * math.log(2)))
log10 = Elementwise("log10", np.log10, REAL, x=lambda g, x: g / (x * math.log(10)))
log1p = Elementwise("log1p", np.log1p, REAL, x=lambda g, x: g / (1 + x))
sqrt = Elementwise("sqrt", np.sqrt, REAL, x=lambda g, out: g / (2 * out))
# sqrt with slope 0 at zero, where the true slope would spread NaN through a norm.
root = Elementwise(
    "root", np.sqrt, REAL, is_method=False,
    x=lambda g, out: where(out == 0, 0, g / (2 * where(out == 0, 1, out))),
)  # fmt: skip
rsqrt = Elementwise("rsqrt", lambda x: 1 / np.sqrt(x), REAL, x=lambda g, out: -g * out**3 / 2)
sin = Elementwise("sin", np.sin, REAL, x=lambda g, x: g * x.cos())
cos = Elementwise("cos", np.cos, REAL, x=lambda g, x: -g * x.sin())
tan = Elementwise("tan", np.tan, REAL, x=lambda g, out: g * (1 + out * out))
asin = Elementwise("asin", np.arcsin, REAL, x=lambda g, x: g / (1 - x * x).sqrt())
acos = Elementwise("acos", np.arccos, REAL, x=lambda g, x: -g / (1 - x * x).sqrt())
atan = Elementwise("atan", np.arctan, REAL, x=lambda g, x: g / (1 + x * x))
atan2 = Elementwise(
    "atan2", np.arctan2, REAL,
    a=lambda g, a, b: _over_squared_radius(g * b, a, b),
    b=lambda g, a, b: _over_squared_radius(-g * a, a, b),
)  # fmt: skip
sinh = Elementwise("sinh", np.sinh, REAL, x=lambda g, x: g * x.cosh())
cosh = Elementwise("cosh", np.cosh, REAL, x=lambda g, x: g * x.sinh())
asinh = Elementwise("asinh", np.arcsinh, REAL, x=lambda g, x: g / (x * x + 1).sqrt())
acosh = Elementwise("acosh", np.arccosh, REAL, x=lambda g, x: g / (x * x - 1).sqrt())
atanh = Elementwise("atanh", np.arctanh, REAL, x=lambda g, x: g / (1 - x * x))
sigmoid = Elementwise("sigmoid", _sigmoid, REAL, x=lambda g, out: g * out * (1 - out))
erf = Elementwise("erf", _erf, REAL, x=lambda g, x: g * (-x * x).exp() * (2 / math.sqrt(math.pi)))
gelu = Elementwise(
    "gelu", lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2, REAL, is_method=False, x=_gelu_by_x
)
gelu_tanh = Elementwise(
    "gelu_tanh", lambda x: x * _sigmoid(x * (_GELU_A + _GELU_B * x * x)), REAL, is_method=False,
    x=_gelu_tanh_by_x,
)  # fmt: skip

silu = Elementwise(
    "silu", lambda x: x * _sigmoid(x), REAL, is_method=False,
    x=lambda g, x: g * x.sigmoid() * (1 + x * (-x).sigmoid()),
)  # fmt: skip
elu = Elementwise(
    "elu", lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)), REAL, is_method=False,
    x=lambda g, x, alpha: where(x > 0, g, g * alpha * x.clamp(max=0).exp()),
    alpha=lambda g, x: g * x.clamp(max=0).expm1(),
)  # fmt: skip
softplus = Elementwise(
    "softplus", lambda x: np.logaddexp(x, 0), REAL, is_method=False, x=lambda g, x: g * x.sigmoid()
)
log_loss = Elementwise(
    "log_loss", lambda p, y: (y - 1) * np.log1p(-p).clip(-100) - y * np.log(p).clip(-100), REAL,
    is_method=False,
    p=lambda g, p, y: g * (p - y) / (p * (1 - p)).clamp(min=1e-12),
    y=lambda g, p: g * ((1 - p).log() - p.log()),
)  # fmt: skip
logit_loss = Elementwise(
    "logit_loss", _logit_loss, REAL, is_method=False,
    x=lambda g, x, y: g * (x.sigmoid() - y),
    y=lambda g, x: -g * x,
)  # fmt: skip
smooth_abs = Elementwise(
    "smooth_abs", lambda x, r: np.where(np.abs(x) < r, x * x / (2 * r), np.abs(x) - r / 2), REAL,
    is_method=False,
    x=lambda g, x, r: g * (x / r).clamp(-1, 1),
    r=lambda g, x, r: -g * (x / r).clamp(-1, 1) ** 2 / 2,
)  # fmt: skip
rescale = Elementwise(
    "rescale", lambda x, centre, scale, shift: (x - centre) * scale + shift, REAL, is_method=False,
    x=lambda g, scale: g * scale,
    centre=lambda g, scale: -g * scale,
    scale=lambda g, x, centre: g * (x - centre),
    shift=identity,
)  # fmt: skip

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

# x where `mask` holds, and elsewhere slope * x. The mask takes a quarter of the room that x would.
leak: Elementwise = Elementwise(
    "leak", lambda mask, x, slope: np.where(mask, x, slope * x), NUMBERS, is_method=False,
    mask=None,
    x=lambda g, mask, slope: leak(mask, g, slope),
    slope=lambda g, mask, x: where(mask, 0, g * x),
)  # fmt: skip

# `clamp`, with the gradient at a limit going to that limit.
hardtanh = Elementwise(
    "hardtanh", lambda x, low, high: np.where(x <= low, low, np.where(x >= high, high, x)), NUMBERS,
    is_method=False,
    x=lambda g, x, low, high: where((x <= low) | (x >= high), 0, g),
    low=lambda g, x, low: where(x <= low, g, 0),
    high=lambda g, x, low, high: where((x > low) & (x >= high), g, 0),
)  # fmt: skip

# The methods of these three are written by hand, in pointwise.py.
lerp = Elementwise(
    "lerp", lambda a, b, t: np.where(t < 0.5, a + t * (b - a), b - (1 - t) * (b - a)), REAL,
    is_method=False,
    a=lambda g, t: g * (1 - t),
    b=lambda g, t: g * t,
    t=lambda g, a, b: g * (b - a),
)  # fmt: skip
clamp = Elementwise(
    "clamp", lambda x, low, high: np.minimum(np.maximum(x, low), high), NUMBERS, is_method=False,
    x=lambda g, x, low, high: where((x >= low) & (x <= high), g, 0),
    low=lambda g, x, low, high: where((x < low) & (low < high), g, 0),
    high=lambda g, x, low, high: where((x > high) | (high < low), g, 0),
)  # fmt: skip
where: Elementwise = Elementwise(
    "where", np.where, ANY, is_method=False,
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
