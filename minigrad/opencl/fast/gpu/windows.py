"""Convolution and max pooling. Forward, both reduce a strided view of every window.

Backward, each pixel gathers its gradient from the windows over it (gpu/windows.cl).
"""

import math
from typing import Any

from ....core import Array, Shape, dtypes
from ....core.array import COPY
from ....core.layout import memoize
from ....core.matmul import contract
from ....core.opencl import one_each
from ...gpu.reductions import fold
from ...plans import ceil_div, ints
from .. import Gradients, convolution, pooling
from ..sliding import Pair, Sliding
from . import MAXIMUM, MINIMUM, formula

MOST_GATHERED = 128  # terms for one pixel. More are a product, which shares them between work-items

# x0 is a pixel, x1 its window's maximum, x2 the window's width, x3 the image's, x4 the last place.
WINNER = formula(
    "winner",
    "int from_corner = k / (int)x2 * (int)x3 + k % (int)x2;",
    "y0 = place_if_extreme(x0, x1, from_corner, x4);",
)


@memoize
def _struct(image: Shape, window: Pair, sliding: Sliding) -> bytes:
    """A `Sliding` of windows.cl."""
    down, across = sliding.directions(image[2:], window)
    return ints(image[0] * image[1], *down, down.windows, *across, across.windows)


def _for_each_pixel(name: str, dx: Array, *args: Any) -> Array:
    device: Any = dx.device
    kernel = device.program(dx.dtype, "gpu/windows")[name]
    device.run(one_each(kernel, dx.size), dx, *args)
    return dx


class MaxPool2d(pooling.MaxPool2d):
    def forward(self, x: Array, *, window: Pair, stride: Pair, shape: Shape) -> tuple[Array, Array]:
        sliding = Sliding(stride)
        pooled = shape[:2] + sliding.counts(shape[2:], window)
        out = x.new(pooled)
        winners = x.new(pooled, dtypes.int32)
        windows = sliding.windows(x.contiguous(), window)
        one_each_window = (*windows.shape[:-2], 1, 1)
        maxima = out.reshape(one_each_window)
        fold(COPY, [maxima], [windows], MAXIMUM, -math.inf)
        last = (window[0] - 1) * shape[3] + window[1] - 1
        inputs: list[Any] = [windows, maxima, window[1], shape[3], last]
        fold(WINNER, [winners.reshape(one_each_window)], inputs, MINIMUM, last)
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
        plan = _struct(shape, window, Sliding(stride))
        return [_for_each_pixel("max_pool_backward", g.new(shape), g.contiguous(), winners, plan)]


class Conv2d(convolution.Conv2d):
    def is_depthwise(self, weight: Array, sliding: Sliding) -> bool:
        return False  # depthwise.cl is for SIMD lanes. Here such a convolution is a thin product

    def padded(self, x: Array, is_interleaved: bool, before: Pair = (), after: Pair = ()) -> Array:
        if not any(before + after):
            return x.contiguous()
        size = [sum(each) for each in zip(before, x.shape[2:], after)]
        out = x.new((*x.shape[:2], *size)).write(0)
        convolution.crop(out, before, x.shape[2:]).write(x)
        return out

    def weight_gradient(self, g: Array, x: Array, weight: Array, sliding: Sliding) -> Array:
        """One deep product, which the device splits."""
        x = self.padded(x, False, sliding.padding, sliding.padding)
        windows = sliding.windows(x, weight.shape[2:])
        grad = contract("bgchwij,bgohw->gocij", windows, sliding.grouped(g))
        return grad.reshape(weight.shape)

    def image_gradient(self, g: Array, size: Pair, weight: Array, sliding: Sliding) -> Array:
        channels = sliding.groups * weight.shape[1]
        shape = (g.shape[0], channels, *size)
        filters = weight.shape[0] // sliding.groups
        window = weight.shape[2:]
        ways = sliding.directions(size, window)
        windows_over_pixel = math.prod(ceil_div(way.reach + 1, way.stride) for way in ways)
        if weight.shape[1] > 1 or filters * windows_over_pixel > MOST_GATHERED:
            return self.gather(g, shape, sliding.grouped(weight, 0), sliding)
        args = (g.contiguous(), weight.contiguous(), channels, filters)
        plan = _struct(shape, window, sliding)
        return _for_each_pixel("depthwise_backward", g.new(shape), *args, plan)


class ConvTranspose2d(convolution.ConvTranspose2d, Conv2d):
    """The same three products, in other roles."""
