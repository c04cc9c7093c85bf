"""Distances between two sets of points, without an array of all their differences."""

import math
from typing import Any

from ...core import Array
from ..plans import ints
from . import Gradients, Path


class Distances(Path):
    files = ("distances",)

    def accepts(self, x: Array, others: Array, power: int) -> bool:
        if x.shape[:-2] != others.shape[:-2] or x.shape[-1] != others.shape[-1]:
            return False
        return x.dtype is others.dtype and x.dtype.is_floating_point

    def forward(self, x: Array, others: Array, power: int) -> Array:
        return self.launch("distances", x, others.mT, power)

    def gradients(
        self, g: Array, needed: list[bool], x: Array, others: Array, power: int
    ) -> Gradients:
        dx = dothers = None
        if needed[0]:
            dx = self.launch("distances_backward", x, others, g, power)
        if needed[1]:
            dothers = self.launch("distances_backward", others, x, g.mT, power)
        return [dx, dothers]

    def launch(self, name: str, x: Array, others: Array, *more: Any) -> Array:
        """Both kernels loop as a matrix product does, with another term in the sum."""
        *batch, rows, _ = x.shape
        depth, columns = others.shape[-2:]
        out = x.new((*batch, rows, columns))
        sizes = ints(math.prod(batch), rows, columns, depth)
        tasks = out.size // columns * self.bands(x, columns)
        work = out.size * depth // 8
        self.run(name, tasks, work, out, x, others, *more, sizes)
        return out
