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


def _spaced(start: Sequence[int], count: Sequence[int], stride: Pair) -> tuple[slice, ...]:
    """The key for `count` pixels each way, `stride` apart."""
    key = [ALL, ALL]
    for first, n, step in zip(start, count, stride):
        last = first + (n - 1) * step
        key.append(slice(first, last + 1, step))
    return tuple(key)


def padded(x: Tensor, padding: Pair, fill: float, stride: Pair = (1, 1)) -> Tensor:
    """The image with `fill` around it and, with a `stride`, between its pixels."""
    shape = tuple(x.shape[:2])
    for n, step, border in zip(x.shape[2:], stride, padding):
        shape += ((n - 1) * step + 1 + 2 * border,)
    if shape == x.shape:
        return x
    key = _spaced(padding, x.shape[2:], stride)
    return paste(fill, x, pick=lambda array: array.index(key), shape=shape)


def taps(x: Tensor, window: Pair, stride: Pair, dilation: Pair = (1, 1)) -> list[Tensor]:
    """One view for each position in the window, counting along its rows."""
    offsets = []  # of the window's rows, and of its columns
    counts = []  # how many windows fit
    for n, size, step, apart in zip(x.shape[2:], window, stride, dilation):
        offsets.append(range(0, size * apart, apart))
        reach = (size - 1) * apart
        counts.append((n - 1 - reach) // step + 1)
    return [x[_spaced(corner, counts, stride)] for corner in product(*offsets)]


class Conv2d(Fused):
    inputs = ("x", "weight", "bias")

    def composite(
        self,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        *,
        stride: Pair,
        padding: Pair,
        dilation: Pair,
        groups: int,
    ) -> Tensor:
        views = taps(padded(x, padding, 0), weight.shape[2:], stride, dilation)
        batch, _, height, width = views[0].shape
        filters, channels = weight.shape[:2]
        matrices = weight.reshape(groups, filters // groups, channels, len(views)).unbind(-1)
        total = x.new_zeros(()) if bias is None else bias.reshape(groups, filters // groups, 1)
        for matrix, pixels in zip(matrices, views):
            total = total + matrix @ pixels.reshape(batch, groups, channels, height * width)
        return total.view(batch, filters, height, width)


class ConvTranspose2d(Fused):
    """The gradient of Conv2d for an image of `size`: spread out, with the filters flipped."""

    inputs = ("x", "weight")

    def composite(
        self,
        x: Tensor,
        weight: Tensor,
        *,
        size: Pair,
        stride: Pair,
        padding: Pair,
        dilation: Pair,
        groups: int,
    ) -> Tensor:
        # Within each group, the input and output channels change places.
        flipped = weight.flip(2, 3).unflatten(0, (groups, -1))
        flipped = flipped.transpose(1, 2).flatten(0, 1)
        margins = []
        starts = []
        for n, step, apart, border in zip(weight.shape[2:], stride, dilation, padding):
            spare = max(step, apart)  # `size` may reach so far beyond the last window
            margins.append(apart * (n - 1) + spare)
            starts.append(border + spare)
        x = padded(x, tuple(margins), 0, stride)
        out = conv2d(
            x, flipped, None, stride=(1, 1), padding=(0, 0), dilation=dilation, groups=groups
        )
        del x  # to make room for the copy
        return out[_spaced(starts, size, (1, 1))].clone()


class MaxPool2d(Fused):
    inputs = ("x",)

    def composite(self, x: Tensor, *, window: Pair, stride: Pair, shape: Pair) -> Tensor:
        windows = stack(taps(x, window, stride), -1)
        return windows.max(-1).values

    def saves(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return ()  # the workspace says where in each window the winner lies

    def differentiable_gradients(
        self, node: Operation, g: Tensor, needed: list[bool], settings: dict[str, Any]
    ) -> list[Any]:
        """x was not saved. But taking windows is linear, so its gradient is the same at zeros."""
        window = settings["window"]
        x = g.new_zeros(settings["shape"], requires_grad=True)
        windows = stack(taps(x, window, settings["stride"]), -1)
        place = positions(windows, -1)
        from_corner = place // window[1] * x.shape[-1] + place % window[1]
        winners = from_array(node.array("workspace"))
        won = from_corner == winners[..., None]
        seed = g[..., None].where(won, 0)
        leaf: Any = x._node
        found = backward.run(
            self.name, [windows], [seed], [leaf], retain_graph=True, create_graph=True
        )
        return [found[leaf]]


conv2d = Conv2d("conv2d")
_max_pool2d = MaxPool2d("max_pool2d")
conv_transpose2d = ConvTranspose2d("conv_transpose2d")


def max_pool2d(x: Tensor, *, window: Pair, stride: Pair) -> Tensor:
    return _max_pool2d(x, window=window, stride=stride, shape=x._array.shape)
