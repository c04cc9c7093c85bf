# Written by scripts/stubs.py: run `make reference` rather than edit it.

import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .dtypes import DType
from .layout import Shape
from .tensor import Tensor

class Bound:
    def __hash__(self) -> builtins.int: ...
    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
    def __abs__(self) -> Tensor: ...
    def __add__(self, other: Any) -> Tensor: ...
    def __and__(self, other: Any) -> Tensor: ...
    def __array__(self, dtype: Any = ..., copy: Any = ...) -> np.ndarray: ...
    def __bool__(self) -> builtins.bool: ...
    def __contains__(self, value: Any) -> builtins.bool: ...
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
    def __init__(self, *data: Any) -> None: ...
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
    def __matmul__(self, other: Tensor) -> Tensor: ...
    def __mod__(self, other: Any) -> Tensor: ...
    def __mul__(self, other: Any) -> Tensor: ...
    def __ne__(self, other: Any) -> Any: ...
    def __neg__(self) -> Tensor: ...
    def __or__(self, other: Any) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def __pow__(self, exponent: Any) -> Tensor: ...
    def __radd__(self, other: Any) -> Tensor: ...
    def __rand__(self, other: Any) -> Tensor: ...
    def __repr__(self) -> str: ...
    def __rfloordiv__(self, other: Any) -> Tensor: ...
    def __rmod__(self, other: Any) -> Tensor: ...
    def __rmul__(self, other: Any) -> Tensor: ...
    def __ror__(self, other: Any) -> Tensor: ...
    def __rpow__(self, other: Any) -> Tensor: ...
    def __rsub__(self, other: Any) -> Tensor: ...
    def __rtruediv__(self, other: Any) -> Tensor: ...
    def __rxor__(self, other: Any) -> Tensor: ...
    def __setitem__(self, key: Any, value: Any) -> None: ...
    def __setstate__(self, state: dict[str, Any]) -> None: ...
    def __sub__(self, other: Any) -> Tensor: ...
    def __truediv__(self, other: Any) -> Tensor: ...
    def __xor__(self, other: Any) -> Tensor: ...
    def _cast(self, dtype: DType) -> Tensor: ...
    def _follow_base(self) -> None:
        """Give a view the history of being cut from its base as that is now."""
    def _sum_to(self, shape: Shape) -> Tensor:
        """Add up the dimensions along which `shape` was broadcast to the shape of `x`."""
    def abs(self) -> Tensor:
        """`abs`, element by element."""
    def abs_(self) -> Tensor:
        """`abs`, in place."""
    def add(self, other: Any, *, alpha: builtins.float = ...) -> Tensor:
        """x + alpha * other."""
    def add_(self, other: Any, *, alpha: builtins.float = ...) -> Tensor:
        """`add`, in place."""
    def all(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
        """Whether every element is true."""
    def allclose(
        self,
        other: Tensor,
        rtol: builtins.float = ...,
        atol: builtins.float = ...,
        equal_nan: builtins.bool = ...,
    ) -> builtins.bool:
        """Whether |x - other| <= atol + rtol |other| everywhere."""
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
    def backward(
        self, gradient: Tensor | None = ..., retain_graph: builtins.bool | None = ...
    ) -> None:
        """Add this tensor's gradient to the `grad` of every leaf it depends on."""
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
    def bool(self) -> Tensor:
        """`x` as bool. Copies only if needed."""
    def chunk(self, chunks: builtins.int, dim: builtins.int = ...) -> tuple[Tensor, ...]:
        """At most `chunks` views of equal size along `dim` (the last may be smaller)."""
    def clamp(self, min: Any = ..., max: Any = ...) -> Tensor:
        """`x`, kept between `min` and `max`. Either may be left out."""
    def clamp_(self, min: Any = ..., max: Any = ...) -> Tensor:
        """`clamp`, in place."""
    def clone(self) -> Tensor:
        """A dense copy, which stays in the graph."""
    def contiguous(self) -> Tensor:
        """`x` itself if its elements are in row-major order in memory, else a copy."""
    def copy_(self, src: Any) -> Tensor:
        """Overwrite every element from a number, or from a tensor that broadcasts to this shape."""
    def cos(self) -> Tensor:
        """`cos`, element by element."""
    def cos_(self) -> Tensor:
        """`cos`, in place."""
    def cpu(self) -> Tensor:
        """`to("cpu")`."""
    @property
    def data(self) -> Tensor:
        """`detach()`. Assigning swaps the memory."""
    @data.setter
    def data(self, value: Tensor) -> None: ...
    def dim(self) -> builtins.int:
        """The number of dimensions."""
    def div(self, other: Any) -> Tensor:
        """`div`, element by element."""
    def div_(self, other: Any) -> Tensor:
        """`div`, in place."""
    def double(self) -> Tensor:
        """`x` as float64. Copies only if needed."""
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
    def exp(self) -> Tensor:
        """`exp`, element by element."""
    def exp_(self) -> Tensor:
        """`exp`, in place."""
    def expand(self, *sizes: Any) -> Tensor:
        """Repeat dimensions of size 1, by giving them stride 0. A size of -1 is left as it is."""
    def expand_as(self, other: Tensor) -> Tensor:
        """`expand` to the shape of `other`."""
    def fill_(self, value: Any) -> Tensor:
        """Set every element to one number."""
    def flatten(self, start_dim: builtins.int = ..., end_dim: builtins.int = ...) -> Tensor:
        """The dimensions from `start_dim` to `end_dim` as one."""
    def flip(self, dims: Any, *more: builtins.int) -> Tensor:
        """A copy with the order of the elements along `dims` reversed."""
    def float(self) -> Tensor:
        """`x` as float32. Copies only if needed."""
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
    def histogram(self, bins: Any = ..., *, range: Any = ..., density: builtins.bool = ...) -> Any:
        """(hist, bin_edges) of all the elements. Counts on the host."""
    def int(self) -> Tensor:
        """`x` as int32. Copies only if needed."""
    def is_contiguous(self) -> builtins.bool:
        """Whether the elements follow one another in memory in row-major order."""
    def is_floating_point(self) -> builtins.bool:
        """Whether the dtype is float32 or float64."""
    @property
    def is_leaf(self) -> builtins.bool:
        """Whether no recorded operation made it."""
    def isfinite(self) -> Tensor:
        """Where the elements are neither infinite nor NaN."""
    def isnan(self) -> Tensor:
        """Where the elements are NaN."""
    def item(self) -> Any:
        """The only element, as a Python number."""
    def le(self, other: Any) -> Tensor:
        """`le`, element by element."""
    def le_(self, other: Any) -> Tensor:
        """`le`, in place."""
    def log(self) -> Tensor:
        """`log`, element by element."""
    def log10(self) -> Tensor:
        """`log10`, element by element."""
    def log10_(self) -> Tensor:
        """`log10`, in place."""
    def log1p(self) -> Tensor:
        """`log1p`, element by element."""
    def log1p_(self) -> Tensor:
        """`log1p`, in place."""
    def log_(self) -> Tensor:
        """`log`, in place."""
    def log_softmax(self, dim: builtins.int) -> Tensor:
        """log(softmax(input)), without the underflow."""
    def logsumexp(self, dim: Any, keepdim: builtins.bool = ...) -> Tensor:
        """log(sum(exp(x))), without overflow."""
    def long(self) -> Tensor:
        """`x` as int64. Copies only if needed."""
    def lt(self, other: Any) -> Tensor:
        """`lt`, element by element."""
    def lt_(self, other: Any) -> Tensor:
        """`lt`, in place."""
    @property
    def mT(self) -> Tensor:
        """A view with the last two dimensions swapped."""
    def masked_fill(self, mask: Tensor, value: Any) -> Tensor:
        """`x`, with `value` where `mask` holds."""
    def masked_fill_(self, mask: Tensor, value: Any) -> Tensor:
        """`masked_fill`, in place."""
    def matmul(self, other: Tensor) -> Tensor:
        """The product of the last two dimensions. The others broadcast; a vector is a row or column."""
    def max(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Any:
        """The largest element; along `dim`, (values, indices); with a tensor, `maximum`."""
    def maximum(self, other: Any) -> Tensor:
        """`maximum`, element by element."""
    def maximum_(self, other: Any) -> Tensor:
        """`maximum`, in place."""
    def mean(self, dim: Any = ..., keepdim: builtins.bool = ..., *, dtype: Any = ...) -> Tensor:
        """The average along `dim`, or of everything."""
    def min(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Any:
        """The smallest element; along `dim`, (values, indices); with a tensor, `minimum`."""
    def minimum(self, other: Any) -> Tensor:
        """`minimum`, element by element."""
    def minimum_(self, other: Any) -> Tensor:
        """`minimum`, in place."""
    def mul(self, other: Any) -> Tensor:
        """`mul`, element by element."""
    def mul_(self, other: Any) -> Tensor:
        """`mul`, in place."""
    def multinomial(
        self,
        num_samples: builtins.int,
        replacement: builtins.bool = ...,
        *,
        generator: Any | None = ...,
    ) -> Tensor:
        """For each row of weights, draw indices with probability in proportion to the weights."""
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
    def norm(self, p: Any = ..., dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
        """The vector p-norm, for any p > 0 or infinity."""
    def normal_(
        self, mean: builtins.float = ..., std: builtins.float = ..., *, generator: Any | None = ...
    ) -> Tensor:
        """Fill with draws from a normal distribution."""
    def numel(self) -> builtins.int:
        """The number of elements."""
    def permute(self, dims: Any, *more: builtins.int) -> Tensor:
        """A view with the dimensions in another order."""
    def pow(self, exponent: Any) -> Tensor:
        """input ** exponent. Either may be a number."""
    def pow_(self, exponent: Any) -> Tensor:
        """`pow`, in place."""
    def prod(self, dim: Any = ..., keepdim: builtins.bool = ...) -> Tensor:
        """Multiplies halves together. That needs no division, so the gradient is right at zeros."""
    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> Any:
        """Call `hook(grad)` when this tensor's gradient is complete. It may return another."""
    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> Any:
        """Call `hook(tensor)` each time backward has added to this leaf's `grad`."""
    def relu(self) -> Tensor:
        """`relu`, element by element."""
    def relu_(self) -> Tensor:
        """`relu`, in place."""
    def remainder(self, other: Any) -> Tensor:
        """`remainder`, element by element."""
    def remainder_(self, other: Any) -> Tensor:
        """`remainder`, in place."""
    def requires_grad_(self, requires_grad: builtins.bool = ...) -> Tensor:
        """Set `requires_grad`, and return the tensor."""
    def reshape(self, shape: Any, *more: builtins.int) -> Tensor:
        """The same elements in another shape: a view if possible, else a copy. One size may be -1."""
    def retain_grad(self) -> None:
        """Keep the gradient of this interior tensor in its `grad`, as a leaf does."""
    def roll(self, shifts: builtins.int | Sequence[builtins.int], dims: Any = ...) -> Tensor:
        """Shift elements along `dims`. Those that fall off the end come back at the start."""
    def rsqrt(self) -> Tensor:
        """`rsqrt`, element by element."""
    def rsqrt_(self) -> Tensor:
        """`rsqrt`, in place."""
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
    def size(self, dim: builtins.int | None = ...) -> Any:
        """The shape, or the size of one dimension."""
    def softmax(self, dim: builtins.int) -> Tensor:
        """exp(input), scaled to sum to 1 along `dim`."""
    def split(
        self, split_size_or_sections: builtins.int | Sequence[builtins.int], dim: builtins.int = ...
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
    def sub(self, other: Any, *, alpha: builtins.float = ...) -> Tensor:
        """x - alpha * other."""
    def sub_(self, other: Any, *, alpha: builtins.float = ...) -> Tensor:
        """`sub`, in place."""
    def sum(self, dim: Any = ..., keepdim: builtins.bool = ..., *, dtype: Any = ...) -> Tensor:
        """The total along `dim`, or of everything. Integers and booleans add up in int64."""
    def t(self) -> Tensor:
        """The transpose of a matrix."""
    def tanh(self) -> Tensor:
        """`tanh`, element by element."""
    def tanh_(self) -> Tensor:
        """`tanh`, in place."""
    def to(
        self, *targets: Any, dtype: Any = ..., device: Any = ..., non_blocking: builtins.bool = ...
    ) -> Tensor:
        """`x` with another dtype, on another device, or like another tensor. Copies only if needed."""
    def to_numpy(self) -> np.ndarray:
        """A copy on the host. It waits for the device."""
    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
    def topk(
        self,
        k: builtins.int,
        dim: builtins.int = ...,
        largest: builtins.bool = ...,
        sorted: builtins.bool = ...,
    ) -> Any:
        """The `k` largest elements along `dim`, in order, and their indices. Sorts on the host."""
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """A view with two dimensions swapped."""
    def tril(self, diagonal: builtins.int = ...) -> Tensor:
        """The lower triangle of the last two dimensions, and zeros above it."""
    def triu(self, diagonal: builtins.int = ...) -> Tensor:
        """The upper triangle of the last two dimensions, and zeros below it."""
    def unbind(self, dim: builtins.int = ...) -> tuple[Tensor, ...]:
        """Every slice along `dim`, as views without that dimension."""
    def uniform_(
        self, a: builtins.float = ..., b: builtins.float = ..., *, generator: Any | None = ...
    ) -> Tensor:
        """Fill with draws from [a, b)."""
    def unsqueeze(self, dim: builtins.int) -> Tensor:
        """A view with a new dimension of size 1 at `dim`."""
    def var(
        self,
        dim: Any = ...,
        unbiased: builtins.bool = ...,
        keepdim: builtins.bool = ...,
        *,
        correction: builtins.float | None = ...,
    ) -> Tensor:
        """The summed squared deviations, over n - correction. That is 1 unless `unbiased` is false."""
    def view(self, *shape: Any) -> Tensor:
        """Like `reshape`, but never a copy."""
    def view_as(self, other: Tensor) -> Tensor:
        """A view in the shape of `other`."""
    def where(self, condition: Tensor, other: Any) -> Tensor:
        """`x` where `condition` holds, else `other`."""
    def zero_(self) -> Tensor:
        """Set every element to 0."""
