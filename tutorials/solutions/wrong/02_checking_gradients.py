"""Subtly wrong answers for chapter 2, which the checks must fail."""

import numpy as np


def numeric_gradient(f, x, h):
    gradient, x = np.zeros(x.shape), x.copy()
    for index in np.ndindex(x.shape):
        x[index] += h
        above = f(x)
        x[index] -= 2 * h  # never put back, so the later elements are nudged at the wrong point
        gradient[index] = (above - f(x)) / (2 * h)
    return gradient


def swish_backward(g, x):
    s = x.sigmoid()
    return g * s + x * s * (1 - s)  # the second term lacks g, which a g of ones would not reveal
