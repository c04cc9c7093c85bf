"""Under a memory limit, where each array came from, so that it can be made again and again.

Every operation of the graph leaves a `Step`. That is a recipe (recompute.py) which may run many
times, and which keeps none of the arrays that other steps made. It does keep its sources: weights,
data, and whatever else no step made. Each array that it makes has a `Result`, which outlives that.

A node owns its step, and a step those before it. All other links are weak, so there is no cycle.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from ..core import Array, Op, Saved, Storage
from ..core.engine import tick
from .recompute import Place, Recipe, view_of


class Neighbourhood:
    """Connected results that are all absent, as a union-find set. Remaking one may take all."""

    def __init__(self, cost: int) -> None:
        self.cost = cost
        self.parent: Neighbourhood | None = None

    def root(self) -> Neighbourhood:
        here = self
        while here.parent:
            here.parent = here.parent.parent or here.parent  # halve the path
            here = here.parent
        return here

    def absorb(self, other: Neighbourhood) -> None:
        if other is not self:
            self.cost += other.cost
            other.parent = self


class Result:
    """One of the arrays that a step makes, whether or not it is in memory now."""

    def __init__(self, step: Step, index: int) -> None:
        self.step = weakref.ref(step)
        self.index = index
        self.readers: list[weakref.ref[Step]] = []
        self.holders: list[weakref.ref[Saved]] = []  # what nodes have saved of it
        self.absent: Neighbourhood | None = None

    def place_in(self, storage: Storage, on_death: Any) -> None:
        """It has been made, for the first time or again."""
        self.storage = weakref.ref(storage, on_death)
        self.version = storage.version
        self.last_used = tick()
        self.leave_neighbourhood()

    def live_storage(self) -> Storage | None:
        storage: Any = self.storage()
        if storage and storage.version == self.version and not storage.was_exposed:
            return storage
        return None

    def neighbourhoods(self) -> set[Neighbourhood]:
        """Those of the absent results that it is made from, or that are made from it."""
        step = self.step()
        neighbours = [link.result for link in step.links] if step else []
        for reader in live(self.readers):
            neighbours += reader.results
        return {each.absent.root() for each in neighbours if each.absent}

    def join_neighbourhood(self) -> None:
        """Its array is gone."""
        step = self.step()
        if step and not step.is_done and not self.absent:
            self.absent = Neighbourhood(step.cost)
            for other in self.neighbourhoods():
                self.absent.absorb(other)

    def leave_neighbourhood(self) -> None:
        """The set is not split, which would be slow. It only loses this cost."""
        step = self.step()
        if step and self.absent:
            self.absent.root().cost -= step.cost
        self.absent = None


class Link(Saved):
    """A step's operand that another step made. It has its array only while that is needed."""

    def __init__(self, result: Result, x: Array) -> None:
        self.result = result
        self.recipe = result.step()
        self.place = Place(result.index, x.layout, x.offset - x.storage.start)
        self.array = None


class Step(Recipe):
    runs_once = False
    cost = 0
    size = 0  # of its results, in elements
    is_done = False  # backward has passed its node

    def __init__(self, op: Op, operands: Sequence[Any], settings: Any, tracker: Any) -> None:
        super().__init__(op, operands, settings)
        self.tracker = tracker
        self.links = [x for x in self.inputs() if isinstance(x, Link)]
        self.results: list[Result] = []

    def can_run(self) -> bool:
        return all(link.recipe.results for link in self.links)

    def check(self) -> None:
        """Nothing can be wrong: before a source is overwritten, the tracker copies it."""

    def run(self) -> None:
        with self.tracker.pool.lock:
            plan = self.plan()
            try:
                self.tracker.charge(plan)
                for step in plan:
                    step.make()
            finally:
                for step in plan:
                    step.let_go()

    def plan(self) -> list[Step]:
        """This step and those that make its absent operands, oldest first. It does not recurse."""
        found = {self}
        stack = [self]
        while stack:
            for link in stack.pop().links:
                storage = link.result.live_storage()
                if storage:
                    link.array = view_of(storage, link.place.layout, link.place.skip)
                    link.version = storage.version
                    link.result.last_used = tick()
                    continue
                link.recipe.users[link] = link.place
                if link.recipe not in found:
                    found.add(link.recipe)
                    stack.append(link.recipe)
        return sorted(found, key=lambda step: step.born)

    def compute(self, values: list[Any], settings: dict[str, Any]) -> Sequence[Array]:
        arrays = super().compute(values, settings)
        self.tracker.note_remade(self, arrays)
        return arrays

    def target(self) -> Array:
        return self.copy_of_target()

    def finish(self) -> None:
        self.users.clear()
        self.let_go()

    def let_go(self) -> None:
        for link in self.links:
            link.array = None
            link.recipe.users.pop(link, None)

    def keep(self, result: Result, storage: Storage) -> None:
        """An operand can no longer be made again, so it becomes a source."""
        for link in self.links:
            if link.result is result:
                Saved.__init__(link, view_of(storage, link.place.layout, link.place.skip))
        self.links = [link for link in self.links if link.result is not result]

    def forget(self) -> None:
        """It will never run again, so it need not keep its sources."""
        self.operands = ()
        self.settings = {}
        self.links = []
        self.results = []

    def descendants(self) -> Iterable[Step]:
        for result in self.results:
            yield from live(result.readers)


def live(references: Iterable[weakref.ref[Any]]) -> list[Any]:
    found = [reference() for reference in references]
    return [each for each in found if each is not None]


def closure(start: Iterable[Step], neighbours: Any) -> set[Step]:
    """These steps, and all that `neighbours(step)` leads to from them."""
    found = set(start)
    stack = list(found)
    while stack:
        for step in neighbours(stack.pop()):
            if step not in found:
                found.add(step)
                stack.append(step)
    return found
