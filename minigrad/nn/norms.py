"""Layers that normalise, and then scale and shift by amounts that they learn."""

from __future__ import annotations

from typing import Any

from ..core import Tensor, integers
from ..ops.creation import ones, tensor, zeros
from . import functional as F
from .module import Module, Parameter


class _Norm(Module):
    def _start(self, shape: Any, eps: Any, weight: bool, bias: bool, **where: Any) -> None:
        self.eps = eps
        self.weight = Parameter(ones(shape, **where)) if weight else None
        self.bias = Parameter(zeros(shape, **where)) if weight and bias else None


class LayerNorm(_Norm):
    """Normalises each example over its last dimensions."""

    _shown = ("normalized_shape", "eps")

    def __init__(
        self, normalized_shape: Any, eps: float = 1e-5, elementwise_affine: bool = True,
        bias: bool = True, device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        self.normalized_shape = integers("LayerNorm", normalized_shape)
        self._start(normalized_shape, eps, elementwise_affine, bias, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_Norm):
    """LayerNorm that neither subtracts the mean nor adds a bias."""

    _shown = ("normalized_shape", "eps")

    def __init__(
        self, normalized_shape: Any, eps: float | None = None, elementwise_affine: bool = True,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        self.normalized_shape = integers("RMSNorm", normalized_shape)
        self._start(normalized_shape, eps, elementwise_affine, False, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)


class GroupNorm(_Norm):
    """Normalises each example's channels in groups."""

    _shown = ("num_groups", "num_channels", "eps")

    def __init__(
        self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True
    ) -> None:
        self.num_groups, self.num_channels = num_groups, num_channels
        self._start(num_channels, eps, affine, True)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class InstanceNorm2d(GroupNorm):
    """Normalises each channel of each image by itself."""

    def __init__(self, num_features: int, eps: float = 1e-5, *, affine: bool = False) -> None:
        super().__init__(num_features, num_features, eps, affine)


class _BatchNorm(_Norm):
    _shown = ("num_features", "eps", "momentum")
    _ndims: tuple[int, ...]
    running_mean: Any
    running_var: Any
    num_batches_tracked: Any

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1,
        affine: bool = True, track_running_stats: bool = True, device: Any = None,
        dtype: Any = None,
    ) -> None:  # fmt: skip
        self.num_features, self.momentum = num_features, momentum
        self._start(num_features, eps, affine, True, device=device, dtype=dtype)
        one, count = ones(num_features, device=device, dtype=dtype), tensor(0, device=device)
        for name, x in {
            "running_mean": one * 0,
            "running_var": one,
            "num_batches_tracked": count,
        }.items():
            self.register_buffer(name, x if track_running_stats else None)

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ndims:
            expected = " or ".join(map(str, self._ndims))
            raise ValueError(
                f"{type(self).__name__}: expected {expected} dimensions, got shape {input.shape}"
            )
        is_tracking = self.training and self.running_mean is not None
        rate = self.momentum
        if rate is None:  # a plain average of all the batches so far
            rate = 1 / (int(self.num_batches_tracked) + 1) if is_tracking else 0
        out = F.batch_norm(
            input, self.running_mean, self.running_var, self.weight, self.bias,
            self.training or self.running_mean is None, rate, self.eps,
        )  # fmt: skip
        if is_tracking:
            self.num_batches_tracked += 1
        return out


class BatchNorm1d(_BatchNorm):
    """Normalises each feature over the batch. After `eval()` it uses running averages instead."""

    _ndims = (2, 3)


class BatchNorm2d(_BatchNorm):
    """BatchNorm1d for the channels of images."""

    _ndims = (4,)
