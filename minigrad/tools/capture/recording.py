"""One eager call of a step, written down as commands that name no address.

An array is written as a slot and a way of looking at it. The slots are the step's inputs (the data
and the gradient of each tensor that it can reach), the blocks that it allocates, and any other
storage that it turns out to use.
"""

import gc
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count, zip_longest
from operator import attrgetter
from types import FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

import numpy as np

from ...autograd.audit import Barrier
from ...autograd.trees import leaves, mapped
from ...caller import caller
from ...core import Array, Device, DType, Operation, Shape, Storage, Tensor, from_array
from ...core.engine import tick
from ...core.opencl import Launch
from ...opencl.runtime import Runtime
from ...repeating import Arguments, not_captured
from ...scopes import Observer, changed
from .kinds import mark

_LAYOUT = attrgetter("shape", "strides", "dtype", "device")
_NODE = attrgetter("_node")
_STORAGE = attrgetter("storage")


class Use(NamedTuple):
    slot: Any  # the number of an input or of a block, or a weak reference to another storage
    skip: int  # in bytes
    dtype: DType
    shape: Shape
    strides: Shape


@dataclass
class Watched:
    """An object that the guard reads before each replay, so that the recording need not hold it."""

    position: int


@dataclass
class Command:
    """A kernel with its work sizes, or a repeated function. Two are equal if their `key` is."""

    key: list[Any]
    action: Any = field(compare=False)
    args: list[Any] = field(compare=False)
    line: str = field(compare=False)
    supplier: "Command | None" = None  # the repeated function that gives a kernel's last arguments

    @property
    def is_launch(self) -> bool:
        return type(self.action) is Launch

    def uses(self) -> list[Use]:
        return [x for x in self.args if type(x) is Use]

    def touched(self) -> list[tuple[Any, bool]]:
        """Each slot that a launch uses, and whether its kernel may write there."""
        pairs = zip(self.args, self.action.kernel.parameters)
        return [(x.slot, not parameter.is_const) for x, parameter in pairs if type(x) is Use]


@dataclass
class Made:
    """A block that the step allocates, and the first and last commands that use it."""

    size: int
    address: int  # where the pool put it
    contents: tuple[DType, Shape]
    line: str
    first: int = sys.maxsize
    last: int = -1


@dataclass
class Result:
    use: Use
    requires_grad: bool


class Exit(NamedTuple):
    """How the step leaves a tensor that it changes. The data and the flag are None if unchanged."""

    data: Use | None
    grad: Use | None
    requires_grad: bool | None


def inputs(tensors: Sequence[Tensor]) -> list[Any]:
    """The data and the gradient of each tensor, in turn."""
    arrays: list[Any] = []
    for x in tensors:
        grad = x._grad
        arrays += x._array, None if grad is None else grad._array
    return arrays


def forms(tensors: Sequence[Tensor]) -> list[Any]:
    """All that a recording assumes of its inputs: their layouts, and which of them share memory."""
    arrays = inputs(tensors)
    present = [*filter(None, arrays)]
    found = [*map(type, map(_NODE, tensors)), *map(bool, arrays), *map(_LAYOUT, present)]
    if len(set(map(_STORAGE, present))) < len(present):
        first: dict[Storage, tuple[int, int]] = {}
        for i, x in enumerate(present):
            slot, offset = first.setdefault(x.storage, (i, x.offset))
            found += slot, x.offset - offset
        same: dict[int, int] = {}  # and which are one and the same tensor
        found += map(same.setdefault, map(id, tensors), count())
    return found


def returned(x: Array, requires_grad: bool) -> Tensor:
    """A replay leaves no graph. Passing for a constant would give wrong gradients silently."""
    why = "the result of a captured step has no graph: call backward inside the step"
    return from_array(x, Barrier([], x, why) if requires_grad else None)


