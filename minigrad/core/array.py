"""An Array is a strided view of a Storage, and a Storage owns one block of a device's memory.

Arrays know nothing of gradients. Many can share a Storage, whose block is freed when the last of
them is dropped. An Array also has + - * / and @, which it gets at the end of tensor.py.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import dtypes
from .context import observers, tell
from .device import Device, Formula
from .dtypes import DType
from .engine import tick
from .layout import Layout, Shape, broadcast_strides, layout_of, permuted, reshaped

COPY = Formula("copy", "y0 = x0;", lambda x: x)


class Storage:
    buffer: Any = None  # the driver's. An empty storage has none
    start = 0  # where in that it begins, counted in elements
    address = -1  # of its block
    shared_at = 0  # see `Array.is_reusable`

    def __init__(self, device: Device, layout: Layout) -> None:
        self.device = device
        self.layout = layout  # of the array that it was made for
        self.born = self.version = tick()  # the device gives it a new version at every write
        if layout.size:
            itemsize = layout.dtype.itemsize
            block = device.pool.allocate(layout.size * itemsize, owner=self)
            self.buffer = block.segment.buffer
            self.address = block.address
            self.start = (block.address - block.segment.address) // itemsize
            if observers:
                tell("allocated", device, self, block)

    def __repr__(self) -> str:
        return f"{self.layout.dtype.name}{list(self.layout.shape)}"


class Array:
    __slots__ = (
        "__weakref__",
        "device",
        "dtype",
        "layout",
        "offset",
        "shape",
        "size",
        "storage",
        "strides",
    )

    def __init__(self, storage: Storage, layout: Layout, offset: int) -> None:
        self.storage: Any = storage
        self.layout = layout
        self.offset = offset  # of the first element, from the start of the driver's buffer
        self.device = storage.device
        self.dtype = layout.dtype
        self.shape = layout.shape
        self.strides = layout.strides
        self.size = layout.size

    @staticmethod
    def empty(device: Device, dtype: DType, shape: Shape) -> Array:
        """A contiguous array in a new block. Its elements are not yet written."""
        if dtype is dtypes.float64 and not device.has_float64:
            fix = "pass dtype=minigrad.float32, or device='numpy'"
            raise TypeError(f"{device} ({device.description}) has no float64: {fix}")
        layout = layout_of(dtype, shape)
        storage = (device.storage_class or Storage)(device, layout)
        return Array(storage, layout, storage.start)

    def new(self, shape: Shape | None = None, dtype: DType | None = None) -> Array:
        """`empty` on the same device, by default of the same shape and type."""
        if shape is None:
            shape = self.shape
        return Array.empty(self.device, dtype or self.dtype, shape)

    def __repr__(self) -> str:
        return f"shape {self.shape} ({self.dtype.name} on {self.device})"

    # Copying.

    def upload(self, data: np.ndarray) -> Array:
        """Fill this contiguous array with host data of its shape."""
        if self.size:
            self.device.upload(self, self.dtype.encode(data))
        return self

    def numpy(self) -> np.ndarray:
        out = np.empty(self.shape, self.dtype.stored)
        if self.size:
            self.device.download(out, self.contiguous())
        return self.dtype.decode(out)

    def write(self, source: Operand) -> Array:
        """Set every element from a number, or from an array that broadcasts to this shape."""
        dtype = getattr(source, "dtype", self.dtype)
        self.device.map(COPY, dtype, [self], [source])
        return self

    def copy(self, dtype: DType | None = None) -> Array:
        return self.new(dtype=dtype).write(self)

    def contiguous(self) -> Array:
        return self if self.layout.is_contiguous else self.copy()

    # Views: the same storage through other strides.

    def view(self, shape: Shape, strides: Shape, skip: int = 0) -> Array:
        layout = layout_of(self.dtype, shape, strides)
        return Array(self.storage, layout, self.offset + skip)

    def reshape(self, shape: Shape) -> Array:
        """A view if the strides allow it, else a copy."""
        layout = reshaped(self.layout, shape)
        if layout is None:
            return self.copy().reshape(shape)
        return Array(self.storage, layout, self.offset)

    def permute(self, order: Sequence[int]) -> Array:
        layout = permuted(self.layout, tuple(order))
        return Array(self.storage, layout, self.offset)

    @property
    def mT(self) -> Array:
        batch = range(len(self.shape) - 2)
        return self.permute((*batch, -1, -2))

    def expand(self, shape: Shape) -> Array:
        layout_of(self.dtype, shape)  # refuses more elements than a kernel can count
        return self.view(shape, broadcast_strides(self.shape, self.strides, len(shape)))

    index: Any  # slicing is one more view. minigrad/slicing.py adds it
    same_elements: Any

    # For gradients only. A gradient belongs to the backward pass that made it, which may write the
    # next gradient over it, or hand it to a leaf with no copy. That ends when the pass shares it:
    # with the user, or between two inputs.

    def share(self) -> None:
        self.storage.shared_at = tick()

    def is_reusable(self) -> bool:
        is_whole = self.layout.is_contiguous and self.size == self.storage.layout.size
        return is_whole and not self.storage.shared_at

    def reused_or_new(self) -> Array:
        """Where to write the next gradient: over this one, unless it has been shared."""
        return self if self.is_reusable() else self.new()

    def reused_or_copied(self) -> Array:
        """This gradient, in memory that may be written to."""
        return self if self.is_reusable() else self.copy()


Operand = Array | float  # what a kernel computes with
