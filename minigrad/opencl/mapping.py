"""Letting the host use a buffer's memory, by the rules of the specification.

A buffer over the host's memory may be cached by the driver. So the host may use those bytes only
while they are mapped, and a command only while they are not. Here a buffer stays mapped for as long
as NumPy can see it, except around each command that uses it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from . import drivers


class MappedBytes(np.ndarray):
    """A buffer's bytes. When the last user drops them, pyopencl unmaps the buffer."""

    buffer: Any
    start: int  # the bytes before this are not ours, and a map must not write over them
    mapping: Any = None


class Mappings(WeakValueDictionary[Any, MappedBytes]):
    """The buffers of one device that the host can see."""

    def __init__(self, queue: Any) -> None:
        super().__init__()
        self.queue = queue

    def bytes_of(self, buffer: Any, start: int) -> np.ndarray:
        memory = self.get(buffer)
        if memory is None:
            memory = buffer.hostbuf.view(MappedBytes)
            memory.buffer = buffer
            memory.start = start
            self[buffer] = memory
        self._map(memory)
        return memory

    @contextmanager
    def lifted(self, buffers: Iterable[Any]) -> Iterator[None]:
        """Commands that are queued inside this block may use the buffers. It waits for them."""
        seen = [memory for memory in map(self.get, set(buffers)) if memory is not None]
        try:
            for memory in seen:
                memory.mapping = None  # which queues the unmapping
            yield
        finally:
            for memory in seen:
                self._map(memory)

    def _map(self, memory: MappedBytes) -> None:
        if memory.mapping is None:
            cl = drivers.opencl()
            access = cl.map_flags.READ | cl.map_flags.WRITE
            region = memory.start, memory.size - memory.start, np.uint8
            memory.mapping, _ = cl.enqueue_map_buffer(self.queue, memory.buffer, access, *region)
