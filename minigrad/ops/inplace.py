"""Writing in place. A write is either followed correctly by the graph, or refused.

Every check comes before the kernel, so a refused write changes nothing. A write raises the
storage's version, which is how a node later knows that what it saved is gone. In the graph the
written tensor then gets new history; through a view, its base does.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..backend import layout
from ..backend.array import Array
from ..graph import Leaf, TensorNode
from ..mode import mode
from ..variable import Variable
from .elementwise import Elementwise
from .op import as_number
from .views import Pick, paste

if TYPE_CHECKING:
    from ..tensor import Tensor


def apply(op: Elementwise, target: Tensor, *operands: Any) -> Tensor:
    """target <- op(*operands), where the target is itself one of the operands."""
    name, out = f"{op.name}_", target._array
    _, values, edges = op.unwrap(operands)
    _, dtype, shape = op.signature(values)
    if dtype.kind > out.dtype.kind:
        raise RuntimeError(f"{name}: a {dtype.name} result does not fit in {out.dtype.name}")
    recording = any(edges)
    check_writable(name, target, shape, recording)
    pick = _region(target) if recording else None
    kept = op.keeps(tuple(map(bool, edges))) if recording else ()
    values = [_safe(x, out, input in kept) for input, x in zip(op.inputs, values)]
    op.forward(*values, out=out)
    out.storage.changed()
    if recording:
        node = op.record(values, edges, out, {})
        if pick is None:
            target._set_history(node)
        else:
            _paste_history(target, node, pick)
    return target


def copy_(target: Tensor, src: Any) -> Tensor:
    """Overwrite every element from a number, or from a tensor that broadcasts to this shape."""
    out, node = target._array, None
    if isinstance(src, Variable):
        value: Any = (src := src.to(out.device))._array  # type: ignore[attr-defined]
        node = src._history() if mode.grad_enabled and out.dtype.is_floating_point else None
    else:
        value = as_number("copy_", src)
    recording = mode.grad_enabled and (node is not None or target.requires_grad)
    check_writable("copy_", target, getattr(value, "shape", ()), recording)
    pick = _region(target) if recording else None
    if not (type(value) is Array and value.same_elements(out)):  # as in t[i] += v
        out.write(_safe(value, out, False))
        out.storage.changed()
    if recording:
        _paste_history(target, node, pick)
    return target


def check_writable(name: str, target: Tensor, shape: layout.Shape, recording: bool) -> None:
    out, link = target._array, target._view
    if shape != out.shape and not layout.stretches(shape, out.shape):
        raise RuntimeError(f"{name}: cannot write shape {shape} into shape {out.shape}")
    check_distinct(name, out)
    base = link.base if link and link.is_attached(target) else target
    if mode.grad_enabled and isinstance(base._node, Leaf):
        raise RuntimeError(
            f"{name}: a leaf that requires grad, or a view of one, cannot be written in place "
            "while a graph is being recorded; write under no_grad()"
        )
    if link and not link.follows and mode.grad_enabled and (recording or base._node):
        raise RuntimeError(f"{name}: a view made under no_grad cannot be written in the graph")


def check_distinct(name: str, out: Array) -> None:
    if (
        0 in out.strides
        and out.size
        and any(n > 1 and not s for n, s in zip(out.shape, out.strides))
    ):
        raise RuntimeError(f"{name}: the elements of an expanded tensor share memory; clone() it")


def _safe(x: Any, out: Array, is_kept: bool) -> Any:
    """`x`, or a copy if writing `out` would destroy it before it has been read."""
    shares = type(x) is Array and x.storage is out.storage
    return x.copy() if shares and (is_kept or not x.same_elements(out)) else x


def _region(target: Tensor) -> Pick | None:
    """Where a view lies in its base. None if the target is no view."""
    link = target._view
    return link.region(target._array) if link and link.is_attached(target) else None


def _paste_history(target: Tensor, patch: TensorNode | None, pick: Pick | None) -> None:
    """Record that the base is now its old self with the target's elements replaced."""
    base = target._view.base if pick and target._view else target
    settings = {"pick": pick or (lambda whole: whole), "shape": base.shape}
    base._set_history(paste.record([], [base._node, patch], base._array, settings))
