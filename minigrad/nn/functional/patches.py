"""Images as columns of patches (im2col), and back: a convolution is then one matrix product."""

import math
from typing import Any

from ...core import Shape, Tensor
from ...ops import convolution
from ...ops.arguments import pair
from ...ops.creation import arange
from ...ops.joining import stack
from .convolutions import check_window


def unfold(
    input: Tensor, kernel_size: Any, dilation: Any = 1, padding: Any = 0, stride: Any = 1
) -> Tensor:
    """(batch, channels x window, positions): a column for each place of a sliding window."""
    if input.ndim == 3:
        return unfold(input[None], kernel_size, dilation, padding, stride)[0]
    window = pair("unfold: kernel_size", kernel_size)
    dilation = pair("unfold: dilation", dilation)
    padding = pair("unfold: padding", padding, 0)
    reach: Shape = tuple(d * (k - 1) + 1 for k, d in zip(window, dilation))
    check_window("unfold", input, reach, padding)
    image = convolution.padded(input, padding, 0)
    views = convolution.taps(image, window, pair("unfold: stride", stride), dilation)
    return stack(views, 2).flatten(3).flatten(1, 2)


def fold(
    input: Tensor, output_size: Any, kernel_size: Any, dilation: Any = 1, padding: Any = 0,
    stride: Any = 1,
) -> Tensor:  # fmt: skip
    """The transpose of `unfold`: where patches overlap, they add up."""
    size = pair("fold: output_size", output_size)
    pixels = math.prod(size)
    numbers = arange(1, pixels + 1, device=input.device).view(1, *size)  # 0 is the padding
    places = unfold(numbers, kernel_size, dilation, padding, stride)
    window, count = places.shape
    if input.ndim not in (2, 3) or input.shape[-2] % window or input.shape[-1] != count:
        raise RuntimeError(f"fold: {input.shape} is not {count} patches of {window} pixels")
    patches = input.unflatten(-2, (-1, window)).flatten(-2)
    blank = input.new_zeros(*patches.shape[:-1], 1 + pixels)
    sums = blank.index_add(-1, places.flatten().clamp(0, pixels), patches)
    return sums[..., 1:].contiguous().unflatten(-1, size)
