"""Turning, shearing and tilting a picture.

A warp is worked backwards: a 3 by 3 matrix takes each pixel (x, y, 1) of the result to the place
in the picture that it shows. x runs to the right and y down. A pixel's centre lies at a half.
"""

import math
from typing import Any

import numpy as np

from ....core import Tensor
from ....nn import functional as F
from ....ops.creation import arange, ones_like
from ....ops.joining import stack
from .pictures import as_floats, colour, get_image_size, is_tensor, pair, pillow, rounded_like
from .resizing import BILINEAR, NEAREST, InterpolationMode, pillow_number

DECIMALS = 4  # of a corner's place that count. Rounding errors must not add a line of pixels.


def _shift(by: Any) -> np.ndarray:
    return np.array([[1, 0, by[0]], [0, 1, by[1]], [0, 0, 1]])


def _turn(degrees: float) -> np.ndarray:
    """Clockwise, since y runs down."""
    cos = math.cos(math.radians(degrees))
    sin = math.sin(math.radians(degrees))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _unshear(degrees: list[float]) -> np.ndarray:
    """Undoes a shear along x and then one along y."""
    x, y = np.tan(np.radians(degrees))
    return np.array([[1 + x * y, x, 0], [y, 1, 0], [0, 0, 1]])


def affine(
    img: Any, angle: float, translate: Any, scale: float, shear: Any, interpolation: Any = NEAREST,
    fill: Any = None, center: Any = None,
) -> Any:  # fmt: skip
    """Shears, turns clockwise and scales about `center`, and then moves by `translate` pixels."""
    if scale <= 0:
        raise ValueError(f"affine: the scale must be positive, got {scale}")
    middle = np.divide(get_image_size(img), 2)
    pivot = middle if center is None else np.array(pair(center))
    if is_tensor(img):
        pivot = pivot - middle
    shears = pair(shear) if np.ndim(shear) else [shear, 0]
    undo = _unshear(shears) @ _turn(-angle) @ np.diag([1 / scale, 1 / scale, 1])
    matrix = _shift(pivot) @ undo @ _shift(-pivot - pair(translate))
    if is_tensor(img):
        return _warped(img, matrix, get_image_size(img), interpolation, fill)
    return _redrawn(img, pillow().AFFINE, matrix.flat[:6], interpolation, fill)


def rotate(
    img: Any, angle: float, interpolation: Any = NEAREST, expand: bool = False, center: Any = None,
    fill: Any = None,
) -> Any:  # fmt: skip
    """Turns anticlockwise by `angle` degrees. With `expand`, the result grows to hold it all."""
    if not is_tensor(img):
        number = pillow_number(interpolation)
        return img.rotate(angle, number, expand, center, fillcolor=colour(fill, img))
    size = get_image_size(img)
    middle = np.divide(size, 2)
    pivot = np.zeros(2) if center is None else pair(center) - middle
    matrix = _shift(pivot) @ _turn(angle) @ _shift(-pivot)
    if expand:
        reach = abs(matrix[:2, :2]) @ middle  # of the farthest corner, across and down
        ends = middle + matrix[:2, 2] + [-reach, reach]
        low, high = ends.round(DECIMALS)
        size = (np.ceil(high) - np.floor(low)).astype(int).tolist()
    return _warped(img, matrix, size, interpolation, fill)


def perspective(
    img: Any, startpoints: Any, endpoints: Any, interpolation: Any = BILINEAR, fill: Any = None
) -> Any:
    """Moves four points (x, y) to four others, and keeps straight lines straight."""
    if np.shape(startpoints) != (4, 2) or np.shape(endpoints) != (4, 2):
        raise ValueError("perspective: expected four points (x, y) to start from, and four to end")
    # With the matrix's last entry 1, each coordinate gives a linear equation in the other eight.
    equations = []
    for (u, v), (x, y) in zip(startpoints, endpoints):
        equations.append([x, y, 1, 0, 0, 0, -u * x, -u * y])
        equations.append([0, 0, 0, x, y, 1, -v * x, -v * y])
    entries = np.linalg.lstsq(equations, np.ravel(startpoints), rcond=None)[0].astype(np.float32)
    if not is_tensor(img):
        return _redrawn(img, pillow().PERSPECTIVE, entries, interpolation, fill)
    middle = np.divide(get_image_size(img), 2)
    matrix = _shift(-middle) @ np.append(entries, 1).reshape(3, 3) @ _shift(middle)
    return _warped(img, matrix, get_image_size(img), interpolation, fill)


def _redrawn(img: Any, kind: int, entries: np.ndarray, interpolation: Any, fill: Any) -> Any:
    """Pillow counts places from the top left corner."""
    number = pillow_number(interpolation)
    return img.transform(img.size, kind, entries.tolist(), number, fillcolor=colour(fill, img))


def _warped(img: Tensor, matrix: Any, size: list[int], interpolation: Any, fill: Any) -> Tensor:
    """A tensor of the given (width, height). Here places are counted from the middle."""
    mode = InterpolationMode(interpolation).value
    if mode not in ("nearest", "bilinear"):
        raise ValueError(f"a tensor is warped with NEAREST or BILINEAR, not {interpolation}")
    pixels = as_floats(img).reshape(1, -1, *img.shape[-2:])
    across, down = (arange(n, dtype=pixels.dtype, device=img.device) - (n - 1) / 2 for n in size)
    x = across.expand(size[::-1])
    y = down[:, None].expand(size[::-1])
    halves = [*np.divide(get_image_size(img), 2), 1]  # grid_sample puts the edges at -1 and 1
    to_grid = pixels.new_tensor(matrix.T) / pixels.new_tensor(halves)
    places = stack([x, y, ones_like(x)], -1) @ to_grid
    grid = (places[..., :2] / places[..., 2:])[None]
    warped = F.grid_sample(pixels, grid, mode, align_corners=False)
    if fill is not None:
        covered = F.grid_sample(ones_like(pixels[:, :1]), grid, mode, align_corners=False)
        background = pixels.new_tensor(colour(fill, img)).view(-1, 1, 1)
        warped = warped.view(-1, len(background), *x.shape)
        warped = warped * covered + background * (1 - covered)
    return rounded_like(warped.view(*img.shape[:-2], *x.shape), img)
