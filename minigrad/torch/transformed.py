"""Distributions of a function of a draw, by the change of variables, and some such functions."""

import math
from typing import Any

from ..autograd.modes import no_grad
from ..core import Tensor
from ..distributions import Distribution
from ..nn import functional as F
from ..ops.limits import finfo

__all__ = ["AffineTransform", "ExpTransform", "SigmoidTransform", "TanhTransform", "Transform"]
__all__ += ["TransformedDistribution"]


class Transform:
    """An invertible function of each element.

    A subclass has `_call(x)`, `_inverse(y)` and `log_abs_det_jacobian(x, y)`. With a `cache_size`
    of 1, the inverse of the last result is remembered, where rounding might have lost it.
    """

    _call: Any
    _inverse: Any
    log_abs_det_jacobian: Any

    def __init__(self, cache_size: int = 0) -> None:
        self._cache_size = cache_size
        self._last: Any = None, None

    def __call__(self, x: Tensor) -> Tensor:
        y = self._call(x)
        if self._cache_size:
            self._last = x, y
        return y

    def inv(self, y: Tensor) -> Tensor:
        x, last_y = self._last
        return x if y is last_y else self._inverse(y)


class AffineTransform(Transform):
    def __init__(self, loc: Any, scale: Any, *, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc = loc
        self.scale = scale

    def _call(self, x: Tensor) -> Tensor:
        return self.loc + self.scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.scale * y.new_ones(y.shape)).abs().log()


class ExpTransform(Transform):
    _call = staticmethod(Tensor.exp)
    _inverse = staticmethod(Tensor.log)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(Transform):
    def _call(self, x: Tensor) -> Tensor:
        return _inside(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        y = _inside(y)
        return y.log() - (-y).log1p()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return F.logsigmoid(x) + F.logsigmoid(-x)


def _inside(p: Tensor) -> Tensor:
    return p.clamp(finfo(p.dtype).tiny, 1 - finfo(p.dtype).eps)


class TanhTransform(Transform):
    _call = staticmethod(Tensor.tanh)
    _inverse = staticmethod(Tensor.atanh)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """1 - tanh(x)^2 is 4 sigmoid(2x) sigmoid(-2x), which does not round to 0."""
        return math.log(4) + F.logsigmoid(2 * x) + F.logsigmoid(-2 * x)


class TransformedDistribution(Distribution):
    """Draws from `base_distribution`, sent through each of the transforms."""

    def __init__(self, base_distribution: Any, transforms: Any, validate_args: Any = None) -> None:
        self.base_dist = base = base_distribution
        self.transforms = [transforms] if isinstance(transforms, Transform) else list(transforms)
        self.has_rsample = base.has_rsample
        super().__init__(base.batch_shape, base.event_shape)

    def _sent(self, x: Tensor) -> Tensor:
        for transform in self.transforms:
            y = transform(x)
            if y.shape != x.shape:  # then several elements would share one draw
                raise NotImplementedError(f"a transform turned shape {x.shape} into {y.shape}")
            x = y
        return x

    @no_grad()
    def sample(self, sample_shape: Any = ()) -> Tensor:
        return self._sent(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self._sent(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        log_stretch = value.new_zeros(value.shape)
        for transform in reversed(self.transforms):
            source = transform.inv(value)
            log_stretch = log_stretch + transform.log_abs_det_jacobian(source, value)
            value = source
        for _ in self.event_shape:
            log_stretch = log_stretch.sum(-1)
        return self.base_dist.log_prob(value) - log_stretch
