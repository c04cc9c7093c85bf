"""Convolution over (batch, channel, height, width) images.

A convolution is a matrix product of the weights with every window of the image. The windows
overlap, so writing them all out would take many times the image's memory. But they are also just
a strided view of the image, and the matmul kernel reads any strides.

For small images, working out those strides takes longer than the product. So it is memoized.
"""

import itertools
import math
from operator import mul
from typing import Any, NamedTuple

from ...core import Array, Shape
from ...core.elementwise import add
from ...core.layout import Layout, memoize
from ...core.matmul import contract
from ...core.sums import reduce
from ..plans import Strided, axis, ints
from ..products import THIN
from . import Path, depthwise

Pair = tuple[int, ...]  # (down, across)
SCRATCH = 1 << 17  # elements that are too few to count


class Sliding(NamedTuple):
    """How a window moves over an image."""

    stride: Pair
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)
    groups: int = 1

    @memoize
    def counts(self, size: Pair, window: Pair) -> Pair:
        """How many windows fit, down and across."""
        ways = zip(size, window, self.stride, self.padding, self.dilation)
        return tuple((n + 2 * p - 1 - d * (k - 1)) // s + 1 for n, k, s, p, d in ways)

    def split(self, x: Array, dim: int = 1) -> Array:
        """A view in which the channels along `dim` are (group, channel in the group)."""
        return x.view(*_split(x.layout, dim, self.groups))

    def windows(self, padded: Array, window: Pair) -> Array:
        """A view of them all: (batch, group, channel, row, column, and the same in the window)."""
        return padded.view(*_windows(padded.layout, window, self))


@memoize
def _split(x: Layout, dim: int, groups: int) -> Strided:
    n, step = x.shape[dim] // groups, x.strides[dim]
    shape = *x.shape[:dim], groups, n, *x.shape[dim + 1 :]
    return shape, (*x.strides[:dim], n * step, step, *x.strides[dim + 1 :])


@memoize
def _windows(x: Layout, window: Pair, how: Sliding) -> Strided:
    counts = how._replace(padding=(0, 0)).counts(x.shape[2:], window)
    (shape, strides), steps = _split(x, 1, how.groups), how.stride + how.dilation
    return (*shape[:3], *counts, *window), (*strides[:3], *map(mul, 2 * x.strides[2:], steps))


def _new(like: Array, shape: Shape, is_interleaved: bool) -> Array:
    """Room for a batch of images. If they are interleaved, the batch comes last in memory."""
    if is_interleaved:
        return like.new((*shape[1:], shape[0])).permute((3, 0, 1, 2))
    return like.new(shape)


def _inside(x: Array, corner: Pair, size: Pair) -> Array:
    return x.index([slice(a, a + n) for a, n in zip(corner, size)], 2)


def _padded(x: Array, is_interleaved: bool, before: Pair = (), after: Pair = ()) -> Array:
    x = _new(x, x.shape, True).write(x) if is_interleaved else x
    if not any(before + after):
        return x
    shape, plan = _border(x.layout, before, after)
    out = _new(x, shape, is_interleaved)
    if is_interleaved:
        _inside(out.write(0), before, x.shape[2:]).write(x)
        return out
    device: Any = x.device
    kernel = device.program(x.dtype, "windows")["pad"]
    device.run_tasks(kernel, shape[0] * shape[1], out.size, out, x, plan)
    return out


@memoize
def _border(x: Layout, before: Pair, after: Pair) -> tuple[Shape, bytes]:
    """The padded shape, and a `Border` of windows.cl."""
    height, width = map(sum, zip(before, x.shape[2:], after))
    planes, corner = x.shape[0] * x.shape[1], before[0] * width + before[1]
    plan = ints(planes, height * width, corner, width, *x.shape[2:], *x.strides[2:])
    return (*x.shape[:2], height, width), plan + axis(x.shape[:2], x.strides[:2])


def _taps(y: int, size: int, stride: int, padding: int, dilation: int) -> tuple[slice, int, int]:
    """The weights that reach pixel y, the pixel of g that the first meets, and the step from it."""
    apart = stride // math.gcd(stride, dilation)
    first = next((k for k in range(size) if (y + padding - k * dilation) % stride == 0), size)
    start = (y + padding - first * dilation) // stride
    return slice(first, size, apart), start, -apart * dilation // stride


@memoize
def _phases(size: Pair, g_size: Pair, window: Pair, how: Sliding) -> tuple[Pair, Pair, list[Any]]:
    """The padding that g needs before and after. And for each phase: its pixels, its weights, the
    pixel of the padded g that the first of each meet, and the steps from there."""
    ways = list(zip(size, g_size, window, *how[:3]))
    before = tuple(max(0, -((p - d * (k - 1)) // s)) for _, _, k, s, p, d in ways)
    after = tuple(max(0, (n - 1 + p) // s + 1 - m) for n, m, _, s, p, _ in ways)
    phases = []
    for first in itertools.product(*map(range, map(min, size, how.stride))):
        taps, starts, steps = zip(*(_taps(y, *way[2:]) for y, way in zip(first, ways)))
        corner = [a + b for a, b in zip(starts, before)]
        phases.append(([*map(slice, first, size, how.stride)], taps, corner, steps))
    return before, after, phases


class Conv2d(Path):
    def is_depthwise(self, weight: Array, how: Sliding) -> bool:
        filters, channels = weight.shape[0] // how.groups, weight.shape[1]
        return channels == 1 and filters <= THIN and not self.device.gpu_style

    def interleaves(self, result: Shape, weight: Array, how: Sliding) -> bool:
        """With a filter or two for a group, the lanes of a vector are neighbouring pixels. If rows
        are short, they had better be one pixel of several images. Windows that overlap repay that.
        """
        batch, filters, height, width = result
        overlap = math.prod(weight.shape[-2:]) / math.prod(how.stride)
        is_short = width <= min(4 * overlap, 32) and height * width > 1
        return is_short and filters <= THIN * how.groups and 1 < self.device.lanes <= batch

    def forward(self, x: Array, weight: Array, bias: Array | None, **settings: Any) -> Array:
        how, window = Sliding(**settings), weight.shape[2:]
        shape = x.shape[0], weight.shape[0], *how.counts(x.shape[2:], window)
        if y := self.is_depthwise(weight, how) and depthwise.slid(x, weight, bias, shape[2:], how):
            return y
        is_interleaved = self.interleaves(shape, weight, how)
        x = _padded(x, is_interleaved, how.padding, how.padding)
        x, out = how.windows(x, window), _new(x, shape, is_interleaved)
        bias = bias and how.split(bias.reshape((bias.size, 1, 1)), 0)
        contract("bgchwij,gocij->bgohw", x, how.split(weight, 0), bias, how.split(out))
        del x  # to make room for a copy
        return out.contiguous()

    def gradients(self, g: Array, needed: list[bool], *saved: Array, **settings: Any) -> Any:
        (x, weight, _), how = saved, Sliding(**settings)
        # The weights go first, so that the padded x is gone before x's gradient is made.
        by_weight = self.by_weight(g, x, weight, how) if needed[1] else None
        by_x = self.by_image(g, x.shape[2:], weight, how) if needed[0] else None
        return by_x, by_weight, reduce(add, 0, g, (0, 2, 3)) if needed[2] else None

    def by_weight(self, g: Array, x: Array, weight: Array, how: Sliding) -> Array:
        """Small weights give the cores too little to share, so then each image is done apart."""
        if grad := self.is_depthwise(weight, how) and depthwise.by_weight(g, x, weight, how):
            return grad
        is_interleaved = self.interleaves(g.shape, weight, how)
        x = how.windows(_padded(x, is_interleaved, how.padding, how.padding), weight.shape[2:])
        g = how.split(_padded(g, is_interleaved))
        if is_interleaved or g.shape[0] == 1 or weight.size > math.prod(g.shape[1:]):
            return contract("bgchwij,bgohw->gocij", x, g).reshape(weight.shape)
        return reduce(add, 0, contract("bgchwij,bgohw->bgocij", x, g), (0,)).reshape(weight.shape)

    def by_image(self, g: Array, size: Pair, weight: Array, how: Sliding) -> Array:
        """Each pixel can fetch its shares of the gradient, or each window can hand them out.

        The costs are multiply-adds for a channel, with constants fitted to 500 shapes on a CPU.
        """
        if grad := self.is_depthwise(weight, how) and depthwise.by_image(g, size, weight, how):
            return grad
        filters, channels = weight.shape[0] // how.groups, weight.shape[1]
        pixels, phases, taps = math.prod(size), math.prod(how.stride), math.prod(weight.shape[2:])
        shares = taps * math.prod(g.shape[2:])
        fetching = pixels * (filters * taps / phases * (1 + 16 / channels) + 8 * phases)
        room = max(g.shape[0] * pixels * max(channels, filters // phases), SCRATCH)  # for a group
        hands_out = shares * (filters + 64) < fetching and shares * channels <= 2 * room
        way = self.handed_out if hands_out else self.fetched
        return way(
            g, (g.shape[0], how.groups * channels, *size), how.split(weight, 0), how
        ).contiguous()

    def fetched(self, g: Array, shape: Shape, weight: Array, how: Sliding) -> Array:
        """Pixel y gets weight k times pixel (y + padding - k dilation) / stride of g, if that is
        whole. So the pixels that are alike modulo the stride use the same few weights, and each
        such phase is a convolution of its own, over a view of g that runs backwards in the window.
        """
        before, after, phases = _phases(shape[2:], g.shape[2:], weight.shape[3:], how)
        is_interleaved = self.interleaves(g.shape, weight, how)
        g = how.split(_padded(g, is_interleaved, before, after))
        grouped = how.split(out := _new(g, shape, is_interleaved))
        for part, taps, first, steps in phases:
            pixels, few, corner = grouped.index(part, 3), weight.index(taps, 3), g.index(first, 3)
            strides = (*g.strides, *map(mul, steps, g.strides[3:]))
            windows = corner.view((*corner.shape, *pixels.shape[3:], *few.shape[3:]), strides)
            contract("bgohwij,gocij->bgchw", windows, few, out=pixels)
        return out

    def handed_out(self, g: Array, shape: Shape, weight: Array, how: Sliding) -> Array:
        """A product gives the gradients of a few images' windows, and windows.cl adds them up."""
        out = g.new((*shape[:2], *(n + 2 * p for n, p in zip(shape[2:], how.padding))))
        windows, g = how.windows(out, weight.shape[3:]), how.split(g)
        # The innermost loop goes along a row of windows, or a row of one, whichever is longer.
        # Windows that lie apart are added a number at a time, so then 8 neighbours do better.
        run = weight.shape[4] if how.dilation[1] == 1 else 1
        by_windows = g.shape[4] > run and (how.stride[1] == 1 or run < 8)
        layout, loops = ("bgcijhw", "bgcijhw") if by_windows else ("bghwcij", "bgchwij")
        windows = windows.permute([*map("bgchwij".index, loops)])
        images = max(1, max(g.size, SCRATCH) * shape[0] // windows.size)
        for some in ([slice(b, b + images)] for b in range(0, shape[0], images)):
            shares = contract(f"bgohw,gocij->{layout}", g.index(some), weight)
            self.add_windows(windows.index(some), shares.permute([*map(layout.index, loops)]), out)
            del shares  # to make room for the next
        return _inside(out, how.padding, shape[2:])

    def add_windows(self, windows: Array, shares: Array, images: Array) -> None:
        planes, pixels = math.prod(shares.shape[:3]), math.prod(images.shape[2:])
        plan = ints(planes, pixels, *shares.shape[3:], *windows.strides[3:], *shares.strides[3:6])
        plan += axis(shares.shape[:3], shares.strides[:3])
        kernel = self.device.program(shares.dtype, "windows")["add_windows"]
        self.device.run_tasks(kernel, planes, shares.size, windows, shares, plan)


class ConvTranspose2d(Conv2d):
    """The same three products, in other roles."""

    def accepts(self, x: Array, weight: Array, *, size: Pair, **settings: Any) -> bool:
        return Sliding(**settings).counts(size, weight.shape[2:]) == x.shape[2:]

    def forward(self, x: Array, weight: Array, size: Pair, **settings: Any) -> Array:  # type: ignore[override]
        return self.by_image(x, size, weight, Sliding(**settings))

    def gradients(self, g: Array, needed: list[bool], *saved: Array, **settings: Any) -> Any:
        (x, weight), _ = saved, settings.pop("size")
        by_weight = self.by_weight(x, g, weight, Sliding(**settings)) if needed[1] else None
        return super().forward(g, weight, None, **settings) if needed[0] else None, by_weight
