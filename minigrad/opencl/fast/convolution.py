"""Convolution over (batch, channel, height, width) images.

A convolution is a matrix product of the weights with every window of the image. The windows
overlap, so writing them all out (im2col) would take many times the image's memory. But they are
also just a strided view of the image, and the matmul kernel reads any strides.

The letters in the products are: b for the batch, g the group, c an input channel, o an output
channel, h and w the window's place in the image, and i and j a place in the window.
"""

import itertools
import math
from typing import Any, NamedTuple

from ...core import Array, Shape
from ...core.elementwise import add
from ...core.layout import Layout, memoize
from ...core.matmul import contract
from ...core.sums import reduce
from ..plans import axis, ints
from ..products import THIN
from . import Gradients, Path, depthwise
from .sliding import Direction, Pair, Sliding, scaled

SCRATCH = 1 << 17  # elements. So small a temporary is allowed whatever the size of the images
SHORT_ROW = 32  # pixels: two of the widest vectors. A longer row fills its lanes well enough
PIXELS_PER_OVERLAP = 4  # the more often a pixel is read, the longer the rows that repay a copy
LONG_RUN = 8  # neighbouring pixels that are worth adding as a vector

# The costs of the image's gradient, in multiply-adds. They were fitted to 500 shapes on a CPU.
PACKING_COST = 16  # of packing one number of g, which then serves every channel
PHASE_COST = 8  # of storing a pixel, for each phase that lies between it and its neighbour
SCATTER_COST = 64  # of adding one number of a window into the image


def _new(like: Array, shape: Shape, is_interleaved: bool) -> Array:
    """Room for a batch of images. If they are interleaved, the batch comes last in memory."""
    if is_interleaved:
        batch_last = like.new((*shape[1:], shape[0]))
        return batch_last.permute((3, 0, 1, 2))
    return like.new(shape)


def crop(x: Array, corner: Pair, size: Pair) -> Array:
    top, left = corner
    rows = slice(top, top + size[0])
    columns = slice(left, left + size[1])
    return x.index([rows, columns], 2)


@memoize
def _border(x: Layout, before: Pair, after: Pair) -> tuple[Shape, bytes]:
    """The padded shape, and a `Border` of windows.cl."""
    batch, channels, rows, columns = x.shape
    height = before[0] + rows + after[0]
    width = before[1] + columns + after[1]
    corner = before[0] * width + before[1]
    plan = ints(batch * channels, height * width, corner, width)
    plan += ints(rows, columns, *x.strides[2:])
    plan += axis(x.shape[:2], x.strides[:2])
    return (batch, channels, height, width), plan


class Phase(NamedTuple):
    """The pixels that are alike modulo the stride. Each field is a pair: down, and across."""

    pixels: tuple[slice, ...]
    taps: tuple[slice, ...]  # the weights that reach them
    corner: Pair  # the pixel of the padded g at which the first of each meet
    steps: Pair  # in g, from one of those weights to the next


@memoize
def _phases(
    size: Pair, g_size: Pair, window: Pair, sliding: Sliding
) -> tuple[Pair, Pair, list[Phase]]:
    """The padding that g needs before and after, and the phases."""
    befores = []
    afters = []
    phases: list[list[Any]] = []
    for way, g_pixels in zip(sliding.directions(size, window), g_size):
        first_read = (way.padding - way.reach) // way.stride
        last_read = (way.size - 1 + way.padding) // way.stride
        before = max(0, -first_read)
        befores.append(before)
        afters.append(max(0, last_read + 1 - g_pixels))
        firsts = range(min(way.size, way.stride))
        phases.append([_phase(way, y, before) for y in firsts])
    both_ways = [Phase(*zip(down, across)) for down, across in itertools.product(*phases)]
    return tuple(befores), tuple(afters), both_ways


def _phase(way: Direction, y: int, before: int) -> tuple[slice, slice, int, int]:
    """In one direction, the fields of the Phase that begins at pixel y."""
    size, taps, stride, padding, dilation = way
    first = 0
    while first < taps and (y + padding - first * dilation) % stride:
        first += 1
    apart = stride // math.gcd(stride, dilation)
    corner = before + (y + padding - first * dilation) // stride
    step = -apart * dilation // stride
    return slice(y, size, stride), slice(first, taps, apart), corner, step


