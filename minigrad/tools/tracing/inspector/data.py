"""A record as the JSON that the page reads. model.js takes it apart again.

A long list is a table: the names of its columns, and a list for each row. A column whose name is
in TEXTS holds places in one list of all strings, so a string that recurs is stored once.

The page has one timeline, of moments: the record's events, with each node's turn in between.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from pathlib import PurePath
from typing import Any

from ... import excerpts
from ..costs import EVERYTHING, Cost, by_line, short, warm_steps
from ..findings import findings
from ..gradients import by_layer
from ..growth import leaks
from ..record import (
    Allocation,
    Move,
    Numbers,
    Record,
    Step,
    count_events,
    saved_by,
    where_it_stops,
)

# With these and MOST_VERTICES, a page stays under 10 MB.
MOST_EVENTS = 50_000
SPARE_EVENTS = 10_000  # a record that is only so much longer is shown whole
MOST_NORMS = 100_000  # layers times steps
WHOLE_FILE = 2_000  # lines. Of a longer file, only those that ran are shown
LONGEST_LINE = 400  # characters
DIGITS = 4

TEXTS = """operation phase line kernel sizes contents role holder savers freed
    kind name label rule"""


class Export:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.events = count_events(record)
        self.until = self.events if self.events <= MOST_EVENTS + SPARE_EVENTS else MOST_EVENTS
        self.files = _short_names(list(record.sources))
        self.strings: dict[str, int] = {}
        self.programs: dict[str, int] = {}
        self.blocks = [x for x in record.existing + record.allocations if x.time <= self.until]
        self.places = {block: i for i, block in enumerate(self.blocks)}
        self.steps = [step for step in record.steps if step.ended <= self.until]
        self.steps = self.steps[: MOST_NORMS // max(len(record.weights), 10)]
        visits = [visit for step in record.steps for visit in step.visits]
        moves = [move for move in (*record.vertices, *visits) if move.order]
        moves.sort(key=lambda move: move.order)
        self.move_moments = {move: move.time + rank for rank, move in enumerate(moves, 1)}
        self.move_times = [move.time for move in moves if move.time <= self.until]

    def everything(self) -> dict[str, Any]:
        record = self.record
        notes = list(record.notes)
        if self.until < self.events:
            notes.append(where_it_stops(record, self.until))
        found = {
            "title": record.title,
            "device": record.device,
            "notes": notes,
            "compiling": record.compiling,
            "end": self.until + len(self.move_times),
            "peak": self.moment(min(record.peak_time, self.until)),
            "existing": len(record.existing),
            "findings": [self.finding(each) for each in findings(record)],
            **self.source(),
            "launches": self.launches(),
            "blocks": self.memory(),
            "vertices": self.graph(),
            "calls": [[call.name, call.kind, call.parent] for call in record.calls],
            "steps": [self.step(step) for step in self.steps],
            "layers": self.layers(),
        }
        found["programs"] = [self.program(written) for written in self.programs]
        return found | {"texts": TEXTS.split(), "strings": list(self.strings)}

    def moment(self, time: int) -> int:
        return time + bisect_left(self.move_times, time)

    def text(self, text: str) -> int:
        return self.strings.setdefault(text, len(self.strings))

    def table(self, rows: Iterable[dict[str, Any]]) -> dict[str, Any]:
        texts = set(TEXTS.split())
        columns: list[str] = []
        values = []
        for row in rows:
            columns = columns or list(row)
            values.append([self.text(x) if name in texts else x for name, x in row.items()])
        return {"columns": columns, "rows": values}

    def line(self, line: str) -> str:
        """Without the folders that all files share, which would tell of the user's computer."""
        file, _, number = line.rpartition(":")
        return f"{self.files[file]}:{number}" if file in self.files else short(line)

    def finding(self, finding: Any) -> dict[str, Any]:
        subject = finding.subject
        if finding.topic == "time":
            subject = self.line(subject)
        elif isinstance(subject, Allocation):
            subject = self.places.get(subject)
        return finding._asdict() | {"subject": subject}

    # The user's lines.

    def source(self) -> dict[str, Any]:
        window = warm_steps(self.record)
        warm = by_line(self.record, window)
        whole = by_line(self.record, EVERYTHING)
        total = sum(cost.seconds for cost in whole.values())
        with_graph = {vertex.line.rpartition(":")[0] for vertex in self.record.vertices}
        files = []
        for file, name in self.files.items():
            ran = {_number_in(line): x for line, x in whole.items() if line.startswith(f"{file}:")}
            seconds = sum(cost.seconds for cost in ran.values())
            has_events = any(cost.launches or cost.bytes for cost in ran.values())
            if has_events or file in with_graph or seconds > total / 100:  # the others stay private
                files.append({"name": name, "lines": _shown(self.record.sources[file], ran)})
        return {
            "files": files,
            "warmSteps": window.steps,
            "costs": {"warm": self.costs(warm, window.steps or 1), "whole": self.costs(whole, 1)},
        }

    def costs(self, costs: dict[str, Cost], steps: int) -> dict[str, Any]:
        return self.table(
            {
                "line": self.line(line),
                "host": round(cost.host / steps, 8),
                "device": round(cost.device / steps, 8),
                "launches": _rounded(cost.launches / steps),
                "bytes": cost.bytes // steps,
            }
            for line, cost in costs.items()
        )

    # Kernels.

    def launches(self) -> dict[str, Any]:
        return self.table(
            {
                "at": self.moment(launch.time),
                "operation": launch.operation,
                "phase": launch.phase,
                "line": self.line(launch.line),
                "kernel": launch.function or launch.kernel,
                "sizes": " ".join(str(list(shape)) for shape in launch.sizes),
                "ns": round(launch.seconds * 1e9),
                "items": launch.work_items,
                "group": launch.group,
                "program": self.programs.setdefault(launch._written, len(self.programs)),
            }
            for launch in self.record.launches
            if launch.time <= self.until
        )

    def program(self, written: str) -> dict[str, Any] | None:
        """Its lines, their comments, and which lines each of its kernels consists of."""
        if not written:
            return None
        lines = excerpts.lines_of(written)
        kernels = {each.function for each in self.record.launches if each._written is written}
        return {
            "code": [self.text(_without_folders(line.code)) for line in lines],
            "comments": {
                i: self.text(line.comment) for i, line in enumerate(lines) if line.comment
            },
            "kernels": {name: [*map(_ends, excerpts.excerpt(written, name))] for name in kernels},
        }

    # Memory.

    def memory(self) -> dict[str, Any]:
        holders = {block: _holder(block) for block in self.blocks}
        for leak in leaks(self.record):  # its last blocks came after the last look for holders
            usual = {(x.line, x.operation): _holder(x) for x in reversed(leak) if x.variable}
            for block in leak:
                if not block.variable:
                    holders[block] = usual.get((block.line, block.operation), block.holder)
        return self.table(self.block(block, holders[block]) for block in self.blocks)

    def block(self, block: Allocation, holder: str) -> dict[str, Any]:
        freed = block.freed if block.freed and block.freed.time <= self.until else None
        return {
            "at": self.moment(block.time),
            "until": self.moment(freed.time) if freed else 0,
            "address": block.address,
            "bytes": block.bytes,
            "operation": block.operation,
            "phase": block.phase,
            "line": self.line(block.line),
            "contents": block.contents,
            "role": block.role,
            "holder": holder,
            "savers": saved_by(block, block.time),
            "freed": f"at {self.line(freed.line)}, in {freed.phase}" if freed else "",
            "reused": self.places.get(block.reused, -1) if block.reused else -1,
            "evicted": int(block.evicted and bool(freed)),
            "remade": int(block.remade),
        }

    # The graph and its gradients.

    def move(self, move: Move) -> dict[str, Any]:
        return {
            "at": self.move_moments.get(move, 0),
            "launches": _ends(move.launches),
            "blocks": _ends(move.blocks),
        }

    def graph(self) -> dict[str, Any]:
        def place(block: Any) -> int:
            return self.places.get(block, -1)

        return self.table(
            {
                **self.move(vertex),
                "kind": vertex.kind,
                "name": vertex.name,
                "label": vertex.label,
                "line": self.line(vertex.line),
                "call": vertex.call,
                "inputs": vertex.inputs,
                "saved": [[name, what, place(block)] for name, what, block in vertex.saved],
                "rule": vertex.rule,
                "block": place(vertex.block),
                "value": _numbers(vertex.value),
            }
            for vertex in self.record.vertices
        )

    def step(self, step: Step) -> dict[str, Any]:
        visits = self.table(
            {
                **self.move(visit),
                "vertex": visit.vertex,
                "gradient": _numbers(visit.gradient),
                "sums": {index: _numbers(sum) for index, sum in visit.sums.items()},
            }
            for visit in step.visits
        )
        last_visit = [self.move_moments[visit] for visit in step.visits[-1:]]
        return {
            "at": max([self.moment(step.ended), *last_visit]),
            "vertices": _ends(step.vertices),
            "isWhole": step.is_whole,
            "visits": visits if step.visits else None,
        }

    def layers(self) -> list[dict[str, Any]]:
        weights: dict[str, list[Any]] = {}
        for name, weight in self.record.weights.items():
            weights.setdefault(weight.layer, []).append([name, weight.form, weight.is_frozen])
        return [
            {"name": name, "weights": weights[name], "norms": _rounded(norms[: len(self.steps)])}
            for name, norms in by_layer(self.record).items()
        ]


