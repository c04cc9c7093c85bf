"""Memory that a tensor shares with NumPy, as in PyTorch. Only `minigrad.torch` turns this on.

A processor's device computes in the host's memory, so sharing copies nothing. But NumPy reads and
writes at once, while kernels wait in a queue, and its writes give a storage no new version. So for
as long as NumPy can see a storage, which is called exposed:

- a launch that uses it is waited for, before Python goes on;
- backward saves a copy of what it needs from it. What was saved before is copied on exposure.
"""

import ctypes
import mmap
import weakref
from typing import Any

import numpy as np

from .core import Array, Saved, Storage, dtypes, tell
from .core.aliasing import unexpanded
from .core.layout import layout_of, row_major
from .repeating import not_captured

WeakSet = set[weakref.ref[Any]]  # weakref.WeakSet is written in Python, and too slow for this


def _add_weakly(members: WeakSet, member: object) -> None:
    members.add(weakref.ref(member, members.discard))


class SharableStorage(Storage):
    viewers: Any = ()  # the NumPy arrays that can see it
    savers: Any = ()  # the Saved values that hold it
    memory: Any = None  # if its bytes are NumPy's: kept, so that they stay mapped
    was_exposed = False  # then its version no longer says whether it has changed

    def protect(self, saved: Saved) -> None:
        """See to it that NumPy cannot change this saved array."""
        if self.viewers:
            _keep_a_copy(saved)
            return
        self.savers = self.savers or set()
        _add_weakly(self.savers, saved)

    def expose(self, viewer: object) -> None:
        """NumPy can see this storage for as long as `viewer` lives."""
        not_captured("shares memory with NumPy")
        for saver in list(self.savers):
            saved = saver()
            is_held = saved and saved.array and saved.array.storage is self
            if is_held and saved.version == self.version:
                _keep_a_copy(saved)
        self.savers = ()
        self.was_exposed = True
        self.viewers = self.viewers or set()
        _add_weakly(self.viewers, viewer)
        _add_weakly(self.device.viewers, viewer)


def _keep_a_copy(saved: Saved) -> None:
    copy = unexpanded(saved.array).copy()
    saved.array = copy if copy.shape == saved.array.shape else copy.expand(saved.array.shape)
    saved.version = copy.storage.version


def is_exposed(x: Any) -> bool:
    return isinstance(x, Array) and bool(x.storage.viewers)


class _Viewer:
    """The base of a NumPy array that looks at a tensor's memory. It keeps that memory alive."""

    def __init__(self, x: Array) -> None:
        self.storage = x.storage
        width = x.dtype.itemsize
        strides = [stride * width for stride in x.strides]
        self.memory = x.device.host_bytes(x.storage.buffer)
        view = np.ndarray(x.shape, x.dtype.numpy, self.memory, x.offset * width, strides)
        self.__array_interface__ = view.__array_interface__


def as_ndarray(x: Array) -> np.ndarray:
    """The NumPy array that shares memory with `x`. It is a copy where none can."""
    if not (x.size and x.device.is_host and x.dtype.numpy == x.dtype.stored):
        return x.numpy()
    viewer = _Viewer(x)
    x.storage.expose(viewer)
    x.device.synchronize()
    return np.asarray(viewer)


def can_share(data: np.ndarray) -> bool:
    """Whether a tensor could show these very bytes."""
    is_known = data.dtype.name in dtypes.BY_NAME and data.dtype.isnative
    has_whole_steps = all(step >= 0 and step % data.itemsize == 0 for step in data.strides)
    is_plain = data.flags.writeable and data.flags.aligned and has_whole_steps
    return bool(data.size) and is_known and is_plain


def as_array(data: np.ndarray, device: Any) -> Array:
    """The array that shares memory with `data`. Its bytes are NumPy's, and not the pool's."""
    dtype = dtypes.from_numpy(data.dtype)
    row_major(data.shape)  # refuses more elements than a kernel can count
    strides = tuple(step // data.itemsize for step in data.strides)
    layout = layout_of(dtype, data.shape, strides)
    span = 1 + sum((n - 1) * step for n, step in zip(data.shape, strides))

    # A driver may copy memory that it is given, unless that begins at the start of a page.
    first = data.__array_interface__["data"][0]
    before = first % mmap.PAGESIZE
    memory: Any = (ctypes.c_char * (before + span * data.itemsize)).from_address(first - before)
    memory.owner = data

    storage = Array.empty(device, dtype, (0,)).storage  # with no block
    storage.layout = layout_of(dtype, (span,))
    storage.buffer = device.buffer_over(np.frombuffer(memory, np.uint8))
    storage.memory = device.host_bytes(storage.buffer, before)
    storage.start = before // data.itemsize
    storage.address = -storage.born  # unlike any of the pool's
    storage.expose(storage)
    tell("shared", device, storage)
    array = Array(storage, layout, storage.start)
    array.share()  # should it ever be a gradient, backward must not write over it
    return array


def borrowed(device: Any) -> list[Storage]:
    """The live storages of a device whose bytes are NumPy's."""
    viewers = [viewer() for viewer in list(device.viewers)]
    return [each for each in viewers if isinstance(each, Storage)]
