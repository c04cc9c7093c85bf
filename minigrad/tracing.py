"""`trace`: a record of every launch, allocation and free. It costs nothing while it is off."""

from __future__ import annotations

import weakref
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .backend import get_device
from .backend.array import Array, Storage
from .mode import Watcher, caller, changed, mode
from .ops.op import Operation
from .pool import Block, in_units

_ROLES = {"parameter": "parameter", "optimizer state": "parameter", "gradient": "gradient"}


@dataclass(eq=False)
class Event:
    time: int  # counts the events of the trace; 0 is before it began
    operation: str
    phase: str  # "forward" or "backward"
    line: str  # the user's "file:line". In backward, that of the forward being undone


@dataclass(eq=False)
class Launch(Event):
    kernel: str
    sizes: list[tuple[int, ...]]  # the shapes of its arrays
    seconds: float  # on the device


@dataclass(eq=False)
class Free(Event):
    address: int
    bytes: int


@dataclass(eq=False)
class Allocation(Event):
    address: int
    bytes: int
    contents: str  # dtype and shape
    role: str  # "parameter", "activation", "gradient" or "scratch"
    held_by: list[str] = field(default_factory=list)  # the nodes that saved it for backward
    reused: Allocation | None = field(default=None, repr=False)  # whose freed region it took
    freed: Free | None = None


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
            if isinstance(e, Launch):
                rows[e.operation, e.phase].update(launches=1, ns=round(e.seconds * 1e9))
            elif isinstance(e, Allocation):
                rows[e.operation, e.phase].update(
                    blocks=1, bytes=e.bytes, reused=int(bool(e.reused))
                )
        form = "{:<18}{:<10}{:>9}{:>11}{:>8}{:>12}{:>8}"
        lines = [
            form.format(
                "operation", "phase", "launches", "device ms", "blocks", "allocated", "reused"
            )
        ]
        for names, row in rows.items():
            time, size = f"{row['ns'] / 1e6:.3f}", in_units(row["bytes"])
            lines.append(
                form.format(*names, row["launches"], time, row["blocks"], size, row["reused"])
            )

        groups: dict[str, list[int]] = defaultdict(list)
        for a in self.live_at_peak():
            made = (
                f" from {a.operation} at {Path(a.line).name}"
                if a.time
                else " from before the trace"
            )
            held = f", held by {' and '.join(dict.fromkeys(a.held_by))}" if a.held_by else ""
            groups[f"{a.role}{made}{held}"].append(a.bytes)
        lines += ["", f"Live at the peak of {in_units(self.peak_bytes)}:"]
        for what, sizes in sorted(groups.items(), key=lambda group: -sum(group[1])):
            lines.append(f"{in_units(sum(sizes)):>12} in {len(sizes):>3}  {what}")
        return "\n".join(lines)


class _Recorder(Watcher):
    def __init__(self, record: Trace, live: Sequence[tuple[Storage, Block]]) -> None:
        self.record, self.time, self.bytes = record, 0, 0
        self.live: dict[weakref.ref[Storage], Allocation] = {}
        self.vacant: list[Allocation] = []  # freed, and not yet wholly built over
        for storage, block in live:
            record.existing.append(
                self.follow(storage, block, (0, "", "forward", ""), "activation")
            )

    def now(self) -> tuple[int, str, str, str]:
        self.time += 1
        (line, called), node = caller(), mode.backward
        if node is None:
            return self.time, mode.forward or called.strip("_"), "forward", line
        return self.time, node.name, "backward", getattr(node, "origin", None) or line

    def follow(self, storage: Storage, block: Block, when: Any, role: str) -> Allocation:
        dtype, shape = storage.contents
        contents, role = f"{dtype.name}{list(shape)}", _ROLES.get(storage.label, role)
        allocation = Allocation(*when, block.address, block.size, contents, role)  # type: ignore[call-arg]
        self.live[weakref.ref(storage, self.freed)] = allocation
        self.bytes += block.size
        if self.bytes > self.record.peak_bytes:
            self.record.peak_bytes, self.record.peak_time = self.bytes, self.time
        return allocation

    def allocated(self, storage: Storage, block: Block) -> None:
        # Inside an operation a block is scratch, unless it turns out to be a result or is saved.
        inside = mode.forward is not None or mode.backward is not None
        new = self.follow(storage, block, self.now(), "scratch" if inside else "activation")
        start, end = new.address, new.address + new.bytes
        under = [a for a in self.vacant if a.address < end and start < a.address + a.bytes]
        new.reused = under[-1] if under else None
        for old in under:
            if start <= old.address and old.address + old.bytes <= end:
                self.vacant.remove(old)
        self.record.allocations.append(new)

    def freed(self, storage: weakref.ref[Storage]) -> None:
        if (old := self.live.pop(storage, None)) is not None:
            old.freed = Free(*self.now(), old.address, old.bytes)
            self.bytes -= old.bytes
            self.vacant.append(old)
            self.record.frees.append(old.freed)

    def launched(self, kernel: str, args: Sequence[Any], seconds: float) -> None:
        sizes = [x.shape for x in args if type(x) is Array]
        self.record.launches.append(
            Launch(*self.now(), kernel.removeprefix("map_"), sizes, seconds)
        )

    def find(self, arrays: Any) -> list[Allocation]:
        found = [self.live.get(weakref.ref(x.storage)) for x in arrays if type(x) is Array]
        return [allocation for allocation in found if allocation is not None]

    def promote(self, arrays: Any) -> None:
        for allocation in self.find(arrays):
            if allocation.role == "scratch":
                allocation.role = "activation" if allocation.phase == "forward" else "gradient"

    def ran(self, results: Sequence[Array], node: Operation | None) -> None:
        self.promote(results)
        if node is not None:
            node.origin = caller()[0]
            self.promote(node.saved.values())
            for allocation in self.find(node.saved.values()):
                allocation.held_by.append(node.name)

    def differentiated(self, node: Operation, grads: Sequence[Any]) -> None:
        self.promote(grad._array for grad in grads if grad is not None)

    def close(self) -> None:
        while self.live:
            weak, allocation = self.live.popitem()
            allocation.role = _ROLES.get(getattr(weak(), "label", ""), allocation.role)


@contextmanager
def trace() -> Iterator[Trace]:
    """`with trace() as t:` records what the default device does inside the block."""
    device, record = get_device(), Trace()
    recorder = _Recorder(record, device.pool.live())
    device.listeners.append(recorder.launched)
    device.pool.listeners.append(recorder.allocated)
    try:
        with changed(watchers=(*mode.watchers, recorder)):
            yield record
    finally:
        device.listeners.remove(recorder.launched)
        device.pool.listeners.remove(recorder.allocated)
        recorder.close()
