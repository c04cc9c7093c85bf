"""A device is a place where tensors live, and computes on them.

Every operation in minigrad is composed from a few primitives. opencl.py has them on plain kernels,
its subclass in minigrad/opencl/ on tuned ones, and minigrad/reference.py on NumPy. Whatever writes
to an array gives its storage a new version.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .allocator import Allocator


@dataclass(frozen=True, eq=False)
class Formula:
    """What to compute at each element, said once for each kind of device."""

    name: str
    c: str  # statements that read x0, x1, ... and set y0, y1, ...
    numpy: Any = None  # the same on NumPy arrays, if there is such a function
    source: str = ""  # the file in cl_kernels/ that has the C functions which it calls
    updates: bool = False  # whether y0, y1, ... are read first. NumPy gets them before x0


class Device:
    """A place where tensors live. `str(device)` is its name, such as "opencl:0" or "numpy"."""

    type: str
    has_float64 = True
    storage_class: Any = None  # a subclass of Storage, if the device keeps notes on each
    finder: Callable[[Any], Device] | None = None  # the library hands in one that knows them all

    # The primitives. OpenCLDevice says what each does.
    upload: Any
    download: Any
    map: Any
    reduce: Any
    contract: Any

    # The library asks more of its devices: see minigrad/opencl/runtime.py and plain.py.
    count: Any
    take: Any
    put: Any
    can_map: Any
    synchronize: Any
    is_host: bool
    host_bytes: Any
    viewers: Any

    def __init__(self, name: str, description: str, allocator: Callable[..., Any] = Allocator):
        self.name = name
        self.description = description
        self.pool = allocator(self)

    def __repr__(self) -> str:
        return self.name

    def fast_path(self, name: str, *values: Any, **settings: Any) -> Any:
        """For the library: kernels that do a composite such as "softmax" at once, or None."""
