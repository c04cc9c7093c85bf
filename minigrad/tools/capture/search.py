"""A breadth-first search that writes down its own steps, so that a guard can take them again.

All that it finds goes into one list. Each step is a read of an object that is earlier in the list.
What to read in each kind of object is for reach.py to say.
"""

import sys
import types
from collections import deque
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from . import kinds
from .footprint import Footprint
from .reads import Read

MOST_OBJECTS = 100_000  # a look at more before every replay would undo its gain
# After a fault, the search goes on only to find the flags that might make it go away.
MOST_AFTER_FAULT = 1000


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


class Search:
    """`roots` begins with the tensors among the arguments, which are `given` in number.

    `names` are those of the attributes that matter, each with a line that uses it.
    """

    def __init__(self, roots: Sequence[Any], given: int, footprint: Footprint, line: str) -> None:
        self.given = given
        self.footprint = footprint
        self.line = line  # that calls the step
        self.objects = [*roots]
        self.labels = [Label("an argument", line)] * len(roots)
        self.places: list[Place] = []
        self.constants: set[int] = set()  # the positions of what a guard may hold on to
        self.codes: dict[int, set[int] | None] = {}  # the lines that each is taken to run
        self.names: dict[str, str] = {}
        self.texts: list[str] = []
        self.fault: str | None = None
        self._seen: dict[int, int] = {}
        self._waiting = deque(range(given, len(roots)))

    def _run(self) -> None:
        while self._waiting:
            self._visit(self._waiting.popleft())

    def _look_into(self, at: int, x: Any, kind: type) -> None:
        raise NotImplementedError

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
            self.texts += [x] if kind is str else []
        elif id(x) in self._seen:
            self.constants.update([at] if self._seen[id(x)] in self.constants else [])
        elif self.fault and (self.footprint.is_guess or at > MOST_AFTER_FAULT):
            pass
        elif len(self.objects) > MOST_OBJECTS:
            self._refuse(at, f"more than {MOST_OBJECTS:,} objects")
        else:
            self._seen[id(x)] = at
            self._look_into(at, x, kind)

    def _name(self, at: int, names: Sequence[str]) -> None:
        self.names = dict.fromkeys(names, self.labels[at].line) | self.names

    def _has_run(self, code: types.CodeType) -> bool:
        self.codes[id(code)] = lines = self.footprint.lines.get(id(code))
        return lines is not None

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
