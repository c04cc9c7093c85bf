"""Stage 6. Reductions along an axis, and the matrix product."""

import device
import maps

SUM = "x + y"
MAX = "y > x || isnan(y) ? y : x"  # C's fmax would skip a NaN, and so hide a fault


def collapsed(shape, axis):
    """`shape` with length 1 on `axis`. Raises ValueError unless 0 <= axis < len(shape)."""
    if not 0 <= axis < len(shape):
        raise ValueError(f"shape {shape} has no axis {axis}")
    return shape[:axis] + (1,) + shape[axis + 1 :]


def reduce(formula, x, axis):
    """Fold `x` along `axis` with a formula such as SUM. The result keeps that axis, of length 1."""
    out = device.empty(collapsed(x.shape, axis))
    firsts = device.Array(x.storage, out.shape, x.strides)
    kernel = device.build("sums.cl", "reduce", FORMULA=formula)
    device.launch(kernel, out.size, out, firsts, x.shape[axis], x.strides[axis])
    return out


def sum_to(x, shape):
    """Undo broadcasting: add up `x` along each axis on which `shape` was stretched to match it."""
    if x.shape == shape:
        return x
    for axis, length in enumerate((1,) * (len(x.shape) - len(shape)) + shape):
        if length == 1 and x.shape[axis] != 1:
            x = reduce(SUM, x, axis)
    return maps.reshape(x, shape)


def product_shape(a, b):
    """The shape of a product of matrices of shapes `a` and `b`. Raises ValueError if none."""
    if len(a) != 2 or len(b) != 2 or a[1] != b[0]:
        raise ValueError(f"cannot multiply matrices of shapes {a} and {b}")
    return a[0], b[1]


def matmul(a, b):
    """The matrix product of two arrays, with any strides."""
    out = device.empty(product_shape(a.shape, b.shape))
    kernel = device.build("sums.cl", "matmul", FORMULA=SUM)  # reduce is compiled too, and needs one
    device.launch(kernel, out.size, out, a, b)
    return out
