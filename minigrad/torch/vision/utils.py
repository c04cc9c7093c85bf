"""Many images as one picture. It is put together on the host, since it is made to be looked at."""

from typing import Any

import numpy as np

from ...core import dtypes
from ...ops import creation
from .transforms.pictures import to_pil_image


def make_grid(
    tensor: Any, nrow: int = 8, padding: int = 2, normalize: bool = False, value_range: Any = None,
    scale_each: bool = False, pad_value: float = 0.0,
) -> creation.Tensor:  # fmt: skip
    """A batch or list of images as one colour image, with `nrow` of them in each row."""
    batch = creation.tensor(tensor)  # a copy, which has no history
    images = np.array(batch, ndmin=4)
    if images.ndim != 4 or not len(images) or nrow < 1:
        raise ValueError(f"make_grid: cannot lay out shape {images.shape} in rows of {nrow}")
    if normalize:
        images = images.astype(np.result_type(images, "f4"))
        over: Any = {"axis": (1, 2, 3) if scale_each else None, "keepdims": True}
        low, high = value_range or (images.min(**over), images.max(**over))
        span = np.maximum(high - low, 1e-5, dtype=images.dtype)
        images = (images.clip(low, high) - low) / span
    gap, columns = padding if len(images) > 1 else 0, min(nrow, len(images))
    # Blank images fill the last row. Each image gets a gap above it and to its left.
    sides = (0, -len(images) % columns), (0, 0), (gap, 0), (gap, 0)
    cells = np.pad(images, sides, constant_values=pad_value)
    grid = np.block([list(row) for row in cells.reshape(-1, columns, *cells.shape[1:])])
    grid = np.pad(grid, [(0, 0), (0, gap), (0, gap)], constant_values=pad_value)
    if len(grid) == 1:
        grid = grid.repeat(3, 0)
    dtype = dtypes.float32 if normalize and not batch.is_floating_point() else batch.dtype
    return creation.tensor(grid, dtype=dtype, device=tensor[0].device)


def save_image(tensor: Any, fp: Any, format: str | None = None, **kwargs: Any) -> None:
    """Write `make_grid(tensor, **kwargs)` to a path or file. 0 is black, and 1 is white."""
    grid = make_grid(tensor, **kwargs)
    if not grid.is_floating_point():
        raise RuntimeError(f"save_image: expected floats from 0 to 1, got {grid.dtype.name}")
    pixels = grid.float()._download().transpose(1, 2, 0) * 255 + 0.5
    to_pil_image(pixels.clip(0, 255).astype("u1")).save(fp, format=format)
