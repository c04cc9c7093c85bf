"""The observer behind a trace. For each event it stops the clock, and tells its parts.

Each part has methods for the events that it needs, as any observer has: see minigrad/scopes.py.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...caller import frames
from ...core import Device, Op, Operation, mode
from ...scopes import Observer
from .clock import aside, here
from .record import Record

When = tuple[int, str, str, str]  # the fields of an Event


class Recorder(Observer):
    hears_all_threads = True

    def __init__(self, record: Record, device: Device) -> None:
        self.record: Any = record
        self.device: Any = device
        self.handlers: dict[str, list[Callable[..., None]]] = defaultdict(list)
        self.time = 0  # counts launches, allocations and frees
        self.seconds = 0.0  # on the host and on the device, which under a trace take turns
        self.running: str | None = None  # the operation whose forward this is
        self.clock = here.clock
        record.device = f"{device} ({device.description})"
        record.host_seconds = [Counter()]  # by line: before any event, and then for each step

    def add(self, part: Any) -> None:
        for event in part.EVENTS.split():
            self.handlers[event].append(getattr(part, event))

    @contextmanager
    def recording(self) -> Iterator[None]:
        self.clock.add(self.spend)
        try:
            with self:
                yield
        finally:
            self.clock.remove(self.spend)
            self.record.sources = dict(self.clock.sources)
            self.handlers.clear()  # the parts refer to this

    # Hearing.

    def listens_for(self, event: str) -> bool:
        """While the clock is stopped, what happens is a trace's own doing."""
        return event in self.handlers and not here.clock.is_stopped

    def hear(self, event: str, details: Sequence[Any]) -> None:
        if self.listens_for(event):
            aside(self.tell_parts, event, details)

    def tell_parts(self, event: str, details: Sequence[Any]) -> None:
        if len(self.record.host_seconds) == 1:
            self.begin_period()
        if event == "began":
            self.began(*details)
        elif event == "ran":
            self.ran(*details)
        for handler in self.handlers.get(event, ()):
            handler(*details)

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        # One that makes a tensor from nothing goes by the name that the user called it by.
        self.running = op.name if operands else None

    def ran(self, op: Op, results: Any, node: Operation | None) -> None:
        self.running = None
        if node is not None:
            node.origin = self.line

    # When and where.

    @property
    def line(self) -> str:
        return here.clock.line

    def now(self) -> When:
        self.time += 1
        if mode.backward:
            return self.time, mode.backward.current.name, "backward", self.line
        operation = self.running or frames()[-2].f_code.co_name.strip("_")
        return self.time, operation, "forward", self.line

    def spend(self, line: str, seconds: float) -> None:
        if line:
            self.record.host_seconds[-1][line] += seconds
        self.seconds += seconds

    def refund(self, seconds: float) -> None:
        """The host only waited for so long, and the clock has charged that to the line at hand."""
        if here.clock is self.clock:
            self.spend(self.line, -seconds)

    def begin_period(self) -> None:
        self.record.host_seconds.append(Counter())
