"""Changing a picture's colours and sharpness. Pillow does it to an image, and kernels to a tensor.

Most changes blend the picture with a dull form of itself: black, flat grey, without colour, or
blurred. A factor of 0 gives that form, 1 the picture, and more than 1 overshoots.
"""

from typing import Any

import numpy as np

from ....core import Tensor
from ....core.dtypes import float32
from ....narrow_dtypes import uint8
from ....nn import functional as F
from ....ops.creation import ones_like
from .pictures import (
    JUST_UNDER,
    as_floats,
    convert_image_dtype,
    get_size,
    is_tensor,
    pair,
    pil_to_tensor,
    pillow,
    rounded_like,
    to_pil_image,
    white,
)

LEVELS = 256  # of a byte
SMOOTH = np.array([[1, 1, 1], [1, 5, 1], [1, 1, 1]]) / 13  # the filter that Pillow sharpens against


def _check_channels(img: Tensor) -> None:
    if img.ndim > 2 and img.shape[-3] not in (1, 3):
        raise TypeError(f"this transform needs 1 or 3 channels, got shape {img.shape}")


def _is_grey(img: Tensor) -> bool:
    _check_channels(img)
    return img.ndim == 2 or img.shape[-3] == 1


def _luma(img: Tensor) -> Tensor:
    """How bright each pixel looks. The eye is most sensitive to green."""
    if _is_grey(img):
        return img.clone()
    red, green, blue = img.split(1, -3)
    return (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """Keeps only the brightness: in one channel, or in each channel of a colour picture."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"a grey picture has 1 or 3 channels, not {num_output_channels}")
    if is_tensor(img):
        return _luma(img) if num_output_channels == 1 else _luma(img).expand(img.shape)
    return img.convert("L") if num_output_channels == 1 else img.convert("L").convert("RGB")


def grayscale_to_rgb(img: Any) -> Any:
    """Gives a grey picture three equal channels."""
    if not is_tensor(img):
        return img.convert("RGB")
    return img.tile(3, 1, 1) if img.ndim == 2 or img.shape[-3] == 1 else img


def _enhance(img: Any, factor: float, pillow_name: str, dull: Any) -> Any:
    """Blend with `dull(img)`, or leave it to the class of Pillow's that does the same."""
    if factor < 0:
        raise ValueError(f"{pillow_name}: the factor cannot be negative, got {factor}")
    if not is_tensor(img):
        return getattr(pillow("ImageEnhance"), pillow_name)(img).enhance(factor)
    _check_channels(img)
    factor = float(factor)
    blend = factor * img + (1 - factor) * dull(img)
    return blend.clamp(0, white(img)).to(img.dtype)


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """Blends with black."""
    return _enhance(img, brightness_factor, "Brightness", lambda x: 0)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """Blends with the picture's mean grey."""
    return _enhance(img, contrast_factor, "Contrast", _mean_grey)


def _mean_grey(img: Tensor) -> Tensor:
    return as_floats(_luma(img)).mean((-2, -1), keepdim=True)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """Blends with the picture in greys."""
    if is_tensor(img) and _is_grey(img):
        return img
    return _enhance(img, saturation_factor, "Color", _luma)


def adjust_sharpness(img: Any, sharpness_factor: float) -> Any:
    """Blends with a blurred picture, whose border is left as it was."""
    if min(get_size(img)) < len(SMOOTH):
        return img
    return _enhance(img, sharpness_factor, "Sharpness", _smoothed)


def _smoothed(img: Tensor) -> Tensor:
    smoothed = img.clone()
    smoothed[..., 1:-1, 1:-1] = rounded_like(_convolved(as_floats(img), SMOOTH), img)
    return smoothed


def _convolved(x: Tensor, kernel: np.ndarray) -> Tensor:
    """Each channel by itself."""
    out = F.conv2d(x.reshape(-1, 1, *x.shape[-2:]), x.new_tensor(kernel[None, None]))
    return out.view(*x.shape[:-2], *out.shape[-2:])


def gaussian_blur(img: Any, kernel_size: Any, sigma: Any = None) -> Any:
    """Blurs with a bell curve. Each setting is one number, or (across, down)."""
    if not is_tensor(img):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), kernel_size, sigma), img.mode)
    sizes = pair(kernel_size)
    sigmas = [0.15 * size + 0.35 for size in sizes] if sigma is None else pair(sigma)
    if any(size < 1 or size % 2 != 1 for size in sizes) or min(sigmas) <= 0:
        raise ValueError(f"gaussian_blur: needs odd sizes and a sigma above 0: {sizes}, {sigmas}")
    across, down = map(_bell, sizes, sigmas)
    margins = [len(across) // 2] * 2 + [len(down) // 2] * 2
    padded = F.pad(as_floats(img), margins, "reflect")
    return rounded_like(_convolved(_convolved(padded, across[None]), down[:, None]), img)


def _bell(size: int, sigma: float) -> np.ndarray:
    heights = np.exp(-0.5 * ((np.arange(size) - size // 2) / sigma) ** 2)
    return heights / heights.sum()


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Moves each colour round the colour wheel, by up to half a turn either way."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"adjust_hue: the factor is from -0.5 to 0.5, got {hue_factor}")
    if is_tensor(img):
        if _is_grey(img):
            return img
        turned = _turn_hue(convert_image_dtype(img, float32), hue_factor)
        return convert_image_dtype(turned, img.dtype)
    if img.mode in ("1", "L", "I", "F"):
        return img
    turn = int(255 * hue_factor)
    hues, *others = img.convert("HSV").split()
    hues = hues.point([(level + turn) % LEVELS for level in range(LEVELS)])
    return pillow().merge("HSV", [hues, *others]).convert(img.mode)


def _turn_hue(img: Tensor, turns: float) -> Tensor:
    """Hue is counted in sixths of the wheel: red lies at 0, green at 2 and blue at 4."""
    red, green, blue = img.split(1, -3)
    value = img.max(-3, keepdim=True).values
    chroma = value - img.min(-3, keepdim=True).values
    unit = chroma.where(chroma > 0, 1)  # grey has no hue, and any will do
    hue = 4 + (red - green) / unit
    hue = (2 + (blue - red) / unit).where(green == value, hue)
    hue = ((green - blue) / unit).where(red == value, hue)
    # A channel is full within a sixth of its own hue, and fades over the next sixth.
    primaries = img.new_tensor([0, 2, 4]).view(3, 1, 1)
    distance = ((hue + 6 * turns - primaries + 3) % 6 - 3).abs()
    return value - chroma * (distance - 1).clamp(0, 1)


def adjust_gamma(img: Any, gamma: float, gain: float = 1) -> Any:
    """gain * x ** gamma, with white as 1."""
    if gamma < 0:
        raise ValueError(f"adjust_gamma: gamma cannot be negative, got {gamma}")
    if is_tensor(img):
        unit = img if img.is_floating_point() else convert_image_dtype(img, float32)
        return convert_image_dtype((gain * unit**gamma).clamp(0, 1), img.dtype)
    table = [int((LEVELS - JUST_UNDER) * gain * (n / 255) ** gamma) for n in range(LEVELS)]
    return img.convert("RGB").point(table * 3).convert(img.mode)


def invert(img: Any) -> Any:
    """The negative."""
    return white(img) - img if is_tensor(img) else pillow("ImageOps").invert(img)


def solarize(img: Any, threshold: float) -> Any:
    """Inverts the values from `threshold` up."""
    if not is_tensor(img):
        return pillow("ImageOps").solarize(img, threshold)
    if threshold > white(img):
        raise TypeError(f"solarize: the threshold {threshold} is above white, {white(img)}")
    return invert(img).where(img >= threshold, img)


def posterize(img: Any, bits: int) -> Any:
    """Keeps the highest `bits` of each value."""
    if not 0 <= bits <= 8:
        raise ValueError(f"posterize: a byte cannot keep {bits} bits")
    if not is_tensor(img):
        return pillow("ImageOps").posterize(img, bits)
    if img.is_floating_point():
        return (img * 2**bits).floor().clamp(0, 2**bits - 1) / 2**bits
    return img & (white(img) - (white(img) >> bits))


def autocontrast(img: Any) -> Any:
    """Stretches each channel to reach from black to white."""
    if not is_tensor(img):
        return pillow("ImageOps").autocontrast(img)
    x = as_floats(img)
    darkest = x.amin((-2, -1), keepdim=True)
    span = x.amax((-2, -1), keepdim=True) - darkest
    stretched = (x - darkest) * (span.where(span > 0, 1).reciprocal() * white(img))
    return stretched.where(span > 0, x).clamp(0, white(img)).to(img.dtype)


def equalize(img: Any) -> Any:
    """Spreads each channel's levels so that all are about equally common."""
    if not is_tensor(img):
        return pillow("ImageOps").equalize(img)
    levels = convert_image_dtype(img, uint8).flatten(-2).long()
    counts = levels.new_zeros(*levels.shape[:-1], LEVELS).scatter_add(-1, levels, ones_like(levels))
    darker = (counts.cumsum(-1) - counts).gather(-1, levels)  # for each pixel, how many are darker
    per_level = darker.amax(-1, keepdim=True) // (LEVELS - 1)
    spread = (darker + per_level // 2) // per_level.clamp(min=1)
    levels = spread.clamp(max=LEVELS - 1).where(per_level > 0, levels)
    return convert_image_dtype(levels.to(uint8).view(img.shape), img.dtype)
