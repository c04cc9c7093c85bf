"""Convolutions. A signal is treated as an image of one row."""

from typing import Any

from ...core import Shape, Tensor, integer, integers
from ...ops import convolution
from ...ops.arguments import floats, pair
from ...ops.widening import rounded_once
from .resizing import pad


def check_window(name: str, x: Tensor, window: Shape, padding: Shape) -> None:
    sides = zip(x.shape[-2:], padding, window)
    if x.ndim not in (3, 4) or any(n + 2 * p < k for n, p, k in sides):
        raise RuntimeError(f"{name}: a {window} window does not fit {x.shape} padded by {padding}")


def _groups(name: str, given: Any) -> int:
    groups = integer(f"{name}: groups", given)
    if groups < 1:
        raise RuntimeError(f"{name}: groups must be at least 1, got {groups}")
    return groups


def for_image(given: Any, down: int = 1) -> Any:
    """A setting for a signal, as one for an image of one row."""
    if isinstance(given, (tuple, list)) and not given:  # an empty stride is one left out
        return None
    if given is None or isinstance(given, str):
        return given
    return down, *integers("1d", given)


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
    stride = pair("conv2d: stride", stride)
    dilation = pair("conv2d: dilation", dilation)
    window = pair("conv2d: the filter size", weight.shape[2:])
    reach = tuple(d * (k - 1) + 1 for k, d in zip(window, dilation))
    if padding == "same":
        if stride != (1, 1):
            raise ValueError("conv2d: padding='same' needs stride 1")
        padding = [(k - 1) // 2 for k in reach]
        if not all(k % 2 for k in reach):  # the odd pixel goes at the end
            input = pad(input, (0, 1 - reach[1] % 2, 0, 1 - reach[0] % 2))
    padding = pair("conv2d: padding", 0 if padding == "valid" else padding, 0)
    check_window("conv2d", input, reach, padding)
    how = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return convolution.conv2d(input, weight, bias, **how)


def conv1d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1, padding: Any = 0,
    dilation: Any = 1, groups: int = 1,
) -> Tensor:  # fmt: skip
    """Slide (out, in, length) filters along signals."""
    how = for_image(stride), for_image(padding, 0), for_image(dilation), groups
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
    stride = pair(f"{name}: stride", stride)
    dilation = pair(f"{name}: dilation", dilation)
    padding = pair(f"{name}: padding", padding, 0)
    extra = pair(name, output_padding, 0)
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


def conv_transpose1d(
    input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Any = 1, padding: Any = 0,
    output_padding: Any = 0, groups: int = 1, dilation: Any = 1,
) -> Tensor:  # fmt: skip
    """The transpose of `conv1d`."""
    paddings = for_image(padding, 0), for_image(output_padding, 0)
    how = for_image(stride), *paddings, groups, for_image(dilation)
    return conv_transpose2d(input.unsqueeze(-2), weight.unsqueeze(-2), bias, *how).squeeze(-2)
