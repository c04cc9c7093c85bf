"""What the user's variables lead to, so that a report can call a thing by the user's name for it.

The search goes through containers and the user's own objects. It reads only what is stored, and
runs none of the user's code. What several variables lead to goes by the one that was made first.
"""

import sys
import traceback
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from inspect import CO_OPTIMIZED
from itertools import islice
from types import FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

from .caller import frames, is_users, is_users_file

Path = tuple[str, ...]  # a variable and the steps from it: ("model", ".layers", "[3]")

# These keep a search short in a program that has a large data set in lists.
DEEPEST = 8  # steps
LAST_ITEMS = 10_000  # of one container
MOST_OBJECTS = 50_000  # from one variable

_PLAIN = {bool, int, float, str, bytes, type(None)}
_OPEN_MODULES = "minigrad.nn", "minigrad.scalar", "minigrad.torch.lazy", "minigrad.utils.data"


def reachable() -> list[tuple[Path, Any]]:
    """Each object that a variable leads to, with the way there."""
    found: dict[int, tuple[Path, Any]] = {}
    for name, value in _variables():
        queue: deque[tuple[Path, Any]] = deque([((name,), value)])
        most = len(found) + MOST_OBJECTS
        while queue and len(found) < most:
            path, x = queue.popleft()
            if type(x) in _PLAIN or id(x) in found:
                continue
            found[id(x)] = path, x
            if len(path) < DEEPEST:
                queue += [((*path, step), part) for step, part in _parts(x)]
    return list(found.values())


def as_holder(path: Path) -> str:
    """Such as "`x`". All the items of one container get the same words."""
    for i, step in enumerate(path):
        is_numbered = step[1:-1].isdigit()
        if step.startswith("[") and (is_numbered or i == len(path) - 1):
            return f"an item of `{''.join(path[:i])}`"
    return f"`{''.join(path)}`"


def _variables() -> list[tuple[str, Any]]:
    """Those of the outermost call first. A notebook's record of its outputs comes last."""
    stack = [frame for frame, _ in traceback.walk_stack(frames()[-1])]
    stack = [frame for frame in stack if is_users(frame)] or stack[:1]
    found = []
    for frame in reversed(stack):
        found += [*frame.f_globals.items(), *_locals(frame)]
    main = sys.modules.get("__main__")  # which has no frame left once the program is exiting
    found += getattr(main, "__dict__", {}).items()
    return sorted(found, key=lambda pair: pair[0].startswith("_") or pair[0] == "Out")


def _locals(frame: FrameType) -> list[tuple[str, Any]]:
    """Before Python 3.13, asking leaves a copy in the frame, which would keep tensors alive."""
    variables = frame.f_locals
    found = [*variables.items()]
    is_copy = type(variables) is dict and frame.f_code.co_flags & CO_OPTIMIZED
    if is_copy and not sys.gettrace():  # a debugger goes on using that copy
        variables.clear()
    return found


def _parts(x: Any) -> Iterator[tuple[str, Any]]:
    """What `x` holds, each with the step that leads to it."""
    kind = type(x)
    if issubclass(kind, dict):
        for key, item in _last(dict.items(x), dict.__len__(x)):
            yield f"[{key!r}]" if type(key) in _PLAIN else "[...]", item
    for sequence in list, tuple, deque, set:
        if issubclass(kind, sequence):
            for i, item in _last(enumerate(sequence.__iter__(x)), sequence.__len__(x)):
                yield f"[{i}]", item
    if not _is_open(x):
        return
    with suppress(AttributeError):  # it may have only slots
        attributes = type.__getattribute__ if issubclass(kind, type) else object.__getattribute__
        for name, part in [*attributes(x, "__dict__").items()]:
            if not str(name).startswith("__"):
                yield f".{name}", part
    if kind is FunctionType:
        yield ".__defaults__", x.__defaults__
        for name, cell in zip(x.__code__.co_freevars, x.__closure__ or ()):
            with suppress(ValueError):  # it has no value yet
                yield f".{name}", cell.cell_contents


def _last(pairs: Iterable[tuple[Any, Any]], count: int) -> list[tuple[Any, Any]]:
    last = [*islice(pairs, max(count - LAST_ITEMS, 0), None)]
    return [pair for pair in last if type(pair[1]) not in _PLAIN]


def _is_open(x: Any) -> bool:
    """Whether its attributes are worth a look: those of other people's objects are not."""
    kind = type(x)
    if kind is FunctionType:
        return _is_open_module(x.__module__)
    if kind is ModuleType:
        return _is_open_module(x.__name__) and not x.__name__.startswith("minigrad")
    owner = x if issubclass(kind, type) else kind
    return kind is SimpleNamespace or _is_open_module(owner.__module__)


def _is_open_module(name: Any) -> bool:
    if name == "__main__" or str(name).startswith(_OPEN_MODULES):
        return True
    file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
    return bool(file) and is_users_file(file)
