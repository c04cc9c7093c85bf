"""Layers that normalise, and then scale and shift by amounts that they learn."""

from typing import Any

from ..core import Tensor, integers
from ..ops.creation import ones, tensor, zeros
from . import functional as F
from .module import Module, Parameter


class _Norm(Module):
    _shown: tuple[str, ...] = ("normalized_shape", "eps")

    def _start(self, shape: Any, eps: Any, weight: bool, bias: bool, **where: Any) -> None:
        self.eps = eps
        self.weight = Parameter(ones(shape, **where)) if weight else None
        self.bias = Parameter(zeros(shape, **where)) if weight and bias else None


class LayerNorm(_Norm):
    """Normalises each example over its last dimensions."""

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

    def __init__(self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True):
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(
                f"GroupNorm: {num_groups} groups do not divide {num_channels} channels"
            )
        self.num_groups = num_groups
        self.num_channels = num_channels
        self._start(num_channels, eps, affine, True)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class InstanceNorm2d(GroupNorm):
    """Normalises each channel of each image by itself."""

    def __init__(self, num_features: int, eps: float = 1e-5, *, affine: bool = False) -> None:
        super().__init__(num_features, num_features, eps, affine)

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in (3, 4) or input.shape[-2:] == (1, 1):
            raise ValueError(f"InstanceNorm2d: expected images of 2 or more pixels: {input.shape}")
        if input.ndim == 3:
            return self.forward(input[None])[0]
        return F.group_norm(input, input.shape[1], self.weight, self.bias, self.eps)


class _BatchNorm(_Norm):
    _shown = ("num_features", "eps", "momentum")
    _ndims: tuple[int, ...]
    track_running_stats = True
    running_mean = running_var = num_batches_tracked = None  # unless they are tracked
    _buffers = dict.fromkeys(["running_mean", "running_var", "num_batches_tracked"], True)

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1,
        affine: bool = True, track_running_stats: bool = True, device: Any = None,
        dtype: Any = None,
    ) -> None:  # fmt: skip
        self.num_features = num_features
        self.momentum = momentum
        self._start(num_features, eps, affine, True, device=device, dtype=dtype)
        self.track_running_stats = track_running_stats
        if track_running_stats:
            self.running_mean = zeros(num_features, device=device, dtype=dtype)
            self.running_var = ones(num_features, device=device, dtype=dtype)
            self.num_batches_tracked = tensor(0, device=device)

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ndims:
            expected = " or ".join(map(str, self._ndims))
            raise ValueError(f"{self!r}: expected {expected} dimensions, got shape {input.shape}")
        if self.training and not self.track_running_stats:  # it may have been turned off since
            return F.batch_norm(input, None, None, self.weight, self.bias, True, 0, self.eps)
        count = self.num_batches_tracked
        rate: Any = self.momentum
        if rate is None and self.training and count is not None:
            rate = 1 / (count + 1).to(input.dtype.wide)  # a plain average of the batches so far
        elif rate is None:
            rate = 0
        tensors = input, self.running_mean, self.running_var, self.weight, self.bias
        uses_batch = self.training or self.running_mean is None
        out = F.batch_norm(*tensors, uses_batch, rate, self.eps)
        if self.training and count is not None:
            count.add_(1)
        return out


class BatchNorm1d(_BatchNorm):
    """Normalises each feature over the batch. After `eval()` it uses running averages instead."""

    _ndims = (2, 3)


class BatchNorm2d(_BatchNorm):
    """BatchNorm1d for the channels of images."""

    _ndims = (4,)
