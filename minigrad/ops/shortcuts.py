"""The commonest gradients again, straight on arrays.

`g @ b.mT` is two operations, each with its checks, and for small matrices those cost more than the
product. The rules in core/ are what these must agree with, and serve under create_graph.
"""

from ..core import REGISTRY, Array, Shape, Tensor, contract, from_array
from ..core.elementwise import div
from ..core.matmul import batched, rows
from ..core.sums import spread


def _turned(x: Tensor) -> Array:
    (*batch, m, n), (*steps, down, across) = x._array.shape, x._array.strides
    return x._array.view((*batch, n, m), (*steps, across, down))


def _spread(g: Tensor, dims: Shape, over: int, input_shape: Shape) -> Tensor:
    share = g._array if over == 1 else div.forward(g._array, over)
    return from_array(spread(share, dims, input_shape))


REGISTRY["sum"].shortcuts = (_spread,)
REGISTRY["reshape"].shortcuts = (lambda g, input_shape: from_array(g._array.reshape(input_shape)),)
REGISTRY["matmul"].shortcuts = (
    lambda g, b: from_array(batched(g._array, _turned(b))),
    lambda g, a: from_array(batched(_turned(a), g._array)),
)
REGISTRY["linear"].shortcuts = (
    lambda g, weight: from_array(contract("...n,nk->...k", g._array, weight._array)),
    lambda g, x: from_array(contract("bn,bk->nk", rows(g._array), rows(x._array))),
    lambda g: g,
)
