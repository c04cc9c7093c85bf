"""Every method of Tensor that comes from outside the core is bound here, and nowhere else.

Editors and mypy learn of them from core/bound.pyi, which `make reference` writes from these.
"""

import inspect
from types import ModuleType

from .autograd import hooks
from .core import dtypes, sums, Tensor, REGISTRY, Elementwise
from .core.methods import bind, bind_elementwise
from .ops import (
    algebra, copying, creation, host, indexing, joining, pointwise, printing, recompute, reductions,
    sampling, scattering, shapes, shortcuts, softmax, sorting, statistics,
)  # fmt: skip
from .ops import ranges  # noqa: F401  (it gives the integer operations their bounds)
from .ops.arguments import numpy_names

FUNCTIONS = ["clone", "matmul", "permute", "reshape", "transpose"]  # minigrad.f(x) is x.f()

_OPERATORS = {
    "add": "add", "sub": "sub", "mul": "mul", "div": "truediv", "floor_divide": "floordiv",
    "remainder": "mod", "pow": "pow", "bitwise_and": "and", "bitwise_or": "or",
    "bitwise_xor": "xor",
}  # fmt: skip

for op in REGISTRY.values():
    if isinstance(op, Elementwise) and op.is_method:
        bind_elementwise(op, _OPERATORS.get(op.name, ""))
        FUNCTIONS.append(op.name)


def _take(module: ModuleType, functions: str = "", methods: str = "") -> None:
    """Bind the module's functions of these names. The `methods` are not made functions too."""
    for name in functions.split() + methods.split():
        method = getattr(module, name)
        is_reduction = "keepdim" in inspect.signature(method).parameters
        bind(**{name: numpy_names(method) if is_reduction else method})
    FUNCTIONS.extend(functions.split())


_take(algebra, "bmm cdist diag diagonal dot mm mv outer")
_take(copying, methods="contiguous copy_ cpu fill_ to type_as zero_")
_take(creation, methods="new_empty new_full new_ones new_tensor new_zeros")
_take(hooks, methods="detach_ requires_grad_ retain_grad")
_take(hooks, methods="register_hook register_post_accumulate_grad_hook")
_take(host, methods="item tolist")
_take(indexing, "flip gather tril triu")
_take(joining, "chunk roll split unbind", methods="unfold")
_take(pointwise, "add allclose clamp div equal isclose isfinite isinf isnan lerp masked_fill")
_take(pointwise, "logical_and logical_not logical_or logical_xor nan_to_num reciprocal round sub")
_take(pointwise, methods="add_ addcdiv_ addcmul_ clamp_ lerp_ masked_fill_ pow pow_ sub_")
_take(recompute, methods="relu relu_")
_take(reductions, "all amax amin any argmax argmin max min")
_take(sampling, "bernoulli multinomial", methods="bernoulli_ normal_ random_ uniform_")
_take(scattering, "index_select masked_select repeat_interleave scatter scatter_add tile")
_take(scattering, "index_add", methods="index_add_ repeat scatter_ scatter_add_")
_take(shapes, "flatten is_floating_point movedim narrow numel squeeze t unflatten unsqueeze")
_take(shapes, methods="dim element_size expand_as is_contiguous size squeeze_ stride")
_take(shapes, methods="unsqueeze_ view view_as")
_take(softmax, "log_softmax softmax")
_take(sorting, "argsort bincount median nonzero sort topk unique")
_take(statistics, "count_nonzero cumprod cumsum histogram logsumexp norm prod std var")
_take(sums, "mean sum")
FUNCTIONS += ["clip", "relu_", "swapaxes"]

bind(
    T=property(shapes.reverse_dims),
    data=property(Tensor.detach, copying.set_data, doc="`detach()`. Assigning swaps the memory."),
    is_leaf=property(lambda x: x.grad_fn is None, doc="Whether no recorded operation made it."),
    _sum_to=shortcuts.summed_to,
    nelement=shapes.numel,
    clip=pointwise.clamp,
    swapaxes=Tensor.transpose,
    where=pointwise.where_else,
    to_numpy=Tensor.numpy,  # matplotlib asks for this before it would read element by element
    float=copying.converter(dtypes.float32),
    double=copying.converter(dtypes.float64),
    int=copying.converter(dtypes.int32),
    long=copying.converter(dtypes.int64),
    bool=copying.converter(dtypes.boolean),
)

bind(
    __init__=creation.initialise, __getitem__=indexing.getitem, __setitem__=indexing.setitem,
    __eq__=pointwise.is_equal_to, __ne__=pointwise.differs_from, __hash__=object.__hash__,
    __lt__=Tensor.lt, __le__=Tensor.le, __gt__=Tensor.gt, __ge__=Tensor.ge,
    __pow__=pointwise.pow, __ipow__=pointwise.pow_,
    __abs__=Tensor.abs, __invert__=pointwise.invert, __pos__=lambda x: x,
    __array__=host.as_array, __bool__=host.as_bool, __float__=host.as_float,
    __index__=host.as_index, __int__=host.as_int,
    __len__=host.length, __iter__=host.iterate, __contains__=host.contains,
    __repr__=printing.describe, __format__=printing.formatted,
    __getstate__=host.get_state, __setstate__=host.set_state, __deepcopy__=host.deep_copy,
    __copy__=host.shallow_copy,
)  # fmt: skip
