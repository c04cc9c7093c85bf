"""The reference device: each primitive in a line or two of NumPy, on the same pool."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .array import Array, Operand
from .context import observers, tell
from .device import MAPPED, Device, Formula, host_memory
from .dtypes import DType
from .layout import Shape
from .matmul import letters


def _host(x: Array) -> np.ndarray:
    """The NumPy array that looks at the same bytes."""
    if not x.size:
        return np.empty(x.shape, x.dtype.numpy)
    width = x.dtype.itemsize
    strides = [stride * width for stride in x.strides]
    return np.ndarray(x.shape, x.dtype.numpy, x.storage.buffer, x.offset * width, strides)


def _key(rows: Array, shape: Shape) -> tuple[np.ndarray, ...]:
    """An index for each dimension. NumPy 2.4 unravels a long column wrongly, so it gets a row."""
    return tuple(each.reshape(rows.shape) for each in np.unravel_index(_host(rows).ravel(), shape))


def _launch(primitive: Callable[..., None]) -> Callable[..., None]:
    """Run like a kernel: silent about overflow and NaN, and timed for observers."""

    @functools.wraps(primitive)
    def run(device: Device, *args: Any) -> None:
        start = time.perf_counter()
        with np.errstate(all="ignore"):
            primitive(device, *args)
        if observers:
            name = args[0].name if primitive.__name__ == "map" else primitive.__name__
            flat = [x for arg in args for x in (arg if isinstance(arg, (list, tuple)) else [arg])]
            tell("launched", device, name, flat, time.perf_counter() - start)

    return run


class NumpyDevice(Device):
    type = "numpy"

    def __init__(self) -> None:
        super().__init__("numpy", f"NumPy {np.__version__}")

    def new_segment(self, size: int) -> np.ndarray:
        return host_memory(size) if size >= MAPPED else np.empty(size, np.uint8)

    def spoil(self, buffer: np.ndarray, offset: int, size: int) -> None:
        buffer[offset : offset + size] = 0xFF

    def synchronize(self) -> None:
        """NumPy has no queue to wait for."""

    @_launch
    def upload(self, out: Array, data: np.ndarray) -> None:
        _host(out)[...] = data

    @_launch
    def download(self, out: np.ndarray, x: Array) -> None:
        out[...] = _host(x)

    @_launch
    def count(self, out: Array, first: int, step: int) -> None:
        _host(out)[...] = first + step * np.arange(out.size).reshape(out.shape)

    @_launch
    def map(self, f: Formula, dtype: DType, outs: Sequence[Array], xs: Sequence[Operand]) -> None:
        xs = (*outs, *xs) if f.updates else xs
        values = [_host(x) if isinstance(x, Array) else dtype.number(x) for x in xs]
        results = f.numpy(*(np.asarray(x, dtype.numpy) for x in values))
        for out, result in zip(outs, results if isinstance(results, tuple) else [results]):
            _host(out)[...] = result

    def can_map(self, f: Formula, arrays: int, numbers: int) -> bool:
        return f.numpy is not None

    @_launch
    def reduce(
        self, f: Formula, zero: Any, out: Array, x: Array, sizes: Shape, over: int, adds: bool
    ) -> None:
        wide = np.float64 if x.dtype.is_floating_point else None
        folded = f.numpy.reduce(_host(x).reshape(sizes), axis=1, dtype=wide, initial=zero)
        folded = (folded if over == 1 else folded / over).reshape(out.shape)
        _host(out)[...] = folded + _host(out) if adds else folded

    @_launch
    def contract(self, spec: str, out: Array, a: Array, b: Array, plus: Array | None) -> None:
        spec = "{},{}->{}".format(*letters(spec, len(a.shape)))  # NumPy will not sum over "..."
        product = np.einsum(spec, _host(a), _host(b), optimize=True)
        _host(out)[...] = product if plus is None else product + _host(plus)

    @_launch
    def take(self, out: Array, x: Array, rows: Array, lead: int) -> None:
        _host(out)[...] = _host(x)[_key(rows, x.shape[:lead])]

    @_launch
    def put(self, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
        if add:
            np.add.at(_host(x), _key(rows, x.shape[:lead]), _host(values))
        else:
            _host(x)[_key(rows, x.shape[:lead])] = _host(values)
