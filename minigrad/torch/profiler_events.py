"""A trace's spans as the profiler's events: their table, and the file that Perfetto opens.

Times are in microseconds. Under a trace the host waits for each kernel, so "CPU" time includes the
time of the kernels, as it does when PyTorch computes on a CPU. "Device" time is theirs alone.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from ..memory.sizes import in_units
from ..tools.tracing.costs import in_time_units, short
from ..tools.tracing.record import Record, Span

MICROSECONDS = 1e6
DEVICE_TRACK = 0  # in the file, beside one for each thread

TOTALS = "cpu_time_total", "device_time_total", "cpu_memory_usage"  # each also has a `self_` part


@dataclass
class Event:
    """One span, or the sum of all that have one key. `self_` leaves out the spans inside it."""

    key: str
    input_shapes: Any = ""
    line: str = ""
    count: int = 1
    cpu_time_total: float = 0
    device_time_total: float = 0
    cpu_memory_usage: int = 0  # bytes allocated
    self_cpu_time_total: float = 0
    self_device_time_total: float = 0
    self_cpu_memory_usage: int = 0
    span: Any = field(default=None, repr=False)

    name = property(lambda self: self.key)
    cpu_time = property(lambda self: self.cpu_time_total / self.count)
    device_time = property(lambda self: self.device_time_total / self.count)
    device_memory_usage = property(lambda self: self.cpu_memory_usage)
    self_device_memory_usage = property(lambda self: self.self_cpu_memory_usage)


def spans_of(record: Record) -> list[Span]:
    """Outer ones first. A launch outside any operation, such as an optimizer's, gets its own."""
    spans = list(record.spans)
    covered = {i for span in spans if span.kind in ("operation", "backward") for i in span.launches}
    thread = spans[0].thread if spans else 1
    for i, launch in enumerate(record.launches):
        if i not in covered:
            end = launch.start + launch.seconds
            parts = range(i, i + 1), range(0), launch.sizes, launch.line
            spans.append(Span(launch.operation, "operation", thread, launch.start, end, *parts))
    return sorted(spans, key=lambda span: (span.thread, span.start, -span.end))


def events_of(record: Record) -> list[Event]:
    seconds = [0, *accumulate(launch.seconds for launch in record.launches)]
    sizes = [0, *accumulate(block.bytes for block in record.allocations)]
    events = []
    around: list[Event] = []
    for span in spans_of(record):
        event = Event(
            span.name, [list(shape) for shape in span.shapes], short(span.line), span=span
        )
        event.cpu_time_total = MICROSECONDS * (span.end - span.start)
        device = seconds[span.launches.stop] - seconds[span.launches.start]
        event.device_time_total = MICROSECONDS * device
        event.cpu_memory_usage = sizes[span.blocks.stop] - sizes[span.blocks.start]
        while around and not _contains(around[-1].span, span):
            around.pop()
        for total in TOTALS:
            _add(event, f"self_{total}", getattr(event, total))
            if around:
                _add(around[-1], f"self_{total}", -getattr(event, total))
        around.append(event)
        events.append(event)
    return events


def _contains(outer: Span, inner: Span) -> bool:
    return outer.thread == inner.thread and inner.start < outer.end and inner.end <= outer.end


def _add(event: Event, name: str, amount: float) -> None:
    setattr(event, name, getattr(event, name) + amount)


