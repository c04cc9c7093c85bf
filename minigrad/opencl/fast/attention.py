"""Attention as one kernel each way. It reads its inputs as they lie, whatever their strides."""

import math
from typing import Any

from ...core import Array, layout
from ...core.elementwise import add
from ...core.matmul import contract
from ...core.sums import reduce
from ..plans import axis, ceil_div, ints
from ..tiles import MAX_FEATURES
from . import Path

TURNED = 0, 2, 1, 3  # swaps the heads and the positions
SIDES = 2  # attention.cl is written for two: a wider panel would have more lanes spare or masked
NARROW = f"#define SIDES {SIDES}\n"


@layout.memoize
def _plan(is_causal: bool, q: layout.Layout, k: layout.Layout, *rest: layout.Layout) -> bytes:
    """An `Attention` of attention.cl."""
    plan = ints(math.prod(q.shape[:-2]), q.shape[-2], k.shape[-2], q.shape[-1], is_causal)
    for x in (q, k, *rest):
        plan += axis(x.shape[:-2], x.strides[:-2]) + ints(*x.strides[-2:])
    return plan


class Attention(Path):
    files = ("tile", "packing", "random", "attention")

    def accepts(self, q: Array, k: Array, v: Array, bias: Array | None, **_: Any) -> bool:
        scores = (*q.shape[:-1], k.shape[-2])
        fits = k.shape == v.shape and q.shape[:-2] == k.shape[:-2]
        fits = fits and (bias is None or layout.broadcasts_to(bias.shape, scores))
        fits = fits and q.shape[-1] + 8 <= MAX_FEATURES
        return fits and q.shape[-2] >= 4 and not self.device.gpu_style  # each query takes a lane

    def forward(self, q: Array, k: Array, v: Array, bias: Array, **how: Any) -> tuple[Array, ...]:
        out, logs = q.new(), q.new(q.shape[:-1])
        if len(q.shape) == 4 and q.strides[1] < q.strides[2]:  # then joining the heads is a view
            out = out.reshape(tuple(q.shape[d] for d in TURNED)).permute(TURNED)
        panels = ceil_div(q.shape[-2], SIDES * self.device.width(q.dtype))
        self.heads("attention", panels, (out, logs), q, k, v, bias, out, **how)
        return out, logs, out

    def gradients(self, g: Array, needed: list[bool], *saved: Array, **how: Any) -> Any:
        q, k, v, bias, logs, out = saved
        parts = min(4, ceil_div(self.device.units, math.prod(q.shape[:-2])))
        dq = q.new((parts, logs.size, q.shape[-1] + -q.shape[-1] % self.device.width(q.dtype)))
        dk, dv, d = k.new(), v.new(), contract("...f,...f->...", g, out)
        first = dq, dk, dv, logs, d, g, parts
        self.heads("attention_backward", parts, first, q, k, v, bias, g, **how)
        dq = reduce(add, 0, dq, (0,), keepdim=True) if parts > 1 else dq
        return dq.index([0, slice(None), slice(q.shape[-1])]).reshape(q.shape), dk, dv, None

    def heads(self, name: str, parts: int, first: Any, *inputs: Array, **how: Any) -> None:
        """Launch a kernel that has so many `parts` to do for each head."""
        q, k, v, bias, g = inputs
        heads, keys = math.prod(q.shape[:-2]), k.shape[-2]
        scores = bias.expand((*q.shape[:-1], keys)) if bias else q
        plan = _plan(how["is_causal"], q.layout, k.layout, v.layout, scores.layout, g.layout)
        kernels = self.device.program(q.dtype, *self.files, defines=NARROW)
        drop_mask = how["drop_mask"].arguments() if how["drop_mask"] else (1, 0, 0)
        args = *first, q, k, v, bias, how["scale"], plan, *drop_mask
        self.device.run_tasks(kernels[name], heads * parts, q.size * keys // 4, *args)
