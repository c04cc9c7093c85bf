"""Shapes and strides, packed into the C structs that the tuned kernels take as arguments.

Because they are arguments and not part of the source, a new shape compiles nothing.
"""

import math
import struct
from collections.abc import Sequence
from typing import Any

from ..core.kernels import grid
from ..core.layout import (
    MAX_DIMS,
    Layout,
    Shape,
    broadcast_strides,
    layout_of,
    memoize,
    merge_dims,
)
from .tiles import SPAN

Strided = tuple[Shape, Shape]  # a shape and its strides


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ints(*numbers: int) -> bytes:
    try:
        return struct.pack(f"{len(numbers)}i", *numbers)
    except struct.error:
        raise RuntimeError(f"a size or step of {max(numbers, key=abs)} exceeds 32 bits") from None


def _padded(numbers: Sequence[int]) -> bytes:
    return ints(*numbers, *[0] * (MAX_DIMS - len(numbers)))


@memoize
def axis(shape: Shape, strides: Shape) -> bytes:
    """An `Axis` of vectors.cl: several dimensions that are counted through as one."""
    dims = merge_dims(shape, strides)
    sizes = [n for n, _ in dims]
    steps = [step for _, (step,) in dims]
    return ints(len(dims)) + _padded(sizes) + _padded(steps)


def in_memory_order(layouts: Sequence[Any]) -> tuple[Any, ...]:
    """All broadcast to the first one's shape, and permuted so that its strides descend."""
    first = layouts[0]
    order = sorted(range(len(first.shape)), key=lambda d: -abs(first.strides[d]))
    shape = tuple(first.shape[d] for d in order)

    def permuted(x: Layout) -> Layout:
        strides = broadcast_strides(x.shape, x.strides, len(shape))
        return layout_of(x.dtype, shape, tuple(strides[d] for d in order))

    return tuple(x and permuted(x) for x in layouts)


def spans(layouts: Sequence[Layout], width: int) -> tuple[bytes, int]:
    """A `Grid` of tuned/map.cl over layouts of one shape, and its number of tasks."""
    dims = merge_dims(layouts[0].shape, *(x.strides for x in layouts))
    if len(dims) > 1 and 3 * dims[0][0] <= min(width, dims[1][0]):
        dims[:2] = dims[1], dims[0]  # a vector along such short rows would be two thirds empty
    sizes = [n for n, _ in dims]
    rows_per_task = ceil_div(SPAN, sizes[0])
    bands = ceil_div(math.prod(sizes[1:2]), rows_per_task)
    return grid(dims), ceil_div(sizes[0], SPAN) * bands * math.prod(sizes[2:])


def transposing(out: Layout, x: Layout, width: int) -> tuple[bytes, int] | None:
    """A `Turning` of turn.cl and its number of tasks, if copying `x` transposes whole squares."""
    across, *rest = merge_dims(out.shape, out.strides, x.strides)
    columns, (step, column_step) = across
    down = next((dim for dim in rest if dim[1][1] == 1), None)  # along which x is contiguous
    if not down or step != 1 or column_step < width or min(columns, down[0]) < width:
        return None
    rows, (row_step, _) = down
    planes = [(n, *steps) for n, steps in reversed(rest) if (n, steps) != down] or [(1, 0, 0)]
    sizes, *strides = zip(*planes)
    count = math.prod(sizes)
    plan = ints(count, rows, columns, row_step, column_step)
    plan += b"".join(axis(sizes, each) for each in strides)
    return plan, count * ceil_div(rows, width)
