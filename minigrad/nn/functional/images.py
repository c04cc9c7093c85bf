"""Convolving, pooling, padding and resizing. A signal is treated as an image of one row."""

import math
from collections.abc import Callable
from typing import Any

from ...core import Shape, Tensor, integer, integers
from ...core.aliasing import paste
from ...narrow_dtypes import uint8
from ...ops import convolution
from ...ops.arguments import floats, pair
from ...ops.creation import arange
from ...ops.joining import cat, stack
from ...ops.widening import rounded_once


def _check_window(name: str, x: Tensor, window: Shape, padding: Shape) -> None:
    if x.ndim not in (3, 4) or any(n + 2 * p < k for n, p, k in zip(x.shape[-2:], padding, window)):
        raise RuntimeError(f"{name}: a {window} window does not fit {x.shape} padded by {padding}")


def _groups(name: str, given: Any) -> int:
    if (groups := integer(f"{name}: groups", given)) < 1:
        raise RuntimeError(f"{name}: groups must be at least 1, got {groups}")
    return groups


def _across(given: Any, down: int = 1) -> Any:
    """A setting for a signal, as one for an image of one row."""
    if isinstance(given, (tuple, list)) and not given:  # an empty stride is one left out
        return None
    return given if given is None or isinstance(given, str) else (down, *integers("1d", given))


def conv2d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1, padding: Any = 0,
    dilation: Any = 1, groups: int = 1,
) -> Tensor:  # fmt: skip
    """Slide (out, in, height, width) filters over images. Padding may be "valid" or "same"."""
    floats("conv2d", input, weight, bias)
    groups = _groups("conv2d", groups)
    if input.ndim == 3:
        return conv2d(input[None], weight, bias, stride, padding, dilation, groups)[0]
    fits = input.ndim == weight.ndim == 4 and input.shape[1] == weight.shape[1] * groups
    if not fits or len(weight) % groups:
        raise RuntimeError(f"conv2d: input {input.shape} does not fit weight {weight.shape}")
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(f"conv2d: bias {bias.shape} does not fit weight {weight.shape}")
    stride, dilation = pair("conv2d: stride", stride), pair("conv2d: dilation", dilation)
    window = pair("conv2d: the filter size", weight.shape[2:])
    reach = tuple(d * (k - 1) + 1 for k, d in zip(window, dilation))
    if padding == "same":
        if stride != (1, 1):
            raise ValueError("conv2d: padding='same' needs stride 1")
        padding = [(k - 1) // 2 for k in reach]
        if not all(k % 2 for k in reach):  # the odd pixel goes at the end
            input = pad(input, (0, 1 - reach[1] % 2, 0, 1 - reach[0] % 2))
    padding = pair("conv2d: padding", 0 if padding == "valid" else padding, 0)
    _check_window("conv2d", input, reach, padding)
    how = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return convolution.conv2d(input, weight, bias, **how)


def conv1d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1, padding: Any = 0,
    dilation: Any = 1, groups: int = 1,
) -> Tensor:  # fmt: skip
    """Slide (out, in, length) filters along signals."""
    how = _across(stride), _across(padding, 0), _across(dilation), groups
    return conv2d(input.unsqueeze(-2), weight.unsqueeze(-2), bias, *how).squeeze(-2)


@rounded_once
def conv_transpose2d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1, padding: Any = 0,
    output_padding: Any = 0, groups: int = 1, dilation: Any = 1,
) -> Tensor:  # fmt: skip
    """The transpose of `conv2d`: each pixel stamps (in, out, height, width) filters."""
    name = "conv_transpose2d"
    floats(name, input, weight, bias)
    groups = _groups(name, groups)
    if input.ndim == 3:
        how = stride, padding, output_padding, groups, dilation
        return conv_transpose2d(input[None], weight, bias, *how)[0]
    stride, dilation = pair(f"{name}: stride", stride), pair(f"{name}: dilation", dilation)
    padding, extra = pair(f"{name}: padding", padding, 0), pair(name, output_padding, 0)
    sizes = zip(input.shape[2:], weight.shape[2:], stride, padding, dilation, extra)
    size = tuple((n - 1) * s - 2 * p + d * (k - 1) + e + 1 for n, k, s, p, d, e in sizes)
    fits = input.ndim == weight.ndim == 4 and input.shape[1] == len(weight) and min(size) > 0
    if not fits or len(weight) % groups:
        raise RuntimeError(f"{name}: input {input.shape} does not fit weight {weight.shape}")
    if bias is not None and bias.shape != (weight.shape[1] * groups,):
        raise RuntimeError(f"{name}: bias {bias.shape} does not fit weight {weight.shape}")
    if any(e >= max(s, d) for e, s, d in zip(extra, stride, dilation)):
        raise RuntimeError(f"{name}: output_padding must be less than the stride or the dilation")
    settings = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    out = convolution.conv_transpose2d(input, weight, size=size, **settings)
    return out if bias is None else out.add_(bias.view(-1, 1, 1))


