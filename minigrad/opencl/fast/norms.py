"""The normalisations. They differ in which numbers share a mean, and which share a weight."""

import math
from typing import Any

from ...core import Array
from ...core.elementwise import add
from ...core.sums import reduce
from ..plans import ceil_div, ints
from . import Path


def _total(shares: Array, is_needed: bool) -> Array | None:
    if not is_needed:
        return None
    return reduce(add, 0, shares, (0,)) if len(shares.shape) > 1 else shares


def _shares(x: Array, count: int, n: int) -> tuple[Array, Array]:
    """Room for so many shares of the gradients of weight and bias. A single share is the total."""
    shape = (count, n) if count > 1 else (n,)
    return x.new(shape), x.new(shape)


class LayerNorm(Path):
    files, is_centred = ("moments", "layer_norm"), True
    adds_into = (0,)  # in a transformer, x also goes around the norm

    def forward(self, x: Array, weight: Array | None, bias: Array | None, *, eps: float) -> Array:
        out, rows, n = x.new(), x.size // x.shape[-1], x.shape[-1]
        args = out, x, weight, bias, eps, self.is_centred, rows, n
        self.run("layer_norm", rows, 2 * x.size, *args)
        return out

    def gradients(self, g: Array, needed: Any, *saved: Array, eps: float, totals: Any) -> Any:
        """A task adds up a group of rows. Where one core does all, one group spares two sums."""
        x, weight, _ = saved
        rows, n, work = x.size // x.shape[-1], x.shape[-1], 4 * x.size
        groups = ceil_div(rows, group := 32 if self.device.is_worth_sharing(work) else 512)
        dx, shares = g.reused_or_new(), _shares(x, groups, n)
        args = *shares, *totals, g, x, weight, eps, self.is_centred, rows, n, group
        self.run("layer_norm_backward", groups, work, dx, *args)
        return [dx, *map(_total, shares, needed[1:])]


class RMSNorm(LayerNorm):
    is_centred = False


class GroupNorm(Path):
    files = ("moments", "group_norm")

    def accepts(self, x: Array, *_: Any, **how: Any) -> bool:
        return math.prod(x.shape[2:]) >= 4  # the lanes run along one channel

    def forward(self, x: Array, *parameters: Array, groups: int, eps: float) -> Array:
        self.groups("group_norm", x, groups, out := x.new(), x, *parameters, eps)
        return out

    def gradients(self, g: Array, needed: Any, *saved: Array, groups: int, eps: float) -> Any:
        x, weight, _ = saved
        dx, shares = g.reused_or_new(), _shares(x, *x.shape[:2])
        self.groups("group_norm_backward", x, groups, dx, *shares, g, x, weight, eps)
        return [dx, *map(_total, shares, needed[1:])]

    def groups(self, name: str, x: Array, count: int, *args: Any) -> None:
        batch, channels = x.shape[:2]
        sizes = ints(batch * count, channels // count, channels, x.size // batch // channels)
        self.run(name, batch * count, 3 * x.size, args[0], *args[1:], sizes)


class BatchNorm(Path):
    files = ("moments", "batch_norm")

    def forward(self, x: Array, *parameters: Array, eps: float) -> tuple[Array, ...]:
        results = x.new(), x.new((2, x.shape[1])), x.new((x.shape[1], 3))
        self.channels("batch_norm", x, *results, x, *parameters, eps)
        return results

    def gradients(self, g: Any, needed: Any, *saved: Array, eps: float) -> Any:
        x, weight, _, measured = saved
        grads = g[0].reused_or_new(), x.new(x.shape[1:2]), x.new(x.shape[1:2])
        self.channels("batch_norm_backward", x, *grads, g[0], measured, x, weight, eps)
        return grads

    def channels(self, name: str, x: Array, *args: Any) -> None:
        batch, channels = x.shape[:2]
        if (n := x.size // batch // channels) == 1:
            name += "_flat"
        self.run(name, channels, 3 * x.size, args[0], *args[1:], ints(batch, channels, n))
