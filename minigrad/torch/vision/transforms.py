"""Steps that turn a picture into a network's input, and vary it so that training sees more.

A picture is a PIL image, or a tensor of shape (..., channels, height, width): floats from 0 to 1,
or uint8 from 0 to 255. Pillow moves the pixels of both kinds, so a tensor makes a round trip to
the host: crop and resize before ToTensor where you can. Grayscale and ColorJitter must come there.

A transform is written as a function of the picture and some settings. At the end `_class` makes a
class of each, so that `Pad(2)(img)` is `pad(img, 2)`.
"""

import inspect
import sys
from dataclasses import MISSING, field, make_dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from ...core.dtypes import INTEGER, float32
from ...nn.functional import interpolate
from ...ops import variates
from ...ops.creation import Tensor, tensor
from ...ops.generator import stream
from ...ops.limits import finfo, iinfo
from ...tools.extras import require

functional = v2 = sys.modules[__name__]  # one module serves for torchvision's three
# The numbers are Pillow's.
InterpolationMode = IntEnum("InterpolationMode", "NEAREST LANCZOS BILINEAR BICUBIC BOX", start=0)
BILINEAR, RATIOS = InterpolationMode.BILINEAR, (3 / 4, 4 / 3)
JUST_UNDER = 1e-3  # scaling by 255.999 gives each of the 256 levels an equal part of [0, 1]


def _pillow(module: str = "Image") -> Any:
    return require(f"PIL.{module}", "vision")


def _class(function: Any) -> Any:
    """A dataclass whose fields are the function's settings, and whose objects call it."""
    fields = []
    for p in [*inspect.signature(function).parameters.values()][1:]:
        default: Any = MISSING if p.default is p.empty else p.default
        fields.append((p.name, Any, field(default=default, kw_only=p.kind is p.KEYWORD_ONLY)))
    name = function.__name__.title().replace("_", "").replace("Pil", "PIL")
    namespace = {"__call__": lambda self, img: function(img, **vars(self))}
    cls = make_dataclass(name, fields, namespace=namespace, eq=False)
    cls.__module__, cls.__doc__ = __name__, function.__doc__
    return cls


def _picture(pic: Any) -> Any:
    if not isinstance(pic, _pillow().Image):
        raise TypeError(f"this transform needs a PIL image, got {type(pic).__name__}")
    return pic


def _planes(pic: Any) -> np.ndarray:
    """A PIL image or a (height, width, channels) array, with its channels first."""
    return np.atleast_3d(pic if isinstance(pic, np.ndarray) else _picture(pic)).transpose(2, 0, 1)


def _size(img: Any) -> Any:
    """(height, width)"""
    return img.shape[-2:] if isinstance(img, Tensor) else _picture(img).size[::-1]


def _redraw(img: Any, change: Any) -> Any:
    """Apply `change` to a PIL image, or to each plane of a tensor as a PIL image of floats."""
    if not isinstance(img, Tensor):
        return change(img)
    if img.requires_grad:
        raise RuntimeError("this transform has no gradient: detach() the image first")
    planes = img._download().astype("f4").reshape(-1, *_size(img))
    planes = np.stack([change(_pillow().fromarray(plane)) for plane in planes])
    return _as_pixels(tensor(planes.reshape(*img.shape[:-2], *planes.shape[1:])), img)


def _as_pixels(x: Tensor, like: Tensor) -> Tensor:
    if like.dtype.kind == INTEGER:  # a bicubic filter overshoots, which must not wrap around
        limits = iinfo(like.dtype)
        x = x.round().clamp(limits.min, limits.max)
    return x.to(like)


def _crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """A rectangle of the image. What lies outside the image is black."""
    return _redraw(img, lambda each: each.crop((left, top, left + width, top + height)))


def _limits(middle: float, spread: Any, least: float = -np.inf) -> tuple[float, float]:
    """The range within `spread` of `middle`, or the two numbers in `spread`."""
    if np.ndim(spread):
        return tuple(spread)
    return max(middle - spread, least), middle + spread


def _between(low: float, high: float) -> float:
    if not low <= high:
        raise ValueError(f"a random transform cannot draw from {low} up to {high}")
    return variates.uniform_number(stream(None), low, high)


def compose(img: Any, transforms: Any) -> Any:
    """Applies `transforms` in order."""
    steps = list(transforms)
    while steps:
        if [*map(type, steps[:2])] == [ToTensor, Normalize]:  # on the host, this needs no kernel
            img, steps = steps[1]._from_planes(_scaled(img)), steps[2:]
        else:
            img = steps.pop(0)(img)
    return img


def lambda_(img: Any, lambd: Any) -> Any:
    """Applies a function."""
    return lambd(img)


def _scaled(pic: Any) -> np.ndarray:
    planes = _planes(pic.convert("L") if getattr(pic, "mode", None) == "1" else pic)
    return planes / np.float32(255) if planes.dtype == np.uint8 else planes


def to_tensor(pic: Any) -> Tensor:
    """A PIL image or NumPy array as a (channels, height, width) tensor. Bytes become 0 to 1."""
    return tensor(_scaled(pic))


