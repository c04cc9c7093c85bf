"""Pictures: the graph behind a Value or Tensor, and the memory that a trace recorded."""

import os
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .autograd.hooks import node_of
from .core import Leaf, Tensor, Value
from .core.engine import BackwardPass
from .memory.holders import saved_arrays
from .memory.sizes import in_units
from .tools.capture import capture
from .tools.extras import require
from .tools.tracing import Trace, timeline
from .tools.tracing.blocks import recomputed

__all__ = ["graph", "memory"]

_NODE_STYLE = {
    "shape": "box",
    "style": "rounded,filled",
    "fontname": "Helvetica",
    "fontsize": "11",
}
_GRAPH_STYLE = {"rankdir": "LR", "ranksep": "0.3"}
_LEAF_COLOUR = "#dbe7f3"
_OPERATION_COLOUR = "#fdeecf"
_INSTALL = "install Graphviz (`pip install -U pygraphviz`, or the `dot` program: graphviz.org)"


class Drawing:
    """A graph in Graphviz's DOT language. A notebook shows it as a picture."""

    def __init__(self, digraph: Any) -> None:
        self._digraph = digraph
        self.source = digraph.source

    def _render(self, format: str) -> bytes | None:
        try:
            return self._digraph.pipe(format=format)
        except require("graphviz", "viz").ExecutableNotFound:
            if find_spec("pygraphviz") is None:  # its wheels carry a Graphviz of their own
                return None
            pygraphviz = require("pygraphviz", "dot")
            return pygraphviz.AGraph(self.source).draw(None, format, "dot")

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write an .svg, .png, .pdf or .dot file, and return its path.

        With neither `dot` nor pygraphviz it warns, and writes the source to a .dot file instead.
        """
        path = Path(path)
        if path.suffix not in (".svg", ".png", ".pdf", ".dot"):
            endings = ".svg, .png, .pdf or .dot"
            raise ValueError(f"save: expected a name ending in {endings}, got {path}")
        if path.suffix == ".dot":
            path.write_bytes(self.source.encode())
            return path
        picture = self._render(path.suffix[1:])
        if picture is None:
            warnings.warn(f"saving the source only; to draw it, {_INSTALL}", stacklevel=2)
            return self.save(path.with_suffix(".dot"))
        path.write_bytes(picture)
        return path

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        picture = self._render("svg")
        if picture is None:
            return {"text/plain": f"// To draw this, {_INSTALL}.\n{self.source}"}
        return {"image/svg+xml": picture.decode(), "text/plain": "<minigrad graph>"}

    def __repr__(self) -> str:
        return self.source


def graph(x: Value | Tensor, path: str | os.PathLike[str] | None = None) -> Drawing:
    """Draw how `x` was made: values or shapes, gradients, and the bytes that each node keeps."""
    if not isinstance(x, (Value, Tensor)):
        raise TypeError(f"graph: expected a Value or a Tensor, got {type(x).__name__}")
    root = x if isinstance(x, Value) else node_of("graph", x)
    graphviz = require("graphviz", "viz")
    digraph = graphviz.Digraph(graph_attr=_GRAPH_STYLE, node_attr=_NODE_STYLE)
    nodes = sorted(BackwardPass([root]).waiting, key=lambda node: node.born)
    names = {node: f"n{i}" for i, node in enumerate(nodes)}
    for node, name in names.items():
        lines = [line.replace("&", "&amp;") for line in _describe(node) if line]
        label = r"\n".join(map(graphviz.escape, lines))
        colour = _OPERATION_COLOUR if node.edges else _LEAF_COLOUR
        digraph.node(name, graphviz.nohtml(label), fillcolor=colour)
        for edge in node.edges:
            if edge is not None:
                digraph.edge(names[edge], name)
    drawing = Drawing(digraph)
    if path is not None:
        drawing.save(path)
    return drawing


def _describe(node: Any) -> list[str]:
    if isinstance(node, Value):
        title = " = ".join(filter(None, [str(node.label), node._op]))
        return [title, f"data {node.data:.4g}", f"grad {node.grad:.4g}"]
    form = f"{node.dtype.name}{list(node.shape)}"
    if isinstance(node, Leaf):
        return ["leaf", form, _describe_gradient(node)]
    return [node.name, form, *_describe_saved(node)]


def _describe_gradient(leaf: Leaf) -> str:
    grad = getattr(leaf.tensor(), "grad", None)  # the tensor may be gone
    if grad is None:
        return ""
    if grad.numel() == 1:
        return f"grad {grad.item():.4g}"
    return f"|grad| {grad.norm():.4g}"


def _describe_saved(node: Any) -> list[str]:
    if getattr(node, "is_freed", False):
        return ["freed"]
    lines = []
    arrays = saved_arrays(node)
    if arrays:
        layouts = {x.storage: x.storage.layout for x in arrays.values()}  # each storage once
        size = sum(each.size * each.dtype.itemsize for each in layouts.values())
        lines.append(f"keeps {', '.join(arrays)}: {in_units(size)}")
    given_up = [name for name in recomputed(node) if name not in arrays]
    if given_up:
        lines.append(f"recomputes {', '.join(given_up)}")
    return lines or ["keeps nothing"]


def memory(trace: Trace | capture, path: str | os.PathLike[str] | None = None) -> Any:
    """Draw each block as a rectangle, address against time. Returns the matplotlib figure.

    For a captured step, it draws the plan beside the pool's layout of the same blocks.
    """
    if isinstance(trace, capture):
        figure = timeline.draw_plan(_replay_of(trace))
    elif isinstance(trace, Trace):
        figure = timeline.draw_trace(trace)
    else:
        found = type(trace).__name__
        raise TypeError(f"memory: expected what `with trace() as t` gives, got {found}")
    if path is not None:
        figure.savefig(path, dpi=timeline.DPI)
    return figure


def _replay_of(step: capture) -> Any:
    for case in step._cases:
        if case.replay:
            return case.replay
    raise RuntimeError("memory: the step has no plan yet; call it a few more times")
