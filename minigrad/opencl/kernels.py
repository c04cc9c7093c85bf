"""The primitives as OpenCL kernels: choose the kernel, describe the layout, share out the work.

A tuned kernel cuts its work into tasks, and a team does one task at a time. On a CPU a team is one
work-item that handles a vector of neighbouring elements at once. On a GPU it is a work-group of
64, each member with one element. cl_kernels/tuned/vectors.cl lets one source serve both.
"""

import math
import os
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from ..core import Array, DType, Formula, Operand, dtypes
from ..core.array import COPY
from ..core.layout import MAX_DIMS, Form, Shape, remembered
from . import drivers, plans, source, tiles
from .plans import ceil_div
from .products import Product
from .runtime import ALONE, Compiled, Runtime

WORTH_SHARING = 1 << 16  # less work than this is done sooner by one core than by waking another
WORTH_BALANCING = 1 << 18  # more than this repays looking through many groups


class Kernels(Runtime):
    def __init__(self, name: str, hardware: Any) -> None:
        super().__init__(name, hardware)
        is_overrated = drivers.overrates_itself(self._context)
        lanes = 16 if hardware.native_vector_width_float >= 16 and not is_overrated else 8
        style = os.environ.get("MINIGRAD_KERNELS") or ("gpu" if drivers.is_gpu(hardware) else "cpu")
        forms = {"gpu": (1, 64), "cpu": (lanes, 1), "cpu8": (8, 1), "cpu16": (16, 1)}
        if style not in forms:
            raise ValueError(f"MINIGRAD_KERNELS must be one of {list(forms)}, got {style!r}")
        self.gpu_style, (self.lanes, self.team) = style == "gpu", forms[style]
        self._tuned = partial(source.tuned_program, TEAM=self.team, OVERRATED=int(is_overrated))
        self.argument_bytes = hardware.max_parameter_size
        self.most_teams = self.units * (64 if self.gpu_style else 8)
        self.program, self._map_kernel = cache(self._program), cache(self._compile_map)
        self.map_plan, self._fold_plan = remembered(self._plan_map), remembered(self._plan_fold)
        self._product_plan = remembered(self._plan_product)
        Array(self, dtypes.float32, ()).write(0)  # a driver that cannot compile fails here

    def width(self, dtype: DType) -> int:
        """The lanes in a vector. Eight of 64 bits already fill the widest register."""
        return self.lanes if dtype.itemsize <= 4 else min(self.lanes, 8)

    def _program(self, dtype: DType, *files: str, defines: str = "") -> dict[str, Compiled]:
        """The kernels of some files in cl_kernels/tuned/, by name."""
        text = defines + "".join(source.read(f"tuned/{file}") for file in files)
        text = self._tuned(text, "elementwise", dtype, self.width(dtype))
        return self.compile(text, source.real(dtype))

    def run(self, kernel: Compiled, tasks: int, work: int, *args: Any) -> None:
        self.launch(kernel, *self._share(tasks, work), args, work)

    def is_worth_sharing(self, work: int) -> bool:
        return work > WORTH_SHARING or self.gpu_style

    def _share(self, tasks: int, work: int) -> tuple[Shape, Shape]:
        """How many work-items to start, and how many make a group."""
        if not self.is_worth_sharing(work):
            return ALONE, ALONE
        teams = min(tasks, self.most_teams)
        if work > WORTH_BALANCING and teams > self.units and not self.gpu_style:
            # Cores differ in speed, and PoCL gives each an equal part at once unless there are
            # hundreds of groups. With these it deals them out as it goes. Most may have no task.
            teams = 256 * self.units
        return (teams * self.team,), (self.team,)

    def count(self, out: Array, first: int, step: int) -> None:
        kernel, n = self.program(out.dtype, "index")["count"], out.size
        self.run(kernel, ceil_div(n, tiles.SPAN), n, out, n, first, step)

    def can_map(self, f: Formula, arrays: int, numbers: int) -> bool:
        grid = 4 * (2 + MAX_DIMS * (1 + arrays))
        return grid + 16 * arrays + 8 * numbers <= self.argument_bytes

    def map(self, f: Formula, dtype: DType, outs: Sequence[Array], xs: Sequence[Operand]) -> None:
        args: list[Any] = [None]  # the grid comes first
        forms: list[Any] = []
        for x in (*outs, *xs):
            if type(x) is Array:
                args.append(x)
                forms.append(x.form)
            else:
                args.append(dtype.number(x))
                forms.append(None)
        if size := outs[0].size:
            kernel, items, group, args[0] = self.map_plan(f, dtype, len(outs), *forms)
            self.launch(kernel, items, group, args, size)

    def _plan_map(self, f: Formula, dtype: DType, outs: int, *forms: Any) -> tuple[Any, ...]:
        types = [form and form.dtype for form in forms]
        layouts = plans.in_memory_order([(form.shape, form.strides) for form in forms if form])
        size = forms[0].size
        is_copy = f is COPY and types == [dtype] * 2 and dtype is not dtypes.boolean
        may_turn = is_copy and 2 * size > WORTH_SHARING and not self.gpu_style
        if turning := may_turn and plans.turning(layouts[0], layouts[1], self.width(dtype)):
            kernel = self.program(dtype, "tile", "packing", "turn")["turn"]
            return kernel, *self._share(turning[1], size), turning[0]
        kernel = self._map_kernel(f, dtype, outs, *types)
        grid, spans = plans.grid(layouts, self.lanes)
        if self.gpu_style:
            return kernel, (ceil_div(size, self.team) * self.team,), (self.team,), grid
        return kernel, *self._share(spans, size), grid

    def _compile_map(self, f: Formula, dtype: DType, outs: int, *types: Any) -> Compiled:
        text = source.map_kernel(f, types[:outs], types[outs:], tuned=not self.gpu_style)
        if self.gpu_style:
            text = source.plain_program(text, f.source, dtype)
        else:
            text = self._tuned(text, f.source, dtype, self.width(dtype))
        kernel = self.compile(text, source.real(dtype))[f"map_{f.name}"]
        kernel.mapping = f, dtype, outs
        return kernel

    def folds(self, f: Formula, dtype: DType) -> dict[str, Compiled]:
        return self.program(dtype, "reduce", defines=f"#define combine {f.name}_value\n")

    def reduce(
        self, f: Formula, zero: Any, out: Array, x: Array, sizes: Shape, over: int, adds: bool
    ) -> None:
        kernel, items, group, part, parts = self._fold_plan(f, x.dtype, *sizes)
        if parts == 1:
            self.launch(kernel, items, group, (out, x, zero, over, *sizes, part, adds), x.size)
        else:
            halfway = x.new((sizes[0], parts, sizes[2]))
            self.launch(kernel, items, group, (halfway, x, zero, 1, *sizes, part, False), x.size)
            self.reduce(f, zero, out, halfway, halfway.shape, over, adds)

    def _plan_fold(self, f: Formula, dtype: DType, outer: int, n: int, inner: int) -> Any:
        """A long fold is cut into parts, and the parts' results are folded in turn."""
        part = 8192 if inner == 1 else 1024
        parts = ceil_div(n, part)
        if inner == 1 and n <= tiles.RUN <= outer:
            name, tasks = "reduce_short_rows", ceil_div(outer, tiles.BAND)
        elif inner == 1:
            name, tasks = "reduce_rows", outer * parts
        else:
            name, tasks = "reduce_columns", outer * parts * ceil_div(inner, tiles.BAND)
        return self.folds(f, dtype)[name], *self._share(tasks, outer * n * inner), part, parts

    def contract(self, spec: str, out: Array, a: Array, b: Array, plus: Array | None) -> None:
        forms = a.form, b.form, out.form, (plus or out).form
        kernel, items, group, work, swapped, plan = self._product_plan(spec, out.dtype, *forms)
        a, b = (b, a) if swapped else (a, b)
        self.launch(kernel, items, group, (*plan, out, a, b, plus), work)

    def _plan_product(self, spec: str, dtype: DType, *forms: Form) -> tuple[Any, ...]:
        layouts = [(form.shape, form.strides) for form in forms]
        width, both = self.width(dtype), [Product.of(spec, way, *layouts) for way in (False, True)]
        p = both[swapped := both[1].cost(width) < both[0].cost(width)]
        name, tasks, *sizes = p.cut(width, self.units)
        files = ["matmul_gpu"] if self.gpu_style else ["tile", "packing", "matmul", "thin"]
        kernel = self.program(dtype, "product", *files)[name]  # one program serves every shape
        work = p.batch * max(p.rows, 8) * p.columns * p.depth // 16
        return kernel, *self._share(tasks, work), work, swapped, (p.struct, *sizes)

    def take(self, out: Array, x: Array, rows: Array, lead: int) -> None:
        kernel, plan = self.program(x.dtype, "index")["take"], _row_plan(x.form, lead)
        self.run(kernel, rows.size, out.size, out, x, rows, rows.size, *plan)

    def put(self, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
        kernel, plan = self.program(x.dtype, "index")["put"], _row_plan(x.form, lead)
        self.run(kernel, self.units, values.size, x, values, rows, rows.size, *plan, add)


@remembered
def _row_plan(x: Form, lead: int) -> tuple[Any, ...]:
    """The arguments that the kernels of index.cl share."""
    down = plans.axis(x.shape[:lead], x.strides[:lead])
    across = plans.axis(x.shape[lead:], x.strides[lead:])
    return down, math.prod(x.shape[:lead]), across, math.prod(x.shape[lead:])
