"""Every method of Tensor that comes from outside the core is bound here. None replaces another.

Editors and mypy learn of them from core/bound.pyi, which `make reference` writes from these.
"""

import inspect
from types import ModuleType
from typing import Any

from . import narrow_dtypes
from .autograd import hooks
from .core import REGISTRY, Elementwise, Tensor, dtypes, matmul
from .ops import inplace
from .core import elementwise
from .core.arguments import numpy_names
from .ops import (
    algebra, copying, creation, elementary, host, indexing, joining, pointwise, printing, recompute,
    reductions, sampling, scattering, shapes, softmax, sorting, statistics,
)  # fmt: skip
from .ops.arguments import named

# minigrad.f(x) is x.f().
FUNCTIONS = ["clone", "matmul", "mean", "permute", "reshape", "sum", "transpose"]


def bind(**methods: Any) -> None:
    for name, method in methods.items():
        assert name not in vars(Tensor), f"Tensor.{name} is there already"
        setattr(Tensor, name, method)


def _take(module: ModuleType, functions: str = "", methods: str = "") -> None:
    """Bind the module's functions of these names. The `methods` are not made functions too."""
    for name in functions.split() + methods.split():
        method = getattr(module, name)
        if "dim" in inspect.signature(method).parameters:
            method = numpy_names(method)
        bind(**{name: method})
    FUNCTIONS.extend(functions.split())


def _forms(op: Elementwise) -> dict[str, Any]:
    """x.op(), x.op_() in place, and with two inputs also the form with `x` on the right."""
    if len(op.inputs) == 1:
        return {
            "": lambda x: op(x),
            "i": lambda x: inplace.apply(op, x, x),
        }
    return {
        "": lambda x, other: op(x, other),
        "i": lambda x, other: inplace.apply(op, x, x, other),
        "r": lambda x, other: op(other, x),
    }


def _bind_operator(name: str, op: Elementwise) -> None:
    """With the `name` "mod", these are x % y, y % x and x %= y."""
    for prefix, form in _forms(op).items():
        bind(**{f"__{prefix}{name}__": form})


def _bind_elementwise(op: Elementwise) -> None:
    """The methods that have not been written by hand."""
    forms = _forms(op)
    if op.name not in vars(Tensor):
        bind(**{op.name: named(op.name, f"`{op.name}`, element by element.", forms[""])})
    if f"{op.name}_" not in vars(Tensor):
        bind(**{f"{op.name}_": named(f"{op.name}_", f"`{op.name}`, in place.", forms["i"])})
    FUNCTIONS.append(op.name)


_take(algebra, "bmm cdist diag diagonal dot mm mv outer")
_take(copying, methods="contiguous copy_ cpu fill_ to type_as zero_")
_take(creation, methods="new_empty new_full new_ones new_tensor new_zeros")
_take(hooks, methods="detach_ requires_grad_ retain_grad")
_take(hooks, methods="register_hook register_post_accumulate_grad_hook")
_take(host, methods="tolist")
_take(indexing, "flip gather tril triu")
_take(joining, "chunk roll split unbind", methods="unfold")
_take(pointwise, "add allclose clamp div equal isclose isfinite isinf isnan lerp masked_fill")
_take(pointwise, "logical_and logical_not logical_or logical_xor nan_to_num reciprocal round sub")
_take(pointwise, methods="add_ addcdiv_ addcmul_ clamp_ div_ lerp_ masked_fill_ pow pow_ sub_")
_take(recompute, methods="relu_")
_take(reductions, "all amax amin any argmax argmin max min")
_take(sampling, "bernoulli multinomial", methods="bernoulli_ exponential_ normal_ random_ uniform_")
_take(scattering, "index_select masked_select repeat_interleave scatter scatter_add tile")
_take(scattering, "index_add", methods="index_add_ repeat scatter_ scatter_add_")
_take(shapes, "flatten is_floating_point movedim narrow numel squeeze t unflatten unsqueeze")
_take(shapes, methods="dim element_size expand_as is_contiguous size squeeze_ stride")
_take(shapes, methods="unsqueeze_ view view_as")
_take(softmax, "log_softmax softmax")
_take(sorting, "argsort bincount median nonzero sort topk unique")
_take(statistics, "count_nonzero cumprod cumsum histogram logsumexp norm prod std var")
FUNCTIONS += ["clip", "relu_", "swapaxes"]

for op in REGISTRY.values():
    if isinstance(op, Elementwise) and op.is_method:
        _bind_elementwise(op)

bind(
    __iadd__=_forms(elementwise.add)["i"],
    __isub__=_forms(elementwise.sub)["i"],
    __imul__=_forms(elementwise.mul)["i"],
    __itruediv__=_forms(elementwise.div)["i"],
)
_bind_operator("floordiv", elementary.floor_divide)
_bind_operator("mod", elementary.remainder)
_bind_operator("and", elementary.bitwise_and)
_bind_operator("or", elementary.bitwise_or)
_bind_operator("xor", elementary.bitwise_xor)

bind(
    T=property(shapes.reverse_dims),
    data=property(Tensor.detach, copying.set_data, doc="`detach()`. Assigning swaps the memory."),
    is_leaf=property(lambda x: x.grad_fn is None, doc="Whether no recorded operation made it."),
    matmul=named("matmul", matmul.matmul.__doc__ or "", lambda x, other: x @ other),
    nbytes=property(shapes.nbytes),
    nelement=shapes.numel,
    clip=pointwise.clamp,
    swapaxes=Tensor.transpose,
    where=pointwise.where_else,
    to_numpy=Tensor._download,  # matplotlib asks for this before it would read element by element
    float=copying.converter(dtypes.float32),
    double=copying.converter(dtypes.float64),
    int=copying.converter(dtypes.int32),
    long=copying.converter(dtypes.int64),
    half=copying.converter(narrow_dtypes.float16),
    bfloat16=copying.converter(narrow_dtypes.bfloat16),
    byte=copying.converter(narrow_dtypes.uint8),
    char=copying.converter(narrow_dtypes.int8),
    short=copying.converter(narrow_dtypes.int16),
    _on_one_device=copying.on_one_device,
    _shared_with_numpy=host.shared_with_numpy,
    bool=copying.converter(dtypes.boolean),
)

bind(
    __getitem__=indexing.getitem, __setitem__=indexing.setitem,
    __eq__=pointwise.is_equal_to, __ne__=pointwise.differs_from,
    __lt__=Tensor.lt, __le__=Tensor.le, __gt__=Tensor.gt, __ge__=Tensor.ge,
    __pow__=pointwise.pow, __ipow__=pointwise.pow_, __rpow__=lambda x, base: pointwise.pow(base, x),
    __rmatmul__=lambda x, other: creation.as_tensor(other, device=x.device) @ x,
    __abs__=Tensor.abs, __invert__=pointwise.invert, __pos__=lambda x: x,
    __array__=host.as_array, __bool__=host.as_bool, __float__=host.as_float,
    __index__=host.as_index, __int__=host.as_int,
    __len__=host.length, __iter__=host.iterate, __contains__=host.contains,
    __repr__=printing.describe, __format__=printing.formatted,
    __getstate__=host.get_state, __setstate__=host.set_state, __deepcopy__=host.deep_copy,
    __copy__=host.shallow_copy,
)  # fmt: skip
