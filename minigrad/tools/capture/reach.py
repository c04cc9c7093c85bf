"""Finding all the Python state that a step can read.

The search starts from the function and its arguments. It follows the variables and attributes that
the step's lines name, the items of containers, and all that the library reads of its own objects.
If it meets something of a kind that kinds.py does not allow, the step cannot be replayed.
"""

import functools
import re
import sys
import types
from collections import deque
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ...core import Tensor
from ...nn import Module
from ...ops.sampling import Generator
from ...optim.lr_scheduler import LRScheduler
from ...optim.optimizer import Optimizer
from . import kinds, reads
from .footprint import Footprint, nested
from .reads import Read

# Beyond these, looking before every replay would cost more than a small step does eagerly.
MOST_ITEMS = 4096  # in one container
MOST_BYTES = 1 << 18  # in one NumPy array
MOST_OBJECTS = 100_000  # in all
# After a fault, the search goes on only to find the flags that might make it go away.
MOST_AFTER_FAULT = 1000

# What the library reads of the user's classes, Python of a module, and Enum of its members.
_ALWAYS = ["forward", "backward", "setup_context", "jvp", "__getattr__"]
_ALWAYS += ["_member_map_", "_value_", "_name_"]
_FIELD_WITH_ATTRIBUTE = re.compile(r"\{[^{}:!]*\.")  # as in "{0.rate}".format(config)

_WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    slice: ("start", "stop", "step"),
}
_BOUND_IN_C = types.BuiltinFunctionType, types.MethodWrapperType
_UNBOUND_IN_C = types.MethodDescriptorType, types.WrapperDescriptorType


class Label(NamedTuple):
    """For messages: the nearest name that leads to an object, and a line that uses it."""

    name: str
    line: str


class Place(NamedTuple):
    """One read. It adds to a list of objects, and its owner is earlier in that list."""

    owner: Callable[[list[Any]], Any]
    read: Read
    end: int  # the length of the list afterwards
    label: Label


