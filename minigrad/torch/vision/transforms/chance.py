"""Random transforms: each draws its settings, and then calls a function that has no chance in it.

The draws are torchvision's, in number and in order, so a seed gives the same pictures. One draw
serves a whole batch.
"""

import math
import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from ....core import Tensor
from ....ops import variates
from ....ops.generator import stream
from ....ops.sampling import randn
from . import colours, cropping, warping
from .pictures import colour, get_dimensions, get_image_size, get_size, is_tensor, pair
from .resizing import BILINEAR, NEAREST, resized_crop

ATTEMPTS = 10  # at a rectangle that fits


def between(low: float, high: float) -> float:
    if not low <= high:
        raise ValueError(f"a random transform cannot draw from {low} up to {high}")
    return variates.uniform_number(stream(None), low, high)


def below(n: int) -> int:
    return variates.integers(stream(None), 1, 0, n).item()


def happens(p: float) -> bool:
    return between(0, 1) < p


def shuffled(things: Any) -> list[Any]:
    return [things[i] for i in variates.permutation(stream(None), len(things)).tolist()]


def _limits(middle: float, spread: Any, least: float = -math.inf) -> tuple[float, ...]:
    """The range within `spread` of `middle`, or the numbers in `spread`."""
    if np.ndim(spread):
        return tuple(spread)
    return max(middle - spread, least), middle + spread


# Doing something, or not


def random_apply(img: Any, transforms: Any, p: float = 0.5) -> Any:
    """Applies all of `transforms` with probability `p`."""
    if happens(p):
        for transform in transforms:
            img = transform(img)
    return img


def random_choice(img: Any, transforms: Any, p: Any = None) -> Any:
    """Applies one of `transforms`. As in torchvision, Python's `random` picks it."""
    (transform,) = random.choices(transforms, p)
    return transform(img)


def random_order(img: Any, transforms: Any) -> Any:
    """Applies `transforms` in an order that Python's `random` picks."""
    order = list(transforms)
    random.shuffle(order)
    for transform in order:
        img = transform(img)
    return img


def random_horizontal_flip(img: Any, p: float = 0.5) -> Any:
    return cropping.hflip(img) if happens(p) else img


def random_vertical_flip(img: Any, p: float = 0.5) -> Any:
    return cropping.vflip(img) if happens(p) else img


def random_grayscale(img: Any, p: float = 0.1) -> Any:
    return colours.rgb_to_grayscale(img, get_dimensions(img)[0]) if happens(p) else img


def random_invert(img: Any, p: float = 0.5) -> Any:
    return colours.invert(img) if happens(p) else img


def random_posterize(img: Any, bits: int, p: float = 0.5) -> Any:
    return colours.posterize(img, bits) if happens(p) else img


def random_solarize(img: Any, threshold: float, p: float = 0.5) -> Any:
    return colours.solarize(img, threshold) if happens(p) else img


def random_adjust_sharpness(img: Any, sharpness_factor: float, p: float = 0.5) -> Any:
    return colours.adjust_sharpness(img, sharpness_factor) if happens(p) else img


def random_autocontrast(img: Any, p: float = 0.5) -> Any:
    return colours.autocontrast(img) if happens(p) else img


def random_equalize(img: Any, p: float = 0.5) -> Any:
    return colours.equalize(img) if happens(p) else img


# Rectangles, each as (top, left, height, width)


def padded_for_crop(
    img: Any, size: Any, padding: Any, pad_if_needed: bool, fill: Any, padding_mode: str
) -> Any:
    if padding:
        img = cropping.pad(img, padding, fill, padding_mode)
    down, across = np.subtract(pair(size), get_size(img)).clip(min=0).tolist()
    if pad_if_needed and (down or across):
        img = cropping.pad(img, (across, down), fill, padding_mode)
    return img


def draw_crop(img: Any, output_size: Any) -> tuple[int, ...]:
    rows, columns = cropping.room_to_spare(img, output_size)
    corner = (below(rows + 1), below(columns + 1)) if rows or columns else (0, 0)
    return *corner, *pair(output_size)


def random_crop(
    img: Any, size: Any, padding: Any = None, pad_if_needed: bool = False, fill: Any = 0,
    padding_mode: str = "constant",
) -> Any:  # fmt: skip
    """Pads the picture if asked to, and cuts out a rectangle at a random place."""
    img = padded_for_crop(img, size, padding, pad_if_needed, fill, padding_mode)
    return cropping.crop(img, *draw_crop(img, size))


def _sides(img: Any, scale: Any, ratio: Any) -> Iterator[tuple[int, int]]:
    """Attempts at two sides. `scale` bounds their share of the area, and `ratio` their ratio."""
    for _ in range(ATTEMPTS):
        area = math.prod(get_size(img)) * between(*scale)
        aspect = math.exp(between(*np.log(ratio)))
        yield round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))


def draw_resized_crop(img: Any, scale: Any, ratio: Any) -> tuple[int, ...]:
    rows, columns = get_size(img)
    for width, height in _sides(img, scale, ratio):
        if 0 < height <= rows and 0 < width <= columns:
            return below(rows - height + 1), below(columns - width + 1), height, width
    # None fitted: take as much of the middle as the ratios allow.
    height = min(rows, round(columns / ratio[0]))
    width = min(columns, round(rows * ratio[1]))
    return (rows - height) // 2, (columns - width) // 2, height, width