class Conv2d(Path):
    def is_depthwise(self, weight: Array, sliding: Sliding) -> bool:
        if weight.shape[1] != 1:
            return False
        return weight.shape[0] <= THIN * sliding.groups

    def interleaves(self, result: Shape, weight: Array, sliding: Sliding) -> bool:
        """With a filter or two for a group, the lanes of a vector are neighbouring pixels. If rows
        are short, they had better be one pixel of several images. Windows that overlap repay that.
        """
        batch, filters, height, width = result
        if filters > THIN * sliding.groups or not 1 < self.device.lanes <= batch:
            return False
        overlap = math.prod(weight.shape[-2:]) / math.prod(sliding.stride)
        is_short = width <= min(PIXELS_PER_OVERLAP * overlap, SHORT_ROW)
        return is_short and height * width > 1

    def padded(self, x: Array, is_interleaved: bool, before: Pair = (), after: Pair = ()) -> Array:
        if is_interleaved:
            x = _new(x, x.shape, True).write(x)
        if not any(before + after):
            return x
        shape, plan = _border(x.layout, before, after)
        out = _new(x, shape, is_interleaved)
        if is_interleaved:
            out.write(0)
            crop(out, before, x.shape[2:]).write(x)
            return out
        kernel = self.device.program(x.dtype, "windows")["pad"]
        planes = shape[0] * shape[1]
        self.device.run_tasks(kernel, planes, out.size, out, x, plan)
        return out

    def forward(self, x: Array, weight: Array, bias: Array | None, **settings: Any) -> Array:
        sliding = Sliding(**settings)
        window = weight.shape[2:]
        counts = sliding.counts(x.shape[2:], window)
        if self.is_depthwise(weight, sliding):
            out = depthwise.convolve(x, weight, bias, counts, sliding)
            if out:
                return out
        shape = (x.shape[0], weight.shape[0], *counts)
        is_interleaved = self.interleaves(shape, weight, sliding)
        x = self.padded(x, is_interleaved, sliding.padding, sliding.padding)
        x = sliding.windows(x, window)
        out = _new(x, shape, is_interleaved)
        if bias:
            bias = sliding.grouped(bias.reshape((bias.size, 1, 1)), 0)
        weight = sliding.grouped(weight, 0)
        contract("bgchwij,gocij->bgohw", x, weight, bias, sliding.grouped(out))
        del x  # to make room for a copy
        return out.contiguous()

    def gradients(
        self,
        g: Array,
        needed: list[bool],
        x: Array,
        weight: Array,
        bias: Array | None,
        **settings: Any,
    ) -> Gradients:
        sliding = Sliding(**settings)
        dx = dweight = dbias = None
        if needed[1]:  # first, so that the padded x is gone before x's gradient is made
            dweight = self.weight_gradient(g, x, weight, sliding)
        if needed[0]:
            dx = self.image_gradient(g, x.shape[2:], weight, sliding)
        if needed[2]:
            dbias = reduce(add, 0, g, (0, 2, 3))
        return [dx, dweight, dbias]

    def weight_gradient(self, g: Array, x: Array, weight: Array, sliding: Sliding) -> Array:
        if self.is_depthwise(weight, sliding):
            grad = depthwise.weight_gradient(g, x, weight, sliding)
            if grad:
                return grad
        is_interleaved = self.interleaves(g.shape, weight, sliding)
        x = self.padded(x, is_interleaved, sliding.padding, sliding.padding)
        x = sliding.windows(x, weight.shape[2:])
        g = sliding.grouped(self.padded(g, is_interleaved))
        is_large = weight.size > math.prod(g.shape[1:])
        if is_large or is_interleaved or g.shape[0] == 1:
            grad = contract("bgchwij,bgohw->gocij", x, g)
        else:  # small weights make too few tasks for the cores, so each image is done apart
            grad = contract("bgchwij,bgohw->bgocij", x, g)
            grad = reduce(add, 0, grad, (0,))
        return grad.reshape(weight.shape)

    def image_gradient(self, g: Array, size: Pair, weight: Array, sliding: Sliding) -> Array:
        """Each pixel can gather its terms of the gradient, or each window can scatter them."""
        if self.is_depthwise(weight, sliding):
            grad = depthwise.image_gradient(g, size, weight, sliding)
            if grad:
                return grad
        shape = (g.shape[0], sliding.groups * weight.shape[1], *size)
        weight = sliding.grouped(weight, 0)
        if _should_scatter(g.shape, size, weight.shape, sliding.stride):
            grad = self.scatter(g, shape, weight, sliding)
        else:
            grad = self.gather(g, shape, weight, sliding)
        return grad.contiguous()

    def gather(self, g: Array, shape: Shape, weight: Array, sliding: Sliding) -> Array:
        """Pixel y gets weight k times pixel (y + padding - k dilation) / stride of g, if that is
        whole. So the pixels that are alike modulo the stride use the same few weights, and each
        such phase is a convolution of its own, over a view of g that runs backwards in the window.
        """
        before, after, phases = _phases(shape[2:], g.shape[2:], weight.shape[3:], sliding)
        is_interleaved = self.interleaves(g.shape, weight, sliding)
        g = sliding.grouped(self.padded(g, is_interleaved, before, after))
        out = _new(g, shape, is_interleaved)
        grouped = sliding.grouped(out)
        for phase in phases:
            pixels = grouped.index(phase.pixels, 3)
            taps = weight.index(phase.taps, 3)
            corner = g.index(phase.corner, 3)
            sizes = corner.shape + pixels.shape[3:] + taps.shape[3:]
            strides = g.strides + scaled(g.strides[3:], phase.steps)
            windows = corner.view(sizes, strides)
            contract("bgohwij,gocij->bgchw", windows, taps, out=pixels)
        return out

    def scatter(self, g: Array, shape: Shape, weight: Array, sliding: Sliding) -> Array:
        """A product gives the gradients of a few images' windows, which are added up (col2im)."""
        batch, channels, height, width = shape
        top, left = sliding.padding
        out = g.new((batch, channels, height + 2 * top, width + 2 * left))
        g = sliding.grouped(g)

        # The innermost loop goes along a row of windows, or a row of one, whichever is longer.
        # But windows that lie apart are added a number at a time.
        run = weight.shape[4] if sliding.dilation[1] == 1 else 1
        are_neighbours = sliding.stride[1] == 1
        if g.shape[4] > run and (are_neighbours or run < LONG_RUN):
            in_memory = loops = "bgcijhw"
        else:
            in_memory = "bghwcij"
            loops = "bgchwij"
        windows = sliding.windows(out, weight.shape[3:])
        windows = _reordered(windows, "bgchwij", loops)

        room = max(g.size, SCRATCH)
        images = max(1, room * batch // windows.size)
        for first in range(0, batch, images):
            some = [slice(first, first + images)]
            terms = contract(f"bgohw,gocij->{in_memory}", g.index(some), weight)
            terms = _reordered(terms, in_memory, loops)
            self.add_windows(windows.index(some), terms, out)
            del terms  # to make room for the next
        return crop(out, sliding.padding, shape[2:])

    def add_windows(self, windows: Array, terms: Array, images: Array) -> None:
        planes = math.prod(terms.shape[:3])
        pixels = math.prod(images.shape[2:])
        plan = ints(planes, pixels, *terms.shape[3:], *windows.strides[3:], *terms.strides[3:6])
        plan += axis(terms.shape[:3], terms.strides[:3])
        kernel = self.device.program(terms.dtype, "windows")["add_windows"]
        self.device.run_tasks(kernel, planes, terms.size, windows, terms, plan)


def _reordered(x: Array, letters: str, wanted: str) -> Array:
    return x.permute(list(map(letters.index, wanted)))


@memoize
def _should_scatter(g: Shape, size: Pair, weight: Shape, stride: Pair) -> bool:
    """Whether scattering costs less for a channel than gathering, and its terms fit in memory."""
    _, filters, channels, *window = weight
    pixels = math.prod(size)
    phases = math.prod(stride)
    taps = math.prod(window)
    terms = taps * math.prod(g[2:])

    products = filters * taps / phases  # for each pixel
    gathering = pixels * (products * (1 + PACKING_COST / channels) + PHASE_COST * phases)
    scattering = terms * (filters + SCATTER_COST)

    larger_array = g[0] * pixels * max(channels, filters // phases)  # of x and g, for one group
    room = 2 * max(larger_array, SCRATCH)
    return scattering < gathering and terms * channels <= room


class ConvTranspose2d(Conv2d):
    """The same three products, in other roles."""

    def accepts(self, x: Array, weight: Array, *, size: Pair, **settings: Any) -> bool:
        counts = Sliding(**settings).counts(size, weight.shape[2:])
        return counts == x.shape[2:]

    def forward(self, x: Array, weight: Array, size: Pair, **settings: Any) -> Array:  # type: ignore[override]
        return self.image_gradient(x, size, weight, Sliding(**settings))

    def gradients(  # type: ignore[override]
        self, g: Array, needed: list[bool], x: Array, weight: Array, size: Pair, **settings: Any
    ) -> Gradients:
        dx = dweight = None
        if needed[1]:
            dweight = self.weight_gradient(x, g, weight, Sliding(**settings))
        if needed[0]:
            dx = super().forward(g, weight, None, **settings)
        return [dx, dweight]
