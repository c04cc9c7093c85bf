"""Doing again what a recording says, with every temporary block at its planned place.

Each launch has a kernel object of its own, whose arguments stay set from one call to the next.
They are set again only if one of its slots has moved: a new batch, a result, a gradient.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any
from weakref import ref

from ...autograd.trees import mapped
from ...core import Array, Storage, Tensor, from_array, layout
from ...core.engine import tick
from ...core.pool import ALIGNMENT
from . import ordering, planning
from .merging import merged
from .recording import Command, Recording, Result, Use, inputs, returned

REGION = "region"
Places = dict[Any, tuple[Storage, int]]  # for each slot a storage, and a byte offset in its segment
Planned = dict[Any, tuple[int, int]]  # the bytes of the region that each temporary slot has


def _placed(command: Command, planned: Planned) -> Command:
    """The same command, with the region in place of its temporary slots."""
    args = command.args.copy()
    for i, x in enumerate(args):
        if type(x) is Use and x.slot in planned:
            args[i] = x._replace(slot=REGION, skip=planned[x.slot][0] + x.skip)
    return replace(command, args=args)


class Launch:
    def __init__(self, command: Command, after: list[int]) -> None:
        kernel, *sizes = command.action
        self.action: Any = kernel.new_handle(), *sizes, after
        self.slots = {use.slot for use in command.uses()}
        self.flat: list[Any] = []  # its arguments, with gaps for each array's buffer and offset
        self.gaps: list[tuple[int, Any, int, int]] = []
        for x in command.args:
            if type(x) is Use:
                self.gaps.append((len(self.flat), x.slot, x.skip, x.dtype.itemsize))
            self.flat += (None, 0) if x is None or type(x) is Use else (x,)

    def fill(self, places: Places) -> None:
        for i, slot, skip, width in self.gaps:
            storage, start = places[slot]
            self.flat[i], self.flat[i + 1] = storage.buffer, (start + skip) // width


class Stretch:
    """Launches that are queued together, and the repeated functions that give them numbers."""

    def __init__(self, commands: Sequence[Command], planned: Planned) -> None:
        touched = [command.touched() for command in commands if command.is_launch]
        slots = {slot for each in touched for slot, _ in each}
        spans = {slot: (-1 - i, -i) for i, slot in enumerate(slots)} | planned  # the rest lie apart
        waits = iter(ordering.waits([[(*spans[x], writes) for x, writes in xs] for xs in touched]))
        placed = [_placed(command, planned) for command in commands]
        self.steps: Any = [Launch(x, next(waits)) if x.is_launch else x for x in placed]
        self.count = len(touched)
        # Once these launches are done, their slots can be read.
        last = {slot: i for i, each in enumerate(touched) for slot, writes in each if writes}
        self.writers = {slot: i for slot, i in last.items() if slot not in planned}
        self.writers |= {REGION: self.count - 1} if touched else {}

    def ready(self, places: Places, moved: set[Any]) -> Iterator[Any]:
        """Each launch in turn, with its arguments set."""
        numbers: Sequence[float] = ()
        for step in self.steps:
            if type(step) is Command:
                numbers = step.action(*step.args)
                continue
            if has_moved := not moved.isdisjoint(step.slots):
                step.fill(places)
            if has_moved or numbers:
                step.action[0].set_args(*step.flat, *numbers)
                numbers = ()
            yield step.action


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.device, commands = recording, recording.device, [*merged(recording)]
        planned = self.plan(commands)
        self.steps: list[Any] = []
        for is_apart, group in groupby(commands, lambda command: command.is_apart):
            if is_apart:
                self.steps += [_placed(command, planned) for command in group]
            else:
                self.steps.append(Stretch([*group], planned))
        self.launches = sum(command.is_launch for command in commands)
        self.inputs = [slot for slot in recording.used if type(slot) is int and slot >= 0]
        self.others = [slot for slot in recording.used if type(slot) is ref]
        self.bound: dict[Any, tuple[int, int]] = {}  # the places, as the kernels know them

    def plan(self, commands: Sequence[Command]) -> Planned:
        """Where in the region each temporary block goes."""
        made, temporary = self.recording.made, {}
        for i, command in enumerate(commands):
            for slot in (use.slot for use in command.uses()):
                if slot in made and slot not in self.recording.kept:
                    temporary[slot] = block = made[slot]
                    block.first, block.last = min(block.first, i), i
        self.blocks = [*temporary.values()]
        lifetimes = [(a.size + -a.size % ALIGNMENT, a.first, a.last) for a in self.blocks]
        self.offsets, self.bytes = planning.plan(lifetimes)
        self.lower_bound = planning.lower_bound(lifetimes)
        return {x: (at, at + made[x].size) for x, at in zip(temporary, self.offsets)}

    def fits(self, tensors: Sequence[Tensor]) -> bool:
        """Whether the other storages are still there, and none of them is now an input as well."""
        found = {slot() for slot in self.others}
        return not found or found.isdisjoint([None, *(x and x.storage for x in inputs(tensors))])

    def __call__(self, tensors: Sequence[Tensor], region: Storage) -> Any:
        recording, places = self.recording, self.settle(tensors, region)
        bound = {slot: (x.address, start) for slot, (x, start) in places.items()}
        moved = {slot for slot, _ in bound.items() - self.bound.items()}
        self.bound = {}  # and so it stays, if an error cuts this call short
        for slot in recording.written:  # a tick each: the audit tells storages apart by version
            storage = places[slot][0]
            storage.version, storage.bounds, storage.ticket = tick(), None, None
        for step in self.steps:
            if type(step) is Command:
                self.repeat(step, places)
                continue
            events = self.device.launch_together(step.ready(places, moved), step.count)
            for slot, i in step.writers.items():
                places[slot][0].ticket = [events[i]]
        self.bound = bound
        for i, (data, grad, requires_grad) in recording.exits.items():
            x = tensors[i]
            if data is not None:
                x.data = from_array(self.array(data, places))
            x.requires_grad, x._grad = requires_grad, grad and from_array(self.array(grad, places))
        return mapped(lambda x: self.array(x, places), recording.result)

    def settle(self, tensors: Sequence[Tensor], region: Storage) -> Places:
        """Where each slot is in this call. Results and gradients get blocks of their own."""
        recording, places = self.recording, {}
        for slot in self.inputs:  # even ones are data, and odd ones gradients
            x = (tensors[slot // 2].grad if slot % 2 else tensors[slot // 2])._array
            places[slot] = x.storage, x.offset * x.dtype.itemsize
        for i in recording.exits:  # the new gradients may then take the old ones' memory
            tensors[i]._grad = tensors[i]._grad if 2 * i + 1 in places else None
        storages: dict[Any, Any] = {slot: slot() for slot in self.others} | {REGION: region}
        for slot in recording.kept:  # in the order that the old ones went, to get the same blocks
            storages[slot] = Array(self.device, *recording.made[slot].contents).storage
        return places | {k: (x, x.start * x.contents[0].itemsize) for k, x in storages.items()}

    def repeat(self, command: Command, places: Places) -> None:
        """Run a repeated function on this call's arrays."""
        command.action(*[self.array(x, places) for x in command.args])
        for use in command.uses():
            if use.slot is REGION or use.slot in self.recording.written:
                places[use.slot][0].bounds = None  # no kernel will keep them up to date

    def array(self, x: Any, places: Places) -> Any:
        if type(x) is Result:
            return returned(self.array(x.use, places), x.requires_grad)
        if type(x) is not Use:
            return x
        out, (storage, start) = Array.__new__(Array), places[x.slot]
        out.device, out.dtype, out.shape, out.strides = self.device, x.dtype, x.shape, x.strides
        out.storage, out.offset = storage, (start + x.skip) // x.dtype.itemsize
        out.size = layout.size(x.shape)
        return out
