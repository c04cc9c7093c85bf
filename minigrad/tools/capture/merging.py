"""Neighbouring elementwise launches as one, so that what passes between them stays in registers.

As in `fuse`, the formulas are laid end to end (tools/formulas.py). But here it is known which
results anything reads later, and only those are stored.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...core import Formula
from ...core.layout import layout_of
from ..formulas import Chain
from .recording import Command, Recording, Use

MOST_ARRAYS = 10  # a processor follows only so many streams through memory at a time
MOST_STEPS = 24  # more would be slow to compile


class Map(NamedTuple):
    """An elementwise launch: a formula, what it writes, and the arrays and numbers it reads."""

    formula: Formula
    outs: list[Use]
    inputs: list[Any]


def merged(recording: Recording) -> Iterator[Command]:
    commands = recording.commands
    last = {use.slot: i for i, command in enumerate(commands) for use in command.uses()}
    temporary = last.keys() & recording.made.keys() - recording.kept
    last_use = {slot: last[slot] for slot in temporary}
    start = 0
    while start < len(commands):
        best: Any = commands[start]
        stop = start + 1
        while stop < min(len(commands), start + MOST_STEPS):
            run = commands[start : stop + 1]
            joined = _can_merge(run) and _joined(run, last_use, stop)
            if not joined or not _can_launch(recording.device, joined):
                break
            best = joined
            stop += 1
        yield _launch(recording.device, best, commands[start]) if type(best) is Map else best
        start = stop


def _as_map(command: Command) -> Map:
    formula, _, outs = command.action.mapping
    _, *operands = command.args  # the grid comes first
    return Map(formula, operands[:outs], operands[outs:])


def _can_merge(run: Sequence[Command]) -> bool:
    """Whether these compute floats of one shape, and element i of each needs only element i."""
    if not all(each.is_launch and each.action.mapping and not each.supplier for each in run):
        return False
    maps = [_as_map(command) for command in run]
    if any(each.formula.source not in ("", "elementwise") for each in maps):
        return False
    outs = [out for each in maps for out in each.outs]
    dtypes = {each.action.mapping[1] for each in run} | {out.dtype for out in outs}
    shapes = {out.shape for out in outs}
    if len(dtypes) > 1 or len(shapes) > 1 or not dtypes.pop().is_floating_point:
        return False
    uses = {use for command in run for use in command.uses()}
    return not any(use != out and _overlap(use, out) for use in uses for out in outs)


def _overlap(a: Use, b: Use) -> bool:
    return a.slot == b.slot and _end(a, min) <= _end(b, max) and _end(b, min) <= _end(a, max)


def _end(x: Use, side: Any) -> int:
    """Where the lowest or the highest element lies."""
    reach = sum(side(0, (n - 1) * step) for n, step in zip(x.shape, x.strides))
    return x.skip + reach * x.dtype.itemsize


def _joined(run: Sequence[Command], last_use: dict[Any, int], now: int) -> Map:
    chain = Chain()
    inputs: list[Any] = []
    variables: dict[Use, str] = {}  # the one that has each array's element
    written: dict[Use, str] = {}
    for formula, outs, xs in map(_as_map, run):
        given = []
        for x in xs:
            if type(x) is not Use or x not in variables:
                variables[x] = f"x{len(inputs)}"
                inputs.append(x)
            given.append(variables[x])
        written.update(zip(outs, chain.append(formula, given)))
        variables |= written
    stored = [out for out in written if last_use.get(out.slot, now + 1) > now]
    return Map(chain.formula("merged", [written[out] for out in stored]), stored, inputs)


def _can_launch(device: Any, joined: Map) -> bool:
    numbers = sum(type(x) is not Use for x in joined.inputs)
    arrays = len(joined.outs) + len(joined.inputs) - numbers
    fits = arrays <= MOST_ARRAYS and device.can_map(joined.formula, arrays, numbers)
    return fits and bool(joined.outs)


def _launch(device: Any, joined: Map, first: Command) -> Command:
    formula, outs, inputs = joined
    operands = outs + inputs
    layouts = [layout_of(x.dtype, x.shape, x.strides) if type(x) is Use else None for x in operands]
    launch, grid = device.plan_map(formula, outs[0].dtype, len(outs), *layouts)
    return Command([], launch, [grid, *operands], first.line)
