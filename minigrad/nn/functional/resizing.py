"""Giving an image another size: padding, interpolating, and shuffling pixels."""

import math
from collections.abc import Callable
from typing import Any

from ...core import Tensor, integers
from ...core.aliasing import paste
from ...narrow_dtypes import uint8
from ...ops.arguments import floats
from ...ops.creation import arange
from ...ops.joining import cat, stack
from ...ops.widening import rounded_once

CUBIC_SLOPE = -0.75  # of the cubic's weight, one pixel away: PyTorch's and OpenCV's choice


def pad(input: Tensor, pad: Any, mode: str = "constant", value: float | None = None) -> Tensor:
    """Add (before, after) elements to each dimension, from the last. A negative count cuts."""
    counts = integers("pad", pad)
    if len(counts) % 2 or len(counts) > 2 * input.ndim:
        raise RuntimeError(f"pad: {counts} are not pairs for dimensions of shape {input.shape}")
    if mode not in ("constant", "reflect", "replicate", "circular"):
        raise ValueError(f"pad: mode is constant, reflect, replicate or circular, got {mode!r}")
    if value and mode != "constant":
        raise RuntimeError(f"pad: the mode {mode} takes no value, got {value}")
    shape = list(input.shape)
    key = [slice(None)] * input.ndim  # where the input lies in the result
    dims = reversed(range(input.ndim))
    for dim, before, after in zip(dims, counts[::2], counts[1::2]):
        middle = _cut(input, dim, max(-before, 0), max(-after, 0))
        shape[dim] += before + after
        before = max(before, 0)
        after = max(after, 0)
        key[dim] = slice(before, before + middle.shape[dim])
        if mode == "constant":
            input = middle
            continue
        source = middle if mode == "circular" else input  # it wraps around what the cuts leave
        front, back = _borders(source, dim, before, after, mode)
        input = cat([front, middle, back], dim)
    if mode != "constant":
        return input
    fill = input.new_full((), value or 0)
    return paste(fill, input, pick=lambda whole: whole.index(key), shape=tuple(shape))


def _cut(x: Tensor, dim: int, front: int, back: int) -> Tensor:
    if not (front or back):
        return x
    return x.narrow(dim, front, x.shape[dim] - front - back)


def _borders(x: Tensor, dim: int, before: int, after: int, mode: str) -> tuple[Tensor, Tensor]:
    """The elements that are repeated before and after a dimension."""
    n = x.shape[dim]
    most = {"reflect": n - 1, "circular": n, "replicate": math.inf}[mode]
    if max(before, after) > most:
        raise RuntimeError(f"pad: {mode} cannot add {before} and {after} to a size of {n}")
    if mode == "reflect":
        front = x.narrow(dim, 1, before).flip(dim)
        back = x.narrow(dim, n - 1 - after, after).flip(dim)
    elif mode == "circular":
        front = x.narrow(dim, n - before, before)
        back = x.narrow(dim, 0, after)
    else:
        front = x.narrow(dim, 0, 1).repeat_interleave(before, dim)
        back = x.narrow(dim, -1, 1).repeat_interleave(after, dim)
    return front, back


@rounded_once
def interpolate(
    input: Tensor, size: Any = None, scale_factor: Any = None, mode: str = "nearest",
    align_corners: bool | None = None, recompute_scale_factor: bool | None = None,
) -> Tensor:  # fmt: skip
    """Resize all but the first two dimensions.

    The modes are "nearest", "nearest-exact", "area", "linear" or "bilinear", and "bicubic".
    """
    if isinstance(input, Tensor) and input.dtype is uint8:  # a picture of bytes stays one
        how = size, scale_factor, mode, align_corners, recompute_scale_factor
        return (interpolate(input.float(), *how) + 0.5).clamp(0, 255).byte()
    floats("interpolate", input)
    if input.ndim < 3:
        raise ValueError(f"interpolate: expected (batch, channel, ...), got shape {input.shape}")
    count = input.ndim - 2
    given = scale_factor if size is None else size
    amounts = given if isinstance(given, (tuple, list)) else [given] * count
    if (size is None) == (scale_factor is None) or len(amounts) != count:
        raise ValueError(f"interpolate: give either {count} sizes or {count} scale factors")
    smooth = {2: ["bilinear", "bicubic"], 3: ["trilinear"]}.get(count, ["linear"])
    modes = ["nearest", "nearest-exact", "area", *smooth]
    if mode not in modes:
        raise ValueError(f"interpolate: the mode must be one of {modes}, got {mode!r}")
    if mode not in smooth and align_corners is not None:
        raise ValueError("interpolate: align_corners is only for the linear and cubic modes")
    for dim, amount in reversed([*enumerate(amounts, 2)]):  # the last is the slowest to enlarge
        n = input.shape[dim]
        new = int(n * amount) if size is None else amount
        if not n or new < 1:
            raise RuntimeError(f"interpolate: {given} leaves no pixels of shape {input.shape}")
        is_scaled = size is None and not recompute_scale_factor
        step = 1 / amount if is_scaled else n / new  # old pixels to a new one
        if mode == "area":
            input = in_parts(input, dim, new, Tensor.mean)
        elif mode in smooth:
            input = _smooth(input, dim, new, step, bool(align_corners), mode == "bicubic")
        else:
            input = _nearest(input, dim, new, step, mode == "nearest-exact")
    return input


