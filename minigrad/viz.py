"""Pictures: the graph behind a Value or Tensor, and the memory that a trace recorded."""

import io
import os
import warnings
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from .autograd.hooks import node_of
from .core import Leaf, Tensor, Value
from .core.engine import BackwardPass
from .memory.holders import in_units, saved_arrays
from .tools.capture import capture
from .tools.extras import require
from .tools.tracing import Trace

__all__ = ["graph", "memory"]

_ROLES = "parameter", "activation", "gradient", "scratch", "data"
_COLOURS = "#4477aa", "#eeaa33", "#cc3366", "#aaaaaa", "#44aa99"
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
    nodes = sorted(BackwardPass([root]).waiting, key=lambda node: node.born)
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
    if getattr(node, "is_freed", False):
        return [node.name, form, "freed"]
    arrays = saved_arrays(node)
    size = sum(
        {x.storage: x.storage.layout.size * x.dtype.itemsize for x in arrays.values()}.values()
    )
    kept = f"{', '.join(arrays)}: {in_units(size)}" if arrays else "nothing"
    return [node.name, form, f"keeps {kept}"]


def memory(trace: Trace | capture, path: str | os.PathLike[str] | None = None) -> Any:
    """Draw each block as a rectangle, address against time. Returns the matplotlib figure.

    For a captured step, it draws the plan beside the pool's layout of the same blocks.
    """
    draw = _draw_plan if isinstance(trace, capture) else _draw_trace
    figure = draw(trace)
    if path is not None:
        figure.savefig(path, dpi=110)
    return figure


def _draw_plan(step: Any) -> Any:
    replay = next((case.replay for case in step._cases if case.replay), None)
    if replay is None:
        raise RuntimeError("memory: the step has no plan yet; call it a few more times")
    blocks, (unit, scale) = replay.blocks, _unit(replay.bytes)
    pooled = _packed([a.address for a in blocks], [a.size for a in blocks])
    layouts = {"the pool's layout": pooled, "the plan": (replay.offsets, replay.bytes)}
    pyplot = require("matplotlib.pyplot", "viz")
    figure, both = pyplot.subplots(1, 2, sharey=True, figsize=(9, 4.5), layout="constrained")
    for axes, (name, (bottoms, top)) in zip(both, layouts.items()):
        boxes = [(a.first, a.last + 1, bottom, a.size) for a, bottom in zip(blocks, bottoms)]
        _draw_boxes(axes, boxes, scale, color=_COLOURS[1])
        axes.axhline(replay.lower_bound / scale, color="black", linestyle=":")
        axes.set(title=f"{name}: {in_units(top)}", xlabel="time (launches, checks and draws)")
    both[0].set_ylabel(f"address ({unit}); dotted, the lower bound")
    return figure


def _unit(size: int) -> tuple[str, int]:
    return ("MiB", 2**20) if size >= 2**20 else ("KiB", 2**10)


def _draw_boxes(axes: Any, boxes: list[Any], scale: int, **style: Any) -> None:
    start, end, bottom, size = np.reshape(boxes, (-1, 4)).T
    style |= {"align": "edge", "edgecolor": "white", "linewidth": 0.4}
    axes.bar(start, size / scale, end - start, bottom / scale, **style)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_trace(trace: Any) -> Any:
    if not isinstance(trace, Trace):
        found = type(trace).__name__
        raise TypeError(f"memory: expected what `with trace() as t` gives, got {found}")
    blocks = trace.existing + trace.allocations
    events = sorted([*trace.launches, *trace.allocations, *trace.frees], key=lambda e: e.time)
    end = len(events) + 1
    bottoms, top = _packed([a.address for a in blocks], [a.bytes for a in blocks])
    unit, scale = _unit(top)

    pyplot = require("matplotlib.pyplot", "viz")
    figure, axes = pyplot.subplots(figsize=(9, 4.5), layout="constrained")
    for role, colour in zip(_ROLES, _COLOURS):
        chosen = [(a, bottom) for a, bottom in zip(blocks, bottoms) if a.role == role]
        if boxes := [(a.time, a.freed.time if a.freed else end, y, a.bytes) for a, y in chosen]:
            _draw_boxes(axes, boxes, scale, color=colour, label=role)
    phases = groupby(events, key=lambda e: e.phase)
    starts = [next(run).time for phase, run in phases if phase == "backward"]
    label = "backward starts" if starts else None
    axes.vlines(starts, 0, top / scale * 1.04, "black", "--", linewidth=1, label=label)
    peak = f"peak, {in_units(trace.peak_bytes)}"
    axes.axvline(trace.peak_time, color="black", linestyle=":", label=peak)
    axes.set(xlim=(0, end), xlabel="time (launches, allocations and frees)")
    axes.set_ylabel(f"address ({unit})")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def _packed(addresses: list[int], sizes: list[int]) -> tuple[list[int], int]:
    """Each block's address, and the highest, leaving out the ranges that no block ever used."""
    bottoms, unused, reach = {}, 0, 0
    for address, size in sorted(zip(addresses, sizes)):
        unused += max(address - reach, 0)
        bottoms[address], reach = address - unused, max(reach, address + size)
    return [bottoms[address] for address in addresses], reach - unused


def _as_png(trace: Trace) -> bytes | None:
    """How a notebook shows a trace."""
    if find_spec("matplotlib") is None:
        return None
    (figure := _draw_trace(trace)).savefig(picture := io.BytesIO(), format="png", dpi=110)
    require("matplotlib.pyplot", "viz").close(figure)
    return picture.getvalue()


Trace._repr_png_ = _as_png  # type: ignore[attr-defined]
