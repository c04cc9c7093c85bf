"""Trading time for memory: forget what a function saved, and compute it again when backward asks.

The function runs once, and the graph is recorded as usual. Meanwhile a tape writes a recipe for
each operation (memory/recompute.py). Then the nodes give up their arrays for those. In backward the
recipes are run, not the function. So nothing that Python does in between (new settings, other
random draws) can change the outcome, and a write to an array that they read shows in its version.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

from ..core import Array, Op, Operation, Saved, from_array, mode, tell
from ..memory.recompute import Recipe, is_overwritten
from ..scopes import Observer, changed

__all__ = ["checkpoint"]


def checkpoint(
    function: Callable[..., Any], *args: Any, use_reentrant: bool = False, **kwargs: Any
) -> Any:
    """`function(*args, **kwargs)`, keeping only what it reads. Backward computes the rest again."""
    if use_reentrant:
        raise ValueError("checkpoint: use_reentrant=True is not supported; pass False")
    if not mode.grad_enabled or mode.interceptor:  # the tape knows nothing of tangents
        return function(*args, **kwargs)
    with _Tape() as tape:
        result = function(*args, **kwargs)
    tape.forget()
    return result


class _Step(Recipe):
    """A recipe that a trace shows as forward, running again."""

    who = "checkpoint"

    def compute(self, values: list[Any], settings: dict[str, Any]) -> Sequence[Array]:
        with changed(backward=None):
            operands = [from_array(x) if isinstance(x, Array) else x for x in values]
            tell("began", self.op, operands, settings)
            results = super().compute(values, settings)
            tell("ran", self.op, results, None)
        return results


class _Tape(Observer):
    def __init__(self) -> None:
        self.steps: list[_Step] = []
        self.running: dict[Op, _Step] = {}  # one operation may call another before it has run
        # A version names one state of one storage. For each, the step and result that gave it.
        self.makers: dict[int, tuple[_Step, int]] = {}
        self.nodes: WeakSet[Operation] = WeakSet()

    def note(self, x: Any) -> Any:
        """An operand as a recipe keeps it. What the tape can make is given up at once."""
        if not isinstance(x, Array):
            return x
        saved = Saved(x)
        if saved.version in self.makers:
            step, result = self.makers[saved.version]
            step.stand_in_for(saved, result)
        return saved

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        values, _ = op.unwrap(operands)
        given = [x for x in (*values, *settings.values()) if isinstance(x, Array)]
        if any(x.storage.was_exposed for x in given):  # NumPy may have changed it, or may yet
            self.running.pop(op, None)
            return
        noted = {name: self.note(x) for name, x in settings.items()}
        self.running[op] = _Step(op, [self.note(x) for x in values], noted)

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        step = self.running.pop(op, None)
        if node is not None:
            self.nodes.add(node)
        if step is None:
            return
        out = step.settings.get("out")
        if out and out.array:  # a write to something outside, such as a running mean, happens once
            return
        self.steps.append(step)
        for i, result in enumerate(results):
            if result.storage.version > step.born:  # else it is only a view
                self.makers[result.storage.version] = step, i

    def forget(self) -> None:
        """Have the nodes give up every array that the tape can make again."""
        stale = set()  # the steps that depend on an array which has changed since
        for step in self.steps:
            if step.overwritten_input() or any(x.recipe in stale for x in step.inputs()):
                stale.add(step)
        for node in self.nodes:
            for saved in node.saved.values():
                if not isinstance(saved, Saved) or saved.array is None or is_overwritten(saved):
                    continue
                if saved.version in self.makers and not saved.array.storage.was_exposed:
                    step, result = self.makers[saved.version]
                    if step not in stale:
                        step.stand_in_for(saved, result)
