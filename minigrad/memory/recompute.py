"""Rematerialization: a saved array is given up, and made again when backward asks for it.

A `Recipe` is one call of an operation. Its operands are `Saved` values in turn, which may have been
given up too, so recipes form a graph of their own. Running one fills in every Saved that waits for
it, and lets go of its operands. So nothing is made twice, and reference counting drops each array
after its last use, as it does in forward.

`checkpoint`, the cheap activations and the memory limit all work this way.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from ..core import Array, Op, Saved, Storage, mode
from ..core.engine import tick
from ..core.layout import Layout


class Place(NamedTuple):
    """Where an array lies in the results of a recipe."""

    result: int
    layout: Layout
    skip: int  # from the start of the storage


def view_of(storage: Storage, layout: Layout, skip: int) -> Array:
    return Array(storage, layout, storage.start + skip)


def is_overwritten(saved: Saved) -> bool:
    return saved.array is not None and saved.array.storage.version != saved.version


class Recipe:
    who = "backward"  # in errors
    runs_once = True  # those of lineage.py do not, and each is run when it is asked for

    def __init__(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        self.born = tick()
        self.op = op
        self.operands = operands
        self.settings = settings  # an `out` among them is a Saved too
        self.users: WeakKeyDictionary[Saved, Place] = WeakKeyDictionary()
        self.checked_in = 0  # the backward pass in which its sources were last found intact

    def stand_in_for(self, saved: Saved, result: int = 0) -> Saved:
        """Have `saved` give up its array, which is a view of one of this recipe's results."""
        array = saved.array
        self.users[saved] = Place(result, array.layout, array.offset - array.storage.start)
        saved.recipe = self
        saved.array = None
        return saved

    def inputs(self) -> list[Saved]:
        given = (*self.operands, *self.settings.values())
        return [x for x in given if isinstance(x, Saved)]

    def ancestors(self, checked_in: int | None = None) -> list[Recipe]:
        """This recipe and all that must run before it, oldest first. There is no recursion."""
        found = {self}
        stack = [self]
        while stack:
            for saved in stack.pop().inputs():
                recipe = saved.recipe
                is_waited_for = saved.array is None and recipe.runs_once
                if is_waited_for and recipe not in found and recipe.checked_in != checked_in:
                    found.add(recipe)
                    stack.append(recipe)
        return sorted(found, key=lambda recipe: recipe.born)

    def check(self) -> None:
        """Raise if an array that it depends on has been written to since. A pass looks once."""
        now = mode.backward.began
        if self.checked_in != now:
            for recipe in self.ancestors(now):
                recipe.check_inputs()
                recipe.checked_in = now

    def check_inputs(self) -> None:
        changed = self.overwritten_input()
        if changed:
            raise RuntimeError(
                f"{self.who}: {self.op.name} would give another result now: it read a tensor of "
                f"{changed}, which was then modified by an inplace operation"
            )

    def overwritten_input(self) -> Array | None:
        for saved in self.inputs():
            if is_overwritten(saved):
                return saved.array
        return None

    def run(self) -> None:
        waiting = self.ancestors()[::-1]
        while waiting:
            waiting.pop().make()

    def make(self) -> None:
        """Run the operation, whose inputs are all there."""
        self.check_inputs()
        values = [_value(x) for x in self.operands]
        settings = {name: _value(x) for name, x in self.settings.items()}
        if "out" in settings:
            settings["out"] = self.target()
        results = self.compute(values, settings)
        for saved, place in list(self.users.items()):
            saved.array = view_of(results[place.result].storage, place.layout, place.skip)
            saved.version = saved.array.storage.version
        self.finish()

    def finish(self) -> None:
        self.operands = ()
        self.settings = {}

    def compute(self, values: list[Any], settings: dict[str, Any]) -> Sequence[Array]:
        result = self.op.forward(*values, **settings)
        return result if isinstance(result, tuple) else [result]

    def target(self) -> Array:
        """Where a write in place goes: to a copy, if anything else needs the old contents."""
        saved = self.settings["out"]
        users = saved.recipe.users
        own = self.inputs()
        others = [x for x in users if users[x].result == users[saved].result and x not in own]
        if not others:
            return saved.array
        return self.copy_of_target()

    def copy_of_target(self) -> Array:
        out = self.settings["out"].array
        copy = view_of(out.storage, out.storage.layout, 0).copy()
        return view_of(copy.storage, out.layout, out.offset - out.storage.start)


def _value(x: Any) -> Any:
    if not isinstance(x, Saved):
        return x
    while x.array is None:
        x.recipe.run()
    return x.array
