"""Attention as one kernel each way. It reads its inputs as they lie, whatever their strides."""

import math
from typing import Any

from ...core import Array, contract, layout
from ..plans import axis, ceil_div, ints
from ..tiles import MAX_FEATURES
from . import Path

TURNED = 0, 2, 1, 3  # swaps the heads and the positions


class Attention(Path):
    def accepts(self, q: Array, k: Array, v: Array, bias: Array | None, **_: Any) -> bool:
        scores = (*q.shape[:-1], k.shape[-2])
        fits = k.shape == v.shape and q.shape[:-2] == k.shape[:-2]
        fits = fits and (bias is None or layout.stretches(bias.shape, scores))
        fits = fits and q.shape[-1] + 8 <= MAX_FEATURES
        return fits and q.shape[-2] >= 4 and not self.device.gpu_style  # each query takes a lane

    def forward(self, q: Array, k: Array, v: Array, bias: Array, **how: Any) -> tuple[Array, ...]:
        out, logs = q.new(), q.new(q.shape[:-1])
        if len(q.shape) == 4 and q.strides[1] < q.strides[2]:  # then joining the heads is a view
            out = out.reshape(tuple(q.shape[d] for d in TURNED)).permute(TURNED)
        self.heads("attention", (out, logs), q, k, v, bias, out, **how)
        return out, logs, out

    def gradients(self, g: Array, needed: list[bool], *saved: Array, **how: Any) -> Any:
        q, k, v, bias, logs, out = saved
        grads, d = (q.new(), k.new(), v.new()), contract("...f,...f->...", g, out)
        self.heads("attention_backward", (*grads, logs, d, g), q, k, v, bias, g, **how)
        return *grads, None

    def heads(self, name: str, first: Any, *inputs: Array, scale: float, is_causal: bool) -> None:
        q, k, v, bias, g = inputs
        heads, (queries, width), keys = math.prod(q.shape[:-2]), q.shape[-2:], k.shape[-2]
        plan = ints(heads, queries, keys, width, is_causal)
        for x in (q, k, v, bias.expand((*q.shape[:-1], keys)) if bias else q, g):
            plan += axis(x.shape[:-2], x.strides[:-2]) + ints(*x.strides[-2:])
        kernel = self.device.program(q.dtype, "tile", "attention")[name]
        tasks = heads * ceil_div(queries, 2 * self.device.width(q.dtype))
        self.device.run(kernel, tasks, q.size * keys // 4, *first, q, k, v, bias, scale, plan)
