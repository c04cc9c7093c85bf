"""Stage 11. A faster matrix product, in which a work-item computes a whole tile of the result."""

import device
from maps import apply
from sums import product_shape

ROWS, COLUMNS = 4, 8  # of a tile, as in tiles.cl


def corner(x, shape):
    """A view of the top left corner of the matrix `x`."""
    return device.Array(x.storage, shape, x.strides)


def padded(x, shape):
    """A new dense matrix of `shape`, with `x` in its top left corner and zeros elsewhere."""
    out = device.full(shape, 0)
    apply("x", x, out=corner(out, x.shape))
    return out


def matmul(a, b):
    """What sums.matmul gives, for any shapes and strides. The result may be a view."""
    shape, depth = product_shape(a.shape, b.shape), b.shape[0]
    height, width = device.round_up(shape[0], ROWS), device.round_up(shape[1], COLUMNS)
    a, b = padded(a, (height, depth)), padded(b, (depth, width))
    out = device.empty((height, width))
    device.launch(device.build("tiles.cl", "tiled"), out.size // (ROWS * COLUMNS), out, a, b)
    return corner(out, shape)
