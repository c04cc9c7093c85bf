"""Shapes and strides, packed into the C structs that kernels take as arguments.

Because they are arguments and not part of the source, a new shape compiles nothing.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence

from ..core.layout import MAX_DIMS, Shape, merged, remembered, stretched
from ..core.matmul import letters
from .tiles import SPAN

Layout = tuple[Shape, Shape]  # a shape and its strides


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _ints(*numbers: int) -> bytes:
    return struct.pack(f"{len(numbers)}i", *numbers)


def _padded(numbers: Sequence[int]) -> bytes:
    return _ints(*numbers, *[0] * (MAX_DIMS - len(numbers)))


@remembered
def axis(shape: Shape, strides: Shape) -> bytes:
    """An `Axis` of vectors.cl: several dimensions that are counted through as one."""
    dims = merged(shape, strides)
    return _ints(len(dims)) + _padded([n for n, _ in dims]) + _padded([s for _, (s,) in dims])


def grid(layouts: Sequence[Layout]) -> tuple[bytes, int]:
    """A `Grid` of map.cl over the first layout's shape, and its number of spans."""
    shape = layouts[0][0]
    dims = merged(shape, *(stretched(*each, len(shape)) for each in layouts))
    sizes = [n for n, _ in dims]
    tasks = ceil_div(sizes[0], SPAN) * math.prod(sizes[1:])
    strides = b"".join(map(_padded, zip(*(steps for _, steps in dims))))
    return _ints(math.prod(shape), len(dims)) + _padded(sizes) + strides, tasks


def product(spec: str, a: Layout, b: Layout, out: Layout, plus: Layout) -> tuple[bytes, Shape]:
    """A `Product` of product.cl, and its sizes (batch, rows, columns, depth).

    A letter in all three arrays is a batch dimension. One that out shares only with a is a row,
    one that it shares only with b is a column, and one that it lacks is summed over.
    """
    in_a, in_b, in_out = letters(spec, len(a[0]))
    size = dict(zip(in_a + in_b, a[0] + b[0]))
    batch = [x for x in in_out if x in in_a and x in in_b]
    rows = [x for x in in_out if x not in in_b]
    columns = [x for x in in_out if x not in in_a]
    depth = [x for x in in_a if x not in in_out]

    def axes(names: str, strides: Shape, *groups: list[str]) -> bytes:
        stride = dict(zip(names, strides))
        return b"".join(
            axis(tuple(size[x] for x in group), tuple(stride[x] for x in group)) for group in groups
        )

    sizes = tuple(math.prod(size[x] for x in group) for group in (batch, rows, columns, depth))
    return (
        _ints(*sizes)
        + axes(in_a, a[1], batch, rows, depth)
        + axes(in_b, b[1], batch, depth, columns)
        + axes(in_out, out[1], batch, rows, columns)
        + axes(in_out, stretched(*plus, len(in_out)), batch, rows, columns)
    ), sizes
