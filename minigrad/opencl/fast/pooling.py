"""Max pooling over (batch, channel, height, width) images."""

from typing import Any

from ...core import Array, dtypes
from ..plans import ints
from . import Path
from .convolution import Pair, Sliding


class MaxPool2d(Path):
    files = ("pooling",)

    def accepts(self, x: Array, *, window: Pair, shape: Pair, **_: Any) -> bool:
        return window[0] * shape[3] < 1 << 24  # a float holds the winner's place

    def forward(self, x: Array, *, window: Pair, stride: Pair, shape: Pair) -> tuple[Array, Array]:
        counts = Sliding(stride).counts(shape[2:], window)
        out, winners = (x.new((*shape[:2], *counts), dtype) for dtype in (x.dtype, dtypes.int32))
        self.pool("max_pool", out, winners, x, window=window, stride=stride, shape=shape)
        return out, winners

    def gradients(self, g: Array, needed: list[bool], winners: Array, **how: Pair) -> list[Array]:
        self.pool("max_pool_backward", dx := g.new(how["shape"]), g, winners, **how)
        return [dx]

    def pool(self, name: str, *arrays: Array, window: Pair, stride: Pair, shape: Pair) -> None:
        planes, size = shape[0] * shape[1], shape[2:]
        if size == window:  # each lane has a window, so lay an example's planes out in one row
            window = stride = 1, size[0] * size[1]
            planes, size = shape[0], (1, shape[1] * window[1])
        plan = ints(planes, *size, *Sliding(stride).counts(size, window), *window, *stride)
        self.run(name, planes, 4 * planes * size[0] * size[1], *arrays, plan)
