"""The reference device: each primitive in a line or two of NumPy, on the same pool."""

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .core import Array, Device, DType, Formula, Operand, Shape, observers, tell
from .core.engine import tick
from .core.opencl import letters
from .host_memory import MAPPED, host_memory
from .narrow_dtypes import widened
from .sharing import SharableStorage


def _bytes(x: Array) -> np.ndarray:
    """The NumPy array that looks at the same memory."""
    if not x.size:
        return np.empty(x.shape, x.dtype.stored)
    width = x.dtype.itemsize
    strides = [stride * width for stride in x.strides]
    return np.ndarray(x.shape, x.dtype.stored, x.storage.buffer, x.offset * width, strides)


def _host(x: Array) -> np.ndarray:
    """Its values."""
    return x.dtype.decode(_bytes(x))


def _written(x: Array) -> np.ndarray:
    """Its memory, for writing to."""
    x.storage.version = tick()
    return _bytes(x)


def _key(rows: Array, shape: Shape) -> tuple[np.ndarray, ...]:
    """An index for each dimension. NumPy 2.4 unravels a long column wrongly, so it gets a row."""
    indices = np.unravel_index(_host(rows).ravel(), shape)
    return tuple(each.reshape(rows.shape) for each in indices)


def _launch(primitive: Callable[..., None]) -> Callable[..., None]:
    """Run like a kernel: silent about overflow and NaN, and timed for observers."""

    @functools.wraps(primitive)
    def run(device: Device, *args: Any) -> None:
        start = time.perf_counter()
        with np.errstate(all="ignore"):
            primitive(device, *args)
        if observers:
            name = primitive.__name__
            if name == "map":
                formula, _, outs, xs = args
                name = formula.name
                args = (*outs, *xs)
            seconds = time.perf_counter() - start
            tell("launched", device, name, args, seconds, seconds)

    return run


class NumpyDevice(Device):
    type = "numpy"
    is_host = True
    storage_class = SharableStorage

    def __init__(self, **options: Any) -> None:
        super().__init__("numpy", f"NumPy {np.__version__}", **options)
        self.viewers = set()

    def new_buffer(self, size: int) -> np.ndarray:
        if size >= MAPPED:
            return host_memory(size)
        return np.empty(size, np.uint8)

    def buffer_over(self, memory: np.ndarray) -> np.ndarray:
        return memory

    def host_bytes(self, buffer: np.ndarray, start: int = 0) -> np.ndarray:
        return buffer

    def fill_with_nan(self, buffer: np.ndarray, offset: int, size: int) -> None:
        buffer[offset : offset + size] = 0xFF

    def synchronize(self) -> None:
        """NumPy has no queue to wait for."""

    def can_map(self, f: Formula, arrays: int, numbers: int) -> bool:
        return f.numpy is not None

    @_launch
    def upload(self, out: Array, data: np.ndarray) -> None:
        _written(out)[...] = data

    @_launch
    def download(self, out: np.ndarray, x: Array) -> None:
        out[...] = _bytes(x)

    @_launch
    def map(self, f: Formula, dtype: DType, outs: Sequence[Array], xs: Sequence[Operand]) -> None:
        if f.updates:
            xs = (*outs, *xs)
        values = [_host(x) if isinstance(x, Array) else dtype.number(x) for x in xs]
        results = f.numpy(*(np.asarray(x, dtype.wide.numpy) for x in values))
        if not isinstance(results, tuple):
            results = [results]
        for out, result in zip(outs, results):
            _written(out)[...] = out.dtype.encode(np.asarray(result))

    @widened(2)
    @_launch
    def reduce(
        self, f: Formula, identity: Any, out: Array, x: Array, sizes: Shape, over: int, adds: bool
    ) -> None:
        wide = np.float64 if x.dtype.is_floating_point else None
        result = f.numpy.reduce(_host(x).reshape(sizes), axis=1, dtype=wide, initial=identity)
        result = result.reshape(out.shape)
        if adds:
            result = result + _host(out)
        elif over != 1:
            result = result / over
        _written(out)[...] = result

    @widened(1)
    @_launch
    def contract(self, spec: str, out: Array, a: Array, b: Array, plus: Array | None) -> None:
        spec = "{},{}->{}".format(*letters(spec, len(a.shape)))  # NumPy will not sum over "..."
        product = np.einsum(spec, _host(a), _host(b), optimize=True)
        _written(out)[...] = product if plus is None else product + _host(plus)

    @widened(0)
    @_launch
    def count(self, out: Array, first: int, step: int) -> None:
        _written(out)[...] = first + step * np.arange(out.size).reshape(out.shape)

    @_launch
    def take(self, out: Array, x: Array, rows: Array, lead: int) -> None:
        _written(out)[...] = _bytes(x)[_key(rows, x.shape[:lead])]

    @_launch
    def put(self, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
        key = _key(rows, x.shape[:lead])
        if add:
            np.add.at(_written(x), key, _host(values))
        else:
            _written(x)[key] = _bytes(values)
