"""Meeting a memory limit: arrays that only the graph keeps are evicted, and made again in backward.

When a request does not fit, the pool calls `make_room`. That chooses victims (policy.py), and has
the nodes give them up for recipes, just as `checkpoint` does. tracking.py has noted those.
"""

from __future__ import annotations

import heapq
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ..core import Array, Op, Saved, Storage, Tensor, mode, tell
from ..core.engine import tick
from . import policy
from .lineage import Result, Step, live
from .recompute import view_of
from .tracking import Tracker, held_by

RESCORE = 4  # candidates are all scored afresh after a quarter as many requests, so in O(1) each
TRIES = 4  # a request takes the best of so many windows
SLIGHT = 16  # a source so many times smaller than what is made from it is always worth keeping


class Evictor(Tracker):
    has_differentiated = False  # since the pool began to evict
    has_defragmented = False

    def __init__(self, pool: Any) -> None:
        super().__init__(pool)
        self.queue: list[tuple[float, int, Result]] = []  # a heap of candidates, cheapest first
        self.requests_left = 0  # until they are scored afresh
        self.starting_at: dict[int, Result] = {}  # the same candidates, by their blocks' two ends
        self.ending_at: dict[int, Result] = {}

    def differentiated(self, node: Any, grads: Sequence[Tensor | None]) -> None:
        self.has_differentiated = self.pool.is_evicting
        super().differentiated(node, grads)

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        if self.has_differentiated and not self.has_defragmented and not mode.backward:
            self.has_defragmented = True  # once, between two steps, when most of the pool is idle
            self.pool.defragment()
        super().began(op, operands, settings)

    def make_room(self, size: int) -> bool:
        """Evict neighbours that merge into a hole of `size` bytes. Returns whether it could."""
        return self.attempt(lambda: self.evict_window(size))

    def evict_cheapest(self) -> bool:
        """Evict one array, wherever it lies. Returns whether it could."""
        return self.attempt(self.evict_first)

    def attempt(self, evict: Callable[[], bool]) -> bool:
        """With the scores as they are, or else with fresh ones."""
        self.bury()
        self.requests_left -= 1
        if self.requests_left >= 0 and evict():
            return True
        self.requests_left = 0
        if self.drop_orphans():
            return True
        self.rescore()
        return evict()

    def drop_orphans(self) -> bool:
        """Let go of sources that nothing else keeps, such as noise. They cost what they save."""
        needed = self.needed_steps()
        has_dropped = False
        for source in self.sources.keyrefs():
            readers = list(self.sources.get(source(), ())) if source() else []
            if readers and needed.isdisjoint(readers) and _give_up(source, readers):
                self.cut_off(readers)
                has_dropped = True
        return has_dropped

    def evict_first(self) -> bool:
        while self.queue:
            _, _, candidate = heapq.heappop(self.queue)
            if self.block_of(candidate) and self.evict(candidate):
                return True
        return False

    def evict_window(self, size: int) -> bool:
        while self.queue:
            victims = self.choose_victims(size)
            if victims and all(map(self.evict, victims)):
                return True
        return False

    def choose_victims(self, size: int) -> list[Result]:
        """The best window around the first few candidates. The rest queue again, by their score."""
        tried: list[tuple[float, int, Result, list[Result]]] = []
        while self.queue and len(tried) < TRIES:
            _, born, candidate = heapq.heappop(self.queue)
            victims, score = self.window_around(candidate, size)
            if victims:
                tried.append((score, born, candidate, victims))
        if not tried:
            return []
        best, *others = sorted(tried)
        for score, born, candidate, _ in others:
            heapq.heappush(self.queue, (score, born, candidate))
        return best[-1]

    def rescore(self) -> None:
        self.queue = []
        self.starting_at.clear()
        self.ending_at.clear()
        for result in list(self.results.values()):
            block = self.block_of(result)
            if block:
                self.starting_at[block.address] = result
                self.ending_at[block.address + block.size] = result
                self.queue.append((self.price(result) / block.size, tick(), result))
        heapq.heapify(self.queue)
        self.requests_left = len(self.queue) // RESCORE

    def block_of(self, result: Result | None) -> Any:
        """The block that evicting this result might free. None if it cannot be evicted."""
        storage = result and result.live_storage()
        if result and storage and _holders(result, storage) and self.result_in(storage) is result:
            return self.pool.in_use.get(weakref.ref(storage))
        return None

    def price(self, result: Any) -> float:
        cost = result.step().cost + sum(each.cost for each in result.neighbourhoods())
        return policy.price(cost, tick() - result.last_used)

    def window_around(self, candidate: Result, size: int) -> tuple[list[Result], float]:
        """The best victims near this one, and their score. There are none if no hole would do."""
        block = self.block_of(candidate)
        if block is None:
            return [], 0
        missing = size - block.size
        before = self.neighbours(block.address, -1, missing)
        after = self.neighbours(block.address + block.size, 1, missing)
        row = [*reversed(before), (candidate, block.size), *after]
        spans = [policy.Span(n, self.price(result) if result else 0) for result, n in row]
        window = policy.cheapest_window(spans, size)
        if window is None:
            return [], 0
        return [result for result, _ in row[window.first : window.stop] if result], window.score

    def neighbours(self, edge: int, way: int, missing: int) -> list[tuple[Result | None, int]]:
        """Free and evictable blocks from an address on, up or down, for `missing` bytes."""
        holes = self.pool.starting_at if way > 0 else self.pool.ending_at
        candidates = self.starting_at if way > 0 else self.ending_at
        found: list[tuple[Result | None, int]] = []
        while True:
            result = None
            block = holes.get(edge)
            if block is None and missing > 0:
                result = candidates.get(edge)
                block = self.block_of(result)
            if block is None or edge != block.address + (way < 0) * block.size:  # or it has moved
                return found
            found.append((result, block.size))
            edge += way * block.size
            missing -= block.size

    def evict(self, result: Any) -> bool:
        """Have the nodes give it up. If that frees nothing, as a variable has it too, undo it."""
        step = result.step()
        holders = _holders(result, result.storage())
        for saved in holders:
            step.stand_in_for(saved, result.index)
        storage = result.storage()
        if storage is None:
            self.pool.evictions += 1
            tell("evicted", self.pool.device)
            self.bury()
            return True
        for saved in holders:
            _, layout, skip = step.users.pop(saved)
            saved.array = view_of(storage, layout, skip)
        return False


def _holders(result: Result, storage: Storage) -> list[Saved]:
    """The saved values that hold this result now."""
    return [x for x in live(result.holders) if x.array is not None and x.array.storage is storage]


def _give_up(source: Callable[[], Any], readers: Sequence[Step]) -> bool:
    """Take a source from the steps that read it. If that frees nothing, give it back."""
    if source().layout.size * SLIGHT < min(step.size for step in readers):
        return False
    holders = held_by(readers, source())
    places = [(saved.array.layout, saved.array.offset) for saved in holders]
    for saved in holders:
        saved.array = None
    storage = source()
    if storage is None:
        return True
    for saved, (layout, offset) in zip(holders, places):
        saved.array = Array(storage, layout, offset)
    return False
