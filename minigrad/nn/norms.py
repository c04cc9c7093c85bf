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
        self.affine = self.elementwise_affine = weight
        self.weight = Parameter(ones(shape, **where)) if weight else None
        self.bias = Parameter(zeros(shape, **where)) if weight and bias else None

    def reset_parameters(self) -> None:
        """Scale by 1 and shift by 0 again."""
        if self.weight is not None:
            self.weight.detach().fill_(1)
        if self.bias is not None:
            self.bias.detach().zero_()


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

    def __init__(
        self, num_groups: int, num_channels: int, eps: float = 1e-5, affine: bool = True,
        device: Any = None, dtype: Any = None,
    ) -> None:  # fmt: skip
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(
                f"GroupNorm: {num_groups} groups do not divide {num_channels} channels"
            )
        self.num_groups = num_groups
        self.num_channels = num_channels
        self._start(num_channels, eps, affine, True, device=device, dtype=dtype)

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _Tracking(_Norm):
    """It may keep running averages of each feature's mean and variance, to use after `eval()`."""

    _shown = ("num_features", "eps", "momentum")
    _ndims: tuple[int, ...]
    track_running_stats = True
    running_mean = running_var = num_batches_tracked = None  # unless they are tracked
    _usual_buffers = dict.fromkeys(["running_mean", "running_var", "num_batches_tracked"], True)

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

    def reset_running_stats(self) -> None:
        """Forget the batches so far."""
        for name, first in zip(self._usual_buffers, (0, 1, 0)):
            if getattr(self, name) is not None:
                getattr(self, name).fill_(first)

    def reset_parameters(self) -> None:
        """Forget the batches so far, and what was learnt."""
        self.reset_running_stats()
        super().reset_parameters()

    def _wrong_shape(self, x: Tensor) -> ValueError:
        expected = " or ".join(map(str, self._ndims))
        return ValueError(f"{self!r}: expected {expected} dimensions, got shape {x.shape}")


class _BatchNorm(_Tracking):
    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ndims:
            raise self._wrong_shape(input)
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


class _InstanceNorm(_Tracking):
    track_running_stats = False
    momentum = 0.1

    def __init__(
        self, num_features: int, eps: float = 1e-5, momentum: float | None = 0.1,
        affine: bool = False, track_running_stats: bool = False, device: Any = None,
        dtype: Any = None,
    ) -> None:  # fmt: skip
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Older pickles name the features as GroupNorm does."""
        vars(self).update({"num_features": state.get("num_channels")} | state)

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ndims:
            raise self._wrong_shape(input)
        if input.ndim == self._ndims[0]:
            return self.forward(input[None])[0]
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        uses_input = self.training or not self.track_running_stats
        return F.instance_norm(input, *tensors, uses_input, self.momentum or 0, self.eps)


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each signal by itself."""

    _ndims = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each image by itself."""

    _ndims = (3, 4)
