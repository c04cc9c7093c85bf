"""The pool: the core's allocator (core/allocator.py), with a policy around it.

The allocator says where a block goes. The pool decides how large a new segment is, when an idle one
goes back to the driver, and what happens at the limit (eviction.py). It also counts, and serves
several threads.

Small blocks have segments of their own, so that one long-lived scalar cannot pin a large segment.

A freed block does not merge at once. It waits in a bin for a request of its own size, which in a
training loop soon comes. Large blocks merge as soon as a request finds its bin empty, and small
ones only before the pool would grow.
"""

import math
import sys
import threading
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..core.allocator import ALIGNMENT, Allocator, Block, OutOfMemoryError, Segment
from .eviction import Evictor
from .holders import largest_holders
from .sizes import in_units

SMALL = 1 << 14  # bytes. Splitting and merging a smaller block costs more than the kernel on it
SPARE = 8  # a new segment has an eighth to spare, so the driver is asked O(log n) times
TRIM_ABOVE = 1.25  # times the most that was ever needed. Beyond that, idle segments go back
NEAR_MISS = 0.75  # a free block this near a request's size was left by something that is growing
MIN_HEADROOM = 1 << 16  # bytes left for it to grow by. Less would soon be used up
PINNING = 16  # a block so many times smaller is kept out of that room, which it could pin
TRIMS_KEPT = 64  # sizes of the latest segments given back: more than a step asks for again

Bins = dict[int, list[Block]]  # freed blocks that have not merged yet, by size

ANY_SMALL = range(SMALL)
ANY_LARGE = range(SMALL, sys.maxsize)
NOTHING = range(0)  # what a segment serves that was made for one block, with caching off


@dataclass(frozen=True)
class Stats:
    """The pool's counters. The first four are bytes."""

    allocated: int  # in live blocks, each rounded up to the alignment
    peak_allocated: int
    reserved: int  # in segments: live and cached together
    peak_reserved: int
    allocations: int  # requests served
    driver_allocations: int  # those that needed a new segment
    evictions: int = 0  # arrays that were given up to meet the limit
    recomputations: int = 0  # operations that were run again to bring them back


