"""Solutions for chapter 2."""

import numpy as np


def numeric_gradient(f, x, h):
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        above, below = x.copy(), x.copy()
        above[index] += h
        below[index] -= h
        gradient[index] = (f(above) - f(below)) / (2 * h)
    return gradient


def swish_backward(g, x):
    s = x.sigmoid()
    return g * (s + x * s * (1 - s))
