"""Convolution and pooling over (batch, channel, height, width) images.

A convolution is a matrix product of the weights with every window of the image. The windows
overlap, so writing them all out would take many times the image's memory. But they are also just
a strided view of the image, and the matmul kernel reads any strides.
"""

from __future__ import annotations

import math
import struct
from typing import Any

from ...core import Array, add, contract, dtypes, fold
from . import Path

Pair = tuple[int, ...]  # (down, across)
ALL = slice(None)


def _split(x: Array, dim: int, groups: int) -> Array:
    """A view in which the channels along `dim` are (group, channel in the group)."""
    return x.reshape((*x.shape[:dim], groups, x.shape[dim] // groups, *x.shape[dim + 1 :]))


def _placed(x: Array, size: Pair, start: Pair, stride: Pair = (1, 1)) -> Array:
    """Images of zeros, with the pixels of `x` laid out in them, `stride` apart."""
    out = x.new((*x.shape[:2], *size)).write(0)
    spots = [slice(a, a + (n - 1) * s + 1, s) for a, n, s in zip(start, x.shape[2:], stride)]
    out.index([ALL, ALL, *spots]).write(x)
    return out


def _windows(
    x: Array, window: Pair, stride: Pair, padding: Pair, dilation: Pair, groups: int
) -> Array:
    """Every window as a view: (batch, group, channel, row, column, and the same in the window)."""
    if any(padding):
        x = _placed(x, tuple(n + 2 * p for n, p in zip(x.shape[2:], padding)), padding)
    sizes = zip(x.shape[2:], window, stride, dilation)
    counts = [(n - 1 - d * (k - 1)) // s + 1 for n, k, s, d in sizes]
    x = _split(x, 1, groups)
    steps = [step * s for spacing in (stride, dilation) for step, s in zip(x.strides[3:], spacing)]
    return x.view((*x.shape[:3], *counts, *window), (*x.strides[:3], *steps))


def _merged(x: Array, dim: int) -> Array:
    """The reverse of `_split`."""
    return x.reshape((*x.shape[:dim], x.shape[dim] * x.shape[dim + 1], *x.shape[dim + 2 :]))


class Conv2d(Path):
    def forward(self, x: Array, weight: Array, bias: Array | None, **how: Any) -> Array:
        windows, groups = _windows(x, weight.shape[2:], **how), how["groups"]
        bias = bias and bias.reshape((groups, bias.size // groups, 1, 1))
        return _merged(
            contract("bgchwij,gocij->bgohw", windows, _split(weight, 0, groups), bias), 1
        )

    def gradients(
        self, g: Array, needed: list[bool], x: Array, weight: Array, bias: Array, **how: Any
    ) -> list[Array | None]:
        return [
            self.by_image(g, x.shape[2:], weight, **how) if needed[0] else None,
            self.by_weight(g, x, weight, **how) if needed[1] else None,
            fold(add, 0, g, (0, 2, 3)) if needed[2] else None,
        ]

    def by_image(
        self, g: Array, size: Pair, weight: Array, stride: Pair, padding: Pair, dilation: Pair,
        groups: int,
    ) -> Array:  # fmt: skip
        """Another convolution: of g, spread out by the stride, with the weights turned around."""
        window = weight.shape[2:]
        reach = [d * (k - 1) for k, d in zip(window, dilation)]
        lead = tuple(max(r - p, 0) for r, p in zip(reach, padding))
        skip = tuple(max(p - r, 0) for r, p in zip(reach, padding))
        spread = _placed(
            g, tuple(n + r + 2 * s for n, r, s in zip(size, reach, skip)), lead, stride
        )
        spread = spread.index([ALL, ALL, *(slice(s, -s or None) for s in skip)])
        turned = weight.index([ALL, ALL, slice(None, None, -1), slice(None, None, -1)])
        windows = _windows(spread, window, (1, 1), (0, 0), dilation, groups)
        return _merged(contract("bgohwij,gocij->bgchw", windows, _split(turned, 0, groups)), 1)

    def by_weight(self, g: Array, x: Array, weight: Array, **how: Any) -> Array:
        """Small weights give the cores too little to share, so then each image is done apart."""
        windows, g = _windows(x, weight.shape[2:], **how), _split(g, 1, how["groups"])
        if weight.size > math.prod(g.shape[1:]):
            return _merged(contract("bgchwij,bgohw->gocij", windows, g), 0)
        return _merged(fold(add, 0, contract("bgchwij,bgohw->bgocij", windows, g), (0,)), 0)


class MaxPool2d(Path):
    file = "pooling"

    def forward(self, x: Array, *, window: Pair, stride: Pair) -> tuple[Array, Array]:
        counts = [(n - k) // s + 1 for n, k, s in zip(x.shape[2:], window, stride)]
        out = x.new((*x.shape[:2], *counts))
        winners = out.new(dtype=dtypes.int32)
        self.pool("max_pool", x, out, window, stride, out, winners, x)
        return out, winners

    def gradients(
        self, g: Array, needed: list[bool], x: Array, winners: Array, *, window: Pair, stride: Pair
    ) -> list[Array | None]:
        dx = x.new()
        self.pool("max_pool_backward", x, g, window, stride, dx, g, winners)
        return [dx]

    def pool(self, name: str, x: Array, y: Array, window: Pair, stride: Pair, *args: Array) -> None:
        planes = x.shape[0] * x.shape[1]
        plan = struct.pack("9i", planes, *x.shape[2:], *y.shape[2:], *window, *stride)
        self.run(name, planes, 4 * x.size, args[0], *args[1:], plan)
