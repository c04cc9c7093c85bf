"""Views, which are other strides over the same memory, and copies.

The gradient of a view is the opposite view of the gradient. Only `copy` moves any numbers, and
`reshape` when no strides can give the new shape.
"""

import math

from .array import Array
from .layout import Shape, memoize
from .op import Primitive

reshape = Primitive(
    "reshape",
    Array.reshape,
    x=lambda g, input_shape: g.reshape(input_shape),
)
permute = Primitive(
    "permute",
    Array.permute,
    x=lambda g, order: g.permute(_inverse(order)),
)
expand = Primitive(
    "expand",
    Array.expand,
    x=lambda g: g,  # backward sums over what was broadcast, for every operation
)
copy = Primitive(
    "copy",
    Array.copy,
    x=lambda g: g,  # and it converts a gradient back to its input's dtype
)


def _inverse(order: list[int]) -> list[int]:
    return [order.index(d) for d in range(len(order))]


@memoize
def resolve_shape(name: str, old: Shape, new: Shape) -> Shape:
    """`new`, with its -1 worked out."""
    size = math.prod(old)
    known = math.prod(n for n in new if n != -1)
    shape = tuple(size // known if n == -1 and known else n for n in new)
    if new.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise RuntimeError(f"{name}: shape {new} does not fit the {size} elements of shape {old}")
    return shape
