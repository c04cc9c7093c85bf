"""Not saving what is cheaper to compute again.

A layer saves its input for its weight's gradient. Often that input is the result of an activation,
and the activation's is that of a normalisation, which has saved its own input anyway. Then each
keeps only a recipe, and backward runs the cheap operations once more. So a stack of convolution,
batch norm and ReLU keeps one array a layer, where it would keep two.

The functions here are given each new node of these operations, as `Op.on_record`.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

from ..core import REGISTRY, Operation, Saved, Tensor, dtypes, mode
from ..core.aliasing import base_of
from .recompute import Recipe

NORMS = {"batch_norm", "group_norm", "layer_norm", "rms_norm"}
ACTIVATIONS = {"elu", "gelu", "gelu_tanh", "hardtanh", "relu", "silu"}
LAYERS = {"conv2d", "conv_transpose2d", "linear"}
WORTHWHILE = 1 << 14  # elements. For fewer, the Python would cost more than the memory is worth


def after_activation(node: Operation, operands: Sequence[Any]) -> None:
    forget_input(node, recomputable(operands[0], NORMS))


def after_layer(node: Operation, operands: Sequence[Any]) -> None:
    forget_input(node, recomputable(operands[0], NORMS | ACTIVATIONS))


def after_pooling(node: Operation, operands: Sequence[Any]) -> None:
    """Pooling saves nothing of its input. A ReLU that made it needs only to know its zeros."""
    relu = _maker(operands[0], ["relu"])
    if relu and relu.saved["out"].array is not None:
        is_positive = relu.tensor("out").detach()._cast(dtypes.boolean)
        relu.save("out", is_positive._array)


def recomputable(x: Any, makers: Collection[str]) -> Saved | None:
    """`x` as a Saved that holds no array, if one of these operations can make it again."""
    maker = _maker(x, makers)
    if maker is None:
        return None
    if "out" not in maker.saved:
        operands = [maker.saved[name] for name in maker.op.inputs]
        return Recipe(maker.op, operands, maker.settings).stand_in_for(Saved(x._array))
    out = maker.saved["out"]  # a ReLU saves only its result, but may have given that up
    if out.array is None and out.version == maker.version:
        return out.recipe.stand_in_for(Saved(x._array))
    return None


def forget_input(node: Operation, x: Saved | None) -> None:
    """Have `node` keep neither its first input, which `x` stands for, nor its result."""
    if x is None:
        return
    if "x" in node.saved:
        node.saved["x"] = x
    if "out" in node.saved:
        Recipe(node.op, [x], {}).stand_in_for(node.saved["out"])


def _maker(x: Any, names: Collection[str]) -> Operation | None:
    """The node of the operation whose whole result `x` still shows, if it is one of these."""
    # Under forward mode, what was made again would have no tangent.
    if not isinstance(x, Tensor) or x._array.size < WORTHWHILE or mode.interceptor:
        return None
    base = base_of(x)
    node = getattr(base._node, "operation", base._node)  # batch norm has several results
    if not isinstance(node, Operation) or node.name not in names:
        return None
    if node.op is not REGISTRY[node.name]:  # a user's Function may have any name
        return None
    storage = x._array.storage
    is_whole = x._array.size == math.prod(node.shape) == storage.layout.size
    is_intact = storage.version == node.version and not (node.is_freed or storage.was_exposed)
    if is_whole and is_intact and base._array.layout.is_contiguous:
        return node
    return None
