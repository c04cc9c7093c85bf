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

    inputs = ("x", "weight", "bias")
    is_centred = True

    def composite(
        self, x: Tensor, weight: Tensor | None, bias: Tensor | None, *, eps: float
    ) -> Tensor:
        if self.is_centred:
            x = centred(x, (x.ndim - 1,))
        out = x * ((x**2).mean(-1, keepdim=True) + eps).rsqrt()
        if weight is not None:
            out = out * weight
        if bias is not None:
            out = out + bias
        return out


class RMSNorm(LayerNorm):
    is_centred = False


def affine(x: Tensor, mean: Tensor | None, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    """(x - mean) * weight + bias, with one of each for every channel (dimension 1)."""
    shape = (-1, *[1] * (x.ndim - 2))

    def by_channel(values: Tensor | None, default: int) -> Tensor | int:
        return default if values is None else values.view(shape)

    return rescale(x, by_channel(mean, 0), by_channel(weight, 1), by_channel(bias, 0))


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

    inputs = ("x", "weight", "bias")
    outputs = 2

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


layer_norm = LayerNorm("layer_norm")
rms_norm = RMSNorm("rms_norm")
group_norm = GroupNorm("group_norm")
batch_norm = BatchNorm("batch_norm")
