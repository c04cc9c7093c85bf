# Written by scripts/stubs.py: run `make reference` rather than edit it.

import builtins
from collections.abc import Sequence
from typing import Any

from .core.dtypes import DType
from .core.tensor import Tensor

__all__ = [
    "abs",
    "acos",
    "acosh",
    "add",
    "all",
    "allclose",
    "amax",
    "amin",
    "any",
    "argmax",
    "argmin",
    "argsort",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "bernoulli",
    "bincount",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bmm",
    "cat",
    "cdist",
    "ceil",
    "chunk",
    "clamp",
    "clip",
    "clone",
    "column_stack",
    "cos",
    "cosh",
    "count_nonzero",
    "cumprod",
    "cumsum",
    "diag",
    "diagonal",
    "div",
    "dot",
    "einsum",
    "eq",
    "equal",
    "erf",
    "exp",
    "expm1",
    "finfo",
    "flatten",
    "flip",
    "floor",
    "floor_divide",
    "gather",
    "ge",
    "gt",
    "histogram",
    "hstack",
    "iinfo",
    "index_add",
    "index_select",
    "is_floating_point",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "le",
    "lerp",
    "log",
    "log10",
    "log1p",
    "log2",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "logsumexp",
    "lt",
    "masked_fill",
    "masked_select",
    "matmul",
    "max",
    "maximum",
    "mean",
    "median",
    "meshgrid",
    "min",
    "minimum",
    "mm",
    "movedim",
    "mul",
    "multinomial",
    "mv",
    "nan_to_num",
    "narrow",
    "ne",
    "neg",
    "nonzero",
    "norm",
    "numel",
    "outer",
    "permute",
    "pow",
    "prod",
    "promote_types",
    "reciprocal",
    "relu",
    "relu_",
    "remainder",
    "repeat_interleave",
    "reshape",
    "result_type",
    "roll",
    "round",
    "rsqrt",
    "scatter",
    "scatter_add",
    "set_printoptions",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "sub",
    "sum",
    "swapaxes",
    "t",
    "tan",
    "tanh",
    "tile",
    "topk",
    "transpose",
    "tril",
    "triu",
    "trunc",
    "unbind",
    "unflatten",
    "unique",
    "unsqueeze",
    "var",
    "vstack",
    "where",
]

def abs(input: Tensor) -> Tensor:
    """`abs`, element by element."""

def acos(input: Tensor) -> Tensor:
    """`acos`, element by element."""

def acosh(input: Tensor) -> Tensor:
    """`acosh`, element by element."""

def add(input: Tensor, other: Any, *older: Tensor, alpha: builtins.float = ...) -> Tensor:
    """x + alpha * other. The `older` way to write it is x.add(alpha, other)."""

