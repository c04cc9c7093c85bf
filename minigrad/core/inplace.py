"""Writing in place. A write is either followed correctly by the graph, or refused.

Every check comes before the kernel, so a refused write changes nothing. A write gives the storage
a new version, which is how a node later knows that what it saved is gone. In the graph the
written tensor then gets new history; through a view, its base does.
"""

from typing import Any

from . import layout
from .array import Array, Operand
from .context import mode, observers, tell
from .elementwise import Elementwise
from .op import Op, Primitive
from .tensor import Leaf, Tensor
from .views import base_of, clone, paste, region


def _assign(source: Operand, out: Array) -> Array:
    is_there = isinstance(source, Array) and source.same_elements(out)  # as in t[i] += v
    return out if is_there else out.write(source)


assign = Primitive("assign", _assign, source=lambda g: g)


def apply(op: Elementwise, target: Tensor, *operands: Any) -> Tensor:
    """target <- op(*operands), where the target is itself one of the operands."""
    name, out = f"{op.name}_", target._array
    values, edges = op.unwrap(operands)
    _, dtype, shape = op.signature(values)
    if dtype.kind > out.dtype.kind:
        raise RuntimeError(f"{name}: a {dtype.name} result does not fit in {out.dtype.name}")
    check_writable(name, target, shape, recording := any(edges))
    is_alone = [x.storage for x in values if type(x) is Array].count(out.storage) == 1
    if is_alone and not (recording or observers or mode.interceptor):  # as in w -= lr * w.grad
        op.forward(*values, out=out)
        return target
    kept = op.keeps(tuple(map(bool, edges))) if recording else ()
    safe = [_safe(x, out, input in kept) for input, x in zip(op.inputs, operands)]
    return write(op, target, safe, recording)


def overwrite(target: Tensor, source: Tensor | float) -> Tensor:
    """Set every element from a number, or from a tensor that broadcasts to the target's shape."""
    (value, _), edges = assign.unwrap([source, target])
    recording = any(edges) and target.dtype.is_floating_point
    check_writable("copy_", target, getattr(value, "shape", ()), recording)
    return write(assign, target, [_safe(source, target._array, False)], recording)


def write(op: Op, target: Tensor, operands: list[Any], recording: bool) -> Tensor:
    base = base_of(target)
    pick = region(target._array, base._array) if recording and base is not target else None
    node = op(*operands, out=target._array)._node
    if node:
        node.settings = {}  # or it would keep the target's memory alive
    if recording and (pick or op is assign):  # the base is its old self with a part replaced
        settings = {"pick": pick or (lambda whole: whole), "shape": base.shape}
        node = paste.record([], [base._node, node], base._array, settings)
        tell("ran", paste, (), node)
    if recording:
        base._set_history(node)
    return target


def check_writable(name: str, target: Tensor, shape: layout.Shape, recording: bool) -> None:
    out, link, base = target._array, target._view, base_of(target)
    if shape != out.shape and not layout.stretches(shape, out.shape):
        raise RuntimeError(f"{name}: cannot write shape {shape} into shape {out.shape}")
    check_distinct(name, out)
    if mode.grad_enabled and isinstance(base._node, Leaf):
        raise RuntimeError(
            f"{name}: a leaf that requires grad, or a view of one, cannot be written in place "
            "while a graph is being recorded; write under no_grad()"
        )
    if link and not link.follows and mode.grad_enabled and (recording or base._node):
        raise RuntimeError(f"{name}: a view made under no_grad cannot be written in the graph")


def check_distinct(name: str, out: Array) -> None:
    repeats = 0 in out.strides and any(n > 1 and not s for n, s in zip(out.shape, out.strides))
    if repeats and out.size:
        raise RuntimeError(f"{name}: the elements of an expanded tensor share memory; clone() it")


def _safe(x: Any, out: Array, is_kept: bool) -> Any:
    """`x`, or a copy if writing `out` would destroy it before it has been read."""
    if not isinstance(x, Tensor) or x._array.storage is not out.storage:
        return x
    return x if not is_kept and (x._array is out or x._array.same_elements(out)) else clone(x)
