"""Finding all the Python state that a step can read.

The search starts from the function and its arguments. It follows the variables and attributes that
the step's lines name, the items of containers, and all that the library reads of its own objects.
If it meets something of a kind that kinds.py does not allow, the step cannot be replayed.
"""

import re
import types
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core import Tensor
from ...nn import Module
from ...ops.generator import Generator
from ...optim.lr_scheduler import LRScheduler
from ...optim.optimizer import Optimizer
from . import kinds, reads
from .classes import WRAPPERS, functions_in, library_classes, named_by_library, users_classes
from .footprint import Footprint, nested
from .search import Label, Search

# Beyond these, looking before every replay would cost more than a small step does eagerly.
MOST_ITEMS = 4096  # in one container
MOST_BYTES = 1 << 18  # in one NumPy array

# What the library reads of the user's classes, Python of a module, and Enum of its members.
_ALWAYS = ["forward", "backward", "setup_context", "jvp", "__getattr__"]
_ALWAYS += ["_member_map_", "_value_", "_name_"]
_FIELD_WITH_ATTRIBUTE = re.compile(r"\{[^{}:!]*\.")  # as in "{0.rate}".format(config)

_BOUND_IN_C = types.BuiltinFunctionType, types.MethodWrapperType
_UNBOUND_IN_C = types.MethodDescriptorType, types.WrapperDescriptorType


def search(roots: Sequence[Any], given: int, footprint: Footprint, line: str) -> "Reach":
    """A function that is found late may name more of an object that was found early."""
    names, takes_whole = dict.fromkeys(_ALWAYS, line), False
    while True:
        reach = Reach(roots, given, footprint, line)
        reach.explore(names, takes_whole)
        if len(reach.names) == len(names) and reach.takes_whole == takes_whole:
            return reach
        names, takes_whole = reach.names, reach.takes_whole


