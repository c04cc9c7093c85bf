"""Stage 5. A map works on each element by itself. One kernel serves for every formula."""

import device
import layout


def as_array(x):
    """An Array as it is, or a plain number as an Array of shape ()."""
    return x if isinstance(x, device.Array) else device.full((), x)


def apply(formula, x, y=None, out=None):
    """Work out `formula`, which is C, for each element of `x` and `y`, broadcast together.

    Each is an Array or a number; leave `y` out if the formula has no y. Returns a new dense
    array, unless it is given `out`: then it stretches both to out's shape, and fills and returns
    that.
    """
    x = as_array(x)
    y = x if y is None else as_array(y)
    if out is None:
        out = device.empty(layout.broadcast(x.shape, y.shape))
    kernel = device.build("maps.cl", "map", FORMULA=formula)
    device.launch(kernel, out.size, out, x.stretched(out.shape), y.stretched(out.shape))
    return out


def reshape(x, shape):
    """The elements of `x` in another shape: a view if `x` is dense, and otherwise a copy.

    Raises ValueError if the numbers of elements differ.
    """
    if layout.size(shape) != x.size:
        raise ValueError(f"cannot reshape {x.shape} to {shape}")
    if x.strides != layout.dense_strides(x.shape):
        x = apply("x", x)
    return device.Array(x.storage, shape, layout.dense_strides(shape))
