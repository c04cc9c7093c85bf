"""The plain OpenCL device: one work-item for each element of the result, as in a textbook.

Each primitive compiles its kernel from cl_kernels/ on first use, describes the arrays' strides to
it, and puts it in the queue. Python does not wait for it: only an upload or a download does.

A kernel of your own goes the same way: `plain` compiles it, `one_each` says how many work-items
run it, and `run` launches it. Each of its pointers that is not `const` counts as written.

By default the library runs a subclass, in minigrad/opencl/, whose kernels are tuned and many times
faster. With MINIGRAD_KERNELS=plain it runs these.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from . import dtypes
from .array import Array, Operand
from .device import Device, Formula
from .dtypes import DType
from .engine import tick
from .kernels import Kernel, grid, map_source, prelude, read, with_offsets
from .layout import Shape, broadcast_strides, memoize, merge_dims

GROUP = 64  # work-items in a work-group. Fixed, because a driver compiles again for each new size
RUN = 64  # terms that one work-item combines. A long float32 sum would lose its last digits


class Launch(NamedTuple):
    """A kernel, and how many work-items are to run it."""

    kernel: Kernel
    size: Any
    group: Any
    work: int  # for the library: about how many numbers it moves
    mapping: Any = None  # and of a `map`, its formula, dtype and number of results


def one_each(kernel: Kernel, count: int) -> Launch:
    """A work-item for each of `count` results, in whole work-groups."""
    return Launch(kernel, (count + -count % GROUP,), (GROUP,), count)


class OpenCLDevice(Device):
    type = "opencl"

    def __init__(self, name: str, hardware: Any, **options: Any) -> None:
        import pyopencl  # only now, so that `import minigrad` starts no driver

        super().__init__(name, hardware.name, **options)
        self.cl = pyopencl
        self.hardware = hardware
        self.has_float64 = bool(hardware.double_fp_config)
        self.context = pyopencl.Context([hardware])
        self.queue = pyopencl.CommandQueue(self.context)  # it runs its commands in order

    # Memory.

    def new_buffer(self, size: int) -> Any:
        """So many bytes, for the allocator."""
        return self.cl.Buffer(self.context, self.cl.mem_flags.READ_WRITE, size)

    def upload(self, out: Array, data: np.ndarray) -> Any:
        """Copy contiguous host data into a contiguous array."""
        out.storage.version = tick()
        start = out.offset * data.itemsize
        return self.cl.enqueue_copy(self.queue, out.storage.buffer, data, dst_offset=start)

    def download(self, out: np.ndarray, x: Array) -> Any:
        """Copy a contiguous array to the host, once the kernels before it in the queue are done."""
        start = x.offset * out.itemsize
        return self.cl.enqueue_copy(self.queue, out, x.storage.buffer, src_offset=start)

    # Computing.

    def map(self, f: Formula, dtype: DType, outs: Sequence[Array], xs: Sequence[Operand]) -> None:
        """Apply `f` in `dtype` at each element. Inputs are numbers or arrays that broadcast."""
        args: Any = []
        layouts: Any = []
        for x in (*outs, *xs):
            if isinstance(x, Array):
                args.append(x)
                layouts.append(x.layout)
            else:
                args.append(dtype.number(x))
                layouts.append(None)
        if outs[0].size:
            launch, strides = self.plan_map(f, dtype, len(outs), *layouts)
            self.run(launch, strides, *args)

    @memoize
    def plan_map(self, f: Formula, dtype: DType, outs: int, *layouts: Any) -> tuple[Launch, bytes]:
        """What `map` needs for arrays of these layouts, of which the first `outs` are results."""
        shape = layouts[0].shape
        strides = [broadcast_strides(x.shape, x.strides, len(shape)) for x in layouts if x]
        types = tuple(x and x.dtype for x in layouts)
        text = map_source(read("map"), f, types[:outs], types[outs:])
        kernel = self.plain(text, dtype, f.source, ARRAYS=len(strides))[f"map_{f.name}"]
        launch = one_each(kernel, layouts[0].size)._replace(mapping=(f, dtype, outs))
        return launch, grid(merge_dims(shape, *strides))

    def reduce(
        self, f: Formula, identity: Any, out: Array, x: Array, sizes: Shape, over: int, adds: bool
    ) -> None:
        """See a contiguous `x` as (outer, n, inner) `sizes`, and combine the n terms with `f`.

        The result is divided by `over`, which makes a sum a mean. Or a sum `adds` to `out`. Each
        launch makes the terms RUN times fewer, until one is left: a tree reduction.
        """
        kernel = self.plain(read("reduce"), x.dtype, f.source, combine=f"{f.name}_value")["reduce"]
        outer, n, inner = sizes
        if n <= RUN:
            self.run(one_each(kernel, out.size), out, x, identity, over, *sizes, RUN, adds)
        else:
            partial = x.new((outer, math.ceil(n / RUN), inner))
            self.run(one_each(kernel, partial.size), partial, x, identity, 1, *sizes, RUN, False)
            self.reduce(f, identity, out, partial, partial.shape, over, adds)

    def contract(self, spec: str, out: Array, a: Array, b: Array, plus: Array | None) -> None:
        """out = einsum(spec, a, b) + plus: a matrix product whose axes may span many dimensions."""
        in_a, in_b, in_out = letters(spec, len(a.shape))
        size = dict(zip(in_a + in_b, a.shape + b.shape))
        arrays = [out, a, b, (plus or out).expand(out.shape)]
        names = [in_out, in_a, in_b, in_out]
        steps = [dict(zip(name, x.strides)) for name, x in zip(names, arrays)]

        def grid_over(chosen: Sequence[str]) -> bytes:
            """An array that lacks a letter stands still along it."""
            strides = [[step.get(letter, 0) for letter in chosen] for step in steps]
            return grid(merge_dims([size[letter] for letter in chosen], *strides))

        summed = [letter for letter in in_a if letter not in in_out]
        kernel = self.plain(read("matmul"), out.dtype, ARRAYS=4)["matmul"]
        self.run(one_each(kernel, out.size), grid_over(in_out), grid_over(summed), out, a, b, plus)

    # Compiling and launching.

    @cache  # noqa: B019  (a device lives as long as the process)
    def plain(self, text: str, dtype: DType, calls: str = "", **macros: Any) -> dict[str, Kernel]:
        """The kernels in `text`, for one dtype. `calls` names a file of functions that they use."""
        functions = calls and read(calls)
        return self.compile(prelude(dtype, **macros) + functions + read("grid") + text, dtype.real)

    def compile(self, text: str, real: str = "", *options: str) -> dict[str, Kernel]:
        """Every kernel in `text`, by name. `real` says what that word stands for in it."""
        text, parameters = with_offsets(text)
        program = self.cl.Program(self.context, text).build(["-w", "-cl-std=CL1.2", *options])
        names = parameters.keys() & program.kernel_names.split(";")
        return {name: Kernel(name, program, parameters[name], real) for name in names}

    def run(self, launch: Launch, *args: Any) -> None:
        """Every kernel goes through here. To the driver, an array is a buffer and an offset."""
        values: list[Any] = [*launch.kernel.offsets, *args]
        for offset_at, array_at, is_written in launch.kernel.arrays:
            array = values[array_at]
            if array is not None:  # else it is a null pointer
                values[offset_at] = array.offset
                values[array_at] = array.storage.buffer
                if is_written:
                    array.storage.version = tick()
        self.enqueue(launch, values, args)

    def enqueue(self, launch: Launch, values: list[Any], args: Sequence[Any]) -> Any:
        return launch.kernel.handle(self.queue, launch.size, launch.group, *values)


def letters(spec: str, a_ndim: int) -> list[str]:
    """The letters of a, b and out in a `spec` such as "...mk,...kn->...mn", with no dots."""
    named = spec.split(",")[0].strip(".")
    dots = "ABCDEFGH"[: a_ndim - len(named)]
    return spec.replace("...", dots).replace("->", ",").split(",")


@cache
def first_device() -> Device:
    """The first OpenCL device that runs a kernel. The core uses it when it stands alone."""
    import pyopencl

    for platform in pyopencl.get_platforms():
        try:
            device = OpenCLDevice("opencl", platform.get_devices()[0])
            Array.empty(device, dtypes.float32, ()).write(0)
            return device
        except (IndexError, pyopencl.Error):
            continue
    raise RuntimeError("no OpenCL device works")


def find_device(name: Any = None) -> Device:
    """The device of this name, or the default one. Without the library there is only one."""
    if Device.finder:
        return Device.finder(name)
    return first_device()
