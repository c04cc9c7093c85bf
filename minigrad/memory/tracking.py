"""Under a memory limit, an observer notes how each result can be made again (lineage.py).

It also keeps those notes true. If a source is overwritten, either it is copied first, or what was
made from it can no longer be evicted.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from ..core import Array, Op, Operation, Saved, Storage, Tensor, mode, tell
from ..core.allocator import OutOfMemoryError
from ..core.engine import tick
from ..scopes import Observer
from . import policy
from .lineage import Link, Result, Step, closure, live
from .recompute import view_of
from .sizes import in_units

MOST_PASSES = 10  # backward gives up once it has recomputed so many times its forward pass


class Tracker(Observer):
    hears_all_threads = True
    is_retired = False

    def __init__(self, pool: Any) -> None:
        self.pool = pool
        self.running: dict[int, Step] = {}  # by thread
        self.steps: weakref.WeakSet[Step] = weakref.WeakSet()
        self.results: dict[weakref.ref[Storage], Result] = {}  # those that are in memory
        self.dead: list[weakref.ref[Storage]] = []
        self.sources: Any = weakref.WeakKeyDictionary()  # for a storage, the steps that keep it

    def retire(self) -> None:
        """The limit is lifted. Whatever is evicted comes back, so that nothing need be watched."""
        self.is_retired = True
        try:
            for step in sorted(self.steps, key=lambda step: step.born):
                if step.users:
                    step.run()
            for step in list(self.steps):
                step.forget()
        finally:
            self.running.clear()
            self.close()

    def needed_steps(self) -> set[Step]:
        """Those that something evicted depends on."""
        waited_for = [step for step in self.steps if step.users]
        return closure(waited_for, lambda step: [link.recipe for link in step.links])

    # Forward.

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        if "out" in settings:
            self.writing([settings["out"]])
        thread = threading.get_ident()
        self.running.pop(thread, None)  # that of an operation that raised
        if mode.interceptor or not mode.grad_enabled:
            return
        values, edges = op.unwrap(operands)
        if not any(edges):
            return
        with self.pool.lock:
            noted = [self.note(x, bool(edge)) for x, edge in zip(values, edges)]
            noted_settings = {name: self.note(x, True) for name, x in settings.items()}
            keeps_target = "out" not in settings or isinstance(noted_settings["out"], Link)
            if keeps_target and all(map(_is_alike, noted, values)):
                self.running[thread] = Step(op, noted, noted_settings, self)

    def note(self, x: Any, has_history: bool) -> Any:
        """An operand as a step keeps it. Like the graph, a lineage ends at a detached tensor."""
        if not isinstance(x, Array):
            return x
        result = has_history and self.result_in(x.storage)
        if not result:
            return Saved(x)
        result.last_used = tick()
        return Link(result, x)

    def result_in(self, storage: Storage) -> Result | None:
        """The result that a storage holds now, if its step can make it again."""
        result = self.results.get(weakref.ref(storage))
        step = result and result.step()
        if result and step and step.results and result.live_storage():
            return result
        return None

    def ran(self, op: Op, arrays: Sequence[Array], node: Operation | None) -> None:
        step = self.running.pop(threading.get_ident(), None)
        if node is None:
            return
        with self.pool.lock:
            self.bury()
            is_here = all(x.device is self.pool.device for x in arrays)
            if step and step.op is op and is_here and step.can_run():
                self.add(step, arrays, node)
            for saved in node.saved.values():
                if isinstance(saved, Saved) and saved.array is not None:
                    result = self.result_in(saved.array.storage)
                    if result and saved.version == result.version:
                        result.holders.append(weakref.ref(saved))

    def add(self, step: Step, arrays: Sequence[Array], node: Any) -> None:
        storages = set()
        for index, x in enumerate(arrays):
            is_new = x.storage.version > step.born  # else it is only a view
            if is_new and x.size and x.storage not in storages:
                storages.add(x.storage)
                step.results.append(Result(step, index))
                self.place(step.results[-1], x.storage)
        if not step.results:
            return
        shapes = []
        for operand in step.inputs():
            if isinstance(operand, Link):
                operand.result.readers.append(weakref.ref(step))
                shapes.append(operand.place.layout.shape)
            else:
                self.add_source(operand.array.storage, step)
                shapes.append(operand.array.shape)
        step.cost = policy.cost(step.op.name, shapes, [x.shape for x in arrays])
        step.size = sum(storage.layout.size for storage in storages)
        self.steps.add(step)
        node.step = step
        node.cost = step.cost

    def add_source(self, storage: Storage, reader: Step) -> None:
        if storage not in self.sources:
            self.sources[storage] = weakref.WeakSet()
        self.sources[storage].add(reader)

    def place(self, result: Result, storage: Storage) -> None:
        self.results.pop(weakref.ref(storage), None)  # a write in place ends the result before
        result.place_in(storage, self.dead.append)
        self.results[result.storage] = result

    def bury(self) -> None:
        """Take note of the arrays that have died."""
        while self.dead:
            storage = self.dead.pop()
            result = self.results.pop(storage, None)
            if result and result.storage is storage:
                result.join_neighbourhood()

    # Losing a source.

    def writing(self, arrays: Sequence[Array]) -> None:
        """These are about to be overwritten. What was made from them must be kept, or they must."""
        with self.pool.lock:
            for storage in {x.storage for x in arrays}:
                readers = list(self.sources.get(storage, ()))
                if any(step.users for step in closure(readers, Step.descendants)):
                    self.copy_source(storage, readers)
                else:
                    self.cut_off(readers)
                self.sources.pop(storage, None)

    def copy_source(self, storage: Storage, readers: Sequence[Step]) -> None:
        copy = view_of(storage, storage.layout, 0).copy().storage
        for saved in held_by(readers, storage):
            saved.array = view_of(copy, saved.array.layout, saved.array.offset - storage.start)
            saved.version = copy.version

    def cut_off(self, steps: Iterable[Step]) -> None:
        """These can never run again. The nearest results in memory become sources."""
        stack = list(steps)
        while stack:
            step = stack.pop()
            for result in step.results:
                storage = result.live_storage()
                for reader in live(result.readers):
                    if storage:
                        reader.keep(result, storage)
                        self.add_source(storage, reader)
                    else:
                        stack.append(reader)
            step.forget()

    # Backward.

    def differentiated(self, node: Any, grads: Sequence[Tensor | None]) -> None:
        step = getattr(node, "step", None)
        if step and not mode.backward.retain_graph:
            node.step = None  # or a loss that is kept would keep its batch
            step.is_done = True
            for result in step.results:
                result.leave_neighbourhood()

    def charge(self, plan: Sequence[Step]) -> None:
        """Raise if these steps would take a backward pass beyond what it may recompute."""
        if not mode.backward or self.is_retired:
            return
        notes = mode.backward.notes
        cost = sum(step.cost for step in plan)
        if self not in notes:
            forward = sum(getattr(node, "cost", 0) for node in mode.backward.waiting)
            notes[self] = MOST_PASSES * max(forward, cost)
        notes[self] -= cost
        if notes[self] < 0:
            raise OutOfMemoryError(
                f"out of memory: within the limit of {in_units(self.pool.limit)}, backward would "
                f"recompute more than {MOST_PASSES} times its forward pass. {self.pool.holders()}"
            )

    def note_remade(self, step: Step, arrays: Sequence[Array]) -> None:
        self.pool.recomputations += 1
        tell("remade", self.pool.device, arrays)
        for result in step.results:
            if not result.live_storage():
                self.place(result, arrays[result.index].storage)


def _is_alike(noted: Any, x: Any) -> bool:
    """A copy of NumPy's memory may have other strides, and so be added up in another order."""
    return type(noted) is not Saved or noted.array.strides == x.strides


def held_by(steps: Iterable[Step], storage: Storage | None) -> list[Saved]:
    """The operands of these steps that lie in this storage."""
    inputs = [saved for step in steps for saved in step.inputs()]
    return [saved for saved in inputs if saved.array is not None and saved.array.storage is storage]
