"""minigrad: a small autograd on OpenCL, with PyTorch's names.

The public names are those in `__all__`, here and in the modules that it lists. The rest is there
to be read: docs/architecture.md gives an order.
"""

from importlib import import_module
from math import inf, nan, pi

from . import functions, slicing  # noqa: F401  (first, because they add methods)

# isort: split
from . import (  # noqa: F401
    autograd,
    cuda,
    distributed,
    distributions,
    func,
    memory,
    nn,
    optim,
    scalar,
    types,
    utils,
    viz,
)
from .autograd.modes import enable_grad, inference_mode, is_grad_enabled, no_grad, set_grad_enabled
from .core import DType as dtype
from .core import Tensor
from .core.dtypes import boolean as bool
from .core.dtypes import float32, float64, int32, int64
from .devices import get_device as device
from .devices import set_default_device, synchronize
from .func import vmap
from .functions import *  # noqa: F403
from .narrow_dtypes import bfloat16, float16, int8, int16, uint8
from .ops import creation as _creation
from .ops import generator as _generator
from .ops import sampling as _sampling
from .ops.creation import *  # noqa: F403
from .ops.generator import *  # noqa: F403
from .ops.sampling import *  # noqa: F403
from .scalar import Value
from .tools.capture import capture
from .tools.explaining import explain
from .tools.files import load, save
from .tools.files.public_names import publish as _publish
from .tools.fusion import fuse
from .tools.kernel import Kernel
from .tools.tracing import trace

__version__ = "0.2.0"

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64

__all__ = [
    "Kernel", "Tensor", "Value", "autograd", "bool", "cuda", "device", "distributed", "double",
    "dtype", "enable_grad", "explain", "float", "float32", "float64", "fuse", "inference_mode",
    "int", "int32", "int64", "is_grad_enabled", "load", "long", "memory", "nn", "no_grad", "optim",
    "save", "scalar", "set_default_device", "synchronize", "trace", "utils", "viz",
    "distributions", "inf", "nan", "pi", "set_grad_enabled", "capture", "func", "vmap", "types",
]  # fmt: skip
__all__ += ["bfloat16", "float16", "half", "int8", "int16", "short", "uint8"]
__all__ += functions.__all__
__all__ += _creation.__all__
__all__ += _generator.__all__
__all__ += _sampling.__all__
_publish(__name__)


def load_ipython_extension(shell: object) -> None:
    """`%load_ext minigrad`: from now on, `import torch` means minigrad."""
    import_module(f"{__name__}.torch").install()
