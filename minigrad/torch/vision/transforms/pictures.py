"""The two kinds of picture, and the ways from one to the other.

A picture is a PIL image, or a tensor of shape (..., channels, height, width). In a tensor white is
1 among floats, and the largest value among integers.
"""

from typing import Any

import numpy as np

from ....core import Tensor
from ....core.dtypes import INTEGER, float32
from ....ops.creation import as_tensor, tensor
from ....ops.limits import finfo, iinfo
from ....tools.extras import require

JUST_UNDER = 1e-3  # scaling by 255.999 gives each of the 256 levels an equal part of [0, 1]


def pillow(module: str = "Image") -> Any:
    return require(f"PIL.{module}", "vision")


def pil_image(img: Any) -> Any:
    if not isinstance(img, pillow().Image):
        raise TypeError(f"this transform needs a PIL image, got {type(img).__name__}")
    return img


def is_tensor(img: Any) -> bool:
    """Which kind of picture is it? What is neither is refused."""
    if isinstance(img, Tensor):
        if img.ndim < 2:
            raise TypeError(f"a picture has a height and a width, got shape {img.shape}")
        return True
    if not isinstance(img, pillow().Image):
        raise TypeError(f"this transform needs a PIL image or a tensor, got {type(img).__name__}")
    return False


def get_dimensions(img: Any) -> list[int]:
    """[channels, height, width]"""
    if is_tensor(img):
        return [1, *img.shape][-3:]
    return [len(img.getbands()), img.height, img.width]


def get_size(img: Any) -> list[int]:
    """[height, width]"""
    return get_dimensions(img)[1:]


def get_image_size(img: Any) -> list[int]:
    """[width, height], as Pillow has it."""
    return get_size(img)[::-1]


def get_image_num_channels(img: Any) -> int:
    return get_dimensions(img)[0]


def pair(value: Any) -> list[Any]:
    """Two numbers, from a setting that is one or two."""
    numbers = np.ravel(value).tolist()
    if len(numbers) not in (1, 2):
        raise ValueError(f"expected one number or two, got {value}")
    return [numbers[0], numbers[-1]]


