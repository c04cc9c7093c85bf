"""The caching allocator: a few large segments from the driver, cut into blocks.

A request takes the smallest free block that fits and leaves the rest free. A freed block merges
with its free neighbours. Small requests have segments of their own, so that one long-lived scalar
cannot pin a large segment. Kernels run in the order they were launched, so a block may be handed
out again the moment Python drops it, even if a kernel that reads it is still queued.

The pool is given a function that gets a segment. It knows nothing of drivers or tensors.
"""

from __future__ import annotations

import threading
import weakref
from bisect import bisect_left, insort
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

ALIGNMENT = 64  # one cache line
SMALL = 4096  # requests under this many bytes are kept apart


class OutOfMemoryError(RuntimeError, MemoryError):
    """A request did not fit, even after the cache was given back. Nothing was changed."""


@dataclass(frozen=True)
class Stats:
    """The pool's counters. The first four are bytes."""

    allocated: int  # in live blocks, each rounded up to the alignment
    peak_allocated: int
    reserved: int  # in segments: live and cached together
    peak_reserved: int
    allocations: int  # requests served
    driver_allocations: int  # those that needed a new segment


class Block:
    """`size` bytes at `offset` in a segment's buffer, linked to its neighbours there."""

    __slots__ = ("address", "after", "before", "buffer", "free", "offset", "shelf", "size")

    def __init__(self, buffer: Any, offset: int, address: int, size: int, shelf: Shelf) -> None:
        self.buffer, self.offset, self.size, self.shelf = buffer, offset, size, shelf
        self.address = address  # as if all segments lay end to end
        self.before: Block | None = None
        self.after: Block | None = None
        self.free = False

    # A block calls itself free only while it is on its shelf, and changes size only while it is
    # off. So Ctrl-C between any two lines can lose a block, but cannot hand one out twice.
    def shelve(self) -> None:
        insort(self.shelf, (self.size, self.address, self))
        self.free = True

    def unshelve(self) -> None:
        self.free = False
        del self.shelf[bisect_left(self.shelf, (self.size, self.address))]

    def split(self, size: int) -> None:
        """Keep the first `size` bytes and free the rest."""
        rest = Block(
            self.buffer, self.offset + size, self.address + size, self.size - size, self.shelf
        )
        rest.before, rest.after = self, self.after
        if self.after:
            self.after.before = rest
        self.size, self.after = size, rest
        rest.shelve()

    def absorb(self, after: Block) -> None:
        self.size, self.after = self.size + after.size, after.after
        if after.after:
            after.after.before = self


Shelf = list[tuple[int, int, Block]]  # free blocks as (size, address, block), smallest first


