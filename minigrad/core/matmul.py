"""Matrix products. The gradient of a product is two more products."""

import math
from typing import Any

from . import dtypes, layout
from .arguments import tensors
from .array import Array
from .op import Primitive
from .tensor import Tensor


def contract(
    spec: str, a: Array, b: Array, plus: Array | None = None, out: Array | None = None
) -> Array:
    """einsum(spec, a, b) + plus. "mk,kn->mn" is the ordinary product; "..." is any dimensions."""
    out = out or a.new(_result_shape(spec, a.shape, b.shape))
    if a.size and b.size:
        out.device.contract(spec, out, a, b, plus)
        return out
    return out.write(0 if plus is None else plus)


def letters(spec: str, a_ndim: int) -> list[str]:
    """The letters of a, b and out in `spec`, with "..." spelled out."""
    dots = "ABCDEFGH"[: a_ndim - len(spec.partition(",")[0].replace("...", ""))]
    return spec.replace("...", dots).replace("->", ",").split(",")


@layout.remembered
def _result_shape(spec: str, a: layout.Shape, b: layout.Shape) -> layout.Shape:
    in_a, in_b, in_out = letters(spec, len(a))
    size = dict(zip(in_a + in_b, a + b))
    return tuple(size[letter] for letter in in_out)


def batched(a: Array, b: Array) -> Array:
    if a.shape[:-2] != b.shape[:-2]:
        batch = layout.broadcast("matmul", a.shape[:-2], b.shape[:-2])
        a, b = a.expand(batch + a.shape[-2:]), b.expand(batch + b.shape[-2:])
    return contract("...mk,...kn->...mn", a, b)


def rows(x: Any) -> Any:
    """An array or a tensor as a matrix, with all its leading dimensions as one."""
    return x if len(x.shape) == 2 else x.reshape((math.prod(x.shape[:-1]), x.shape[-1]))


_matmul = Primitive("matmul", batched, a=lambda g, b: g @ b.mT, b=lambda g, a: a.mT @ g)

# x W^T + bias. All the leading dimensions of x count as rows, and the bias is added in the kernel.
_linear: Primitive = Primitive(
    "linear",
    lambda x, weight, bias: contract("...k,nk->...n", x, weight, bias),
    x=lambda g, weight: _linear(g, weight.mT, None),
    weight=lambda g, x: rows(g).mT @ rows(x),
    bias=lambda g: g,
)


def _check_types(name: str, *xs: Tensor) -> None:
    tensors(name, *xs)
    for x in xs:
        if x._array.dtype is not xs[0]._array.dtype or x._array.dtype is dtypes.boolean:
            found = " and ".join(each.dtype.name for each in xs)
            raise RuntimeError(f"{name}: expected numbers of one dtype, got {found}")


def matmul(x: Tensor, other: Tensor) -> Tensor:
    """The product of the last two dimensions. The others broadcast; a vector is a row or column."""
    _check_types("matmul", x, other)
    a, b = x._array.shape, other._array.shape
    if not a or not b or a[-1] != b[-2 if len(b) > 1 else 0]:
        raise RuntimeError(f"matmul: shapes {a} and {b} cannot be multiplied")
    if len(b) == 1:
        return matmul(x, other.reshape(*b, 1)).reshape(a[:-1])
    if len(a) == 1:
        return matmul(x.reshape(1, *a), other).reshape(b[:-2] + b[-1:])
    return _linear(x, other.mT, None) if len(a) > len(b) == 2 else _matmul(x, other)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias, in one kernel."""
    _check_types("linear", input, weight, weight if bias is None else bias)
    if len(shape := weight._array.shape) != 2 or input._array.shape[-1:] != shape[1:]:
        raise RuntimeError(f"linear: input {input.shape} does not fit weight {shape}")
    if bias is not None and not layout.stretches(bias._array.shape, shape[:1]):
        raise RuntimeError(f"linear: bias {bias.shape} does not fit weight {shape}")
    return _linear(input, weight, bias)
