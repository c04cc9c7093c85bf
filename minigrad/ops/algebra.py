"""Products, distances and diagonals. Most are `matmul` or a view, once shapes are checked."""

from ..core import Array, Tensor, layout, tensors
from ..core.aliasing import link, part
from ..core.matmul import affine, check_types
from . import inplace
from .einsum import einsum
from .elementary import root
from .fused import Fused
from .widening import rounded_once


def _product(name: str, a: Tensor, b: Tensor, *ndims: int) -> Tensor:
    tensors(name, a, b)
    if (a.ndim, b.ndim) != ndims or a.shape[:-2] != b.shape[:-2]:
        raise RuntimeError(f"{name}: expected {ndims} dimensions, got {a.shape} and {b.shape}")
    return a @ b


def mm(x: Tensor, mat2: Tensor) -> Tensor:
    """A matrix times a matrix."""
    return _product("mm", x, mat2, 2, 2)


def bmm(x: Tensor, mat2: Tensor) -> Tensor:
    """A batch of matrices times another."""
    return _product("bmm", x, mat2, 3, 3)


def mv(x: Tensor, vec: Tensor) -> Tensor:
    """A matrix times a vector."""
    return _product("mv", x, vec, 2, 1)


def dot(x: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""
    return _product("dot", x, tensor, 1, 1)


def outer(x: Tensor, vec2: Tensor) -> Tensor:
    """Every element of one vector times every element of another."""
    return einsum("i,j->ij", x, vec2)


def _differences(x: Tensor, others: Tensor) -> Tensor:
    return x.unsqueeze(-2) - others.unsqueeze(-3)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias, in one kernel."""
    check_types("linear", input, weight)
    shape = weight._array.shape
    if len(shape) != 2 or input._array.shape[-1:] != shape[1:]:
        raise RuntimeError(f"linear: input {input.shape} does not fit weight {shape}")
    if bias is not None:
        check_types("linear", input, bias)
        if not layout.broadcasts_to(bias._array.shape, shape[:1]):
            raise RuntimeError(f"linear: bias {bias.shape} does not fit weight {shape}")
    return affine(input, weight, bias)


class Distances(Fused):
    """The sum of |x[i] - others[j]| ** power over the features, for a power of 1 or 2."""

    inputs = ("x", "others")

    def composite(self, x: Tensor, others: Tensor, *, power: int) -> Tensor:
        apart = _differences(x, others)
        return (apart.square() if power == 2 else apart.abs()).sum(-1)


_distances = Distances("distances")


@rounded_once
def cdist(x: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = "") -> Tensor:
    """The distance from each row of one matrix to each row of another, in any `compute_mode`."""
    tensors("cdist", x, x2)
    if min(x.ndim, x2.ndim) < 2 or x.shape[-1] != x2.shape[-1]:
        raise RuntimeError(f"cdist: expected rows of one length, got {x.shape} and {x2.shape}")
    if p not in (1, 2) or not x.is_floating_point():
        return _differences(x, x2).norm(p, -1)
    batch = layout.broadcast("cdist", x.shape[:-2], x2.shape[:-2])
    x = x.expand(batch + x.shape[-2:])
    x2 = x2.expand(batch + x2.shape[-2:])
    sums = _distances(x, x2, power=int(p))
    if p == 1:
        return sums
    return inplace.apply(root, sums, sums)


def diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of a diagonal, as the last dimension. Stepping along it steps in both dimensions."""
    plane = [d % x.ndim for d in (dim1, dim2) if x.size(d) >= 0]  # `size` refuses a bad dim
    others = [d for d in range(x.ndim) if d not in plane]
    first_row = max(-offset, 0)
    first_column = max(offset, 0)
    x = x.permute(others + plane)[..., first_row:, first_column:]
    return link(part(x, pick=_main_diagonal), x)


def _main_diagonal(a: Array) -> Array:
    *batch, rows, columns = a.shape
    *batch_strides, down, across = a.strides
    return a.view((*batch, min(rows, columns)), (*batch_strides, down + across))


def diag(x: Tensor, diagonal: int = 0) -> Tensor:
    """From a matrix, its diagonal; from a vector, the matrix with that diagonal."""
    if x.ndim not in (1, 2):
        raise RuntimeError(f"diag: expected a vector or a matrix, got shape {x.shape}")
    if x.ndim == 2:
        return x.diagonal(diagonal).clone()
    out = x.new_zeros([len(x) + abs(diagonal)] * 2)
    out.diagonal(diagonal).copy_(x)
    return out
