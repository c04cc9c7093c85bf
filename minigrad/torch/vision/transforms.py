"""Steps that turn a picture into a network's input, and vary it so that training sees more.

A picture is a PIL image, or a tensor of shape (..., channels, height, width): floats from 0 to 1,
or integers from 0 to 255. Pillow moves the pixels of both kinds, so a tensor makes a round trip to
the host: crop and resize before ToTensor where you can.

A transform is written as a function of the picture and some settings. `_transform` makes a class of
it, so that `Pad(2)(img)` is `pad(img, 2)`.
"""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable
from dataclasses import MISSING, dataclass, field, make_dataclass
from enum import Enum
from functools import cached_property
from typing import Any

import numpy as np

from ...core.tensor import Tensor
from ...ops.creation import tensor
from ...ops.sampling import stream
from ...tools.extras import require

__all__ = [
    "CenterCrop", "ColorJitter", "Compose", "Grayscale", "InterpolationMode", "Lambda", "Normalize",
    "Pad", "RandomCrop", "RandomHorizontalFlip", "RandomResizedCrop", "RandomRotation",
    "RandomVerticalFlip", "Resize", "ToDtype", "ToImage", "ToPILImage", "ToTensor", "crop",
    "hflip", "normalize", "pad", "resize", "rotate", "to_pil_image", "to_tensor", "vflip",
]  # fmt: skip

functional = v2 = sys.modules[__name__]  # torchvision spreads these names over three modules


class InterpolationMode(int, Enum):
    """How to find a colour between pixels. The numbers are Pillow's, and will do as well."""

    NEAREST, LANCZOS, BILINEAR, BICUBIC, BOX, HAMMING = 0, 1, 2, 3, 4, 5


NEAREST, BILINEAR = InterpolationMode.NEAREST, InterpolationMode.BILINEAR


def pillow(module: str = "Image") -> Any:
    return require(f"PIL.{module}", "vision")


def _planes(pic: Any) -> np.ndarray:
    """A PIL image or a (height, width, channels) array, with its channels first."""
    if not isinstance(pic, np.ndarray) and not isinstance(pic, pillow().Image):
        raise TypeError(f"expected a PIL image or a NumPy array, got {type(pic).__name__}")
    if (pixels := np.asarray(pic)).ndim not in (2, 3):
        raise ValueError(f"an image has 2 or 3 dimensions, got shape {pixels.shape}")
    return np.atleast_3d(pixels).transpose(2, 0, 1)


def to_tensor(pic: Any) -> Tensor:
    """A PIL image or NumPy array as a (channels, height, width) tensor. Bytes become 0 to 1."""
    planes = _planes(pic)
    planes = planes.astype("f4") if getattr(pic, "mode", None) == "1" else planes  # black and white
    return tensor(planes / np.float32(255) if planes.dtype == np.uint8 else planes)


def to_pil_image(pic: Any, mode: str | None = None) -> Any:
    """A (channels, height, width) tensor or (height, width, channels) array as a PIL image."""
    planes = np.array(pic, ndmin=3) if isinstance(pic, Tensor) else _planes(pic)
    if planes.ndim != 3 or not 1 <= len(planes) <= 4:
        raise ValueError(f"expected one image of 1 to 4 channels, got shape {planes.shape}")
    pixels = (planes * 255 if planes.dtype.kind == "f" else planes).astype("u1").transpose(1, 2, 0)
    image = pillow().fromarray(pixels[..., 0] if len(planes) == 1 else pixels)
    if mode not in (None, image.mode):
        raise ValueError(f"mode {mode!r} is not supported; this image has mode {image.mode!r}")
    return image


def _size(img: Any) -> tuple[int, int]:
    """(height, width)"""
    if not isinstance(img, Tensor) and not isinstance(img, pillow().Image):
        raise TypeError(f"expected a PIL image or a tensor, got {type(img).__name__}")
    return (img.shape[-2], img.shape[-1]) if isinstance(img, Tensor) else (img.height, img.width)


