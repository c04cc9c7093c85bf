"""The normalisations. They differ in which numbers share a mean, and which share a weight.

In backward, tasks that share a weight each write a partial sum of its gradient, and a reduction
adds those up.
"""

import math
from typing import Any

from ...core import Array
from ...core.elementwise import add
from ...core.sums import reduce
from ..plans import ceil_div, ints
from . import Gradients, Path

ROWS_IN_PARALLEL = 32  # in one task of layer norm's backward: few, so that every core gets some
ROWS_ALONE = 512  # where one core does all, a single task spares the two reductions
SHORTEST_CHANNEL = 4  # group norm's SIMD lanes run along one channel


def _partial_sums(x: Array, count: int, n: int) -> Array:
    """Room for so many partial sums of a parameter's gradient. A single one is the total."""
    if count == 1:
        return x.new((n,))
    return x.new((count, n))


def _total(partial_sums: Array, is_needed: bool) -> Array | None:
    if not is_needed:
        return None
    if len(partial_sums.shape) == 1:
        return partial_sums
    return reduce(add, 0, partial_sums, (0,))


class LayerNorm(Path):
    files = ("moments", "layer_norm")
    is_centred = True
    adds_into = (0,)  # in a transformer, x also goes around the norm

    def forward(self, x: Array, weight: Array | None, bias: Array | None, *, eps: float) -> Array:
        n = x.shape[-1]
        rows = x.size // n
        out = x.new()
        work = 2 * x.size
        self.run("layer_norm", rows, work, out, x, weight, bias, eps, self.is_centred, rows, n)
        return out

    def gradients(
        self,
        g: Array,
        needed: list[bool],
        x: Array,
        weight: Array | None,
        bias: Array | None,
        *,
        eps: float,
        totals: Gradients,
    ) -> Gradients:
        n = x.shape[-1]
        rows = x.size // n
        work = 4 * x.size
        rows_per_task = ROWS_IN_PARALLEL if self.device.is_worth_sharing(work) else ROWS_ALONE
        tasks = ceil_div(rows, rows_per_task)
        dx = g.reused_or_new()
        dweight = _partial_sums(x, tasks, n)
        dbias = _partial_sums(x, tasks, n)
        self.run(
            "layer_norm_backward",
            tasks,
            work,
            dx,
            dweight,
            dbias,
            totals[0],
            g,
            x,
            weight,
            eps,
            self.is_centred,
            rows,
            n,
            rows_per_task,
        )
        return [dx, _total(dweight, needed[1]), _total(dbias, needed[2])]


class RMSNorm(LayerNorm):
    is_centred = False


class GroupNorm(Path):
    files = ("moments", "group_norm")

    def accepts(self, x: Array, weight: Array | None, bias: Array | None, **settings: Any) -> bool:
        return math.prod(x.shape[2:]) >= SHORTEST_CHANNEL

    def forward(
        self, x: Array, weight: Array | None, bias: Array | None, *, groups: int, eps: float
    ) -> Array:
        out = x.new()
        self.launch("group_norm", groups, out, x, weight, bias, eps)
        return out

    def gradients(
        self,
        g: Array,
        needed: list[bool],
        x: Array,
        weight: Array | None,
        bias: Array | None,
        *,
        groups: int,
        eps: float,
    ) -> Gradients:
        batch, channels = x.shape[:2]
        dx = g.reused_or_new()
        dweight = _partial_sums(x, batch, channels)
        dbias = _partial_sums(x, batch, channels)
        self.launch("group_norm_backward", groups, dx, dweight, dbias, g, x, weight, eps)
        return [dx, _total(dweight, needed[1]), _total(dbias, needed[2])]

    def launch(self, name: str, groups: int, out: Array, *args: Any) -> None:
        """A task is one group of one example."""
        batch, channels = out.shape[:2]
        pixels = out.size // batch // channels
        tasks = batch * groups
        sizes = ints(tasks, channels // groups, channels, pixels)
        self.run(name, tasks, 3 * out.size, out, *args, sizes)


class BatchNorm(Path):
    files = ("moments", "batch_norm")

    def forward(
        self, x: Array, weight: Array | None, bias: Array | None, *, eps: float
    ) -> tuple[Array, ...]:
        channels = x.shape[1]
        out = x.new()
        statistics = x.new((2, channels))  # the means and variances, for the running averages
        moments = x.new((channels, 3))  # the same as backward reads them
        self.launch("batch_norm", out, statistics, moments, x, weight, bias, eps)
        return out, statistics, moments

    def gradients(
        self,
        g: dict[int, Array],
        needed: list[bool],
        x: Array,
        weight: Array | None,
        bias: Array | None,
        moments: Array,
        *,
        eps: float,
    ) -> Gradients:
        upstream = g[0]  # the statistics have no gradient
        channels = x.shape[1]
        dx = upstream.reused_or_new()
        dweight = x.new((channels,))
        dbias = x.new((channels,))
        self.launch("batch_norm_backward", dx, dweight, dbias, upstream, moments, x, weight, eps)
        return [dx, dweight, dbias]

    def launch(self, name: str, out: Array, *args: Any) -> None:
        """A task is one channel."""
        batch, channels = out.shape[:2]
        pixels = out.size // batch // channels
        if pixels == 1:
            name += "_flat"
        sizes = ints(batch, channels, pixels)
        self.run(name, channels, 3 * out.size, out, *args, sizes)
