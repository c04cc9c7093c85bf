"""Writing in place. A write is either followed correctly by the graph, or refused.

Every check comes before the kernel, so a refused write changes nothing. A write gives the storage
a new version, which is how a node later knows that what it saved is gone. In the graph, the
written tensor gets a new node.

Writing to a view also changes its base, and the base's other views. So the base gets the new node,
and its views follow (core/aliasing.py).
"""

from collections.abc import Sequence
from typing import Any

from ..core import Array, Elementwise, Leaf, Op, Shape, Tensor, mode, tell
from ..core.aliasing import base_of, paste, region, set_history, unexpanded
from ..core.layout import broadcasts_to


def apply(op: Elementwise, target: Tensor, *operands: Any) -> Tensor:
    """target <- op(*operands), where the target is itself one of the operands."""
    name = f"{op.name}_"
    out = target._array
    values, edges = op.unwrap(operands)
    if out not in values:  # it has been moved to the others' device
        raise RuntimeError(f"{name}: a tensor on {out.device} cannot take in one from elsewhere")
    _, dtype, shape = op.signature(values)
    if dtype.kind > out.dtype.kind:
        raise RuntimeError(f"{name}: a {dtype.name} result does not fit in {out.dtype.name}")
    is_recorded = any(edges)
    check_writable(name, target, shape, is_recorded)
    saved = op.saves(tuple(map(bool, edges))) if is_recorded else ()
    safe = [protected(x, out, input in saved) for input, x in zip(op.inputs, operands)]
    return write(op, target, safe, is_recorded)


def write(op: Op, target: Tensor, operands: Sequence[Any], is_recorded: bool) -> Tensor:
    """Run `op` with the target as its `out`, and bring the graph up to date."""
    if not is_recorded:
        op(*operands, out=target._array)
        return target
    base = base_of(target)
    pick = _whole if base is target else region(target._array, base._array)
    node = op(*operands, out=target._array)._node
    if node:
        node.settings = {}  # or `out` would keep the target's memory alive
    if base is not target or op.name == "assign":  # the base is its old self with a part replaced
        settings = {"pick": pick, "shape": base._array.shape}
        node = paste.record([], [base._node, node], base._array, settings)
        tell("ran", paste, [], node)
    set_history(base, node)
    return target


def check_writable(name: str, target: Tensor, shape: Shape, is_recorded: bool) -> None:
    out = target._array
    if not broadcasts_to(shape, out.shape):
        raise RuntimeError(f"{name}: cannot write shape {shape} into shape {out.shape}")
    check_distinct(name, out)
    if not mode.grad_enabled:
        return
    node = base_of(target)._node
    if isinstance(node, Leaf):
        raise RuntimeError(
            f"{name}: a leaf that requires grad, or a view of one, cannot be written in place "
            "while a graph is being recorded; write under no_grad()"
        )
    if target._view and not target._view.follows and (is_recorded or node):
        raise RuntimeError(f"{name}: a view made under no_grad cannot be written in the graph")


def check_distinct(name: str, out: Array) -> None:
    if 0 in out.strides and out.size and unexpanded(out).shape != out.shape:
        raise RuntimeError(f"{name}: the elements of an expanded tensor share memory; clone() it")


def protected(x: Any, out: Array, is_saved: bool) -> Any:
    """`x`, or a copy if writing `out` would destroy it before it has been read."""
    if not isinstance(x, Tensor):
        return x
    if x._array.storage is not out.storage:
        may_overlap = out.storage.viewers and x._array.storage.viewers  # both are NumPy's
        return x.clone() if may_overlap else x
    if is_saved or not (x._array is out or x._array.same_elements(out)):
        return x.clone()
    return x


def _whole(array: Array) -> Array:
    return array
