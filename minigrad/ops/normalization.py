"""Normalisation: shifting and scaling to mean 0 and variance 1."""

from __future__ import annotations

from ..core.tensor import Tensor
from .fused import Fused
from .statistics import centred


class LayerNorm(Fused):
    """Over the last dimension."""

    inputs = ("x", "weight", "bias")

    def composite(
        self, x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float
    ) -> Tensor:
        x = centred(x, (x.ndim - 1,))
        out = x * ((x**2).mean(-1, keepdim=True) + eps).rsqrt()
        out = out if weight is None else out * weight
        return out if bias is None else out + bias


layer_norm = LayerNorm("layer_norm")