def random_resized_crop(
    img: Any, size: Any, scale: Any = (0.08, 1.0), ratio: Any = (3 / 4, 4 / 3),
    interpolation: Any = BILINEAR, antialias: bool | None = True,
) -> Any:  # fmt: skip
    """Cuts out a random fraction `scale` of the area, in a random aspect ratio, and resizes it."""
    top, left, height, width = draw_resized_crop(img, scale, ratio)
    return resized_crop(img, top, left, height, width, pair(size), interpolation, antialias)


def random_erasing(
    img: Tensor, p: float = 0.5, scale: Any = (0.02, 0.33), ratio: Any = (0.3, 3.3), value: Any = 0,
    inplace: bool = False,
) -> Tensor:  # fmt: skip
    """Paints a rectangle of a tensor in the colour `value`, or with noise if that is "random"."""
    if not is_tensor(img):
        raise TypeError("RandomErasing needs a tensor: put ToTensor() before it")
    if isinstance(value, str) and value != "random":
        raise ValueError(f'RandomErasing: the value is a colour or "random", got {value!r}')
    if not happens(p):
        return img
    channels, rows, columns = get_dimensions(img)
    for height, width in _sides(img, scale, ratio):
        if height < rows and width < columns:
            if isinstance(value, str):
                paint = randn(channels, height, width, device=img.device)
            else:
                paint = img.new_tensor(colour(value, img)).view(-1, 1, 1)
            top = below(rows - height + 1)
            left = below(columns - width + 1)
            return cropping.erase(img, top, left, height, width, paint, inplace)
    return img


# Warps


def draw_angle(degrees: Any) -> float:
    """Up to `degrees` either way, or within a (least, most) range."""
    return between(*_limits(0, degrees))


def random_rotation(
    img: Any, degrees: Any, interpolation: Any = NEAREST, expand: bool = False, center: Any = None,
    fill: Any = 0,
) -> Any:  # fmt: skip
    return warping.rotate(img, draw_angle(degrees), interpolation, expand, center, fill)


def draw_affine(
    degrees: Any, translate: Any, scale_ranges: Any, shears: Any, img_size: Any
) -> tuple[float, tuple[int, ...], float, tuple[float, ...]]:
    """An angle, a move in pixels, a scale and two shears. `translate` is a share of each side."""
    angle = draw_angle(degrees)
    move = [0, 0]
    if translate is not None:
        if np.shape(translate) != (2,) or not all(0 <= share <= 1 for share in translate):
            raise ValueError(f"RandomAffine: translate is two shares from 0 to 1, got {translate}")
        move = [round(between(-most, most)) for most in np.multiply(translate, img_size)]
    scale = 1.0 if scale_ranges is None else between(*scale_ranges)
    shear = [0.0, 0.0]
    if shears is not None:
        for axis, limits in enumerate(np.reshape(_limits(0, shears), (-1, 2))):
            shear[axis] = between(*limits)
    return angle, tuple(move), scale, tuple(shear)


def random_affine(
    img: Any, degrees: Any, translate: Any = None, scale: Any = None, shear: Any = None,
    interpolation: Any = NEAREST, fill: Any = 0, center: Any = None,
) -> Any:  # fmt: skip
    drawn = draw_affine(degrees, translate, scale, shear, get_image_size(img))
    return warping.affine(img, *drawn, interpolation, fill, center)


def draw_perspective(width: int, height: int, distortion_scale: float) -> tuple[Any, Any]:
    """The four corners, clockwise, and a point near each."""
    across = int(distortion_scale * (width // 2)) + 1  # each point lies in a box of this size
    down = int(distortion_scale * (height // 2)) + 1
    corners = [[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]]
    boxes = [[0, 0], [width - across, 0], [width - across, height - down], [0, height - down]]
    return corners, [[left + below(across), top + below(down)] for left, top in boxes]


def random_perspective(
    img: Any, distortion_scale: float = 0.5, p: float = 0.5, interpolation: Any = BILINEAR,
    fill: Any = 0,
) -> Any:  # fmt: skip
    if not happens(p):
        return img
    height, width = get_size(img)
    corners, moved = draw_perspective(width, height, distortion_scale)
    return warping.perspective(img, corners, moved, interpolation, fill)


# Colours


def _draw_factor(spread: Any, neutral: float = 1, least: float = 0) -> float | None:
    limits = _limits(neutral, spread or 0, least)
    return None if limits == (neutral, neutral) else between(*limits)


def draw_jitter(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> tuple[Any, ...]:
    """An order for the four changes, and the factor of each. None leaves one out."""
    order = shuffled(range(4))
    factors = [_draw_factor(spread) for spread in (brightness, contrast, saturation)]
    return order, *factors, _draw_factor(hue, neutral=0, least=-math.inf)


def color_jitter(
    img: Any, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0
) -> Any:
    """Scales the brightness, contrast and saturation, and turns the hue, in any order."""
    changes = [colours.adjust_brightness, colours.adjust_contrast]
    changes += [colours.adjust_saturation, colours.adjust_hue]
    order, *factors = draw_jitter(brightness, contrast, saturation, hue)
    for i in order:
        if factors[i] is not None:
            img = changes[i](img, factors[i])
    return img


def random_blur(img: Any, kernel_size: Any, sigma: Any = (0.1, 2.0)) -> Any:
    """Blurs, with a `sigma` that is given or drawn from a (least, most) range."""
    return colours.gaussian_blur(img, kernel_size, between(*pair(sigma)))
