"""Reading a pickle without running its code.

A pickle is a program for a small stack machine, which may import and call anything. The machine
here imports nothing. It knows a few globals, and a call of one goes to a stand-in for it.

A pickle can also use one value many times, and so describe terabytes in a few bytes. Whatever is
hashed or handed to a stand-in is therefore first paid for, from a budget of bytes.
"""

import inspect
import pickletools
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from typing import IO, Any

import numpy as np

from ...nn import Parameter
from ...ops.creation import Size
from . import numpy_values
from .elements import check
from .outline import FACTORIES

IF_TRUSTED = "If you trust the file, load it with weights_only=False"
NOT_DATA = f"which is not plain data. {IF_TRUSTED}; or save a model's state_dict() instead"

ALLOWANCE = 2**26  # bytes that any file may describe,
EXPANSION = 64  # and how many more for each byte that it has
OBJECT_BYTES = 64  # about what a small Python object takes

NAMES: dict[str, Any] = {
    **{f"__builtin__.{kind.__name__}": kind for kind in (*FACTORIES.values(), bytes, complex)},
    "__builtin__.long": int,
    "__builtin__.unicode": str,
    "__builtin__.bytearray": bytearray,
    "collections.OrderedDict": OrderedDict,
    "collections.Counter": Counter,
    "collections.defaultdict": defaultdict,
    "_codecs.encode": lambda text, _: text.encode("latin1"),
    **numpy_values.NAMES,
}


class Budget:
    def __init__(self, file_bytes: int) -> None:
        self.left = ALLOWANCE + EXPANSION * file_bytes

    def spend(self, size: int) -> None:
        self.left -= size
        check(self.left >= 0, "it describes far more data than it holds")


class Unpickler:
    """`names` allows more globals, and `reference` gives what a persistent id stands for."""

    def __init__(
        self, names: dict[str, Any], reference: Callable[[Any], Any], budget: Budget
    ) -> None:
        self.names = NAMES | names
        self.reference = reference
        self.budget = budget
        self.keys_by_hash: dict[int, set[Any]] = defaultdict(set)

    def load(self, file: IO[bytes]) -> Any:
        stacks: list[list[Any]] = [[]]  # a MARK opens a new stack, which a later step takes whole
        memo: dict[Any, Any] = {}
        for step, argument, _ in pickletools.genops(file):
            operands = _take_operands(step, stacks)
            if step.name == "MARK":
                stacks.append([])
            elif step.name in ("BINPUT", "LONG_BINPUT"):
                memo[argument] = stacks[-1][-1]
            elif step.name in ("BINGET", "LONG_BINGET"):
                stacks[-1].append(memo[argument])
            elif step.name not in ("PROTO", "STOP"):
                stacks[-1].append(self.result(step.name, argument, operands))
        return operands[0]  # what STOP took

    def result(self, step: str, argument: Any, operands: list[Any]) -> Any:
        match step, operands:
            case "NONE" | "BININT" | "BININT1" | "BININT2" | "LONG1" | "BINFLOAT" | "BINUNICODE", _:
                return argument
            case "SHORT_BINSTRING" | "BINSTRING", _:  # Python 2's strings, which were bytes
                return argument.encode("latin1").decode()
            case "NEWTRUE" | "NEWFALSE", _:
                return step == "NEWTRUE"
            case "EMPTY_LIST", _:
                return []
            case "EMPTY_DICT", _:
                return {}
            case "EMPTY_TUPLE" | "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3", _:
                return tuple(operands)
            case "APPEND" | "APPENDS", [list() as target, *items]:
                target.extend(items)
                return target
            case "SETITEM" | "SETITEMS", [dict() as target, *items]:
                for key, value in zip(items[::2], items[1::2], strict=True):
                    target[self.key(key)] = value
                return target
            case "BUILD", [OrderedDict() as target, {"_metadata": metadata}]:
                vars(target)["_metadata"] = metadata
                return target
            case "BUILD", [np.dtype() | np.ndarray() as target, state]:
                return numpy_values.set_state(target, self.paid(state))
            case "GLOBAL", _:
                name = argument.replace(" ", ".")
                check(name in self.names, f"it needs {name}, {NOT_DATA}")
                return self.names[name]
            case "REDUCE", [function, tuple(arguments)] if inspect.isroutine(function):
                return function(*self.paid(arguments))
            case "REDUCE", [type() as kind, tuple(arguments)]:
                return self.instance(kind, self.paid(arguments))
            case "BINPERSID", [persistent_id]:
                return self.reference(persistent_id)
        raise RuntimeError(f"it is damaged, or needs pickle_protocol=2 ({step}). {IF_TRUSTED}")

    def instance(self, kind: type, arguments: tuple[Any, ...]) -> Any:
        """A class is called only as Python's own pickles call it."""
        match arguments:
            case () if kind in (OrderedDict, defaultdict, bytes, bytearray):
                return kind()
            case (list(pairs),) if kind is OrderedDict:  # as Python 2 wrote it
                return OrderedDict((self.key(key), value) for key, value in pairs)
            case (factory,) if kind is defaultdict and factory in FACTORIES.values():
                return defaultdict(factory)
            case (dict(counts),) if kind is Counter:
                return Counter(counts)
            case (list(items),) if kind is set:
                return set(map(self.key, items))
            case (bytes(data),) if kind is bytearray:
                return bytearray(data)
            case (float(real), float(imaginary)) if kind is complex:
                return complex(real, imaginary)
            case (tuple(sizes),) if kind is Size:
                return Size(sizes)
            case (_, bool()) if kind is Parameter:
                return Parameter(*arguments)
        raise RuntimeError(f"it is damaged, or has an unusual {kind.__name__}. {IF_TRUSTED}")

    def paid(self, value: Any) -> Any:
        self.budget.spend(OBJECT_BYTES)
        if isinstance(value, (str, bytes)):
            self.budget.spend(len(value))
        elif isinstance(value, dict):
            self.paid(list(value.items()))
        elif isinstance(value, (list, tuple, set)):
            for part in value:
                self.paid(part)
        return value

    def key(self, value: Any) -> Any:
        """A dict or a set compares a key with every other of the same hash."""
        alike = self.keys_by_hash[hash(self.paid(value))]
        alike.add(value)
        self.paid(alike)
        return value


def _take_operands(step: pickletools.OpcodeInfo, stacks: list[list[Any]]) -> list[Any]:
    needs = [operand.name for operand in step.stack_before]
    marked = []
    if "mark" in needs:
        marked = stacks.pop()
        needs = needs[: needs.index("mark")]
    below = [stacks[-1].pop() for _ in needs]
    return below[::-1] + marked
