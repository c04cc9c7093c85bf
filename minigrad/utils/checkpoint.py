"""Trading time for memory: forget what a function saved, and compute it again when backward asks.

The function runs once, and the graph is recorded as usual. Meanwhile a tape notes each operation,
and where its operands came from. Then the nodes let go of their arrays. In backward the tape, not
the function, is run again. So nothing that Python does in between (new settings, other random
draws) can change the outcome, and a write to an array that the tape reads shows in its version.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..core import Array, Observer, Op, Operation, Shape, Tensor, changed, from_array, mode, tell
from ..core.engine import tick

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


class _Note(NamedTuple):
    """An array. A version names one state of one storage, so it serves to find that again."""

    version: int
    view: tuple[Shape, Shape, int]
    kept: Array | None  # None if a step of the tape makes it

    def is_spoilt(self) -> bool:
        return self.kept is not None and self.kept.storage.version != self.version


class _Step(NamedTuple):
    op: Op
    operands: list[Any]
    settings: dict[str, Any]
    makes: dict[int, int]  # the version of each result that is new, by position


def _notes(*groups: Iterable[Any]) -> list[_Note]:
    return [x for group in groups for x in group if type(x) is _Note]


def _to_make(*groups: Iterable[Any]) -> set[int]:
    return {x.version for x in _notes(*groups) if not x.kept}


class _Tape(Observer):
    def __init__(self) -> None:
        self.steps: list[_Step] = []
        self.made: set[int] = set()
        self.nodes: list[tuple[weakref.ref[Operation], dict[str, Any]]] = []
        self.pending: _Step | None = None

    def note(self, x: Any, version: int | None = None) -> Any:
        if type(x) is not Array:
            return x
        version = x.storage.version if version is None else version
        can_make = version in self.made and version == x.storage.version
        view = x.shape, x.strides, x.offset - x.storage.start
        return _Note(version, view, None if can_make else x)

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        noted = {name: self.note(x) for name, x in settings.items()}
        self.pending = _Step(op, [*map(self.note, op.unwrap(operands)[0])], noted, {})
        self.since = tick()

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        step, self.pending = self.pending, None
        if node is not None:
            self.nodes.append((weakref.ref(node), {}))
        # A write to an array from outside, such as a running average, must not happen twice.
        if step and step.op is op and not getattr(step.settings.get("out"), "kept", None):
            versions = [x.storage.version for x in results]
            step.makes.update((i, each) for i, each in enumerate(versions) if each > self.since)
            self.made.update(step.makes.values())
            self.steps.append(step)

    def forget(self) -> None:
        """Swap what the nodes saved for notes, and keep only the steps that lead to those."""
        for step in self.steps:  # what was made from an array that has changed since must be kept
            notes = _notes(step.operands, step.settings.values())
            if any(x.is_spoilt() or not (x.kept or x.version in self.made) for x in notes):
                self.made.difference_update(step.makes.values())
        for weak, saved in self.nodes:
            node = weak()
            if node and node.saved and not node.versions.keys().isdisjoint(node.saved):
                saved.update({k: self.note(x, node.versions.get(k)) for k, x in node.saved.items()})
                node.op, node.saved = _Forgotten(node.op, self), {}
        needed = _to_make(*(saved.values() for _, saved in self.nodes))
        self.plan: list[tuple[_Step, set[int]]] = []  # each step, and what it is the last to read
        while self.steps:
            step = self.steps.pop()
            if not needed.isdisjoint(step.makes.values()):
                reads = _to_make(step.operands, step.settings.values())
                self.plan.append((step, reads - needed))
                needed |= reads

    def restore(self) -> None:
        origins: dict[int, Array] = {}  # each points to the start of a storage

        def find(x: Any) -> Any:
            if type(x) is not _Note:
                return x
            if x.is_spoilt():
                raise RuntimeError(
                    f"checkpoint: the function would give another result now: it read a tensor of "
                    f"{x.kept}, which was then modified by an inplace operation"
                )
            return x.kept or origins[x.version].view(*x.view)

        def run(step: _Step) -> None:
            values = [*map(find, step.operands)]
            settings = {name: find(x) for name, x in step.settings.items()}
            shown = [from_array(x) if type(x) is Array else x for x in values]
            tell("began", step.op, shown, settings)
            result = step.op.forward(*values, **settings)
            results = result if type(result) is tuple else (result,)
            tell("ran", step.op, results, None)
            for i, version in step.makes.items():
                made = results[i]
                origins[version] = made.view((), (), made.storage.start - made.offset)

        with changed(walk=None):
            for step, finished in reversed(self.plan):
                run(step)
                for version in finished:
                    del origins[version]
        found = [(weak(), {k: find(x) for k, x in saved.items()}) for weak, saved in self.nodes]
        for node, saved in found:
            if node and saved and isinstance(node.op, _Forgotten):
                for name, x in saved.items():
                    node.save(name, x)
                node.op = node.op.op


class _Forgotten(Op):
    """Stands in for a node's operation until backward first needs what it saved."""

    def __init__(self, op: Op, tape: _Tape) -> None:
        super().__init__(op.name, register=False)
        self.op, self.tape = op, tape

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Tensor | None]:
        self.tape.restore()
        return self.op.backward(node, g, needed)
