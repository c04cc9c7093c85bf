"""Planning a matrix product: which way round to take it, by which kernel, and in what blocks.

out = a b can also be computed as out^T = b^T a^T. A SIMD vector runs along the columns, so the two
may differ much in speed. `Product.cost` estimates each, and `Product.cut` cuts the better up.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..core.layout import broadcast_strides, merge_dims
from ..core.opencl import letters
from . import tiles
from .plans import Strided, axis, ceil_div, ints

THIN = 2  # with no more rows than this, packing b would cost more than it saves
TILE_ROWS = 8  # fewer rows take as long as these
MULTIPLY_ADDS_PER_MOVE = 16  # what a tile computes in the time that it takes to move a number
TASKS_PER_CORE = 8  # with so many, it no longer matters whether they divide equally

# What it costs to move one vector, counted in multiply-adds of a vector.
BY_ELEMENT = 44  # loading or storing each lane by itself
PACK_NEIGHBOURS = 8  # packing lanes that lie side by side
PACK_TRANSPOSED = 9  # packing a square that is transposed in registers
STORE_WHOLE = 4  # storing it at once
STORE_NEARBY = 15  # storing it in pieces, or transposed
TRANSPOSE_A = 20  # reading an `a` that takes a new cache line at each step of the depth

Table = dict[str, int]  # a size or a stride for each letter
Cut = tuple[str, int, int, int]  # a kernel's name, its number of tasks, and its two sizes


class Product(NamedTuple):
    """A letter in all three arrays is a batch dimension. One that out shares only with a is a row,
    one that it shares only with b is a column, and one that it lacks is summed over: the depth."""

    struct: bytes  # a `Product` of product.cl
    batch: int
    rows: int
    columns: int
    depth: int

    # The innermost run of evenly spaced elements in each direction, and the strides along it.
    out_row_step: int
    depth_run: int
    a_depth_step: int
    b_depth_step: int
    column_run: int
    b_column_step: int
    out_column_step: int

    @staticmethod
    def of(
        spec: str, swapped: bool, a: Strided, b: Strided, out: Strided, plus: Strided
    ) -> Product:
        in_a, in_b, in_out = letters(spec, len(a[0]))
        if swapped:  # out^T = b^T a^T
            a, b = b, a
            in_a, in_b = in_b, in_a
        size = dict(zip(in_a + in_b, a[0] + b[0]))
        a_step = dict(zip(in_a, a[1]))
        b_step = dict(zip(in_b, b[1]))
        out_step = dict(zip(in_out, out[1]))
        plus_step = dict(zip(in_out, broadcast_strides(*plus, len(in_out))))

        batch = [x for x in in_out if x in in_a and x in in_b]
        rows = [x for x in in_out if x not in in_b]
        columns = [x for x in in_out if x not in in_a]
        depth = [x for x in in_a if x not in in_out]
        columns.sort(key=lambda x: -abs(out_step[x]))  # so that neighbours in memory come in turn
        depth.sort(key=lambda x: -abs(a_step[x]) - abs(b_step[x]))

        def pick(group: list[str], table: Table) -> tuple[int, ...]:
            return tuple([table[letter] for letter in group])

        def matrix(step: Table, down: list[str], across: list[str]) -> bytes:
            groups = (batch, down, across)
            return b"".join(axis(pick(group, size), pick(group, step)) for group in groups)

        def innermost(group: list[str], *steps: Table) -> tuple[int, tuple[int, ...]]:
            strides = [pick(group, step) for step in steps]
            return merge_dims(pick(group, size), *strides)[0]

        sizes = [math.prod(pick(group, size)) for group in (batch, rows, columns, depth)]
        struct = ints(*sizes)
        struct += matrix(a_step, rows, depth)
        struct += matrix(b_step, depth, columns)
        struct += matrix(out_step, rows, columns)
        struct += matrix(plus_step, rows, columns)

        _, row_steps = innermost(rows, out_step)
        depth_run, depth_steps = innermost(depth, a_step, b_step)
        column_run, column_steps = innermost(columns, b_step, out_step, plus_step)
        runs = [*row_steps, depth_run, *depth_steps, column_run, *column_steps[:2]]
        return Product(struct, *sizes, *runs)

    def tiling(self, width: int) -> tuple[int, int, int]:
        """A tile's height, the vectors in a row of the result, and the fewest bands they make."""
        vectors = ceil_div(self.columns, width)
        widest_band = tiles.PANELS * tiles.tile_sides(width)
        bands = ceil_div(vectors, widest_band)
        return tiles.tile_height(width), vectors, bands

    def work(self) -> int:
        """How long it takes, counted in numbers moved."""
        rows = max(self.rows, TILE_ROWS)
        multiply_adds = self.batch * rows * self.columns * self.depth
        return multiply_adds // MULTIPLY_ADDS_PER_MOVE

    # Which way round.

    def cost(self, width: int) -> float:
        """About how long it takes, counted in multiply-adds of a vector of `width` columns."""
        if self.rows <= THIN:
            return self.rows * self.columns * self.depth / width
        tile, vectors, bands = self.tiling(width)
        height = tile * ceil_div(self.rows, tile)
        blocks = ceil_div(height, tiles.MAX_HEIGHT)  # each packs b for itself
        packing = self.packing_cost(width) * blocks
        storing = self.storing_cost(width) * height
        cost = vectors * (self.depth * (height + packing) + storing)
        if self.a_depth_step >= width:
            cost += self.depth * (TRANSPOSE_A * bands * height / width)
        return cost

    def packing_cost(self, width: int) -> float:
        """For one vector of b, by the ways of packing.cl."""
        is_half_full = 2 * self.column_run >= min(width, self.columns)
        if self.b_column_step in (1, 2) and is_half_full:
            return PACK_NEIGHBOURS
        if self.b_depth_step == 1:
            used_rows = min(width, self.depth_run)  # of the square
            return min(BY_ELEMENT, PACK_TRANSPOSED * width / used_rows)
        return BY_ELEMENT

    def storing_cost(self, width: int) -> int:
        """For one vector of the result."""
        is_unbroken = self.column_run % width == 0 or self.column_run == self.columns
        if self.out_column_step == 1 and is_unbroken:
            return STORE_WHOLE
        if self.out_column_step <= 2 or self.out_row_step == 1:
            return STORE_NEARBY
        return BY_ELEMENT

    # By which kernel, and in what blocks.

    def cut(self, width: int, cores: int) -> Cut:
        return self.cut_thin(width, cores) or self.cut_into_blocks(width, cores)

    def cut_thin(self, width: int, cores: int) -> Cut | None:
        """A kernel of thin.cl, which packs nothing, if one suits."""
        if self.rows > THIN:
            return None
        run = self.column_run
        is_deep = self.depth_run > run or (self.b_column_step != 1 and self.depth_run >= width)
        if run == 1 or (self.b_depth_step == 1 and is_deep):
            return "dots", self.batch * self.rows * self.columns, self.depth_run, 0
        if run < self.columns and self.depth <= tiles.SLICE:
            return "stencil", self.batch * self.rows, run, 0
        if run < min(2 * width, self.columns):  # such short runs repay packing
            return None
        lines = self.batch * self.columns // run
        bands = max(ceil_div(run, tiles.SPAN), ceil_div(cores, lines))
        band = width * ceil_div(run, width * bands)
        tasks = lines * ceil_div(run, band) * self.rows
        return "streams", tasks, run, band

    def cut_into_blocks(self, width: int, cores: int) -> Cut:
        """Large blocks repay packing best, but the cores need equal numbers of them."""
        tile, vectors, bands = self.tiling(width)
        blocks = ceil_div(self.rows, tiles.MAX_HEIGHT)
        tasks = self.batch * bands * blocks
        while tasks % cores and tasks < TASKS_PER_CORE * cores:
            is_wide = vectors > 2 * bands  # a band of two vectors is not worth splitting
            if is_wide and self.columns / bands > self.rows / blocks:
                bands += 1
            else:
                blocks += 1
            tasks = self.batch * bands * blocks
        height = tile * ceil_div(self.rows, tile * blocks)
        band = width * ceil_div(vectors, bands)
        tasks = self.batch * ceil_div(self.rows, height) * ceil_div(self.columns, band)
        return "matmul", tasks, height, band