class Pool(Allocator):
    """Of its device it needs `new_buffer`, `synchronize` and `fill_with_nan`."""

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self._limit: float | None = None
        self.evictor: Evictor | None = None  # only while there is a limit
        self.is_evicting = False  # it has come to that, under this limit
        self.nan_fill = False
        self.segments: dict[int, Segment] = {}  # by address
        self.small_bins: Bins = defaultdict(list)
        self.large_bins: Bins = defaultdict(list)
        self.trimmed: deque[int] = deque(maxlen=TRIMS_KEPT)
        self.most_needed = 0
        self.allocated = self.peak_allocated = 0
        self.reserved = self.peak_reserved = 0
        self.allocations = self.driver_allocations = 0
        self.evictions = self.recomputations = 0
        self.lock = threading.RLock()
        self.is_updating = False  # if it is true between calls, Ctrl-C cut the last one short

    @property
    def limit(self) -> float | None:
        return self._limit

    @limit.setter
    def limit(self, limit: float | None) -> None:
        self._limit = limit
        self.is_evicting = False
        if limit is not None and not self.evictor:
            self.evictor = Evictor(self).__enter__()
        elif limit is None and self.evictor:
            evictor = self.evictor
            self.evictor = None
            evictor.retire()

    @property
    def caching(self) -> bool:
        return self.alignment == ALIGNMENT

    @caching.setter
    def caching(self, enabled: bool) -> None:
        self.alignment = ALIGNMENT if enabled else 1

    # Handing blocks out, and taking them back.

    def allocate(self, size: int, owner: Any) -> Block:
        with self.lock:  # as `updating` does, but this runs for every array
            if self.is_updating:
                self.repair()
            self.is_updating = True
            block = super().allocate(size, owner)
            self.allocations += 1
            self.allocated += block.size
            if self.allocated > self.peak_allocated:
                self.peak_allocated = self.allocated
            if self.nan_fill:
                self.fill_with_nan(block)
            self.is_updating = False
            return block

    def take(self, size: int) -> Block:
        if self.alignment != ALIGNMENT:  # caching is off
            return self.remove_free(self.grow(size))
        bins = self.small_bins if size < SMALL else self.large_bins
        alike = bins.get(size)
        if alike:
            return alike.pop()
        self.empty(self.large_bins)
        return super().take(size)

    def release(self, block: Block) -> None:
        self.allocated -= block.size
        if self.nan_fill:
            self.fill_with_nan(block)
        if block.segment.serves is NOTHING:
            super().release(block)
            self.give_back(block.segment)
        elif block.size < SMALL:
            self.small_bins[block.size].append(block)
        else:
            self.large_bins[block.size].append(block)

    def empty(self, bins: Bins) -> None:
        while bins:
            _, blocks = bins.popitem()
            for block in blocks:
                super().release(block)

    def empty_bins(self) -> None:
        self.empty(self.small_bins)
        self.empty(self.large_bins)

    def fill_with_nan(self, block: Block) -> None:
        offset = block.address - block.segment.address
        self.device.fill_with_nan(block.segment.buffer, offset, block.size)

    # Growing and trimming.

    def grow(self, size: int) -> Block:
        """No free block fits. Try the bins, then the driver, and then evicting."""
        self.empty_bins()
        hole = self.caching and self.best_fit(size)
        hole = hole or self.add_segment(size)
        if not hole and self.evictor and size <= self.reserved + self.room():
            hole = self.evict_for(size)
        if not hole:
            self.trim()
            self.most_needed = 0
            if self.evictor:
                self.evictor.running.clear()
            raise OutOfMemoryError(self.report(size))
        return hole

    def add_segment(self, size: int) -> Block | None:
        """One with room to spare if possible, else a tight one."""
        wanted, serves = self.next_segment(size)
        self.most_needed = max(self.most_needed, self.peak_allocated, self.allocated + size)
        # When shapes keep changing, idle segments of the wrong size would pile up. But a step that
        # asks again for what was trimmed needs more room than that, and would ask for ever.
        if wanted not in self.trimmed and not self.is_evicting:
            self.trim(down_to=self.most_needed * TRIM_ABOVE - wanted)
        hole = self.try_to_grow(wanted)
        if not hole and not self.is_evicting and size <= self.room() + self.idle():
            self.trim()
            hole = self.try_to_grow(wanted) or self.try_to_grow(size)
        if hole:
            hole.segment.serves = serves
        return hole

    def room(self) -> float:
        """By how much the pool may still grow."""
        return math.inf if self.limit is None else self.limit - self.reserved

    def idle(self) -> int:
        return sum(segment.size for segment in self.idle_segments())

    def evict_for(self, size: int) -> Block | None:
        """Evict neighbours that merge into a hole. Failing that, empty segments and trade them."""
        evictor: Any = self.evictor
        hole = None
        if size < SMALL:  # in a large segment, it could pin a hole for good
            hole = self.trade_idle(size)
        hole = hole or self.any_hole(size)
        while not hole and self.caching and evictor.make_room(size):
            self.is_evicting = True
            hole = self.any_hole(size)
        hole = hole or self.trade_idle(size)
        while not hole and evictor.evict_cheapest():
            self.is_evicting = True
            hole = self.any_hole(size) or self.trade_idle(size)
        return hole

    def any_hole(self, size: int) -> Block | None:
        """At the limit, a hole will do whichever sizes its segment is meant for."""
        self.collect()
        self.empty_bins()
        first = bisect_left(self.free, (size,))
        return self.free[first] if first < len(self.free) else None

    def trade_idle(self, size: int) -> Block | None:
        """Give back just enough idle segments for a new one."""
        if size > self.room() + self.idle():
            return None
        wanted, serves = self.next_segment(size)
        if size >= SMALL:  # there is no room to spare
            wanted = size
        self.trim(down_to=self.reserved + self.room() - wanted)
        hole = self.try_to_grow(wanted) or self.try_to_grow(size)
        if hole:
            hole.segment.serves = serves
        return hole

    def defragment(self) -> None:
        """A hole cannot span two segments. In one large one, any neighbours may be evicted."""
        with self.lock, self.updating():
            self.empty_bins()
            idle = [each for each in self.idle_segments() if each.serves is not ANY_SMALL]
            size = int(min(self.room() + sum(each.size for each in idle), self.most_needed))
            if len(idle) > 1:
                for segment in idle:
                    self.give_back(segment)
                hole = self.try_to_grow(size - size % ALIGNMENT)
                if hole:
                    hole.segment.serves = ANY_LARGE

    def next_segment(self, size: int) -> tuple[int, range]:
        """How large a new segment for this request should be, and which ones it should serve."""
        if not self.caching:
            return size, NOTHING
        if size < SMALL:
            so_far = sum(each.size for each in self.segments.values() if each.serves is ANY_SMALL)
            # Ample room saves merging. A few scalars do not need it, and a limit cannot spare it.
            least = SPARE if so_far and self.limit is None else 1
            return SMALL * max(least, so_far // SPARE // SMALL), ANY_SMALL
        large_holes = [hole.size for hole in self.free if hole.segment.serves is not ANY_SMALL]
        if any(NEAR_MISS * size <= hole < size for hole in large_holes):  # as a key-value cache is
            headroom = max(size // SPARE // ALIGNMENT * ALIGNMENT, min(size, MIN_HEADROOM))
            return size + headroom, range(max(SMALL, size // PINNING), sys.maxsize)
        return size * max(1, self.allocated // SPARE // size), ANY_LARGE

    def try_to_grow(self, size: int) -> Block | None:
        if size > self.room():
            return None
        try:
            hole = super().grow(size)
        except MemoryError:
            return None
        self.segments[hole.address] = hole.segment
        self.driver_allocations += 1
        self.reserved += size
        self.peak_reserved = max(self.peak_reserved, self.reserved)
        return hole

    def idle_segments(self) -> list[Segment]:
        return [hole.segment for hole in self.free if hole.size == hole.segment.size]

    def trim(self, down_to: float = 0) -> None:
        """Give wholly free segments back, until only `down_to` bytes are reserved."""
        idle = self.idle_segments()
        idle.sort(key=lambda segment: segment.serves is ANY_SMALL)  # those are needed again soonest
        for segment in idle:
            if self.reserved > down_to:
                self.give_back(segment)
                self.trimmed.append(segment.size)

    def give_back(self, segment: Segment) -> None:
        self.device.synchronize()  # a queued kernel may still be using it
        self.remove_free(self.starting_at[segment.address])
        del self.segments[segment.address]
        self.reserved -= segment.size

    def report(self, size: int) -> str:
        cause = "the device refused" if self.limit is None else f"limit {in_units(self.limit)}"
        return (
            f"out of memory: asked for {in_units(size)} with {in_units(self.allocated)} allocated "
            f"and {in_units(self.reserved)} reserved ({cause}). {self.holders()}"
        )

    def holders(self) -> str:
        listed = largest_holders(self.live())
        if not self.evictor:
            return listed
        return (
            f"{listed}\nOnly what the graph alone holds can be evicted, and only if operations of "
            "the graph made it: not weights, gradients, data, what a variable has, what a Function "
            "or a Kernel made, or what was made from a tensor that has been written to since. "
            "Those cannot be moved either, so the free bytes between them may make no hole."
        )

    # Staying consistent.

    @contextmanager
    def updating(self) -> Iterator[None]:
        """Bring the pool up to date. The block that follows may change it in several steps."""
        if self.is_updating:
            self.repair()
        self.is_updating = True
        self.collect()
        yield
        self.is_updating = False

    def repair(self) -> None:
        """Work out everything else from the segments and the blocks in use, which are the truth."""
        for table in self.free, self.starting_at, self.ending_at, self.small_bins, self.large_bins:
            table.clear()
        self.in_use = {owner: block for owner, block in self.in_use.items() if owner() is not None}
        self.dead_owners[:] = [owner for owner in self.dead_owners if owner in self.in_use]
        blocks = sorted(self.in_use.values(), key=lambda block: -block.address)
        self.allocated = sum(block.size for block in blocks)
        self.reserved = sum(segment.size for segment in self.segments.values())
        for segment in self.segments.values():
            start = segment.address
            while blocks and blocks[-1].segment is segment:
                block = blocks.pop()
                self.add_gap(start, block.address, segment)
                start = block.address + block.size
            self.add_gap(start, segment.address + segment.size, segment)

    def add_gap(self, start: int, end: int, segment: Segment) -> None:
        if start < end:
            self.add_free(Block(end - start, start, segment))

    # What minigrad.memory shows.

    def live(self) -> list[tuple[Any, Block]]:
        """Every live block, with its owner."""
        with self.lock:
            pairs = [(owner(), block) for owner, block in self.in_use.items()]
        return [(owner, block) for owner, block in pairs if owner is not None]

    def stats(self) -> Stats:
        with self.lock, self.updating():
            return Stats(
                self.allocated,
                self.peak_allocated,
                self.reserved,
                self.peak_reserved,
                self.allocations,
                self.driver_allocations,
                self.evictions,
                self.recomputations,
            )

    def reset_peak(self) -> None:
        with self.lock, self.updating():
            self.peak_allocated = self.allocated
            self.peak_reserved = self.reserved

    def empty_cache(self) -> None:
        with self.lock, self.updating():
            self.empty_bins()
            self.trim()
            self.trimmed.clear()
            self.is_evicting = False
            self.most_needed = 0
