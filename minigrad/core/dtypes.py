"""The types of a tensor's elements, and PyTorch's rule for the type of a mixed result."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from .context import process

BOOLEAN, INTEGER, FLOATING = range(3)  # the kinds, in order of promotion

BY_NAME: dict[str, DType] = {}


@dataclass(eq=False)
class DType:
    """The type of a tensor's elements."""

    name: str
    kind: int
    c: str  # the C type in which an element is stored
    real: str  # and the one in which it is computed
    load: str = "{array}[{at}]"  # how a kernel gets from the one to the other
    store: str = "{array}[{at}] = {value}"  # and back
    numpy_name: str = ""  # if NumPy has no such type, the one that its bytes go under

    def __post_init__(self) -> None:
        self.numpy = self.stored = np.dtype(self.numpy_name or self.name)
        self.itemsize = self.stored.itemsize
        self.is_floating_point = self.kind == FLOATING
        self.wide = self.with_rival = self  # except in minigrad/narrow_dtypes.py
        BY_NAME[self.name] = self

    def encode(self, data: np.ndarray) -> np.ndarray:
        """Values as they are stored. `decode` goes back."""
        if data.dtype == bool:
            data = data.view(np.uint8) != 0  # NumPy takes any byte but 0 for True
        return np.asarray(data, self.numpy, order="C")

    def decode(self, stored: np.ndarray) -> np.ndarray:
        return stored

    def number(self, value: Any) -> Any:
        """`value` as a Python number of this kind."""
        if self.kind == FLOATING:
            return float(value)
        if self.kind == BOOLEAN:
            return bool(value)
        if not self.holds(value):
            raise RuntimeError(f"{value} does not fit in {self.name}")
        return int(value)

    def holds(self, integer: int) -> bool:
        limit = 2 ** (8 * self.itemsize - 1)
        return -limit <= integer < limit

    def __repr__(self) -> str:
        library = "torch" if process.as_pytorch else "minigrad"
        return f"{library}.{self.name}"


boolean = DType(
    "bool", BOOLEAN, "uchar", "int", "{array}[{at}] != 0", "{array}[{at}] = {value} != 0"
)
int32 = DType("int32", INTEGER, "int", "int")
int64 = DType("int64", INTEGER, "long", "long")
float32 = DType("float32", FLOATING, "float", "float")
float64 = DType("float64", FLOATING, "double", "double")

OF_PYTHON = {bool: boolean, int: int64, float: float32}  # set_default_dtype changes the last


def from_numpy(dtype: np.dtype) -> DType:
    """The type for NumPy data. One that minigrad lacks, such as uint16, gets a wide one."""
    if dtype.kind not in "biuf":
        raise TypeError(f"a tensor holds real numbers or booleans, not {dtype}")
    wide = float64 if dtype.kind == "f" else int64
    return BY_NAME.get(dtype.name, wide)


def checked(dtype: Any) -> DType:
    """A user's `dtype=` argument. As in PyTorch, `float`, `int` and `bool` will do."""
    if isinstance(dtype, DType):
        return dtype
    if dtype is float:
        return float64
    if dtype in (bool, int):
        return OF_PYTHON[dtype]
    raise TypeError(f"dtype must be a minigrad dtype such as minigrad.float32, got {dtype!r}")


def promote(operands: Collection[tuple[DType, int]]) -> DType:
    """The result type for (dtype, number of dimensions) pairs; a Python number has -1.

    The highest kind wins. Within a kind, a tensor with dimensions beats a 0-d one, which beats a
    Python number. Only then does width count: so `float32 tensor * 0.1` stays float32.
    """

    def rank(operand: tuple[DType, int]) -> tuple[int, ...]:
        dtype, ndim = operand
        return dtype.kind, min(ndim, 1), dtype.itemsize

    best = max(map(rank, operands))
    winner, *rivals = {operand[0] for operand in operands if rank(operand) == best}
    return winner.with_rival if rivals else winner
