"""Stage 2. Slopes found by nudging: too slow to train with, but a second opinion on any rule."""

import numpy as np


def slope(f, x, h=1e-5):
    """The slope of `f` at the number `x`, from its values at x - h and x + h."""
    raise NotImplementedError


def numerical_gradient(f, x, h=1e-5):
    """The slope of `f`, which turns an array into a number, by each element of the array `x`.

    Returns a float64 array of x's shape. `x` may hold integers, and is left as it was.
    """
    raise NotImplementedError


def check_gradient(f, x, claimed, h=1e-5, tolerance=1e-4):
    """Raise AssertionError unless the array `claimed` is the gradient of `f` at `x`.

    It must have x's shape, and each element must be within tolerance * (1 + |measured|) of the
    slope that is measured with steps of `h`.
    """
    raise NotImplementedError
