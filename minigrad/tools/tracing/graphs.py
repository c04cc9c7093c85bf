"""The part of a trace that copies down the computational graph, with each node's values.

A node is known by its date, `born`, so none is kept alive.
"""

import weakref
from collections import defaultdict
from collections.abc import Sequence
from threading import get_ident
from typing import Any, TypeVar

from ...core import Array, Leaf, Op, Operation, Saved, Tensor, Value
from ...ops.results import Output
from ..rules import rule_of, slopes_of
from .blocks import Blocks
from .peeking import form_of, peek
from .record import Call, Move, Vertex
from .recorder import Recorder

M = TypeVar("M", bound=Move)

MOST_VERTICES = 5_000  # with their values, these are about half of the largest page

Counts = tuple[int, int]  # of the launches and the allocations so far


class Graphs:
    EVENTS = "began ran computed entered left"

    def __init__(self, recorder: Recorder, blocks: Blocks) -> None:
        self.recorder = recorder
        self.record = recorder.record
        self.blocks = blocks
        self.record.vertices = []
        self.record.calls = []
        self.moves = 0
        self.is_full = False
        self.known: dict[int, int] = {}  # each node's vertex, by its date
        self.states: dict[int, Any] = {}  # for each leaf, what tells whether it has changed since
        self.data: dict[tuple[int, int], tuple[weakref.ref[Tensor], int]] = {}  # by id and version
        self.running: dict[Op, tuple[Counts, list[Any]]] = {}
        self.stacks: dict[int, list[list[Any]]] = defaultdict(list)  # of each thread's modules
        self.unnamed: list[tuple[weakref.ref[Any], Call]] = []

    def has_room(self) -> bool:
        self.is_full = len(self.record.vertices) >= MOST_VERTICES
        return not self.is_full

    def counts(self) -> Counts:
        return len(self.record.launches), len(self.record.allocations)

    def dated(self, move: M, since: Counts) -> M:
        """A move that is just over."""
        self.moves += 1
        move.order = self.moves
        move.time = self.recorder.time
        launches, blocks = self.counts()
        move.launches = range(since[0], launches)
        move.blocks = range(since[1], blocks)
        return move

    def add(self, vertex: Vertex, since: Counts | None = None) -> int:
        if vertex.kind == "operation":
            self.dated(vertex, since or self.counts())
        self.record.vertices.append(vertex)
        return len(self.record.vertices) - 1

    def vertex_of(self, node: Any) -> int | None:
        """The several results of one operation share its vertex."""
        if isinstance(node, Output):
            node = node.operation
        return self.known.get(node.born)

    # Modules. One is noted only when a vertex is made inside it.

    def entered(self, what: Any) -> None:
        self.stacks[get_ident()].append([what, None])

    def left(self, what: Any) -> None:
        stack = self.stacks[get_ident()]
        if stack and stack[-1][0] is what:
            stack.pop()

    def innermost_call(self) -> int | None:
        parent = None
        for entry in self.stacks[get_ident()]:
            what, index = entry
            if index is None:
                index = entry[1] = len(self.record.calls)
                call = Call("", parent, what)
                if not isinstance(what, str):
                    call = Call(type(what).__name__, parent)
                    self.unnamed.append((weakref.ref(what), call))
                self.record.calls.append(call)
            parent = index
        return parent

    # Tensors.

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        if not self.is_full:
            self.running[op] = self.counts(), list(map(_remember, operands))

    def ran(self, op: Op, results: Sequence[Array], node: Operation | None) -> None:
        since, operands = self.running.pop(op, (None, []))
        if node is None or not self.has_room():
            return
        result = results[0] if results else None
        vertex = self.operation(node, operands)
        vertex.value = peek(result)
        vertex.block = self.blocks.block_of(result)
        vertex.call = self.innermost_call()
        self.known[node.born] = self.add(vertex, since)

    def operation(self, node: Any, operands: Sequence[Any] = ()) -> Vertex:
        op = getattr(node, "op", None)
        vertex = Vertex("operation", node.name, None, getattr(node, "origin", ""))
        vertex.rule = rule_of(op) if op else ""
        names = getattr(op, "inputs", ())
        for i, edge in enumerate(node.edges):
            operand = operands[i] if i < len(operands) else None
            source = self.constant(operand) if edge is None else self.source(edge)
            if source is not None:
                vertex.inputs.append((names[i] if i < len(names) else f"input {i}", source))
        for name, kept in getattr(node, "saved", {}).items():
            if isinstance(kept, Saved) and kept.array is not None:
                vertex.saved.append((name, form_of(kept.array), self.blocks.block_of(kept.array)))
            elif isinstance(kept, Saved):
                vertex.saved.append((name, "only a recipe, by which backward makes it again", None))
            elif kept is not None:
                vertex.saved.append((name, str(kept), None))
        return vertex

    def source(self, node: Any) -> int | None:
        """The vertex of an input. A leaf gets a new one whenever its value has changed."""
        if node.edges:
            self.catch_up(node)
            return self.vertex_of(node)
        value = _value_of(node)
        state = value.storage.version if isinstance(value, Array) else value
        is_new = node.born not in self.known or self.states[node.born] != state
        if is_new and self.has_room():
            vertex = Vertex("leaf", "", peek(value), block=self.blocks.block_of(value))
            self.states[node.born] = state
            self.known[node.born] = self.add(vertex)
        return self.known.get(node.born)

    def constant(self, operand: Any) -> int | str | None:
        """An input that needs no gradient: a vertex for a tensor, and the text of a number."""
        if not isinstance(operand, tuple):
            return operand
        tensor, version = operand
        x = tensor()
        if x is None or not self.has_room():
            return None
        key = id(x), version
        if key not in self.data or self.data[key][0]() is not x:
            is_intact = x._array.storage.version == version  # else the result was written over it
            value = peek(x) if is_intact else None
            vertex = Vertex("data", "", value, block=self.blocks.block_of(x._array))
            self.data[key] = tensor, self.add(vertex)
        return self.data[key][1]

    # Values.

    def computed(self, value: Value) -> None:
        if self.has_room():
            self.add_value(value).line = self.recorder.line

    def add_value(self, value: Value) -> Vertex:
        vertex = Vertex("operation", value._op, peek(value.data))
        vertex.call = self.innermost_call()
        rules = []
        for name, edge, slope in zip("ab", value.edges, value._slopes):
            source = self.source(edge)
            if source is not None:
                vertex.inputs.append((name, source))
            vertex.saved.append((f"the slope by {name}", f"{slope:.6g}", None))
            rules.append(f"d{name} = g * {slope:.6g}")
        vertex.rule = "\n".join([*rules, slopes_of(value._op)]).strip()
        self.known[value.born] = self.add(vertex)
        return vertex

    # What is older than the trace.

    def catch_up(self, root: Any) -> None:
        """Give a vertex to `root` and to all that is behind it, as far as they have none."""
        older = {}
        stack = [root]
        while stack and not self.is_full:
            node = stack.pop()
            if node and node.edges and node.born not in older and self.vertex_of(node) is None:
                older[node.born] = node
                stack += node.edges
        for _, node in sorted(older.items()):
            if isinstance(node, Output) or not self.has_room():
                continue
            if isinstance(node, Value):
                self.add_value(node)
            else:
                self.known[node.born] = self.add(self.operation(node))


def _remember(operand: Any) -> Any:
    if isinstance(operand, Tensor):
        return weakref.ref(operand), operand._array.storage.version
    return repr(operand) if isinstance(operand, (int, float)) else None


def _value_of(leaf: Any) -> Any:
    if isinstance(leaf, Value):
        return leaf.data
    tensor = leaf.tensor() if isinstance(leaf, Leaf) else None
    return None if tensor is None else tensor._array
