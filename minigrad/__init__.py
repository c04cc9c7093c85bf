"""minigrad: a small autograd on OpenCL, with PyTorch's names.

The public names are those in `__all__`, here and in the modules that it lists. The rest is there
to be read: docs/architecture.md gives an order.
"""

from . import (
    autograd,
    creation,
    cuda,
    distributed,
    functions,
    memory,
    nn,
    optim,
    scalar,
    utils,
    viz,
)
from .backend import get_device as device
from .backend import set_default_device, synchronize
from .backend.dtypes import DType as dtype
from .backend.dtypes import boolean as bool
from .backend.dtypes import float32, float64, int32, int64
from .explaining import explain
from .fusion import fuse
from .kernel import Kernel
from .mode import enable_grad, inference_mode, is_grad_enabled, no_grad
from .sampling import Generator, manual_seed
from .scalar import Value
from .tensor import Tensor
from .tools.files import load, save
from .tracing import trace

# isort: split
from .creation import *  # noqa: F403  (last, so that `tensor` is the function and not the module)
from .functions import *  # noqa: F403

__version__ = "0.1.0"

float, double, int, long = float32, float64, int32, int64

__all__ = [
    "Generator", "Kernel", "Tensor", "Value", "autograd", "bool", "cuda", "device", "distributed",
    "double", "dtype", "enable_grad", "explain", "float", "float32", "float64", "fuse",
    "inference_mode", "int", "int32", "int64", "is_grad_enabled", "load", "long", "manual_seed",
    "memory", "nn", "no_grad", "optim", "save", "scalar", "set_default_device", "synchronize",
    "trace", "utils", "viz", *creation.__all__, *functions.__all__,
]  # fmt: skip
