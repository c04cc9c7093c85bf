"""The whole of an autograd. It imports nothing else of minigrad, and trains a network on OpenCL.

Read it in this order:

    engine.py       backpropagation over any computational graph
    value.py        one number with a gradient, as in micrograd
    allocator.py    a caching allocator: best fit, split, merge
    layout.py       shapes and strides
    array.py        numbers in a device's memory, and views of them
    device.py       what a device must do
    opencl.py       a device that does it with the kernels in cl_kernels/
    tensor.py       an array with a history, and its operators
    op.py           how an operation runs and is recorded
    graph.py        the nodes that it leaves behind, and what they save
    elementwise.py, sums.py, matmul.py, views.py    the operations, each beside its gradient
    backward.py     backward() for tensors

Look up context.py, dtypes.py and arguments.py as you meet them. Leave kernels.py and aliasing.py
for a second reading, with whatever else is marked so.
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
