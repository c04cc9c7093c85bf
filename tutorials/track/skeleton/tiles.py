"""Stage 11. A faster matrix product, in which a work-item computes a whole tile of the result."""

import device
from maps import apply
from sums import product_shape

ROWS, COLUMNS = 4, 8  # of a tile, as in tiles.cl


def corner(x, shape):
    """A view of the top left corner of the matrix `x`."""
    raise NotImplementedError


def padded(x, shape):
    """A new dense matrix of `shape`, with `x` in its top left corner and zeros elsewhere."""
    raise NotImplementedError


def matmul(a, b):
    """What sums.matmul gives, for any shapes and strides. The result may be a view."""
    raise NotImplementedError
