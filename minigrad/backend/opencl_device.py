"""The primitives as OpenCL kernels: choose the kernel, describe the layout, share out the work.

Every kernel cuts its work into tasks, and a team does one task at a time. On a CPU a team is one
work-item that handles 8 neighbouring elements at once. On a GPU it is a work-group of 64, each
member with one element. cl_kernels/common.cl lets one source serve both.
"""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from ..opencl import drivers
from . import dtypes, plans, source
from .array import Array
from .device import Formula
from .dtypes import DType
from .layout import Shape, remembered
from .plans import ceil_div
from .runtime import Compiled, Runtime

WORTH_SHARING = 1 << 14  # less work than this is done sooner by one core than by waking another


class OpenCLDevice(Runtime):
    def __init__(self, name: str, hardware: Any) -> None:
        super().__init__(name, hardware)
        style = os.environ.get("MINIGRAD_KERNELS") or ("gpu" if drivers.is_gpu(hardware) else "cpu")
        if style not in ("cpu", "gpu"):
            raise ValueError(f"MINIGRAD_KERNELS must be cpu or gpu, got {style!r}")
        self.gpu_style = style == "gpu"
        self.width, self.team = (1, 64) if self.gpu_style else (8, 1)
        self.units = hardware.max_compute_units
        self.most_teams = self.units * (64 if self.gpu_style else 8)
        self._program, self._plan_map, self._plan_product = (  # type: ignore[method-assign]
            cache(self._program), remembered(self._plan_map), remembered(self._plan_product),
        )  # fmt: skip
        Array(self, dtypes.float32, ()).write(0)  # a driver that cannot compile fails here

    def _program(self, dtype: DType, *parts: str) -> dict[str, Compiled]:
        """Kernels by name, compiled on first use. A part is a file in cl_kernels/, or source."""
        text = "".join(source.read(part) if part.isidentifier() else part for part in parts)
        return self.compile(source.program(text, dtype, self.width, self.team), source.real(dtype))

    def kernel(self, file: str, name: str, dtype: DType) -> Compiled:
        return self._program(dtype, file)[name]

    def run(self, kernel: Compiled, tasks: int, work: int, *args: Any) -> None:
        self.launch(kernel, *self._share(tasks, work), args, work)

    def _share(self, tasks: int, work: int) -> tuple[Shape, Shape]:
        """How many work-items to start, and how many make a group."""
        teams = min(tasks, self.most_teams) if work > WORTH_SHARING or self.gpu_style else 1
        return (teams * self.team,), (self.team,)

    def map(self, f: Formula, dtype: DType, outs: Sequence[Array], inputs: Sequence[Any]) -> None:
        args: list[Any] = [None]  # the grid comes first
        forms: list[Any] = []
        for x in (*outs, *inputs):
            if type(x) is Array:
                args.append(x)
                forms.append((x.dtype, x.shape, x.strides))
            else:
                args.append(dtype.number(x))
                forms.append(None)
        if size := outs[0].size:
            kernel, items, group, args[0] = self._plan_map(f, dtype, len(outs), *forms)
            self.launch(kernel, items, group, args, size)

    def _plan_map(self, f: Formula, dtype: DType, outs: int, *forms: Any) -> tuple[Any, ...]:
        types = [form and form[0] for form in forms]
        text = source.map_kernel(f, types[:outs], types[outs:])
        (kernel,) = self._program(dtype, "optimizers", text).values()
        grid, tasks = plans.grid([form[1:] for form in forms if form])
        return kernel, *self._share(tasks, math.prod(forms[0][1])), grid

    def reduce(self, f: Formula, identity: Any, out: Array, x: Array, sizes: Shape) -> None:
        kernels = self._program(x.dtype, f"#define combine {f.name}_value\n", "reduce")
        outer, n, inner = sizes
        # A long fold is cut into parts, and the parts' results are folded in turn.
        part = 8192 if inner == 1 else 1024
        parts = ceil_div(n, part)
        partial = out if parts == 1 else x.new((outer, parts, inner))
        if inner == 1:
            kernel, tasks = kernels["reduce_rows"], outer * parts
        else:
            kernel, tasks = kernels["reduce_columns"], outer * parts * ceil_div(inner, 128)
        self.run(kernel, tasks, x.size, partial, x, identity, outer, n, inner, part)
        if parts > 1:
            self.reduce(f, identity, out, partial, partial.shape)

    def contract(self, spec: str, out: Array, a: Array, b: Array, plus: Array | None) -> None:
        layouts = [(x.shape, x.strides) for x in (a, b, out, plus or out)]
        self.run(*self._plan_product(spec, out.dtype, *layouts), out, a, b, plus)

    def _plan_product(self, spec: str, dtype: DType, *layouts: Any) -> tuple[Any, ...]:
        product, (batch, rows, columns, depth) = plans.product(spec, *layouts)
        if self.gpu_style:
            file, panels, height = "matmul_gpu", batch * ceil_div(columns, 32), 32
        else:  # tall blocks repay the packing of b best, but every core needs a few
            file, panels = "matmul", batch * ceil_div(columns, 16)
            blocks = max(ceil_div(rows, 384), ceil_div(2 * self.units, panels))
            height = 6 * ceil_div(rows, 6 * blocks)
        kernel = self._program(dtype, "product", file)["matmul"]
        work = batch * rows * columns * depth // 8
        return kernel, panels * ceil_div(rows, height), work, product, height

    def take(self, out: Array, x: Array, rows: Array, lead: int) -> None:
        kernel = self.kernel("index", "take", x.dtype)
        self.run(kernel, rows.size, out.size, out, x, rows, *_row_plan(x, rows, lead))

    def put(self, x: Array, values: Array, rows: Array, lead: int, add: bool) -> None:
        kernel = self.kernel("index", "put", x.dtype)
        plan = _row_plan(x, rows, lead)
        self.run(kernel, self.units, values.size, x, values, rows, *plan, add)

    def coin_flips(self, out: Array, seed: int, threshold: int) -> None:
        kernel = self.kernel("random", "coin_flips", out.dtype)
        self.run(kernel, ceil_div(out.size, 1024), out.size, out, out.size, seed, threshold)


def _row_plan(x: Array, rows: Array, lead: int) -> tuple[Any, ...]:
    """The arguments that the kernels of index.cl share."""
    down = plans.axis(x.shape[:lead], x.strides[:lead])
    across = plans.axis(x.shape[lead:], x.strides[lead:])
    return rows.size, down, math.prod(x.shape[:lead]), across, math.prod(x.shape[lead:])
