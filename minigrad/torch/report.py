"""`run --inspect`, `--trace` and `--picture`: a program's first steps, reported as it exits."""

import atexit
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..core import Array, Device, Op, mode
from ..devices import get_device
from ..memory.sizes import in_units
from ..scopes import Observer
from ..tools.extras import require
from ..tools.tracing import timeline, trace
from ..tools.tracing.clock import here
from ..tools.tracing.inspector import MOST_EVENTS
from ..tools.tracing.record import count_events, where_it_stops

EVENTS_TO_DRAW = 9_000  # about 3,000 blocks. More would be thinner than a pixel
MOST_VALUES = 200_000  # operations on Values, which launch nothing
LATE = "This begins at the first operation with a gradient. What came before it is left out."


def request(show: bool, picture: Path | None, page: Path | None) -> dict[str, str]:
    """The environment variables that ask a new process for a report."""
    return {
        "MINIGRAD_RUN_TRACE": "1" if show else "",
        "MINIGRAD_RUN_PICTURE": str(picture.resolve()) if picture else "",
        "MINIGRAD_RUN_PAGE": str(page.resolve()) if page else "",
    }


def start_if_asked() -> None:
    """It removes the request, which is not meant for this process's children."""
    show, picture, page = (os.environ.pop(name, "") for name in request(False, None, None))
    if picture:
        require("matplotlib.figure", "viz")  # it starts a thread, which it cannot do at exit
    if show or picture or page:
        atexit.register(_Report(bool(show), picture, page).publish)


class _Report(Observer):
    """Ends the trace once it is full: the rest of a long run would only repeat its first steps."""

    hears_all_threads = True

    def __init__(self, show: bool, picture: str, page: str) -> None:
        self.show = show
        self.picture = picture
        self.page = page
        self.most_events = MOST_EVENTS if show or page else EVENTS_TO_DRAW
        self.process = os.getpid()
        self.values = 0
        self.has_graph = False
        self.tracing = ExitStack()
        self.begin(get_device())
        self.__enter__()

    def begin(self, device: Device) -> None:
        self.tracing.close()
        self.device = device
        self.is_full = False
        self.record = self.tracing.enter_context(trace(device))

    def end(self) -> None:
        self.is_full = True
        self.tracing.close()
        stop = where_it_stops(self.record, count_events(self.record))
        self.record.notes = [*self.record.notes, stop]

    def listens_for(self, event: str) -> bool:
        return super().listens_for(event) and not here.clock.is_stopped

    def ran(self, op: Op, results: list[Array], node: Any) -> None:
        if node and results and not self.has_graph:
            self.has_graph = True
            # Preparing the data may have filled the trace, and the model may be on a GPU.
            if self.is_full or results[0].device is not self.device:
                self.begin(results[0].device)
                self.record.notes = [LATE]
        if not (self.is_full or mode.backward) and count_events(self.record) >= self.most_events:
            self.end()
        if self.is_full and self.has_graph:
            self.close()

    def computed(self, value: Any) -> None:
        self.values += 1
        if self.values >= MOST_VALUES and self.record.steps and not self.is_full:
            self.end()
            self.close()

    def publish(self) -> None:
        if os.getpid() != self.process:  # a forked child
            return
        self.tracing.close()
        self.record.title = Path(sys.argv[0]).name
        if self.show:
            peak = in_units(self.device.pool.stats().peak_allocated)
            print(f"\n{self.record}\n\nThe run peaked at {peak}.")
        if self.picture:
            figure = timeline.draw_trace(self.record, EVENTS_TO_DRAW)
            figure.savefig(self.picture, dpi=timeline.DPI)
        if self.page:
            print(f"The inspector's page is {self.record.save(self.page)}", file=sys.stderr)
