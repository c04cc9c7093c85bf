"""Neighbouring elementwise launches as one, so that what passes between them stays in registers.

As in `fuse`, the formulas are laid end to end and given to the device as one formula. But here it
is known which results anything reads later, and only those are stored.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from ...core import Formula, layout
from .recording import Command, Recording, Use

MOST_ARRAYS = 10  # a processor follows only so many streams through memory at a time
MOST_STEPS = 24  # more would be slow to compile


def merged(recording: Recording) -> Iterator[Command]:
    commands = recording.commands
    last = {use.slot: i for i, command in enumerate(commands) for use in command.uses()}
    ends = {slot: last[slot] for slot in last.keys() & recording.made.keys() - recording.kept}
    start = 0
    while start < len(commands):
        stop, joined = start + 1, None
        while stop < min(len(commands), start + MOST_STEPS) and _fits(commands[start : stop + 1]):
            text, outs, inputs = _joined(commands[start : stop + 1], ends, stop)
            arrays = len(outs) + sum(type(x) is Use for x in inputs)
            fits = recording.device.can_map(_formula(text), arrays, len(outs + inputs) - arrays)
            if not (fits and outs and arrays <= MOST_ARRAYS):
                break
            stop, joined = stop + 1, (_formula(text), outs, inputs)
        yield _launch(recording.device, commands[start], *joined) if joined else commands[start]
        start = stop


def _parts(command: Command) -> tuple[Formula, list[Use], list[Any]]:
    formula, _, outs = command.action[0].mapping
    return formula, command.args[1 : 1 + outs], command.args[1 + outs :]


def _fits(run: Sequence[Command]) -> bool:
    """Whether these compute floats of one shape, and element i of each needs only element i."""
    mappings: list[Any] = [x.is_launch and not x.supplier and x.action[0].mapping for x in run]
    if not all(each and each[0].source in ("", "elementwise") for each in mappings):
        return False
    outs = [out for command in run for out in _parts(command)[1]]
    dtypes = {each[1] for each in mappings} | {out.dtype for out in outs}
    uses = {use for command in run for use in command.uses()}
    clash = any(use != out and _overlap(use, out) for use in uses for out in outs)
    is_uniform = len(dtypes) == 1 == len({out.shape for out in outs})
    return is_uniform and dtypes.pop().is_floating_point and not clash


def _overlap(a: Use, b: Use) -> bool:
    return a.slot == b.slot and _end(a, min) <= _end(b, max) and _end(b, min) <= _end(a, max)


def _end(x: Use, side: Any) -> int:
    """Where the lowest or the highest element lies."""
    reach = sum(side(0, (n - 1) * step) for n, step in zip(x.shape, x.strides))
    return x.skip + reach * x.dtype.itemsize


def _joined(run: Sequence[Command], ends: dict[Any, int], now: int) -> tuple[str, Any, Any]:
    """One formula's text, the arrays that it writes, and the arrays and numbers that it reads."""
    lines: list[str] = []
    inputs: list[Any] = []
    names: dict[Use, str] = {}  # the variable that has each array's element
    written = {}
    for n, (formula, outs, xs) in enumerate(map(_parts, run)):
        meaning = {f"y{i}": f"t{n}_{i}" for i in range(len(outs))}
        for i, x in enumerate(xs):
            if type(x) is not Use or x not in names:
                names[x] = f"x{len(inputs)}"
                inputs.append(x)
            meaning[f"x{i}"] = names[x]
        body = "".join(meaning.get(word, word) for word in re.split(r"(\w+)", formula.c))
        lines += [f"real t{n}_{i};" for i in range(len(outs))] + [f"{{ {body} }}"]
        written.update({out: f"t{n}_{i}" for i, out in enumerate(outs)})
        names |= written
    stored = [out for out in written if ends.get(out.slot, now + 1) > now]
    lines += [f"y{i} = {written[out]};" for i, out in enumerate(stored)]
    return "\n".join(lines), stored, inputs


@cache
def _formula(text: str) -> Formula:
    return Formula("merged", text, None, "elementwise")


def _launch(device: Any, first: Command, formula: Formula, outs: Any, inputs: Any) -> Command:
    forms = [layout.form(*x[2:]) if type(x) is Use else None for x in outs + inputs]
    *action, grid = device.map_plan(formula, outs[0].dtype, len(outs), *forms)
    return Command([], (*action, first.action[3]), [grid, *outs, *inputs], first.line)
