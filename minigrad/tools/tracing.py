"""`trace`: a record of every launch, allocation and free. It costs nothing while it is off."""

from __future__ import annotations

import math
import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..caller import caller
from ..core import Array, Device, Leaf, Op, Operation, Storage, Tensor, mode
from ..core.allocator import Block
from ..devices import get_device
from ..memory.holders import holders, in_units, saved_arrays
from ..scopes import Observer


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


class Trace:
    """What `trace()` recorded. Print it for a summary, or pass it to `viz.memory`."""

    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self.allocations: list[Allocation] = []
        self.frees: list[Free] = []
        self.existing: list[Allocation] = []  # blocks that were live before the trace began
        self.peak_bytes = self.peak_time = 0

    def live_at_peak(self) -> list[Allocation]:
        """The blocks that make up `peak_bytes`, largest first."""
        made = [a for a in self.existing + self.allocations if a.time <= self.peak_time]
        live = [a for a in made if a.freed is None or a.freed.time > self.peak_time]
        return sorted(live, key=lambda a: -a.bytes)

    def __repr__(self) -> str:
        rows: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for e in sorted([*self.launches, *self.allocations], key=lambda e: e.time):
            row = rows[e.operation, e.phase]
            if isinstance(e, Launch):
                row.update(launches=1, ns=round(e.seconds * 1e9))
            elif isinstance(e, Allocation):
                row.update(blocks=1, bytes=e.bytes, reused=int(bool(e.reused)))
        line = "{:<18}{:<10}{:>9}{:>11}{:>8}{:>12}{:>8}".format
        out = [line("operation", "phase", "launches", "device ms", "blocks", "allocated", "reused")]
        for names, row in rows.items():
            time, size = f"{row['ns'] / 1e6:.3f}", in_units(row["bytes"])
            out.append(line(*names, row["launches"], time, row["blocks"], size, row["reused"]))

        out += ["", f"Live at the peak of {in_units(self.peak_bytes)}:"]
        out += _grouped(self.live_at_peak(), self.peak_time)
        if left := [a for a in self.allocations if not a.freed]:
            out += ["", "Made in the trace, and still live at its end:", *_grouped(left, math.inf)]
        return "\n".join(out)


def _grouped(blocks: list[Allocation], time: float) -> list[str]:
    """A line for each kind of block, with what held it at that time."""
    groups: dict[str, list[int]] = defaultdict(list)
    for a in blocks:
        made = f"{a.operation} at {Path(a.line).name}" if a.time else "before the trace"
        nodes = [node for node in a._nodes if node.until >= time and (a.time or not a.holder)]
        holder = " and ".join(dict.fromkeys(node.name for node in nodes))
        if nodes and not any(node.was_used for node in nodes):
            holder += " for a backward that has not come (no_grad would spare it)"
        holder = holder or a.holder or ("" if a.time else a.contents)
        groups[f"{a.role} from {made}{holder and ', held by '}{holder}"].append(a.bytes)
    ranked = sorted(groups.items(), key=lambda group: -sum(group[1]))
    return [f"{in_units(sum(sizes)):>12} in {len(sizes):>3}  {what}" for what, sizes in ranked]


class _Recorder(Observer):
    hears_all_threads = True

    def __init__(self, record: Trace, device: Device) -> None:
        self.record, self.device, self.time, self.bytes = record, device, 0, 0
        self.running: str | None = None  # the operation whose forward this is
        self.live: dict[weakref.ref[Storage], Allocation] = {}
        self.vacant: list[Allocation] = []  # freed, and not yet wholly built over
        self.savings: dict[weakref.ref[Operation], _Saving] = {}
        before = 0, "", "forward", ""
        record.existing += [
            self.follow(x, block, before, "data") for x, block in device.pool.live()
        ]
        self.name_holders()

    def name_holders(self) -> None:
        for storage, (role, name) in holders().items():
            if allocation := self.live.get(weakref.ref(storage)):
                allocation.holder = name
                if role in ("parameter", "gradient") or not allocation.time:
                    allocation.role = role

    def now(self) -> tuple[int, str, str, str]:
        self.time += 1
        line, called = caller()
        if mode.backward is None:
            return self.time, self.running or called.strip("_"), "forward", line
        node: Any = mode.backward.current
        return self.time, node.name, "backward", getattr(node, "origin", None) or line

    def follow(self, storage: Storage, block: Block, when: Any, role: str) -> Allocation:
        size, address, _ = block
        allocation = Allocation(*when, address, size, repr(storage), role)  # type: ignore[call-arg]
        self.live[weakref.ref(storage, self.freed)] = allocation
        self.bytes += size
        if self.bytes > self.record.peak_bytes:
            self.record.peak_bytes, self.record.peak_time = self.bytes, self.time
        return allocation

    def allocated(self, device: Device, storage: Storage, block: Block) -> None:
        if device is not self.device:
            return
        # Inside an operation a block is scratch, unless it turns out to be a result or is saved.
        role = "scratch" if self.running or mode.backward else "data"
        is_at_leaf = mode.backward and isinstance(mode.backward.current, Leaf)
        new = self.follow(storage, block, self.now(), "gradient" if is_at_leaf else role)
        start, end = new.address, new.address + new.bytes
        under = [a for a in self.vacant if a.address < end and start < a.address + a.bytes]
        new.reused = under[-1] if under else None
        self.vacant = [a for a in self.vacant if a.address < start or end < a.address + a.bytes]
        self.record.allocations.append(new)

    def freed(self, storage: weakref.ref[Storage]) -> None:
        if (old := self.live.pop(storage, None)) is not None:
            old.freed = Free(*self.now(), old.address, old.bytes)
            self.bytes -= old.bytes
            self.vacant.append(old)
            self.record.frees.append(old.freed)

    def launched(self, device: Device, kernel: str, args: Sequence[Any], seconds: float) -> None:
        if device is self.device:
            name, sizes = kernel.removeprefix("map_"), [x.shape for x in args if type(x) is Array]
            self.record.launches.append(Launch(*self.now(), name, sizes, seconds))

    def promote(self, arrays: Any, holder: _Saving | None = None) -> None:
        """These are results, gradients or saved by a `holder`, and so no scratch."""
        for x in arrays:
            if type(x) is Array and (allocation := self.live.get(weakref.ref(x.storage))):
                if allocation.role == "scratch":
                    allocation.role = "activation" if allocation.phase == "forward" else "gradient"
                if holder is not None:
                    allocation.held_by.append(holder.name)
                    allocation._nodes += (holder,)

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        # One that makes a tensor from nothing goes by the name that the user called it by.
        self.running = op.name if operands else None

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        self.running = None
        self.promote(results)
        if node is not None:
            node.origin = caller()[0]
            saving = self.savings[weakref.ref(node, self.let_go)] = _Saving(node.name)
            self.promote(saved_arrays(node).values(), saving)

    def let_go(self, node: weakref.ref[Operation]) -> None:
        if saving := self.savings.pop(node, None):
            saving.until = self.time

    def differentiated(self, node: Operation, grads: Sequence[Tensor | None]) -> None:
        self.promote(grad._array for grad in grads if grad is not None)
        if saving := self.savings.get(weakref.ref(node)):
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
        recorder.name_holders()
        recorder.live.clear()
        recorder.savings.clear()
