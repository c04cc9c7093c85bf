"""The part of a trace that follows each backward pass, and notes the gradient at each node."""

import weakref
from functools import partial
from typing import Any

from ...core import Value
from ...ops.results import Output
from .clock import aside
from .graphs import MOST_VERTICES, Counts, Graphs
from .naming import Names
from .peeking import peek
from .record import Step, Visit
from .recorder import Recorder


class Passes:
    EVENTS = "reached"

    def __init__(self, recorder: Recorder, graphs: Graphs) -> None:
        self.recorder = recorder
        self.record = recorder.record
        self.record.steps = []
        self.graphs = graphs
        self.names = Names(graphs)
        self.running: Any = weakref.WeakKeyDictionary()  # each pass's step, or None to ignore it
        self.vertices = 0  # that belong to earlier steps
        self.visits = 0

    def finish(self) -> None:
        if len(self.record.vertices) > self.vertices:
            self.names.search(set())

    def begin(self, backward: Any) -> Step | None:
        if backward.wanted and self.running:  # one node of another pass is working out its rule
            return None
        for root in backward.roots:
            if not self.graphs.is_full:
                self.graphs.source(root)
        self.names.before_pass([node for node in backward.waiting if not node.edges])
        vertices = range(self.vertices, len(self.record.vertices))
        self.vertices = vertices.stop
        has_room = self.visits < MOST_VERTICES
        return Step(vertices, is_whole=has_room and not self.graphs.is_full)

    def reached(self, backward: Any, node: Any, grad: Any) -> None:
        if backward not in self.running:
            self.running[backward] = self.begin(backward)
        step = self.running[backward]
        if step is None:
            return
        index = None if isinstance(node, Output) else self.graphs.vertex_of(node)
        is_shown = index is not None and (step.is_whole or not self.record.steps)
        weight = self.names.weights.get(node.born)
        gradient = peek(grad) if is_shown or weight else None
        if weight and gradient:
            step.gradients[weight] = gradient.norm
        visit = Visit(index, gradient) if is_shown and index is not None else None
        if isinstance(node, Value):  # a label is put on after the Value is made
            self.names.label(index, str(node.label))
        # The engine calls this once the node has sent its gradients on.
        passed = partial(self.passed, weakref.ref(backward), visit, self.graphs.counts())
        backward.callbacks.append(partial(aside, passed))

    def passed(self, reference: Any, visit: Visit | None, since: Counts) -> None:
        backward = reference()
        step = self.running[backward]
        if visit:
            self.visits += 1
            step.visits.append(self.graphs.dated(visit, since))
            for edge in backward.current.edges:
                index = edge and self.graphs.known.get(edge.born)
                so_far = backward.waiting.get(edge) and peek(backward.totals.get(edge))
                if so_far and index is not None:
                    visit.sums[index] = so_far
        if not backward.ready:
            del self.running[backward]
            step.ended = self.recorder.time
            step.live_nodes = len(self.graphs.blocks.nodes)
            self.record.steps.append(step)
            self.recorder.begin_period()
