"""Elementwise functions that are a line or two on top of the table in elementary.py."""

import math
from typing import Any

from ..core import Elementwise, Tensor, as_number, dtypes, elementwise, tensors
from ..narrow_dtypes import uint8
from . import elementary as ew
from . import inplace
from .limits import finfo
from .widening import rounded_once


def _wide(x: Any) -> Any:
    """A tensor of 16-bit floats as float32, for a step on the way that might not fit them."""
    return x._cast(x.dtype.wide) if isinstance(x, Tensor) and x.is_floating_point() else x


@rounded_once
def _add_scaled(x: Tensor, op: Elementwise, other: Any, alpha: float) -> Tensor:
    return op(x, other * alpha)


def add(x: Tensor, other: Any, *older: Tensor, alpha: float = 1) -> Tensor:
    """x + alpha * other. The `older` way to write it is x.add(alpha, other)."""
    if older:
        return add(x, *older, alpha=other)
    if alpha == 1:
        return elementwise.add(x, other)
    return _add_scaled(x, elementwise.add, other, alpha)


def add_(x: Tensor, other: Any, *older: Tensor, alpha: float = 1) -> Tensor:
    """`add`, in place."""
    if older:
        return add_(x, *older, alpha=other)
    return inplace.apply(elementwise.add, x, x, other if alpha == 1 else _wide(other) * alpha)


def sub(x: Tensor, other: Any, *older: Tensor, alpha: float = 1) -> Tensor:
    """x - alpha * other."""
    if older:
        return sub(x, *older, alpha=other)
    if alpha == 1:
        return elementwise.sub(x, other)
    return _add_scaled(x, elementwise.sub, other, alpha)


def sub_(x: Tensor, other: Any, *older: Tensor, alpha: float = 1) -> Tensor:
    """`sub`, in place."""
    if older:
        return sub_(x, *older, alpha=other)
    return inplace.apply(elementwise.sub, x, x, other if alpha == 1 else _wide(other) * alpha)


def is_equal_to(x: Tensor, other: Any) -> Any:
    return NotImplemented if other is None or isinstance(other, str) else ew.eq(x, other)


def differs_from(x: Tensor, other: Any) -> Any:
    return NotImplemented if other is None or isinstance(other, str) else ew.ne(x, other)


def _power(x: Any, exponent: Any) -> tuple[Any, ...]:
    """The operation for x ** exponent, and its operands."""
    if isinstance(x, Tensor) and isinstance(exponent, (int, float)):
        if x.dtype.is_floating_point and exponent in ew.POWERS:
            return ew.POWERS[exponent], x
        if not x.dtype.is_floating_point and isinstance(exponent, int) and exponent < 0:
            raise RuntimeError(f"pow: integers cannot be raised to the negative power {exponent}")
    return ew.pow, x, exponent


def pow(input: Any, exponent: Any) -> Tensor:
    """input ** exponent. Either may be a number."""
    op, *operands = _power(input, exponent)
    return op(*operands)


def pow_(x: Tensor, exponent: Any) -> Tensor:
    """`pow`, in place."""
    op, *operands = _power(x, exponent)
    return inplace.apply(op, x, *operands)


def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """`input` where `condition` holds, else `other`. Given neither, the indices where it holds."""
    if input is None and other is None:
        return condition.nonzero(as_tuple=True)
    if isinstance(condition, Tensor) and condition.dtype is uint8:
        condition = condition.bool()
    _check_fits(input, other)
    _check_fits(other, input)
    return ew.where(_mask("where", condition), input, other)


def where_else(x: Tensor, condition: Tensor, other: Any) -> Tensor:
    """`x` where `condition` holds, else `other`."""
    return where(condition, x, other)


def masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    """`x`, with `value` where `mask` holds."""
    return ew.where(_mask("masked_fill", mask), _as_type_of(x, value), x)