def _check_images(name: str, x: Tensor) -> None:
    if x.ndim < 3 or 0 in x.shape[-3:]:
        raise RuntimeError(f"{name}: expected channels of pixels, none empty, got shape {x.shape}")


def _pooling(name: str, x: Tensor, kernel_size: Any, stride: Any, padding: Any) -> list[Shape]:
    floats(name, x)
    window = pair(f"{name}: kernel_size", kernel_size)
    padding = pair(f"{name}: padding", padding, 0)
    if any(2 * p > k for p, k in zip(padding, window)):
        raise RuntimeError(f"{name}: padding {padding} is over half of the window {window}")
    _check_images(name, x)
    _check_window(name, x, window, padding)
    return [window, pair(f"{name}: stride", window if stride is None else stride), padding]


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
        over = [(k - n - 2 * p) % s for n, k, s, p in zip(input.shape[2:], window, stride, padding)]
        down, across = (n if n + p < k else 0 for n, k, p in zip(over, window, padding))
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
    how = _across(kernel_size), _across(stride), _across(padding, 0)
    return max_pool2d(input.unsqueeze(-2), *how).squeeze(-2)


def avg_pool1d(input: Tensor, kernel_size: Any, stride: Any = None, padding: Any = 0) -> Tensor:
    """`avg_pool2d` along signals."""
    how = _across(kernel_size), _across(stride), _across(padding, 0)
    return avg_pool2d(input.unsqueeze(-2), *how).squeeze(-2)


