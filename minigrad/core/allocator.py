"""A caching allocator: it keeps the segments of memory that the driver gave it, and reuses them.

Segments are cut into blocks. A request takes the smallest free block that fits, and leaves the rest
of it free. A freed block merges with its free neighbours. So the gradients of a backward pass land
where the activations were, and a training loop soon stops asking the driver for anything.

Kernels run in the order they were launched. So a block may be handed out again the moment Python
drops it, even if a kernel that reads it is still in the queue.

The library's allocator is a subclass of this one, in minigrad/memory/pool.py. It adds a policy:
how much to grow by, when to give memory back, and a limit.
"""

import sys
import weakref
from bisect import bisect_left, insort
from dataclasses import dataclass
from typing import Any, NamedTuple

ALIGNMENT = 64  # bytes: one cache line


class OutOfMemoryError(RuntimeError, MemoryError):  # for the library
    """A request did not fit, even after the cache was given back. Nothing was changed."""


@dataclass(eq=False)
class Segment:
    """One buffer from the driver."""

    buffer: Any
    size: int
    address: int  # segments are numbered as if they lay in one memory, with gaps between them
    serves: range = range(sys.maxsize)  # for the library: the sizes that may settle here


class Block(NamedTuple):
    """Part of a segment. Blocks sort by size."""

    size: int
    address: int
    segment: Segment


class Allocator:
    alignment = ALIGNMENT

    def __init__(self, device: Any) -> None:
        self.device = device
        self.next_address = 0
        self.free: list[Block] = []  # sorted, so the smallest comes first
        self.starting_at: dict[int, Block] = {}  # the same blocks, by their two ends
        self.ending_at: dict[int, Block] = {}
        self.in_use: dict[weakref.ref[Any], Block] = {}  # by owner
        self.dead_owners: list[weakref.ref[Any]] = []

    def allocate(self, size: int, owner: Any) -> Block:
        """A block of at least `size` bytes, which is in use for as long as `owner` lives."""
        if self.dead_owners:
            self.collect()
        size += -size % self.alignment  # round up
        block = self.take(size)
        # The owner may die at any moment, even in the middle of this method. So Python only puts
        # it on a list, and the next request frees its block.
        self.in_use[weakref.ref(owner, self.dead_owners.append)] = block
        return block

    def collect(self) -> None:
        while self.dead_owners:
            owner = self.dead_owners.pop()
            self.release(self.in_use.pop(owner))

    def take(self, size: int) -> Block:
        """Split a free block: the front is taken, and the rest stays free."""
        hole = self.best_fit(size) or self.grow(size)
        self.remove_free(hole)
        if hole.size > size:
            self.add_free(Block(hole.size - size, hole.address + size, hole.segment))
        return Block(size, hole.address, hole.segment)

    def best_fit(self, size: int) -> Block | None:
        """The smallest free block that is large enough."""
        first = bisect_left(self.free, (size,))
        for i in range(first, len(self.free)):
            if size in self.free[i].segment.serves:
                return self.free[i]
        return None

    def grow(self, size: int) -> Block:
        """A new segment, as one free block. This is the only place that asks the driver."""
        segment = Segment(self.device.new_buffer(size), size, self.next_address)
        self.next_address += size + ALIGNMENT  # the gap keeps two segments from merging
        return self.add_free(Block(size, segment.address, segment))

    def release(self, block: Block) -> None:
        """Make a block free, merged with the free blocks on either side of it."""
        start = block.address
        end = start + block.size
        if start in self.ending_at:
            start -= self.remove_free(self.ending_at[start]).size
        if end in self.starting_at:
            end += self.remove_free(self.starting_at[end]).size
        self.add_free(Block(end - start, start, block.segment))

    def add_free(self, block: Block) -> Block:
        insort(self.free, block)
        self.starting_at[block.address] = block
        self.ending_at[block.address + block.size] = block
        return block

    def remove_free(self, block: Block) -> Block:
        del self.free[bisect_left(self.free, block)]
        del self.starting_at[block.address]
        del self.ending_at[block.address + block.size]
        return block
