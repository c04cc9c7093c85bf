"""The whole of an autograd: it imports nothing else of minigrad, and trains a network by itself.

docs/architecture.md gives an order in which to read it. Here is what the rings use most.
"""

from . import methods  # gives Tensor its operators
from .arguments import as_number, dim_of, dims_of, integer, integers, tensors
from .array import Array, Operand, Storage, bounds_of
from .context import Observer, changed, mode, tell
from .device import Device, FastPath, Formula
from .dtypes import DType
from .elementwise import Elementwise, add
from .layout import Shape
from .matmul import contract, linear
from .op import REGISTRY, Op, Operation, Pieces, Primitive
from .sums import fold
from .tensor import Leaf, Tensor, from_array