def _pair(size: Any) -> tuple[int, int]:
    height, width = np.broadcast_to(size, 2)
    return int(height), int(width)


def _redraw(img: Any, change: Callable[[Any], Any]) -> Any:
    """Apply `change` to a PIL image, or to each plane of a tensor as a PIL image of floats."""
    size = _size(img)
    if not isinstance(img, Tensor):
        return change(img)
    if img.requires_grad:
        raise RuntimeError("this transform has no gradient: detach() the image first")
    planes = img.numpy().astype("f4").reshape(-1, *size)
    planes = np.stack([change(pillow().fromarray(plane)) for plane in planes])
    planes = planes.reshape(*img.shape[:-2], *planes.shape[1:])
    if not img.is_floating_point():  # a bicubic curve may overshoot the range of a byte
        planes = planes.round().clip(min(img.min().item(), 0), max(img.max().item(), 255))
    return tensor(planes, dtype=img.dtype, device=img.device)


def _colour(img: Any, fill: Any) -> Any:
    """`fill` as Pillow wants it: one number for each band."""
    colour = np.broadcast_to(0 if fill is None else fill, len(img.getbands()))
    return tuple(map(int, colour)) if img.mode != "F" else float(colour[0])


def resize(
    img: Any, size: Any, interpolation: int = BILINEAR, max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:  # fmt: skip
    """Resample to (height, width), or so that the shorter side is `size`."""
    height, width = _pair(size)
    if np.size(size) == 1:
        short, long = sorted(_size(img))
        short, long = height, height * long // short
        if max_size is not None and long > max_size:
            short, long = max_size * short // long, max_size
        height, width = (short, long) if _size(img)[0] < _size(img)[1] else (long, short)
    elif max_size is not None:
        raise ValueError("resize: max_size needs a size that is one number")
    if isinstance(img, Tensor) and interpolation == NEAREST:  # PyTorch rounds down, unlike Pillow
        rows, columns = [np.arange(n) * old // n for n, old in zip((height, width), _size(img))]
        return img[..., rows.tolist(), :][..., columns.tolist()]
    if isinstance(img, Tensor) and not antialias:
        raise ValueError("resize: antialias=False is not supported")
    return _redraw(img, lambda each: each.resize((width, height), interpolation))


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """A rectangle of the image. What lies outside the image is black."""
    return _redraw(img, lambda each: each.crop((left, top, left + width, top + height)))


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: Any = "constant") -> Any:
    """Add a border: one width, (across, down) or (left, top, right, bottom)."""
    if np.size(padding) not in (1, 2, 4):
        raise ValueError(f"pad: padding must be 1, 2 or 4 numbers, got {padding}")
    left, top, right, bottom = sides = tuple(np.resize(padding, 4).tolist())
    if padding_mode == "constant":
        return _redraw(
            img, lambda each: pillow("ImageOps").expand(each, sides, _colour(each, fill))
        )
    if getattr(img, "palette", None):
        raise ValueError(f"pad: {padding_mode!r} would lose the palette; convert the image to RGB")
    rows = np.pad(np.arange(_size(img)[0]), (top, bottom), padding_mode)
    columns = np.pad(np.arange(_size(img)[1]), (left, right), padding_mode)
    return _redraw(img, lambda each: pillow().fromarray(np.asarray(each)[rows][:, columns]))


def rotate(
    img: Any, angle: float, interpolation: int = NEAREST, expand: bool = False, center: Any = None,
    fill: Any = None,
) -> Any:  # fmt: skip
    """Turn the image anticlockwise by `angle` degrees."""
    settings = angle, interpolation, expand, center
    return _redraw(img, lambda each: each.rotate(*settings, fillcolor=_colour(each, fill)))


def hflip(img: Any) -> Any:
    """Swap left and right."""
    return img.flip(-1) if isinstance(img, Tensor) else _redraw(img, pillow("ImageOps").mirror)


def vflip(img: Any) -> Any:
    """Swap top and bottom."""
    return img.flip(-2) if isinstance(img, Tensor) else _redraw(img, pillow("ImageOps").flip)


def normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    """(tensor - mean) / std, with a mean and std for each channel."""
    return Normalize(mean, std, inplace)(tensor)


@dataclass(eq=False, frozen=True)  # frozen, because the numbers are uploaded only once
class Normalize:
    """Subtracts `mean` from each channel of a tensor, and divides by `std`."""

    mean: Any
    std: Any
    inplace: bool = False

    @cached_property
    def _uploaded(self) -> list[Tensor]:
        if not np.all(np.asarray(self.std)):
            raise ValueError(f"Normalize: cannot divide by a std of {self.std}")
        return [tensor(np.asarray(x, "f4").reshape(-1, 1, 1)) for x in (self.mean, self.std)]

    def __call__(self, img: Tensor) -> Tensor:
        if not isinstance(img, Tensor) or not img.is_floating_point():
            raise TypeError("Normalize: expected a tensor of floats; put ToTensor() before it")
        mean, std = [x.to(img) for x in self._uploaded]
        if img.ndim < 3 or not {len(mean), len(std)} <= {1, img.shape[-3]}:
            raise ValueError(f"{self} does not fit the channels of shape {img.shape}")
        return (img.sub_(mean) if self.inplace else img - mean).div_(std)


def _transform(function: Callable[..., Any], name: str = "") -> Any:
    """A dataclass whose fields are the function's settings, and whose objects call it."""
    settings = list(inspect.signature(function).parameters.values())[1:]
    defaults = {
        each.name: MISSING if each.default is each.empty else each.default for each in settings
    }

    def call(self: Any, img: Any) -> Any:
        return function(img, *[getattr(self, key) for key in defaults])

    fields = [(key, Any, field(default=default)) for key, default in defaults.items()]
    cls = make_dataclass(name or function.__name__, fields, namespace={"__call__": call}, eq=False)
    cls.__module__, cls.__doc__ = __name__, function.__doc__
    return cls


ToTensor, ToPILImage = _transform(to_tensor, "ToTensor"), _transform(to_pil_image, "ToPILImage")
Resize, Pad = _transform(resize, "Resize"), _transform(pad, "Pad")


@_transform
def Compose(img: Any, transforms: Any) -> Any:
    """Applies `transforms` in order."""
    for step in transforms:
        img = step(img)
    return img


@_transform
def Lambda(img: Any, lambd: Callable[[Any], Any]) -> Any:
    """Applies a function."""
    return lambd(img)


@_transform
def ToImage(pic: Any) -> Tensor:
    """Like ToTensor, but pixels stay integers from 0 to 255, and a tensor passes through."""
    return pic if isinstance(pic, Tensor) else tensor(_planes(pic))


@_transform
def ToDtype(img: Any, dtype: Any, scale: bool = False) -> Any:
    """Converts a tensor. With `scale`, integers from 0 to 255 match floats from 0 to 1."""
    if isinstance(img, Tensor) and scale and img.is_floating_point() != dtype.is_floating_point:
        img = img * 255.999 if img.is_floating_point() else img / 255
    return img.to(dtype) if isinstance(img, Tensor) else img


@_transform
def CenterCrop(img: Any, size: Any) -> Any:
    """Cuts out the middle of the image."""
    top, left = [round(n) if n > 0 else int(n) for n in np.subtract(_size(img), _pair(size)) / 2]
    return crop(img, top, left, *_pair(size))


@_transform
def Grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """Keeps only the brightness, in one channel or in three equal ones."""
    if num_output_channels not in (1, 3):
        raise ValueError("Grayscale: num_output_channels must be 1 or 3")
    if not isinstance(img, Tensor):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    if img.shape[-3] != 1:
        red, green, blue = img.split(1, -3)
        img = (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)
    return img.expand(*img.shape[:-3], num_output_channels, -1, -1).clone()


@_transform
def RandomCrop(
    img: Any, size: Any, padding: Any = None, pad_if_needed: bool = False, fill: Any = 0,
    padding_mode: str = "constant",
) -> Any:  # fmt: skip
    """Pads the image if asked to, and cuts out a rectangle at a random place."""
    img = img if padding is None else pad(img, padding, fill, padding_mode)
    lacking = np.subtract(_pair(size), _size(img)).clip(0)
    if lacking.any() and not pad_if_needed:
        raise ValueError(f"RandomCrop: cannot cut {_pair(size)} from an image of {_size(img)}")
    img = pad(img, lacking[::-1], fill, padding_mode) if lacking.any() else img
    top, left = stream(None).integers(np.subtract(_size(img), _pair(size)) + 1).tolist()
    return crop(img, top, left, *_pair(size))


@_transform
def RandomResizedCrop(
    img: Any, size: Any, scale: Any = (0.08, 1.0), ratio: Any = (3 / 4, 4 / 3),
    interpolation: int = BILINEAR, antialias: bool | None = True,
) -> Any:  # fmt: skip
    """Cuts out a random share `scale` of the area, of a random width / height, and resizes it."""
    (rows, columns), uniform = _size(img), stream(None).uniform
    for _ in range(10):
        area, aspect = rows * columns * uniform(*scale), math.exp(uniform(*np.log(ratio)))
        height, width = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < height <= rows and 0 < width <= columns:
            img = RandomCrop((height, width))(img)
            break
    else:  # none fitted: take as much of the middle as the ratios allow
        height, width = min(rows, round(columns / ratio[0])), min(columns, round(rows * ratio[1]))
        img = crop(img, (rows - height) // 2, (columns - width) // 2, height, width)
    return resize(img, _pair(size), interpolation, None, antialias)


@_transform
def RandomHorizontalFlip(img: Any, p: float = 0.5) -> Any:
    """Swaps left and right with probability `p`."""
    return hflip(img) if stream(None).random() < p else img


@_transform
def RandomVerticalFlip(img: Any, p: float = 0.5) -> Any:
    """Swaps top and bottom with probability `p`."""
    return vflip(img) if stream(None).random() < p else img


def _around(middle: float, spread: Any, least: float = -math.inf) -> float:
    """A random number within `spread` of `middle`, or between the two numbers in `spread`."""
    low, high = spread if np.ndim(spread) else (max(middle - spread, least), middle + spread)
    if not least <= low <= high:
        raise ValueError(f"cannot draw from a range of {spread}")
    return stream(None).uniform(low, high)


@_transform
def RandomRotation(
    img: Any, degrees: Any, interpolation: int = NEAREST, expand: bool = False, center: Any = None,
    fill: Any = 0,
) -> Any:  # fmt: skip
    """Turns the image by up to `degrees` either way, or by an angle in a (least, most) range."""
    return rotate(img, _around(0, degrees), interpolation, expand, center, fill)


@_transform
def ColorJitter(
    img: Any, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0
) -> Any:
    """Scales brightness, contrast and saturation, and turns the hue, in a random order."""
    if isinstance(img, Tensor):
        if img.requires_grad:
            raise RuntimeError("ColorJitter has no gradient: detach() the image first")
        pic = to_pil_image(img.clamp(0, 1) + 0.5 / 255 if img.is_floating_point() else img)
        pic = ColorJitter(brightness, contrast, saturation, hue)(pic)
        return ToDtype(img.dtype, scale=True)(tensor(_planes(pic), device=img.device))
    spreads = {"Brightness": brightness, "Contrast": contrast, "Color": saturation, "hue": hue}
    for name in stream(None).permutation([name for name in spreads if spreads[name]]):
        if name != "hue":
            img = getattr(pillow("ImageEnhance"), name)(img).enhance(_around(1, spreads[name], 0))
        elif img.mode not in ("1", "L", "I", "F"):  # grey has no hue
            turn, (hues, *others) = int(255 * _around(0, hue)), img.convert("HSV").split()
            hues = hues.point([(level + turn) % 256 for level in range(256)])
            img = pillow().merge("HSV", [hues, *others]).convert(img.mode)
    return img
