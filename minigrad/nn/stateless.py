"""Layers without parameters: each holds the settings of one function in nn.functional."""

from inspect import Parameter, Signature
from typing import Any

from ..core import Tensor
from . import functional as F
from .module import Module


class _Applies(Module):
    """`class Name(_Applies, of=function)` takes, and keeps, the function's settings.

    `shown` names those that repr shows, and `last` one that the layer takes after all the others.
    """

    _inputs = 1  # the function's first parameters are the tensors, and the rest its settings
    _function: Any
    _settings: list[str]

    def __init_subclass__(cls, of: Any = None, shown: str | None = None, last: str = "") -> None:
        if of is None:  # a subclass of a layer
            return
        settings = [*Signature.from_callable(of).parameters.values()][cls._inputs :]
        taken = [p for p in settings if p.name != "training"]
        taken.sort(key=lambda p: p.name == last)
        signature = Signature([Parameter("self", Parameter.POSITIONAL_ONLY), *taken])

        def __init__(self: _Applies, *args: Any, **named: Any) -> None:
            given = signature.bind(self, *args, **named).arguments
            for name, value in ((p.name, given.get(p.name, p.default)) for p in taken):
                keep = self.register_buffer if isinstance(value, Tensor) else self.__setattr__
                keep(name, value)
            self._check()

        vars(__init__)["__signature__"] = signature
        members = {p.name: p.default for p in taken if p.default is not p.empty}
        for name, member in (members | {"__init__": __init__}).items():
            setattr(cls, name, member)
        cls._function = staticmethod(of)
        cls._settings = [p.name for p in settings]
        cls._shown = tuple([p.name for p in taken] if shown is None else shown.split())
        cls.__doc__ = f"`{of.__name__}` as a layer."

    def __init__(self, *args: Any, **named: Any) -> None: ...

    def _check(self) -> None:
        """Refuse settings that make no sense, and fill in those that follow from others."""

    def _call(self, *tensors: Tensor) -> Tensor:
        return self._function(*tensors, **{name: getattr(self, name) for name in self._settings})


class _Layer(_Applies):
    def forward(self, input: Tensor) -> Tensor:
        return self._call(input)


class _Loss(_Applies):
    _inputs = 2

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return self._call(input, target)


class _Dropout(_Layer):
    def _check(self: Any) -> None:
        if not 0 <= self.p <= 1:
            raise ValueError(f"Dropout: p must be between 0 and 1, got {self.p}")


class _Pool(_Layer):
    def _check(self: Any) -> None:
        self.stride = self.kernel_size if self.stride is None else self.stride


def flatten(input: Tensor, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    return input.flatten(start_dim, end_dim)


def unflatten(input: Tensor, dim: int, unflattened_size: Any) -> Tensor:
    return input.unflatten(dim, unflattened_size)


def reflection_pad(input: Tensor, padding: Any) -> Tensor:
    return F.pad(input, [padding] * 4 if isinstance(padding, int) else padding, "reflect")


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **named: Any) -> None: ...

    def forward(self, input: Any) -> Any:
        return input


class ReLU(_Layer, of=F.relu):
    def extra_repr(self: Any) -> str:
        return "inplace=True" if self.inplace else ""


_MAX_POOL = "kernel_size stride padding dilation ceil_mode"


# fmt: off
class LeakyReLU(_Layer, of=F.leaky_relu, shown="negative_slope"): ...
class ReLU6(_Layer, of=F.relu6, shown=""): ...
class Hardtanh(_Layer, of=F.hardtanh, shown="min_val max_val"): ...
class ELU(_Layer, of=F.elu, shown="alpha"): ...
class SELU(_Layer, of=F.selu, shown=""): ...
class GELU(_Layer, of=F.gelu): ...
class SiLU(_Layer, of=F.silu, shown=""): ...
class Mish(_Layer, of=F.mish, shown=""): ...
class Softplus(_Layer, of=F.softplus): ...
class Tanh(_Layer, of=F.tanh): ...
class Sigmoid(_Layer, of=F.sigmoid): ...
class LogSigmoid(_Layer, of=F.logsigmoid): ...
class Softmax(_Layer, of=F.softmax): ...
class LogSoftmax(_Layer, of=F.log_softmax): ...

class Dropout(_Dropout, of=F.dropout): ...
class Dropout2d(_Dropout, of=F.dropout2d): ...

class Flatten(_Layer, of=flatten): ...
class Unflatten(_Layer, of=unflatten): ...
class ReflectionPad2d(_Layer, of=reflection_pad): ...
class Upsample(_Layer, of=F.interpolate, shown="size scale_factor mode align_corners"): ...
class PixelShuffle(_Layer, of=F.pixel_shuffle): ...

class MaxPool1d(_Pool, of=F.max_pool1d, shown=_MAX_POOL, last="ceil_mode"): ...
class MaxPool2d(_Pool, of=F.max_pool2d, shown=_MAX_POOL, last="ceil_mode"): ...
class AvgPool1d(_Pool, of=F.avg_pool1d, shown="kernel_size stride padding"): ...
class AvgPool2d(_Pool, of=F.avg_pool2d, shown="kernel_size stride padding"): ...
class AdaptiveAvgPool2d(_Layer, of=F.adaptive_avg_pool2d): ...
class AdaptiveMaxPool2d(_Layer, of=F.adaptive_max_pool2d): ...

class CrossEntropyLoss(_Loss, of=F.cross_entropy, shown=""): ...
class NLLLoss(_Loss, of=F.nll_loss, shown=""): ...
class BCELoss(_Loss, of=F.binary_cross_entropy, shown=""): ...
class BCEWithLogitsLoss(_Loss, of=F.binary_cross_entropy_with_logits, shown=""): ...
class MSELoss(_Loss, of=F.mse_loss, shown=""): ...
class L1Loss(_Loss, of=F.l1_loss, shown=""): ...
class SmoothL1Loss(_Loss, of=F.smooth_l1_loss, shown=""): ...
class HuberLoss(_Loss, of=F.huber_loss, shown=""): ...
class KLDivLoss(_Loss, of=F.kl_div, shown=""): ...
class CosineSimilarity(_Loss, of=F.cosine_similarity, shown=""): ...
# fmt: on
