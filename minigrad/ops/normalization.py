"""Normalisation: shifting and scaling to mean 0 and variance 1."""

from ..core import Tensor
from .fused import Fused
from .joining import stack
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


def affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    """x * weight + bias, with one of each for every channel (dimension 1)."""
    across = (-1, *[1] * (x.ndim - 2))
    x = x if weight is None else x * weight.view(across)
    return x if bias is None else x + bias.view(across)


class BatchNorm(Fused):
    """Over all but dimension 1. Also gives the mean and the variance, stacked, as constants."""

    inputs, outputs = ("x", "weight", "bias"), 2

    def composite(
        self, x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float
    ) -> tuple[Tensor, Tensor]:
        dims = (0, *range(2, x.ndim))
        deviations = centred(x, dims)
        variance = (deviations**2).mean(dims)
        scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
        return affine(deviations, scale, bias), stack([x.detach().mean(dims), variance.detach()])


layer_norm, batch_norm = LayerNorm("layer_norm"), BatchNorm("batch_norm")
