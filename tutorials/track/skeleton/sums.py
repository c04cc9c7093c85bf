"""Stage 6. Reductions along an axis, and the matrix product."""

import device
import maps

SUM = "x + y"
MAX = "y > x || isnan(y) ? y : x"  # C's fmax would skip a NaN, and so hide a fault


def collapsed(shape, axis):
    """`shape` with length 1 on `axis`. Raises ValueError unless 0 <= axis < len(shape)."""
    raise NotImplementedError


def reduce(formula, x, axis):
    """Fold `x` along `axis` with a formula such as SUM. The result keeps that axis, of length 1."""
    raise NotImplementedError


def sum_to(x, shape):
    """Undo broadcasting: add up `x` along each axis on which `shape` was stretched to match it."""
    raise NotImplementedError


def product_shape(a, b):
    """The shape of a product of matrices of shapes `a` and `b`. Raises ValueError if none."""
    raise NotImplementedError


def matmul(a, b):
    """The matrix product of two arrays, with any strides."""
    raise NotImplementedError