class Reach(Search):
    def explore(self, names: dict[str, str], takes_whole: bool) -> None:
        self.names = names.copy()
        self.takes_whole = takes_whole
        self.tensors = [*range(self.given)]  # as positions in `objects`
        self._attributes = frozenset(names)
        self._inspecting: dict[int, Label] = {}  # functions that inspect `self`,
        self._methods: set[int] = set()  # and those of them whose `self` is watched whole
        for i in self.tensors:
            self._add_class_of_tensor(i)
        done = 0
        while self._waiting or done < len(self.tensors):
            self._run()
            new = self.tensors[done:]
            done = len(self.tensors)
            self._add_extras(new)
        self._check_names()

    def _look_into(self, at: int, x: Any, kind: type) -> None:
        if issubclass(kind, Tensor):
            self.tensors.append(at)
            self._add_class_of_tensor(at)
        elif kinds.is_fixed_function(x):
            self.constants.add(at)
        elif kind is types.FunctionType:
            self._add_function(at, x)
        elif issubclass(kind, type):
            self._add_class(at, x)
        elif kind is types.ModuleType:
            self._add_python_module(at, x)
        elif kind is weakref.ref:
            self._add(at, reads.referent)
        elif kind in WRAPPERS:
            self._add(at, reads.fields(*WRAPPERS[kind]))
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
            label = Label("a tensor's hook or attribute", self.line)
            self._add_place(reads.picker(positions), reads.extras(self._attributes), label, [])

    # Code.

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
        self.texts += usage.texts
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
            named = self._named_for(kind)
            members = vars(kind)
            present = [n for n, x in members.items() if n in named or self._is_implicit(n, x)]
            self._add(at, reads.members(present, [*members]), present)
            if type(kind) not in kinds.METACLASSES or "__getattribute__" in vars(kind):
                self._refuse(at, f"the class {kind.__name__}, with its own way to find attributes")
            return
        self.constants.add(at)
        if not kinds.is_pure(kind) and kind not in (types.ModuleType, types.FunctionType):
            self._refuse(at, f"the class {kind.__name__}")
        elif issubclass(kind, Module) and hasattr(kind, "forward"):  # programs do replace these
            self._add(at, reads.fields("forward", "__call__"))

    def _named_for(self, kind: type) -> set[str]:
        """The attributes that the user's lines name, or the methods that `kind` has from us."""
        bases = library_classes(kind)
        if any(issubclass(base, Module) and base is not Module for base in bases):
            return {name for name in dir(kind) if not kinds.is_special(name)}.union(self.names)
        return set(self.names).union(*map(named_by_library, bases))

    def _is_implicit(self, name: str, member: Any) -> bool:
        """Whether the step can have used a member of a class without naming it, as `a + b` does."""
        functions = functions_in(member)
        if any(self._has_run(f.__code__) for f in functions):
            return True
        return kinds.is_special(name) and callable(member) and not functions

    def _add_python_module(self, at: int, module: types.ModuleType) -> None:
        self.constants.add(at)
        if kinds.is_users(module.__name__):
            self._add_named(at, module)
        elif present := [name for name in self.names if name in vars(module)]:
            self._add(at, reads.fields(*present), present)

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
            inherited = [name for base in users_classes(kind) for name in vars(base)]
            self._name(at, [name for name in inherited if not kinds.is_special(name)])
        if not kind.__dictoffset__:
            return
        if is_inspected or (self.takes_whole and issubclass(kind, types.SimpleNamespace)):
            self._add(at, reads.everything([*vars(x)]), vars(x))
        elif issubclass(kind, Optimizer) and hasattr(kind, "_advance"):  # its numbers are repeated
            self._add_optimizer(at, x)
        elif issubclass(kind, LRScheduler):
            self._add_scheduler(at, x)
        elif library_classes(kind) in ([Module], [Optimizer]):
            self._add_heir(at, x, kind)
        elif library_classes(kind):  # a layer may read its settings by computed names
            self._add(at, reads.everything([*vars(x)]), vars(x))
        else:
            self._add_named(at, x)

    def _is_inspected(self, kind: type) -> bool:
        """Whether a method that ran looks at attributes of `self` that it does not name."""
        members = [x for base in users_classes(kind) for x in vars(base).values()]
        codes = [f.__code__ for x in members for f in functions_in(x)]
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
        named = self._named_for(kind)
        space = vars(x)
        present = [n for n in space if n in named or isinstance(space[n], (Tensor, Module))]
        self._add(at, reads.chosen(present, [*space]), present)

    # Optimizers and schedulers. Their numbers need no watching, unless the step itself reads them.

    def _methods_run(self, kind: type, *usual: str) -> list[str]:
        """The library's public methods of a class that the step has run, but for the `usual`."""
        bases = library_classes(kind)
        found = []
        for name, member in [pair for base in bases for pair in vars(base).items()]:
            is_public = name == "__repr__" or not name.startswith("_")
            for f in functions_in(member) if is_public and name not in usual else ():
                if "__wrapped__" not in vars(f) and self._has_run(f.__code__):
                    found.append(name)
        return found

    def _add_optimizer(self, at: int, optimizer: Optimizer) -> None:
        if self._methods_run(type(optimizer), "step", "zero_grad"):
            self._name(at, ["param_groups", "state", "defaults"])
        self._add_named(at, optimizer)
        self._add(at, reads.structure(optimizer))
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
            if is_format and any(map(_FIELD_WITH_ATTRIBUTE.search, self.texts)):
                faults.append(f"{line} reads an attribute through a format string")
        for code, (name, line) in self._inspecting.items():
            if code not in self._methods:
                faults.append(f"{line} calls {name}, which looks attributes up by computed names")
        for name in self._methods_run(Generator, "manual_seed"):
            faults.append(f"{self.line} calls a step that uses a generator's `{name}`")
        self.fault = next(filter(None, faults), None)

    def positions(self) -> dict[int, int]:
        """Where each object is that a recording may need but must not hold, by its id."""
        needed = Tensor, Optimizer, LRScheduler, dict, list
        pairs = reversed([*enumerate(self.objects)])
        return {id(x): i for i, x in pairs if issubclass(type(x), needed)}
