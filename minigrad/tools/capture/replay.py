"""Doing again what a recording says, with every temporary block at its planned place.

Each launch has a kernel object of its own, whose arguments stay set from one call to the next.
They are set again only if one of its slots has moved: a new batch, a result, a gradient.
"""

from collections.abc import Sequence
from typing import Any
from weakref import ref

from ...autograd.trees import mapped
from ...core import Array, Storage, Tensor, from_array, layout
from ...core.engine import tick
from ...core.pool import ALIGNMENT
from ...opencl.runtime import Ticket
from ...repeating import Arguments
from . import planning
from .merging import merged
from .recording import Command, Recording, Result, Use, returned

REGION = "region"
Places = dict[Any, tuple[Storage, int]]  # for each slot a storage, and a byte offset in its segment


class Launch:
    def __init__(self, command: Command) -> None:
        kernel, *sizes = command.action
        self.action: Any = kernel.private(), *sizes
        self.slots = {use.slot for use in command.uses()}
        self.numbers: Sequence[float] = ()  # the last of its arguments, if a function gives them
        self.flat: list[Any] = []  # its arguments, with gaps for each array's buffer and offset
        self.gaps: list[tuple[int, Any, int, int]] = []
        for x in command.args:
            if type(x) is Use:
                self.gaps.append((len(self.flat), x.slot, x.skip, x.dtype.itemsize))
            self.flat += (None, 0) if x is None or type(x) is Use else (x,)

    def bind(self, places: Places, numbers: Sequence[float]) -> None:
        flat = self.flat.copy()
        for i, slot, skip, width in self.gaps:
            storage, start = places[slot]
            flat[i], flat[i + 1] = storage.buffer, (start + skip) // width
        self.action[0].handle.set_args(*flat, *numbers)
        self.numbers = numbers


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.recording, self.device, commands = recording, recording.device, [*merged(recording)]
        planned = self.plan(commands)
        self.steps: list[Any] = []
        for command in commands:
            for i, x in enumerate(command.args):
                if type(x) is Use and x.slot in planned:
                    command.args[i] = x._replace(slot=REGION, skip=planned[x.slot] + x.skip)
            self.steps.append(Launch(command) if command.is_launch else command)
        self.launches = sum(command.is_launch for command in commands)
        self.inputs = [slot for slot in recording.used if type(slot) is int and slot >= 0]
        self.others = [slot for slot in recording.used if type(slot) is ref]
        self.bound: dict[Any, tuple[int, int]] = {}  # the places, as the kernels know them

    def plan(self, commands: Sequence[Command]) -> dict[int, int]:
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
        return dict(zip(temporary, self.offsets))

    def __call__(self, tensors: Sequence[Tensor], region: Storage) -> Any:
        recording, device, places = self.recording, self.device, self.settle(tensors, region)
        device.flush()  # before any arguments change
        bound = {slot: (x.address, start) for slot, (x, start) in places.items()}
        moved = {slot for slot in bound if bound[slot] != self.bound.get(slot)}
        self.bound = {}  # and so it stays, if an error cuts this call short
        for slot in recording.written:  # a tick each: the audit tells storages apart by version
            storage = places[slot][0]
            storage.version, storage.bounds = tick(), None
        numbers: Sequence[float] = ()
        for step in self.steps:
            if type(step) is Command:
                numbers = self.repeat(step, places)
                continue
            if numbers != step.numbers or not moved.isdisjoint(step.slots):
                step.bind(places, numbers)
            numbers = ()
            ticket: Ticket = []
            for slot in step.slots:
                places[slot][0].ticket = ticket
            device.submit(ticket, *step.action)
        device.flush()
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

    def repeat(self, command: Command, places: Places) -> Sequence[float]:
        """Run a repeated function. Returns the numbers that it has for the next kernel."""
        uses = command.uses()
        result = command.action(
            *[self.array(x, places) for x in command.args] if uses else command.args
        )
        for use in uses:
            if use.slot is REGION or use.slot in self.recording.written:
                places[use.slot][0].bounds = None  # no kernel will keep them up to date
        return result if type(result) is Arguments else ()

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
