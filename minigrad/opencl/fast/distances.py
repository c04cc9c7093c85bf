"""Distances between two sets of points, without an array of all their differences."""

import math
from typing import Any

from ...core import Array
from ..plans import ints
from . import Path


def _turned(x: Array) -> Array:
    return x.permute([*range(len(x.shape) - 2), -1, -2])


class Distances(Path):
    files = ("distances",)

    def accepts(self, x: Array, others: Array, **_: Any) -> bool:
        is_alike = x.shape[:-2] == others.shape[:-2] and x.shape[-1] == others.shape[-1]
        return is_alike and x.dtype is others.dtype and x.dtype.is_floating_point

    def forward(self, x: Array, others: Array, power: int) -> Array:
        return self.sums("distances", x, _turned(others), power)

    def gradients(self, g: Array, needed: list[bool], x: Array, others: Array, power: int) -> Any:
        ways = zip(needed, [(x, others, g, power), (others, x, _turned(g), power)])
        return [self.sums("distances_backward", *way) if wanted else None for wanted, way in ways]

    def sums(self, name: str, x: Array, others: Array, *more: Any) -> Array:
        (*batch, rows, _), (depth, columns) = x.shape, others.shape[-2:]
        out, sizes = x.new((*batch, rows, columns)), ints(math.prod(batch), rows, columns, depth)
        tasks = out.size // columns * self.bands(x, columns)
        self.run(name, tasks, out.size * depth // 8, out, x, others, *more, sizes)
        return out
