"""Functions of each element, or of each pair."""

import math
from typing import Any

from ...core import Tensor, dtypes, tensors
from ...ops.creation import as_tensor
from ...ops.pointwise import invert, where
from ...ops.widening import rounded_once

# Stirling's series is exact to float64 from about 15 on, with these terms in 1/x, 1/x^3, ...
STIRLING_FROM = 15
STIRLING_TERMS = 1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188


def _real(x: Tensor) -> Tensor:
    return x if x.is_floating_point() else x * 1.0


def clamp_min(input: Tensor, min: Any) -> Tensor:
    return input.clamp(min=min)


def clamp_max(input: Tensor, max: Any) -> Tensor:
    return input.clamp(max=max)


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    return input + value * tensor1 * tensor2


def addcdiv(input: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    return input + value * tensor1 / tensor2


def rsub(input: Tensor, other: Any, *, alpha: float = 1) -> Tensor:
    return other - alpha * input


def fmod(input: Tensor, other: Any) -> Tensor:
    """The remainder with the sign of the input, as in C."""
    sign = where(input < 0, -1, 1).to(input.dtype)
    return sign * (sign * input % abs(other))


def frac(input: Tensor) -> Tensor:
    return input - input.trunc()


def exp2(input: Tensor) -> Tensor:
    return 2.0**input


def deg2rad(input: Tensor) -> Tensor:
    return input * (math.pi / 180)


def rad2deg(input: Tensor) -> Tensor:
    return input * (180 / math.pi)


def logit(input: Tensor, eps: float | None = None) -> Tensor:
    p = _real(input) if eps is None else _real(input).clamp(eps, 1 - eps)
    return (p / (1 - p)).log()


def xlogy(input: Any, other: Any) -> Tensor:
    """input * log(other), which is 0 where the input is."""
    if not isinstance(other, Tensor):
        other = _real(input).new_full((), other)
    is_lost = (other <= 0) | (other == math.inf)
    return input * where(is_lost & (input == 0), 1, other).log()


def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    top = input.maximum(other).detach()
    top = where(top.isfinite(), top, 0)
    return ((input - top).exp() + (other - top).exp()).log() + top


def hypot(input: Tensor, other: Tensor) -> Tensor:
    """Scaled first, as the squares might overflow."""
    tensors("hypot", other)
    size = input.abs().maximum(other.abs()).detach()
    size = where((size > 0) & size.isfinite(), size, 1)
    return size * ((input / size) ** 2 + (other / size) ** 2).sqrt()


def fmax(input: Tensor, other: Tensor) -> Tensor:
    tensors("fmax", other)
    return where((input >= other) | other.isnan(), input, other)


def fmin(input: Tensor, other: Tensor) -> Tensor:
    tensors("fmin", other)
    return where((input <= other) | other.isnan(), input, other)


def heaviside(input: Tensor, values: Tensor) -> Tensor:
    return where(input == 0, values, (input > 0).to(input.dtype))


def bitwise_not(input: Tensor) -> Tensor:
    return invert(input)


def isposinf(input: Tensor) -> Tensor:
    return input == math.inf


def isneginf(input: Tensor) -> Tensor:
    return input == -math.inf


def isin(elements: Any, test_elements: Any, *, invert: bool = False) -> Tensor:
    like = elements if isinstance(elements, Tensor) else test_elements
    elements, tests = (as_tensor(x, device=like.device) for x in (elements, test_elements))
    return (elements.unsqueeze(-1) == tests.flatten()).any(-1) != invert


@rounded_once
def lgamma(input: Tensor) -> Tensor:
    """log |gamma(x)|: Stirling's series further up, and back by gamma(x + 1) = x gamma(x)."""
    dtype = _real(input).dtype
    x = input.to(dtypes.float64 if input.device.has_float64 else dtype)  # large terms cancel
    is_negative = x < 0
    z = where(is_negative, 1 - x, x)
    far = z + STIRLING_FROM
    series = sum(term / far ** (2 * i + 1) for i, term in enumerate(STIRLING_TERMS))
    result = (far - 0.5) * far.log() - far + math.log(math.tau) / 2 + series
    result = result - sum((z + i).log() for i in range(STIRLING_FROM))
    # Euler's reflection: gamma(x) gamma(1 - x) = pi / sin(pi x).
    sine = (math.pi * where(is_negative, x % 1, 0.5)).sin()
    result = where(is_negative, math.log(math.pi) - sine.log() - result, result)
    return where(x.isinf(), math.inf, result).to(dtype)


METHODS: list[Any] = [
    addcdiv,
    addcmul,
    bitwise_not,
    clamp_max,
    clamp_min,
    deg2rad,
    exp2,
    fmod,
    frac,
]
METHODS += [heaviside, isneginf, isposinf, lgamma, logaddexp, logit, rad2deg, xlogy]
METHODS += [fmax, fmin, hypot]
FUNCTIONS: list[Any] = [isin, rsub]
