"""Attention by blocks of scores that never leave local memory (as in FlashAttention).

Forward keeps two numbers of each query's softmax, and backward computes the scores again.
"""

import math
from typing import Any

from ....core import Array
from ....core.matmul import contract
from ...gpu.seating import in_groups
from ...plans import ceil_div
from ...tiles import BLOCK
from .. import Gradients, attention

# With so few positions on one side, the scores take little more memory than the other side does.
FEW = 2 * BLOCK
LONG = 16 * BLOCK  # and if that is long, the composite shares it between more work-groups


def _by_rows(x: Array) -> Array:
    """Neighbouring work-items read neighbouring features, so those should lie side by side."""
    return x if x.strides[-1] in (0, 1) else x.contiguous()


class Attention(attention.Attention):
    def suits(self, queries: int, keys: int) -> bool:
        is_lopsided = min(queries, keys) <= FEW and max(queries, keys) > LONG
        return not is_lopsided and self.device.hardware.max_work_group_size >= BLOCK * BLOCK

    def forward(
        self, q: Array, k: Array, v: Array, bias: Array | None, **settings: Any
    ) -> tuple[Array, ...]:
        out = self.new_result(q)
        softmax = q.new((math.prod(q.shape[:-1]), 2))
        q, k, v = map(_by_rows, (q, k, v))
        blocks = ceil_div(q.shape[-2], BLOCK)
        self.launch("attention", blocks, (out, softmax), q, k, v, bias, out, **settings)
        return out, softmax, out

    def gradients(  # type: ignore[override]
        self,
        g: Array,
        needed: list[bool],
        q: Array,
        k: Array,
        v: Array,
        bias: Array | None,
        softmax: Array,
        out: Array,
        **settings: Any,
    ) -> Gradients:
        q, k, v, g = map(_by_rows, (q, k, v, g))
        g_dot_out = contract("...f,...f->...", g, out)

        def backward(dx: Array, dv: Array | None) -> None:
            blocks = ceil_div(dx.shape[-2], BLOCK)
            leading = (dx, dv, softmax, g_dot_out, g)
            self.launch("attention_backward", blocks, leading, q, k, v, bias, g, **settings)

        dq = dk = dv = None
        if needed[0]:
            dq = q.new()
            backward(dq, None)
        if needed[1] or needed[2]:
            dk = k.new()
            dv = v.new()
            backward(dk, dv)
        return [dq, dk, dv, None]

    def start(self, name: str, tasks: int, work: int, *args: Any) -> None:
        kernel = self.device.program(args[0].dtype, "random", "gpu/attention")[name]
        self.device.run(in_groups(kernel, tasks, work, BLOCK * BLOCK), *args)
