"""Matrix products. The gradient of a product is two more products.

For C = A B, with G the gradient of C, that of A is G B^T and that of B is A^T G.
"""

import math
from typing import Any

import numpy as np

from . import dtypes
from .array import Array
from .layout import Shape, broadcast, memoize
from .op import Primitive, tensors
from .opencl import letters
from .tensor import Tensor, from_array


def contract(
    spec: str, a: Array, b: Array, plus: Array | None = None, out: Array | None = None
) -> Array:
    """einsum(spec, a, b) + plus. "mk,kn->mn" is the ordinary product; "..." is any dimensions."""
    out = out or a.new(_result_shape(spec, a.shape, b.shape))
    if a.size and b.size:
        out.device.contract(spec, out, a, b, plus)
        return out
    return out.write(plus or 0)


@memoize
def _result_shape(spec: str, a: Shape, b: Shape) -> Shape:
    in_a, in_b, in_out = letters(spec, len(a))
    size = dict(zip(in_a + in_b, a + b))
    return tuple(size[letter] for letter in in_out)


def _product(a: Array, b: Array, total: Array | None = None) -> Array:
    """a @ b + total."""
    out = total and total.reused_or_new()
    return contract("...mk,...kn->...mn", a, b, total, out)


def _affine(x: Array, weight: Array, bias: Array | None, total: Array | None = None) -> Array:
    """x @ weight.T, plus a bias or a total. All the leading dimensions of x count as rows."""
    out = total and total.reused_or_new()
    return contract("...k,nk->...n", x, weight, bias or total, out)


def _rows(x: Any) -> Any:
    """An array or a tensor as a matrix, with all its leading dimensions as one."""
    if len(x.shape) == 2:
        return x
    return x.reshape((math.prod(x.shape[:-1]), x.shape[-1]))


product: Primitive = Primitive(
    "matmul",
    _product,
    a=lambda g, b, total: product(g, b.mT, total=total),
    b=lambda g, a, total: product(a.mT, g, total=total),
)
affine: Primitive = Primitive(
    "linear",
    _affine,
    x=lambda g, weight, total: affine(g, weight.mT, None, total=total),
    weight=lambda g, x, total: product(_rows(g).mT, _rows(x), total=total),
    bias=lambda g: g,  # it was broadcast, so backward will sum this over the rows
)


def matmul(x: Tensor, other: Any) -> Tensor:
    """The product of the last two dimensions. The others broadcast; a vector is a row or column."""
    if isinstance(x, Array):  # in a rule
        return product(x, other)
    if isinstance(other, np.ndarray):
        other = from_array(product.unwrap([x, other])[0][1])
    check_types("matmul", x, other)
    a = x._array.shape
    b = other._array.shape
    if not a or not b or a[-1] != b[-2:][0]:
        raise RuntimeError(f"matmul: shapes {a} and {b} cannot be multiplied")
    if len(b) == 1:
        return matmul(x, other.reshape(*b, 1)).reshape(a[:-1])
    if len(a) == 1:
        return matmul(x.reshape(1, *a), other).reshape(b[:-2] + b[-1:])
    if len(a) > len(b) == 2:  # many matrices times one are a single tall product
        return affine(x, other.mT, None)
    if a[:-2] != b[:-2]:
        batch = broadcast("matmul", a[:-2], b[:-2])
        x = x.expand(batch + a[-2:])
        other = other.expand(batch + b[-2:])
    return product(x, other)


def check_types(name: str, a: Tensor, b: Tensor) -> None:
    tensors(name, a, b)
    dtype = a._array.dtype
    if dtype is not b._array.dtype or dtype is dtypes.boolean:
        found = f"{dtype.name} and {b.dtype.name}"
        raise RuntimeError(f"{name}: expected numbers of one dtype, got {found}")
