"""What a device must be able to do. Everything else in minigrad is composed from this list."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from ..pool import Block, Pool
from .dtypes import DType
from .layout import Shape

if TYPE_CHECKING:
    from .array import Array


@dataclass(frozen=True, eq=False)
class Formula:
    """What to compute at each element, said once for each kind of device."""

    name: str
    c: str  # statements that read x0, x1, ... and set y0, y1, ...
    numpy: Any  # the same on NumPy arrays, if that device ever runs it


class Device(ABC):
    """A place where tensors live. `str(device)` is its name, such as "opencl:0" or "numpy"."""

    type: str
    has_float64 = True

    def __init__(self, name: str, description: str) -> None:
        self.name, self.description = name, description
        self.pool = Pool(self.new_segment, self.spoil)
        # Each listener is told the name, the arguments and the seconds of every launch.
        self.listeners: list[Callable[[str, Sequence[Any], float], None]] = []

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return resolve_name("minigrad:device"), (
            self.name,
        )  # so a model that notes it can be copied

    @abstractmethod
    def new_segment(self, size: int) -> Any:
        """A buffer of `size` bytes from the driver. Raises MemoryError if there is none."""

    @abstractmethod
    def spoil(self, block: Block) -> None:
        """Set every bit of a block, which reads as NaN."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait until everything launched so far is done."""

    @abstractmethod
    def upload(self, out: Array, data: np.ndarray) -> None:
        """Copy dense host data into a dense array."""

    @abstractmethod
    def download(self, out: np.ndarray, x: Array) -> None:
        """Copy a dense array to the host."""

    @abstractmethod
    def map(self, f: Formula, dtype: DType, outs: Sequence[Array], inputs: Sequence[Any]) -> None:
        """Apply `f` in `dtype` at each element. Inputs are numbers or arrays that broadcast."""

    @abstractmethod
    def reduce(self, f: Formula, identity: Any, out: Array, x: Array, sizes: Shape) -> None:
        """See a dense array as (outer, n, inner) `sizes`, and fold the middle one with `f`."""

    @abstractmethod
    def contract(self, spec: str, out: Array, a: Array, b: Array, plus: Array | None) -> None:
        """out = einsum(spec, a, b) + plus: a matrix product whose axes may span many dimensions."""

    @abstractmethod
    def take(self, out: Array, x: Array, rows: Array, lead: int) -> None:
        """out[i] = x[rows[i]], counting rows through the first `lead` dimensions of `x`."""

    @abstractmethod
    def put(self, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
        """x[rows[i]] = values[i], or +=, in order of i."""

    @abstractmethod
    def coin_flips(self, out: Array, seed: int, threshold: int) -> None:
        """out[i] = whether a 32-bit hash of (seed, i) is at least `threshold`."""
