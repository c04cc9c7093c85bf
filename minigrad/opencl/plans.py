"""Shapes and strides, packed into the C structs that kernels take as arguments.

Because they are arguments and not part of the source, a new shape compiles nothing.
"""

import math
import struct
from collections.abc import Sequence

from ..core.layout import MAX_DIMS, Shape, merged, remembered, stretched
from .tiles import SPAN

Layout = tuple[Shape, Shape]  # a shape and its strides


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ints(*numbers: int) -> bytes:
    try:
        return struct.pack(f"{len(numbers)}i", *numbers)
    except struct.error:
        raise RuntimeError(f"a size or step of {max(numbers, key=abs)} exceeds 32 bits") from None


def _padded(numbers: Sequence[int]) -> bytes:
    return ints(*numbers, *[0] * (MAX_DIMS - len(numbers)))


@remembered
def axis(shape: Shape, strides: Shape) -> bytes:
    """An `Axis` of vectors.cl: several dimensions that are counted through as one."""
    dims = merged(shape, strides)
    return ints(len(dims)) + _padded([n for n, _ in dims]) + _padded([s for _, (s,) in dims])


def in_memory_order(layouts: Sequence[Layout]) -> list[Layout]:
    """All stretched to the first one's shape, and turned so that its strides descend."""
    shape, strides = layouts[0]
    order = sorted(range(len(shape)), key=lambda d: -abs(strides[d]))
    tables = [shape, *(stretched(*each, len(shape)) for each in layouts)]
    shape, *turned = (tuple(table[d] for d in order) for table in tables)
    return [(shape, each) for each in turned]


def grid(layouts: Sequence[Layout], width: int) -> tuple[bytes, int]:
    """A `Grid` of map.cl over layouts of one shape, and its number of tasks."""
    shape = layouts[0][0]
    dims = merged(shape, *(strides for _, strides in layouts))
    if len(dims) > 1 and 3 * dims[0][0] <= min(width, dims[1][0]):
        dims = [dims[1], dims[0], *dims[2:]]  # a vector along such short rows would be mostly spare
    sizes = [n for n, _ in dims]
    tasks = ceil_div(sizes[0], SPAN) * math.prod(sizes[2:])
    tasks *= ceil_div(math.prod(sizes[1:2]), ceil_div(SPAN, sizes[0]))
    strides = b"".join(map(_padded, zip(*(steps for _, steps in dims))))
    return ints(math.prod(shape), len(dims)) + _padded(sizes) + strides, tasks


def turning(out: Layout, x: Layout, width: int) -> tuple[bytes, int] | None:
    """A `Turning` of turn.cl and its number of tasks, if copying `x` transposes whole squares."""
    (columns, (step, column_step)), *rest = merged(*out, x[1])
    down = next((dim for dim in rest if dim[1][1] == 1), None)
    if not down or step != 1 or column_step < width or min(columns, down[0]) < width:
        return None
    planes = [(n, *steps) for n, steps in reversed(rest) if (n, steps) != down] or [(1, 0, 0)]
    (sizes, *strides), (rows, (row_step, _)) = zip(*planes), down
    struct = ints(count := math.prod(sizes), rows, columns, row_step, column_step)
    return struct + b"".join(axis(sizes, each) for each in strides), count * ceil_div(rows, width)