class Reach:
    """`roots` begins with the tensors among the arguments, which are `given` in number."""

    def __init__(self, roots: Sequence[Any], given: int, footprint: Footprint, line: str) -> None:
        self.given, self.footprint = given, footprint
        self.names = dict.fromkeys(_ALWAYS, line)  # of attributes, each with a line that uses it
        self.takes_whole = False
        while True:  # a function that is found late may name more of an object that was found early
            known = len(self.names), self.takes_whole
            self._search(roots, line)
            if (len(self.names), self.takes_whole) == known:
                break
        self._check_names()

    def _search(self, roots: Sequence[Any], line: str) -> None:
        self.objects = [*roots]
        self.labels = [Label("an argument", line)] * len(roots)
        self.places: list[Place] = []
        self.tensors = [*range(self.given)]  # as positions in `objects`
        self.constants: set[int] = set()  # the positions of what a guard may hold on to
        self.codes: dict[int, set[int] | None] = {}  # the lines that each is taken to run
        self.fault: str | None = None
        self._texts: list[str] = []
        self._inspecting: dict[int, Label] = {}  # functions that inspect `self`,
        self._methods: set[int] = set()  # and those of them for which that is known
        self._seen: dict[int, int] = {}
        self._waiting = deque(range(self.given, len(roots)))
        self._attributes = frozenset(self.names)
        for i in range(self.given):
            self._add_class_of_tensor(i)
        done = 0
        while self._waiting or done < len(self.tensors):
            while self._waiting:
                self._visit(self._waiting.popleft())
            new, done = self.tensors[done:], len(self.tensors)
            self._add_extras(new)

    def _refuse(self, at: int, what: str) -> None:
        name, line = self.labels[at]
        self.fault = self.fault or f"{line} uses {name}: {what}, which cannot be watched"

    def _add(self, at: int, read: Read, names: Any = (), lines: Any = None) -> range:
        """Watch what `read` finds in the object at `at`. The first of those have `names`."""
        label, lines = self.labels[at], lines or self.names
        labels = [Label(f"`{name}`", lines.get(name, label.line)) for name in names]
        return self._add_place(itemgetter(at), read, label, labels)

    def _add_place(self, owner: Any, read: Read, label: Label, labels: list[Label]) -> range:
        start = len(self.objects)
        self.objects += read(owner(self.objects))
        end = len(self.objects)
        self.labels += labels + [label] * (end - start - len(labels))
        self.places.append(Place(owner, read, end, label))
        self._waiting += range(start, end)
        return range(start, end)

    def _visit(self, at: int) -> None:
        x = self.objects[at]
        kind = type(x)
        if kinds.is_fixed(x):
            self.constants.add(at)
            self._texts += [x] if kind is str else []
        elif id(x) in self._seen:
            self.constants.update([at] if self._seen[id(x)] in self.constants else [])
        elif self.fault and (self.footprint.is_guess or at > MOST_AFTER_FAULT):
            pass
        elif len(self.objects) > MOST_OBJECTS:
            self._refuse(at, f"more than {MOST_OBJECTS:,} objects")
        else:
            self._seen[id(x)] = at
            self._look_into(at, x, kind)

    def _look_into(self, at: int, x: Any, kind: type) -> None:
        if issubclass(kind, Tensor):
            self.tensors.append(at)
            self._add_class_of_tensor(at)
        elif kind is types.FunctionType:
            self._add_function(at, x)
        elif issubclass(kind, type):
            self._add_class(at, x)
        elif kind is types.ModuleType:
            self._add_python_module(at, x)
        elif kind in _WRAPPERS:
            self._add(at, reads.fields(*_WRAPPERS[kind]))
        elif kind in (*_BOUND_IN_C, *_UNBOUND_IN_C, type(np.sum)):
            self._add_c_function(at, x)
        elif kind is np.ndarray and not x.dtype.hasobject and x.nbytes <= MOST_BYTES:
            self._add(at, reads.array)
        elif kind is np.ndarray:
            self._refuse(at, f"a NumPy array of {x.nbytes:,} bytes of {x.dtype}")
        elif kind.__module__ == __package__:  # a captured function is simply called
            self._add(at, reads.fields("_function"))
        elif kinds.is_transparent(kind):
            self._add_items(at, x, kind)
            self._add_attributes(at, x, kind)
        else:
            self._refuse(at, f"an object of type {kind.__name__}")

    # Tensors. Their numbers are no Python state, and recording.py looks after their layouts.

    def _add_class_of_tensor(self, at: int) -> None:
        kind = type(self.objects[at])
        if not kinds.is_library(kind.__module__):
            self._add_slots(at, kind)

    def _add_extras(self, positions: list[int]) -> None:
        if positions:
            label = Label("a tensor's hook or attribute", self.labels[0].line)
            self._add_place(reads.picker(positions), reads.extras(self._attributes), label, [])

    # Code.

    def _has_run(self, code: types.CodeType) -> bool:
        self.codes[id(code)] = lines = self.footprint.lines.get(id(code))
        return lines is not None

    def _add_function(self, at: int, f: Any) -> None:
        code, is_users = f.__code__, kinds.is_users(f.__globals__.get("__name__"))
        has_run = self._has_run(code) or self.footprint.is_guess
        if has_run and is_users:
            self._add_users_function(at, f)
        elif has_run and not kinds.is_pure(f):
            self._refuse(at, f"the function {f.__name__}")
        elif has_run and f.__closure__:  # a decorator of the library's, around who knows what
            self._add(at, reads.variables(range(len(f.__closure__)), (), ()))
        elif is_users or f.__closure__:
            self._add(at, reads.code)
        else:
            self.constants.add(at)
        if vars(f) and is_users:
            self._add_named(at, f)

    def _add_users_function(self, at: int, f: Any) -> None:
        usage, free = self.footprint.usage(f.__code__), f.__code__.co_freevars
        for code in nested(f.__code__):
            self._has_run(code)
        self.fault = self.fault or usage.fault
        self.names = usage.attributes | self.names
        self.takes_whole |= usage.takes_whole
        self._texts += usage.texts
        if usage.inspects_self:
            self._inspecting[id(f.__code__)] = self.labels[at]
        sees_all = "locals" in usage.globals or "locals" in usage.attributes
        cells = [name for name in free if sees_all or name in usage.cells]
        own = [name for name in usage.globals if name in f.__globals__]
        builtins = [name for name in usage.globals if name not in own]
        read = reads.variables([*map(free.index, cells)], own, builtins)
        self._add(at, read, cells + own + builtins, usage.globals | usage.cells)

    def _add_c_function(self, at: int, f: Any) -> None:
        owner = getattr(f, "__self__", None)
        if type(f) in _UNBOUND_IN_C:
            is_allowed = kinds.is_pure(f.__objclass__) and f.__objclass__ not in (object, type)
            self.names.setdefault(f.__name__, self.labels[at].line)
        elif owner is None or type(owner) is types.ModuleType:
            is_allowed = kinds.is_pure(f)
        else:  # such as `losses.append`
            self.names.setdefault(f.__name__, self.labels[at].line)
            self._add(at, reads.fields("__self__", "__name__"))
            return
        self.constants.add(at)
        if not is_allowed:
            self._refuse(at, f"the function {f.__name__}")

    def _add_class(self, at: int, kind: type) -> None:
        if kinds.is_users_class(kind):
            present = [name for name, x in vars(kind).items() if self._may_use(name, x)]
            self._add(at, reads.members(present), present)
            if type(kind) not in kinds.METACLASSES or "__getattribute__" in vars(kind):
                self._refuse(at, f"the class {kind.__name__}, with its own way to find attributes")
            return
        self.constants.add(at)
        if not kinds.is_pure(kind) and kind not in (types.ModuleType, types.FunctionType):
            self._refuse(at, f"the class {kind.__name__}")
        elif issubclass(kind, Module):
            self._add(at, reads.calls)

    def _may_use(self, name: str, member: Any) -> bool:
        """Whether the step can have used this member of a class. Python calls some by itself."""
        if name in self.names:
            return True
        functions = _functions_in(member)
        if any(self._has_run(f.__code__) for f in functions):
            return True
        return kinds.is_special(name) and callable(member) and not functions

    def _add_python_module(self, at: int, module: types.ModuleType) -> None:
        self.constants.add(at)
        if kinds.is_users(module.__name__):
            self._add_named(at, module)
        elif present := [name for name in self.names if name in vars(module)]:
            self._add(at, reads.named(present, frozenset()), present)

    # Data.

    def _add_items(self, at: int, x: Any, kind: type) -> None:
        if issubclass(kind, (int, float, str)):
            self.constants.add(at)
        for base, read in reads.CONTAINERS.items():
            if issubclass(kind, base):
                if (size := base.__len__(x)) > MOST_ITEMS:  # type: ignore[attr-defined]
                    return self._refuse(at, f"a {base.__name__} of {size:,} items")
                self._add(at, read)
                return

    def _add_attributes(self, at: int, x: Any, kind: type) -> None:
        if kind in reads.CONTAINERS:
            return
        if any(vars(base).get("__slots__") for base in kind.__mro__) or not kind.__dictoffset__:
            self._add_slots(at, kind)
        is_inspected = self._is_inspected(kind)
        if is_inspected:
            inherited = [name for base in _users_classes(kind) for name in vars(base)]
            self._name(at, [name for name in inherited if not kinds.is_special(name)])
        if not kind.__dictoffset__:
            return
        if is_inspected or (self.takes_whole and issubclass(kind, types.SimpleNamespace)):
            self._add(at, reads.everything, vars(x))
        elif issubclass(kind, Optimizer) and hasattr(kind, "_advance"):  # its numbers are repeated
            self._add_optimizer(at, x)
        elif issubclass(kind, LRScheduler):
            self._add_scheduler(at, x)
        elif kinds.is_library(kind.__module__) and not issubclass(kind, Optimizer):
            self._add(at, reads.everything, vars(x))
        elif any(kinds.is_library(base.__module__) for base in kind.__mro__):
            self._add_heir(at, x, kind)
        else:
            self._add_named(at, x)

    def _name(self, at: int, names: Sequence[str]) -> None:
        self.names = dict.fromkeys(names, self.labels[at].line) | self.names

    def _is_inspected(self, kind: type) -> bool:
        """Whether a method that ran looks at attributes of `self` that it does not name."""
        members = [x for base in _users_classes(kind) for x in vars(base).values()]
        codes = [f.__code__ for x in members for f in _functions_in(x)]
        ran = [code for code in codes if id(code) in self.footprint.users]
        inspecting = {id(code) for code in ran if self.footprint.usage(code).inspects_self}
        self._methods |= inspecting
        return bool(inspecting)

    def _add_slots(self, at: int, kind: type) -> None:
        found = []
        for base in kind.__mro__:
            is_all_read = kinds.is_library(base.__module__) and not issubclass(kind, Tensor)
            for name, member in vars(base).items():
                if type(member) is types.MemberDescriptorType and not kinds.is_special(name):
                    found += [member] if is_all_read or name in self.names else []
        self._add(at, reads.slots(found), [member.__name__ for member in found])

    def _add_named(self, at: int, x: Any) -> None:
        present = [name for name in vars(x) if name in self.names]
        self._add(at, reads.named(present, self._attributes.difference(present)), present)

    def _add_heir(self, at: int, x: Any, kind: type) -> None:
        """An instance of the user's subclass of a library class. The methods of both read it."""
        named = set(self.names).union(*map(_named_by_library, kind.__mro__))
        space = vars(x)
        present = [n for n in space if n in named or isinstance(space[n], (Tensor, Module))]
        others = [*space.keys() - present]
        self._add(at, reads.chosen(present, others), present)

    # Optimizers and schedulers. Their numbers need no watching, unless the step itself reads them.

    def _methods_run(self, kind: type, *usual: str) -> list[str]:
        """The library's public methods of a class that the step has run, but for the `usual`."""
        bases = [base for base in kind.__mro__ if kinds.is_library(base.__module__)]
        found = []
        for name, member in [pair for base in bases for pair in vars(base).items()]:
            is_public = name == "__repr__" or not name.startswith("_")
            for f in _functions_in(member) if is_public and name not in usual else ():
                if "__wrapped__" not in vars(f) and self._has_run(f.__code__):
                    found.append(name)
        return found

    def _add_optimizer(self, at: int, optimizer: Optimizer) -> None:
        if self._methods_run(type(optimizer), "step", "zero_grad"):
            self._name(at, ["param_groups", "state", "defaults"])
        self._add_named(at, optimizer)
        self._add(at, reads.structure)
        for _ in self._add(at, reads.groups):  # repeated functions are given these
            self._waiting.pop()
        settings = [x for group in optimizer.param_groups for x in group.values()]
        if any(isinstance(x, Tensor) for x in settings):
            self._refuse(at, "an optimizer with a tensor among its settings")

    def _add_scheduler(self, at: int, scheduler: LRScheduler) -> None:
        if self._methods_run(type(scheduler), "step"):
            self._name(at, ["optimizer", "param_groups", "_last_lr"])
        if self._methods_run(type(scheduler), "step", "get_last_lr"):
            self._name(at, [*vars(scheduler)])
        self._add_named(at, scheduler)

    def reads_settings(self, optimizer: Optimizer) -> bool:
        """Whether the step's own Python can see this optimizer's learning rates and the like."""
        return any(id(group) in self._seen for group in optimizer.param_groups)

    # What can be judged only once the search is over.

    def _check_names(self) -> None:
        faults = [self.fault]
        for name, line in self.names.items():
            if not kinds.is_harmless_attribute(name):
                faults.append(f"{line} uses `{name}`, which leads to what cannot be watched")
            is_format = name in ("format", "format_map")
            if is_format and any(map(_FIELD_WITH_ATTRIBUTE.search, self._texts)):
                faults.append(f"{line} reads an attribute through a format string")
        for code, (name, line) in self._inspecting.items():
            if code not in self._methods:
                faults.append(f"{line} calls {name}, which looks attributes up by computed names")
        for name in self._methods_run(Generator, "manual_seed"):
            faults.append(f"{self.labels[0].line} calls a step that uses a generator's `{name}`")
        self.fault = next(filter(None, faults), None)

    def positions(self) -> dict[int, int]:
        """Where each object is that a recording may need but must not hold, by its id."""
        needed = Tensor, Optimizer, LRScheduler, dict, list
        pairs = reversed([*enumerate(self.objects)])
        return {id(x): i for i, x in pairs if issubclass(type(x), needed)}

    def foresaw(self, footprint: Footprint) -> bool:
        """Whether a call ran just the lines that this search took it to run."""
        if self.footprint.is_guess or not footprint.is_complete:
            return False
        return all(footprint.lines.get(code) == lines for code, lines in self.codes.items())

    def stray(self, footprint: Footprint) -> str | None:
        """A function of the user's that keeps being run, though the search did not come upon it."""
        for key, (code, file, module) in footprint.users.items():
            if key not in self.codes and key in self.footprint.users and _is_program(module):
                line = f"{file}:{code.co_firstlineno}"
                return f"{line} defines `{code.co_name}`, which the step calls by an unwatched way"
        return None


def _is_program(module: str) -> bool:
    """Installed packages do not count: the driver's bindings run in every step."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return module == "__main__" or (file is not None and "-packages" not in file)


def _users_classes(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if kinds.is_users_class(base)]


def _functions_in(member: Any) -> list[types.FunctionType]:
    """The Python functions that make up a method or a property."""
    kind = type(member)
    if kind is types.FunctionType:
        return [member, *_functions_in(vars(member).get("__wrapped__"))]
    if kind in (staticmethod, classmethod, property, functools.cached_property):
        return [f for name in _WRAPPERS[kind] for f in _functions_in(getattr(member, name))]
    return []


def _named_by_library(kind: type) -> set[str]:
    """The attributes that the methods of a library class name."""
    members = vars(kind).values() if kinds.is_library(kind.__module__) else ()
    codes = [code for x in members for f in _functions_in(x) for code in nested(f.__code__)]
    return {name for code in codes for name in code.co_names}
