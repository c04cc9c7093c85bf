"""The Python state that a step can reach. A recording is good for as long as none of it changes.

From the function and its arguments, the search follows closures, the global variables and the
attributes that the user's code names, small containers, and everything in a module.
"""

import dis
import pickle
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import is_
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...core import Tensor
from ...nn import Module
from ...optim.optimizer import OPTIONAL, Optimizer

PLAIN = (bool, int, float, str, bytes, type(None), np.generic)  # these count by their value
LONGEST = 256  # of a container with more items, only the length is watched
DICE = random.Random, np.random.Generator, np.random.RandomState
Look = Callable[[], Iterable[Any]]  # reads what is in one place now


def marks(values: Iterable[Any]) -> list[Any]:
    return [x if isinstance(x, PLAIN) else id(x) for x in values]


class Reach:
    def __init__(self, roots: list[Any]) -> None:
        self.roots, self.names = roots, {"forward", "__call__", "__wrapped__"}
        while True:  # a function that is found late may name more of an object that was found early
            count, seen, waiting = len(self.names), {}, list(roots)
            self.places: list[tuple[str, Look]] = []
            while waiting:
                if not isinstance(x := waiting.pop(), PLAIN) and id(x) not in seen:
                    seen[id(x)], inside = x, list(self._places(x))
                    self.places += inside
                    waiting += [*self._parts(x), *(each for _, look in inside for each in look())]
            if len(self.names) == count:
                break
        self.tensors = [x for x in seen.values() if isinstance(x, Tensor)]
        self.optimizers = [x for x in seen.values() if isinstance(x, Optimizer)]
        self.dice = [x for x in seen.values() if type(x) in DICE]

    def thrown(self) -> bytes:
        """The state of Python's and NumPy's random numbers, which a replay would not draw."""
        return pickle.dumps([random.getstate(), np.random.get_state(), self.dice])

    def remember(self) -> None:
        self._held = [list(look()) for _, look in self.places]  # so that no id is used again

    def changed(self) -> str | None:
        """The name of a place that no longer holds what was remembered."""
        for (name, look), held in zip(self.places, self._held):
            now = [*look()]
            if len(now) != len(held) or not (all(map(is_, now, held)) or marks(now) == marks(held)):
                return name
        return None

    def rates(self) -> list[Any]:
        """The optimizers' settings, if the user's code may have a hand in them."""
        groups = [group for each in self.optimizers for group in each.param_groups]
        return [marks(group.values()) for group in groups if "param_groups" in self.names]

    def _parts(self, x: Any) -> list[Any]:
        """What `x` leads to, and always will."""
        if isinstance(x, MethodType):
            return [x.__self__, x.__func__]
        if isinstance(x, partial):
            return [x.func, x.args, x.keywords]
        if isinstance(x, FunctionType):
            return [x.__defaults__, x.__kwdefaults__]
        return [kind for kind in type(x).__mro__ if _is_users(kind.__module__)]

    def _places(self, x: Any) -> Iterator[tuple[str, Look]]:
        """Where `x` keeps what may change."""
        kind = f"a {type(x).__name__}"
        if isinstance(x, FunctionType):
            for name, cell in zip(x.__code__.co_freevars, x.__closure__ or ()):
                yield f"`{name}`", partial(_contents, cell)
            is_users = _is_users(x.__globals__.get("__name__", ""))
            for name in dict.fromkeys(self._globals(x.__code__) if is_users else ()):
                yield f"`{name}`", partial(map, x.__globals__.get, [name])
        elif isinstance(x, (list, tuple, dict, set, deque)):
            items = partial(iter, x.values() if isinstance(x, dict) else x)
            yield kind, items if len(x) <= LONGEST else lambda: [len(x)]
        elif isinstance(x, np.ndarray) and x.size <= LONGEST:
            yield kind, lambda: [x.tobytes()]
        elif isinstance(x, Tensor) and (leaf := x._leaf):
            yield "a hook", lambda: [*(leaf.hooks or {}).values(), *leaf.afterwards.values()]
        elif isinstance(x, Module):
            yield kind, vars(x).values
        elif not isinstance(x, ModuleType) or _is_users(x.__name__):
            if isinstance(x, Optimizer):
                yield kind, partial(_structure, x)
                yield kind, lambda: map(id, x.param_groups)
            for name in [name for name in getattr(x, "__dict__", ()) if name in self.names]:
                yield f"`{name}`", partial(map, vars(x).get, [name])

    def _globals(self, code: CodeType) -> list[str]:
        self.names.update(code.co_names, (x for x in code.co_consts if type(x) is str))  # getattr
        if "get_last_lr" in self.names:
            self.names |= {"optimizer", "param_groups"}
        inner = [self._globals(each) for each in code.co_consts if isinstance(each, CodeType)]
        own = [each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL"]
        return sum(inner, own)


def _is_users(module: str) -> bool:
    return module.partition(".")[0] not in (*sys.stdlib_module_names, "minigrad", "numpy")


def _contents(cell: Any) -> list[Any]:
    try:
        return [cell.cell_contents]
    except ValueError:  # the variable has no value yet
        return []


def _structure(optimizer: Optimizer) -> list[Any]:
    """What decides an optimizer's kernels. Its numbers are worked out again at every replay."""
    groups, states = optimizer.param_groups, optimizer.state.values()
    found: list[Any] = [x for state in states for x in state.values() if isinstance(x, Tensor)]
    for group in groups:
        found += *group["params"], *[bool(group.get(key)) for key in OPTIONAL.values()]
    return found
