"""Layer normalisation over the last dimension."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..backend.array import Array
from ..backend.plans import ceil_div
from . import elementwise as ew
from .fused import Fused
from .reductions import fold

if TYPE_CHECKING:
    from ..tensor import Tensor

GROUP = 32  # rows whose shares of the parameters' gradients are added up inside the kernel


class LayerNorm(Fused):
    """The weight and the bias may each be None."""

    inputs = ("x", "weight", "bias")

    def composite(self, x: Tensor, weight: Any, bias: Any, *, eps: float) -> Tensor:
        centred = x - x.mean(-1, keepdim=True)
        out = centred * ((centred**2).mean(-1, keepdim=True) + eps).rsqrt()
        out = out if weight is None else out * weight
        return out if bias is None else out + bias

    def forward(self, x: Any, weight: Any, bias: Any, *, eps: float) -> Any:
        out, n = x.new(), x.shape[-1]
        arrays = [each and each.dense() for each in (out, x, weight, bias)]
        kernel = x.device.kernel("layer_norm", "layer_norm", x.dtype)
        x.device.run(kernel, x.size // n, 2 * x.size, *arrays, eps, x.size // n, n)
        return out

    def gradients(
        self, g: Array, needed: list[bool], x: Any, weight: Any, bias: Any, *, eps: float
    ) -> Any:
        n = x.shape[-1]
        groups = ceil_div(x.size // n, GROUP)
        dx, shares = x.new(), x.new((groups, 2, n))
        arrays = [each and each.dense() for each in (dx, shares, g, x, weight)]
        kernel = x.device.kernel("layer_norm", "layer_norm_backward", x.dtype)
        x.device.run(kernel, groups, 4 * x.size, *arrays, eps, x.size // n, n, GROUP)
        totals = fold(ew.add, 0, shares, (0,))
        return [dx, totals.index([0]), totals.index([1])]


layer_norm = LayerNorm("layer_norm")
