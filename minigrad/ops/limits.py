"""Questions about dtypes: their range, their precision, and what two of them promote to."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from ..core import DType, Tensor, as_number, dtypes

# A float is a sign, an exponent and a fraction. These are the bits of the fraction.
FRACTION_BITS = {"bfloat16": 7, "float16": 10, "float32": 23, "float64": 52}


def promote_types(type1: DType, type2: DType) -> DType:
    """The dtype of the sum of two tensors of these dtypes."""
    return dtypes.promote([(dtypes.checked(each), 1) for each in (type1, type2)])


def result_type(tensor: Any, other: Any) -> DType:
    """The dtype of `tensor + other`. Either may be a number."""
    return dtypes.promote([_as_operand(tensor), _as_operand(other)])


def _as_operand(x: Any) -> tuple[DType, int]:
    if isinstance(x, Tensor):
        return x.dtype, x.ndim
    return dtypes.OF_PYTHON[type(as_number("result_type", x))], -1


def _described(facts: Any) -> str:
    values = {each.name: getattr(facts, each.name) for each in fields(facts) if each.repr}
    texts = [f"{name}={x}" if name == "dtype" else f"{name}={x:g}" for name, x in values.items()]
    return f"{type(facts).__name__}({', '.join(texts)})"


@dataclass(init=False, repr=False)
class finfo:
    """The `eps`, `min`, `max`, `tiny`, `resolution` and `bits` of a floating dtype."""

    resolution: float  # the power of ten down to which its decimal digits can be trusted
    min: float
    max: float
    eps: float  # from 1 to the next number
    smallest_normal: float
    tiny: float
    bits: int = field(repr=False)
    dtype: str
    __repr__ = _described

    def __init__(self, dtype: Any = None) -> None:
        dtype = dtypes.checked(dtype or dtypes.OF_PYTHON[float])
        if not dtype.is_floating_point:
            raise TypeError(f"finfo: expected a floating dtype, got {dtype.name}; use iinfo")
        self.dtype = dtype.name
        self.bits = 8 * dtype.itemsize
        fraction_bits = FRACTION_BITS[dtype.name]
        exponent_bits = self.bits - 1 - fraction_bits
        highest_exponent = 2 ** (exponent_bits - 1) - 1
        self.eps = 2.0**-fraction_bits
        self.max = (2 - self.eps) * 2.0**highest_exponent
        self.min = -self.max
        self.tiny = self.smallest_normal = 2.0 ** (1 - highest_exponent)
        self.resolution = 10.0 ** math.ceil(math.log10(self.eps))


@dataclass(init=False, repr=False)
class iinfo:
    """The `min`, `max` and `bits` of an integer dtype."""

    min: int
    max: int
    bits: int = field(repr=False)
    dtype: str
    __repr__ = _described

    def __init__(self, dtype: Any) -> None:
        dtype = dtypes.checked(dtype)
        if dtype.kind != dtypes.INTEGER:
            raise TypeError(f"iinfo: expected an integer dtype, got {dtype.name}")
        limits = np.iinfo(dtype.numpy)
        self.min = limits.min
        self.max = limits.max
        self.bits = limits.bits
        self.dtype = dtype.name
