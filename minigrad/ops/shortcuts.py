"""The commonest gradients again, straight on arrays.

`g @ b.mT` is two operations, each with its checks, and for small matrices those cost more than the
product. And if the input has other uses, these add to its gradient so far as they go. That spares
an array and a pass over it, which for a slice or a look-up is nearly all of the work.

The rules in core/ are what these must agree with, and serve under create_graph.
"""

from typing import Any

from ..core import REGISTRY, Array, Formula, Shape, Tensor, add, contract, from_array, mode
from ..core.elementwise import div
from ..core.sums import fold, repeats, spread, sum_to
from ..core.tensor import spare, writable
from ..core.views import Pick, paste
from .indexing import put, put_rows

ADD_SHARE = Formula("add_share", "y0 = x0 + x1 / x2;", lambda total, g, over: total + g / over)


def so_far(i: int) -> Array | None:
    """What other uses have sent to input `i` of the current node. The taker must send it on."""
    walk: Any = mode.walk
    total = walk.grads.pop(walk.current.edges[i], None)
    return None if total is None else total._array


def _writable_so_far(i: int) -> Array | None:
    return (total := so_far(i)) and writable(total)


def _product(i: int, spec: str, a: Array, b: Array) -> Tensor:
    total = so_far(i)
    return from_array(contract(spec, a, b, total, total and spare(total)))


def _batched(i: int, spec: str, g: Tensor, other: Tensor) -> Tensor:
    walk: Any = mode.walk
    if g._array.shape[:-2] == other._array.shape[:-2] == walk.current.edges[i].shape[:-2]:
        return _product(i, spec, g._array, other._array)
    return walk.current.op.rules[i](g, other)  # something was broadcast


def _spread(g: Tensor, dims: Shape, over: int, input_shape: Shape) -> Tensor:
    if over > 1 and (total := so_far(0)):
        inputs = total, spread(g._array, dims, input_shape), over
        total.device.map(ADD_SHARE, total.dtype, (out := spare(total),), inputs)
        return from_array(out.wrote())
    share = g._array if over == 1 else div.forward(g._array, over)
    return from_array(spread(share, dims, input_shape))


def summed_to(g: Tensor, shape: Shape) -> Tensor:
    """Add up the dimensions along which `shape` was broadcast to the shape of `g`."""
    if mode.grad_enabled:
        return sum_to(g, shape)
    whole = g._array.shape
    total = fold(add, 0, g._array, repeats(shape, whole), keepdim=len(shape) == len(whole))
    return from_array(total if total.shape == shape else total.reshape(shape))


def _of_bias(g: Tensor) -> Tensor:
    walk: Any = mode.walk
    x, shape = g._array, walk.current.edges[2].shape
    if not (x.size and shape == x.shape[-1:] and (total := _writable_so_far(2))):
        return g  # the node adds up its rows
    x.device.reduce(add.value, 0, total, x.dense(), (1, x.size // total.size, *shape), 1, True)
    return from_array(total.wrote())


def _pasted(g: Tensor, pick: Pick, input_shape: Shape) -> Tensor:
    if (total := _writable_so_far(0)) is None:
        return from_array(paste.forward(0, g._array, pick=pick, shape=input_shape))
    add.forward(part := pick(total), g._array, out=part)
    return from_array(total)


def _scattered(g: Tensor, rows: Tensor, lead: int, input_shape: Shape) -> Tensor:
    total = _writable_so_far(0) or g._array.new(input_shape).write(0)
    return from_array(put_rows(g._array, rows._array, out=total, lead=lead, add=True))


def _cleared(g: Tensor, rows: Tensor, lead: int) -> Tensor:
    zeros = g._array.new(rows.shape + g.shape[lead:]).write(0)
    return from_array(put_rows(zeros, rows._array, out=writable(g._array), lead=lead))


REGISTRY["put"].shortcuts = (_cleared, put.rules[1])
REGISTRY["sum"].shortcuts = (_spread,)
REGISTRY["slice"].shortcuts = (_pasted,)
REGISTRY["take"].shortcuts = (_scattered,)
REGISTRY["reshape"].shortcuts = (lambda g, input_shape: from_array(g._array.reshape(input_shape)),)
REGISTRY["permute"].shortcuts = (
    lambda g, order: from_array(g._array.permute([*map(order.index, sorted(order))])),
)
REGISTRY["matmul"].shortcuts = (
    lambda g, b: _batched(0, "...mn,...kn->...mk", g, b),
    lambda g, a: _batched(1, "...mn,...mk->...kn", g, a),
)
REGISTRY["linear"].shortcuts = (
    lambda g, weight: _product(0, "...n,nk->...k", g._array, weight._array),
    lambda g, x: _product(1, "...n,...k->nk", g._array, x._array),
    _of_bias,
)
