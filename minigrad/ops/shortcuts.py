"""The gradients of the two matrix products again, straight on arrays.

`g @ b.mT` is two operations, each with its checks, and for small matrices those cost more than the
product. The rules in core/matmul.py are what these must agree with, and serve under create_graph.
"""

from ..core import REGISTRY, Array, Tensor, contract, from_array
from ..core.matmul import batched, rows


def _turned(x: Tensor) -> Array:
    (*batch, m, n), (*steps, down, across) = x._array.shape, x._array.strides
    return x._array.view((*batch, n, m), (*steps, across, down))


REGISTRY["matmul"].shortcuts = (
    lambda g, b: from_array(batched(g._array, _turned(b))),
    lambda g, a: from_array(batched(_turned(a), g._array)),
)
REGISTRY["linear"].shortcuts = (
    lambda g, weight: from_array(contract("...n,nk->...k", g._array, weight._array)),
    lambda g, x: from_array(contract("bn,bk->nk", rows(g._array), rows(x._array))),
    lambda g: g,
)
