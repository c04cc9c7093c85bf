"""The library's device on the plain kernels: the core's primitives, and indexing."""

from ..core import Array
from ..core.kernels import grid, read
from ..core.layout import merge_dims
from ..core.opencl import one_each
from ..narrow_dtypes import widened
from .runtime import Runtime


class PlainDevice(Runtime):
    form = "plain"  # of its kernels, as MINIGRAD_KERNELS names it

    reduce = widened(2)(Runtime.reduce)
    contract = widened(1)(Runtime.contract)

    @widened(0)
    def count(self, out: Array, first: int, step: int) -> None:
        """out[i] = first + i * step."""
        kernel = self.plain(read("index"), out.dtype)["count"]
        self.run(one_each(kernel, out.size), out, out.size, first, step)

    def take(self, out: Array, x: Array, rows: Array, lead: int) -> None:
        """out[i] = x[rows[i]], counting rows through the first `lead` dimensions of `x`."""
        kernel = self.plain(read("index"), x.dtype)["take"]
        self.run(one_each(kernel, out.size), out, x, rows, rows.size, *_as_rows(x, lead))

    def put(self, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
        """x[rows[i]] = values[i], or +=, in order of i."""
        kernel = self.plain(read("index"), x.dtype)["put"]
        columns = values.size // rows.size
        self.run(one_each(kernel, columns), x, values, rows, rows.size, *_as_rows(x, lead), add)


def _as_rows(x: Array, lead: int) -> tuple[bytes, bytes]:
    """A grid down the first `lead` dimensions, and one across the others."""
    down = merge_dims(x.shape[:lead], x.strides[:lead])
    across = merge_dims(x.shape[lead:], x.strides[lead:])
    return grid(down), grid(across)
