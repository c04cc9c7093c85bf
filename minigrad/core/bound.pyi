# Written by scripts/stubs.py: run `make reference` rather than edit it.

import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .tensor import Tensor

class Bound:
    def __hash__(self) -> builtins.int: ...
    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
    def __abs__(self) -> Tensor: ...
    def __and__(self, other: Any) -> Tensor: ...
    def __array__(self, dtype: Any = ..., copy: Any = ...) -> np.ndarray: ...
    def __bool__(self) -> builtins.bool: ...
    def __contains__(self, value: Any) -> builtins.bool: ...
    def __copy__(self) -> Tensor: ...
    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Tensor: ...
    def __eq__(self, other: Any) -> Any: ...
    def __float__(self) -> builtins.float: ...
    def __floordiv__(self, other: Any) -> Tensor: ...
    def __format__(self, spec: str) -> str: ...
    def __ge__(self, other: Any) -> Tensor: ...
    def __getitem__(self, key: Any) -> Tensor: ...
    def __getstate__(self) -> dict[str, Any]: ...
    def __gt__(self, other: Any) -> Tensor: ...
    def __iadd__(self, other: Any) -> Tensor: ...
    def __iand__(self, other: Any) -> Tensor: ...
    def __ifloordiv__(self, other: Any) -> Tensor: ...
    def __imod__(self, other: Any) -> Tensor: ...
    def __imul__(self, other: Any) -> Tensor: ...
    def __index__(self) -> builtins.int: ...
    def __int__(self) -> builtins.int: ...
    def __invert__(self) -> Tensor: ...
    def __ior__(self, other: Any) -> Tensor: ...
    def __ipow__(self, exponent: Any) -> Tensor: ...
    def __isub__(self, other: Any) -> Tensor: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __itruediv__(self, other: Any) -> Tensor: ...
    def __ixor__(self, other: Any) -> Tensor: ...
    def __le__(self, other: Any) -> Tensor: ...
    def __len__(self) -> builtins.int: ...
    def __lt__(self, other: Any) -> Tensor: ...
    def __mod__(self, other: Any) -> Tensor: ...
    def __ne__(self, other: Any) -> Any: ...
    def __or__(self, other: Any) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def __pow__(self, exponent: Any) -> Tensor: ...
    def __rand__(self, other: Any) -> Tensor: ...
    def __repr__(self) -> str: ...
    def __rfloordiv__(self, other: Any) -> Tensor: ...
    def __rmatmul__(self, other: Any) -> Tensor: ...
    def __rmod__(self, other: Any) -> Tensor: ...
    def __ror__(self, other: Any) -> Tensor: ...
    def __rpow__(self, base: Any) -> Tensor: ...
    def __rxor__(self, other: Any) -> Tensor: ...
    def __setitem__(self, key: Any, value: Any) -> None: ...
    def __setstate__(self, state: dict[str, Any]) -> None: ...
    def __xor__(self, other: Any) -> Tensor: ...
    def _on_one_device(self, name: str, operands: Sequence[Any]) -> list[Any]:
        """Operands on several devices. As in PyTorch, a 0-d tensor on the processor joins the rest."""
    def _shared_with_numpy(self, force: builtins.bool) -> np.ndarray:
        """What `numpy()` gives under minigrad.torch."""
    def abs(self) -> Tensor:
        """`abs`, element by element."""
    def abs_(self) -> Tensor:
        """`abs`, in place."""
    def acos(self) -> Tensor:
        """`acos`, element by element."""
    def acos_(self) -> Tensor:
        """`acos`, in place."""
    def acosh(self) -> Tensor:
        """`acosh`, element by element."""
    def acosh_(self) -> Tensor:
        """`acosh`, in place."""
    def add(self, other: Any, *older: Tensor, alpha: builtins.float = ...) -> Tensor:
        """x + alpha * other. The `older` way to write it is x.add(alpha, other)."""
    def add_(self, other: Any, *older: Tensor, alpha: builtins.float = ...) -> Tensor:
        """`add`, in place."""
    def addcdiv_(
        self, tensor1: Any, tensor2: Tensor, *older: Tensor, value: builtins.float = ...
    ) -> Tensor:
        """Add value * tensor1 / tensor2, in place. The `older` way puts the value first."""
    def addcmul_(
        self, tensor1: Any, tensor2: Tensor, *older: Tensor, value: builtins.float = ...
    ) -> Tensor:
        """Add value * tensor1 * tensor2, in place. The `older` way puts the value first."""
    def all(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
        """Whether every element is true."""
    def allclose(
        self,
        other: Tensor,
        rtol: builtins.float = ...,
        atol: builtins.float = ...,
        equal_nan: builtins.bool = ...,
    ) -> builtins.bool:
        """Whether `isclose` holds everywhere."""
    def amax(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
        """The largest elements. Ties share the gradient equally."""
    def amin(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
        """The smallest elements. Ties share the gradient equally."""
    def any(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
        """Whether some element is true."""
    def argmax(self, dim: builtins.int | None = ..., keepdim: builtins.bool = ...) -> Tensor:
        """Where the first largest element is, along `dim` or in the flattened tensor."""
    def argmin(self, dim: builtins.int | None = ..., keepdim: builtins.bool = ...) -> Tensor:
        """Where the first smallest element is, along `dim` or in the flattened tensor."""
    def argsort(
        self, dim: builtins.int = ..., descending: builtins.bool = ..., stable: builtins.bool = ...
    ) -> Tensor:
        """The indices that would sort `x`. Equal elements always keep their order."""
    def asin(self) -> Tensor:
        """`asin`, element by element."""
    def asin_(self) -> Tensor:
        """`asin`, in place."""
    def asinh(self) -> Tensor:
        """`asinh`, element by element."""
    def asinh_(self) -> Tensor:
        """`asinh`, in place."""
    def atan(self) -> Tensor:
        """`atan`, element by element."""
    def atan2(self, other: Any) -> Tensor:
        """`atan2`, element by element."""
    def atan2_(self, other: Any) -> Tensor:
        """`atan2`, in place."""
    def atan_(self) -> Tensor:
        """`atan`, in place."""
    def atanh(self) -> Tensor:
        """`atanh`, element by element."""
    def atanh_(self) -> Tensor:
        """`atanh`, in place."""
    def bernoulli(self, p: builtins.float | None = ..., *, generator: Any = ...) -> Tensor:
        """1 with the probabilities in `x`, or with `p` if that is given, else 0."""
    def bernoulli_(self, p: Any = ..., *, generator: Any = ...) -> Tensor:
        """Fill with 1 with probability `p`, else with 0."""
    def bfloat16(self) -> Tensor:
        """`x` as bfloat16. Copies only if needed."""
    def bincount(self, weights: Tensor | None = ..., minlength: builtins.int = ...) -> Tensor:
        """How often each of 0, 1, 2, ... occurs, or the sum of its `weights`."""
    def bitwise_and(self, other: Any) -> Tensor:
        """`bitwise_and`, element by element."""
    def bitwise_and_(self, other: Any) -> Tensor:
        """`bitwise_and`, in place."""
    def bitwise_or(self, other: Any) -> Tensor:
        """`bitwise_or`, element by element."""
    def bitwise_or_(self, other: Any) -> Tensor:
        """`bitwise_or`, in place."""
    def bitwise_xor(self, other: Any) -> Tensor:
        """`bitwise_xor`, element by element."""
    def bitwise_xor_(self, other: Any) -> Tensor:
        """`bitwise_xor`, in place."""
    def bmm(self, mat2: Tensor) -> Tensor:
        """A batch of matrices times another."""
    def bool(self) -> Tensor:
        """`x` as bool. Copies only if needed."""
    def byte(self) -> Tensor:
        """`x` as uint8. Copies only if needed."""
    def cdist(self, x2: Tensor, p: builtins.float = ..., compute_mode: str = ...) -> Tensor:
        """The distance from each row of one matrix to each row of another, in any `compute_mode`."""
    def ceil(self) -> Tensor:
        """`ceil`, element by element."""
    def ceil_(self) -> Tensor:
        """`ceil`, in place."""
    def char(self) -> Tensor:
        """`x` as int8. Copies only if needed."""
    def chunk(self, chunks: builtins.int, dim: builtins.int = ...) -> tuple[Tensor, ...]:
        """At most `chunks` views of equal size along `dim` (the last may be smaller)."""
    def clamp(self, min: Any = ..., max: Any = ...) -> Tensor:
        """`x`, kept between `min` and `max`. Either may be left out."""
    def clamp_(self, min: Any = ..., max: Any = ...) -> Tensor:
        """`clamp`, in place."""
    def clip(self, min: Any = ..., max: Any = ...) -> Tensor:
        """`x`, kept between `min` and `max`. Either may be left out."""
    def contiguous(self, *, memory_format: None = ...) -> Tensor:
        """`x` itself if its elements are in row-major order in memory, else a copy."""
    def copy_(self, src: Any, non_blocking: builtins.bool = ...) -> Tensor:
        """Overwrite every element from a number, or from a tensor that broadcasts to this shape."""
    def cos(self) -> Tensor:
        """`cos`, element by element."""
    def cos_(self) -> Tensor:
        """`cos`, in place."""
    def cosh(self) -> Tensor:
        """`cosh`, element by element."""
    def cosh_(self) -> Tensor:
        """`cosh`, in place."""
    def count_nonzero(self, dim: Any = ...) -> Tensor:
        """How many elements are not zero."""
    def cpu(self) -> Tensor:
        """`to("cpu")`."""
    def cumprod(self, dim: builtins.int, *, dtype: Any = ...) -> Tensor:
        """The running product along `dim`."""
    def cumsum(self, dim: builtins.int, *, dtype: Any = ...) -> Tensor:
        """The running sum along `dim`."""
    @property
    def data(self) -> Tensor:
        """`detach()`. Assigning swaps the memory."""
    @data.setter
    def data(self, value: Tensor) -> None: ...
    def detach_(self) -> Tensor:
        """Drop this tensor's own history."""
    def diag(self, diagonal: builtins.int = ...) -> Tensor:
        """From a matrix, its diagonal; from a vector, the matrix with that diagonal."""
    def diagonal(
        self, offset: builtins.int = ..., dim1: builtins.int = ..., dim2: builtins.int = ...
    ) -> Tensor:
        """A view of a diagonal, as the last dimension. Stepping along it steps in both dimensions."""
    def dim(self) -> builtins.int:
        """The number of dimensions."""
    def div(self, other: Any, *, rounding_mode: str | None = ...) -> Tensor:
        """x / other, or that rounded by "floor" or "trunc"."""
    def div_(self, other: Any, *, rounding_mode: str | None = ...) -> Tensor:
        """`div`, in place."""
    def dot(self, tensor: Tensor) -> Tensor:
        """The inner product of two vectors."""
    def double(self) -> Tensor:
        """`x` as float64. Copies only if needed."""
    def element_size(self) -> builtins.int:
        """The bytes in one element."""
    def eq(self, other: Any) -> Tensor:
        """`eq`, element by element."""
    def eq_(self, other: Any) -> Tensor:
        """`eq`, in place."""
    def equal(self, other: Tensor) -> builtins.bool:
        """Whether shapes and elements are the same."""
    def erf(self) -> Tensor:
        """`erf`, element by element."""
    def erf_(self) -> Tensor:
        """`erf`, in place."""
    def exp_(self) -> Tensor:
        """`exp`, in place."""
    def expand_as(self, other: Tensor) -> Tensor:
        """`expand` to the shape of `other`."""
    def expm1(self) -> Tensor:
        """`expm1`, element by element."""
    def expm1_(self) -> Tensor:
        """`expm1`, in place."""
    def exponential_(self, lambd: builtins.float = ..., *, generator: Any = ...) -> Tensor:
        """Fill with waiting times whose mean is 1 / lambd."""
    def fill_(self, value: Any) -> Tensor:
        """Set every element to one number."""
    def flatten(self, start_dim: builtins.int = ..., end_dim: builtins.int = ...) -> Tensor:
        """The dimensions from `start_dim` to `end_dim` as one."""
    def flip(self, dims: Any, *more: builtins.int) -> Tensor:
        """A copy with the order of the elements along `dims` reversed."""
    def float(self) -> Tensor:
        """`x` as float32. Copies only if needed."""
    def floor(self) -> Tensor:
        """`floor`, element by element."""
    def floor_(self) -> Tensor:
        """`floor`, in place."""
    def floor_divide(self, other: Any) -> Tensor:
        """`floor_divide`, element by element."""
    def floor_divide_(self, other: Any) -> Tensor:
        """`floor_divide`, in place."""
    def gather(self, dim: builtins.int, index: Tensor) -> Tensor:
        """out[i][j] = x[index[i][j]][j] for dim 0, and likewise for the other dimensions."""
    def ge(self, other: Any) -> Tensor:
        """`ge`, element by element."""
    def ge_(self, other: Any) -> Tensor:
        """`ge`, in place."""
    def gt(self, other: Any) -> Tensor:
        """`gt`, element by element."""
    def gt_(self, other: Any) -> Tensor:
        """`gt`, in place."""
    def half(self) -> Tensor:
        """`x` as float16. Copies only if needed."""
    def histogram(self, bins: Any = ..., *, range: Any = ..., density: builtins.bool = ...) -> Any:
        """(hist, bin_edges) of all the elements. Counts on the host."""
    def index_add(
        self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: builtins.float = ...
    ) -> Tensor:
        """`index_add_` on a copy."""
    def index_add_(
        self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: builtins.float = ...
    ) -> Tensor:
        """Add the slices of `source` along `dim` to those that `index` names."""
    def index_select(self, dim: builtins.int, index: Tensor) -> Tensor:
        """The slices along `dim` that the vector `index` names."""
    def int(self) -> Tensor:
        """`x` as int32. Copies only if needed."""
    def is_contiguous(self) -> builtins.bool:
        """Whether the elements follow one another in memory in row-major order."""
    def is_floating_point(self) -> builtins.bool:
        """Whether the elements are floats."""
    @property
    def is_leaf(self) -> builtins.bool:
        """Whether no recorded operation made it."""
    def isclose(
        self,
        other: Tensor,
        rtol: builtins.float = ...,
        atol: builtins.float = ...,
        equal_nan: builtins.bool = ...,
    ) -> Tensor:
        """Where |x - other| <= atol + rtol |other|."""
    def isfinite(self) -> Tensor:
        """Where the elements are neither infinite nor NaN."""
    def isinf(self) -> Tensor:
        """Where the elements are infinite."""
    def isnan(self) -> Tensor:
        """Where the elements are NaN."""
    def le(self, other: Any) -> Tensor:
        """`le`, element by element."""
    def le_(self, other: Any) -> Tensor:
        """`le`, in place."""
    def lerp(self, end: Tensor, weight: Any) -> Tensor:
        """x + weight * (end - x)."""
    def lerp_(self, end: Tensor, weight: Any) -> Tensor:
        """`lerp`, in place."""
    def log10(self) -> Tensor:
        """`log10`, element by element."""
    def log10_(self) -> Tensor:
        """`log10`, in place."""
    def log1p(self) -> Tensor:
        """`log1p`, element by element."""
    def log1p_(self) -> Tensor:
        """`log1p`, in place."""
    def log2(self) -> Tensor:
        """`log2`, element by element."""
    def log2_(self) -> Tensor:
        """`log2`, in place."""
    def log_(self) -> Tensor:
        """`log`, in place."""
    def log_softmax(self, dim: builtins.int, dtype: Any = ...) -> Tensor:
        """log(softmax(input)), without the underflow."""
    def logical_and(self, other: Tensor) -> Tensor:
        """Where neither is zero."""
    def logical_not(self) -> Tensor:
        """Where `x` is zero."""
    def logical_or(self, other: Tensor) -> Tensor:
        """Where at least one is not zero."""
    def logical_xor(self, other: Tensor) -> Tensor:
        """Where exactly one is zero."""
    def logsumexp(self, dim: Any, keepdim: builtins.bool = ...) -> Tensor:
        """log(sum(exp(x))), without overflow."""
    def long(self) -> Tensor:
        """`x` as int64. Copies only if needed."""
    def lt(self, other: Any) -> Tensor:
        """`lt`, element by element."""
    def lt_(self, other: Any) -> Tensor:
        """`lt`, in place."""
    def masked_fill(self, mask: Tensor, value: Any) -> Tensor:
        """`x`, with `value` where `mask` holds."""
    def masked_fill_(self, mask: Tensor, value: Any) -> Tensor:
        """`masked_fill`, in place."""
    def masked_select(self, mask: Tensor) -> Tensor:
        """The elements where `mask` holds, as a vector."""
    def matmul(self, other: Any) -> Tensor:
        """The product of the last two dimensions. The others broadcast; a vector is a row or column."""
    def max(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Any:
        """The largest element; along `dim`, (values, indices); with a tensor, `maximum`."""
    def maximum(self, other: Any) -> Tensor:
        """`maximum`, element by element."""
    def maximum_(self, other: Any) -> Tensor:
        """`maximum`, in place."""
    def median(self, dim: builtins.int | None = ..., keepdim: builtins.bool = ...) -> Any:
        """The middle element, or the lower of two, or NaN; along `dim`, (values, indices)."""
    def min(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Any:
        """The smallest element; along `dim`, (values, indices); with a tensor, `minimum`."""
    def minimum(self, other: Any) -> Tensor:
        """`minimum`, element by element."""
    def minimum_(self, other: Any) -> Tensor:
        """`minimum`, in place."""
    def mm(self, mat2: Tensor) -> Tensor:
        """A matrix times a matrix."""
    def movedim(self, source: Any, destination: Any) -> Tensor:
        """A view with one dimension, or several, moved to other places."""
    def mul(self, other: Any) -> Tensor:
        """`mul`, element by element."""
    def mul_(self, other: Any) -> Tensor:
        """`mul`, in place."""
    def multinomial(
        self, num_samples: builtins.int, replacement: builtins.bool = ..., *, generator: Any = ...
    ) -> Tensor:
        """For each row of weights, draw indices with probability in proportion to the weights."""
    def mv(self, vec: Tensor) -> Tensor:
        """A matrix times a vector."""
    def nan_to_num(self, nan: builtins.float = ..., posinf: Any = ..., neginf: Any = ...) -> Tensor:
        """`x` with finite numbers in place of the others: by default 0 and the dtype's extremes."""
    def narrow(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """A view of `length` elements along `dim`."""
    @property
    def nbytes(self) -> Tensor:
        """The bytes in all the elements."""
    def ne(self, other: Any) -> Tensor:
        """`ne`, element by element."""
    def ne_(self, other: Any) -> Tensor:
        """`ne`, in place."""
    def neg(self) -> Tensor:
        """`neg`, element by element."""
    def neg_(self) -> Tensor:
        """`neg`, in place."""
    def nelement(self) -> builtins.int:
        """The number of elements."""
    def new_empty(self, *args: Any, **options: Any) -> Tensor:
        """`empty` with this tensor's dtype and device."""
    def new_full(self, *args: Any, **options: Any) -> Tensor:
        """`full` with this tensor's dtype and device."""
    def new_ones(self, *args: Any, **options: Any) -> Tensor:
        """`ones` with this tensor's dtype and device."""
    def new_tensor(self, *args: Any, **options: Any) -> Tensor:
        """`tensor` with this tensor's dtype and device."""
    def new_zeros(self, *args: Any, **options: Any) -> Tensor:
        """`zeros` with this tensor's dtype and device."""
    def nonzero(self, *, as_tuple: builtins.bool = ...) -> Any:
        """A row of indices for each element that is not zero; or one tensor for each dimension."""
    def norm(
        self, p: Any = ..., dim: Any = ..., keepdim: builtins.bool = ..., dtype: Any = ...
    ) -> Tensor:
        """The vector p-norm. That for p = 0 counts the elements that are not zero."""
    def normal_(
        self, mean: builtins.float = ..., std: builtins.float = ..., *, generator: Any = ...
    ) -> Tensor:
        """Fill with draws from a normal distribution."""
    def numel(self) -> builtins.int:
        """The number of elements."""
    def outer(self, vec2: Tensor) -> Tensor:
        """Every element of one vector times every element of another."""
    def pow(self, exponent: Any) -> Tensor:
        """input ** exponent. Either may be a number."""
    def pow_(self, exponent: Any) -> Tensor:
        """`pow`, in place."""
    def prod(self, dim: Any = ..., keepdim: builtins.bool = ..., *, dtype: Any = ...) -> Tensor:
        """Multiplies halves together. That needs no division, so the gradient is right at zeros."""
    def random_(self, low: Any = ..., high: Any = ..., *, generator: Any = ...) -> Tensor:
        """Fill with whole numbers: any from 0 on, those below a limit, or those between two limits."""
    def reciprocal(self) -> Tensor:
        """1 / x."""
    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Any:
        """Call `hook(grad)` when this tensor's gradient is complete. It may return another."""
    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> Any:
        """Call `hook(tensor)` each time backward has added to this leaf's `grad`."""
    def relu_(self) -> Tensor:
        """`relu`, in place."""
    def remainder(self, other: Any) -> Tensor:
        """`remainder`, element by element."""
    def remainder_(self, other: Any) -> Tensor:
        """`remainder`, in place."""
    def repeat(self, *sizes: Any, repeats: Any = ...) -> Tensor:
        """Whole copies of `x`, so many along each dimension."""
    def repeat_interleave(self, repeats: Any, dim: builtins.int | None = ...) -> Tensor:
        """Each element along `dim` so many times. `repeats` may have a count for each."""
    def requires_grad_(self, requires_grad: builtins.bool = ...) -> Tensor:
        """Set `requires_grad`, and return the tensor."""
    def retain_grad(self) -> None:
        """Keep the gradient of this interior tensor in its `grad`, as a leaf does."""
    def roll(self, shifts: builtins.int | Sequence[builtins.int], dims: Any = ...) -> Tensor:
        """Shift elements along `dims`. Those that fall off the end come back at the start."""
    def round(self, *, decimals: builtins.int = ...) -> Tensor:
        """The nearest number with so many decimals. A half goes to the even side."""
    def round_(self) -> Tensor:
        """`round`, in place."""
    def rsqrt(self) -> Tensor:
        """`rsqrt`, element by element."""
    def rsqrt_(self) -> Tensor:
        """`rsqrt`, in place."""
    def scatter(
        self, dim: builtins.int, index: Tensor, src: Any = ..., *, value: Any = ...
    ) -> Tensor:
        """`x` with out[index[i][j]][j] = src[i][j] for dim 0, and likewise for the others."""
    def scatter_(
        self, dim: builtins.int, index: Tensor, src: Any = ..., *, value: Any = ...
    ) -> Tensor:
        """`scatter`, in place."""
    def scatter_add(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
        """`scatter` with += in place of =."""
    def scatter_add_(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
        """`scatter_add`, in place."""
    def short(self) -> Tensor:
        """`x` as int16. Copies only if needed."""
    def sigmoid(self) -> Tensor:
        """`sigmoid`, element by element."""
    def sigmoid_(self) -> Tensor:
        """`sigmoid`, in place."""
    def sign(self) -> Tensor:
        """`sign`, element by element."""
    def sign_(self) -> Tensor:
        """`sign`, in place."""
    def sin(self) -> Tensor:
        """`sin`, element by element."""
    def sin_(self) -> Tensor:
        """`sin`, in place."""
    def sinh(self) -> Tensor:
        """`sinh`, element by element."""
    def sinh_(self) -> Tensor:
        """`sinh`, in place."""
    def size(self, dim: builtins.int | None = ...) -> Any:
        """The shape, or the size of one dimension."""
    def softmax(self, dim: builtins.int, dtype: Any = ...) -> Tensor:
        """exp(input), scaled to sum to 1 along `dim`."""
    def sort(
        self, dim: builtins.int = ..., descending: builtins.bool = ..., stable: builtins.bool = ...
    ) -> Any:
        """(values, indices), in order along `dim`."""
    def split(
        self, split_size_or_sections: Any = ..., dim: builtins.int = ..., *, split_size: Any = ...
    ) -> tuple[Tensor, ...]:
        """Views of the given size along `dim` (the last may be smaller), or of the given sizes."""
    def sqrt(self) -> Tensor:
        """`sqrt`, element by element."""
    def sqrt_(self) -> Tensor:
        """`sqrt`, in place."""
    def square(self) -> Tensor:
        """`square`, element by element."""
    def square_(self) -> Tensor:
        """`square`, in place."""
    def squeeze(self, dim: Any = ...) -> Tensor:
        """A view without the dimensions of size 1, or without those among `dim`."""
    def squeeze_(self, dim: Any = ...) -> Tensor:
        """`squeeze`, in place."""
    def std(
        self,
        dim: Any = ...,
        unbiased: builtins.bool = ...,
        keepdim: builtins.bool = ...,
        *,
        correction: builtins.float | None = ...,
    ) -> Tensor:
        """The square root of `var`."""
    def stride(self, dim: builtins.int | None = ...) -> Any:
        """How many elements apart neighbours lie in memory, along each dimension or along one."""
    def sub(self, other: Any, *older: Tensor, alpha: builtins.float = ...) -> Tensor:
        """x - alpha * other."""
    def sub_(self, other: Any, *older: Tensor, alpha: builtins.float = ...) -> Tensor:
        """`sub`, in place."""
    def swapaxes(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """A view with two dimensions swapped."""
    def t(self) -> Tensor:
        """The transpose of a matrix."""
    def tan(self) -> Tensor:
        """`tan`, element by element."""
    def tan_(self) -> Tensor:
        """`tan`, in place."""
    def tanh_(self) -> Tensor:
        """`tanh`, in place."""
    def tile(self, *sizes: Any, dims: Any = ...) -> Tensor:
        """`repeat`, where missing counts at the front are 1."""
    def to(
        self,
        *targets: Any,
        dtype: Any = ...,
        device: Any = ...,
        non_blocking: builtins.bool = ...,
        copy: builtins.bool = ...,
        memory_format: None = ...,
    ) -> Tensor:
        """`x` with another dtype, on another device, or like another tensor. Copies only if needed."""
    def to_numpy(self) -> np.ndarray:
        """A copy on the host. It waits until the device has computed this tensor."""
    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
    def topk(
        self,
        k: builtins.int,
        dim: builtins.int = ...,
        largest: builtins.bool = ...,
        sorted: builtins.bool = ...,
    ) -> Any:
        """The `k` largest elements along `dim`, in order, and their indices."""
    def tril(self, diagonal: builtins.int = ...) -> Tensor:
        """The lower triangle of the last two dimensions, and zeros above it."""
    def triu(self, diagonal: builtins.int = ...) -> Tensor:
        """The upper triangle of the last two dimensions, and zeros below it."""
    def trunc(self) -> Tensor:
        """`trunc`, element by element."""
    def trunc_(self) -> Tensor:
        """`trunc`, in place."""
    def type_as(self, other: Tensor) -> Tensor:
        """`to(other)`."""
    def unbind(self, dim: builtins.int = ...) -> tuple[Tensor, ...]:
        """Every slice along `dim`, as views without that dimension."""
    def unflatten(self, dim: builtins.int, sizes: Any) -> Tensor:
        """A view with one dimension split into several."""
    def unfold(self, dimension: builtins.int, size: builtins.int, step: builtins.int) -> Tensor:
        """The windows along a dimension, as a new last one: a view, or a copy if they overlap."""
    def uniform_(
        self, a: builtins.float = ..., b: builtins.float = ..., *, generator: Any = ...
    ) -> Tensor:
        """Fill with draws from [a, b)."""
    def unique(
        self,
        sorted: builtins.bool = ...,
        return_inverse: builtins.bool = ...,
        return_counts: builtins.bool = ...,
        dim: builtins.int | None = ...,
    ) -> Any:
        """The distinct values in order and, if asked, which each element is, and their counts."""
    def unsqueeze(self, dim: builtins.int) -> Tensor:
        """A view with a new dimension of size 1 at `dim`."""
    def unsqueeze_(self, dim: builtins.int) -> Tensor:
        """`unsqueeze`, in place."""
    def var(
        self,
        dim: Any = ...,
        unbiased: builtins.bool = ...,
        keepdim: builtins.bool = ...,
        *,
        correction: builtins.float | None = ...,
    ) -> Tensor:
        """The sum of squared deviations over n - correction: by default 1 if `unbiased`."""
    def view(self, *shape: Any, size: Any = ...) -> Tensor:
        """Like `reshape`, but never a copy."""
    def view_as(self, other: Tensor) -> Tensor:
        """A view in the shape of `other`."""
    def where(self, condition: Tensor, other: Any) -> Tensor:
        """`x` where `condition` holds, else `other`."""
    def zero_(self) -> Tensor:
        """Set every element to 0."""
