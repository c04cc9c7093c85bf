"""The caching allocator: a few large segments from the driver, cut into blocks.

A request takes the smallest free block that fits and leaves the rest free. A freed block waits for
a request of its own size, which in a training loop soon comes, and otherwise merges with its free
neighbours. Small requests have segments of their own, so that one long-lived scalar cannot pin a
large segment. Kernels run in the order they were launched, so a block may be handed out again the
moment Python drops it, even if a kernel that reads it is still queued.

The pool knows nothing of tensors, and of a device only the three methods of `Driver`.
"""

from __future__ import annotations

import threading
import weakref
from bisect import bisect_left, insort
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Any, Protocol

ALIGNMENT = 64  # one cache line
SMALL = 1 << 14  # blocks under this many bytes are kept apart, and merge only when room runs out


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


@dataclass(slots=True, eq=False)
class Segment:
    buffer: Any
    start: int  # addresses count as if all segments lay end to end
    end: int
    is_small: bool
    least: int  # a smaller request may not settle here


Block = tuple[int, int, Segment]  # its size and address, by which blocks sort, and where it lies
Waiting = dict[int, list[Block]]  # freed but not yet merged, by size


class Driver(Protocol):
    def new_segment(self, size: int) -> Any:
        """A buffer of `size` bytes. Raises MemoryError if there is none."""

    def spoil(self, buffer: Any, offset: int, size: int) -> None:
        """Set every bit of these bytes, which reads as NaN."""

    def synchronize(self) -> None:
        """Wait until everything launched so far is done."""


