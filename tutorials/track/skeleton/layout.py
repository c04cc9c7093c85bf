"""Stage 3. Memory is one long row. Element (i, j) is i * strides[0] + j * strides[1] along it.

Shapes and strides are tuples of ints, and strides count elements, not bytes.
"""

import math


def size(shape):
    """How many elements an array of this shape has."""
    raise NotImplementedError


def dense_strides(shape):
    """The strides of an array that is stored row after row, without gaps."""
    raise NotImplementedError


def address(i, shape, strides):
    """How far along the memory the i-th element is, counting elements in reading order."""
    raise NotImplementedError


def broadcast(a, b):
    """The shape that the shapes `a` and `b` both stretch to. Raises ValueError if there is none."""
    raise NotImplementedError


def stretched_strides(shape, strides, target):
    """Strides that show an array in the shape `target`. Raises ValueError if none can."""
    raise NotImplementedError
