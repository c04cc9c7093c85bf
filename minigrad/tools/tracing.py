"""`trace`: a record of every launch, allocation and free. It costs nothing while it is off."""

from __future__ import annotations

import math
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .. import sharing
from ..caller import caller
from ..core import Array, Device, Leaf, Op, Operation, Saved, Storage, Tensor, mode
from ..core.allocator import Block
from ..devices import get_device
from ..memory.holders import holders, saved_arrays
from ..memory.sizes import in_units
from ..scopes import Observer
from . import timeline


@dataclass(eq=False)
class Event:
    time: int  # counts the events of the trace; 0 is before it began
    operation: str
    phase: str  # "forward" or "backward"
    line: str  # the user's "file:line". In backward, that of the forward being undone


@dataclass(eq=False)
class Launch(Event):
    """One kernel, upload or download."""

    kernel: str
    sizes: list[tuple[int, ...]]  # the shapes of its arrays
    seconds: float  # on the device


@dataclass(eq=False)
class Free(Event):
    """A block going back to the pool."""

    address: int
    bytes: int


@dataclass(eq=False)
class _Saving:
    """A node's hold on what it saved."""

    name: str
    until: float = math.inf
    was_used: bool = False


@dataclass(eq=False)
class Allocation(Event):
    """A block from the pool, and what became of it."""

    address: int
    bytes: int
    contents: str  # dtype and shape
    role: str  # "parameter", "activation", "gradient", "scratch" or "data"
    held_by: list[str] = field(default_factory=list)  # the nodes that saved it for backward
    reused: Allocation | None = field(default=None, repr=False)  # whose freed region it took
    freed: Free | None = None
    holder: str = ""  # what held it when the trace began or, if it was still live, ended
    _nodes: tuple[_Saving, ...] = field(default=(), repr=False)
    evicted: bool = False  # whether it was freed to meet the memory limit
    remade: bool = False  # whether it was computed again, after an eviction


class Trace:
    """What `trace()` recorded. Print it for a summary, or pass it to `viz.memory`."""

    _recomputed: Mapping[str, int] = {}  # how many nodes gave up what they saved, by description
    shared_bytes = 0  # the most of NumPy's memory that tensors showed at once

    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self.allocations: list[Allocation] = []
        self.frees: list[Free] = []
        self.existing: list[Allocation] = []  # blocks that were live before the trace began
        self.peak_bytes = 0
        self.peak_time = 0

    def live_at_peak(self) -> list[Allocation]:
        """The blocks that make up `peak_bytes`, largest first."""
        live = []
        for block in self.existing + self.allocations:
            freed = block.freed.time if block.freed else math.inf
            if block.time <= self.peak_time < freed:
                live.append(block)
        return sorted(live, key=lambda block: -block.bytes)

    def __repr__(self) -> str:
        lines = _by_operation([*self.launches, *self.allocations])
        lines += ["", f"Live at the peak of {in_units(self.peak_bytes)}:"]
        lines += _by_kind(self.live_at_peak(), self.peak_time)
        if self._recomputed:
            lines += ["", "Not kept for backward:"]
            lines += [f"{count:>19}  {what}" for what, count in self._recomputed.items()]
        lines += _evictions(self.existing + self.allocations)
        if self.shared_bytes:
            lines += ["", f"Outside the pool, {in_units(self.shared_bytes)} shared with NumPy."]
        left = [block for block in self.allocations if not block.freed]
        if left:
            lines += ["", "Made in the trace, and still live at its end:"]
            lines += _by_kind(left, math.inf)
        return "\n".join(lines)

    def _repr_png_(self) -> bytes | None:
        """How a notebook shows a trace."""
        return timeline.as_png(self)


def _by_operation(events: list[Event]) -> list[str]:
    """A table of the launches and allocations of each operation."""
    rows: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for event in sorted(events, key=lambda event: event.time):
        row = rows[event.operation, event.phase]
        if isinstance(event, Launch):
            row["launches"] += 1
            row["ns"] += round(event.seconds * 1e9)
        elif isinstance(event, Allocation):
            row["blocks"] += 1
            row["bytes"] += event.bytes
            row["reused"] += event.reused is not None
    line = "{:<18}{:<10}{:>9}{:>11}{:>8}{:>12}{:>8}".format
    lines = [line("operation", "phase", "launches", "device ms", "blocks", "allocated", "reused")]
    for names, row in rows.items():
        milliseconds = f"{row['ns'] / 1e6:.3f}"
        size = in_units(row["bytes"])
        lines.append(
            line(*names, row["launches"], milliseconds, row["blocks"], size, row["reused"])
        )
    return lines


def _by_kind(blocks: list[Allocation], time: float) -> list[str]:
    """A line for each kind of block, with what held it at that time."""
    groups: dict[str, list[int]] = defaultdict(list)
    for block in blocks:
        if block.time:
            kind = f"{block.role} from {block.operation} at {Path(block.line).name}"
            holder = _saved_by(block, time) or block.holder
        else:
            kind = f"{block.role} from before the trace"
            holder = block.holder or _saved_by(block, time) or block.contents
        if holder:
            kind += f", held by {holder}"
        groups[kind].append(block.bytes)
    ranked = sorted(groups.items(), key=lambda group: -sum(group[1]))
    return [f"{in_units(sum(sizes)):>12} in {len(sizes):>3}  {kind}" for kind, sizes in ranked]


def _evictions(blocks: list[Allocation]) -> list[str]:
    lines = []
    for title, chosen in [
        ("Evicted to meet the limit:", [block for block in blocks if block.evicted]),
        ("Made again, for the backward of:", [block for block in blocks if block.remade]),
    ]:
        if chosen:
            lines += ["", title, *_by_kind(chosen, math.inf)]
    return lines


