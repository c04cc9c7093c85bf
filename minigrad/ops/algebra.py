"""Products, distances and diagonals. Most are `matmul` or a view, once shapes are checked."""

import math
import re

from ..core import Array, Tensor, layout, tensors
from ..core.aliasing import link, part
from ..core.matmul import affine, check_types
from . import inplace
from .elementary import root
from .fused import Fused
from .widening import rounded_once

Labelled = tuple[Tensor, str]  # with a letter for each dimension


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
def cdist(x: Tensor, x2: Tensor, p: float = 2.0) -> Tensor:
    """The distance from each row of one matrix to each row of another."""
    tensors("cdist", x, x2)
    if min(x.ndim, x2.ndim) < 2 or x.shape[-1] != x2.shape[-1]:
        raise RuntimeError(f"cdist: expected rows of one length, got {x.shape} and {x2.shape}")
    if p not in (1, 2) or not x.is_floating_point():
        return _differences(x, x2).norm(p, -1)
    batch = layout.broadcast("cdist", x.shape[:-2], x2.shape[:-2])
    sums = _distances(*(each.expand(batch + each.shape[-2:]) for each in (x, x2)), power=int(p))
    return inplace.apply(root, sums, sums) if p == 2 else sums


def diagonal(x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of a diagonal, as the last dimension. Stepping along it steps in both dimensions."""
    first, second = (d % x.ndim for d in (dim1, dim2) if x.size(d) >= 0)
    x = x.permute([*(d for d in range(x.ndim) if d not in (first, second)), first, second])
    x = x[..., max(-offset, 0) :, max(offset, 0) :]

    def pick(a: Array) -> Array:
        return a.view((*a.shape[:-2], min(a.shape[-2:])), (*a.strides[:-2], sum(a.strides[-2:])))

    return link(part(x, pick=pick), x)


def diag(x: Tensor, diagonal: int = 0) -> Tensor:
    """From a matrix, its diagonal; from a vector, the matrix with that diagonal."""
    if x.ndim not in (1, 2):
        raise RuntimeError(f"diag: expected a vector or a matrix, got shape {x.shape}")
    if x.ndim == 2:
        return x.diagonal(diagonal).clone()
    out = x.new_zeros([len(x) + abs(diagonal)] * 2)
    out.diagonal(diagonal).copy_(x)
    return out


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiply, and sum over the letters that the result lacks: "ij,jk->ik" is `mm`."""
    xs = operands[0] if operands and isinstance(operands[0], (list, tuple)) else operands
    tensors("einsum", *xs)
    left, arrow, result = equation.replace(" ", "").partition("->")
    terms = left.split(",")
    spans = [x.ndim - len(term) + 3 if "..." in term else 0 for x, term in zip(xs, terms)]
    dots = "01234567"[: max(spans, default=0)]  # these stand for "...", aligned on the right
    terms = [term.replace("...", dots[len(dots) - n :]) for term, n in zip(terms, spans)]
    letters = "".join(terms)
    once = sorted(c for c in letters if c.isalpha() and letters.count(c) == 1)
    result = result.replace("...", dots) if arrow else dots + "".join(once)
    fits = left.count(",") + 1 == len(xs) and [*map(len, terms)] == [x.ndim for x in xs]
    is_known = len(set(result) & set(letters)) == len(result)
    if not (fits and is_known and re.fullmatch(r"\w*", letters)):
        raise RuntimeError(f"einsum: {equation!r} does not fit the shapes {[x.shape for x in xs]}")
    total, *others = map(_distinct, xs, terms)
    for i, other in enumerate(others, 2):
        total = _multiplied(total, other, later=result + "".join(terms[i:]))
    return _arranged(total, result)


def _distinct(x: Tensor, names: str) -> Labelled:
    """A letter that stands twice picks a diagonal."""
    for c in (c for c in names if names.count(c) > 1):
        first, last = names.index(c), names.rindex(c)
        if x.shape[first] != x.shape[last]:
            raise RuntimeError(f"einsum: {c!r} stands for two sizes in shape {x.shape}")
        rest = names[:first] + names[first + 1 : last] + names[last + 1 :]
        return _distinct(x.diagonal(0, first, last), rest + c)
    return x, names


def _arranged(labelled: Labelled, wanted: str) -> Tensor:
    """The `wanted` dimensions in order, with the others summed away."""
    x, names = labelled
    x = x.permute([*map(names.index, wanted), *(d for d, c in enumerate(names) if c not in wanted)])
    return x.sum([*range(len(wanted), x.ndim)]).to(x.dtype) if x.ndim > len(wanted) else x


def _multiplied(a: Labelled, b: Labelled, later: str) -> Labelled:
    """One batched matrix product, which keeps the letters that are needed `later`."""
    sizes = [dict(zip(names, x.shape)) for x, names in (a, b)]
    both = [c for c in a[1] if c in b[1]]
    batch, depth = ("".join(c for c in both if (c in later) == kept) for kept in (True, False))
    rows, columns = ("".join(c for c in n if c in later and c not in both) for _, n in (a, b))
    size = sizes[0] | {c: n for c, n in sizes[1].items() if sizes[0].get(c, 1) == 1}

    def matrices(x: Labelled, *groups: str) -> Tensor:
        whole = _arranged(x, "".join(groups)).expand([size[c] for c in "".join(groups)])
        return whole.reshape([math.prod(size[c] for c in group) for group in groups])

    left, right = matrices(a, batch, rows, depth), matrices(b, batch, depth, columns)
    product = left @ right if depth else left * right
    return product.reshape([size[c] for c in batch + rows + columns]), batch + rows + columns
