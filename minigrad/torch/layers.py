"""`torch.nn`: minigrad's layers under PyTorch's paths, and its older names for some."""

import functools
from collections.abc import Iterable
from typing import Any

from .. import nn as plain
from ..core import Tensor
from ..devices import find_gpu
from ..nn import functional as F
from ..nn import layers, norms, recurrent, stateless
from ..nn.utils import reparametrizing
from ..tools.files.public_names import publish
from . import habits, lazy, losses, parametrize, prune
from .modules import absent, module
from .vision.transforms.resizing import resize


class DataParallel(plain.Module):
    """PyTorch's splits each batch among GPUs. With one device, it calls `module`."""

    def __init__(
        self, module: plain.Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        gpu = find_gpu()
        self.module = module.to(gpu) if gpu else module
        self.device_ids = [0] if gpu else []
        self.dim = dim

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.device_ids:
            args = tuple(map(_on_gpu, args))
            kwargs = {name: _on_gpu(x) for name, x in kwargs.items()}
        return self.module(*args, **kwargs)


def _on_gpu(x: Any) -> Any:
    return x.to("gpu") if isinstance(x, Tensor) else x


def data_parallel(module: plain.Module, inputs: Any, device_ids: Any = None) -> Any:
    return DataParallel(module)(*inputs if isinstance(inputs, tuple) else [inputs])


def interpolate(
    input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest",
    align_corners: bool | None = None, recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:  # fmt: skip
    """`F.interpolate`. With `antialias`, it is torchvision's `resize`."""
    if not antialias:
        return F.interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor)
    if mode not in ("bilinear", "bicubic") or input.ndim != 4:
        raise ValueError("interpolate: antialias is for images, and the bilinear and bicubic modes")
    if size is None:
        size = [n * factor for n, factor in zip(input.shape[2:], _tuple_of(2)(scale_factor))]
    size = _tuple_of(2)(size)
    if align_corners or (any(n % 1 for n in size) and not recompute_scale_factor):
        raise NotImplementedError("interpolate: antialias needs whole sizes, and no align_corners")
    return resize(input, [int(n) for n in size], mode)


def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    return F.interpolate(input, size, scale_factor)


def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    return F.interpolate(input, size, scale_factor, "bilinear", align_corners=True)


def softmin(input: Tensor, dim: int | None = None, dtype: Any = None) -> Tensor:
    return habits.softmax(-input, dim, dtype)


def softmax2d(input: Tensor) -> Tensor:
    return input.softmax(-3)


def _tuple_of(count: int) -> Any:
    return lambda given: tuple(given) if isinstance(given, Iterable) else (given,) * count


# fmt: off
class UpsamplingNearest2d(stateless._Layer, of=upsample_nearest): ...
class UpsamplingBilinear2d(stateless._Layer, of=upsample_bilinear): ...
class Softmin(stateless._Layer, of=softmin, shown="dim"): ...
class Softmax2d(stateless._Layer, of=softmax2d): ...
# fmt: on

_OWN = DataParallel, Softmax2d, Softmin, UpsamplingBilinear2d, UpsamplingNearest2d
LAYERS: dict[str, Any] = {each.__name__: each for each in _OWN} | losses.LAYERS
FUNCTIONS = losses.FUNCTIONS | {
    "softmax": habits.softmax,
    "log_softmax": habits.log_softmax,
    "interpolate": interpolate,
    "softmin": softmin,
    "upsample_bilinear": upsample_bilinear,
    "upsample_nearest": upsample_nearest,
}
# PyTorch spreads its layers over these modules. Here each has them all.
PARTS = """activation batchnorm container conv distance dropout flatten instancenorm linear loss
    module normalization padding pixelshuffle pooling rnn sparse transformer upsampling"""

nn = module("nn", plain, lazy, **LAYERS)
nn.RNNBase = recurrent._Stack
nn.RNNCellBase = recurrent._Cell
nn.parallel = absent("nn.parallel", DataParallel=DataParallel, data_parallel=data_parallel)
nn.parameter = module(
    "nn.parameter", Parameter=plain.Parameter, Buffer=plain.Buffer, is_lazy=lazy.is_lazy
)

vars(nn.functional).update(FUNCTIONS, upsample=F.interpolate, Tensor=Tensor)
for _name in "elu", "hardtanh", "leaky_relu", "relu", "threshold":
    setattr(nn.functional, f"{_name}_", functools.partial(getattr(F, _name), inplace=True))
for _name in plain.init.__all__:  # until PyTorch 0.4 they had no underscore
    setattr(nn.init, _name.removesuffix("_"), getattr(plain.init, _name))
nn.init._calculate_fan_in_and_fan_out = lambda tensor: (
    plain.init._fan(tensor, "fan_in"),
    plain.init._fan(tensor, "fan_out"),
)

_classes = {name: x for name, x in vars(nn).items() if name[0].isupper()}
nn.modules = module("nn.modules", **_classes)
for _name in PARTS.split():
    setattr(nn.modules, _name, module(f"nn.modules.{_name}", **_classes))
nn.modules.batchnorm._BatchNorm = norms._BatchNorm
nn.modules.conv._ConvNd = layers._Conv
nn.modules.dropout._DropoutNd = stateless._Dropout
nn.modules.instancenorm._InstanceNorm = norms._InstanceNorm
nn.modules.loss._Loss = losses._Loss
nn.modules.loss._WeightedLoss = losses._WeightedLoss
nn.modules.utils = module("nn.modules.utils", _single=_tuple_of(1), _pair=_tuple_of(2))
nn.modules.utils._triple = _tuple_of(3)
nn.modules.utils._quadruple = _tuple_of(4)

nn.utils.clip_grad_norm = plain.utils.clip_grad_norm_
nn.utils.clip_grad = module("nn.utils.clip_grad", plain.utils)
nn.utils.parametrize = module("nn.utils.parametrize", parametrize)
nn.utils.parametrizations = module(
    "nn.utils.parametrizations",
    spectral_norm=parametrize.spectral_norm,
    weight_norm=parametrize.weight_norm,
)
nn.utils.prune = module("nn.utils.prune", prune)
for _function in reparametrizing.spectral_norm, reparametrizing.weight_norm:  # also modules there
    module(f"nn.utils.{_function.__name__}", plain.utils)

publish(nn.__name__, [*lazy.__all__, *LAYERS])
publish(nn.functional.__name__, FUNCTIONS)
