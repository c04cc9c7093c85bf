"""The look before every replay: is all that the step can read as it was?

A guard does the reads of a `Reach` again, from the function and this call's arguments. Constants
must be equal. Any other object may have been replaced by one of the same type, if all that is read
of it is the same. So a guard need not hold those, and keeps no dropped tensor in memory.
"""

from itertools import compress, count
from operator import is_, is_not
from typing import Any

from .kinds import is_users_class, mark
from .reach import Label, Reach
from .reads import MISFITS, picker


class Guard:
    def __init__(self, reach: Reach) -> None:
        objects = reach.objects
        self.places, self.labels, self.tensors = reach.places, reach.labels, reach.tensors
        self._constants = sorted(reach.constants)  # these three are lists of positions
        self._variables = [i for i in range(reach.given, len(objects)) if i not in reach.constants]
        # A class of the user's can hold tensors. It is a variable, read along with its instances.
        self._typed = [i for i in range(len(objects)) if i not in reach.constants]
        self._typed = [i for i in self._typed if not is_users_class(type(objects[i]))]
        self._pick_constants = picker(self._constants)
        self._pick_variables = picker(self._variables)
        self._pick_typed = picker(self._typed)
        self._values = self._pick_constants(objects)
        self._types = [*map(type, self._pick_typed(objects))]
        self._ids = [*map(id, self._pick_variables(objects))]
        self._sharing = _sharing(self._ids)

    def difference(self, objects: list[Any]) -> Label | None:
        """What is not as it was. `objects` holds the roots, and is extended by all that is read."""
        for owner, read, end, label in self.places:
            try:
                objects += read(owner(objects))
            except MISFITS:
                return label
            if len(objects) != end:
                return label
        values = self._pick_constants(objects)
        if not all(map(is_, values, self._values)):
            for n in compress(count(), map(is_not, values, self._values)):
                if mark(values[n]) != mark(self._values[n]):
                    return self.labels[self._constants[n]]
            self._values = values
        types = [*map(type, self._pick_typed(objects))]
        if types != self._types:
            return self._first(self._typed, types, self._types)
        ids = [*map(id, self._pick_variables(objects))]
        if ids != self._ids:
            sharing = _sharing(ids)
            if sharing != self._sharing:
                return self._first(self._variables, sharing, self._sharing)
            self._ids = ids
        return None

    def change(self, before: list[Any], roots: list[Any]) -> Label | None:
        """What has been changed since `before` was read. Here no object may stand for another."""
        now = [*roots]
        if label := self.difference(now):
            return label
        return next((self.labels[i] for i in self._variables if now[i] is not before[i]), None)

    def _first(self, positions: list[int], now: list[Any], then: list[Any]) -> Label:
        return next(self.labels[i] for i, a, b in zip(positions, now, then) if a != b)


def _sharing(ids: list[int]) -> list[int]:
    """For each object, where it first occurs: two names for one list are not two lists."""
    first: dict[int, int] = {}
    return [*map(first.setdefault, ids, count())]
