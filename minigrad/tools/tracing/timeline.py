"""Drawing memory: each block is a rectangle, its addresses against the time that it was live."""

import math
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from ...memory.sizes import in_units
from ..extras import require
from .record import count_events, where_it_stops

COLOURS = {
    "parameter": "#4477aa",
    "activation": "#eeaa33",
    "gradient": "#cc3366",
    "scratch": "#aaaaaa",
    "data": "#44aa99",
    "made again": "#885511",
}
INCHES = (9, 4.5)
DPI = 110
HEADROOM = 1.04  # the line that marks a backward pass stands out above the blocks

Box = tuple[int, int, int, int]  # start, end, address and size


def draw_trace(trace: Any, until: float = math.inf) -> Any:
    """`until` is the time of the last event to draw."""
    blocks = [block for block in trace.existing + trace.allocations if block.time <= until]
    events = [x for x in (*trace.launches, *trace.allocations, *trace.frees) if x.time <= until]
    events.sort(key=lambda event: event.time)
    end = len(events) + 1
    addresses = [block.address for block in blocks]
    sizes = [block.bytes for block in blocks]
    bottoms, top = _without_gaps(addresses, sizes)
    unit, scale = _unit(top)

    boxes: dict[str, list[Box]] = {role: [] for role in COLOURS}
    evictions = []
    for block, bottom in zip(blocks, bottoms):
        freed = min(block.freed.time if block.freed else end, end)
        role = "made again" if block.remade else block.role
        boxes[role].append((block.time, freed, bottom, block.bytes))
        if block.evicted and freed < end:
            evictions.append((freed, (bottom + block.bytes / 2) / scale))

    figure, axes = _subplots()
    for role, colour in COLOURS.items():
        if boxes[role]:
            _draw_boxes(axes, boxes[role], scale, color=colour, label=role)
    if evictions:
        axes.scatter(*zip(*evictions), s=16, c="black", marker="x", linewidths=1, label="evicted")
    phases = groupby(events, key=lambda event: event.phase)
    starts = [next(run).time for phase, run in phases if phase == "backward"]
    label = "backward starts" if starts else None
    axes.vlines(starts, 0, top / scale * HEADROOM, "black", "--", linewidth=1, label=label)
    if trace.peak_time < end:
        peak = f"peak, {in_units(trace.peak_bytes)}"
        axes.axvline(trace.peak_time, color="black", linestyle=":", label=peak)
    notes = [where_it_stops(trace, len(events))] if until < count_events(trace) else trace.notes
    if notes:
        axes.set_title("\n".join(notes), loc="right", fontsize="small")
    axes.set_xlim(0, end)
    axes.set_xlabel("time (launches, allocations and frees)")
    axes.set_ylabel(f"address ({unit})")
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def draw_plan(replay: Any) -> Any:
    """A captured step's blocks, where the pool put them and where the plan does."""
    blocks = replay.blocks
    unit, scale = _unit(replay.bytes)
    addresses = [block.address for block in blocks]
    sizes = [block.size for block in blocks]
    layouts = {
        "the pool's layout": _without_gaps(addresses, sizes),
        "the plan": (replay.offsets, replay.bytes),
    }
    figure, both = _subplots(ncols=2, sharey=True)
    for axes, name in zip(both, layouts):
        bottoms, top = layouts[name]
        boxes = []
        for block, bottom in zip(blocks, bottoms):
            boxes.append((block.first, block.last + 1, bottom, block.size))
        _draw_boxes(axes, boxes, scale, color=COLOURS["activation"])
        axes.axhline(replay.lower_bound / scale, color="black", linestyle=":")
        axes.set_title(f"{name}: {in_units(top)}")
        axes.set_xlabel("time (launches, checks and draws)")
    both[0].set_ylabel(f"address ({unit}); dotted, the lower bound")
    return figure


def _subplots(**grid: Any) -> Any:
    return _pyplot().subplots(FigureClass=_figure(), figsize=INCHES, layout="constrained", **grid)


@cache
def _figure() -> type:
    class Figure(require("matplotlib.figure", "viz").Figure):  # type: ignore[misc]
        def _repr_html_(self) -> str | None:
            """A notebook shows a cell's value, and then every figure that pyplot still has open."""
            if "inline" in _pyplot().get_backend():
                _pyplot().close(self)
            return super()._repr_html_()

    return Figure


def _pyplot() -> Any:
    return require("matplotlib.pyplot", "viz")


def _unit(size: int) -> tuple[str, int]:
    if size >= 2**20:
        return "MiB", 2**20
    return "KiB", 2**10


def _draw_boxes(axes: Any, boxes: list[Box], scale: int, **style: Any) -> None:
    start, end, bottom, size = np.reshape(boxes, (-1, 4)).T
    axes.bar(
        start,
        height=size / scale,
        width=end - start,
        bottom=bottom / scale,
        align="edge",
        edgecolor="white",
        linewidth=0.4,
        **style,
    )
    axes.spines[["top", "right"]].set_visible(False)


def _without_gaps(addresses: list[int], sizes: list[int]) -> tuple[list[int], int]:
    """Each block's address, and the highest, leaving out the ranges that no block ever used."""
    bottoms = {}
    unused = 0
    highest = 0
    for address, size in sorted(zip(addresses, sizes)):
        unused += max(address - highest, 0)
        bottoms[address] = address - unused
        highest = max(highest, address + size)
    return [bottoms[address] for address in addresses], highest - unused
