"""Pickles of release 0.1.0 named the modules of its source. Where are their contents now?

Every entry leads to a public name, so the table stays right when the source moves again.
"""

from pkgutil import resolve_name
from typing import Any


def _dtype(numpy_dtype: Any) -> Any:
    return resolve_name(f"minigrad:{numpy_dtype.name}")


class _NarrowDType:
    def __new__(cls, name: str, *ignored: Any) -> Any:
        return resolve_name(f"minigrad.torch:{name}")


# Most operations are functions of minigrad; the others are only methods.
OPERATIONS = "minigrad minigrad:Tensor"

# An old module, and the places that have its names. Or one old name, and what it is now.
MOVED: dict[str, Any] = {
    "autograd.anomaly": "minigrad.autograd",
    "autograd.checking": "minigrad.autograd",
    "autograd.function": "minigrad.autograd",
    "autograd.gradients": "minigrad.autograd",
    "autograd.hooks": "minigrad.types minigrad:Tensor",
    "autograd.modes": "minigrad",
    "backend": "minigrad",
    "backend:get_device": "minigrad:device",
    "backend.dtypes:DType": "minigrad:dtype",
    "backend.dtypes:from_numpy": _dtype,
    "core.dtypes:DType": "minigrad:dtype",
    "core.dtypes:from_numpy": _dtype,
    "core.graph": OPERATIONS,
    "core.matmul": OPERATIONS,
    "core.pool": "minigrad.memory",
    "core.tensor": "minigrad",
    "core.views": OPERATIONS,
    "creation": "minigrad",
    "devices": "minigrad",
    "devices:get_device": "minigrad:device",
    "explaining": "minigrad",
    "files": "minigrad",
    "fusion": "minigrad",
    "graph:Handle": "minigrad.types:Handle",
    "kernel": "minigrad",
    "mode": "minigrad",
    "nn.containers": "minigrad.nn",
    "nn.functional.activations": "minigrad.nn.functional",
    "nn.functional.images": "minigrad.nn.functional",
    "nn.functional.layers": "minigrad.nn.functional",
    "nn.functional.losses": "minigrad.nn.functional",
    "nn.layers": "minigrad.nn",
    "nn.losses": "minigrad.nn.functional",
    "nn.module": "minigrad.nn minigrad.types",
    "nn.norms": "minigrad.nn",
    "nn.recurrent": "minigrad.nn",
    "nn.stateless": "minigrad.nn",
    "nn.transformer": "minigrad.nn",
    "nn.utils.parameters": "minigrad.nn.utils",
    "ops.algebra": OPERATIONS,
    "ops.copying": OPERATIONS,
    "ops.creation": "minigrad",
    "ops.host": OPERATIONS,
    "ops.indexing": OPERATIONS,
    "ops.inplace": OPERATIONS,
    "ops.joining": OPERATIONS,
    "ops.matmul": "minigrad minigrad.nn.functional",
    "ops.pointwise": OPERATIONS,
    "ops.pointwise:where_else": "minigrad:Tensor.where",
    "ops.printing": "minigrad",
    "ops.recompute": "minigrad minigrad.nn.functional",
    "ops.reductions": f"{OPERATIONS} minigrad.types",
    "ops.sampling": OPERATIONS,
    "ops.scattering": OPERATIONS,
    "ops.shapes": OPERATIONS,
    "ops.softmax": "minigrad.nn.functional",
    "ops.sorting": OPERATIONS,
    "ops.statistics": f"{OPERATIONS} minigrad.types",
    "ops.views": OPERATIONS,
    "optim.optimizer": "minigrad.optim",
    "optim.rules": "minigrad.optim",
    "pool": "minigrad.memory",
    "sampling": OPERATIONS,
    "tensor": "minigrad",
    "tools.capture": "minigrad",
    "tools.explaining": "minigrad",
    "tools.files": "minigrad",
    "tools.fusion": "minigrad",
    "tools.kernel": "minigrad",
    "tools.tracing": "minigrad minigrad.types",
    "tools.tracing:_Saving": "minigrad.types:Saving",
    "torch.files": "minigrad.torch",
    "torch.habits": "minigrad.torch.nn.functional minigrad.torch",
    "torch.habits:_Narrow": _NarrowDType,
    "torch.hints": "minigrad.torch minigrad.torch.amp",
    "torch.lazy": "minigrad.torch.nn",
    "tracing": "minigrad minigrad.types",
    "utils.data.dataloader": "minigrad.utils.data",
    "utils.data.dataset": "minigrad.utils.data",
    "utils.data.sampler": "minigrad.utils.data",
    "variable": "minigrad",
}


def find(module: str, name: str) -> Any:
    """What an old name means now, or None if the table does not have it."""
    package, _, old = module.partition(".")
    if package != "minigrad":
        return None
    if f"{old}:{name}" in MOVED:
        now = MOVED[f"{old}:{name}"]
        return now if callable(now) else resolve_name(now)
    if old in MOVED and name.startswith(("Tensor.", "Variable.")):
        return resolve_name(f"minigrad:Tensor.{name.partition('.')[2]}")
    for place in map(resolve_name, MOVED.get(old, "").split()):
        if hasattr(place, name):
            return getattr(place, name)
    return None
