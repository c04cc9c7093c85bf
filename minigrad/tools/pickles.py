"""Reading a pickle without running its code.

A pickle is a program for a small stack machine, which may import and call anything. The machine
here imports nothing: a global stays a name, and only a name with a stand-in can be called.

A pickle can also use one value many times, and so describe terabytes in a few bytes. Whatever is
hashed or handed to a stand-in is therefore first paid for, from a budget of bytes.
"""

import pickletools
from collections import Counter, OrderedDict, defaultdict
from typing import Any

from .safetensors_files import check

NOT_DATA = "which is not plain data. If this is a whole model, save its state_dict() instead"


class Unpickler:
    """`names` allows more globals: each has a stand-in, or the value that it loads as."""

    def __init__(self, names: dict[str, Any], budget: int) -> None:
        self.budget = budget
        self.references = 0  # to data outside the pickle, which no stand-in has taken yet
        self.keys_by_hash: dict[int, set[Any]] = defaultdict(set)
        self.names: dict[str, Any] = names | {
            "collections.OrderedDict": lambda: OrderedDict(),
            "collections.Counter": lambda counts: Counter(dict.copy(counts)),
            "__builtin__.set": lambda items: set(map(self.key, list.copy(items))),
            "__builtin__.bytes": lambda: b"",
            "_codecs.encode": lambda text, _: text.encode("latin1"),
        }

    def load(self, program: bytes) -> Any:
        stacks: list[list[Any]] = [[]]  # a MARK opens a new stack, which a later step takes whole
        memo: dict[Any, Any] = {}
        for step, argument, _ in pickletools.genops(program):
            needs = [operand.name for operand in step.stack_before]
            marked = stacks.pop() if "mark" in needs else []
            count = needs.index("mark") if "mark" in needs else len(needs)
            operands = [stacks[-1].pop() for _ in range(count)][::-1] + marked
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
            case "NEWTRUE" | "NEWFALSE", _:
                return step == "NEWTRUE"
            case "EMPTY_LIST" | "EMPTY_DICT", _:
                return [] if step == "EMPTY_LIST" else {}
            case "EMPTY_TUPLE" | "TUPLE" | "TUPLE1" | "TUPLE2" | "TUPLE3", _:
                return tuple(operands)
            case "APPEND" | "APPENDS", [list() as target, *items]:
                target.extend(items)
                return target
            case "SETITEM" | "SETITEMS", [dict() as target, *items]:
                target.update(dict(zip(map(self.key, items[::2]), items[1::2], strict=True)))
                return target
            case "BUILD", [OrderedDict() as target, {"_metadata": metadata}]:
                vars(target)["_metadata"] = metadata
                return target
            case "GLOBAL", _:
                name = argument.replace(" ", ".")
                check(not name.startswith("numpy"), "it holds NumPy values; save them as tensors")
                check(name in self.names, f"it needs {name}, {NOT_DATA}")
                return name if callable(self.names[name]) else self.names[name]
            case "REDUCE", [str(name), tuple(arguments)]:
                return self.names[name](*self.paid(arguments))
            case "BINPERSID", [reference]:
                self.references += 1
                return reference
        raise RuntimeError(f"it is damaged, or not saved with pickle_protocol=2 (step {step})")

    def spend(self, size: int) -> None:
        self.budget -= size
        check(self.budget >= 0, "it describes far more data than it holds; clone() repeated views")

    def paid(self, value: Any) -> Any:
        self.spend(64 + (len(value) if isinstance(value, (str, bytes)) else 0))
        if isinstance(value, (list, tuple, set, dict)):
            for part in value.items() if isinstance(value, dict) else value:
                self.paid(part)
        return value

    def key(self, value: Any) -> Any:
        """A dict or a set compares a key with every other of the same hash."""
        alike = self.keys_by_hash[hash(self.paid(value))]
        alike.add(value)
        self.paid(alike)
        return value