class Pool:
    """`new_segment(bytes)` returns a buffer or raises MemoryError; `spoil(block)` writes NaN."""

    def __init__(self, new_segment: Callable[[int], Any], spoil: Callable[[Block], None]) -> None:
        self.new_segment, self.spoil = new_segment, spoil
        self.limit: int | None = None
        self.caching, self.nan_fill = True, False
        self.listeners: list[Callable[[Any, Block], None]] = []  # told of each (owner, block)
        self._small: Shelf = []
        self._large: Shelf = []
        self._live: dict[weakref.ref[Any], Block] = {}
        self._dropped: list[weakref.ref[Any]] = []
        self._lock = threading.RLock()
        self._allocated = self._peak_allocated = self.reserved = self._peak_reserved = 0
        self._allocations = self._driver_allocations = self._next_address = self._most_needed = 0

    def allocate(self, size: int, owner: Any) -> Block:
        """A block of at least `size` bytes that stays live for as long as `owner` does."""
        with self._lock:
            if self._dropped:
                self._collect()
            if self.caching:
                size += -size % ALIGNMENT
            shelf = self._small if size < SMALL else self._large
            best = bisect_left(shelf, (size,))
            if best < len(shelf) and self.caching:
                block = shelf[best][-1]
                block.unshelve()
            else:
                block = self._grow(size, shelf)
            if block.size > size:
                block.split(size)
            # The owner may die anywhere, even in the middle of this method if the garbage
            # collector runs. So its death only joins a list, for the next request to act on.
            self._live[weakref.ref(owner, self._dropped.append)] = block
            self._allocations += 1
            self._allocated += size
            if self._allocated > self._peak_allocated:
                self._peak_allocated = self._allocated
            if self.nan_fill:
                self.spoil(block)
            for listener in self.listeners:
                listener(owner, block)
            return block

    def _collect(self) -> None:
        """Free the blocks whose owners have died."""
        while self._dropped:
            block = self._live.pop(self._dropped.pop())
            self._allocated -= block.size
            if self.nan_fill:
                self.spoil(block)
            before, after = block.before, block.after
            if after and after.free:
                after.unshelve()
                block.absorb(after)
            if before and before.free:
                before.unshelve()
                before.absorb(block)
                block = before
            block.shelve()
        if not self.caching:
            self._give_back()

    def _grow(self, size: int, shelf: Shelf) -> Block:
        """A new segment, as one block. This is the only place that calls the driver."""
        # Room for several requests like this one, but no more than an eighth of what is live.
        roomy = size * max(1, self._allocated // 8 // size)
        if shelf is self._small:
            roomy = 2 * SMALL
        # When shapes keep changing, idle segments of the wrong size would pile up.
        self._most_needed = max(self._most_needed, self._peak_allocated, self._allocated + size)
        self._give_back(down_to=self._most_needed * 5 // 4 - roomy)
        block = self._ask_driver(roomy, shelf) if self.caching else None
        if block is None:
            self._give_back()
            block = self._ask_driver(size, shelf)
        if block is None:
            self._most_needed = 0
            raise OutOfMemoryError(self._excuse(size))
        return block

    def _ask_driver(self, size: int, shelf: Shelf) -> Block | None:
        if self.limit is not None and self.reserved + size > self.limit:
            return None
        try:
            block = Block(self.new_segment(size), 0, self._next_address, size, shelf)
        except MemoryError:
            return None
        self._next_address += size
        self._driver_allocations += 1
        self.reserved += size
        self._peak_reserved = max(self._peak_reserved, self.reserved)
        return block

    def _give_back(self, down_to: int = 0) -> None:
        """Return wholly free segments to the driver until only `down_to` bytes are reserved."""
        for size, _, block in self._large + self._small:
            if self.reserved > down_to and not block.before and not block.after:
                block.unshelve()
                self.reserved -= size

    def _excuse(self, size: int) -> str:
        largest = sorted(self.live(), key=lambda pair: -pair[1].size)[:5]
        limit = "the device refused" if self.limit is None else f"limit {in_units(self.limit)}"
        return (
            f"out of memory: asked for {in_units(size)} with {in_units(self._allocated)} "
            f"allocated and {in_units(self.reserved)} reserved ({limit}). Largest holders:"
        ) + "".join(f"\n  {in_units(block.size):>10}  {owner}" for owner, block in largest)

    def live(self) -> list[tuple[Any, Block]]:
        """Every live block, with its owner."""
        with self._lock:
            owners = [(ref(), block) for ref, block in self._live.items()]
        return [(owner, block) for owner, block in owners if owner is not None]

    def stats(self) -> Stats:
        with self._lock:
            self._collect()
            return Stats(
                self._allocated, self._peak_allocated, self.reserved, self._peak_reserved,
                self._allocations, self._driver_allocations,
            )  # fmt: skip

    def reset_peak(self) -> None:
        with self._lock:
            self._collect()
            self._peak_allocated, self._peak_reserved = self._allocated, self.reserved

    def empty_cache(self) -> None:
        with self._lock:
            self._collect()
            self._give_back()
            self._most_needed = 0


def in_units(size: float) -> str:
    """A number of bytes, for people."""
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 2**power:
            return f"{size / 2**power:.1f} {unit}"
    return f"{size} B"
