"""Pooling: one number for each window of an image, or of a signal."""

import math
from collections.abc import Callable
from typing import Any

from ...core import Shape, Tensor
from ...ops import convolution
from ...ops.arguments import floats, pair
from ...ops.creation import positions
from ...ops.joining import stack
from ...ops.widening import rounded_once
from .convolutions import check_window, conv2d, for_image
from .resizing import in_parts, pad


def _check_images(name: str, x: Tensor) -> None:
    if x.ndim < 3 or 0 in x.shape[-3:]:
        raise RuntimeError(f"{name}: expected channels of pixels, none empty, got shape {x.shape}")


def _pooling(name: str, x: Tensor, kernel_size: Any, stride: Any, padding: Any) -> list[Shape]:
    """The window, the stride and the padding, checked and as pairs."""
    floats(name, x)
    window = pair(f"{name}: kernel_size", kernel_size)
    padding = pair(f"{name}: padding", padding, 0)
    if any(2 * p > k for p, k in zip(padding, window)):
        raise RuntimeError(f"{name}: padding {padding} is over half of the window {window}")
    _check_images(name, x)
    if stride is None:
        stride = window
    return [window, pair(f"{name}: stride", stride), padding]


def _overhang(n: int, window: int, stride: int, padding: int) -> int:
    """How far a last, partial window would reach past the padding; or 0 if it misses the image."""
    over = (window - n - 2 * padding) % stride
    return over if over + padding < window else 0


def max_pool2d(
    input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1,
    ceil_mode: Any = False, return_indices: bool = False,
) -> Any:  # fmt: skip
    """The largest element of each window. Without a `stride`, windows lie side by side.

    With `ceil_mode`, a last window may hang over the end, if it starts on the image.
    `return_indices` also gives the place of each in its image, for `max_unpool2d`.
    """
    if getattr(input, "ndim", None) == 3:
        how = kernel_size, stride, padding, dilation, ceil_mode, return_indices
        return _without(0, max_pool2d(input[None], *how))
    window, stride, padding = _pooling("max_pool2d", input, kernel_size, stride, padding)
    is_plain = dilation == 1 and not return_indices
    reach = window
    if not is_plain:
        dilation = pair("max_pool2d: dilation", dilation)
        reach = tuple(d * (k - 1) + 1 for k, d in zip(window, dilation))
    image = input
    if ceil_mode:
        down, across = map(_overhang, input.shape[2:], reach, stride, padding)
        image = pad(input, (0, across, 0, down), value=-math.inf)
    check_window("max_pool2d", image, reach, padding)
    image = convolution.padded(image, padding, -math.inf)
    if is_plain:
        return convolution.max_pool2d(image, window=window, stride=stride)
    values, winner = stack(convolution.taps(image, window, stride, dilation), -1).max(-1)
    if not return_indices:
        return values
    row = positions(values, 2, stride[0]) - padding[0] + winner // window[1] * dilation[0]
    column = positions(values, 3, stride[1]) - padding[1] + winner % window[1] * dilation[1]
    return values, row.clamp(min=0) * input.shape[3] + column.clamp(min=0)


def _without(dim: int, result: Any) -> Any:
    """Values, or values and indices, without a dimension that was added to the input."""
    if isinstance(result, tuple):
        return tuple(each.squeeze(dim) for each in result)
    return result.squeeze(dim)


def max_unpool2d(
    input: Tensor, indices: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0,
    output_size: Any = None,
) -> Tensor:  # fmt: skip
    """Put each value back where `max_pool2d` found it, among zeros."""
    window, stride, padding = _pooling("max_unpool2d", input, kernel_size, stride, padding)
    if indices.shape != input.shape:
        raise RuntimeError(f"max_unpool2d: indices {indices.shape} do not fit {input.shape}")
    sides = zip(input.shape[-2:], window, stride, padding)
    size = [(n - 1) * s + k - 2 * p for n, k, s, p in sides]
    if output_size is not None:
        size = list(output_size[-2:])
    blank = input.new_zeros(*input.shape[:-2], math.prod(size))
    places = indices.flatten(-2)
    values = input.flatten(-2)
    out = blank.scatter(-1, places, values.detach())
    # Overlapping windows may name one place twice. As in PyTorch, each is given its gradient.
    return out.scatter_add(-1, places, _zero_with_slope(values)).unflatten(-1, size)


def _zero_with_slope(x: Tensor) -> Tensor:
    return (x - x.detach()).where(x.isfinite(), 0)


