# Written by scripts/stubs.py: run `make reference` rather than edit it.

import builtins
from collections.abc import Sequence
from typing import Any

from .core.tensor import Tensor

__all__ = [
    "abs",
    "add",
    "all",
    "allclose",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "cat",
    "chunk",
    "clamp",
    "clone",
    "cos",
    "div",
    "eq",
    "equal",
    "erf",
    "exp",
    "flatten",
    "flip",
    "floor_divide",
    "gather",
    "ge",
    "gt",
    "histogram",
    "isfinite",
    "isnan",
    "le",
    "log",
    "log10",
    "log1p",
    "log_softmax",
    "logsumexp",
    "lt",
    "masked_fill",
    "matmul",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "mul",
    "multinomial",
    "ne",
    "neg",
    "norm",
    "numel",
    "permute",
    "pow",
    "prod",
    "relu",
    "relu_",
    "remainder",
    "reshape",
    "roll",
    "rsqrt",
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "sub",
    "sum",
    "t",
    "tanh",
    "topk",
    "transpose",
    "tril",
    "triu",
    "unbind",
    "unsqueeze",
    "var",
    "where",
]

def abs(input: Tensor) -> Tensor:
    """`abs`, element by element."""

def add(input: Tensor, other: Any, *, alpha: builtins.float = ...) -> Tensor:
    """x + alpha * other."""

