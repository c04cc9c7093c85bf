"""Products of vectors and matrices."""

import functools
import math
from typing import Any

from ...core import Tensor, dim_of, layout
from ...ops.joining import stack
from ...ops.widening import rounded_once


def _plus(name: str, x: Tensor, product: Tensor, beta: float, alpha: float) -> Tensor:
    """beta x + alpha product. With a beta of 0, not even a NaN in x counts."""
    if not layout.broadcasts_to(x.shape, product.shape):
        raise RuntimeError(f"{name}: shape {x.shape} does not fit the product's {product.shape}")
    beta = product.dtype.number(beta)  # integers stay integers
    alpha = product.dtype.number(alpha)
    if beta == 0:
        x = x.masked_fill(~x.isfinite(), 0)
    return (x if beta == 1 else beta * x).add(product, alpha=alpha)


def _added(name: str, multiply: Any) -> Any:
    def add(input: Tensor, first: Tensor, second: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Any:
        return _plus(name, input, multiply(first, second), beta, alpha)

    add.__name__ = name
    add.__doc__ = "beta * input + alpha * the product of the other two."
    return rounded_once(add)


addmm = _added("addmm", lambda a, b: a.mm(b))
addmv = _added("addmv", lambda a, b: a.mv(b))
addr = _added("addr", lambda a, b: a.outer(b))
baddbmm = _added("baddbmm", lambda a, b: a.bmm(b))
addbmm = _added("addbmm", lambda a, b: a.bmm(b).sum(0))


def tensordot(a: Tensor, b: Tensor, dims: Any = 2) -> Tensor:
    """Sum over the last `dims` dimensions of a and the first of b, or over two lists of them."""
    if isinstance(dims, Tensor):
        dims = dims.tolist()
    if isinstance(dims, int):
        if dims < 0:
            raise RuntimeError(f"tensordot: dims must be at least 0, got {dims}")
        dims = range(-dims, 0), range(dims)
    of_a = [dim_of("tensordot", d, a.ndim) for d in dims[0]]
    of_b = [dim_of("tensordot", d, b.ndim) for d in dims[1]]
    summed = [a.shape[d] for d in of_a]
    if summed != [b.shape[d] for d in of_b]:
        raise RuntimeError(f"tensordot: dims {of_a} of {a.shape} do not fit {of_b} of {b.shape}")
    a = a.permute([d for d in range(a.ndim) if d not in of_a] + of_a)
    b = b.permute(of_b + [d for d in range(b.ndim) if d not in of_b])
    rows = a.shape[: a.ndim - len(summed)]
    columns = b.shape[len(summed) :]
    terms = math.prod(summed)
    product = a.reshape(rows.numel(), terms) @ b.reshape(terms, columns.numel())
    return product.reshape(rows + columns)


def inner(input: Tensor, other: Tensor) -> Tensor:
    if not (input.ndim and other.ndim):
        return input * other
    return tensordot(input, other, ([-1], [-1]))


def kron(input: Tensor, other: Tensor) -> Tensor:
    """A copy of `other` for each element of the input, and scaled by it."""
    ndim = max(input.ndim, other.ndim)
    outer = (1,) * (ndim - input.ndim) + input.shape
    block = (1,) * (ndim - other.ndim) + other.shape
    scales = input.reshape([size for n in outer for size in (n, 1)])
    blocks = other.reshape([size for n in block for size in (1, n)])
    return (scales * blocks).reshape([m * n for m, n in zip(outer, block)])


def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """The cross product along `dim`: by default the first of size 3."""
    if dim is None:
        dim = input.shape.index(3) if 3 in input.shape else -1
    if input.ndim != other.ndim or not input.size(dim) == other.size(dim) == 3:
        raise RuntimeError(f"cross: {input.shape} and {other.shape} need size 3 along dim {dim}")
    x, y, z = input.unbind(dim)
    u, v, w = other.unbind(dim)
    return stack([y * w - z * v, z * u - x * w, x * v - y * u], dim)


def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
    if input.ndim != 2:
        raise RuntimeError(f"trace: expected a matrix, got shape {input.shape}")
    return input.diagonal().sum()


def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    return (input - other).norm(p)


def chain_matmul(*matrices: Tensor) -> Tensor:
    return functools.reduce(Tensor.matmul, matrices)


METHODS: list[Any] = [addbmm, addmm, addmv, addr, baddbmm, cross, dist, inner, kron, trace]
FUNCTIONS: list[Any] = [chain_matmul, tensordot]
