"""The commonest gradients again, straight on arrays.

`g @ b.mT` is two operations, each with its checks, and for small matrices those cost more than the
product. And if the input has other uses, these add to its gradient so far as they go. That spares
an array and a pass over it, which for a slice or a look-up is nearly all of the work.

The rules in core/ are what these must agree with, and serve under create_graph.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..core import REGISTRY, Array, Formula, Shape, Tensor, add, contract, from_array, mode
from ..core.elementwise import div
from ..core.op import Operation
from ..core.sums import fold, repeats, spread, sum_to
from ..core.tensor import TensorNode, spare, writable
from ..core.views import paste
from .indexing import put_rows, take

ADD_SHARE = Formula("add_share", "y0 = x0 + x1 / x2;", lambda total, g, over: total + g / over)

Gradients = Sequence[Array | None]  # one for each input, or none at all to leave it to the rules
Shortcut = Callable[[Any, Array, list[bool]], Gradients]


def shortcut(name: str) -> Callable[[Shortcut], None]:
    """Have the operation `name` try this function before its rules."""
    op: Any = REGISTRY[name]
    by_rules = op.backward

    def attach(function: Shortcut) -> None:
        def backward(node: Operation, g: Tensor, needed: list[bool]) -> Sequence[Tensor | None]:
            if mode.grad_enabled or not (grads := function(node, g._array, needed)):
                return by_rules(node, g, needed)
            return [from_array(grad) if grad else None for grad in grads]

        op.backward = backward

    return attach


def so_far(edge: TensorNode | None) -> Array | None:
    """What other uses have sent along this edge. The taker must send it on."""
    walk: Any = mode.walk
    total = walk.grads.pop(edge, None)
    return None if total is None else total._array


def _writable_so_far(edge: TensorNode) -> Array | None:
    return (total := so_far(edge)) and writable(total)


def _product(node: Any, i: int, spec: str, g: Array, other: str) -> Array:
    """The gradient of input `i`. What was saved for it goes before the next gradient comes."""
    walk: Any = mode.walk
    total, factor = so_far(node.edges[i]), node.saved[other]
    if not walk.keep_graph:
        node.saved[other] = None
    return contract(spec, g, factor, total, total and spare(total))


@shortcut("matmul")
def _matmul(node: Any, g: Array, needed: list[bool]) -> Gradients:
    for x in (*node.edges, *node.saved.values()):
        if x and x.shape[:-2] != g.shape[:-2]:  # it was broadcast
            return ()
    db = _product(node, 1, "...mn,...mk->...kn", g, "a") if needed[1] else None
    da = _product(node, 0, "...mn,...kn->...mk", g, "b") if needed[0] else None
    return da, db


@shortcut("linear")
def _linear(node: Any, g: Array, needed: list[bool]) -> Gradients:
    dweight = _product(node, 1, "...n,...k->nk", g, "x") if needed[1] else None
    dx = _product(node, 0, "...n,nk->...k", g, "weight") if needed[0] else None
    if not (needed[2] and g.size and (bias := node.edges[2]).shape == g.shape[-1:]):
        return dx, dweight, g  # the node does the summing, if any is needed
    dbias = (total := _writable_so_far(bias)) or g.new(bias.shape)
    sizes = 1, g.size // dbias.size, dbias.size
    g.device.reduce(add.value, 0, dbias, g.dense(), sizes, 1, dbias is total)
    return dx, dweight, dbias.wrote()


@shortcut("sub")
def _sub(node: Any, g: Array, needed: list[bool]) -> Gradients:
    """For x - x.mean(0) and its like, the sum that a broadcast needs can change the sign too."""
    if not (needed[1] and 0 < math.prod(shape := node.edges[1].shape) < g.size):
        return ()
    return g, _summed(g, shape, over=-1)


@shortcut("sum")
def _sum(node: Any, g: Array, needed: list[bool]) -> Gradients:
    (edge,), dims, over = node.edges, node.settings["dims"], node.settings["over"]
    if over > 1 and (total := so_far(edge)):
        inputs = total, spread(g, dims, edge.shape), over
        g.device.map(ADD_SHARE, g.dtype, (out := spare(total),), inputs)
        return [out.wrote()]
    return [spread(g if over == 1 else div.forward(g, over), dims, edge.shape)]


def _summed(g: Array, shape: Shape, over: int = 1) -> Array:
    total = fold(add, 0, g, repeats(shape, g.shape), len(shape) == len(g.shape), over)
    return total if total.shape == shape else total.reshape(shape)


def summed_to(g: Tensor, shape: Shape) -> Tensor:
    """Add up the dimensions along which `shape` was broadcast to the shape of `g`."""
    return sum_to(g, shape) if mode.grad_enabled else from_array(_summed(g._array, shape))


@shortcut("reshape")
def _reshape(node: Any, g: Array, needed: list[bool]) -> Gradients:
    return [g.reshape(node.edges[0].shape)]


@shortcut("permute")
def _permute(node: Any, g: Array, needed: list[bool]) -> Gradients:
    order = node.settings["order"]
    return [g.permute([*map(order.index, sorted(order))])]


@shortcut("slice")
def _slice(node: Any, g: Array, needed: list[bool]) -> Gradients:
    (edge,), pick = node.edges, node.settings["pick"]
    if total := _writable_so_far(edge):
        add.forward(part := pick(total), g, out=part)
    return [total or paste.forward(0, g, pick=pick, shape=edge.shape)]


@shortcut("take")
def _take(node: Any, g: Array, needed: list[bool]) -> Gradients:
    total = _writable_so_far(edge := node.edges[0]) or g.new(edge.shape).write(0)
    return put_rows(g, node.saved["rows"], out=total, lead=node.settings["lead"], add=True), None


@shortcut("put")
def _put(node: Any, g: Array, needed: list[bool]) -> Gradients:
    rows, lead = node.saved["rows"], node.saved["lead"]
    dvalues = take.forward(g, rows, lead=lead) if needed[1] else None
    if not needed[0]:
        return None, dvalues, None, None
    zeros = g.new(rows.shape + g.shape[lead:]).write(0)
    return put_rows(zeros, rows, out=writable(g), lead=lead), dvalues, None, None
