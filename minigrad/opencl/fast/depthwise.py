"""Convolutions in which a filter sees a single channel, as in MobileNet.

As a matrix product such a convolution has one row, and vectors along the image are often half
empty. So depthwise.cl gives each plane a lane instead. Where that does not suit the shapes, the
functions here return None. `how` is a `Sliding` of convolution.py.
"""

from typing import Any, NamedTuple

from ...core import Array, Shape
from ...core.elementwise import add
from ...core.layout import Layout, layout_of, memoize
from ...core.sums import reduce
from ..plans import axis, ceil_div, ints
from ..tiles import MOST_TAPS, ROOM


class Way(NamedTuple):
    """A `Way` of depthwise.cl."""

    size: int
    spacing: int
    first: int
    results: int
    stride: int
    taps: int
    dilation: int

    def reach(self, results: int) -> int:
        """How many pixels lie under the windows of so many results."""
        return (results - 1) * self.stride + (self.taps - 1) * self.dilation + 1


def _stack(x: Layout, batch: int, filters: int) -> bytes:
    """A `Stack` with a plane for each filter of each image. Two filters may share a channel."""
    planes = axis((batch, x.shape[1], filters // x.shape[1]), (*x.strides[:2], 0))
    return planes + axis(x.shape[2:], x.strides[2:])


@memoize
def _plan(device: Any, x: Layout, w: Layout, y: Layout, how: Any, is_flipped: bool) -> Any:
    """The kernels, the tasks, the bands in a plane and a `Plan`; or None."""
    (batch, filters, *_), width, ways = y.shape, device.width(x.dtype), []
    for size, results, k, s, p, d in zip(x.shape[2:], y.shape[2:], w.shape[2:], *how[:3]):
        spacing, first, stride = (s, p - d * (k - 1), 1) if is_flipped else (1, -p, s)
        ways.append(Way(size, spacing, first, results, stride, k, d))
    down, across = ways
    end = max(across.first + across.reach(across.results), across.size * across.spacing)
    pitch = end - min(across.first, 0)
    tallest = (ROOM // pitch - down.reach(1)) // down.stride + 1
    taps = down.taps * across.taps
    on_zeros = taps - taps / (down.spacing * across.spacing)  # for each result
    if tallest < 1 or not 1 < taps <= MOST_TAPS or on_zeros > 64 or batch * filters < width:
        return None
    bands = ceil_div(down.results, tallest)
    plan = ints(batch * filters, ceil_div(down.results, bands), pitch, is_flipped, *down, *across)
    plan += b"".join(_stack(each, batch, filters) for each in (x, w, y))
    kernels = device.program(x.dtype, "tile", "packing", "depthwise", defines="#define SIDES 1\n")
    return kernels, ceil_div(batch * filters, width) * bands, bands, plan


def slid(
    x: Array, weight: Array, bias: Array | None, size: Shape, how: Any, is_flipped: bool = False
) -> Array | None:
    """A plane of this `size` for each filter."""
    device: Any = x.device
    filters, (by_filter, _, *steps) = weight.shape[0], weight.strides
    w = layout_of(x.dtype, (1, filters, *weight.shape[2:]), (0, by_filter, *steps))
    y = layout_of(x.dtype, (x.shape[0], filters, *size))
    if not (planned := _plan(device, x.layout, w, y, how, is_flipped)):
        return None
    kernels, tasks, _, plan = planned
    out, bias = x.new(y.shape), bias and bias.contiguous()
    device.run_tasks(
        kernels["depthwise"], tasks, x.size + y.size, out, x, weight, bias, filters, plan
    )
    return out


def by_image(g: Array, size: Shape, weight: Array, how: Any) -> Array | None:
    """A convolution of g, spread out by the stride, with the windows turned around."""
    shares = slid(g, weight, None, size, how, is_flipped=True)
    if shares is None or g.shape[1] == how.groups:
        return shares
    return reduce(add, 0, how.split(shares), (2,))


def by_weight(g: Array, x: Array, weight: Array, how: Any) -> Array | None:
    device: Any = x.device
    w = layout_of(x.dtype, (*g.shape[:2], *weight.shape[2:]))  # the shares of one band
    if not (planned := _plan(device, x.layout, w, g.layout, how, False)):
        return None
    kernels, tasks, bands, plan = planned
    shares = x.new((bands * g.shape[0], *weight.shape))
    device.run_tasks(kernels["depthwise_weights"], tasks, x.size + g.size, shares, x, g, plan)
    return reduce(add, 0, shares, (0,))