@rounded_once
def avg_pool2d(
    input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, ceil_mode: bool = False,
    count_include_pad: bool = True, divisor_override: int | None = None,
) -> Tensor:  # fmt: skip
    """The mean of each window, padding included: a convolution of each channel by itself."""
    window, stride, padding = _pooling("avg_pool2d", input, kernel_size, stride, padding)
    if divisor_override == 0:
        raise RuntimeError("avg_pool2d: divisor_override must not be zero")
    if window == input.shape[-2:] and not any(padding) and not divisor_override:
        return adaptive_avg_pool2d(input, 1)
    image = input
    if ceil_mode:
        down, across = map(_overhang, input.shape[-2:], window, stride, padding)
        image = pad(input, (0, across, 0, down))
    check_window("avg_pool2d", image, window, padding)
    divisor = divisor_override or math.prod(window)
    weight = input.new_full((input.shape[-3], 1, *window), 1 / divisor)
    means = conv2d(image, weight, None, stride, padding, groups=len(weight))
    if divisor_override or (count_include_pad and not ceil_mode):
        return means
    for dim, k, s, p in zip((-2, -1), window, stride, padding):  # some windows count fewer pixels
        margin = p if count_include_pad else 0
        start = positions(means, dim, s) - p
        counted = (start + k).clamp(max=input.shape[dim] + margin) - start.clamp(min=-margin)
        means = means * k / counted
    return means


def max_pool1d(
    input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, dilation: Any = 1,
    ceil_mode: Any = False, return_indices: bool = False,
) -> Any:  # fmt: skip
    """`max_pool2d` along signals."""
    how = for_image(kernel_size), for_image(stride), for_image(padding, 0)
    if dilation != 1:
        dilation = for_image(dilation)
    return _without(-2, max_pool2d(input.unsqueeze(-2), *how, dilation, ceil_mode, return_indices))


def max_unpool1d(
    input: Tensor, indices: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0,
    output_size: Any = None,
) -> Tensor:  # fmt: skip
    """`max_unpool2d` along signals."""
    how = for_image(kernel_size), for_image(stride), for_image(padding, 0)
    size = output_size and (1, output_size[-1])
    return max_unpool2d(input.unsqueeze(-2), indices.unsqueeze(-2), *how, size).squeeze(-2)


def avg_pool1d(
    input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:  # fmt: skip
    """`avg_pool2d` along signals."""
    how = for_image(kernel_size), for_image(stride), for_image(padding, 0)
    return avg_pool2d(input.unsqueeze(-2), *how, ceil_mode, count_include_pad).squeeze(-2)


def _adaptive(x: Tensor, output_size: Any, reduce: Callable[[Tensor, int], Tensor]) -> Tensor:
    """One dimension at a time."""
    sizes = output_size if isinstance(output_size, (tuple, list)) else [output_size] * 2
    if len(sizes) != 2 or any(count is not None and count < 1 for count in sizes):
        raise RuntimeError(f"adaptive pooling: expected 1 or 2 positive sizes, got {output_size}")
    for dim in (-1, -2):
        if sizes[dim] is not None:
            x = in_parts(x, dim, sizes[dim], reduce)
    return x


@rounded_once
def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """The mean of windows that are sized to give `output_size`."""
    _check_images("adaptive_avg_pool2d", input)
    if output_size in (1, (1, 1)):  # the usual case, in one pass
        return input.mean((-2, -1), keepdim=True)
    return _adaptive(input, output_size, Tensor.mean)


def adaptive_max_pool2d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    """The largest element of windows that are sized to give `output_size`, and perhaps where."""
    _check_images("adaptive_max_pool2d", input)
    if not return_indices:
        return _adaptive(input, output_size, lambda x, dim: x.max(dim).values)
    # Rank the pixels of each image. The best rank in a window then tells which pixel has won.
    pixels = input.flatten(-2)
    best_first = pixels.argsort(-1, descending=True)
    ranks = best_first.argsort(-1).view(input.shape)
    winners = _adaptive(ranks, output_size, Tensor.amin)
    places = best_first.gather(-1, winners.flatten(-2))
    return pixels.gather(-1, places).view(winners.shape), places.view(winners.shape)


def adaptive_avg_pool1d(input: Tensor, output_size: Any) -> Tensor:
    """`adaptive_avg_pool2d` along signals."""
    return adaptive_avg_pool2d(input.unsqueeze(-2), for_image(output_size)).squeeze(-2)


def adaptive_max_pool1d(input: Tensor, output_size: Any, return_indices: bool = False) -> Any:
    """`adaptive_max_pool2d` along signals."""
    pooled = adaptive_max_pool2d(input.unsqueeze(-2), for_image(output_size), return_indices)
    return _without(-2, pooled)
