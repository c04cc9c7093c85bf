"""Stage 4. Arrays of float32 in a device's memory, and a launcher for the kernels that use them."""

import re
import struct
import warnings
from collections import namedtuple
from functools import cache
from pathlib import Path

import layout
import numpy as np
import pyopencl as cl

GROUP = 64  # work-items in a work-group. It never changes, since a new size compiles again.
MAX_DIMS = 4  # the length of the arrays in device.cl's Layout

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)  # runs its commands one after another, in the order given
warnings.simplefilter("ignore", cl.CompilerWarning)  # some drivers chatter about every build

Block = namedtuple("Block", "buffer offset size")  # part of a buffer, measured in floats


def new_buffer(size):
    """Ask the driver for room for `size` floats."""
    flags = cl.mem_flags.READ_WRITE
    if queue.device.type & cl.device_type.CPU:
        flags |= cl.mem_flags.ALLOC_HOST_PTR  # so that too large a request fails now, not later
    return cl.Buffer(context, flags, 4 * size)


class Direct:
    """The simplest allocator: a new buffer for every request. Stage 8 writes a better one."""

    def take(self, size):
        return Block(new_buffer(size), 0, size)

    def give_back(self, block):
        """Nothing to do: pyopencl releases a buffer when nothing refers to it."""


allocator = Direct()


class Storage:
    """The owner of a block. It gives the block back when the last array that uses it is gone."""

    def __init__(self, block, lender):
        self.block, self.lender = block, lender

    def __del__(self):
        self.lender.give_back(self.block)


class Array:
    """A shape and strides over a storage. Its first element is the first of the storage's block."""

    def __init__(self, storage, shape, strides):
        if len(shape) > MAX_DIMS or min(shape, default=1) < 1:
            raise ValueError(f"an array has up to {MAX_DIMS} lengths of 1 or more, not {shape}")
        self.storage, self.shape, self.strides = storage, shape, strides
        self.size = layout.size(shape)

    def transposed(self):
        """A view with the axes in the opposite order."""
        return Array(self.storage, self.shape[::-1], self.strides[::-1])

    def stretched(self, shape):
        """A view that is broadcast to `shape`."""
        return Array(self.storage, shape, layout.stretched_strides(self.shape, self.strides, shape))


def empty(shape):
    """A dense array that holds whatever its memory held before."""
    block = allocator.take(max(layout.size(shape), 1))  # it is for Array to refuse a bad shape
    return Array(Storage(block, allocator), shape, layout.dense_strides(shape))


def download(x):
    """A NumPy copy of the array `x`. It waits for everything in the queue."""
    buffer, offset, size = x.storage.block
    memory = np.empty(size, np.float32)
    cl.enqueue_copy(queue, memory, buffer, src_offset=4 * offset)
    return np.ndarray(x.shape, np.float32, memory, strides=[4 * s for s in x.strides]).copy()


def upload(values):
    """A new dense array with a copy of `values`: a number, nested lists or any NumPy array."""
    raise NotImplementedError


@cache
def build(file, name, **words):
    """Compile the kernel `name` of `file`, once. Each of `words` stands in it for some text."""
    source = "".join(f"#define {word} ({text})\n" for word, text in words.items())
    for each in dict.fromkeys(["device.cl", file]):
        text = Path(__file__).with_name(each).read_text("utf-8-sig", errors="replace")
        source += f'#line 1 "{each}"\n{text}\n'  # so that an error names the right file and line
    kernel = cl.Kernel(cl.Program(context, source).build(["-w", "-cl-std=CL1.2"]), name)
    # A launch is far cheaper if pyopencl is told which arguments are buffers and which raw bytes.
    parameters = re.search(rf"void\s+{name}\s*\(([^)]*)", re.sub("//.*", "", source))[1]
    kernel.set_scalar_arg_dtypes([None if "*" in each else "V1" for each in parameters.split(",")])
    return kernel


def round_up(n, multiple):
    """The least multiple of `multiple` that is at least `n`."""
    raise NotImplementedError


def pack(arg):
    """A list of what a kernel receives for one argument.

    An int or a float becomes its 4 bytes. An Array becomes its buffer and the 40 bytes of a Layout.
    """
    raise NotImplementedError


def launch(kernel, n, *args):
    """Queue at least `n` work-items, in groups of GROUP. The kernel receives `n`, then `args`."""
    raise NotImplementedError


def full(shape, number):
    """A new dense array with the int or float `number` in every element, written by a kernel."""
    raise NotImplementedError