def all(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
    """Whether every element is true."""

def allclose(
    input: Tensor,
    other: Tensor,
    rtol: builtins.float = ...,
    atol: builtins.float = ...,
    equal_nan: builtins.bool = ...,
) -> builtins.bool:
    """Whether |x - other| <= atol + rtol |other| everywhere."""

def amax(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
    """The largest elements. Ties share the gradient equally."""

def amin(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
    """The smallest elements. Ties share the gradient equally."""

def any(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
    """Whether some element is true."""

def argmax(input: Tensor, dim: builtins.int | None = ..., keepdim: builtins.bool = ...) -> Tensor:
    """Where the first largest element is, along `dim` or in the flattened tensor."""

def argmin(input: Tensor, dim: builtins.int | None = ..., keepdim: builtins.bool = ...) -> Tensor:
    """Where the first smallest element is, along `dim` or in the flattened tensor."""

def bitwise_and(input: Tensor, other: Any) -> Tensor:
    """`bitwise_and`, element by element."""

def bitwise_or(input: Tensor, other: Any) -> Tensor:
    """`bitwise_or`, element by element."""

def bitwise_xor(input: Tensor, other: Any) -> Tensor:
    """`bitwise_xor`, element by element."""

def cat(tensors: Sequence[Tensor], dim: builtins.int = ...) -> Tensor:
    """Join tensors along a dimension that they have. One of shape (0,) fits anywhere."""

def chunk(input: Tensor, chunks: builtins.int, dim: builtins.int = ...) -> tuple[Tensor, ...]:
    """At most `chunks` views of equal size along `dim` (the last may be smaller)."""

def clamp(input: Tensor, min: Any = ..., max: Any = ...) -> Tensor:
    """`x`, kept between `min` and `max`. Either may be left out."""

def clone(input: Tensor) -> Tensor:
    """A dense copy, which stays in the graph."""

def cos(input: Tensor) -> Tensor:
    """`cos`, element by element."""

def div(input: Tensor, other: Any) -> Tensor:
    """`div`, element by element."""

def eq(input: Tensor, other: Any) -> Tensor:
    """`eq`, element by element."""

def equal(input: Tensor, other: Tensor) -> builtins.bool:
    """Whether shapes and elements are the same."""

def erf(input: Tensor) -> Tensor:
    """`erf`, element by element."""

def exp(input: Tensor) -> Tensor:
    """`exp`, element by element."""

def flatten(input: Tensor, start_dim: builtins.int = ..., end_dim: builtins.int = ...) -> Tensor:
    """The dimensions from `start_dim` to `end_dim` as one."""

def flip(input: Tensor, dims: Any, *more: builtins.int) -> Tensor:
    """A copy with the order of the elements along `dims` reversed."""

def floor_divide(input: Tensor, other: Any) -> Tensor:
    """`floor_divide`, element by element."""

def gather(input: Tensor, dim: builtins.int, index: Tensor) -> Tensor:
    """out[i][j] = x[index[i][j]][j] for dim 0, and likewise for the other dimensions."""

def ge(input: Tensor, other: Any) -> Tensor:
    """`ge`, element by element."""

def gt(input: Tensor, other: Any) -> Tensor:
    """`gt`, element by element."""

def histogram(
    input: Tensor, bins: Any = ..., *, range: Any = ..., density: builtins.bool = ...
) -> Any:
    """(hist, bin_edges) of all the elements. Counts on the host."""

def isfinite(input: Tensor) -> Tensor:
    """Where the elements are neither infinite nor NaN."""

def isnan(input: Tensor) -> Tensor:
    """Where the elements are NaN."""

def le(input: Tensor, other: Any) -> Tensor:
    """`le`, element by element."""

def log(input: Tensor) -> Tensor:
    """`log`, element by element."""

def log10(input: Tensor) -> Tensor:
    """`log10`, element by element."""

def log1p(input: Tensor) -> Tensor:
    """`log1p`, element by element."""

def log_softmax(input: Tensor, dim: builtins.int) -> Tensor:
    """log(softmax(input)), without the underflow."""

def logsumexp(input: Tensor, dim: Any, keepdim: builtins.bool = ...) -> Tensor:
    """log(sum(exp(x))), without overflow."""

def lt(input: Tensor, other: Any) -> Tensor:
    """`lt`, element by element."""

def masked_fill(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    """`x`, with `value` where `mask` holds."""

def matmul(input: Tensor, other: Tensor) -> Tensor:
    """The product of the last two dimensions. The others broadcast; a vector is a row or column."""

def max(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Any:
    """The largest element; along `dim`, (values, indices); with a tensor, `maximum`."""

def maximum(input: Tensor, other: Any) -> Tensor:
    """`maximum`, element by element."""

def mean(
    input: Tensor, dim: Any = ..., keepdim: builtins.bool = ..., *, dtype: Any = ...
) -> Tensor:
    """The average along `dim`, or of everything."""

def min(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Any:
    """The smallest element; along `dim`, (values, indices); with a tensor, `minimum`."""

def minimum(input: Tensor, other: Any) -> Tensor:
    """`minimum`, element by element."""

def mul(input: Tensor, other: Any) -> Tensor:
    """`mul`, element by element."""

def multinomial(
    input: Tensor,
    num_samples: builtins.int,
    replacement: builtins.bool = ...,
    *,
    generator: Any | None = ...,
) -> Tensor:
    """For each row of weights, draw indices with probability in proportion to the weights."""

def ne(input: Tensor, other: Any) -> Tensor:
    """`ne`, element by element."""

def neg(input: Tensor) -> Tensor:
    """`neg`, element by element."""

def norm(input: Tensor, p: Any = ..., dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
    """The vector p-norm, for any p > 0 or infinity."""

def numel(input: Tensor) -> builtins.int:
    """The number of elements."""

def permute(input: Tensor, dims: Any, *more: builtins.int) -> Tensor:
    """A view with the dimensions in another order."""

def pow(input: Tensor, exponent: Any) -> Tensor:
    """input ** exponent. Either may be a number."""

def prod(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
    """Multiplies halves together. That needs no division, so the gradient is right at zeros."""

def relu(input: Tensor) -> Tensor:
    """`relu`, element by element."""

def relu_(input: Tensor) -> Tensor:
    """`relu`, in place."""

def remainder(input: Tensor, other: Any) -> Tensor:
    """`remainder`, element by element."""

def reshape(input: Tensor, shape: Any, *more: builtins.int) -> Tensor:
    """The same elements in another shape: a view if possible, else a copy. One size may be -1."""

def roll(input: Tensor, shifts: builtins.int | Sequence[builtins.int], dims: Any = ...) -> Tensor:
    """Shift elements along `dims`. Those that fall off the end come back at the start."""

def rsqrt(input: Tensor) -> Tensor:
    """`rsqrt`, element by element."""

def sigmoid(input: Tensor) -> Tensor:
    """`sigmoid`, element by element."""

def sign(input: Tensor) -> Tensor:
    """`sign`, element by element."""

def sin(input: Tensor) -> Tensor:
    """`sin`, element by element."""

def softmax(input: Tensor, dim: builtins.int) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`."""

def split(
    input: Tensor,
    split_size_or_sections: builtins.int | Sequence[builtins.int],
    dim: builtins.int = ...,
) -> tuple[Tensor, ...]:
    """Views of the given size along `dim` (the last may be smaller), or of the given sizes."""

def sqrt(input: Tensor) -> Tensor:
    """`sqrt`, element by element."""

def square(input: Tensor) -> Tensor:
    """`square`, element by element."""

def squeeze(input: Tensor, dim: Any = ...) -> Tensor:
    """A view without the dimensions of size 1, or without those among `dim`."""

def stack(tensors: Sequence[Tensor], dim: builtins.int = ...) -> Tensor:
    """Join tensors of one shape along a new dimension."""

def std(
    input: Tensor,
    dim: Any = ...,
    unbiased: builtins.bool = ...,
    keepdim: builtins.bool = ...,
    *,
    correction: builtins.float | None = ...,
) -> Tensor:
    """The square root of `var`."""

def sub(input: Tensor, other: Any, *, alpha: builtins.float = ...) -> Tensor:
    """x - alpha * other."""

def sum(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ..., *, dtype: Any = ...) -> Tensor:
    """The total along `dim`, or of everything. Integers and booleans add up in int64."""

def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""

def tanh(input: Tensor) -> Tensor:
    """`tanh`, element by element."""

def topk(
    input: Tensor,
    k: builtins.int,
    dim: builtins.int = ...,
    largest: builtins.bool = ...,
    sorted: builtins.bool = ...,
) -> Any:
    """The `k` largest elements along `dim`, in order, and their indices. Sorts on the host."""

def transpose(input: Tensor, dim0: builtins.int, dim1: builtins.int) -> Tensor:
    """A view with two dimensions swapped."""

def tril(input: Tensor, diagonal: builtins.int = ...) -> Tensor:
    """The lower triangle of the last two dimensions, and zeros above it."""

def triu(input: Tensor, diagonal: builtins.int = ...) -> Tensor:
    """The upper triangle of the last two dimensions, and zeros below it."""

def unbind(input: Tensor, dim: builtins.int = ...) -> tuple[Tensor, ...]:
    """Every slice along `dim`, as views without that dimension."""

def unsqueeze(input: Tensor, dim: builtins.int) -> Tensor:
    """A view with a new dimension of size 1 at `dim`."""

def var(
    input: Tensor,
    dim: Any = ...,
    unbiased: builtins.bool = ...,
    keepdim: builtins.bool = ...,
    *,
    correction: builtins.float | None = ...,
) -> Tensor:
    """The summed squared deviations, over n - correction. That is 1 unless `unbiased` is false."""

def where(condition: Tensor, input: Any, other: Any) -> Tensor:
    """`input` where `condition` holds, else `other`."""
