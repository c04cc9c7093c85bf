"""Mixing each picture of a batch with the one before it, and their labels in the same shares."""

import math
from typing import Any

from ....core import Tensor
from ....nn import Module
from ....nn.functional import one_hot
from ....ops import variates
from ....ops.generator import stream
from .chance import below


def _gamma(shape: float) -> float:
    """A draw from the gamma distribution, by Marsaglia and Tsang's method of rejection."""
    bits = stream(None)
    if shape < 1:  # where the method fails, a draw for shape + 1 is scaled down
        shrink = (1 - bits.doubles(1).item()) ** (1 / shape)
        return shrink * _gamma(shape + 1)
    d = shape - 1 / 3
    while True:
        x = variates.normal_in_pairs(bits, 1, 0, 1).item()
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(1 - bits.doubles(1).item()) < x * x / 2 + d * (1 - v + math.log(v)):
            return d * v


class _Mix(Module):
    """The share that a picture keeps is drawn from Beta(alpha, alpha)."""

    _shown = "alpha", "num_classes"
    _mix: Any

    def __init__(self, *, alpha: float = 1.0, num_classes: int | None = None) -> None:
        if alpha <= 0:
            raise ValueError(f"{type(self).__name__}: alpha must be positive, got {alpha}")
        self.alpha = alpha
        self.num_classes = num_classes

    def forward(self, images: Any, labels: Any = None) -> tuple[Tensor, Tensor]:
        if labels is None and isinstance(images, (tuple, list)):
            images, labels = images
        name = type(self).__name__
        if not (isinstance(images, Tensor) and isinstance(labels, Tensor)):
            raise TypeError(f"{name}: expected a batch of pictures and its labels, as tensors")
        if images.ndim != 4 or labels.ndim not in (1, 2) or len(labels) != len(images):
            raise ValueError(f"{name}: labels {labels.shape} do not fit a batch {images.shape}")
        if labels.ndim == 1:
            if self.num_classes is None:
                raise ValueError(f"{name}: give num_classes, or one-hot labels")
            labels = one_hot(labels, self.num_classes)
        own = _gamma(self.alpha)
        other = _gamma(self.alpha)
        images, share = self._mix(images, own / (own + other))
        return images, _blend(labels, share)


def _blend(batch: Tensor, share: float) -> Tensor:
    return batch.roll(1, 0) * (1 - share) + batch * share


class MixUp(_Mix):
    """Lays one picture over the other (Zhang and others, 2017)."""

    def _mix(self, images: Tensor, share: float) -> tuple[Tensor, float]:
        if not images.is_floating_point():
            raise TypeError(f"MixUp: expected pictures of floats, got {images.dtype.name}")
        return _blend(images, share), share


class CutMix(_Mix):
    """Pastes a rectangle of one picture into the other (Yun and others, 2019)."""

    def _mix(self, images: Tensor, share: float) -> tuple[Tensor, float]:
        height, width = images.shape[-2:]
        side = math.sqrt(1 - share)
        columns = _span(width, side)
        rows = _span(height, side)
        pasted = images[..., rows, columns].roll(1, 0)
        mixed = images.clone()
        mixed[..., rows, columns] = pasted
        return mixed, 1 - math.prod(pasted.shape[-2:]) / (height * width)


def _span(n: int, fraction: float) -> slice:
    """About a random centre, and cut off at the edges."""
    centre = below(n)
    reach = int(fraction / 2 * n)
    return slice(max(centre - reach, 0), centre + reach)
