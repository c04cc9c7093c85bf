"""The look before every replay: is all that the step can read as it was?

A guard does the reads of a `Reach` again, from the function and this call's arguments. Constants
must be equal. Any other object may have been replaced by one of the same type, if all that is read
of it is the same. So a guard need not hold those, and keeps no dropped tensor in memory.
"""

from collections.abc import Iterable
from itertools import compress, count
from operator import is_, is_not
from typing import Any

from .kinds import is_users_class, mark
from .reach import Reach
from .reads import MISFITS, picker
from .search import Label


class Guard:
    """Its lists hold positions in the list of objects that the reads give."""

    def __init__(self, reach: Reach) -> None:
        objects = reach.objects
        self.places = reach.places
        self.labels = reach.labels
        self.tensors = reach.tensors
        self._constants = sorted(reach.constants)
        self._pick_constants = picker(self._constants)
        self._values = self._pick_constants(objects)

        # Two names for one list are not two lists. Of tensors, `forms` tells which are distinct.
        self._variables = [i for i in range(reach.given, len(objects)) if i not in reach.constants]
        first = {id(objects[i]): i for i in reversed(self._variables)}
        self._repeats = [i for i in self._variables if first[id(objects[i])] != i]
        self._pick_repeats = picker(self._repeats)
        self._pick_originals = picker([first[id(objects[i])] for i in self._repeats])
        self._distinct = sorted({*first.values()} - {*reach.tensors})
        self._pick_distinct = picker(self._distinct)

        # A class of the user's can hold tensors. It is a variable, read along with its instances.
        kept = [*range(reach.given), *first.values()]
        self._typed = [i for i in kept if not is_users_class(type(objects[i]))]
        self._pick_typed = picker(self._typed)
        self._types = [*map(type, self._pick_typed(objects))]

    def difference(self, objects: list[Any]) -> Label | None:
        """What is not as it was. `objects` holds the roots, and is extended by all that is read."""
        try:
            for owner, read, end, label in self.places:
                objects += read(owner(objects))
                if len(objects) != end:
                    return label
        except MISFITS:
            return label
        values = self._pick_constants(objects)
        if not all(map(is_, values, self._values)):
            for n in compress(count(), map(is_not, values, self._values)):
                if mark(values[n]) != mark(self._values[n]):
                    return self.labels[self._constants[n]]
            self._values = values
        types = [*map(type, self._pick_typed(objects))]
        if types != self._types:
            return self._first(self._typed, map(is_not, types, self._types))
        if self._repeats:
            pairs = self._pick_repeats(objects), self._pick_originals(objects)
            if not all(map(is_, *pairs)):
                return self._first(self._repeats, map(is_not, *pairs))
        if len({*map(id, self._pick_distinct(objects))}) < len(self._distinct):
            return self.labels[self._distinct[-1]]
        return None

    def change(self, before: list[Any], roots: list[Any]) -> Label | None:
        """What has been changed since `before` was read. Here no object may stand for another."""
        now = [*roots]
        if label := self.difference(now):
            return label
        return self._first(self._variables, (now[i] is not before[i] for i in self._variables))

    def _first(self, positions: list[int], flags: Iterable[bool]) -> Label | None:
        return next((self.labels[i] for i in compress(positions, flags)), None)
