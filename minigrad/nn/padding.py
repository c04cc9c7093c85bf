"""`pad` as layers. One number pads every side alike."""

from typing import Any

from ..core import Tensor
from . import functional as F
from .module import Module


class _Pad(Module):
    _shown: tuple[str, ...] = ("padding",)
    _sides: int
    _mode: str
    value = 0.0

    def __init_subclass__(cls, mode: str = "", sides: int = 0) -> None:
        if mode:
            cls._mode = mode
            cls._sides = sides
            cls.__doc__ = f"`pad` in the mode {mode!r}, with {sides} counts."

    def __init__(self, padding: Any) -> None:
        self.padding = self._each(padding)

    def _each(self, padding: Any) -> tuple[int, ...]:
        return (padding,) * self._sides if isinstance(padding, int) else tuple(padding)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self._each(self.padding), self._mode, self.value)


class _ConstantPad(_Pad):
    _shown = ("padding", "value")

    def __init__(self, padding: Any, value: float) -> None:
        super().__init__(padding)
        self.value = value


# fmt: off
class ZeroPad1d(_Pad, mode="constant", sides=2): ...
class ZeroPad2d(_Pad, mode="constant", sides=4): ...
class ConstantPad1d(_ConstantPad, mode="constant", sides=2): ...
class ConstantPad2d(_ConstantPad, mode="constant", sides=4): ...
class ReflectionPad1d(_Pad, mode="reflect", sides=2): ...
class ReflectionPad2d(_Pad, mode="reflect", sides=4): ...
class ReplicationPad1d(_Pad, mode="replicate", sides=2): ...
class ReplicationPad2d(_Pad, mode="replicate", sides=4): ...
class CircularPad1d(_Pad, mode="circular", sides=2): ...
class CircularPad2d(_Pad, mode="circular", sides=4): ...
# fmt: on
