"""Convolution and pooling over (batch, channel, height, width) images.

A convolution is a matrix product of the weights with every window of the image. The windows
overlap, so writing them all out would take many times the image's memory. But they are also just
a strided view of the image, and the matmul kernel reads any strides.
"""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, Any

from ..backend import dtypes
from ..backend.array import Array
from . import elementwise as ew
from .fused import Fused
from .joining import stack
from .matmul import contract, linear
from .reductions import fold
from .views import paste

if TYPE_CHECKING:
    from ..tensor import Tensor

Pair = tuple[int, ...]  # (down, across)
ALL = slice(None)


def _counts(size: Pair, window: Pair, stride: Pair) -> Pair:
    """How many windows fit, each way."""
    return tuple((n - k) // s + 1 for n, k, s in zip(size, window, stride))


def _spaced(start: Pair, count: Pair, stride: Pair = (1, 1)) -> tuple[slice, ...]:
    """The key for `count` pixels each way, `stride` apart."""
    return ALL, ALL, *(slice(a, a + (n - 1) * s + 1, s) for a, n, s in zip(start, count, stride))


def _padding(shape: tuple[int, ...], padding: Pair) -> dict[str, Any]:
    """The settings of `paste` that put an image in the middle of a larger one."""
    larger = (*shape[:2], *(n + 2 * p for n, p in zip(shape[2:], padding)))
    return {"pick": lambda whole: whole.index(_spaced(padding, shape[2:])), "shape": larger}


def _patches(x: Tensor, window: Pair, stride: Pair) -> Tensor:
    """Every window written out: (batch, channel, row, column, position in the window)."""
    count = _counts(x.shape[2:], window, stride)
    corners = [(i, j) for i in range(window[0]) for j in range(window[1])]
    return stack([x[_spaced(corner, count, stride)] for corner in corners], -1)


def _windows(x: Array, window: Pair, stride: Pair, padding: Pair = (0, 0)) -> Array:
    """Every window as a view: (batch, channel, row, column, row in window, column in window)."""
    if any(padding):
        x = paste.forward(0, x, **_padding(x.shape, padding))
    batch, channel, down, across = x.strides
    shape = (*x.shape[:2], *_counts(x.shape[2:], window, stride), *window)
    return x.view(shape, (batch, channel, down * stride[0], across * stride[1], down, across))


class Conv2d(Fused):
    inputs = ("x", "weight", "bias")

    def composite(
        self, x: Tensor, weight: Tensor, bias: Any, *, stride: Pair, padding: Pair
    ) -> Tensor:
        patches = _patches(padded(x, padding, 0), weight.shape[2:], stride)
        out = linear(patches.permute(0, 2, 3, 1, 4).flatten(3), weight.flatten(1), bias)
        return out.permute(0, 3, 1, 2).clone()

    def forward(self, x: Array, weight: Array, bias: Any, *, stride: Pair, padding: Pair) -> Any:
        windows = _windows(x, weight.shape[2:], stride, padding)
        return contract(
            "bchwij,ocij->bohw", windows, weight, bias and bias.reshape((bias.size, 1, 1))
        )

    def gradients(
        self, g: Array, needed: list[bool], x: Array, weight: Array, bias: Any, **how: Pair
    ) -> Any:
        return [
            self.by_image(g, x.shape[2:], weight, **how) if needed[0] else None,
            self.by_weight(g, x, weight, **how) if needed[1] else None,
            fold(ew.add, 0, g, (0, 2, 3)) if needed[2] else None,
        ]

    def by_image(self, g: Array, size: Pair, weight: Array, stride: Pair, padding: Pair) -> Array:
        """Another convolution: of g, spread out by the stride, with the weights turned around."""
        window = weight.shape[2:]
        lead = tuple(max(k - 1 - p, 0) for k, p in zip(window, padding))
        skip = tuple(max(p - k + 1, 0) for k, p in zip(window, padding))
        reach = tuple(n + k - 1 for n, k in zip(size, window))
        spread = g.new((*g.shape[:2], *(n + 2 * s for n, s in zip(reach, skip)))).write(0)
        spread.index(_spaced(lead, g.shape[2:], stride)).write(g)
        last = weight.index([ALL, ALL, window[0] - 1, window[1] - 1])
        turned = last.view(weight.shape, (*last.strides, -weight.strides[2], -weight.strides[3]))
        windows = _windows(spread.index(_spaced(skip, reach)), window, (1, 1))
        return contract("bohwij,ocij->bchw", windows, turned)

    def by_weight(self, g: Array, x: Array, weight: Array, stride: Pair, padding: Pair) -> Array:
        """Small weights give the cores too little to share, so then each image is done apart."""
        windows = _windows(x, weight.shape[2:], stride, padding)
        if weight.size > math.prod(g.shape[1:]):
            return contract("bchwij,bohw->ocij", windows, g)
        return fold(ew.add, 0, contract("bchwij,bohw->bocij", windows, g), (0,))


class MaxPool2d(Fused):
    inputs, workspace = ("x",), ("winners",)

    def composite(self, x: Tensor, *, window: Pair, stride: Pair) -> Tensor:
        return _patches(x, window, stride).max(-1).values

    def forward(self, x: Array, *, window: Pair, stride: Pair) -> Any:
        out = x.new((*x.shape[:2], *_counts(x.shape[2:], window, stride)))
        winners = out.new(dtype=dtypes.int32)
        self.run("max_pool", x, window, stride, out, winners, x.dense())
        return out, winners

    def gradients(self, g: Array, needed: list[bool], x: Array, winners: Array, **how: Pair) -> Any:
        dx = x.new()
        self.run("max_pool_backward", x, how["window"], how["stride"], dx, g.dense(), winners)
        return [dx]

    def run(self, name: str, x: Any, window: Pair, stride: Pair, *arrays: Array) -> None:
        planes, size = x.shape[0] * x.shape[1], x.shape[2:]
        plan = struct.pack("9i", planes, *size, *_counts(size, window, stride), *window, *stride)
        kernel = x.device.kernel("pooling", name, x.dtype)
        x.device.run(kernel, planes, 4 * x.size, *arrays, plan)


conv2d, max_pool2d = Conv2d("conv2d"), MaxPool2d("max_pool2d")


def padded(x: Tensor, padding: Pair, fill: float) -> Tensor:
    return paste(fill, x, **_padding(x.shape, padding)) if any(padding) else x