def _holder(block: Allocation) -> str:
    if block.variable in block.holder:
        return block.holder
    return f"{block.holder}, through {block.variable}"


def _ends(span: range) -> list[int]:
    return [span.start, span.stop] if span else []


def _rounded(x: Any) -> Any:
    """JSON has no NaN and no infinity, so those go as text."""
    if isinstance(x, list):
        return [*map(_rounded, x)]
    if not isinstance(x, float):
        return x
    return float(f"{x:.{DIGITS}g}") if math.isfinite(x) else str(x)


def _numbers(x: Numbers | None) -> Any:
    if x is None:
        return None
    summary = [x.form, x.size, x.norm, x.low, x.mean, x.high, x.zeros, x.not_finite]
    return _rounded([*summary, x.elements])


def _number_in(line: str) -> int:
    number = line.rpartition(":")[2]
    return int(number) if number.isdigit() else 0


def _shown(lines: Sequence[str], ran: Iterable[int]) -> list[list[Any]]:
    numbers = range(1, len(lines) + 1) if len(lines) <= WHOLE_FILE else sorted(ran)
    return [[n, lines[n - 1].rstrip()[:LONGEST_LINE]] for n in numbers if 0 < n <= len(lines)]


def _short_names(files: list[str]) -> dict[str, str]:
    """Each file's own name, with folders only where two files have the same."""
    names = {}
    for file in files:
        twins = [PurePath(x).parts for x in files if PurePath(x).name == PurePath(file).name]
        shared = min(len(commonprefix(twins)), len(PurePath(file).parts) - 1)
        names[file] = "/".join(PurePath(file).parts[shared:])
    return names


def _without_folders(code: str) -> str:
    """A user's Kernel begins with a `#line` that names its file."""
    head, quote, path = code.partition('"')
    return f"{head}{quote}{PurePath(path).name}" if code.startswith("#line") else code
