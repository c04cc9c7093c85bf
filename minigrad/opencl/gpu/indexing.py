"""Reading and writing rows that are chosen by index, with a work-item for each element.

Several indices may name one row. Atomics would add their values in another order at every run. So
the indices are sorted, and a tree adds up the values of each row: the same bits every time.
"""

import math
from typing import Any

from ...core import Array, dtypes
from ...core.kernels import Kernel
from ...core.layout import Layout, memoize, merge_dims
from ...core.opencl import one_each
from ..plans import axis, ceil_div, ints
from ..tiles import CHUNK, RUN
from .seating import in_groups


def take(device: Any, out: Array, x: Array, rows: Array, lead: int) -> None:
    count = rows.size
    launch = one_each(_kernels(x)["take"], out.size)
    if _is_turned(x.layout, lead):
        turned = out.new((out.size // count, count))
        device.run(launch, turned, x, rows, _rows(x.layout, lead, count))
        out.reshape(turned.shape[::-1]).write(turned.mT)
    else:
        device.run(launch, out, x, rows, _rows(x.layout, lead, count))


def put(device: Any, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
    count = rows.size
    width = values.size // count
    keys = _sorted_keys(device, rows, math.prod(x.shape[:lead]))
    if _is_turned(x.layout, lead):
        values = values.reshape((count, width)).mT.contiguous()
    kernels = _kernels(x)
    if not add:
        launch = one_each(kernels["put"], values.size)
        device.run(launch, x, values, keys, _rows(x.layout, lead, count))
        return

    def add_segments(carried: Array | None, carried_keys: Array | None) -> None:
        launch = one_each(kernels["add_segments"], values.size)
        device.run(launch, x, carried, carried_keys, values, keys, _rows(x.layout, lead, keys.size))

    while keys.size > RUN:
        blocks = ceil_div(keys.size, RUN)
        carried = values.new((blocks * width,))
        carried_keys = keys.new((blocks,))
        add_segments(carried, carried_keys)
        values = carried
        keys = carried_keys
    add_segments(None, None)


def _sorted_keys(device: Any, rows: Array, height: int) -> Array:
    """Sort each chunk, and then merge: far apart by a launch for each step, and near by chunks."""
    kernels = device.program(dtypes.int64, "gpu/sort")
    count = rows.size
    whole = 1 << (count - 1).bit_length()  # the next power of two
    keys = rows.new((count,))
    by_chunks = in_groups(kernels["sort_chunks"], ceil_div(count, CHUNK), count)
    by_pairs = one_each(kernels["sort_step"], whole // 2)
    device.run(by_chunks, keys, rows, count, height, 2, min(whole, CHUNK))
    length = 2 * CHUNK
    while length <= whole:
        apart = length // 2
        while apart >= CHUNK:
            device.run(by_pairs, keys, count, length, apart)
            apart //= 2
        device.run(by_chunks, keys, None, count, height, length, length)
        length *= 2
    return keys


def _kernels(x: Array) -> dict[str, Kernel]:
    device: Any = x.device
    plus = "|" if x.dtype is dtypes.boolean else "+"  # 256 true bytes would add up to false
    return device.program(x.dtype, "gpu/index", defines=f"#define PLUS {plus}\n")


@memoize
def _is_turned(x: Layout, lead: int) -> bool:
    """Whether the next row is nearer in memory than the next column, as for x[:, index]."""
    height, (row_step,) = merge_dims(x.shape[:lead], x.strides[:lead])[0]
    width, (column_step,) = merge_dims(x.shape[lead:], x.strides[lead:])[0]
    return min(height, width) > 1 and 0 < abs(row_step) < abs(column_step)


@memoize
def _rows(x: Layout, lead: int, count: int) -> bytes:
    """A `Rows` of index.cl."""
    sizes = ints(count, math.prod(x.shape[:lead]), math.prod(x.shape[lead:]), _is_turned(x, lead))
    return sizes + axis(x.shape[:lead], x.strides[:lead]) + axis(x.shape[lead:], x.strides[lead:])