class Pool:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.limit: int | None = None
        self.caching, self.nan_fill = True, False
        self._lock = threading.RLock()
        self._segments: dict[int, Segment] = {}  # by address
        self._live: dict[weakref.ref[Any], Block] = {}
        self._dropped: list[weakref.ref[Any]] = []
        self._given_back: deque[int] = deque(maxlen=64)  # the sizes of the latest segments
        self._peak_allocated = self._peak_reserved = self._most_needed = 0
        self._allocations = self._driver_allocations = self._next_address = 0
        self._take_stock()

    def _take_stock(self) -> None:
        """Work out what is free from the segments and the live blocks, which are the truth.

        The rest is updated in several steps, so Ctrl-C can leave it `_torn`. Then this mends it.
        """
        self._live = {ref: block for ref, block in self._live.items() if ref() is not None}
        self._shelves: tuple[list[Block], list[Block]] = [], []  # large and small, sorted by size
        self._starting: dict[int, Block] = {}  # the same free blocks, by their two ends
        self._ending: dict[int, Block] = {}
        self._recent: tuple[Waiting, ...] = defaultdict(list), defaultdict(list)  # large and small
        live = sorted((address, size) for size, address, _ in self._live.values())[::-1]
        self._allocated = sum(size for _, size in live)
        for segment in self._segments.values():
            start = segment.start
            while live and live[-1][0] < segment.end:
                address, size = live.pop()
                self._shelve(address - start, start, segment)
                start = address + size
            self._shelve(segment.end - start, start, segment)
        self.reserved = sum(each.end - each.start for each in self._segments.values())
        self._torn = False

    def _shelve(self, size: int, address: int, segment: Segment) -> None:
        if size:
            block = self._starting[address] = self._ending[address + size] = size, address, segment
            insort(self._shelves[segment.is_small], block)

    def _unshelve(self, block: Block) -> int:
        size, address, segment = block
        shelf = self._shelves[segment.is_small]
        del shelf[bisect_left(shelf, block)], self._starting[address], self._ending[address + size]
        return size

    def allocate(self, size: int, owner: Any) -> Block:
        """A block of at least `size` bytes that stays live for as long as `owner` does."""
        with self._lock:
            if self._dropped or self._torn:
                self._collect()
            self._torn = True
            if self.caching:
                size += -size % ALIGNMENT
            alike = self._recent[size < SMALL].get(size)
            block = alike.pop() if alike and self.caching else self._cut(size)
            # The owner may die anywhere, even in the middle of this method if the garbage
            # collector runs. So its death only joins a list, for the next request to act on.
            self._live[weakref.ref(owner, self._dropped.append)] = block
            self._allocations += 1
            self._allocated += size
            if self._allocated > self._peak_allocated:
                self._peak_allocated = self._allocated
            if self.nan_fill:
                self._spoil(*block)
            self._torn = False
            return block

    def _cut(self, size: int) -> Block:
        """Take the front of the smallest free block that fits."""
        large, small = self._recent
        self._merge_all(large)
        shelf = self._shelves[size < SMALL]
        best = bisect_left(shelf, (size,))
        while best < len(shelf) and size < shelf[best][2].least:
            best += 1
        if small and (best == len(shelf) or not self.caching):
            self._merge_all(small)
            return self._cut(size)
        free = shelf[best] if best < len(shelf) and self.caching else self._grow(size)
        _, address, segment = free
        self._shelve(self._unshelve(free) - size, address + size, segment)
        return size, address, segment

    def _collect(self, merge_all: bool = False) -> None:
        """Free the blocks whose owners have died."""
        if self._torn:
            self._take_stock()
        self._torn = True
        while self._dropped:
            if block := self._live.pop(self._dropped.pop(), None):
                size, address, segment = block
                self._allocated -= size
                if self.nan_fill:
                    self._spoil(size, address, segment)
                if segment.least <= size:
                    self._recent[size < SMALL][size].append(block)
                else:
                    self._merge(size, address, segment)
        if merge_all:
            for recent in self._recent:
                self._merge_all(recent)
        self._torn = False

    def _merge_all(self, recent: Waiting) -> None:
        while recent:
            for size, address, segment in recent.popitem()[1]:
                self._merge(size, address, segment)

    def _merge(self, size: int, start: int, segment: Segment) -> None:
        end = start + size
        if start != segment.start and start in self._ending:
            start -= self._unshelve(self._ending[start])
        if end != segment.end and end in self._starting:
            end += self._unshelve(self._starting[end])
        self._shelve(end - start, start, segment)
        if segment.least > size:  # it was made for this block alone, with caching off
            self._release(segment)

    def _spoil(self, size: int, address: int, segment: Segment) -> None:
        self.driver.spoil(segment.buffer, address - segment.start, size)

    def _grow(self, size: int) -> Block:
        """A new segment, as one free block. This is the only place that asks for memory."""
        roomy, least = self._roomy(size) if self.caching else (size, size + 1)
        # When shapes keep changing, idle segments of the wrong size would pile up. But a step that
        # asks again for what was given back needs more room than that, and would ask for ever.
        self._most_needed = max(self._most_needed, self._peak_allocated, self._allocated + size)
        if roomy not in self._given_back:
            self._give_back(down_to=self._most_needed * 5 // 4 - roomy)
        for attempt in (roomy, size):
            if self.limit is None or self.reserved + attempt <= self.limit:
                try:
                    return self._add_segment(attempt, size < SMALL, least)
                except MemoryError:
                    pass
            self._give_back()
        self._most_needed = 0
        raise OutOfMemoryError(self.excuse(size))

    def _roomy(self, size: int) -> tuple[int, int]:
        """A size for the segment, with about an eighth to spare, and its `least`."""
        if size < SMALL:
            small = sum(each.end - each.start for each in self._segments.values() if each.is_small)
            # Ample room saves merging. A few scalars do not need it, and a limit cannot spare it.
            return SMALL * max(8 if small and self.limit is None else 1, small // 8 // SMALL), 0
        if any(size * 3 // 4 <= free < size for free, _, _ in self._shelves[0]):
            # A block that just fails to fit was left by something that grows, like a key-value
            # cache. Leave room for it to go on, and keep out small things that would pin it.
            return size + max(size // 8 // ALIGNMENT * ALIGNMENT, min(size, 1 << 16)), size // 16
        return size * max(1, self._allocated // 8 // size), 0

    def _add_segment(self, size: int, is_small: bool, least: int) -> Block:
        start = self._next_address
        segment = Segment(self.driver.new_segment(size), start, start + size, is_small, least)
        self._next_address += size
        self._segments[start] = segment
        self._driver_allocations += 1
        self.reserved += size
        self._peak_reserved = max(self._peak_reserved, self.reserved)
        self._shelve(size, start, segment)
        return self._starting[start]

    def _give_back(self, down_to: int = 0) -> None:
        """Return wholly free segments to the driver until only `down_to` bytes are reserved."""
        for size, _, segment in self._shelves[0] + self._shelves[1]:
            if self.reserved > down_to and size == segment.end - segment.start:
                self._release(segment)
                self._given_back.append(size)

    def _release(self, segment: Segment) -> None:
        self.driver.synchronize()  # a queued kernel may still be using it
        self.reserved -= self._unshelve(self._starting[segment.start])
        del self._segments[segment.start]

    def excuse(self, size: int) -> str:
        """tools/holders.py replaces this with a report of who has the memory."""
        return f"out of memory: asked for {size} bytes with {self.reserved} reserved"

    def live(self) -> list[tuple[Any, Block]]:
        """Every live block, with its owner."""
        with self._lock:
            owners = [(ref(), block) for ref, block in self._live.items()]
        return [(owner, block) for owner, block in owners if owner is not None]

    def stats(self) -> Stats:
        with self._lock:
            self._collect(merge_all=True)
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
            self._collect(merge_all=True)
            self._torn = True
            self._give_back()
            self._given_back.clear()
            self._most_needed, self._torn = 0, False
