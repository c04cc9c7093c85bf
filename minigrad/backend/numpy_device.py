"""The reference device: each primitive in a line or two of NumPy, on the same pool."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..pool import Block
from .array import Array
from .device import Device, Formula
from .dtypes import DType
from .layout import Shape


def _host(x: Array) -> np.ndarray:
    """The NumPy array that looks at the same bytes."""
    if not x.size:
        return np.empty(x.shape, x.dtype.numpy)
    width = x.dtype.itemsize
    strides = [stride * width for stride in x.strides]
    return np.ndarray(x.shape, x.dtype.numpy, x.storage.buffer, x.offset * width, strides)


def _launch(primitive: Callable[..., None]) -> Callable[..., None]:
    """Run like a kernel: silent about overflow and NaN, and reported to listeners."""

    @functools.wraps(primitive)
    def run(device: Device, *args: Any) -> None:
        start = time.perf_counter()
        with np.errstate(all="ignore"):
            primitive(device, *args)
        for listener in device.listeners:
            name = args[0].name if primitive.__name__ == "map" else primitive.__name__
            flat = [x for arg in args for x in (arg if isinstance(arg, (list, tuple)) else [arg])]
            listener(name, flat, time.perf_counter() - start)

    return run


class NumpyDevice(Device):
    type = "numpy"

    def __init__(self) -> None:
        super().__init__("numpy", f"NumPy {np.__version__}")

    def new_segment(self, size: int) -> np.ndarray:
        return np.empty(size, np.uint8)

    def spoil(self, block: Block) -> None:
        block.buffer[block.offset : block.offset + block.size] = 0xFF

    def synchronize(self) -> None:
        """NumPy has no queue to wait for."""

    @_launch
    def upload(self, out: Array, data: np.ndarray) -> None:
        _host(out)[...] = data

    @_launch
    def download(self, out: np.ndarray, x: Array) -> None:
        out[...] = _host(x)

    @_launch
    def map(self, f: Formula, dtype: DType, outs: Sequence[Array], inputs: Sequence[Any]) -> None:
        values = [_host(x) if isinstance(x, Array) else dtype.number(x) for x in inputs]
        results = f.numpy(*(np.asarray(x, dtype.numpy) for x in values))
        for out, result in zip(outs, results if isinstance(results, tuple) else [results]):
            _host(out)[...] = result

    @_launch
    def reduce(self, f: Formula, identity: Any, out: Array, x: Array, sizes: Shape) -> None:
        wide = np.float64 if x.dtype.is_floating_point else None
        folded = f.numpy.reduce(_host(x).reshape(sizes), axis=1, dtype=wide, initial=identity)
        _host(out)[...] = folded.reshape(out.shape)

    @_launch
    def contract(self, spec: str, out: Array, a: Array, b: Array, plus: Array | None) -> None:
        product = np.einsum(spec, _host(a), _host(b), optimize=True)
        _host(out)[...] = product if plus is None else product + _host(plus)

    @_launch
    def take(self, out: Array, x: Array, rows: Array, lead: int) -> None:
        _host(out)[...] = _host(x)[np.unravel_index(_host(rows), x.shape[:lead])]

    @_launch
    def put(self, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
        where = np.unravel_index(_host(rows), x.shape[:lead])
        if add:
            np.add.at(_host(x), where, _host(values))
        else:
            _host(x)[where] = _host(values)

    @_launch
    def coin_flips(self, out: Array, seed: int, threshold: int) -> None:
        u = np.uint64  # the same hash as cl_kernels/random.cl
        z = u(seed) + np.arange(out.size, dtype=u) * u(0x9E3779B97F4A7C15)
        z = (z ^ (z >> u(30))) * u(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> u(27))) * u(0x94D049BB133111EB)
        _host(out)[...] = (z >> u(32)).reshape(out.shape) >= threshold