def _adaptive(x: Tensor, output_size: Any, reduce: Callable[[Tensor, int], Tensor]) -> Tensor:
    """One dimension at a time. Where the parts are not even, neighbours overlap."""
    sizes = output_size if isinstance(output_size, (tuple, list)) else [output_size] * 2
    if len(sizes) != 2 or any(count is not None and count < 1 for count in sizes):
        raise RuntimeError(f"adaptive pooling: expected 1 or 2 positive sizes, got {output_size}")
    for dim, count in ((-1, sizes[1]), (-2, sizes[0])):
        n = x.shape[dim]
        if count and n % count:
            ends = [(i * n // count, math.ceil((i + 1) * n / count)) for i in range(count)]
            x = stack([reduce(x.narrow(dim, a, b - a), dim) for a, b in ends], dim)
        elif count is not None:
            x = reduce(x.unflatten(dim, (count, -1)), dim)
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


def pad(input: Tensor, pad: Any, mode: str = "constant", value: float | None = None) -> Tensor:
    """Add (before, after) elements to each dimension, from the last. A negative count cuts."""
    counts = integers("pad", pad)
    if len(counts) % 2 or len(counts) > 2 * input.ndim:
        raise RuntimeError(f"pad: {counts} are not pairs for dimensions of shape {input.shape}")
    if mode not in ("constant", "reflect", "replicate", "circular"):
        raise ValueError(f"pad: mode is constant, reflect, replicate or circular, got {mode!r}")
    if value and mode != "constant":
        raise RuntimeError(f"pad: the mode {mode} takes no value, got {value}")
    shape, key = [*input.shape], [slice(None)] * input.ndim
    for dim, before, after in zip(range(input.ndim - 1, -1, -1), counts[::2], counts[1::2]):
        start, length = max(before, 0), shape[dim] + min(before, 0) + min(after, 0)
        middle = input if length == shape[dim] else input.narrow(dim, start - before, length)
        shape[dim], key[dim] = shape[dim] + before + after, slice(start, start + length)
        source = middle if mode == "circular" else input  # it wraps around what the cuts leave
        borders = _borders(source, dim, start, max(after, 0), mode)
        input = cat([borders[0], middle, borders[1]], dim) if borders else middle
    if mode != "constant":
        return input
    fill = input.new_full((), value or 0)
    return paste(fill, input, pick=lambda whole: whole.index(key), shape=tuple(shape))


def _borders(x: Tensor, dim: int, before: int, after: int, mode: str) -> list[Tensor]:
    """The elements that are repeated before and after a dimension."""
    n = x.shape[dim]
    if max(before, after) > {"reflect": n - 1, "circular": n}.get(mode, math.inf):
        raise RuntimeError(f"pad: {mode} cannot add {before} and {after} to a size of {n}")
    if mode == "reflect":
        return [x.narrow(dim, 1, before).flip(dim), x.narrow(dim, n - 1 - after, after).flip(dim)]
    if mode == "circular":
        return [x.narrow(dim, n - before, before), x.narrow(dim, 0, after)]
    ends = {0: before, -1: after} if mode == "replicate" else {}
    return [x.narrow(dim, end, 1).repeat_interleave(count, dim) for end, count in ends.items()]


@rounded_once
def interpolate(
    input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:  # fmt: skip
    """Resize all but the first two dimensions, by the "nearest" pixel or ("bi"-)"linear"ly."""
    if isinstance(input, Tensor) and input.dtype is uint8:  # a picture of bytes stays one
        resized = interpolate(input.float(), size, scale_factor, mode, align_corners)
        return (resized + 0.5).byte()
    floats("interpolate", input)
    if input.ndim < 3:
        raise ValueError(f"interpolate: expected (batch, channel, ...), got shape {input.shape}")
    if mode == "nearest" and align_corners is not None:
        raise ValueError("interpolate: align_corners is only for the linear modes")
    given, count = scale_factor if size is None else size, input.ndim - 2
    amounts = given if isinstance(given, (tuple, list)) else [given] * count
    if (size is None) == (scale_factor is None) or len(amounts) != count:
        raise ValueError(f"interpolate: give either {count} sizes or {count} scale factors")
    if mode not in ("nearest", linear := {2: "bi", 3: "tri"}.get(count, "") + "linear"):
        raise ValueError(f"interpolate: the mode must be nearest or {linear}, got {mode!r}")
    for dim, amount in reversed([*enumerate(amounts, 2)]):  # the last is the slowest to enlarge
        n = input.shape[dim]
        if not n or (n * amount if size is None else amount) < 1:
            raise RuntimeError(f"interpolate: {given} leaves no pixels of shape {input.shape}")
        new, step = (int(n * amount), 1 / amount) if size is None else (amount, n / amount)
        if mode == "nearest" and step and (1 / step).is_integer():
            input = input.repeat_interleave(int(1 / step), dim)
            continue
        if mode != "nearest" and new == n:  # as in PyTorch, whatever the scale factor
            step = 1
        at = arange(new, dtype=input.dtype, device=input.device)
        if mode == "nearest":
            input = input.index_select(dim, (at * step).long().clamp(0, n - 1))
            continue
        at = at * ((n - 1) / max(new - 1, 1)) if align_corners else (at + 0.5) * step - 0.5
        input = _between(input.movedim(dim, 0), at.clamp(min=0)).movedim(0, dim).contiguous()
    return input


def _between(x: Tensor, at: Tensor) -> Tensor:
    """x[at], where a fraction mixes two neighbours."""
    below, above = (x[(at.long() + i).clamp(0, len(x) - 1)] for i in (0, 1))
    return below.lerp_(above, (at % 1).view(-1, *[1] * (x.ndim - 1)))


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Lay each group of r^2 channels out as an r by r block of pixels."""
    blocks = input.unflatten(-3, (-1, upscale_factor, upscale_factor))
    return blocks.movedim(-3, -1).movedim(-4, -3).flatten(-2).flatten(-3, -2)