def colour(fill: Any, img: Any) -> tuple[Any, ...]:
    """A value for each channel of the picture. None is black."""
    channels = get_image_num_channels(img)
    values = np.ravel(0 if fill is None else fill).tolist()
    if len(values) not in (1, channels):
        raise ValueError(f"{fill} is no colour for a picture of {channels} channels")
    if not is_tensor(img) and img.mode != "F":
        values = [int(value) for value in values]
    return tuple(values * (channels // len(values)))


def white(img: Any) -> int:
    if not is_tensor(img):
        return 255
    return 1 if img.is_floating_point() else iinfo(img.dtype).max


def as_floats(img: Tensor) -> Tensor:
    """The same numbers, in a dtype that can hold their mixtures."""
    return img if img.dtype.is_floating_point and img.dtype.wide is img.dtype else img.float()


def rounded_like(mixed: Tensor, img: Tensor) -> Tensor:
    """Back from `as_floats`."""
    if img.dtype.kind == INTEGER:  # a bicubic filter overshoots, which must not wrap around
        limits = iinfo(img.dtype)
        mixed = mixed.round().clamp(limits.min, limits.max)
    return mixed.to(img.dtype)


def planes(pic: Any) -> np.ndarray:
    """A PIL image or a (height, width, channels) array, with its channels first."""
    pixels = pic if isinstance(pic, np.ndarray) else np.asarray(pil_image(pic))
    if pixels.ndim not in (2, 3):
        raise ValueError(f"expected one picture, as (height, width, channels), got {pixels.shape}")
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def scaled_planes(pic: Any) -> np.ndarray:
    pixels = planes(pic.convert("L") if getattr(pic, "mode", None) == "1" else pic)
    return pixels / np.float32(255) if pixels.dtype == np.uint8 else pixels


def to_tensor(pic: Any) -> Tensor:
    """A PIL image or NumPy array as a (channels, height, width) tensor. Bytes become 0 to 1."""
    return tensor(scaled_planes(pic))


def pil_to_tensor(pic: Any) -> Tensor:
    """Like ToTensor, but bytes stay bytes."""
    return tensor(planes(pil_image(pic)))


def to_image(pic: Any) -> Tensor:
    """Like PILToTensor, but it also takes a NumPy array or a tensor."""
    if not isinstance(pic, Tensor):
        return tensor(planes(pic))
    return pic[None] if pic.ndim == 2 else pic


def to_pil_image(pic: Any, mode: str | None = None) -> Any:
    """A (channels, height, width) tensor or (height, width, channels) array as a PIL image."""
    pixels = np.array(pic.detach(), ndmin=3) if isinstance(pic, Tensor) else planes(pic)
    if pixels.ndim != 3 or len(pixels) > 4:
        raise ValueError(f"ToPILImage: expected one picture of 1 to 4 channels, got {pic.shape}")
    if pixels.dtype.kind == "f" and mode != "F":
        pixels = (pixels * 255).astype(np.uint8)
    is_grey = len(pixels) == 1
    if pixels.dtype != np.uint8 and not (is_grey and pixels.dtype in ("i2", "i4", "f4")):
        raise TypeError(f"ToPILImage: expected uint8 or floats, got {pixels.dtype}")
    image = pillow().fromarray(pixels[0] if is_grey else pixels.transpose(1, 2, 0))
    if mode in (None, image.mode):
        return image
    if is_grey or pillow().getmodebands(mode) != len(pixels):
        raise ValueError(f"ToPILImage: {len(pixels)} channels of {pixels.dtype} are not {mode}")
    return pillow().merge(mode, image.split())  # the same bytes, with another meaning


def convert_image_dtype(image: Tensor, dtype: Any = float32) -> Tensor:
    """Converts a tensor so that white stays white."""
    if not isinstance(image, Tensor):
        raise TypeError(f"expected a tensor, got {type(image).__name__}: put PILToTensor() first")
    if image.is_floating_point() and dtype.is_floating_point:
        return image.to(dtype)
    if dtype.is_floating_point:
        return image.to(dtype.wide).div(iinfo(image.dtype).max).to(dtype)
    levels = iinfo(dtype).max + 1
    if image.is_floating_point():
        image = image.to(image.dtype.wide)
        if levels * finfo(image.dtype).eps > 1:
            raise RuntimeError(f"a picture of {image.dtype.name} cannot be scaled to {dtype.name}")
        return (image * (levels - JUST_UNDER)).clamp(max=levels - 1).to(dtype)
    old_levels = iinfo(image.dtype).max + 1
    if levels < old_levels:
        return (image // (old_levels // levels)).to(dtype)
    return image.to(dtype) * (levels // old_levels)


def to_dtype(img: Any, dtype: Any = float32, scale: bool = False) -> Any:
    """Converts a tensor; with `scale`, as ConvertImageDtype does. Anything else passes through."""
    if not isinstance(img, Tensor):
        return img
    return convert_image_dtype(img, dtype) if scale else img.to(dtype)


def per_channel(values: Any) -> Any:
    """Numbers or a tensor, shaped to broadcast over (channels, height, width)."""
    values = values if isinstance(values, Tensor) else np.asarray(values, np.float64)
    return values.reshape(-1, 1, 1) if values.ndim <= 1 else values


def normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    """Subtracts `mean` from each channel of a tensor, and divides by `std`."""
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point():
        raise TypeError("Normalize: expected a tensor of floats; put ToTensor() before it")
    mean = per_channel(mean)
    std = per_channel(std)
    if not std.all():
        raise ValueError("Normalize: cannot divide by a std of 0")
    if tensor.ndim < 3 or not {len(mean), len(std)} <= {1, tensor.shape[-3]}:
        raise ValueError(f"Normalize: mean and std do not fit the channels of {tensor.shape}")
    mean, std = (as_tensor(x, tensor.dtype, tensor.device) for x in (mean, std))
    centred = tensor.sub_(mean) if inplace else tensor - mean
    return centred.div_(std)
