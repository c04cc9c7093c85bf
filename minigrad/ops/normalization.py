"""Normalisation: shifting and scaling to mean 0 and variance 1."""

import math

from ..core import Shape, Tensor
from .elementary import rescale
from .fused import Fused
from .joining import stack


def centred(x: Tensor, dims: Shape) -> Tensor:
    """x less its mean. The second round takes away what rounding left of it in the first."""
    x = x - x.detach().mean(dims, keepdim=True)
    return x - x.mean(dims, keepdim=True)


class LayerNorm(Fused):
    """Over the last dimension."""

    inputs, is_centred = ("x", "weight", "bias"), True

    def composite(
        self, x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float
    ) -> Tensor:
        x = centred(x, (x.ndim - 1,)) if self.is_centred else x
        out = x * ((x**2).mean(-1, keepdim=True) + eps).rsqrt()
        out = out if weight is None else out * weight
        return out if bias is None else out + bias


class RMSNorm(LayerNorm):
    is_centred = False


def affine(x: Tensor, mean: Tensor | None, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    """(x - mean) * weight + bias, with one of each for every channel (dimension 1)."""
    across, given = (-1, *[1] * (x.ndim - 2)), zip((mean, weight, bias), (0, 1, 0))
    return rescale(x, *(default if each is None else each.view(across) for each, default in given))


class GroupNorm(Fused):
    """Over each of an example's `groups` of channels."""

    inputs = ("x", "weight", "bias")

    def composite(
        self, x: Tensor, weight: Tensor | None, bias: Tensor | None, *, groups: int, eps: float
    ) -> Tensor:
        rows = x.unflatten(1, (groups, -1)).flatten(2)
        return affine(layer_norm(rows, None, None, eps=eps).view(x.shape), None, weight, bias)


class BatchNorm(Fused):
    """Over all but dimension 1. Also gives the mean and the unbiased variance, as constants."""

    inputs, outputs = ("x", "weight", "bias"), 2

    def composite(
        self, x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float
    ) -> tuple[Tensor, Tensor]:
        dims = (0, *range(2, x.ndim))
        deviations = centred(x, dims)
        variance = (deviations**2).mean(dims)
        scale = (variance + eps).rsqrt() * (1 if weight is None else weight)
        n = len(x) * math.prod(x.shape[2:])
        moments = stack([x.detach().mean(dims), variance.detach() * (n / (n - 1))])
        return affine(deviations, None, scale, bias), moments


layer_norm, rms_norm = LayerNorm("layer_norm"), RMSNorm("rms_norm")
group_norm, batch_norm = GroupNorm("group_norm"), BatchNorm("batch_norm")