def _saved_by(block: Allocation, time: float) -> str:
    """The nodes that kept a block for backward at that time."""
    nodes = [node for node in block._nodes if node.until >= time]
    names = " and ".join(dict.fromkeys(node.name for node in nodes))
    if nodes and not any(node.was_used for node in nodes):
        return names + " for a backward that has not come (no_grad would spare it)"
    return names


def recomputed(node: Any) -> list[str]:
    """The names of the saved values that a node gave up for a recipe."""
    saved = getattr(node, "saved", {})
    return [name for name, x in saved.items() if isinstance(x, Saved) and x.recipe]


When = tuple[int, str, str, str]  # the fields of an Event
BEFORE_THE_TRACE = (0, "", "forward", "")


class _Recorder(Observer):
    """Fills in a Trace. It holds storages and nodes weakly, so it keeps nothing alive."""

    hears_all_threads = True

    def __init__(self, record: Trace, device: Device) -> None:
        self.record = record
        self.device = device
        self.time = 0
        self.bytes = 0  # that are live now
        self.running: str | None = None  # the operation whose forward this is
        self.live: dict[weakref.ref[Storage], Allocation] = {}
        self.vacant: list[Allocation] = []  # freed, and not yet wholly built over
        self.savings: dict[weakref.ref[Operation], _Saving] = {}
        self.recomputing: dict[int, str] = {}  # a description of each such node, by its date
        record.existing += [
            self.follow(storage, block, BEFORE_THE_TRACE, "data")
            for storage, block in device.pool.live()
        ]
        self.name_holders()
        self.borrowed: dict[weakref.ref[Storage], int] = {}  # the bytes of each that is NumPy's
        self.borrowed_bytes = 0
        for storage in sharing.borrowed(device):
            self.shared(device, storage)

    def finish(self) -> None:
        self.name_holders()
        for node in list(self.savings):
            self.note_recomputing(node())
        in_order = [self.recomputing[born] for born in sorted(self.recomputing)]
        self.record._recomputed = dict(Counter(in_order))
        self.live.clear()
        self.borrowed.clear()
        self.savings.clear()

    def name_holders(self) -> None:
        for storage, (role, name) in holders().items():
            allocation = self.live.get(weakref.ref(storage))
            if allocation is None:
                continue
            allocation.holder = name
            if role in ("parameter", "gradient") or not allocation.time:
                allocation.role = role

    def note_recomputing(self, node: Any) -> None:
        names = ", ".join(recomputed(node))
        if names:
            where = Path(node.origin).name or "a line before the trace"
            self.recomputing[node.born] = f"{node.name} at {where} recomputes {names}"

    def now(self) -> When:
        self.time += 1
        line, called = caller()
        if mode.backward is None:
            return self.time, self.running or called.strip("_"), "forward", line
        node: Any = mode.backward.current
        self.note_recomputing(node)
        origin = getattr(node, "origin", None)
        return self.time, node.name, "backward", origin or line

    def follow(self, storage: Storage, block: Block, when: When, role: str) -> Allocation:
        """Note a block, and ask to be told when its storage is dropped."""
        allocation = Allocation(*when, block.address, block.size, repr(storage), role)
        self.live[weakref.ref(storage, self.freed)] = allocation
        self.bytes += block.size
        if self.bytes > self.record.peak_bytes:
            self.record.peak_bytes = self.bytes
            self.record.peak_time = self.time
        return allocation

    def first_role(self) -> str:
        """Inside an operation a block is scratch, until it proves to be a result or is saved."""
        if mode.backward and isinstance(mode.backward.current, Leaf):
            return "gradient"
        if self.running or mode.backward:
            return "scratch"
        return "data"

    def promote(self, arrays: Iterable[Any], holder: _Saving | None = None) -> None:
        """These are results, gradients or saved by a `holder`, and so no scratch."""
        for x in arrays:
            allocation = type(x) is Array and self.live.get(weakref.ref(x.storage))
            if not allocation:
                continue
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
        for x in arrays:
            allocation = self.live.get(weakref.ref(x.storage))
            if allocation:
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

    def launched(self, device: Device, what: Any, args: Any, seconds: float, _: float) -> None:
        if device is not self.device:
            return
        name = (what if isinstance(what, str) else what.kernel.name).removeprefix("map_")
        sizes = [x.shape for x in args if type(x) is Array]
        self.record.launches.append(Launch(*self.now(), name, sizes, seconds))

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        # One that makes a tensor from nothing goes by the name that the user called it by.
        self.running = op.name if operands else None

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        self.running = None
        self.promote(results)
        if node is None:
            return
        node.origin = caller()[0]
        saving = _Saving(node.name)
        self.savings[weakref.ref(node, self.let_go)] = saving
        self.promote(saved_arrays(node).values(), saving)
        self.note_recomputing(node)

    def let_go(self, node: weakref.ref[Operation]) -> None:
        saving = self.savings.pop(node, None)
        if saving:
            saving.until = self.time

    def differentiated(self, node: Operation, grads: Sequence[Tensor | None]) -> None:
        self.promote(grad._array for grad in grads if grad is not None)
        saving = self.savings.get(weakref.ref(node))
        if saving:
            saving.was_used = True
        if node.is_freed:
            self.let_go(weakref.ref(node))


@contextmanager
def trace() -> Iterator[Trace]:
    """`with trace() as t:` records what the default device does inside the block."""
    recorder = _Recorder(Trace(), get_device())
    try:
        with recorder:
            yield recorder.record
    finally:
        recorder.finish()
