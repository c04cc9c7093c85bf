"""What a device must be able to do. Everything else in minigrad is composed from this list."""

from __future__ import annotations

import contextlib
import mmap
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .dtypes import DType
from .layout import Shape
from .pool import Driver, Pool

if TYPE_CHECKING:
    from .array import Array, Operand


@dataclass(frozen=True, eq=False)
class Formula:
    """What to compute at each element, said once for each kind of device."""

    name: str
    c: str  # statements that read x0, x1, ... and set y0, y1, ...
    numpy: Any = None  # the same on NumPy arrays, if there is such a function
    source: str = ""  # the file in cl_kernels/ that has the C functions which it calls
    updates: bool = False  # whether y0, y1, ... are read first. NumPy gets them before x0


class FastPath:
    """A device's own kernels for an operation that could also be composed (ops/fused.py)."""

    forward: Callable[..., Any]
    gradients: Callable[..., Sequence[Array | None]]
    adds_into: Sequence[int] = ()  # inputs whose gradients so far it is given, as `totals`


class Device(Driver):
    """A place where tensors live. `str(device)` is its name, such as "opencl:0" or "numpy"."""

    type: str
    has_float64 = True

    def __init__(self, name: str, description: str) -> None:
        self.name, self.description, self.pool = name, description, Pool(self)

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def upload(self, out: Array, data: np.ndarray) -> None:
        """Copy dense host data into a dense array."""

    @abstractmethod
    def download(self, out: np.ndarray, x: Array) -> None:
        """Copy a dense array to the host."""

    @abstractmethod
    def count(self, out: Array, first: int, step: int) -> None:
        """out[i] = first + i * step."""

    @abstractmethod
    def map(self, f: Formula, dtype: DType, outs: Sequence[Array], xs: Sequence[Operand]) -> None:
        """Apply `f` in `dtype` at each element. Inputs are numbers or arrays that broadcast."""

    @abstractmethod
    def can_map(self, f: Formula, arrays: int, numbers: int) -> bool:
        """Whether `map` can run `f`, with so many arguments in all."""

    @abstractmethod
    def reduce(
        self, f: Formula, zero: Any, out: Array, x: Array, sizes: Shape, over: int, adds: bool
    ) -> None:
        """See a dense array as (outer, n, inner) `sizes`, and fold the middle one with `f`.

        `zero` is what `f` starts from. The result is divided by `over`, which makes a sum a mean.
        Or a sum `adds` to what is in `out`.
        """

    @abstractmethod
    def contract(self, spec: str, out: Array, a: Array, b: Array, plus: Array | None) -> None:
        """out = einsum(spec, a, b) + plus: a matrix product whose axes may span many dimensions."""

    @abstractmethod
    def take(self, out: Array, x: Array, rows: Array, lead: int) -> None:
        """out[i] = x[rows[i]], counting rows through the first `lead` dimensions of `x`."""

    @abstractmethod
    def put(self, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
        """x[rows[i]] = values[i], or +=, in order of i."""

    def fast_path(self, name: str, *values: Any, **settings: Any) -> FastPath | None:
        """Kernels for this call of the operation `name`, or None to have it composed."""
        return None


MAPPED = 1 << 17  # from this many bytes on, a segment in host memory is worth a mapping of its own


def host_memory(size: int) -> np.ndarray:
    """Bytes straight from the operating system. Unlike malloc's, they go back when dropped."""
    try:
        private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
        memory = mmap.mmap(-1, size, **private)
    except OSError as error:
        raise MemoryError from error
    with contextlib.suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)  # where there are large pages, they spare the TLB
    return np.frombuffer(memory, np.uint8)
