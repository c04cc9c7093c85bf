"""Convolutions in which a filter sees a single channel, as in MobileNet.

As a matrix product such a convolution has one row, and vectors along the image are often half
empty. So depthwise.cl gives each plane a SIMD lane instead. Where that does not suit the shapes,
the functions here return None.
"""

from typing import Any, NamedTuple

from ...core import Array, Shape
from ...core.elementwise import add
from ...core.layout import Layout, layout_of, memoize
from ...core.sums import reduce
from ..plans import axis, ceil_div, ints
from ..tiles import MOST_TAPS, ROOM
from .sliding import Direction, Sliding

MOST_WASTED_TAPS = 64  # for each result. If more fall on zeros, the general way is faster


class Way(NamedTuple):
    """A `Way` of depthwise.cl: the image and the window, either down or across."""

    size: int
    spacing: int  # from one pixel to the next, with zeros between them
    first: int  # the pixel at which the first window starts
    results: int
    stride: int
    taps: int
    dilation: int

    def reach(self, results: int) -> int:
        """How many pixels lie under the windows of so many results."""
        last_start = (results - 1) * self.stride
        return last_start + (self.taps - 1) * self.dilation + 1


class Plan(NamedTuple):
    kernels: dict[str, Any]
    tasks: int
    bands: int  # of rows, into which each plane is cut
    struct: bytes  # a `Plan` of depthwise.cl


def _way(direction: Direction, results: int, is_flipped: bool) -> Way:
    size, taps, stride, padding, dilation = direction
    if is_flipped:  # the stride spreads out the pixels, and the window visits every place
        first = padding - direction.reach
        return Way(size, stride, first, results, 1, taps, dilation)
    return Way(size, 1, -padding, results, stride, taps, dilation)


def _stack(x: Layout, batch: int, filters: int) -> bytes:
    """A `Stack` with a plane for each filter of each image. Two filters may share a channel."""
    channels = x.shape[1]
    planes = axis((batch, channels, filters // channels), (*x.strides[:2], 0))
    pixels = axis(x.shape[2:], x.strides[2:])
    return planes + pixels


@memoize
def _plan(
    device: Any, x: Layout, weight: Layout, y: Layout, sliding: Sliding, is_flipped: bool
) -> Plan | None:
    batch, filters, rows, columns = y.shape
    planes = batch * filters
    lanes = device.width(x.dtype)
    vertical, horizontal = sliding.directions(x.shape[2:], weight.shape[2:])
    down = _way(vertical, rows, is_flipped)
    across = _way(horizontal, columns, is_flipped)

    # A band of rows is packed with its padding, and must fit in ROOM.
    left = min(across.first, 0)
    right = max(across.first + across.reach(columns), across.size * across.spacing)
    pitch = right - left
    tallest = (ROOM // pitch - down.reach(1)) // down.stride + 1
    if tallest < 1 or planes < lanes:
        return None
    taps = down.taps * across.taps
    wasted_taps = taps - taps / (down.spacing * across.spacing)
    if not 1 < taps <= MOST_TAPS or wasted_taps > MOST_WASTED_TAPS:
        return None

    bands = ceil_div(rows, tallest)
    struct = ints(planes, ceil_div(rows, bands), pitch, is_flipped, *down, *across)
    for each in x, weight, y:
        struct += _stack(each, batch, filters)
    kernels = device.program(x.dtype, "tile", "packing", "depthwise", defines="#define SIDES 1\n")
    tasks = ceil_div(planes, lanes) * bands
    return Plan(kernels, tasks, bands, struct)


def convolve(
    x: Array,
    weight: Array,
    bias: Array | None,
    size: Shape,
    sliding: Sliding,
    is_flipped: bool = False,
) -> Array | None:
    """A plane of this `size` for each filter."""
    device: Any = x.device
    filters, _, rows, columns = weight.shape
    filter_step, _, row_step, column_step = weight.strides
    as_image = layout_of(
        x.dtype, (1, filters, rows, columns), (0, filter_step, row_step, column_step)
    )
    y = layout_of(x.dtype, (x.shape[0], filters, *size))
    plan = _plan(device, x.layout, as_image, y, sliding, is_flipped)
    if plan is None:
        return None
    out = x.new(y.shape)
    if bias:
        bias = bias.contiguous()
    kernel = plan.kernels["depthwise"]
    work = x.size + y.size
    device.run_tasks(kernel, plan.tasks, work, out, x, weight, bias, filters, plan.struct)
    return out


def image_gradient(g: Array, size: Shape, weight: Array, sliding: Sliding) -> Array | None:
    """A convolution of g, spread out by the stride, with the windows flipped."""
    by_filter = convolve(g, weight, None, size, sliding, is_flipped=True)
    if by_filter is None or g.shape[1] == sliding.groups:
        return by_filter
    return reduce(add, 0, sliding.grouped(by_filter), (2,))


def weight_gradient(g: Array, x: Array, weight: Array, sliding: Sliding) -> Array | None:
    """Each band of each image gives a partial sum."""
    device: Any = x.device
    one_band = layout_of(x.dtype, g.shape[:2] + weight.shape[2:])
    plan = _plan(device, x.layout, one_band, g.layout, sliding, False)
    if plan is None:
        return None
    partial_sums = x.new((plan.bands * g.shape[0], *weight.shape))
    kernel = plan.kernels["depthwise_weights"]
    work = x.size + g.size
    device.run_tasks(kernel, plan.tasks, work, partial_sums, x, g, plan.struct)
    return reduce(add, 0, partial_sums, (0,))
