"""Attention as one kernel each way, which never writes out the scores (as in FlashAttention).

Forward keeps the log of each query's softmax denominator, and backward computes the scores again.
Both read their inputs as they lie, whatever their strides.
"""

import math
from typing import Any

from ...core import Array
from ...core.elementwise import add
from ...core.layout import Layout, broadcasts_to, memoize
from ...core.matmul import contract
from ...core.sums import reduce
from ..plans import axis, ceil_div, ints
from ..tiles import MAX_FEATURES
from . import Gradients, Path

HEADS_INSIDE = (0, 2, 1, 3)  # swaps the heads and the positions
SIDES = 2  # attention.cl is written for two: a wider panel would have more lanes spare or masked
DEFINES = f"#define SIDES {SIDES}\n"
WIDEST_HEAD = MAX_FEATURES - 8  # the kernel's last tile, of up to 8 rows, may hang over the end
FEWEST_QUERIES = 4  # each takes a SIMD lane, so with fewer the vectors are nearly empty
MOST_PARTS = 4  # that backward cuts a head into: each needs its own copy of q's gradient
NO_DROPOUT = (1, 0, 0)  # the gain, seed and threshold that keep everything


@memoize
def _plan(is_causal: bool, q: Layout, k: Layout, v: Layout, bias: Layout, g: Layout) -> bytes:
    """An `Attention` of attention.cl."""
    *heads, queries, features = q.shape
    keys = k.shape[-2]
    plan = ints(math.prod(heads), queries, keys, features, is_causal)
    for x in q, k, v, bias, g:
        plan += axis(x.shape[:-2], x.strides[:-2])
        plan += ints(*x.strides[-2:])
    return plan


class Attention(Path):
    files = ("tile", "packing", "random", "attention")

    def accepts(self, q: Array, k: Array, v: Array, bias: Array | None, **settings: Any) -> bool:
        if k.shape != v.shape or q.shape[:-2] != k.shape[:-2]:
            return False
        if bias and not broadcasts_to(bias.shape, (*q.shape[:-1], k.shape[-2])):
            return False
        return q.shape[-1] <= WIDEST_HEAD and self.suits(q.shape[-2], k.shape[-2])

    def suits(self, queries: int, keys: int) -> bool:
        return queries >= FEWEST_QUERIES

    def new_result(self, q: Array) -> Array:
        """It lies as q does, so that joining the heads is a view."""
        out = q.new()
        if len(q.shape) == 4 and q.strides[1] < q.strides[2]:
            batch, heads, queries, features = q.shape
            return out.reshape((batch, queries, heads, features)).permute(HEADS_INSIDE)
        return out

    def forward(
        self, q: Array, k: Array, v: Array, bias: Array | None, **settings: Any
    ) -> tuple[Array, ...]:
        out = self.new_result(q)
        logs = q.new(q.shape[:-1])
        panels = ceil_div(q.shape[-2], SIDES * self.device.width(q.dtype))
        self.launch("attention", panels, (out, logs), q, k, v, bias, out, **settings)
        return out, logs, out

    def gradients(
        self,
        g: Array,
        needed: list[bool],
        q: Array,
        k: Array,
        v: Array,
        bias: Array | None,
        logs: Array,
        out: Array,
        **settings: Any,
    ) -> Gradients:
        """If there are fewer heads than cores, each head's keys are cut into parts."""
        heads = math.prod(q.shape[:-2])
        parts = min(MOST_PARTS, ceil_div(self.device.units, heads))
        features = q.shape[-1]
        spare_lanes = -features % self.device.width(q.dtype)
        dq = q.new((parts, logs.size, features + spare_lanes))
        dk = k.new()
        dv = v.new()
        g_dot_out = contract("...f,...f->...", g, out)
        leading = (dq, dk, dv, logs, g_dot_out, g, parts)
        self.launch("attention_backward", parts, leading, q, k, v, bias, g, **settings)
        if parts > 1:
            dq = reduce(add, 0, dq, (0,), keepdim=True)
        dq = dq.index([0, slice(None), slice(features)])
        return [dq.reshape(q.shape), dk, dv, None]

    def launch(
        self,
        name: str,
        parts: int,
        leading: tuple[Any, ...],
        q: Array,
        k: Array,
        v: Array,
        bias: Array | None,
        g: Array,
        *,
        scale: float,
        is_causal: bool,
        dropout_mask: Any,
    ) -> None:
        """Run a kernel that has so many `parts` for each head. `g` is `out` or its gradient."""
        heads = math.prod(q.shape[:-2])
        keys = k.shape[-2]
        scores = bias.expand((*q.shape[:-1], keys)) if bias else q
        plan = _plan(is_causal, q.layout, k.layout, v.layout, scores.layout, g.layout)
        dropout = dropout_mask.arguments() if dropout_mask else NO_DROPOUT
        args = (*leading, q, k, v, bias, scale, plan, *dropout)
        work = q.size * keys // 4
        self.start(name, heads * parts, work, *args)

    def start(self, name: str, tasks: int, work: int, *args: Any) -> None:
        kernel = self.device.program(args[0].dtype, *self.files, defines=DEFINES)[name]
        self.device.run_tasks(kernel, tasks, work, *args)
