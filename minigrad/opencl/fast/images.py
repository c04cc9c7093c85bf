"""Convolution and pooling over (batch, channel, height, width) images.

A convolution is a matrix product of the weights with every window of the image. The windows
overlap, so writing them all out would take many times the image's memory. But they are also just
a strided view of the image, and the matmul kernel reads any strides.
"""

import itertools
import math
from typing import Any

from ...core import Array, add, contract, dtypes, fold
from ..plans import ints
from . import Path

Pair = tuple[int, ...]  # (down, across)
ALL = slice(None)


def _split(x: Array, dim: int, groups: int) -> Array:
    """A view in which the channels along `dim` are (group, channel in the group)."""
    return x.reshape((*x.shape[:dim], groups, x.shape[dim] // groups, *x.shape[dim + 1 :]))


def _padded(x: Array, before: Pair, after: Pair) -> Array:
    if not any(before + after):
        return x
    out = x.new((*x.shape[:2], *map(sum, zip(before, x.shape[2:], after)))).write(0)
    out.index([ALL, ALL, *(slice(a, a + n) for a, n in zip(before, x.shape[2:]))]).write(x)
    return out


def _counts(size: Pair, window: Pair, stride: Pair, padding: Pair, dilation: Pair) -> Pair:
    """How many windows fit, down and across."""
    ways = zip(size, window, stride, padding, dilation)
    return tuple((n + 2 * p - 1 - d * (k - 1)) // s + 1 for n, k, s, p, d in ways)


def _windows(
    x: Array, window: Pair, stride: Pair, padding: Pair, dilation: Pair, groups: int
) -> Array:
    """Every window as a view: (batch, group, channel, row, column, and the same in the window)."""
    x = _padded(x, padding, padding)
    counts = _counts(x.shape[2:], window, stride, (0, 0), dilation)
    x = _split(x, 1, groups)
    steps = [step * s for spacing in (stride, dilation) for step, s in zip(x.strides[3:], spacing)]
    return x.view((*x.shape[:3], *counts, *window), (*x.strides[:3], *steps))


def _merged(x: Array, dim: int) -> Array:
    """The reverse of `_split`."""
    return x.reshape((*x.shape[:dim], x.shape[dim] * x.shape[dim + 1], *x.shape[dim + 2 :]))


def _taps(y: int, size: int, stride: int, padding: int, dilation: int) -> tuple[slice, int, int]:
    """The weights that reach pixel y, the pixel of g that the first meets, and the step from it."""
    apart = stride // math.gcd(stride, dilation)
    first = next((k for k in range(size) if (y + padding - k * dilation) % stride == 0), size)
    start = (y + padding - first * dilation) // stride
    return slice(first, size, apart), start, -apart * dilation // stride


class Conv2d(Path):
    def forward(self, x: Array, weight: Array, bias: Array | None, **how: Any) -> Array:
        windows, groups = _windows(x, weight.shape[2:], **how), how["groups"]
        bias = bias and bias.reshape((groups, bias.size // groups, 1, 1))
        filters = _split(weight, 0, groups)
        return _merged(contract("bgchwij,gocij->bgohw", windows, filters, bias), 1)

    def gradients(self, g: Array, needed: list[bool], *saved: Array, **how: Any) -> Any:
        x, weight, _ = saved
        # The weights go first, so that the padded x is gone before x's gradient is made.
        by_weight = self.by_weight(g, x, weight, **how) if needed[1] else None
        by_x = self.by_image(g, x.shape[2:], weight, **how) if needed[0] else None
        return by_x, by_weight, fold(add, 0, g, (0, 2, 3)) if needed[2] else None

    def by_image(
        self, g: Array, size: Pair, weight: Array, stride: Pair, padding: Pair, dilation: Pair,
        groups: int,
    ) -> Array:  # fmt: skip
        """Pixel y gets weight k times pixel (y + padding - k dilation) / stride of g, if that is
        whole. So the pixels that are alike modulo the stride use the same few weights, and each
        such phase is a convolution of its own, over a view of g that runs backwards in the window.
        """
        ways = list(zip(size, g.shape[2:], weight.shape[2:], stride, padding, dilation))
        before = tuple(max(0, -((p - d * (k - 1)) // s)) for _, _, k, s, p, d in ways)
        after = tuple(max(0, (n - 1 + p) // s + 1 - m) for n, m, _, s, p, _ in ways)
        g, weight = _split(_padded(g, before, after), 1, groups), _split(weight, 0, groups)
        out = g.new((g.shape[0], groups, weight.shape[2], *size))
        for phase in itertools.product(*(range(min(n, s)) for n, s in zip(size, stride))):
            pixels = out.index([ALL] * 3 + [slice(y, None, s) for y, s in zip(phase, stride)])
            taps, starts, steps = zip(*(_taps(y, *way[2:]) for y, way in zip(phase, ways)))
            few = weight.index([ALL] * 3 + list(taps))
            corner = g.index([ALL] * 3 + [a + b for a, b in zip(starts, before)])
            strides = (*g.strides, *(step * s for step, s in zip(steps, g.strides[3:])))
            windows = corner.view((*corner.shape, *pixels.shape[3:], *few.shape[3:]), strides)
            contract("bgohwij,gocij->bgchw", windows, few, out=pixels)
        return _merged(out, 1)

    def by_weight(self, g: Array, x: Array, weight: Array, **how: Any) -> Array:
        """Small weights give the cores too little to share, so then each image is done apart."""
        windows, g = _windows(x, weight.shape[2:], **how), _split(g, 1, how["groups"])
        if weight.size > math.prod(g.shape[1:]):
            return _merged(contract("bgchwij,bgohw->gocij", windows, g), 0)
        return _merged(fold(add, 0, contract("bgchwij,bgohw->bgocij", windows, g), (0,)), 0)


class ConvTranspose2d(Conv2d):
    """The same three products, in other roles."""

    def accepts(self, *values: Array, size: Pair, groups: int, **how: Pair) -> bool:
        x, weight = values
        return _counts(size, weight.shape[2:], **how) == x.shape[2:]

    def forward(self, x: Array, weight: Array, **how: Any) -> Array:  # type: ignore[override]
        return self.by_image(x, weight=weight, **how)

    def gradients(self, g: Array, needed: list[bool], *saved: Array, **how: Any) -> Any:
        (x, weight), _ = saved, how.pop("size")
        by_weight = self.by_weight(x, g, weight, **how) if needed[1] else None
        return super().forward(g, weight, None, **how) if needed[0] else None, by_weight


class MaxPool2d(Path):
    files = ("pooling",)

    def accepts(self, x: Array, *, window: Pair, shape: Pair, **_: Any) -> bool:
        return window[0] * shape[3] < 1 << 24  # a float holds the winner's place

    def forward(self, x: Array, *, window: Pair, stride: Pair, shape: Pair) -> tuple[Array, Array]:
        counts = _counts(shape[2:], window, stride, (0, 0), (1, 1))
        out, winners = (x.new((*shape[:2], *counts), dtype) for dtype in (x.dtype, dtypes.int32))
        self.pool("max_pool", out, winners, x, out, window, stride, shape)
        return out, winners

    def gradients(self, g: Array, needed: list[bool], winners: Array, **how: Pair) -> list[Array]:
        self.pool("max_pool_backward", dx := g.new(how["shape"]), g, winners, g, *how.values())
        return [dx]

    def pool(self, name: str, *args: Any) -> None:
        *arrays, small, window, stride, (batch, channels, *size) = args
        plan = ints(batch * channels, *size, *small.shape[2:], *window, *stride)
        self.run(name, batch * channels, 16 * small.size, *arrays, plan)
