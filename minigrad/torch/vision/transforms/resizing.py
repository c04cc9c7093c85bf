"""Resampling a picture to another size.

Each new pixel is a weighted mean of the old ones near it. When a picture shrinks, the filter that
gives the weights is widened to match, so that no pixel is skipped: that is antialiasing.
"""

from collections.abc import Callable
from enum import Enum
from typing import Any

import numpy as np

from ....core import Tensor
from ....nn.functional import interpolate
from ....ops.creation import tensor
from .cropping import crop
from .pictures import as_floats, get_size, is_tensor, pair, rounded_like

PILLOW_NUMBERS = ["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"]


class InterpolationMode(Enum):
    """How values between pixels are found. Pillow's constants, such as Image.BICUBIC, serve too."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"

    @classmethod
    def _missing_(cls, value: Any) -> Any:
        return cls(PILLOW_NUMBERS[value]) if value in range(len(PILLOW_NUMBERS)) else None


NEAREST = InterpolationMode.NEAREST
BILINEAR = InterpolationMode.BILINEAR


def pillow_number(interpolation: Any) -> int:
    return PILLOW_NUMBERS.index(InterpolationMode(interpolation).value.removesuffix("-exact"))


def _cubic(x: np.ndarray) -> np.ndarray:
    """The Catmull-Rom spline."""
    x = abs(x)
    return np.where(x < 1, 1 - 2.5 * x**2 + 1.5 * x**3, -0.5 * (x - 1) * (x - 2) ** 2)


# How far each filter reaches, and the weight of a pixel at the distance x within that reach.
FILTERS: dict[str, tuple[float, Callable[[np.ndarray], np.ndarray]]] = {
    "box": (0.5, np.ones_like),
    "bilinear": (1, lambda x: 1 - abs(x)),
    "hamming": (1, lambda x: np.sinc(x) * (0.54 + 0.46 * np.cos(np.pi * x))),
    "bicubic": (2, _cubic),
    "lanczos": (3, lambda x: np.sinc(x) * np.sinc(x / 3)),
}


def resize(
    img: Any, size: Any, interpolation: Any = BILINEAR, max_size: int | None = None,
    antialias: bool | None = True,
) -> Any:  # fmt: skip
    """Resamples to (height, width), or so that the shorter side is `size`.

    The longer side is then at most `max_size`. A PIL image is always antialiased.
    """
    height, width = _new_size(get_size(img), size, max_size)
    mode = InterpolationMode(interpolation).value
    if [height, width] == get_size(img):
        return img
    if not is_tensor(img):
        return img.resize((width, height), pillow_number(mode))
    stack = as_floats(img).reshape(1, -1, *get_size(img))
    if antialias and mode in FILTERS:
        stack = _filtered(_filtered(stack, height, mode).mT, width, mode).mT
    else:
        stack = interpolate(stack, (height, width), mode=mode)
    return rounded_like(stack.contiguous().view(*img.shape[:-2], height, width), img)


def _new_size(old: list[int], size: Any, max_size: int | None) -> list[int]:
    if size is None and max_size:
        new = [n * max_size // max(old) for n in old]
    elif np.size(size) == 1:
        shorter = pair(size)[0]
        if max_size is not None and max_size <= shorter:
            raise ValueError(f"resize: max_size {max_size} must be more than size {size}")
        new = [n * shorter // min(old) for n in old]
        if max_size is not None and max(new) > max_size:
            new = [n * max_size // max(new) for n in new]
    elif max_size is None:
        new = pair(size)
    else:
        raise ValueError(f"resize: max_size goes only with a single size, got {size}")
    if not all(isinstance(n, int) and n > 0 for n in new):
        raise ValueError(f"resize: a picture cannot have the size {new}")
    return new


def _filtered(x: Tensor, new: int, mode: str) -> Tensor:
    """`x` with `new` rows. The weights depend only on the sizes, so the host works them out."""
    old = x.shape[-2]
    if new == old:
        return x
    reach, weight_at = FILTERS[mode]
    stretch = max(old / new, 1)
    centres = (np.arange(new)[:, None] + 0.5) * (old / new)
    first = np.floor(centres - reach * stretch + 0.5)
    rows = first + np.arange(np.ceil(2 * reach * stretch))  # for each new row, the old ones
    distances = (rows + 0.5 - centres) / stretch
    counts = (distances <= reach) & (rows >= 0) & (rows < old)
    weights = weight_at(distances) * counts
    weights /= weights.sum(1, keepdims=True)
    index = tensor(rows.clip(0, old - 1).astype(int).ravel(), device=x.device)
    neighbours = x.index_select(-2, index).unflatten(-2, rows.shape)
    return (neighbours * x.new_tensor(weights[..., None])).sum(-2)


def resized_crop(
    img: Any, top: int, left: int, height: int, width: int, size: Any,
    interpolation: Any = BILINEAR, antialias: bool | None = True,
) -> Any:  # fmt: skip
    """`crop`, and then `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)