def pil_to_tensor(pic: Any) -> Tensor:
    """Like ToTensor, but bytes stay bytes."""
    return tensor(_planes(_picture(pic)))


def to_image(pic: Any) -> Tensor:
    """Like PILToTensor, but it also takes a NumPy array, and a tensor passes through."""
    return pic if isinstance(pic, Tensor) else tensor(_planes(pic))


def convert_image_dtype(img: Tensor, dtype: Any = float32) -> Tensor:
    """Converts a tensor so that white stays white: 1 in floats, and the largest integer."""
    if img.is_floating_point() and dtype.is_floating_point:
        return img.to(dtype)
    if dtype.is_floating_point:
        return img.to(dtype.wide).div(iinfo(img.dtype).max).to(dtype)
    levels = iinfo(dtype).max + 1
    if img.is_floating_point():
        img = img.to(img.dtype.wide)
        if levels * finfo(img.dtype).eps > 1:
            raise RuntimeError(f"a picture of {img.dtype.name} cannot be scaled to {dtype.name}")
        return (img * (levels - JUST_UNDER)).clamp(max=levels - 1).to(dtype)
    old_levels = iinfo(img.dtype).max + 1
    if levels < old_levels:
        return (img // (old_levels // levels)).to(dtype)
    return img.to(dtype) * (levels // old_levels)


def to_dtype(img: Tensor, dtype: Any, scale: bool = False) -> Tensor:
    """Converts a tensor. With `scale`, as ConvertImageDtype does."""
    return convert_image_dtype(img, dtype) if scale else img.to(dtype)


def to_pil_image(pic: Any) -> Any:
    """A (channels, height, width) tensor or (height, width, channels) array as a PIL image."""
    planes = np.array(pic.detach(), ndmin=3) if isinstance(pic, Tensor) else _planes(pic)
    if planes.dtype.kind == "f":
        planes = (planes * 255).astype(np.uint8)
    is_grey = len(planes) == 1
    if planes.dtype != np.uint8 and not (is_grey and planes.dtype in (np.int16, np.int32)):
        raise TypeError(f"ToPILImage: expected uint8 or floats, got {planes.dtype}")
    return _pillow().fromarray(planes[0] if is_grey else planes.transpose(1, 2, 0))


class Normalize:
    """Subtracts `mean` from each channel of a tensor, and divides by `std`."""

    _stamp: Any = None  # of the mean and std that were last copied to the host

    def __init__(self, mean: Any, std: Any) -> None:
        if not np.all(np.asarray(std)):
            raise ValueError(f"Normalize: cannot divide by a std of {std}")
        self.mean, self.std = [tensor(np.asarray(x, "f4").reshape(-1, 1, 1)) for x in (mean, std)]

    def __call__(self, img: Tensor) -> Tensor:
        if not isinstance(img, Tensor) or not img.is_floating_point():
            raise TypeError("Normalize: expected a tensor of floats; put ToTensor() before it")
        if img.ndim < 3 or not {len(self.mean), len(self.std)} <= {1, img.shape[-3]}:
            raise ValueError(f"Normalize: mean and std do not fit the channels of {img.shape}")
        return (img - self.mean.to(img)).div_(self.std.to(img))

    def _from_planes(self, planes: np.ndarray) -> Tensor:
        stamp = [(id(x), x._array.storage.version) for x in (self.mean, self.std)]
        if stamp != self._stamp:
            self._on_host, self._stamp = (self.mean._download(), self.std._download()), stamp
        mean, std = self._on_host
        fits = planes.dtype == mean.dtype == std.dtype and {len(mean), len(std)} <= {1, len(planes)}
        return tensor((planes - mean) / std) if fits else self(tensor(planes))


def resize(img: Any, size: Any, interpolation: Any = BILINEAR, *, antialias: Any = True) -> Any:
    """Resamples to (height, width), or so that the shorter side is `size`."""
    size = np.multiply(_size(img), size) // min(_size(img)) if np.size(size) == 1 else size
    mode = InterpolationMode(interpolation).name.lower()
    if isinstance(img, Tensor) and (mode == "nearest" or not antialias):  # unlike Pillow
        out = interpolate(img.reshape(1, -1, *_size(img)) * 1.0, [*map(int, size)], mode=mode)
        return _as_pixels(out.view(*img.shape[:-2], *size), img)
    return _redraw(img, lambda each: each.resize((size[1], size[0]), interpolation))


def pad(img: Any, padding: Any, *, padding_mode: Any = "constant") -> Any:
    """Adds a border of one width, (across, down) or (left, top, right, bottom).

    It is black, unless `padding_mode` is "edge", "reflect" or "symmetric".
    """
    left, top, right, bottom = np.broadcast_to(np.tile(padding, 4 // np.size(padding)), 4)

    def padded(each: Any) -> Any:
        out = each.crop((-left, -top, each.width + right, each.height + bottom))
        if padding_mode != "constant":
            sides = [(top, bottom), (left, right), (0, 0)][: np.ndim(each)]
            out.paste(_pillow().fromarray(np.pad(each, sides, padding_mode)))
        return out

    return _redraw(img, padded)


def center_crop(img: Any, size: Any) -> Any:
    """Cuts out the middle of the image."""
    top, left = [round(n) if n > 0 else int(n) for n in np.subtract(_size(img), size) / 2]
    return _crop(img, top, left, *np.broadcast_to(size, 2))


def random_crop(img: Any, size: Any, padding: Any = 0, *, padding_mode: str = "constant") -> Any:
    """Pads the image if asked to, and cuts out a rectangle at a random place."""
    img = pad(img, padding, padding_mode=padding_mode) if padding else img
    if min(spare := np.subtract(_size(img), size)) < 0:
        raise ValueError(f"RandomCrop: cannot cut {size} from an image of {_size(img)}")
    top, left = _corner(spare) if spare.any() else (0, 0)
    return _crop(img, top, left, *np.broadcast_to(size, 2))


def _corner(spare: Any) -> list[int]:
    """A random (top, left) for a rectangle that leaves so many rows and columns to spare."""
    return [variates.integers(stream(None), 1, 0, int(room) + 1).item() for room in spare]


def random_resized_crop(x: Any, size: Any, scale: Any = (0.08, 1), ratio: Any = RATIOS) -> Any:
    """Cuts out a random fraction `scale` of the area, in a random aspect ratio, and resizes it."""
    (rows, columns), size = _size(x), np.broadcast_to(size, 2)
    for _ in range(10):
        area = rows * columns * _between(*scale)
        aspect = np.exp(_between(*np.log(ratio)))
        height, width = round(np.sqrt(area / aspect)), round(np.sqrt(area * aspect))
        if 0 < height <= rows and 0 < width <= columns:
            top, left = _corner([rows - height, columns - width])
            return resize(_crop(x, top, left, height, width), size)
    # None fitted: take as much of the middle as the ratios allow.
    height, width = min(rows, round(columns / ratio[0])), min(columns, round(rows * ratio[1]))
    return resize(_crop(x, (rows - height) // 2, (columns - width) // 2, height, width), size)


def random_horizontal_flip(img: Any, p: float = 0.5) -> Any:
    """Swaps left and right with probability `p`."""
    return hflip(img) if _between(0, 1) < p else img


def random_vertical_flip(img: Any, p: float = 0.5) -> Any:
    """Swaps top and bottom with probability `p`."""
    return _redraw(img, _pillow("ImageOps").flip) if _between(0, 1) < p else img


def random_rotation(img: Any, degrees: Any) -> Any:
    """Turns the image by up to `degrees` either way, or by an angle in a (least, most) range."""
    angle = _between(*_limits(0, degrees))
    return _redraw(img, lambda each: each.rotate(angle))


def grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """Keeps only the brightness of a PIL image, in one channel or in three equal ones."""
    return _picture(img).convert("L").convert({1: "L", 3: "RGB"}[num_output_channels])


def color_jitter(
    img: Any, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0
) -> Any:
    """Scales a PIL image's brightness, contrast and saturation, and turns its hue, in any order."""
    img = _picture(img)
    spreads = {"Brightness": brightness, "Contrast": contrast, "Color": saturation, "hue": hue}
    order = variates.permutation(stream(None), len(spreads))
    amounts = {}
    for name, spread in spreads.items():
        neutral, least = (0, -np.inf) if name == "hue" else (1, 0)
        limits = _limits(neutral, spread or 0, least)
        if limits != (neutral, neutral):
            amounts[name] = _between(*limits)
    for name in np.array([*spreads])[order].tolist():
        if name not in amounts:
            continue
        if name != "hue":
            img = getattr(_pillow("ImageEnhance"), name)(img).enhance(amounts[name])
        elif img.mode not in ("1", "L", "I", "F"):  # grey has no hue
            turn = int(255 * amounts[name])
            hues, *others = img.convert("HSV").split()
            hues = hues.point([(level + turn) % 256 for level in range(256)])
            img = _pillow().merge("HSV", [hues, *others]).convert(img.mode)
    return img


def normalize(tensor: Tensor, mean: Any, std: Any) -> Tensor:
    """`Normalize`, as a function."""
    return Normalize(mean, std)(tensor)


def hflip(img: Any) -> Any:
    """Swaps left and right."""
    return img.flip(-1) if isinstance(img, Tensor) else _pillow("ImageOps").mirror(img)


Compose, Lambda, Grayscale, ColorJitter = map(_class, [compose, lambda_, grayscale, color_jitter])
ToTensor, ToImage, ToDtype, ToPILImage = map(_class, [to_tensor, to_image, to_dtype, to_pil_image])
PILToTensor, ConvertImageDtype = map(_class, [pil_to_tensor, convert_image_dtype])
Resize, Pad, CenterCrop, RandomRotation = map(_class, [resize, pad, center_crop, random_rotation])
RandomCrop, RandomResizedCrop = map(_class, [random_crop, random_resized_crop])
RandomHorizontalFlip = _class(random_horizontal_flip)
RandomVerticalFlip = _class(random_vertical_flip)
