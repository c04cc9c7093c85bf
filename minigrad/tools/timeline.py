"""Drawing memory: each block is a rectangle, its addresses against the time that it was live."""

import io
from importlib.util import find_spec
from itertools import groupby
from typing import Any

import numpy as np

from ..memory.sizes import in_units
from .extras import require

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


def draw_trace(trace: Any) -> Any:
    blocks = trace.existing + trace.allocations
    events = [*trace.launches, *trace.allocations, *trace.frees]
    events.sort(key=lambda event: event.time)
    end = len(events) + 1
    addresses = [block.address for block in blocks]
    sizes = [block.bytes for block in blocks]
    bottoms, top = _without_gaps(addresses, sizes)
    unit, scale = _unit(top)

    boxes: dict[str, list[Box]] = {role: [] for role in COLOURS}
    evictions = []
    for block, bottom in zip(blocks, bottoms):
        freed = block.freed.time if block.freed else end
        role = "made again" if block.remade else block.role
        boxes[role].append((block.time, freed, bottom, block.bytes))
        if block.evicted:
            evictions.append((freed, (bottom + block.bytes / 2) / scale))

    figure, axes = _pyplot().subplots(figsize=INCHES, layout="constrained")
    for role, colour in COLOURS.items():
        if boxes[role]:
            _draw_boxes(axes, boxes[role], scale, color=colour, label=role)
    if evictions:
        axes.scatter(*zip(*evictions), s=16, c="black", marker="x", linewidths=1, label="evicted")
    phases = groupby(events, key=lambda event: event.phase)
    starts = [next(run).time for phase, run in phases if phase == "backward"]
    label = "backward starts" if starts else None
    axes.vlines(starts, 0, top / scale * HEADROOM, "black", "--", linewidth=1, label=label)
    peak = f"peak, {in_units(trace.peak_bytes)}"
    axes.axvline(trace.peak_time, color="black", linestyle=":", label=peak)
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
    figure, both = _pyplot().subplots(1, 2, sharey=True, figsize=INCHES, layout="constrained")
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


def as_png(trace: Any) -> bytes | None:
    """None, if matplotlib is not installed."""
    if find_spec("matplotlib") is None:
        return None
    figure = draw_trace(trace)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=DPI)
    _pyplot().close(figure)
    return picture.getvalue()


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
