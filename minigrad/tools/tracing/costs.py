"""A record summed up by line of the user's program. A line's backward counts as that line's."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .record import Record

WARMING_UP = 2  # steps, in which imports, plans and an optimizer's state are still being made


class Window(NamedTuple):
    """A part of a record: the events after one time and up to another, and the host's periods."""

    after: float
    until: float
    periods: slice
    steps: int = 0  # if it consists of whole steps


@dataclass
class Cost:
    host: float = 0  # seconds
    device: float = 0
    launches: int = 0
    bytes: int = 0  # allocated
    kernels: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # their seconds

    @property
    def seconds(self) -> float:
        return self.host + self.device


EVERYTHING = Window(0, math.inf, slice(None))


def warm_steps(record: Record) -> Window:
    """Whole steps, less the first ones. With too few for that, all from the first event on."""
    count = len(record.steps)
    if count < 2:
        return Window(0, math.inf, slice(1, None))
    skipped = min(WARMING_UP, count - 1)
    after = record.steps[skipped - 1].ended
    return Window(after, record.steps[-1].ended, slice(skipped + 1, count + 1), count - skipped)


def by_line(record: Record, window: Window) -> dict[str, Cost]:
    """The slowest first."""
    costs: dict[str, Cost] = defaultdict(Cost)
    host: Counter[str] = Counter()
    for period in record.host_seconds[window.periods]:
        host.update(period)
    for line, seconds in host.items():
        costs[line].host = max(seconds, 0)
    for launch in record.launches:
        if window.after < launch.time <= window.until:
            cost = costs[launch.line]
            cost.device += launch.seconds
            cost.launches += 1
            cost.kernels[launch.kernel] += launch.seconds
    for block in record.allocations:
        if window.after < block.time <= window.until:
            costs[block.line].bytes += block.bytes
    return dict(sorted(costs.items(), key=lambda pair: -pair[1].seconds))


def short(line: str) -> str:
    """Without its folders."""
    return Path(line).name


def text_of(record: Record, line: str) -> str:
    file, _, number = line.rpartition(":")
    lines = record.sources.get(file, [])
    return lines[int(number) - 1].strip() if number.isdigit() and int(number) <= len(lines) else ""


def in_time_units(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    if seconds >= 1e-4:
        return f"{seconds * 1e3:.2f} ms"
    return f"{seconds * 1e6:.0f} us"