class Recording(Observer):
    def __init__(self, device: Runtime, tensors: Sequence[Tensor], watched: dict[int, int]):
        """`watched` gives the position of each object that the guard reads, by its id."""
        self.watched = watched
        self.refusal: str | None = None  # the first thing done that a replay cannot do
        self.before_repeat: Callable[[Sequence[Any]], None] | None = None
        self.device = device
        self.start = tick()
        self.commands: list[Command] = []
        self.made: dict[int, Made] = {}  # by slot: these count down from -1
        self.used: dict[Any, ref[Storage]] = {}
        self.slots: WeakKeyDictionary[Storage, tuple[int, int]] = WeakKeyDictionary()
        for i, x in enumerate(inputs(tensors)):
            if x is not None:
                self.slots.setdefault(x.storage, (i, x.offset))
        self.offered: Arguments | None = None  # by the last command. An empty tensor takes none

    def refuse(self, reason: str) -> None:
        self.refusal = self.refusal or reason

    def run(self, call: Callable[[], Any], tensors: Sequence[Tensor]) -> Any:
        """The step's result."""
        before = [(x._array, x._grad, x._node, x.grad_fn) for x in tensors]
        with self, changed(recorder=self):
            result = call()
        self.exits: dict[int, Exit] = {}  # by the number of the tensor
        for i, (x, (array, grad, node, grad_fn)) in enumerate(zip(tensors, before)):
            if x.grad_fn is not grad_fn or (x.grad is not None and x.grad.requires_grad):
                self.refuse(f"{caller()[0]} calls a step that changes an outside tensor's graph")
            if x._array is array and x._grad is grad and x._node is node:
                continue
            new_data, new_grad = inputs([x])
            self.exits[i] = Exit(
                data=None if new_data is array else self.noted(new_data),
                grad=self.noted(new_grad),
                requires_grad=None if x._node is node else x.requires_grad,
            )
        return result

    def conclude(self, result: Any, tensors: Sequence[Tensor]) -> Any:
        """Note the step's result. Returns it as a replay would."""
        arrays = [x._array for x in leaves(result) if isinstance(x, Tensor)] + inputs(tensors)
        holders = Counter(x.storage for x in arrays if x is not None)
        with self, changed(recorder=self):
            result = mapped(lambda x: self.copied(x, holders), result)
        self.result = mapped(self.noted, result)
        uses = [x.use for x in leaves(self.result) if type(x) is Result]
        self.result_slots = {use.slot for use in uses if use.slot in self.made}
        for each in self.exits.values():
            uses += filter(None, [each.data, each.grad])
        # The blocks that outlive the step, in order.
        self.kept = dict.fromkeys(use.slot for use in uses if use.slot in self.made).keys()
        self.written = set()
        for slot, weak in self.used.items():
            storage = weak()
            if storage and storage.version > self.start:
                self.written.add(slot)
        self.written -= self.made.keys() - self.kept  # the step's own result is still alive
        return result

    def copied(self, x: Any, holders: Counter[Storage]) -> Any:
        """A replay makes the copy as early as it can, so that a loss can be read early."""
        if not isinstance(x, Tensor) or id(x) in self.watched:
            return x
        if holders[x._array.storage] > 1:  # what shares memory in the eager step must do so here
            return returned(x._array, x.requires_grad)
        copy = x._array.copy()
        slot = self.noted(x._array).slot
        users = []  # the commands that use it, of which the last is that copy
        for i, command in enumerate(self.commands):
            users += [i for use in command.uses() if use.slot == slot]
        if copy.size and len(users) > 1:
            copying = self.commands.pop()
            self.commands.insert(users[-2] + 1, copying)
        return returned(copy, x.requires_grad)

    def difference(self, other: "Recording") -> str | None:
        """Why this recording and the one before it cannot be trusted to stand for all calls."""
        for ours, theirs in zip_longest(self.commands, other.commands):
            if ours != theirs:
                return f"{(ours or theirs).line} did not do the same with the same tensors twice"
        is_same = mapped(_key, self.result) == mapped(_key, other.result)
        if is_same and self.exits == other.exits:
            return None
        return f"{caller()[0]} got different results from the same state"

    def leak(self) -> str | None:
        """What has outlived the step, though a replay would take it for a temporary block."""
        temporary = self.made.keys() & self.used.keys() - self.kept
        if any(self.used[slot]() for slot in temporary):
            gc.collect()
        for slot in temporary:
            if self.used[slot]():
                return f"a tensor made at {self.made[slot].line} is kept beyond the step"
        return None

    def noted(self, x: Any) -> Any:
        """What stands for `x` in the recording."""
        if id(x) in self.watched:
            return Watched(self.watched[id(x)])
        if isinstance(x, Tensor):
            return Result(self.noted(x._array), x.requires_grad)
        if type(x) is not Array:
            return x.copy() if type(x) is np.ndarray else x  # whose owner may change it
        if not x.storage.layout.size and x.storage not in self.slots:  # the pool never saw it
            self.allocated(x.device, x.storage, (0, 0))
        slot, origin = self.slots.get(x.storage) or (ref(x.storage), x.storage.start)
        self.used[slot] = ref(x.storage)
        skip = (x.offset - origin) * x.dtype.itemsize
        return Use(slot, skip, x.dtype, x.shape, x.strides)

    # What the library tells it.

    def allocated(self, device: Device, storage: Storage, block: Any) -> None:
        slot = -1 - len(self.made)
        self.slots[storage] = slot, storage.start
        size, address = block[:2]
        contents = storage.layout.dtype, storage.layout.shape
        self.made[slot] = Made(size, address, contents, caller()[0])

    def queued(self, action: Launch, args: Sequence[Any]) -> None:
        numbers = self.offered
        self.offered = None
        supplier = None
        if numbers and numbers == list(args[-len(numbers) :]):
            args = args[: -len(numbers)]
            supplier = self.commands.pop()
        fixed = list(map(self.noted, args))
        key = [*action, *map(_key, fixed)]
        self.commands.append(Command(key, action, fixed, caller()[0], supplier))

    def repeat(self, function: Callable[..., Any], args: Sequence[Any]) -> Any:
        if self.before_repeat:
            self.before_repeat(args)
        noted = [*map(self.noted, args)]
        if Result in map(type, noted):
            not_captured("hands Python a tensor that the step made")
        key = [function, *map(_key, noted)]
        self.commands.append(Command(key, function, noted, caller()[0]))
        with changed(recorder=None):
            result = function(*args)
        self.offered = result if type(result) is Arguments else None
        return result

    def began(self, op: Any, operands: Sequence[Any], settings: Any) -> None:
        self.ran(op, [x._array for x in operands if isinstance(x, Tensor)], None)

    def ran(self, op: Any, results: Sequence[Array], node: Any) -> None:
        if any(x.device is not self.device for x in results):
            not_captured(f"works on another device than {self.device}")

    def escaped(self, array: Array, by: str) -> None:
        if by == "host":
            not_captured("reads a tensor's value")

    def differentiated(self, node: Operation, grads: Any) -> None:
        if node.born < self.start:
            not_captured(f"goes back through a {node.name} from outside the step")


def _key(x: Any) -> Any:
    """Something that is equal in two calls if `x` means the same in both."""
    if isinstance(x, (float, np.ndarray)):  # NaN is not equal to itself, but its bytes are
        return np.asarray(x).tobytes()
    if isinstance(x, FunctionType):
        cells = x.__closure__ or ()
        return x.__code__, [mark(cell.cell_contents) for cell in cells]
    return x
