"""Cutting, padding and flipping: pixels move, and none is mixed with another."""

from typing import Any

import numpy as np

from ....core import Tensor
from ....nn import functional as F
from ....ops.creation import tensor
from ....ops.joining import cat
from .pictures import colour, get_size, is_tensor, pair, pillow


def hflip(img: Any) -> Any:
    """Swaps left and right."""
    return img.flip(-1) if is_tensor(img) else pillow("ImageOps").mirror(img)


def vflip(img: Any) -> Any:
    """Swaps top and bottom."""
    return img.flip(-2) if is_tensor(img) else pillow("ImageOps").flip(img)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """A rectangle of the picture. What lies outside the picture is black."""
    top, left, height, width = map(int, (top, left, height, width))
    if min(height, width) < 0:
        raise ValueError(f"crop: a rectangle cannot be {height} high and {width} wide")
    if not is_tensor(img):
        return img.crop((left, top, left + width, top + height))
    rows, columns = get_size(img)
    margin = max(-top, -left, top + height - rows, left + width - columns, 0)
    if margin:
        img = F.pad(img, [margin] * 4)
    return img.narrow(-2, top + margin, height).narrow(-1, left + margin, width)


def center_crop(img: Any, output_size: Any) -> Any:
    """Cuts out the middle of the picture."""
    size = [int(n) for n in pair(output_size)]
    margins = np.subtract(get_size(img), size) / 2
    top, left = [round(n) if n > 0 else int(n) for n in margins]
    return crop(img, top, left, *size)


def room_to_spare(img: Any, size: Any) -> list[int]:
    """The rows and the columns that are left when `size` is cut out."""
    spare = np.subtract(get_size(img), pair(size)).tolist()
    if min(spare) < 0:
        raise ValueError(f"cannot cut {size} from a picture of {get_size(img)}")
    return spare


def five_crop(img: Any, size: Any) -> tuple[Any, ...]:
    """The four corners, in reading order, and the middle."""
    rows, columns = room_to_spare(img, size)
    corners = [crop(img, top, left, *pair(size)) for top in (0, rows) for left in (0, columns)]
    return *corners, center_crop(img, size)


def ten_crop(img: Any, size: Any, vertical_flip: bool = False) -> tuple[Any, ...]:
    """The five crops of the picture, and those of its mirror image."""
    mirrored = vflip(img) if vertical_flip else hflip(img)
    return five_crop(img, size) + five_crop(mirrored, size)


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """Adds a border of one width, (across, down) or (left, top, right, bottom).

    It has the colour `fill`, unless `padding_mode` is "edge", "reflect" or "symmetric".
    """
    widths = np.ravel(padding).tolist()
    if len(widths) not in (1, 2, 4):
        raise ValueError(f"pad: expected 1, 2 or 4 widths, got {padding}")
    left, top, right, bottom = widths * (4 // len(widths))
    if padding_mode == "constant":
        if is_tensor(img):
            return _bordered(img, [left, right, top, bottom], colour(fill, img))
        return pillow("ImageOps").expand(img, (left, top, right, bottom), colour(fill, img))
    height, width = get_size(img)
    rows = _repeated(height, top, bottom, padding_mode)
    columns = _repeated(width, left, right, padding_mode)
    if is_tensor(img):
        img = img.index_select(-2, tensor(rows, device=img.device))
        return img.index_select(-1, tensor(columns, device=img.device))
    padded = img.crop((0, 0, len(columns), len(rows)))  # for its mode and palette
    padded.frombytes(pillow().fromarray(np.asarray(img)[rows][:, columns]).tobytes())
    return padded


def _bordered(img: Tensor, widths: list[int], values: tuple[float, ...]) -> Tensor:
    if len(set(values)) == 1:
        return F.pad(img, widths, value=values[0])
    channels = zip(img.split(1, -3), values)
    return cat([F.pad(channel, widths, value=value) for channel, value in channels], -3)


def _repeated(n: int, before: int, after: int, mode: Any) -> np.ndarray:
    """Which of `n` lines each line of the padded picture shows. A negative width cuts."""
    if mode not in ("edge", "reflect", "symmetric"):
        raise ValueError(f"pad: the mode is constant, edge, reflect or symmetric, got {mode!r}")
    kept = np.arange(max(-before, 0), n - max(-after, 0))
    return np.pad(kept, (max(before, 0), max(after, 0)), mode)


def erase(img: Tensor, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Tensor:
    """Writes `v` over the h by w rectangle whose corner is in row i and column j."""
    if not is_tensor(img):
        raise TypeError("erasing needs a tensor: put ToTensor() before it")
    erased = img if inplace else img.clone()
    erased[..., i : i + h, j : j + w] = v
    return erased
