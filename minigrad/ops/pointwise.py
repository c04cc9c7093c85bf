"""Elementwise functions that are a line or two on top of the table in elementwise.py."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from ..backend import dtypes
from ..variable import Variable
from . import elementwise as ew
from . import inplace
from .arguments import tensors
from .op import as_number

if TYPE_CHECKING:
    from ..tensor import Tensor


def _power(x: Any, exponent: Any) -> tuple[Any, ...]:
    """The operation for x ** exponent, and its operands. Multiplying is far faster than pow."""
    if isinstance(x, Variable) and isinstance(exponent, (int, float)):
        is_float = x.dtype.is_floating_point  # type: ignore[attr-defined]
        if not is_float and isinstance(exponent, int) and exponent < 0:
            raise RuntimeError(f"pow: integers cannot be raised to the negative power {exponent}")
        if is_float and exponent in (2, 3):
            return ew.square if exponent == 2 else ew.cube, x
    return ew.pow, x, exponent


def pow(input: Any, exponent: Any) -> Tensor:
    """input ** exponent. Either may be a number."""
    op, *operands = _power(input, exponent)
    return op(*operands)


def pow_(x: Tensor, exponent: Any) -> Tensor:
    op, *operands = _power(x, exponent)
    return inplace.apply(op, x, *operands)


def where(condition: Tensor, input: Any, other: Any) -> Tensor:
    """`input` where `condition` holds, else `other`."""
    return ew.where(_mask("where", condition), input, other)


def masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    """`x`, with `value` where `mask` holds."""
    return ew.where(_mask("masked_fill", mask), _as_type_of(x, value), x)


def masked_fill_(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    return inplace.apply(ew.where, x, _mask("masked_fill_", mask), _as_type_of(x, value), x)


def clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """`x`, kept between `min` and `max`. Either may be left out."""
    return ew.clamp(x, *_limits(x, min, max))


def clamp_(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    return inplace.apply(ew.clamp, x, x, *_limits(x, min, max))


def invert(x: Tensor) -> Tensor:
    return ew.bitwise_xor(x, True if x.dtype is dtypes.boolean else -1)


def isnan(x: Tensor) -> Tensor:
    return x != x


def isfinite(x: Tensor) -> Tensor:
    return x * 0 == 0


def equal(x: Tensor, other: Tensor) -> bool:
    """Whether shapes and elements are the same."""
    tensors("equal", other)
    return x.shape == other.shape and bool((x == other).all())


def allclose(
    x: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether |x - other| <= atol + rtol |other| everywhere."""
    tensors("allclose", other)
    x, other = x.detach() * 1, other.detach() * 1  # booleans become numbers
    close = (x == other) | (((x - other).abs() <= atol + rtol * other.abs()) & isfinite(other))
    return bool((close | (isnan(x) & isnan(other)) if equal_nan else close).all())


def _mask(name: str, mask: Tensor) -> Tensor:
    tensors(name, mask)
    if mask.dtype is not dtypes.boolean:
        raise RuntimeError(f"{name}: the mask must be bool, got {mask.dtype.name}")
    return mask


def _as_type_of(x: Tensor, value: Any) -> Any:
    if isinstance(value, Variable) and not value._array.shape:
        return value.to(x.dtype)  # type: ignore[attr-defined]
    return x.dtype.number(as_number("masked_fill", value))


def _limits(x: Tensor, low: Any, high: Any) -> tuple[Any, Any]:
    """A missing limit is one that x can never pass."""
    if low is None and high is None:
        raise RuntimeError("clamp: give min, max or both")
    if x.is_floating_point():
        return -math.inf if low is None else low, math.inf if high is None else high
    if low is None:
        return ew.minimum(x, high), high
    return low, ew.maximum(x, low) if high is None else high
