"""Which operations save less by computing again. memory/activations.py says how."""

from typing import Any

from ..core import REGISTRY, Elementwise, Operation, Tensor, elementwise, mode
from ..memory import activations
from . import convolution, elementary, inplace  # noqa: F401  (they register the operations named below)

for name in activations.ACTIVATIONS:
    REGISTRY[name].on_record = activations.after_activation
for name in activations.LAYERS:
    REGISTRY[name].on_record = activations.after_layer
REGISTRY["max_pool2d"].on_record = activations.after_pooling


def activate_in_place(op: Elementwise, x: Tensor, *numbers: Any) -> Tensor:
    """x <- op(x, ...). Only before the write can one see whether `x` could be made again."""
    old = None
    if mode.grad_enabled and op.on_record:
        old = activations.recomputable(x, activations.NORMS)
    inplace.apply(op, x, x, *numbers)
    if isinstance(x._node, Operation) and x._node.op is op:
        activations.forget_input(x._node, old)
    return x


def relu_(x: Tensor) -> Tensor:
    """`relu`, in place."""
    return activate_in_place(elementwise.relu, x)
