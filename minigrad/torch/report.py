"""`run --trace` and `run --picture`: where a program's bytes went, told as it exits."""

import atexit
import os
from contextlib import ExitStack
from typing import Any

from .. import memory, trace, viz
from ..memory.sizes import in_units
from ..scopes import Observer
from ..tools.extras import require

# The rest of a long run would only repeat its first blocks.
BLOCKS_TO_PRINT = 50_000
BLOCKS_TO_DRAW = 3_000


def request(show: bool, picture: str) -> dict[str, str]:
    """The environment variables that ask a new process for a report."""
    return {"MINIGRAD_RUN_TRACE": "1" if show else "", "MINIGRAD_RUN_PICTURE": picture}


def start_if_asked() -> None:
    """It removes the request, which is not meant for this process's children."""
    show = bool(os.environ.pop("MINIGRAD_RUN_TRACE", ""))
    picture = os.environ.pop("MINIGRAD_RUN_PICTURE", "")
    if picture:
        require("matplotlib.figure", "viz")  # it starts a thread, which it cannot do at exit
    if show or picture:
        atexit.register(_Report(show, picture).publish)


class _Report(Observer):
    def __init__(self, show: bool, picture: str) -> None:
        self.show = show
        self.picture = picture
        self.blocks = BLOCKS_TO_DRAW if picture else BLOCKS_TO_PRINT
        self.tracing = ExitStack()
        self.record = self.tracing.enter_context(trace())
        self.tracing.enter_context(self)

    def ran(self, *event: Any) -> None:
        if len(self.record.allocations) >= self.blocks:
            self.tracing.close()

    def publish(self) -> None:
        self.tracing.close()
        if self.show:
            peak = in_units(memory.stats().peak_allocated)
            count = len(self.record.allocations)
            print(f"\nThe run peaked at {peak}. Its first {count:,} blocks:\n\n{self.record}")
        if self.picture:
            viz.memory(self.record, self.picture)
