"""Doing again what a recording says, with every temporary block at its planned place.

Each launch has a kernel object of its own, whose arguments stay set from one call to the next.
They are set again only if one of its slots has moved: a new batch, a result, a gradient.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from weakref import ref

from ...autograd.trees import mapped
from ...core import Array, Storage, Tensor, from_array, layout
from ...core.engine import tick
from ...opencl.drivers import check_process
from ...opencl.runtime import Runtime
from ...repeating import Arguments
from . import planning
from .recording import Command, Recording, Result, Use, inputs, returned

REGION = "region"
Places = dict[Any, tuple[Storage, int]]  # for each slot a storage, and a byte offset in its segment


class Replay:
    def __init__(self, recording: Recording, device: Runtime) -> None:
        self.recording, self.device, made = recording, device, recording.made
        temporary = [slot for slot in recording.used if slot in made and slot not in recording.kept]
        self.blocks = [made[slot] for slot in temporary]
        lifetimes = [(-each.block[0] // 64 * -64, each.first, each.last) for each in self.blocks]
        self.offsets, self.bytes = planning.plan(lifetimes)
        self.lower_bound = planning.lower_bound(lifetimes)
        planned = dict(zip(temporary, self.offsets))

        def placed(x: Any) -> Any:
            is_planned = type(x) is Use and x.slot in planned
            return x._replace(slot=REGION, skip=planned[x.slot] + x.skip) if is_planned else x

        self.steps: list[tuple[Command, Any]] = []
        self.users: dict[Any, set[int]] = defaultdict(set)  # the steps that use each slot
        for i, command in enumerate(recording.commands):
            command.args = [*map(placed, command.args)]
            is_launch = type(command.action) is tuple
            self.steps.append((command, command.action[0].private() if is_launch else None))
            for use in (x for x in command.args if type(x) is Use):
                self.users[use.slot].add(i)
        self.launches = sum(kernel is not None for _, kernel in self.steps)
        self.inputs = [slot for slot in recording.used if type(slot) is int and slot >= 0]
        self.others = [slot for slot in recording.used if type(slot) is ref]
        self.bound: dict[Any, tuple[ref[Storage], int]] = {}  # the places, as the kernels know them
        self.event: Any = None

    def __call__(self, tensors: Sequence[Tensor], region: Storage) -> Any:
        check_process()
        recording, places = self.recording, self.settle(tensors, region)
        bound = {slot: (ref(storage), start) for slot, (storage, start) in places.items()}
        stale = set().union(*(self.users[s] for s in bound if bound[s] != self.bound.get(s)))
        for slot in recording.written:
            places[slot][0].version, places[slot][0].bounds = tick(), None
        self.bound, earlier, numbers = (
            {},
            self.event,
            [],
        )  # so it stays, if an error cuts this short
        for i, (command, kernel) in enumerate(self.steps):
            if kernel is None:
                result = command.action(*[self.array(x, places) for x in command.args])
                numbers = result if type(result) is Arguments else []
                for x in command.args:  # no later kernel will keep the bounds up to date
                    if type(x) is Use and (x.slot is REGION or x.slot in recording.written):
                        places[x.slot][0].bounds = None
                continue
            if numbers or i in stale:
                kernel.set_args(*_flat(command.args, places), *numbers)
                numbers = []
            self.event = self.device.enqueue(kernel, *command.action[1:])
        self.bound = bound
        for i, (data, grad, requires_grad) in recording.exits.items():
            x = tensors[i]
            if data.slot != 2 * i or data.shape != x._array.shape:
                x.data = from_array(self.array(data, places))
            x.requires_grad, x._grad = requires_grad, grad and from_array(self.array(grad, places))
        if earlier is not None:
            earlier.wait()  # one step may run ahead of the device, and no more
        return mapped(lambda x: self.array(x, places), recording.result)

    def settle(self, tensors: Sequence[Tensor], region: Storage) -> Places:
        """Where each slot is in this call. Results and gradients get blocks of their own."""
        arrays, recording = inputs(tensors), self.recording
        places: Places = {slot: _place(arrays[slot]) for slot in self.inputs}
        del arrays
        for i in recording.exits:  # the new gradients may then take the old ones' memory
            tensors[i]._grad = tensors[i]._grad if 2 * i + 1 in places else None
        storages: dict[Any, Any] = {slot: slot() for slot in self.others} | {REGION: region}
        for slot in recording.kept:
            storages[slot] = Array(self.device, *recording.made[slot].contents).storage
        return places | {k: (x, x.start * x.contents[0].itemsize) for k, x in storages.items()}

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


def _place(x: Array) -> tuple[Storage, int]:
    return x.storage, x.offset * x.dtype.itemsize


def _flat(args: list[Any], places: Places) -> list[Any]:
    """A kernel's arguments, with a buffer and an offset for each array."""
    flat: list[Any] = []
    for x in args:
        if type(x) is Use:
            storage, start = places[x.slot]
            flat += storage.buffer, (start + x.skip) // x.dtype.itemsize
        else:
            flat += (None, 0) if x is None else (x,)
    return flat
