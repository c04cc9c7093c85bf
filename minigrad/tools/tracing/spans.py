"""The part of a trace that notes when each operation, module and named region began and ended."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from threading import get_ident
from typing import Any

from ...core import Op, Operation, Tensor
from .clock import aside
from .record import Span
from .recorder import Recorder


class Spans:
    EVENTS = "began ran entered left reached"

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.record = recorder.record
        self.record.spans = []
        self.stacks: dict[int, list[tuple[int, Span]]] = defaultdict(list)  # for each thread

    def open(self, key: int, name: str, kind: str, shapes: Sequence[Any] = ()) -> None:
        now = self.recorder.seconds
        launches = range(len(self.record.launches), 0)
        blocks = range(len(self.record.allocations), 0)
        span = Span(name, kind, get_ident(), now, now, launches, blocks, shapes, self.recorder.line)
        self.stacks[span.thread].append((key, span))

    def close(self, key: int) -> None:
        """Whatever is still open inside it was ended by an exception."""
        stack = self.stacks[get_ident()]
        if all(key != each for each, _ in stack):
            return
        while stack[-1][0] != key:
            stack.pop()
        _, span = stack.pop()
        span.end = max(self.recorder.seconds, span.start)
        span.launches = range(span.launches.start, len(self.record.launches))
        span.blocks = range(span.blocks.start, len(self.record.allocations))
        self.record.spans.append(span)

    def began(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> None:
        shapes = [x._array.shape for x in operands if isinstance(x, Tensor)]
        self.open(id(op), op.name, "operation", shapes)

    def ran(self, op: Op, results: Any, node: Any) -> None:
        self.close(id(op))

    def entered(self, what: Any) -> None:
        if isinstance(what, str):
            self.open(id(what), what, "region")
        else:
            self.open(id(what), type(what).__name__, "module")

    def left(self, what: Any) -> None:
        self.close(id(what))

    def reached(self, backward: Any, node: Any, grad: Any) -> None:
        if isinstance(node, Operation) and grad is not None:
            self.open(id(node), f"{node.name} backward", "backward", [node.shape])
            backward.callbacks.append(partial(aside, self.close, id(node)))
