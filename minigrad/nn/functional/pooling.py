"""Pooling: one number for each window of an image, or of a signal."""

import math
from collections.abc import Callable
from typing import Any

from ...core import Shape, Tensor
from ...ops import convolution
from ...ops.arguments import floats, pair
from ...ops.joining import stack
from ...ops.widening import rounded_once
from .convolutions import check_window, conv2d, for_image
from .resizing import pad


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
    check_window(name, x, window, padding)
    if stride is None:
        stride = window
    return [window, pair(f"{name}: stride", stride), padding]


def _overhang(n: int, window: int, stride: int, padding: int) -> int:
    """How far a last, partial window would reach past the padding; or 0 if it misses the image."""
    over = (window - n - 2 * padding) % stride
    return over if over + padding < window else 0


def max_pool2d(
    input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0, *, ceil_mode: Any = False
) -> Tensor:
    """The largest element of each window. Without a `stride`, windows lie side by side.

    With `ceil_mode`, a last window may hang over the end, if it starts on the image.
    """
    if getattr(input, "ndim", None) == 3:
        return max_pool2d(input[None], kernel_size, stride, padding, ceil_mode=ceil_mode)[0]
    window, stride, padding = _pooling("max_pool2d", input, kernel_size, stride, padding)
    if ceil_mode:
        down, across = map(_overhang, input.shape[2:], window, stride, padding)
        input = pad(input, (0, across, 0, down), value=-math.inf)
    padded = convolution.padded(input, padding, -math.inf)
    return convolution.max_pool2d(padded, window=window, stride=stride)


@rounded_once
def avg_pool2d(input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Tensor:
    """The mean of each window, padding included: a convolution of each channel by itself."""
    window, stride, padding = _pooling("avg_pool2d", input, kernel_size, stride, padding)
    if window == input.shape[-2:] and not any(padding):
        return adaptive_avg_pool2d(input, 1)
    weight = input.new_full((input.shape[-3], 1, *window), 1 / math.prod(window))
    return conv2d(input, weight, None, stride, padding, groups=len(weight))


def max_pool1d(input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Tensor:
    """`max_pool2d` along signals."""
    how = for_image(kernel_size), for_image(stride), for_image(padding, 0)
    return max_pool2d(input.unsqueeze(-2), *how).squeeze(-2)


def avg_pool1d(input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Tensor:
    """`avg_pool2d` along signals."""
    how = for_image(kernel_size), for_image(stride), for_image(padding, 0)
    return avg_pool2d(input.unsqueeze(-2), *how).squeeze(-2)


def _adaptive(x: Tensor, output_size: Any, reduce: Callable[[Tensor, int], Tensor]) -> Tensor:
    """One dimension at a time. Where the parts are not even, neighbours overlap."""
    sizes = output_size if isinstance(output_size, (tuple, list)) else [output_size] * 2
    if len(sizes) != 2 or any(count is not None and count < 1 for count in sizes):
        raise RuntimeError(f"adaptive pooling: expected 1 or 2 positive sizes, got {output_size}")
    for dim in (-1, -2):
        n = x.shape[dim]
        count = sizes[dim]
        if count is None:
            continue
        if n % count == 0:
            x = reduce(x.unflatten(dim, (count, -1)), dim)
            continue
        parts = []
        for i in range(count):
            start = i * n // count
            stop = math.ceil((i + 1) * n / count)
            parts.append(reduce(x.narrow(dim, start, stop - start), dim))
        x = stack(parts, dim)
    return x


@rounded_once
def adaptive_avg_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """The mean of windows that are sized to give `output_size`."""
    _check_images("adaptive_avg_pool2d", input)
    if output_size in (1, (1, 1)):  # the usual case, in one pass
        return input.mean((-2, -1), keepdim=True)
    return _adaptive(input, output_size, Tensor.mean)


def adaptive_max_pool2d(input: Tensor, output_size: Any) -> Tensor:
    """The largest element of windows that are sized to give `output_size`."""
    _check_images("adaptive_max_pool2d", input)
    return _adaptive(input, output_size, lambda x, dim: x.max(dim).values)