def in_parts(x: Tensor, dim: int, count: int, reduce: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Reduce each of `count` parts of a dimension. Where they are not even, neighbours overlap."""
    n = x.shape[dim]
    if n % count == 0:
        dim %= x.ndim
        return reduce(x.unflatten(dim, (count, -1)), dim + 1)
    parts = []
    for i in range(count):
        start = i * n // count
        stop = math.ceil((i + 1) * n / count)
        parts.append(reduce(x.narrow(dim, start, stop - start), dim))
    return stack(parts, dim)


def _nearest(x: Tensor, dim: int, new: int, step: float, is_centred: bool) -> Tensor:
    if step and (1 / step).is_integer():
        return x.repeat_interleave(int(1 / step), dim)
    at = arange(new, dtype=x.dtype, device=x.device)
    at = (at + 0.5 if is_centred else at) * step
    return x.index_select(dim, at.long().clamp(0, x.shape[dim] - 1))


def _smooth(
    x: Tensor, dim: int, new: int, step: float, align_corners: bool, is_cubic: bool
) -> Tensor:
    n = x.shape[dim]
    if new == n and not is_cubic:  # as in PyTorch, whatever the scale factor
        step = 1
    at = arange(new, dtype=x.dtype, device=x.device)
    if align_corners:
        step = (n - 1) / max(new - 1, 1)
        at = at * step
    else:  # a pixel's value belongs to its centre
        at = (at + 0.5) * step - 0.5
    x = x.movedim(dim, 0)
    mixed = _cubic(x, at) if is_cubic else _between(x, at.clamp(min=0))
    return mixed.movedim(0, dim).contiguous()


def cubic_weights(fraction: Tensor) -> list[Tensor]:
    """Keys' cubic convolution: the weights of pixels -1, 0, 1 and 2 at a point between 0 and 1."""

    def near(d: Tensor) -> Tensor:
        return ((CUBIC_SLOPE + 2) * d - (CUBIC_SLOPE + 3)) * d * d + 1

    def far(d: Tensor) -> Tensor:
        return CUBIC_SLOPE * (d - 1) * (d - 2) ** 2

    return [far(1 + fraction), near(fraction), near(1 - fraction), far(2 - fraction)]


def _cubic(x: Tensor, at: Tensor) -> Tensor:
    """x[at], where a fraction mixes four neighbours."""
    below = at.floor()
    fraction = (at - below).view(-1, *[1] * (x.ndim - 1))
    total: Any = 0
    for offset, weight in enumerate(cubic_weights(fraction), -1):
        total = total + weight * x[(below.long() + offset).clamp(0, len(x) - 1)]
    return total


def _between(x: Tensor, at: Tensor) -> Tensor:
    """x[at], where a fraction mixes two neighbours."""
    last = len(x) - 1
    below = x[at.long().clamp(0, last)]
    above = x[(at.long() + 1).clamp(0, last)]
    fraction = (at % 1).view(-1, *[1] * (x.ndim - 1))
    return below.lerp_(above, fraction)


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Lay each group of r^2 channels out as an r by r block of pixels."""
    blocks = input.unflatten(-3, (-1, upscale_factor, upscale_factor))
    return blocks.movedim(-3, -1).movedim(-4, -3).flatten(-2).flatten(-3, -2)


def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The reverse of `pixel_shuffle`."""
    blocks = input.unflatten(-1, (-1, downscale_factor)).unflatten(-3, (-1, downscale_factor))
    return blocks.movedim(-3, -4).movedim(-1, -3).flatten(-5, -3)
