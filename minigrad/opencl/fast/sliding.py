"""How a window slides over a batch of images, and views that show every window at once.

For small images, working out these strides takes longer than the kernel. So they are cached.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ...core import Array
from ...core.layout import Layout, memoize
from ..plans import Strided

Pair = tuple[int, ...]  # (down, across)


class Direction(NamedTuple):
    """An image and a window along one direction: down, or across."""

    size: int  # of the image
    taps: int  # the weights in a window
    stride: int
    padding: int
    dilation: int

    @property
    def reach(self) -> int:
        """From the first pixel of a window to its last."""
        return self.dilation * (self.taps - 1)

    @property
    def windows(self) -> int:
        """How many windows fit."""
        last_pixel = self.size + 2 * self.padding - 1
        return (last_pixel - self.reach) // self.stride + 1


class Sliding(NamedTuple):
    """The settings of a convolution."""

    stride: Pair
    padding: Pair = (0, 0)
    dilation: Pair = (1, 1)
    groups: int = 1

    def directions(self, size: Pair, window: Pair) -> Iterator[Direction]:
        return map(Direction, size, window, self.stride, self.padding, self.dilation)

    @memoize
    def counts(self, size: Pair, window: Pair) -> Pair:
        """How many windows fit, down and across."""
        down, across = self.directions(size, window)
        return down.windows, across.windows

    def grouped(self, x: Array, dim: int = 1) -> Array:
        """A view in which the channels along `dim` are (group, channel in the group)."""
        return x.view(*_grouped(x.layout, dim, self.groups))

    def windows(self, padded: Array, window: Pair) -> Array:
        """A view of them all: (batch, group, channel, row, column, and the same in the window)."""
        return padded.view(*_windows(padded.layout, window, self))


@memoize
def _grouped(x: Layout, dim: int, groups: int) -> Strided:
    shape = list(x.shape)
    strides = list(x.strides)
    shape[dim] //= groups
    strides.insert(dim, shape[dim] * strides[dim])
    shape.insert(dim, groups)
    return tuple(shape), tuple(strides)


@memoize
def _windows(x: Layout, window: Pair, sliding: Sliding) -> Strided:
    counts = sliding._replace(padding=(0, 0)).counts(x.shape[2:], window)
    shape, strides = _grouped(x, 1, sliding.groups)
    between_windows = scaled(x.strides[2:], sliding.stride)
    within_window = scaled(x.strides[2:], sliding.dilation)
    return shape[:3] + counts + window, strides[:3] + between_windows + within_window


def scaled(strides: Pair, steps: Pair) -> Pair:
    return strides[0] * steps[0], strides[1] * steps[1]