def all(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
    """Whether every element is true."""

def allclose(
    input: Tensor,
    other: Tensor,
    rtol: builtins.float = ...,
    atol: builtins.float = ...,
    equal_nan: builtins.bool = ...,
) -> builtins.bool:
    """Whether `isclose` holds everywhere."""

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

def argsort(
    input: Tensor,
    dim: builtins.int = ...,
    descending: builtins.bool = ...,
    stable: builtins.bool = ...,
) -> Tensor:
    """The indices that would sort `x`. Equal elements always keep their order."""

def asin(input: Tensor) -> Tensor:
    """`asin`, element by element."""

def asinh(input: Tensor) -> Tensor:
    """`asinh`, element by element."""

def atan(input: Tensor) -> Tensor:
    """`atan`, element by element."""

def atan2(input: Tensor, other: Any) -> Tensor:
    """`atan2`, element by element."""

def atanh(input: Tensor) -> Tensor:
    """`atanh`, element by element."""

def bernoulli(input: Tensor, p: builtins.float | None = ..., *, generator: Any = ...) -> Tensor:
    """1 with the probabilities in `x`, or with `p` if that is given, else 0."""

def bincount(input: Tensor, weights: Tensor | None = ..., minlength: builtins.int = ...) -> Tensor:
    """How often each of 0, 1, 2, ... occurs, or the sum of its `weights`."""

def bitwise_and(input: Tensor, other: Any) -> Tensor:
    """`bitwise_and`, element by element."""

def bitwise_or(input: Tensor, other: Any) -> Tensor:
    """`bitwise_or`, element by element."""

def bitwise_xor(input: Tensor, other: Any) -> Tensor:
    """`bitwise_xor`, element by element."""

def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """A batch of matrices times another."""

def cat(tensors: Sequence[Tensor], dim: builtins.int = ...) -> Tensor:
    """Join tensors along a dimension that they have. One of shape (0,) fits anywhere."""

def cdist(input: Tensor, x2: Tensor, p: builtins.float = ..., compute_mode: str = ...) -> Tensor:
    """The distance from each row of one matrix to each row of another, in any `compute_mode`."""

def ceil(input: Tensor) -> Tensor:
    """`ceil`, element by element."""

def chunk(input: Tensor, chunks: builtins.int, dim: builtins.int = ...) -> tuple[Tensor, ...]:
    """At most `chunks` views of equal size along `dim` (the last may be smaller)."""

def clamp(input: Tensor, min: Any = ..., max: Any = ...) -> Tensor:
    """`x`, kept between `min` and `max`. Either may be left out."""

def clip(input: Tensor, min: Any = ..., max: Any = ...) -> Tensor:
    """`x`, kept between `min` and `max`. Either may be left out."""

def clone(input: Tensor) -> Tensor:
    """A contiguous copy, which stays in the graph."""

def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as columns."""

def cos(input: Tensor) -> Tensor:
    """`cos`, element by element."""

def cosh(input: Tensor) -> Tensor:
    """`cosh`, element by element."""

def count_nonzero(input: Tensor, dim: Any = ...) -> Tensor:
    """How many elements are not zero."""

def cumprod(input: Tensor, dim: builtins.int, *, dtype: Any = ...) -> Tensor:
    """The running product along `dim`."""

def cumsum(input: Tensor, dim: builtins.int, *, dtype: Any = ...) -> Tensor:
    """The running sum along `dim`."""

def diag(input: Tensor, diagonal: builtins.int = ...) -> Tensor:
    """From a matrix, its diagonal; from a vector, the matrix with that diagonal."""

def diagonal(
    input: Tensor, offset: builtins.int = ..., dim1: builtins.int = ..., dim2: builtins.int = ...
) -> Tensor:
    """A view of a diagonal, as the last dimension. Stepping along it steps in both dimensions."""

def div(input: Tensor, other: Any, *, rounding_mode: str | None = ...) -> Tensor:
    """x / other, or that rounded by "floor" or "trunc"."""

def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """The inner product of two vectors."""

def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Multiply, and sum over the letters that the result lacks: "ij,jk->ik" is `mm`."""

def eq(input: Tensor, other: Any) -> Tensor:
    """`eq`, element by element."""

def equal(input: Tensor, other: Tensor) -> builtins.bool:
    """Whether shapes and elements are the same."""

def erf(input: Tensor) -> Tensor:
    """`erf`, element by element."""

def exp(input: Tensor) -> Tensor:
    """`exp`, element by element."""

def expm1(input: Tensor) -> Tensor:
    """`expm1`, element by element."""

def finfo(dtype: Any = ...) -> None:
    """The `eps`, `min`, `max`, `tiny`, `resolution` and `bits` of a floating dtype."""

def flatten(input: Tensor, start_dim: builtins.int = ..., end_dim: builtins.int = ...) -> Tensor:
    """The dimensions from `start_dim` to `end_dim` as one."""

def flip(input: Tensor, dims: Any, *more: builtins.int) -> Tensor:
    """A copy with the order of the elements along `dims` reversed."""

def floor(input: Tensor) -> Tensor:
    """`floor`, element by element."""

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

def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join side by side."""

def iinfo(dtype: Any) -> None:
    """The `min`, `max` and `bits` of an integer dtype."""

def index_add(
    input: Tensor, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: builtins.float = ...
) -> Tensor:
    """`index_add_` on a copy."""

def index_select(input: Tensor, dim: builtins.int, index: Tensor) -> Tensor:
    """The slices along `dim` that the vector `index` names."""

def is_floating_point(input: Tensor) -> builtins.bool:
    """Whether the elements are floats."""

def isclose(
    input: Tensor,
    other: Tensor,
    rtol: builtins.float = ...,
    atol: builtins.float = ...,
    equal_nan: builtins.bool = ...,
) -> Tensor:
    """Where |x - other| <= atol + rtol |other|."""

def isfinite(input: Tensor) -> Tensor:
    """Where the elements are neither infinite nor NaN."""

def isinf(input: Tensor) -> Tensor:
    """Where the elements are infinite."""

def isnan(input: Tensor) -> Tensor:
    """Where the elements are NaN."""

def le(input: Tensor, other: Any) -> Tensor:
    """`le`, element by element."""

def lerp(input: Tensor, end: Tensor, weight: Any) -> Tensor:
    """x + weight * (end - x)."""

def log(input: Tensor) -> Tensor:
    """`log`, element by element."""

def log10(input: Tensor) -> Tensor:
    """`log10`, element by element."""

def log1p(input: Tensor) -> Tensor:
    """`log1p`, element by element."""

def log2(input: Tensor) -> Tensor:
    """`log2`, element by element."""

def log_softmax(input: Tensor, dim: builtins.int, dtype: Any = ...) -> Tensor:
    """log(softmax(input)), without the underflow."""

def logical_and(input: Tensor, other: Tensor) -> Tensor:
    """Where neither is zero."""

def logical_not(input: Tensor) -> Tensor:
    """Where `x` is zero."""

def logical_or(input: Tensor, other: Tensor) -> Tensor:
    """Where at least one is not zero."""

def logical_xor(input: Tensor, other: Tensor) -> Tensor:
    """Where exactly one is zero."""

def logsumexp(input: Tensor, dim: Any, keepdim: builtins.bool = ...) -> Tensor:
    """log(sum(exp(x))), without overflow."""

def lt(input: Tensor, other: Any) -> Tensor:
    """`lt`, element by element."""

def masked_fill(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    """`x`, with `value` where `mask` holds."""

def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """The elements where `mask` holds, as a vector."""

def matmul(input: Tensor, other: Any) -> Tensor:
    """The product of the last two dimensions. The others broadcast; a vector is a row or column."""

def max(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Any:
    """The largest element; along `dim`, (values, indices); with a tensor, `maximum`."""

def maximum(input: Tensor, other: Any) -> Tensor:
    """`maximum`, element by element."""

def mean(
    input: Tensor, dim: Any = ..., keepdim: builtins.bool = ..., *, dtype: Any = ...
) -> Tensor:
    """The average along `dim`, or of everything."""

def median(input: Tensor, dim: builtins.int | None = ..., keepdim: builtins.bool = ...) -> Any:
    """The middle element, or the lower of two, or NaN; along `dim`, (values, indices)."""

def meshgrid(*tensors: Any, indexing: str | None = ...) -> tuple[Tensor, ...]:
    """Each vector, stretched over the grid of all. With "xy" the first runs along the columns."""

def min(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ...) -> Any:
    """The smallest element; along `dim`, (values, indices); with a tensor, `minimum`."""

def minimum(input: Tensor, other: Any) -> Tensor:
    """`minimum`, element by element."""

def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """A matrix times a matrix."""

def movedim(input: Tensor, source: Any, destination: Any) -> Tensor:
    """A view with one dimension, or several, moved to other places."""

def mul(input: Tensor, other: Any) -> Tensor:
    """`mul`, element by element."""

def multinomial(
    input: Tensor,
    num_samples: builtins.int,
    replacement: builtins.bool = ...,
    *,
    generator: Any = ...,
) -> Tensor:
    """For each row of weights, draw indices with probability in proportion to the weights."""

def mv(input: Tensor, vec: Tensor) -> Tensor:
    """A matrix times a vector."""

def nan_to_num(
    input: Tensor, nan: builtins.float = ..., posinf: Any = ..., neginf: Any = ...
) -> Tensor:
    """`x` with finite numbers in place of the others: by default 0 and the dtype's extremes."""

def narrow(input: Tensor, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
    """A view of `length` elements along `dim`."""

def ne(input: Tensor, other: Any) -> Tensor:
    """`ne`, element by element."""

def neg(input: Tensor) -> Tensor:
    """`neg`, element by element."""

def nonzero(input: Tensor, *, as_tuple: builtins.bool = ...) -> Any:
    """A row of indices for each element that is not zero; or one tensor for each dimension."""

def norm(
    input: Tensor, p: Any = ..., dim: Any = ..., keepdim: builtins.bool = ..., dtype: Any = ...
) -> Tensor:
    """The vector p-norm. That for p = 0 counts the elements that are not zero."""

def numel(input: Tensor) -> builtins.int:
    """The number of elements."""

def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """Every element of one vector times every element of another."""

def permute(input: Tensor, dims: Any, *more: builtins.int) -> Tensor:
    """A view with the dimensions in another order."""

def pow(input: Tensor, exponent: Any) -> Tensor:
    """input ** exponent. Either may be a number."""

def prod(
    input: Tensor, dim: Any = ..., keepdim: builtins.bool = ..., *, dtype: Any = ...
) -> Tensor:
    """Multiplies halves together. That needs no division, so the gradient is right at zeros."""

def promote_types(type1: DType, type2: DType) -> DType:
    """The dtype of the sum of two tensors of these dtypes."""

def reciprocal(input: Tensor) -> Tensor:
    """1 / x."""

def relu(input: Tensor) -> Tensor:
    """`relu`, element by element."""

def relu_(input: Tensor) -> Tensor:
    """`relu`, in place."""

def remainder(input: Tensor, other: Any) -> Tensor:
    """`remainder`, element by element."""

def repeat_interleave(input: Tensor, repeats: Any, dim: builtins.int | None = ...) -> Tensor:
    """Each element along `dim` so many times. `repeats` may have a count for each."""

def reshape(input: Tensor, shape: Any, *more: builtins.int) -> Tensor:
    """The same elements in another shape: a view if possible, else a copy. A size may be -1."""

def result_type(tensor: Any, other: Any) -> DType:
    """The dtype of `tensor + other`. Either may be a number."""

def roll(input: Tensor, shifts: builtins.int | Sequence[builtins.int], dims: Any = ...) -> Tensor:
    """Shift elements along `dims`. Those that fall off the end come back at the start."""

def round(input: Tensor, *, decimals: builtins.int = ...) -> Tensor:
    """The nearest number with so many decimals. A half goes to the even side."""

def rsqrt(input: Tensor) -> Tensor:
    """`rsqrt`, element by element."""

def scatter(
    input: Tensor, dim: builtins.int, index: Tensor, src: Any = ..., *, value: Any = ...
) -> Tensor:
    """`x` with out[index[i][j]][j] = src[i][j] for dim 0, and likewise for the others."""

def scatter_add(input: Tensor, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter` with += in place of =."""

def set_printoptions(
    precision: builtins.int | None = ..., *, profile: Any = ..., **more: Any
) -> None:
    """Change `precision`, `threshold`, `edgeitems`, `linewidth` or `sci_mode`; or all by name."""

def sigmoid(input: Tensor) -> Tensor:
    """`sigmoid`, element by element."""

def sign(input: Tensor) -> Tensor:
    """`sign`, element by element."""

def sin(input: Tensor) -> Tensor:
    """`sin`, element by element."""

def sinh(input: Tensor) -> Tensor:
    """`sinh`, element by element."""

def softmax(input: Tensor, dim: builtins.int, dtype: Any = ...) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`."""

def sort(
    input: Tensor,
    dim: builtins.int = ...,
    descending: builtins.bool = ...,
    stable: builtins.bool = ...,
) -> Any:
    """(values, indices), in order along `dim`."""

def split(
    input: Tensor,
    split_size_or_sections: Any = ...,
    dim: builtins.int = ...,
    *,
    split_size: Any = ...,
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

def sub(input: Tensor, other: Any, *older: Tensor, alpha: builtins.float = ...) -> Tensor:
    """x - alpha * other."""

def sum(input: Tensor, dim: Any = ..., keepdim: builtins.bool = ..., *, dtype: Any = ...) -> Tensor:
    """The total along `dim`, or of everything. Integers and booleans add up in int64."""

def swapaxes(input: Tensor, dim0: builtins.int, dim1: builtins.int) -> Tensor:
    """A view with two dimensions swapped."""

def t(input: Tensor) -> Tensor:
    """The transpose of a matrix."""

def tan(input: Tensor) -> Tensor:
    """`tan`, element by element."""

def tanh(input: Tensor) -> Tensor:
    """`tanh`, element by element."""

def tile(input: Tensor, *sizes: Any, dims: Any = ...) -> Tensor:
    """`repeat`, where missing counts at the front are 1."""

def topk(
    input: Tensor,
    k: builtins.int,
    dim: builtins.int = ...,
    largest: builtins.bool = ...,
    sorted: builtins.bool = ...,
) -> Any:
    """The `k` largest elements along `dim`, in order, and their indices."""

def transpose(input: Tensor, dim0: builtins.int, dim1: builtins.int) -> Tensor:
    """A view with two dimensions swapped."""

def tril(input: Tensor, diagonal: builtins.int = ...) -> Tensor:
    """The lower triangle of the last two dimensions, and zeros above it."""

def triu(input: Tensor, diagonal: builtins.int = ...) -> Tensor:
    """The upper triangle of the last two dimensions, and zeros below it."""

def trunc(input: Tensor) -> Tensor:
    """`trunc`, element by element."""

def unbind(input: Tensor, dim: builtins.int = ...) -> tuple[Tensor, ...]:
    """Every slice along `dim`, as views without that dimension."""

def unflatten(input: Tensor, dim: builtins.int, sizes: Any) -> Tensor:
    """A view with one dimension split into several."""

def unique(
    input: Tensor,
    sorted: builtins.bool = ...,
    return_inverse: builtins.bool = ...,
    return_counts: builtins.bool = ...,
    dim: builtins.int | None = ...,
) -> Any:
    """The distinct values in order and, if asked, which each element is, and their counts."""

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
    """The sum of squared deviations over n - correction: by default 1 if `unbiased`."""

def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join as rows."""

def where(condition: Tensor, input: Any = ..., other: Any = ...) -> Any:
    """`input` where `condition` holds, else `other`. Given neither, the indices where it holds."""
