"""Doing again what a recording says, with every temporary block at its planned place.

Each launch has a kernel object of its own, whose arguments stay set from one call to the next.
They are set again only if one of its slots has moved: a new batch, a result, a gradient.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, groupby
from operator import attrgetter, ne
from typing import Any
from weakref import ref

from ...autograd.trees import leaves, mapped
from ...core import Array, Tensor, from_array
from ...core.allocator import ALIGNMENT
from ...core.engine import tick
from ...core.layout import layout_of
from ...sharing import is_exposed
from . import ordering, planning
from .merging import merged
from .recording import Command, Recording, Result, Use, Watched, inputs, returned

REGION = "region"
Places = dict[Any, Array]  # for each slot, the array from whose first element its uses count
Planned = dict[Any, tuple[int, int]]  # the bytes of the region that each temporary slot has

_WHERE = attrgetter("storage.address", "offset")
_BUFFER = attrgetter("storage.buffer")


def _placed(command: Command, planned: Planned) -> Command:
    """The same command, with the region in place of its temporary slots."""
    args = command.args.copy()
    for i, x in enumerate(args):
        if type(x) is Use and x.slot in planned:
            start, _ = planned[x.slot]
            args[i] = x._replace(slot=REGION, skip=start + x.skip)
    return replace(command, args=args)


def _offset(origin: Array, use: Use) -> int:
    return (origin.offset * origin.dtype.itemsize + use.skip) // use.dtype.itemsize


def _date(storage: Any) -> None:
    """Replayed launches do not date their writes, so this is done for all of them beforehand."""
    storage.version = tick()
    storage.ticket = None


class Launch:
    """It keeps no buffer and no watched object between calls, or those could never be freed.

    So each argument has a key, by which a call looks it up. A key of None finds the fixed value.
    """

    def __init__(self, command: Command) -> None:
        kernel = command.action.kernel
        self.supplier = command.supplier
        self.handle = kernel.new_handle()
        self.slots = {use.slot for use in command.uses()}
        self.arguments = [*kernel.offsets, *command.args]
        self.keys = [x.slot if type(x) is Use else None for x in self.arguments]
        self.offsets = []  # for each array, which argument is its offset, and its Use
        for position, i, _ in kernel.arrays:
            if self.arguments[i]:
                self.offsets.append((position, self.arguments[i]))
        given = self.supplier.args if self.supplier else []
        self.positions = [x.position if type(x) is Watched else None for x in given]

    def fill(self, places: Places, buffers: dict[Any, Any]) -> None:
        for position, use in self.offsets:
            self.arguments[position] = _offset(places[use.slot], use)
        if not self.supplier:
            self.handle.set_args(*map(buffers.get, self.keys, self.arguments))


def _waits(touched: list[list[tuple[Any, bool]]], planned: Planned) -> list[list[int]]:
    """For each launch, the earlier ones that it must wait for."""
    slots = {slot for each in touched for slot, _ in each}
    # A slot outside the region overlaps no other, so it gets an address of its own below zero.
    spans = {slot: (-1 - i, -i) for i, slot in enumerate(slots)}
    spans |= planned
    accesses = []
    for each in touched:
        accesses.append([(*spans[slot], writes) for slot, writes in each])
    return ordering.waits(accesses)


class Stretch:
    """Launches that are queued together."""

    def __init__(self, commands: Sequence[Command], planned: Planned, results: Any) -> None:
        self.launches = [Launch(_placed(command, planned)) for command in commands]
        self.supplied = [(launch, launch.supplier) for launch in self.launches if launch.supplier]
        touched = [command.touched() for command in commands]
        self.table = []  # what the device queues
        for launch, command, after in zip(self.launches, commands, _waits(touched, planned)):
            sizes = command.action[1:4]  # of the launch, of a work-group, and of its work
            self.table.append((launch.handle, *sizes, after))
        self.last = {}  # for each result, the last launch that uses it
        for i, slots in enumerate(touched):
            for slot, _ in slots:
                if slot in results:
                    self.last[slot] = i

    def run(self, device: Any, places: Places, moved: set[Any], buffers: Any, watched: Any) -> None:
        if moved:
            for launch in self.launches:
                if not moved.isdisjoint(launch.slots):
                    launch.fill(places, buffers)
        for launch, supplier in self.supplied:
            numbers = supplier.action(*map(watched.get, launch.positions, supplier.args))
            launch.handle.set_args(*map(buffers.get, launch.keys, launch.arguments), *numbers)
        events = device.replay(self.table, buffers.values())
        for slot, i in self.last.items():  # so that a loss can be read before the rest is done
            places[slot].storage.ticket = [events[i]]


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.device = recording.device
        commands = list(merged(recording))
        planned = self.plan(commands)
        self.steps: list[Any] = []
        for is_launch, group in groupby(commands, lambda command: command.is_launch):
            if is_launch:
                self.steps.append(Stretch([*group], planned, recording.result_slots))
            else:
                self.steps += [_placed(command, planned) for command in group]
        self.launches = sum(command.is_launch for command in commands)
        self.inputs = [slot for slot in recording.used if type(slot) is int and slot >= 0]
        self.others = [slot for slot in recording.used if type(slot) is ref]
        suppliers = [command.supplier for command in commands if command.supplier]
        given = [x for command in commands + suppliers for x in command.args]
        given += leaves(recording.result)
        self.positions = {x.position for x in given if type(x) is Watched}
        self.cleared = [i for i in recording.exits if 2 * i + 1 not in recording.used]
        self.bound: list[tuple[int, int]] = []  # the places, as the kernels know them

    def plan(self, commands: Sequence[Command]) -> Planned:
        """Where in the region each temporary block goes."""
        made = self.recording.made
        temporary = {}
        for i, command in enumerate(commands):
            for use in command.uses():
                if use.slot in made and use.slot not in self.recording.kept:
                    block = made[use.slot]
                    block.first = min(block.first, i)
                    block.last = i
                    temporary[use.slot] = block
        self.blocks = list(temporary.values())
        lifetimes = []
        for block in self.blocks:
            padding = -block.size % ALIGNMENT
            lifetimes.append((block.size + padding, block.first, block.last))
        self.offsets, self.bytes = planning.plan(lifetimes)
        self.lower_bound = planning.lower_bound(lifetimes)
        starts = zip(temporary, self.offsets)
        return {slot: (start, start + made[slot].size) for slot, start in starts}

    def fits(self, tensors: Sequence[Tensor]) -> bool:
        """Whether the other storages are still there, and none of them is now an input as well."""
        found = {slot() for slot in self.others}
        if not found:
            return True
        storages = [x.storage for x in inputs(tensors) if x]
        return None not in found and found.isdisjoint(storages)

    def __call__(self, tensors: Sequence[Tensor], objects: list[Any], region: Array) -> Any:
        """`objects` is all that the guard has just read."""
        recording = self.recording
        places = self.settle(tensors, region)
        buffers = dict(zip(places, map(_BUFFER, places.values())))
        watched = dict(zip(self.positions, map(objects.__getitem__, self.positions)))
        bound = [*map(_WHERE, places.values())]
        if self.bound:
            has_moved = map(ne, bound, self.bound)
            moved = set(compress(places, has_moved))
        else:
            moved = set(places)
        self.bound = []  # and so it stays, if an error cuts this call short
        for slot in (REGION, *recording.written):
            _date(places[slot].storage)
        try:
            for step in self.steps:
                if type(step) is Command:
                    self.repeat(step, places, watched)
                else:
                    step.run(self.device, places, moved, buffers, watched)
        finally:
            if self.device.viewers and any(map(is_exposed, places.values())):
                self.device.synchronize()  # NumPy may look, or write, at once
        self.bound = bound
        for i, (data, grad, requires_grad) in recording.exits.items():
            x = tensors[i]
            if data is not None:
                x.data = from_array(self.array(data, places))
            if requires_grad is not None:
                x.requires_grad = requires_grad
            x._grad = grad and from_array(self.array(grad, places))
        if type(recording.result) is Result:  # the usual case, and quicker than `mapped`
            return self.value(recording.result, places, watched)
        return mapped(lambda x: self.value(x, places, watched), recording.result)

    def settle(self, tensors: Sequence[Tensor], region: Array) -> Places:
        """Where each slot is in this call. Results and gradients get blocks of their own."""
        recording = self.recording
        places: Places = {}
        for slot in self.inputs:  # even ones are data, and odd ones gradients
            x = tensors[slot // 2]
            places[slot] = x.grad._array if slot % 2 else x._array
        for i in self.cleared:  # the new gradients may then take the old ones' memory
            tensors[i]._grad = None
        for other in self.others:
            storage: Any = other()
            places[other] = Array(storage, storage.layout, storage.start)
        for slot in recording.kept:  # in the order that the old ones went, to get the same blocks
            places[slot] = Array.empty(self.device, *recording.made[slot].contents)
        places[REGION] = region
        return places

    def repeat(self, command: Command, places: Places, watched: dict[int, Any]) -> None:
        """Run a repeated function on this call's arrays."""
        command.action(*[self.value(x, places, watched) for x in command.args])
        for use in command.args:
            if type(use) is Use and (use.slot is REGION or use.slot in self.recording.written):
                _date(places[use.slot].storage)

    def value(self, x: Any, places: Places, watched: dict[int, Any]) -> Any:
        """What something that the recording noted stands for in this call."""
        kind = type(x)
        if kind is Use:
            return self.array(x, places)
        if kind is Watched:
            return watched[x.position]
        if kind is Result:
            return returned(self.array(x.use, places), x.requires_grad)
        return x

    def array(self, x: Use, places: Places) -> Array:
        origin = places[x.slot]
        if x[1:] == (0, origin.dtype, origin.shape, origin.strides):
            return origin
        layout = layout_of(x.dtype, x.shape, x.strides)
        return Array(origin.storage, layout, _offset(origin, x))
