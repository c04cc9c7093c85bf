"""Giving an image another size: padding, interpolating, and shuffling pixels."""

import math
from typing import Any

from ...core import Tensor, integers
from ...core.aliasing import paste
from ...narrow_dtypes import uint8
from ...ops.arguments import floats
from ...ops.creation import arange
from ...ops.joining import cat
from ...ops.widening import rounded_once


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
    count = input.ndim - 2
    given = scale_factor if size is None else size
    amounts = given if isinstance(given, (tuple, list)) else [given] * count
    if (size is None) == (scale_factor is None) or len(amounts) != count:
        raise ValueError(f"interpolate: give either {count} sizes or {count} scale factors")
    linear = {2: "bilinear", 3: "trilinear"}.get(count, "linear")
    if mode not in ("nearest", linear):
        raise ValueError(f"interpolate: the mode must be nearest or {linear}, got {mode!r}")
    for dim, amount in reversed([*enumerate(amounts, 2)]):  # the last is the slowest to enlarge
        n = input.shape[dim]
        new = int(n * amount) if size is None else amount
        if not n or new < 1:
            raise RuntimeError(f"interpolate: {given} leaves no pixels of shape {input.shape}")
        step = 1 / amount if size is None else n / new  # old pixels to a new one
        if mode == "nearest":
            input = _nearest(input, dim, new, step)
        else:
            input = _linear(input, dim, new, step, bool(align_corners))
    return input


def _nearest(x: Tensor, dim: int, new: int, step: float) -> Tensor:
    if step and (1 / step).is_integer():
        return x.repeat_interleave(int(1 / step), dim)
    at = arange(new, dtype=x.dtype, device=x.device) * step
    return x.index_select(dim, at.long().clamp(0, x.shape[dim] - 1))


def _linear(x: Tensor, dim: int, new: int, step: float, align_corners: bool) -> Tensor:
    n = x.shape[dim]
    if new == n:  # as in PyTorch, whatever the scale factor
        step = 1
    at = arange(new, dtype=x.dtype, device=x.device)
    if align_corners:
        step = (n - 1) / max(new - 1, 1)
        at = at * step
    else:  # a pixel's value belongs to its centre
        at = (at + 0.5) * step - 0.5
    mixed = _between(x.movedim(dim, 0), at.clamp(min=0))
    return mixed.movedim(0, dim).contiguous()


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
