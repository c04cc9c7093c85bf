"""The five element types, and PyTorch's rule for the type of a mixed result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

BOOLEAN, INTEGER, FLOATING = range(3)  # the kinds, in order of promotion


class DType:
    """The type of a tensor's elements."""

    def __init__(self, name: str, c: str, kind: int) -> None:
        self.name, self.c, self.kind = name, c, kind
        self.numpy = np.dtype(name)
        self.itemsize = self.numpy.itemsize
        self.is_floating_point = kind == FLOATING
        self.number: Any = (bool, self._integer, float)[kind]  # converts to what this type holds

    def _integer(self, value: Any) -> int:
        if not self.holds(value):
            raise RuntimeError(f"{value} does not fit in {self.name}")
        return int(value)

    def holds(self, *integers: int) -> bool:
        limit = 1 << (8 * self.itemsize - 1)
        return -limit <= min(integers) and max(integers) < limit

    def __reduce__(self) -> tuple[Any, ...]:
        return from_numpy, (self.numpy,)  # there is one object for each type, also after pickling

    def __repr__(self) -> str:
        return f"minigrad.{self.name}"


boolean = DType("bool", "uchar", BOOLEAN)
int32 = DType("int32", "int", INTEGER)
int64 = DType("int64", "long", INTEGER)
float32 = DType("float32", "float", FLOATING)
float64 = DType("float64", "double", FLOATING)

OF_PYTHON = {bool: boolean, int: int64, float: float32}  # set_default_dtype changes the last


def from_numpy(dtype: np.dtype[Any]) -> DType:
    """The type for NumPy data. Narrow integers widen to int64, and float16 to float32."""
    if dtype.kind == "f":
        return float32 if dtype.itemsize <= 4 else float64
    if dtype.kind in "iu":
        return int32 if (dtype.kind, dtype.itemsize) == ("i", 4) else int64
    if dtype.kind == "b":
        return boolean
    raise TypeError(f"a tensor holds real numbers or booleans, not {dtype}")


def checked(dtype: Any) -> DType:
    """A user's `dtype=` argument. As in PyTorch, `float`, `int` and `bool` will do."""
    if isinstance(dtype, DType):
        return dtype
    if dtype in (bool, int, float):
        return float64 if dtype is float else OF_PYTHON[dtype]
    raise TypeError(f"dtype must be a minigrad dtype such as minigrad.float32, got {dtype!r}")


def promote(operands: Iterable[tuple[DType, int]]) -> DType:
    """The result type for (dtype, number of dimensions) pairs; a Python number has -1.

    The highest kind wins. Within a kind, a tensor with dimensions beats a 0-d one, which beats a
    Python number. Only then does width count: so `float32 tensor * 0.1` stays float32.
    """
    return max(operands, key=lambda pair: (pair[0].kind, min(pair[1], 1), pair[0].itemsize))[0]
