"""Stage 3. Memory is one long row. Element (i, j) is i * strides[0] + j * strides[1] along it.

Shapes and strides are tuples of ints, and strides count elements, not bytes.
"""

import math


def size(shape):
    """How many elements an array of this shape has."""
    return math.prod(shape)


def dense_strides(shape):
    """The strides of an array that is stored row after row, without gaps."""
    return tuple(size(shape[axis + 1 :]) for axis in range(len(shape)))


def address(i, shape, strides):
    """How far along the memory the i-th element is, counting elements in reading order."""
    place = 0
    for length, stride in zip(reversed(shape), reversed(strides)):
        place += i % length * stride
        i //= length
    return place


def broadcast(a, b):
    """The shape that the shapes `a` and `b` both stretch to. Raises ValueError if there is none."""
    ndim = max(len(a), len(b))
    pairs = list(zip((1,) * (ndim - len(a)) + a, (1,) * (ndim - len(b)) + b))
    if any(m != n and m != 1 and n != 1 for m, n in pairs):
        raise ValueError(f"cannot broadcast shapes {a} and {b}")
    return tuple(max(pair) for pair in pairs)


def stretched_strides(shape, strides, target):
    """Strides that show an array in the shape `target`. Raises ValueError if none can."""
    if broadcast(shape, target) != target:
        raise ValueError(f"cannot stretch shape {shape} to {target}")
    kept = tuple(0 if length == 1 else stride for length, stride in zip(shape, strides))
    return (0,) * (len(target) - len(shape)) + kept
