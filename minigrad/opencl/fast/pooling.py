"""Max pooling over (batch, channel, height, width) images."""

from ...core import Array, Shape, dtypes
from ..plans import ints
from . import Gradients, Path
from .sliding import Pair, Sliding

EXACT_IN_FLOAT32 = 1 << 24  # the kernel holds the winner's place in a float


class MaxPool2d(Path):
    files = ("pooling",)

    def accepts(self, x: Array, *, window: Pair, stride: Pair, shape: Shape) -> bool:
        return window[0] * shape[3] < EXACT_IN_FLOAT32

    def forward(self, x: Array, *, window: Pair, stride: Pair, shape: Shape) -> tuple[Array, Array]:
        pooled = shape[:2] + Sliding(stride).counts(shape[2:], window)
        out = x.new(pooled)
        winners = x.new(pooled, dtypes.int32)
        planes, work, plan = _plan(window, stride, shape)
        self.run("max_pool", planes, work, out, winners, x, plan)
        return out, winners

    def gradients(
        self,
        g: Array,
        needed: list[bool],
        winners: Array,
        *,
        window: Pair,
        stride: Pair,
        shape: Shape,
    ) -> Gradients:
        dx = g.new(shape)
        planes, work, plan = _plan(window, stride, shape)
        self.run("max_pool_backward", planes, work, dx, g, winners, plan)
        return [dx]


def _plan(window: Pair, stride: Pair, shape: Shape) -> tuple[int, int, bytes]:
    """The tasks, the work, and the sizes that pooling.cl takes."""
    batch, channels, height, width = shape
    planes = batch * channels
    size = (height, width)
    if size == window:  # each lane has a window, so lay an example's planes out in one row
        planes = batch
        size = (1, channels * height * width)
        window = stride = (1, height * width)
    counts = Sliding(stride).counts(size, window)
    work = 4 * batch * channels * height * width
    return planes, work, ints(planes, *size, *counts, *window, *stride)
