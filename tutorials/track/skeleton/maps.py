"""Stage 5. A map works on each element by itself. One kernel serves for every formula."""

import device
import layout


def as_array(x):
    """An Array as it is, or a plain number as an Array of shape ()."""
    raise NotImplementedError


def apply(formula, x, y=None, out=None):
    """Work out `formula`, which is C, for each element of `x` and `y`, broadcast together.

    Each is an Array or a number; leave `y` out if the formula has no y. Returns a new dense
    array, unless it is given `out`: then it stretches both to out's shape, and fills and returns
    that.
    """
    raise NotImplementedError


def reshape(x, shape):
    """The elements of `x` in another shape: a view if `x` is dense, and otherwise a copy.

    Raises ValueError if the numbers of elements differ.
    """
    raise NotImplementedError
