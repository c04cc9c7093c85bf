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
from ...core import Array, Tensor, from_array, layout
from ...core.allocator import ALIGNMENT
from ...core.engine import tick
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
            args[i] = x._replace(slot=REGION, skip=planned[x.slot][0] + x.skip)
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
        kernel, self.supplier = command.action.kernel, command.supplier
        self.handle, self.slots = kernel.new_handle(), {use.slot for use in command.uses()}
        self.flat = [*kernel.offsets, *command.args]
        self.keys = [x.slot if type(x) is Use else None for x in self.flat]
        self.gaps = [(start, self.flat[i]) for start, i, _ in kernel.arrays if self.flat[i]]
        given = self.supplier.args if self.supplier else []
        self.positions = [x.position if type(x) is Watched else None for x in given]

    def fill(self, places: Places, buffers: dict[Any, Any]) -> None:
        for start, use in self.gaps:
            self.flat[start] = _offset(places[use.slot], use)
        if not self.supplier:
            self.handle.set_args(*map(buffers.get, self.keys, self.flat))


class Stretch:
    """Launches that are queued together."""

    def __init__(self, commands: Sequence[Command], planned: Planned, results: Any) -> None:
        self.launches = [Launch(_placed(command, planned)) for command in commands]
        self.supplied = [(launch, launch.supplier) for launch in self.launches if launch.supplier]
        touched = [command.touched() for command in commands]
        slots = {slot for each in touched for slot, _ in each}
        spans = {slot: (-1 - i, -i) for i, slot in enumerate(slots)} | planned  # the rest lie apart
        waits = ordering.waits([[(*spans[x], writes) for x, writes in each] for each in touched])
        parts = zip(self.launches, commands, waits)
        self.table = [(x.handle, *command.action[1:4], after) for x, command, after in parts]
        self.last = {x: i for i, each in enumerate(touched) for x, _ in each if x in results}

    def run(self, device: Any, places: Places, moved: set[Any], buffers: Any, watched: Any) -> None:
        for launch in self.launches if moved else ():
            if not moved.isdisjoint(launch.slots):
                launch.fill(places, buffers)
        for launch, supplier in self.supplied:
            numbers = supplier.action(*map(watched.get, launch.positions, supplier.args))
            launch.handle.set_args(*map(buffers.get, launch.keys, launch.flat), *numbers)
        events = device.replay(self.table)
        for slot, i in self.last.items():  # so that a loss can be read before the rest is done
            places[slot].storage.ticket = [events[i]]


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.device, commands = recording, recording.device, [*merged(recording)]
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

    def __call__(self, tensors: Sequence[Tensor], objects: list[Any], region: Array) -> Any:
        """`objects` is all that the guard has just read."""
        recording, places = self.recording, self.settle(tensors, region)
        buffers = dict(zip(places, map(_BUFFER, places.values())))
        watched = dict(zip(self.positions, map(objects.__getitem__, self.positions)))
        bound, known = [*map(_WHERE, places.values())], self.bound
        moved = set(compress(places, map(ne, bound, known)) if known else places)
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
        if type(recording.result) is Result:  # the usual case, and the walk takes a while
            return self.value(recording.result, places, watched)
        return mapped(lambda x: self.value(x, places, watched), recording.result)

    def settle(self, tensors: Sequence[Tensor], region: Array) -> Places:
        """Where each slot is in this call. Results and gradients get blocks of their own."""
        recording = self.recording
        places: Places = {}
        for slot in self.inputs:  # even ones are data, and odd ones gradients
            places[slot] = (tensors[slot // 2].grad if slot % 2 else tensors[slot // 2])._array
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
        return Array(origin.storage, layout.layout_of(*x[2:]), _offset(origin, x))