def masked_fill_(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    """`masked_fill`, in place."""
    return inplace.apply(ew.where, x, _mask("masked_fill_", mask), _as_type_of(x, value), x)


def clamp(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """`x`, kept between `min` and `max`. Either may be left out."""
    op, *operands = _limited(x, min, max)
    return op(*operands)


def clamp_(x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """`clamp`, in place."""
    op, *operands = _limited(x, min, max)
    return inplace.apply(op, x, *operands)


def invert(x: Tensor) -> Tensor:
    return ew.bitwise_xor(x, True if x.dtype is dtypes.boolean else -1)


def isnan(x: Tensor) -> Tensor:
    """Where the elements are NaN."""
    return x != x


def isfinite(x: Tensor) -> Tensor:
    """Where the elements are neither infinite nor NaN."""
    return x * 0 == 0


def isinf(x: Tensor) -> Tensor:
    """Where the elements are infinite."""
    return ~isfinite(x) & ~isnan(x)


def nan_to_num(x: Tensor, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> Tensor:
    """`x` with finite numbers in place of the others: by default 0 and the dtype's extremes."""
    most = finfo(x.dtype).max if x.is_floating_point() else 0
    out = masked_fill(x, isnan(x), nan)
    out = masked_fill(out, x == math.inf, most if posinf is None else posinf)
    return masked_fill(out, x == -math.inf, -most if neginf is None else neginf)


def logical_not(x: Tensor) -> Tensor:
    """Where `x` is zero."""
    return x == 0


def logical_and(x: Tensor, other: Tensor) -> Tensor:
    """Where neither is zero."""
    tensors("logical_and", other)
    return x.bool() & other.bool()


def logical_or(x: Tensor, other: Tensor) -> Tensor:
    """Where at least one is not zero."""
    tensors("logical_or", other)
    return x.bool() | other.bool()


def logical_xor(x: Tensor, other: Tensor) -> Tensor:
    """Where exactly one is zero."""
    tensors("logical_xor", other)
    return x.bool() ^ other.bool()


def div(x: Tensor, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    """x / other, or that rounded by "floor" or "trunc"."""
    if rounding_mode not in (None, "floor", "trunc"):
        raise RuntimeError(f"div: rounding_mode is 'floor', 'trunc' or None, got {rounding_mode!r}")
    if rounding_mode == "trunc":
        if _is_float(x) or _is_float(other):
            return ew.trunc_divide(x, other)
        down = x // other
        return down + ((down < 0) & (x % other != 0))  # one too low if negative and inexact
    return x // other if rounding_mode else x / other


def div_(x: Tensor, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    """`div`, in place."""
    if rounding_mode is None:
        return inplace.apply(elementwise.div, x, x, other)
    quotient = div(x.clone(), other, rounding_mode=rounding_mode)
    if quotient.dtype.kind > x.dtype.kind:
        raise RuntimeError(f"div_: a {quotient.dtype.name} result does not fit in {x.dtype.name}")
    return x.copy_(quotient)


def round(x: Tensor, *, decimals: int = 0) -> Tensor:
    """The nearest number with so many decimals. A half goes to the even side."""
    return _round_to(x, 10.0**decimals) if decimals else ew.round(x)


@rounded_once
def _round_to(x: Tensor, parts: float) -> Tensor:
    return ew.round(x * parts) / parts


def reciprocal(x: Tensor) -> Tensor:
    """1 / x."""
    return 1 / x


def lerp(x: Tensor, end: Tensor, weight: Any) -> Tensor:
    """x + weight * (end - x)."""
    return ew.lerp(x, end, weight)


def lerp_(x: Tensor, end: Tensor, weight: Any) -> Tensor:
    """`lerp`, in place."""
    return inplace.apply(ew.lerp, x, x, end, weight)


def addcmul_(x: Tensor, tensor1: Any, tensor2: Tensor, *older: Tensor, value: float = 1) -> Tensor:
    """Add value * tensor1 * tensor2, in place. The `older` way puts the value first."""
    if older:
        return addcmul_(x, tensor2, *older, value=tensor1)
    return x.add_(value * _wide(tensor1) * tensor2)


def addcdiv_(x: Tensor, tensor1: Any, tensor2: Tensor, *older: Tensor, value: float = 1) -> Tensor:
    """Add value * tensor1 / tensor2, in place. The `older` way puts the value first."""
    if older:
        return addcdiv_(x, tensor2, *older, value=tensor1)
    return x.add_(value * _wide(tensor1) / tensor2)


def equal(x: Tensor, other: Tensor) -> bool:
    """Whether shapes and elements are the same."""
    tensors("equal", other)
    return x.shape == other.shape and bool((x == other).all())


def allclose(
    x: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(x, other, rtol, atol, equal_nan).all())


def isclose(
    x: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where |x - other| <= atol + rtol |other|."""
    tensors("isclose", other)
    if rtol < 0 or atol < 0:
        raise RuntimeError(f"isclose: rtol and atol must be at least 0, got {rtol} and {atol}")
    x = x.detach()._cast(x.dtype.wide) * 1  # booleans become numbers, and bytes cannot wrap around
    other = other.detach()._cast(other.dtype.wide) * 1
    close = (x == other) | (((x - other).abs() <= atol + rtol * other.abs()) & isfinite(other))
    return close | (isnan(x) & isnan(other)) if equal_nan else close


def _is_float(x: Any) -> bool:
    return x.dtype.is_floating_point if isinstance(x, Tensor) else isinstance(x, float)


def _mask(name: str, mask: Tensor) -> Tensor:
    tensors(name, mask)
    if mask.dtype is not dtypes.boolean:
        raise RuntimeError(f"{name}: the mask must be bool, got {mask.dtype.name}")
    return mask


def _as_type_of(x: Tensor, value: Any) -> Any:
    if isinstance(value, Tensor) and not value._array.shape:
        return value.to(x.dtype)
    return x.dtype.number(as_number("masked_fill", value))


def _check_fits(number: Any, x: Any) -> None:
    """Raise if `number` is an integer that would wrap around among the elements of `x`."""
    if type(number) is int and isinstance(x, Tensor) and x.dtype.kind == dtypes.INTEGER:
        x.dtype.number(number)


def _limited(x: Tensor, low: Any, high: Any) -> tuple[Any, ...]:
    """The operation for clamp, and its operands. For floats, a missing limit is infinite."""
    if low is None and high is None:
        raise RuntimeError("clamp: give min, max or both")
    _check_fits(low, x)
    _check_fits(high, x)
    if not x.is_floating_point() and (low is None or high is None):
        return (ew.minimum, x, high) if low is None else (ew.maximum, x, low)
    return ew.clamp, x, -math.inf if low is None else low, math.inf if high is None else high
