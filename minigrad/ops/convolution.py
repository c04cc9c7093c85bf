"""Convolution and pooling over (batch, channel, height, width) images.

Take one position in the window, and see which pixel it covers as the window slides: those pixels
are a strided view of the image. Pooling and convolution combine these views, one for each position.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

from ..core import Operation, Tensor, backward, from_array
from ..core.aliasing import paste
from .creation import positions
from .fused import Fused
from .joining import stack

Pair = tuple[int, ...]  # (down, across)
ALL = slice(None)


def _spaced(start: Pair, count: Pair, stride: Pair) -> tuple[slice, ...]:
    """The key for `count` pixels each way, `stride` apart."""
    return ALL, ALL, *(slice(a, a + (n - 1) * s + 1, s) for a, n, s in zip(start, count, stride))


def padded(x: Tensor, padding: Pair, fill: float, stride: Pair = (1, 1)) -> Tensor:
    """The image with `fill` around it and, with a `stride`, between its pixels."""
    size = [(n - 1) * s + 1 + 2 * p for n, s, p in zip(x.shape[2:], stride, padding)]
    shape, key = (*x.shape[:2], *size), _spaced(padding, x.shape[2:], stride)
    return x if shape == x.shape else paste(fill, x, pick=lambda a: a.index(key), shape=shape)


def taps(x: Tensor, window: Pair, stride: Pair, dilation: Pair = (1, 1)) -> list[Tensor]:
    """One view for each position in the window, counting along its rows."""
    reach = [range(0, k * d, d) for k, d in zip(window, dilation)]
    count = tuple((n - 1 - r[-1]) // s + 1 for n, r, s in zip(x.shape[2:], reach, stride))
    return [x[_spaced(corner, count, stride)] for corner in product(*reach)]


class Conv2d(Fused):
    inputs = ("x", "weight", "bias")

    def composite(
        self, x: Tensor, weight: Tensor, bias: Tensor | None, *, stride: Pair, padding: Pair,
        dilation: Pair, groups: int,
    ) -> Tensor:  # fmt: skip
        views = taps(padded(x, padding, 0), weight.shape[2:], stride, dilation)
        (batch, _, height, width), (filters, channels) = views[0].shape, weight.shape[:2]
        matrices = weight.reshape(groups, filters // groups, channels, len(views)).unbind(-1)
        total = x.new_zeros(()) if bias is None else bias.reshape(groups, filters // groups, 1)
        for matrix, pixels in zip(matrices, views):
            total = total + matrix @ pixels.reshape(batch, groups, channels, height * width)
        return total.view(batch, filters, height, width)


class ConvTranspose2d(Fused):
    """The gradient of Conv2d for an image of `size`: spread out, with the filters turned around."""

    inputs = ("x", "weight")

    def composite(
        self, x: Tensor, weight: Tensor, *, size: Pair, stride: Pair, padding: Pair, dilation: Pair,
        groups: int,
    ) -> Tensor:  # fmt: skip
        turned = weight.flip(2, 3).unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1)
        ways = zip(weight.shape[2:], stride, dilation)
        margin = tuple(d * (k - 1) + max(s, d) for k, s, d in ways)
        out = conv2d(
            padded(x, margin, 0, stride), turned, None, stride=(1, 1), padding=(0, 0),
            dilation=dilation, groups=groups,
        )  # fmt: skip
        start = tuple(p + max(s, d) for p, s, d in zip(padding, stride, dilation))
        return out[_spaced(start, size, (1, 1))].clone()


class MaxPool2d(Fused):
    inputs = ("x",)

    def composite(self, x: Tensor, *, window: Pair, stride: Pair, shape: Pair) -> Tensor:
        return stack(taps(x, window, stride), -1).max(-1).values

    def saves(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return ()  # the workspace says where in each window the winner lies

    def differentiable_gradients(self, node: Operation, g: Tensor, _: Any, how: Any) -> list[Any]:
        x = g.new_zeros(how["shape"], requires_grad=True)
        windows = stack(taps(x, how["window"], how["stride"]), -1)
        place, wide = positions(windows, -1), how["window"][1]
        from_corner = place // wide * x.shape[-1] + place % wide
        won = from_corner == from_array(node.array("workspace"))[..., None]
        seed, leaf = g[..., None].where(won, 0), x._node
        assert leaf is not None
        return [backward.run(self.name, [windows], [seed], [leaf], True, True)[leaf]]


conv2d, _max_pool2d = Conv2d("conv2d"), MaxPool2d("max_pool2d")
conv_transpose2d = ConvTranspose2d("conv_transpose2d")


def max_pool2d(x: Tensor, *, window: Pair, stride: Pair) -> Tensor:
    return _max_pool2d(x, window=window, stride=stride, shape=x._array.shape)
