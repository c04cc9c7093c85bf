"""A record as text: the findings, and then tables of its lines, operations and blocks."""

import math
import textwrap
from collections import Counter, defaultdict

from ...memory.sizes import in_units
from .costs import by_line, in_time_units, short, text_of, warm_steps
from .findings import findings
from .record import Allocation, Event, Launch, Record, saved_by

WIDTH = 100
SLOWEST = 8  # lines


def summary(record: Record) -> str:
    lines = _findings(record)
    lines += _slowest_lines(record)
    lines += _by_operation([*record.launches, *record.allocations])
    lines += ["", f"Live at the peak of {in_units(record.peak_bytes)}:"]
    lines += _by_kind(record.live_at_peak(), record.peak_time)
    if record._recomputed:
        lines += ["", "Not kept for backward:"]
        lines += [f"{count:>19}  {what}" for what, count in record._recomputed.items()]
    lines += _evictions(record.existing + record.allocations)
    if record.shared_bytes:
        lines += ["", f"Outside the pool, {in_units(record.shared_bytes)} shared with NumPy."]
    left = [block for block in record.allocations if not block.freed]
    if left:
        lines += ["", "Made in the trace, and still live at its end:"]
        lines += _by_kind(left, math.inf)
    return "\n".join(lines)


def _findings(record: Record) -> list[str]:
    lines = []
    for finding in findings(record):
        lines.append(finding.headline)
        if finding.code:
            lines.append(f"    > {finding.code}"[:WIDTH])
        indent = "    "
        lines += textwrap.wrap(
            finding.detail, WIDTH, initial_indent=indent, subsequent_indent=indent
        )
    return [*lines, *record.notes, ""]


def _slowest_lines(record: Record) -> list[str]:
    window = warm_steps(record)
    steps = window.steps or 1
    row = "{:<28}{:>10}{:>11}{:>10}{:>12}  {}".format
    title = "line, in a warm step" if window.steps else "line"
    lines = [row(title, "host", "device", "launches", "allocated", "").rstrip()]
    for line, cost in list(by_line(record, window).items())[:SLOWEST]:
        times = in_time_units(cost.host / steps), in_time_units(cost.device / steps)
        counts = f"{cost.launches / steps:.4g}", in_units(cost.bytes // steps)
        lines.append(row(short(line), *times, *counts, text_of(record, line)[:48]).rstrip())
    return [*lines, ""]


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
            kind = f"{block.role} from {block.operation} at {short(block.line)}"
            holder = saved_by(block, time) or block.holder
        else:
            kind = f"{block.role} from before the trace"
            holder = block.holder or saved_by(block, time) or block.contents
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
