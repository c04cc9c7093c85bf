"""Pictures: the graph behind a Value or Tensor, and the memory that a trace recorded."""

import os
import warnings
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

from .autograd.hooks import node_of
from .core import Array, Leaf, Tensor
from .core.engine import Walk
from .core.pool import in_units
from .scalar import Value
from .tools.extras import require
from .tools.tracing import Allocation, Trace

__all__ = ["graph", "memory"]

_ROLES = "parameter", "activation", "gradient", "scratch"
_COLOURS = "#4477aa", "#eeaa33", "#cc3366", "#aaaaaa"
_INSTALL = "install Graphviz (`pip install -U pygraphviz`, or the `dot` program: graphviz.org)"


class Drawing:
    """A graph in Graphviz's DOT language. A notebook shows it as a picture."""

    def __init__(self, digraph: Any) -> None:
        self._digraph, self.source = digraph, digraph.source

    def _render(self, format: str) -> bytes | None:
        try:
            return self._digraph.pipe(format=format)
        except require("graphviz", "viz").ExecutableNotFound:
            if find_spec("pygraphviz") is None:  # its wheels carry a Graphviz of their own
                return None
            return require("pygraphviz", "dot").AGraph(self.source).draw(None, format, "dot")

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write an .svg, .png, .pdf or .dot file, and return its path.

        With neither `dot` nor pygraphviz it warns, and writes the source to a .dot file instead.
        """
        path = Path(path)
        if path.suffix not in (".svg", ".png", ".pdf", ".dot"):
            endings = ".svg, .png, .pdf or .dot"
            raise ValueError(f"save: expected a name ending in {endings}, got {path}")
        picture = self.source.encode() if path.suffix == ".dot" else self._render(path.suffix[1:])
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
    style = {"shape": "box", "style": "rounded,filled", "fontname": "Helvetica", "fontsize": "11"}
    digraph = graphviz.Digraph(graph_attr={"rankdir": "LR", "ranksep": "0.3"}, node_attr=style)
    nodes = sorted(Walk([root]).waiting, key=lambda node: node.born)
    names = {node: f"n{i}" for i, node in enumerate(nodes)}
    for node, name in names.items():
        lines = [graphviz.escape(line.replace("&", "&amp;")) for line in _describe(node) if line]
        colour = "#fdeecf" if node.edges else "#dbe7f3"
        digraph.node(name, graphviz.nohtml(r"\n".join(lines)), fillcolor=colour)
        digraph.edges((names[edge], name) for edge in node.edges if edge is not None)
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
        grad = getattr(node.tensor(), "grad", None)  # the tensor may be gone
        if grad is None:
            return ["leaf", form]
        shown = f"grad {grad.item():.4g}" if grad.numel() == 1 else f"|grad| {grad.norm():.4g}"
        return ["leaf", form, shown]
    saved = getattr(node, "saved", {})
    if saved is None:
        return [node.name, form, "freed"]
    arrays = {name: x for name, x in saved.items() if type(x) is Array}
    size = sum({x.storage: x.storage.size * x.dtype.itemsize for x in arrays.values()}.values())
    kept = f"{', '.join(arrays)}: {in_units(size)}" if arrays else "nothing"
    return [node.name, form, f"keeps {kept}"]


def memory(trace: Trace, path: str | os.PathLike[str] | None = None) -> Any:
    """Draw each block as a rectangle, address against time. Returns the matplotlib figure."""
    if not isinstance(trace, Trace):
        found = type(trace).__name__
        raise TypeError(f"memory: expected what `with trace() as t` gives, got {found}")
    blocks = trace.existing + trace.allocations
    events = sorted([*trace.launches, *trace.allocations, *trace.frees], key=lambda e: e.time)
    end = len(events) + 1
    bottoms, top = _packed(blocks)
    unit, scale = ("MiB", 2**20) if top >= 2**20 else ("KiB", 2**10)

    pyplot = require("matplotlib.pyplot", "viz")
    figure, axes = pyplot.subplots(figsize=(9, 4.5), layout="constrained")
    for role, colour in zip(_ROLES, _COLOURS):
        if chosen := [a for a in blocks if a.role == role]:
            axes.bar(
                x=[a.time for a in chosen],
                width=[(a.freed.time if a.freed else end) - a.time for a in chosen],
                bottom=[bottoms[a] / scale for a in chosen],
                height=[a.bytes / scale for a in chosen],
                align="edge", color=colour, edgecolor="white", linewidth=0.4, label=role,
            )  # fmt: skip
    phases = groupby(events, key=lambda e: e.phase)
    starts = [next(run).time for phase, run in phases if phase == "backward"]
    label = "backward starts" if starts else None
    axes.vlines(starts, 0, top / scale * 1.04, "black", "--", linewidth=1, label=label)
    peak = f"peak, {in_units(trace.peak_bytes)}"
    axes.axvline(trace.peak_time, color="black", linestyle=":", label=peak)
    axes.set(xlim=(0, end), xlabel="time (launches, allocations and frees)")
    axes.set_ylabel(f"address ({unit})")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=6, frameon=False)
    if path is not None:
        figure.savefig(path, dpi=110)
    return figure


def _packed(blocks: list[Allocation]) -> tuple[dict[Allocation, int], int]:
    """Each block's address, and the highest, leaving out the ranges that the trace never used."""
    bottoms, unused, reach = {}, 0, 0
    for a in sorted(blocks, key=lambda a: a.address):
        unused += max(a.address - reach, 0)
        bottoms[a], reach = a.address - unused, max(reach, a.address + a.bytes)
    return bottoms, reach - unused
