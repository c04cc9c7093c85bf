"""Seating the work-items of a group on lines of terms, as drawn in gpu/seating.cl.

Memory is fetched in sectors, so a warp that touches many of them is slow. A few ways of seating are
tried, and the one whose warps touch the fewest is taken.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...core import Shape
from ...core.kernels import Kernel
from ...core.opencl import GROUP, Launch
from ..plans import ceil_div, ints

WARP = 32  # work-items whose accesses go to memory together
SECTOR = 32  # bytes that are fetched together
FEWEST_TERMS = 32  # for one work-item, before a line is cut into parts: they repay a second launch
MOST_TERMS = 512  # and once the device has groups enough. With more, a sum would lose digits
ROUND_COST = 2  # what a round of the tree, with its barrier, counts for in sectors

Dims = Sequence[tuple[int, Shape]]  # from `merge_dims`: each size, with every array's stride


def count(dims: Dims) -> int:
    return math.prod(size for size, _ in dims)


def place(dims: Dims, array: int, i: int) -> int:
    """Where an array keeps element i."""
    at = 0
    for size, strides in dims:
        i, index = divmod(i, size)
        at += index * strides[array]
    return at


def sectors(places: Sequence[int], itemsize: int) -> int:
    return len({at * itemsize // SECTOR for at in places})


def in_groups(kernel: Kernel, groups: int, work: int, size: int = GROUP) -> Launch:
    return Launch(kernel, (groups * size,), (size,), work)


class Seating(NamedTuple):
    """A `Seating` of seating.cl."""

    lines: int
    terms: int
    columns: int
    lanes: int
    part_length: int = 0
    parts: int = 1

    @property
    def lines_in_group(self) -> int:
        return GROUP // (self.columns * self.lanes) * self.columns

    @property
    def groups(self) -> int:
        return ceil_div(self.lines, self.lines_in_group) * self.parts

    @property
    def struct(self) -> bytes:
        return ints(*self)

    def first_warp(self) -> list[tuple[int, int]]:
        """The line and the lane of each of its work-items that is not spare."""
        seats = []
        for i in range(WARP):
            pattern, seat = divmod(i, self.columns * self.lanes)
            lane, column = divmod(seat, self.columns)
            line = pattern * self.columns + column
            if line < self.lines:
                seats.append((line, lane))
        return seats

    def cost(self, kept: Dims, along: Dims, itemsizes: Shape) -> float:
        """About how many sectors it takes to read a line of each array."""
        seats = self.first_warp()
        touched = 0
        for array, itemsize in enumerate(itemsizes):
            places = [place(kept, array, line) + place(along, array, k) for line, k in seats]
            touched += sectors(places, itemsize)
        tree = ROUND_COST * math.log2(self.lanes) * self.lanes / WARP
        return touched * self.terms / len(seats) + tree

    def cut(self, most_groups: int) -> "Seating":
        """With its lines in parts: short ones, until the device is full."""
        turns = ceil_div(self.terms, self.lanes)
        parts = min(ceil_div(turns, FEWEST_TERMS), most_groups // self.groups)
        parts = max(parts, ceil_div(turns, MOST_TERMS))
        length = ceil_div(turns, parts) * self.lanes
        return self._replace(part_length=length, parts=ceil_div(self.terms, length))


def choose(kept: Dims, along: Dims, itemsizes: Shape, most_groups: int) -> Seating:
    """`kept` runs over the lines, and `along` over one. The arrays that are read come first."""
    lines = count(kept)
    terms = count(along)
    side_by_side = min(kept[0][0], WARP)
    ways = [
        (side_by_side, min(terms, GROUP // side_by_side)),  # lines that are columns
        (1, min(terms, GROUP)),  # lines that are rows
        (1, min(along[0][0], GROUP)),  # lines of several short rows, such as windows
    ]
    if terms <= FEWEST_TERMS:
        ways.insert(0, (GROUP, 1))  # a whole line for each work-item
    seatings = [Seating(lines, terms, *way) for way in ways]
    best = min(seatings, key=lambda seating: seating.cost(kept, along, itemsizes))
    return best.cut(most_groups)
