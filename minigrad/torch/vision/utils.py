"""Many images as one picture. It is put together on the host, since it is made to be looked at."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...core.tensor import Tensor
from ...ops import creation
from .transforms import to_pil_image

__all__ = ["make_grid", "save_image"]


def make_grid(
    tensor: Any, nrow: int = 8, padding: int = 2, normalize: bool = False, value_range: Any = None,
    scale_each: bool = False, pad_value: float = 0.0,
) -> Tensor:  # fmt: skip
    """A batch or list of images as one colour image, with `nrow` of them in each row."""
    images = np.array(tensor, ndmin=4)
    if images.ndim != 4 or not len(images) or nrow < 1:
        raise ValueError(f"make_grid: cannot lay out shape {images.shape} in rows of {nrow}")
    images = images.repeat(3, 1) if images.shape[1] == 1 else images
    if normalize:
        over = (1, 2, 3) if scale_each else None
        low, high = value_range or [f(images, over, keepdims=True) for f in (np.min, np.max)]
        images = ((images.clip(low, high) - low) / np.maximum(high - low, 1e-5)).astype("f4")
    count, channels, height, width = images.shape
    gap, columns = padding if count > 1 else 0, min(nrow, count)
    size = math.ceil(count / columns) * (height + gap) + gap, columns * (width + gap) + gap
    grid = np.full((channels, *size), pad_value, images.dtype)
    for i, image in enumerate(images):
        top, left = i // columns * (height + gap) + gap, i % columns * (width + gap) + gap
        grid[:, top : top + height, left : left + width] = image
    return creation.tensor(grid, device=tensor[0].device)


def save_image(tensor: Any, fp: Any, format: str | None = None, **kwargs: Any) -> None:
    """Write `make_grid(tensor, **kwargs)` to a path or file. 0 is black, and 1 is white."""
    pixels = make_grid(tensor, **kwargs).numpy().transpose(1, 2, 0) * 255 + 0.5
    to_pil_image(pixels.clip(0, 255).astype("u1")).save(fp, format=format)
