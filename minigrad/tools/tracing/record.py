"""What a trace records. It is plain data: a record keeps no tensor alive, and can be pickled."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

# Kernels and memory.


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
    start: float = 0  # seconds on the trace's clock
    function: str = ""  # the kernel's name in C
    work_items: int = 0
    group: int = 0  # work-items in a work-group, or 0 if the driver chose
    source: str = field(default="", repr=False)  # the text that the driver compiled
    _written: str = field(default="", repr=False)  # the same with comments, and without offsets


@dataclass(eq=False)
class Free(Event):
    """A block going back to the pool."""

    address: int
    bytes: int


@dataclass(eq=False)
class Saving:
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
    holder: str = ""  # what held it when the trace last looked: as it began, ended, or in between
    _nodes: tuple[Saving, ...] = field(default=(), repr=False)
    evicted: bool = False  # whether it was freed to meet the memory limit
    remade: bool = False  # whether it was computed again, after an eviction
    variable: str = ""  # the user's, through which that holder was reached


def is_live(block: Allocation, time: float) -> bool:
    return block.time <= time and not (block.freed and block.freed.time <= time)


def saved_by(block: Allocation, time: float) -> str:
    """The nodes that kept a block for backward at that time."""
    nodes = [node for node in block._nodes if node.until >= time]
    names = " and ".join(dict.fromkeys(node.name for node in nodes))
    if nodes and not any(node.was_used for node in nodes):
        return names + " for a backward that has not come (no_grad would spare it)"
    return names


# The computational graph. Its parts refer to each other by their places in the record's lists.


@dataclass
class Numbers:
    """An array's values or its gradient: all of them if they are few, and a summary."""

    form: str  # dtype and shape
    size: int
    low: float = math.nan
    high: float = math.nan
    mean: float = math.nan
    norm: float = 0
    zeros: int = 0
    not_finite: int = 0
    elements: Any = None  # nested lists


@dataclass
class Call:
    """One call of a module, or one region that the user named."""

    kind: str
    parent: int | None
    name: str = ""


@dataclass(eq=False, kw_only=True)
class Move:
    """One node's turn, in forward or in backward."""

    order: int = 0  # among all moves
    time: int = 0  # of the last event before it was over
    launches: range = range(0)
    blocks: range = range(0)


@dataclass(eq=False)
class Vertex(Move):
    """A node of the graph, or an input that needs no gradient."""

    kind: str  # "operation", "leaf" or "data"
    name: str  # the operation's
    value: Numbers | None
    line: str = ""
    label: str = ""  # the user's name for it
    call: int | None = None  # the innermost
    inputs: list[tuple[str, int | str]] = field(default_factory=list)  # a vertex, or a number
    saved: list[tuple[str, str, Allocation | None]] = field(default_factory=list)
    rule: str = ""
    block: Allocation | None = None  # that holds its value


@dataclass(eq=False)
class Visit(Move):
    """Backward at one vertex."""

    vertex: int
    gradient: Numbers | None  # that it got
    sums: dict[int, Numbers] = field(default_factory=dict)  # so far, of inputs that await more


@dataclass(eq=False)
class Step:
    """One backward pass, with the forward that came before it."""

    vertices: range  # that were made since the step before
    is_whole: bool = True  # whether there was room for all of its graph
    visits: list[Visit] = field(default_factory=list)
    gradients: dict[str, float] = field(default_factory=dict)  # each weight's norm, as reached
    ended: int = 0  # the time
    live_nodes: int = 0  # then


@dataclass
class Weight:
    layer: str
    form: str
    is_frozen: bool = False


@dataclass
class Span:
    """A stretch of the trace's clock, in seconds, and what was done in it."""

    name: str
    kind: str  # "operation", "backward", "module" or "region"
    thread: int
    start: float
    end: float
    launches: range
    blocks: range
    shapes: Sequence[tuple[int, ...]]  # of its inputs
    line: str


class Record:
    # A trace that release 0.1.0 pickled has none of these.
    _recomputed: Mapping[str, int] = MappingProxyType({})  # nodes that gave up what they saved
    shared_bytes = 0  # the most of NumPy's memory that tensors showed at once
    device = ""
    title = ""
    notes: Sequence[str] = ()  # on what the record leaves out
    sources: Mapping[str, list[str]] = MappingProxyType({})  # the user's files
    compiling = 0.0  # seconds
    host_seconds: Sequence[Counter[str]] = ()
    vertices: Sequence[Vertex] = ()
    calls: Sequence[Call] = ()
    steps: Sequence[Step] = ()
    weights: Mapping[str, Weight] = MappingProxyType({})
    spans: Sequence[Span] = ()
    largest_graph = ""  # the variable that kept the most nodes alive, when the trace last looked

    def __init__(self) -> None:
        self.launches: list[Launch] = []
        self.allocations: list[Allocation] = []
        self.frees: list[Free] = []
        self.existing: list[Allocation] = []  # blocks that were live before the trace began
        self.peak_bytes = 0
        self.peak_time = 0

    def live_at_peak(self) -> list[Allocation]:
        """The blocks that make up `peak_bytes`, largest first."""
        blocks = self.existing + self.allocations
        live = [block for block in blocks if is_live(block, self.peak_time)]
        return sorted(live, key=lambda block: -block.bytes)


def count_events(record: Record) -> int:
    return len(record.launches) + len(record.allocations) + len(record.frees)


def where_it_stops(record: Record, time: int) -> str:
    """A sentence for a report that shows no more than this time."""
    steps = sum(step.ended <= time for step in record.steps)
    where = f"{steps:,} whole step{'s' * (steps != 1)}" if steps else "before any step was over"
    return f"This stops at event {time:,}, {'after ' * bool(steps)}{where}. The run went on."
