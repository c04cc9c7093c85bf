"""Planning a matrix product: which way round to take it, by which kernel, and in what blocks."""

import math
from typing import NamedTuple

from ..core.layout import broadcast_strides, merge_dims
from ..core.opencl import letters
from . import tiles
from .plans import Strided, axis, ceil_div, ints

THIN = 2  # with no more rows than this, packing b would cost more than it saves


class Product(NamedTuple):
    """A letter in all three arrays is a batch dimension. One that out shares only with a is a row,
    one that it shares only with b is a column, and one that it lacks is summed over."""

    struct: bytes  # a `Product` of product.cl
    batch: int
    rows: int
    columns: int
    depth: int
    along_rows: tuple[int, tuple[int, ...]]  # the innermost run, and its stride in out
    along_depth: tuple[int, tuple[int, ...]]  # the same in a and b
    along_columns: tuple[int, tuple[int, ...]]  # the same in b, out and plus

    @staticmethod
    def of(
        spec: str, swapped: bool, a: Strided, b: Strided, out: Strided, plus: Strided
    ) -> "Product":
        in_a, in_b, in_out = letters(spec, len(a[0]))
        if swapped:  # out^T = b^T a^T
            a, b, in_a, in_b = b, a, in_b, in_a
        size = dict(zip(in_a + in_b, a[0] + b[0]))
        batch = [x for x in in_out if x in in_a and x in in_b]
        rows, columns = [x for x in in_out if x not in in_b], [x for x in in_out if x not in in_a]
        depth = [x for x in in_a if x not in in_out]
        of_a, of_b, of_out = dict(zip(in_a, a[1])), dict(zip(in_b, b[1])), dict(zip(in_out, out[1]))
        of_plus = dict(zip(in_out, broadcast_strides(*plus, len(in_out))))
        columns.sort(key=lambda x: -abs(of_out[x]))  # so that neighbours in memory come in turn
        depth.sort(key=lambda x: -abs(of_a[x]) - abs(of_b[x]))

        def pick(group: list[str], *tables: dict[str, int]) -> list[tuple[int, ...]]:
            return [tuple(table[x] for x in group) for table in (size, *tables)]

        matrices = [(of_a, rows, depth), (of_b, depth, columns)]
        matrices += [(of_out, rows, columns), (of_plus, rows, columns)]
        axes = [axis(*pick(side, table)) for table, *sides in matrices for side in (batch, *sides)]
        b_, m, n, k = sizes = [math.prod(*pick(group)) for group in (batch, rows, columns, depth)]
        sides = pick(rows, of_out), pick(depth, of_a, of_b), pick(columns, of_b, of_out, of_plus)
        runs = [merge_dims(*side)[0] for side in sides]
        return Product(ints(*sizes) + b"".join(axes), b_, m, n, k, *runs)

    def tiling(self, width: int) -> tuple[int, int, int]:
        """A tile's height, the vectors in a row of the result, and the fewest bands they make."""
        vectors = ceil_div(self.columns, width)
        bands = ceil_div(vectors, tiles.PANELS * tiles.tile_sides(width))
        return tiles.tile_height(width), vectors, bands

    def work(self) -> int:
        """In numbers moved: a tile does 16 multiply-adds in that time, and is 8 rows high."""
        return self.batch * max(self.rows, 8) * self.columns * self.depth // 16

    def cost(self, width: int) -> float:
        """About how long it takes, counted in multiply-adds of a vector of `width` columns."""
        if self.rows <= THIN:
            return self.rows * self.columns * self.depth / width
        run, (b_step, out_step, _) = self.along_columns
        depth_run, (a_step, depth_step) = self.along_depth
        tile, vectors, bands = self.tiling(width)
        height = tile * ceil_div(self.rows, tile)
        if b_step in (1, 2) and 2 * run >= min(width, self.columns):  # the ways of packing.cl
            packing = 8.0
        else:
            packing = min(44, 9 * width / min(width, depth_run)) if depth_step == 1 else 44
        packing *= ceil_div(height, tiles.MAX_HEIGHT)
        if out_step == 1 and (run % width == 0 or run == self.columns):
            storing = 4
        else:
            storing = 15 if out_step <= 2 or self.along_rows[1] == (1,) else 44
        turning = 20 * bands * height / width if a_step >= width else 0  # a line for each step
        return vectors * (self.depth * (height + packing) + height * storing) + self.depth * turning

    def cut(self, width: int, cores: int) -> tuple[str, int, int, int]:
        """The kernel's name, its number of tasks, and its two sizes."""
        if width == 1:
            squares = ceil_div(self.rows, tiles.SQUARE) * ceil_div(self.columns, tiles.SQUARE)
            return "matmul", self.batch * squares, 0, 0
        (run, (b_step, *_)), (depth_run, (_, depth_step)) = self.along_columns, self.along_depth
        is_long = depth_run > run or (b_step != 1 and depth_run >= width)
        lies_along_depth = run == 1 or (depth_step == 1 and is_long)
        if self.rows <= THIN and lies_along_depth:
            return "dots", self.batch * self.rows * self.columns, depth_run, 0
        if self.rows <= THIN and run < self.columns and self.depth <= tiles.SLICE:
            return "stencil", self.batch * self.rows, run, 0
        if self.rows <= THIN and run >= min(2 * width, self.columns):  # short runs repay packing
            lines = self.batch * self.columns // run
            bands = max(ceil_div(run, tiles.SPAN), ceil_div(cores, lines))
            band = width * ceil_div(run, width * bands)
            return "streams", lines * ceil_div(run, band) * self.rows, run, band
        # Large blocks repay packing best, but the cores need equal shares of them.
        tile, vectors, bands = self.tiling(width)
        blocks = ceil_div(self.rows, tiles.MAX_HEIGHT)
        while (tasks := self.batch * bands * blocks) % cores and tasks < 8 * cores:
            is_wide = vectors > 2 * bands  # a band of two vectors is not worth splitting
            splits_columns = is_wide and self.columns / bands > self.rows / blocks
            bands, blocks = (bands + 1, blocks) if splits_columns else (bands, blocks + 1)
        height, band = tile * ceil_div(self.rows, tile * blocks), width * ceil_div(vectors, bands)
        tasks = self.batch * ceil_div(self.rows, height) * ceil_div(self.columns, band)
        return "matmul", tasks, height, band
