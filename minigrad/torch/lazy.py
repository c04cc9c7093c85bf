"""Layers that learn their input's size from their first input, and other loose layers."""

from collections.abc import Mapping
from typing import Any

from .. import nn
from ..core import Tensor
from ..nn.stateless import _Layer
from ..ops.generator import fork_rng
from . import habits


class _Lazy(nn.Module):
    """It starts with no inputs, and then grows in place: an optimizer may have its parameters."""

    def __init__(self, *args: Any, **named: Any) -> None:
        self._make = args, named
        with fork_rng():  # its draws come when it grows
            vars(self).update(vars(self._kind(0, *args, **named)))

    @property
    def _kind(self) -> Any:
        return type(self).__bases__[1]

    def __call__(self, input: Tensor) -> Any:
        dim = {nn.Linear: -1, nn.Conv1d: -2, nn.Conv2d: -3}.get(self._kind, 1)
        self.grow(input.shape[dim])
        return self(input)

    def _before_loading(self, state_dict: Mapping[str, Tensor], prefix: str) -> None:
        weight = state_dict.get(f"{prefix}weight")
        if weight is not None:
            with fork_rng():  # weights that are loaded take no draws
                self.grow(weight.shape[:2][-1] * getattr(self, "groups", 1))

    def grow(self, inputs: int) -> None:
        grown = self._kind(inputs, *self._make[0], **self._make[1])
        for name, value in vars(grown).items():
            if isinstance(value, Tensor):
                vars(self)[name].data = value.to(vars(self)[name])
            else:
                vars(self)[name] = value
        self.__class__ = self._kind


def is_lazy(param: Tensor) -> bool:
    """Whether a parameter has no elements yet, as in a lazy layer before its first input."""
    return not param.numel()


# fmt: off
class LazyLinear(_Lazy, nn.Linear): ...
class LazyConv1d(_Lazy, nn.Conv1d): ...
class LazyConv2d(_Lazy, nn.Conv2d): ...
class LazyBatchNorm1d(_Lazy, nn.BatchNorm1d): ...
class LazyBatchNorm2d(_Lazy, nn.BatchNorm2d): ...
class Softmax(_Layer, of=habits.softmax, shown="dim"): ...
class LogSoftmax(_Layer, of=habits.log_softmax, shown="dim"): ...
# fmt: on

__all__ = [name for name in dir() if name.startswith("Lazy") or name.endswith("Softmax")]
