"""The part of a trace that follows each block of memory, from the pool and back to it.

It holds storages and nodes weakly, so it keeps nothing alive.
"""

from __future__ import annotations

import gc
import weakref
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ... import sharing
from ...core import Array, Device, Leaf, Op, Operation, Saved, Storage, Tensor, mode
from ...core.allocator import Block
from ...memory.holders import Variables, holders, saved_arrays
from .clock import aside
from .record import Allocation, Free, Saving
from .recorder import Recorder, When

BEFORE_THE_TRACE = (0, "", "forward", "")
FIRST_LOOK = 16  # events. Finding holders is slow, so it is done each time that their count doubles


def recomputed(node: Any) -> list[str]:
    """The names of the saved values that a node gave up for a recipe."""
    saved = getattr(node, "saved", {})
    return [name for name, x in saved.items() if isinstance(x, Saved) and x.recipe]


class Blocks:
    EVENTS = "allocated evicted remade shared ran differentiated"

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.record = recorder.record
        self.device = recorder.device
        self.bytes = 0  # that are live now
        self.live: dict[weakref.ref[Storage], Allocation] = {}
        self.vacant: list[Allocation] = []  # freed, and not yet wholly built over
        self.savings: dict[weakref.ref[Operation], Saving] = {}
        self.nodes: weakref.WeakSet[Operation] = weakref.WeakSet()
        self.recomputing: dict[int, str] = {}  # a description of each such node, by its date
        self.next_look = FIRST_LOOK
        self.record.existing += [
            self.follow(storage, block, BEFORE_THE_TRACE, "data")
            for storage, block in self.device.pool.live()
        ]
        self.name_holders()
        self.borrowed: dict[weakref.ref[Storage], int] = {}  # the bytes of each that is NumPy's
        self.borrowed_bytes = 0
        for storage in sharing.borrowed(self.device):
            self.shared(self.device, storage)

    def finish(self) -> None:
        self.name_holders()
        for node in list(self.savings):
            self.note_recomputing(node())
        in_order = [self.recomputing[born] for born in sorted(self.recomputing)]
        self.record._recomputed = dict(Counter(in_order))
        self.live.clear()
        self.borrowed.clear()
        self.savings.clear()

    def block_of(self, x: Any) -> Allocation | None:
        return self.live.get(weakref.ref(x.storage)) if type(x) is Array else None

    def name_holders(self, is_thorough: bool = True) -> None:
        """This cannot wait for the end: by then the function that leaked may have returned."""
        variables = Variables()
        objects = gc.get_objects() if is_thorough else variables.objects
        for storage, holder in holders(variables, objects).items():
            allocation = self.live.get(weakref.ref(storage))
            if allocation is None:
                continue
            allocation.holder = holder.name
            allocation.variable = holder.variable
            if holder.role in ("parameter", "gradient") or not allocation.time:
                allocation.role = holder.role
        sizes = Counter(variables.nodes.values())
        for variable, size in sizes.most_common(1):
            if 2 * size > len(self.nodes) > 0:
                self.record.largest_graph = variable

    def note_recomputing(self, node: Any) -> None:
        names = ", ".join(recomputed(node))
        if names:
            where = Path(node.origin).name or "a line before the trace"
            self.recomputing[node.born] = f"{node.name} at {where} recomputes {names}"

    def now(self) -> When:
        if mode.backward:
            self.note_recomputing(mode.backward.current)
        return self.recorder.now()

    def follow(self, storage: Storage, block: Block, when: When, role: str) -> Allocation:
        """Note a block, and ask to be told when its storage is dropped."""
        allocation = Allocation(*when, block.address, block.size, repr(storage), role)
        self.live[weakref.ref(storage, self.dropped)] = allocation
        self.bytes += block.size
        if self.bytes > self.record.peak_bytes:
            self.record.peak_bytes = self.bytes
            self.record.peak_time = self.recorder.time
        return allocation

    def first_role(self) -> str:
        """Inside an operation a block is scratch, until it proves to be a result or is saved."""
        if mode.backward and isinstance(mode.backward.current, Leaf):
            return "gradient"
        if self.recorder.running or mode.backward:
            return "scratch"
        return "data"

    def promote(self, arrays: Iterable[Any], holder: Saving | None = None) -> None:
        """These are results, gradients or saved by a `holder`, and so no scratch."""
        for allocation in filter(None, map(self.block_of, arrays)):
            if allocation.role == "scratch":
                allocation.role = "activation" if allocation.phase == "forward" else "gradient"
            if holder is not None:
                allocation.held_by.append(holder.name)
                allocation._nodes += (holder,)

    # What it is told.

    def allocated(self, device: Device, storage: Storage, block: Block) -> None:
        if device is not self.device:
            return
        new = self.follow(storage, block, self.now(), self.first_role())
        start = new.address
        end = start + new.bytes
        still_vacant = []
        for old in self.vacant:
            old_end = old.address + old.bytes
            if old.address < end and start < old_end:  # they overlap. The last to be freed counts
                new.reused = old
            if old.address < start or end < old_end:
                still_vacant.append(old)
        self.vacant = still_vacant
        self.record.allocations.append(new)

    def dropped(self, storage: weakref.ref[Storage]) -> None:
        aside(self.freed, storage)

    def freed(self, storage: weakref.ref[Storage]) -> None:
        old = self.live.pop(storage, None)
        if old is None:
            return
        old.freed = Free(*self.now(), old.address, old.bytes)
        self.bytes -= old.bytes
        self.vacant.append(old)
        self.record.frees.append(old.freed)

    def evicted(self, device: Device) -> None:
        if device is self.device and self.vacant:
            self.vacant[-1].evicted = True

    def remade(self, device: Device, arrays: Sequence[Array]) -> None:
        for allocation in filter(None, map(self.block_of, arrays)):
            allocation.role = "activation"
            allocation.remade = True

    def shared(self, device: Device, storage: Storage) -> None:
        if device is self.device:
            size = storage.layout.size * storage.layout.dtype.itemsize
            self.borrowed[weakref.ref(storage, self.unshared)] = size
            self.borrowed_bytes += size
            self.record.shared_bytes = max(self.record.shared_bytes, self.borrowed_bytes)

    def unshared(self, storage: weakref.ref[Storage]) -> None:
        self.borrowed_bytes -= self.borrowed.pop(storage, 0)

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        self.promote(results)
        if self.recorder.time >= self.next_look:
            self.next_look = 2 * self.recorder.time
            self.name_holders(is_thorough=False)
        if node is None:
            return
        self.nodes.add(node)
        saving = Saving(node.name)
        self.savings[weakref.ref(node, self.let_go)] = saving
        self.promote(saved_arrays(node).values(), saving)
        self.note_recomputing(node)

    def let_go(self, node: weakref.ref[Operation]) -> None:
        saving = self.savings.pop(node, None)
        if saving:
            saving.until = self.recorder.time

    def differentiated(self, node: Operation, grads: Sequence[Tensor | None]) -> None:
        self.promote(grad._array for grad in grads if grad is not None)
        saving = self.savings.get(weakref.ref(node))
        if saving:
            saving.was_used = True
        if node.is_freed:
            self.let_go(weakref.ref(node))
