"""A pickle names the module of each class in it. These are the modules that have moved since."""

import sys

from . import devices, nn
from .core import dtypes, pool, tensor
from .ops import sampling
from .tools import tracing

_NOW = {
    "backend": devices, "backend.dtypes": dtypes, "pool": pool, "sampling": sampling,
    "tensor": tensor, "tracing": tracing,
}  # fmt: skip

sys.modules.update({f"{__package__}.{old}": module for old, module in _NOW.items()})
vars(nn.layers).update(
    {name: getattr(nn, name) for name in ("BatchNorm1d", "GRUCell", "LSTMCell", "LayerNorm")}
)
