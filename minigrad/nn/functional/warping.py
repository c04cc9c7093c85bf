"""Reading an image at any points, as a spatial transformer does. Gradients reach the points too.

A point is (x, y), with -1 at the left and the top and 1 at the right and the bottom. With
`align_corners` those are the centres of the outer pixels, and without it their outer edges.
"""

from itertools import product
from typing import Any

from ...core import Tensor, integers
from ...ops.arguments import floats
from ...ops.creation import linspace, positions
from ...ops.widening import rounded_once
from .activations import hardtanh
from .resizing import cubic_weights

Neighbours = list[tuple[Tensor, Any]]  # along one dimension: whole pixel numbers, and their weights


@rounded_once
def affine_grid(theta: Tensor, size: Any, align_corners: bool | None = None) -> Tensor:
    """Where the (batch, 2, 3) maps `theta` send each pixel of images of shape `size`."""
    floats("affine_grid", theta)
    shape = integers("affine_grid", size)
    if len(shape) != 4 or min(shape) < 1 or theta.shape != (shape[0], 2, 3):
        raise ValueError(f"affine_grid: theta {theta.shape} is not (batch, 2, 3) for size {shape}")
    x = _centres(shape[3], align_corners, theta).view(-1, 1)
    y = _centres(shape[2], align_corners, theta).view(-1, 1, 1)
    by_x, by_y, shift = theta[:, None, None].unbind(-1)
    return x * by_x + y * by_y + shift


def _centres(n: int, align_corners: bool | None, like: Tensor) -> Tensor:
    end = 1 if align_corners and n > 1 else (n - 1) / n
    return linspace(-end, end, n, dtype=like.dtype, device=like.device)


@rounded_once
def grid_sample(
    input: Tensor, grid: Tensor, mode: str = "bilinear", padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:  # fmt: skip
    """The images' values at the (batch, height, width, 2) points in `grid`.

    `mode` is "bilinear", "nearest" or "bicubic". Outside an image lie "zeros", its "border" or
    its "reflection".
    """
    floats("grid_sample", input, grid)
    if mode not in ("bilinear", "nearest", "bicubic"):
        raise ValueError(f"grid_sample: mode is bilinear, nearest or bicubic, got {mode!r}")
    if padding_mode not in ("zeros", "border", "reflection"):
        known = "zeros, border or reflection"
        raise ValueError(f"grid_sample: padding_mode is {known}, got {padding_mode!r}")
    fits = input.ndim == grid.ndim == 4 and len(input) == len(grid) and grid.shape[-1] == 2
    if not fits or 0 in input.shape[2:]:
        raise RuntimeError(f"grid_sample: grid {grid.shape} does not fit images {input.shape}")
    height, width = input.shape[2:]
    x, y = grid.unbind(-1)
    rows = _neighbours(y, height, mode, padding_mode, bool(align_corners))
    columns = _neighbours(x, width, mode, padding_mode, bool(align_corners))
    image = positions(x, 0)
    pixels = input.permute(0, 2, 3, 1).contiguous()  # a point then reads one row of channels
    total: Any = 0
    for (row, row_weight), (column, column_weight) in product(rows, columns):
        nearest_row = row.clamp(0, height - 1)
        nearest_column = column.clamp(0, width - 1)
        is_inside = (row == nearest_row) & (column == nearest_column)
        values = pixels[image, nearest_row, nearest_column].where(is_inside[..., None], 0)
        total = total + values * (row_weight * column_weight)[..., None]
    return total.permute(0, 3, 1, 2).contiguous()


def _neighbours(at: Tensor, n: int, mode: str, padding: str, align_corners: bool) -> Neighbours:
    """The pixels, of `n` along one dimension, that are mixed for each coordinate."""
    at = (at + 1) * ((n - 1) / 2) if align_corners else ((at + 1) * n - 1) / 2  # counted in pixels
    if mode == "bicubic":  # here each neighbour is brought inside, not the point
        below = at.detach().floor()
        places = [_brought_inside(below + i, n, padding, align_corners) for i in (-1, 0, 1, 2)]
        return [(place.long(), weight) for place, weight in zip(places, cubic_weights(at - below))]
    at = _brought_inside(at, n, padding, align_corners)
    if mode == "nearest":
        return [(at.round().long(), 1 + 0 * at)]  # the point stays in the graph, with slope 0
    below = at.detach().floor()
    fraction = at - below
    return [(below.long(), 1 - fraction), (below.long() + 1, fraction)]


def _brought_inside(at: Tensor, n: int, padding: str, align_corners: bool) -> Tensor:
    if padding == "zeros":
        return at
    margin = 0 if align_corners else 0.5
    span = n - 1 + 2 * margin  # from one mirror to the other
    if padding == "reflection" and span:
        phase = (at + margin).abs() % (2 * span)
        at = phase.where(phase < span, 2 * span - phase) - margin
    return hardtanh(at, 0, n - 1)
