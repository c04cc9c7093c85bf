"""An Array is a strided window on a Storage; a Storage owns one block of a device's pool.

Arrays know nothing of gradients. Many can share a Storage, and the block goes back to the pool
when the last of them is dropped.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import bounds, dtypes, layout
from .bounds import Bounds
from .context import observers, tell
from .device import Device, Formula
from .dtypes import DType
from .engine import tick
from .layout import Shape

COPY = Formula("copy", "y0 = x0;", lambda x: x)


class Storage:
    __slots__ = (
        "__weakref__", "address", "bounds", "buffer", "contents", "is_shared", "size", "start",
        "ticket", "version",
    )  # fmt: skip

    def __init__(self, device: Device, dtype: DType, shape: Shape, size: int) -> None:
        self.contents, self.size = (dtype, shape), size
        self.version = tick()  # when it was last written, so that backward can tell
        self.bounds: Bounds = None
        self.ticket: Any = None  # the device's note of the last launch that used it
        self.is_shared = False  # said of a gradient: see `is_owned` in tensor.py
        if size:
            _, address, segment = block = device.pool.allocate(size * dtype.itemsize, self)
            self.buffer, self.address = segment.buffer, address
            self.start = (address - segment.start) // dtype.itemsize
            if observers:
                tell("allocated", device, self, block)
        else:
            self.buffer, self.start, self.address = None, 0, -1

    def __repr__(self) -> str:
        return f"{self.contents[0].name}{list(self.contents[1])}"


class Array:
    __slots__ = (
        "__weakref__", "device", "dtype", "form", "offset", "shape", "size", "storage", "strides",
    )  # fmt: skip

    def __init__(self, device: Device, dtype: DType, shape: Shape) -> None:
        """A new dense array whose elements are not yet written."""
        if dtype is dtypes.float64 and not device.has_float64:
            fix = "pass dtype=minigrad.float32, or device='numpy'"
            raise TypeError(f"{device} ({device.description}) has no float64: {fix}")
        self.device, self.dtype, self.shape = device, dtype, shape
        self.form = form = layout.form(dtype, shape)
        self.strides, self.size = form.strides, form.size
        self.storage = Storage(device, dtype, shape, self.size)
        self.offset = self.storage.start  # in elements, from the start of the segment

    def __repr__(self) -> str:
        return f"shape {self.shape} ({self.dtype.name} on {self.device})"

    def new(self, shape: Shape | None = None, dtype: DType | None = None) -> Array:
        """An unwritten array on the same device, by default of the same shape and type."""
        return Array(self.device, dtype or self.dtype, self.shape if shape is None else shape)

    def upload(self, data: np.ndarray) -> Array:
        """Fill this dense array with host data of its shape."""
        if self.size:
            self.device.upload(self, data := np.asarray(data, self.dtype.numpy, order="C"))
            self.wrote(bounds.of_data(data) if self.dtype.kind == dtypes.INTEGER else None)
        return self

    def numpy(self) -> np.ndarray:
        out = np.empty(self.shape, self.dtype.numpy)
        if self.size:
            self.device.download(out, self.dense())
        return out

    def write(self, source: Operand) -> Array:
        """Set every element from a number, or from an array that broadcasts to this shape."""
        dtype = source.dtype if isinstance(source, Array) else self.dtype
        self.device.map(COPY, dtype, (self,), (source,))
        return self.wrote(bounds_of(source) if self.dtype.kind == dtypes.INTEGER else None)

    def wrote(self, known: Bounds = None) -> Array:
        """Note that a kernel has written these elements, and what is known of their values."""
        storage = self.storage
        storage.version = tick()
        if not known or self.dtype.kind != dtypes.INTEGER or not self.dtype.holds(*known):
            storage.bounds = None
        else:
            is_whole = self.size == storage.size
            storage.bounds = known if is_whole else bounds.union(storage.bounds, known)
        return self

    def copy(self, dtype: DType | None = None) -> Array:
        return self.new(dtype=dtype).write(self)

    def dense(self) -> Array:
        return self if self.form.is_dense else self.copy()

    # Views: the same storage through other strides.

    def view(self, shape: Shape, strides: Shape, skip: int = 0) -> Array:
        out = Array.__new__(Array)
        out.device, out.dtype, out.storage = self.device, self.dtype, self.storage
        out.offset, out.form = self.offset + skip, layout.form(self.dtype, shape, strides)
        out.shape, out.strides, out.size = shape, strides, out.form.size
        return out

    def reshape(self, shape: Shape) -> Array:
        """A view if the strides allow it, else a copy."""
        strides = layout.reshaped(self.form, shape)
        return self.copy().reshape(shape) if strides is None else self.view(shape, strides)

    def permute(self, order: Sequence[int]) -> Array:
        return self.view(*layout.permuted(self.form, tuple(order)))

    def expand(self, shape: Shape) -> Array:
        layout.dense(shape)  # refuses more elements than a kernel can count
        return self.view(shape, layout.stretched(self.shape, self.strides, len(shape)))

    def index(self, key: Sequence[int | slice | None], d: int = 0) -> Array:
        """Basic indexing from dimension `d` on. Integers are in range and not negative."""
        shape, strides, skip = [*self.shape[:d]], [*self.strides[:d]], 0
        for item in key:
            if item is None:
                shape.append(1)
                strides.append(1)
                continue
            if isinstance(item, slice):
                chosen = range(self.shape[d])[item]
                shape.append(len(chosen))
                strides.append(self.strides[d] * (chosen.step if len(chosen) > 1 else 1))
                item = chosen.start
            skip += item * self.strides[d]
            d += 1
        return self.view((*shape, *self.shape[d:]), (*strides, *self.strides[d:]), skip)

    def same_elements(self, other: Array) -> bool:
        here = (self.storage, self.offset, self.shape, self.strides)
        return here == (other.storage, other.offset, other.shape, other.strides)


Operand = Array | float  # what a kernel computes with


def bounds_of(x: Operand) -> Bounds:
    if isinstance(x, Array):
        return (0, 1) if x.dtype is dtypes.boolean else x.storage.bounds
    return (int(x),) if isinstance(x, int) or x.is_integer() else None
