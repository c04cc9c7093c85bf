"""The whole of an autograd. It imports nothing else of minigrad, and trains a network on OpenCL.

    x = Tensor([[1, 0], [1, 1]])
    y = Tensor([[0.5], [-0.5]])
    w = Tensor([[0], [0]], requires_grad=True)
    for _ in range(100):
        error = (x @ w).tanh() - y
        (error * error).mean().backward()
        w = (w - 0.1 * w.grad).detach()
        w.requires_grad = True

Read it in this order:

    engine.py       backpropagation over any computational graph
    value.py        one number with a gradient, as in micrograd
    layout.py       shapes and strides
    array.py        numbers in a device's memory, and views of them
    allocator.py    where that memory comes from: best fit, split, merge
    device.py       what a device is
    opencl.py       one that runs the kernels in cl_kernels/: grid.cl, map.cl, reduce.cl, matmul.cl
    tensor.py       an array with a history, and its operators
    op.py           how an operation runs and is recorded
    graph.py        the nodes that it leaves behind, and what they save
    elementwise.py, sums.py, matmul.py, views.py    the operations, each beside its gradient
    backward.py     backward() for tensors

Look up context.py, dtypes.py and arguments.py as you meet them. Leave kernels.py and aliasing.py
for a second reading, with whatever else is marked so. What is marked "for the library" has no use
in this folder.

OpenCL's words: Python runs on the *host*, and a *driver* lets it use a *device*, a CPU or a GPU. A
*kernel* is a C function that runs there once for each *work-item*, and those go in *work-groups*.
Its `global` pointers are to *buffers* in the device's memory. To *launch* a kernel is to put it in
the device's *queue*.
"""

from .tensor import Tensor, from_array  # first: it imports the operations once Tensor exists
from .arguments import as_number, dim_of, dims_of, integer, integers
from .array import Array, Operand, Storage
from .context import mode, observers, tell
from .device import Device, Formula
from .dtypes import DType
from .elementwise import Elementwise
from .graph import Leaf, Operation, Saved
from .layout import Shape
from .op import REGISTRY, Op, Primitive, tensors
from .value import Value
