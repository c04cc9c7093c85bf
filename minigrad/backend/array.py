"""An Array is a strided window on a Storage; a Storage owns one block of a device's pool.

Arrays know nothing of gradients. Many can share a Storage, and the block goes back to the pool
when the last of them is dropped.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import dtypes, layout
from .device import Device, Formula
from .dtypes import DType
from .layout import Shape

COPY = Formula("copy", "y0 = x0;", lambda x: x)


class Storage:
    __slots__ = ("__weakref__", "bounds", "buffer", "contents", "label", "size", "start", "version")

    def __init__(self, device: Device, dtype: DType, shape: Shape, size: int) -> None:
        self.contents, self.label = (dtype, shape), ""  # for reports on memory
        self.version = 0  # counts writes in place, so that backward can tell it was overwritten
        self.bounds: tuple[int, int] | None = None  # of integers, if the host has seen them
        self.buffer, self.start, self.size = None, 0, size
        if size:
            block = device.pool.allocate(size * dtype.itemsize, self)
            self.buffer, self.start = block.buffer, block.offset // dtype.itemsize

    def changed(self) -> None:
        self.version += 1
        self.bounds = None

    def __repr__(self) -> str:
        dtype, shape = self.contents
        return f"{dtype.name}{list(shape)} {self.label}".rstrip()


class Array:
    __slots__ = ("device", "dtype", "offset", "shape", "size", "storage", "strides")

    def __init__(self, device: Device, dtype: DType, shape: Shape) -> None:
        """A new dense array whose elements are not yet written."""
        if dtype is dtypes.float64 and not device.has_float64:
            raise TypeError(
                f"{device} ({device.description}) has no float64: "
                "pass dtype=minigrad.float32, or device='numpy'"
            )
        self.device, self.dtype, self.shape = device, dtype, shape
        self.strides, self.size = layout.dense(shape)
        self.storage = Storage(device, dtype, shape, self.size)
        self.offset = self.storage.start  # in elements, from the start of the segment

    def __repr__(self) -> str:
        return f"shape {self.shape} ({self.dtype.name} on {self.device})"

    @staticmethod
    def of(data: np.ndarray, device: Device, dtype: DType) -> Array:
        """A copy of host data."""
        data = np.asarray(data, dtype.numpy, order="C")
        out = Array(device, dtype, data.shape)
        if out.size:
            device.upload(out, data)
            if dtype.kind == dtypes.INTEGER:
                out.storage.bounds = int(data.min()), int(data.max())
        return out

    def numpy(self) -> np.ndarray:
        out = np.empty(self.shape, self.dtype.numpy)
        if self.size:
            self.device.download(out, self.dense())
        return out

    def new(self, shape: Shape | None = None, dtype: DType | None = None) -> Array:
        """An unwritten array on the same device, by default of the same shape and type."""
        return Array(self.device, dtype or self.dtype, self.shape if shape is None else shape)

    def write(self, source: Any) -> Array:
        """Set every element from a number, or from an array that broadcasts to this shape."""
        if isinstance(source, Array):
            self.device.map(COPY, source.dtype, (self,), (source,))
        else:
            self.device.map(COPY, self.dtype, (self,), (source,))
        return self

    def copy(self, dtype: DType | None = None) -> Array:
        return self.new(dtype=dtype).write(self)

    @property
    def is_dense(self) -> bool:
        return layout.is_dense(self.shape, self.strides)

    def dense(self) -> Array:
        return self if self.is_dense else self.copy()

    # Views: the same storage through other strides.

    def view(self, shape: Shape, strides: Shape, skip: int = 0) -> Array:
        out = Array.__new__(Array)
        out.device, out.dtype, out.storage = self.device, self.dtype, self.storage
        out.shape, out.strides, out.offset = shape, strides, self.offset + skip
        out.size = layout.dense(shape)[1]
        return out

    def reshape(self, shape: Shape) -> Array:
        """A view if the strides allow it, else a copy."""
        strides = layout.reshaped(self.shape, self.strides, shape)
        return self.copy().reshape(shape) if strides is None else self.view(shape, strides)

    def permute(self, order: Sequence[int]) -> Array:
        shape, strides = self.shape, self.strides
        return self.view(tuple([shape[d] for d in order]), tuple([strides[d] for d in order]))

    def expand(self, shape: Shape) -> Array:
        return self.view(shape, layout.stretched(self.shape, self.strides, len(shape)))

    def index(self, key: Sequence[int | slice | None]) -> Array:
        """Basic indexing from the first dimension on. Integers are in range and not negative."""
        shape, strides, skip, d = [], [], 0, 0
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