class EventList(list[Event]):
    def __init__(self, events: Any = (), with_memory: bool = False) -> None:
        super().__init__(events)
        self.with_memory = with_memory

    @property
    def self_cpu_time_total(self) -> float:
        return sum(event.self_cpu_time_total for event in self)

    def key_averages(
        self, group_by_input_shapes: bool = False, group_by_stack_n: int = 0
    ) -> "EventList":
        sums: dict[str, Event] = {}
        for event in self:
            key = re.sub(r"^ProfilerStep#\d+$", "ProfilerStep*", event.key)
            shapes = event.input_shapes if group_by_input_shapes else ""
            line = event.line if group_by_stack_n else ""
            total = sums.setdefault(repr((key, shapes, line)), Event(key, shapes, line, count=0))
            for name in "count", *TOTALS, *(f"self_{each}" for each in TOTALS):
                _add(total, name, getattr(event, name))
        return EventList(sums.values(), self.with_memory)

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_name_column_width: int = 55,
        header: str | None = None,
        **widths: Any,
    ) -> str:
        """`sort_by` names an attribute of the events, in which "cuda" will do for "device"."""
        events = list(self)
        if sort_by:
            attribute = sort_by.replace("cuda", "device").replace("xpu", "device")
            if not isinstance(getattr(Event("", count=1), attribute, None), (int, float)):
                raise ValueError(f"table: cannot sort by {sort_by!r}; try 'cpu_time_total'")
            events.sort(key=lambda event: getattr(event, attribute), reverse=True)
        if row_limit >= 0:
            events = events[:row_limit]
        total = self.self_cpu_time_total
        rows = [self._row(replace(x, key=x.key[:max_name_column_width]), total) for x in events]
        footer = f"Self CPU time total: {_time(total)}"
        return "\n".join([*filter(None, [header]), *_columns(rows), footer, ""])

    def _row(self, event: Event, total: float) -> dict[str, str]:
        return {
            "Name": event.key,
            "Self CPU %": f"{event.self_cpu_time_total / (total or 1):.2%}",
            "Self CPU": _time(event.self_cpu_time_total),
            "CPU total %": f"{event.cpu_time_total / (total or 1):.2%}",
            "CPU total": _time(event.cpu_time_total),
            "CPU time avg": _time(event.cpu_time),
            "Device total": _time(event.device_time_total),
            "Allocated": in_units(event.cpu_memory_usage) * self.with_memory,
            "Self allocated": in_units(event.self_cpu_memory_usage) * self.with_memory,
            "# of Calls": str(event.count),
            "Input Shapes": str(event.input_shapes),
            "Source Location": event.line,
        }

    def __str__(self) -> str:
        return self.table()


def _time(microseconds: float) -> str:
    return in_time_units(max(microseconds, 0) / MICROSECONDS)


def _columns(rows: list[dict[str, str]]) -> list[str]:
    """The lines of a table, less its empty columns."""
    titles = [title for title in (rows or [{}])[0] if any(row[title] for row in rows)]
    widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in titles}
    rule = {title: "-" * width for title, width in widths.items()}
    heading = {title: title for title in titles}
    everything = [rule, heading, rule, *rows, rule]
    return ["  ".join(row[title].rjust(widths[title]) for title in titles) for row in everything]


def as_chrome_trace(record: Record) -> dict[str, Any]:
    """A track for each thread and one for the device, and a counter of live bytes."""
    spans = spans_of(record)
    tracks = {thread: i for i, thread in enumerate(dict.fromkeys(x.thread for x in spans), 1)}
    names = {DEVICE_TRACK: record.device} | {i: f"Python thread {i}" for i in tracks.values()}
    events: list[Any] = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}
        for track, name in names.items()
    ]
    for span in spans:
        details = {"line": short(span.line), "Input Dims": span.shapes}
        events.append(
            _slice(span.name, span.kind, tracks[span.thread], span.start, span.end, details)
        )
    live = sum(block.bytes for block in record.existing)
    changes = {x.time: x.bytes for x in record.allocations} | {
        x.time: -x.bytes for x in record.frees
    }
    time = 0
    for launch in record.launches:
        details = {"line": short(launch.line), "operation": launch.operation, "sizes": launch.sizes}
        end = launch.start + launch.seconds
        name = launch.function or launch.kernel
        events.append(_slice(name, "kernel", DEVICE_TRACK, launch.start, end, details))
        live += sum(changes.get(each, 0) for each in range(time, launch.time))
        time = launch.time
        counter = {"ph": "C", "name": "live", "pid": 1, "args": {"bytes": live}}
        events.append(counter | {"ts": events[-1]["ts"]})
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _slice(name: str, kind: str, track: int, start: float, end: float, details: Any) -> Any:
    """Both ends are rounded to nanoseconds, so that slices which nest still do."""
    first, last = round(start * 1e9), round(end * 1e9)
    times = {"ts": first / 1000, "dur": (last - first) / 1000}
    return {"ph": "X", "name": name, "cat": kind, "pid": 1, "tid": track, **times, "args": details}
