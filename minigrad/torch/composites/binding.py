"""The composites as methods of Tensor, their forms in place, and PyTorch's second names.

`FUNCTIONS` is what `torch` gains: by name, each of these as a function.
"""

from collections.abc import Callable
from typing import Any

from ... import functions
from ...core import Tensor, tensors
from ...core.arguments import numpy_names
from ...ops import creation, shapes
from ...ops.arguments import named
from ...ops.limits import result_type
from ...tools import tracing
from ..habits import add_members
from ..storages import resize_
from . import arithmetic, arranging, products, summaries

SECOND_NAMES = {
    "absolute": "abs", "arccos": "acos", "arccosh": "acosh", "arcsin": "asin", "arcsinh": "asinh",
    "arctan": "atan", "arctan2": "atan2", "arctanh": "atanh", "divide": "div", "fix": "trunc",
    "ger": "outer", "greater": "gt", "greater_equal": "ge", "less": "lt", "less_equal": "le",
    "moveaxis": "movedim", "multiply": "mul", "negative": "neg", "not_equal": "ne",
    "split_with_sizes": "split", "subtract": "sub", "swapdims": "transpose", "true_divide": "div",
    "vdot": "dot",
}  # fmt: skip
IN_PLACE = """addbmm addmm addmv addr baddbmm bitwise_not clamp_max clamp_min clip cumprod cumsum
    fmod frac index_copy index_fill index_put logical_and logical_not logical_or logical_xor logit
    masked_scatter nan_to_num reciprocal renorm scatter_reduce tril triu"""
NUMBER_FIRST = "add div floor_divide mul remainder sub"  # as in torch.mul(2, x)


def _in_place(name: str) -> Callable[..., Tensor]:
    def write(x: Tensor, *args: Any, **named: Any) -> Tensor:
        result = getattr(x.clone(), name)(*args, **named)  # backward may need the old values
        if result.shape != x.shape or result.dtype.kind > x.dtype.kind:
            raise RuntimeError(f"{name}_: a result of {result._array} does not fit {x._array}")
        return x.copy_(result)

    return named(f"{name}_", f"`{name}`, in place.", write)


def _checked(function: Callable[..., Any]) -> Callable[..., Any]:
    """A method as a function, whose first argument could be anything."""

    def call(input: Tensor, *args: Any, **named: Any) -> Any:
        tensors(function.__name__, input)
        return function(input, *args, **named)

    return named(function.__name__, function.__doc__ or "", call)


def _number_first(name: str) -> Callable[..., Tensor]:
    def call(input: Any, other: Any, *older: Any, out: Any = None, **named: Any) -> Tensor:
        if not isinstance(input, Tensor):
            device = getattr(other, "device", None)
            input = creation.full((), input, dtype=result_type(input, other), device=device)
        result = getattr(Tensor, name)(input, other, *older, **named)
        return result if out is None else _written(out, result)

    return named(name, getattr(Tensor, name).__doc__, call)


def _with_out(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def call(*args: Any, out: Tensor | None = None, **named: Any) -> Tensor:
        result = function(*args, **named)
        return result if out is None else _written(out, result)

    return named(function.__name__, function.__doc__ or "", call)


def _written(out: Tensor, result: Tensor) -> Tensor:
    if result.dtype.kind > out.dtype.kind:
        raise RuntimeError(f"out: a {result.dtype.name} result does not fit in {out.dtype.name}")
    return resize_(out, result.shape).copy_(result)


def _clone(input: Tensor, *, memory_format: None = None) -> Tensor:
    return functions.clone(input)


def _trace(input: Tensor | None = None) -> Any:
    """The sum of a matrix's diagonal. With no argument, it is still `minigrad.trace()`."""
    return tracing.trace() if input is None else _checked(products.trace)(input)


FUNCTIONS: dict[str, Any] = {"clone": _clone, "range": arranging.inclusive_range}
for _module in arithmetic, arranging, products, summaries:
    for _method in map(numpy_names, _module.METHODS):
        add_members(Tensor, **{_method.__name__: _method})
        FUNCTIONS[_method.__name__] = _checked(_method)
    FUNCTIONS |= {each.__name__: numpy_names(each) for each in _module.FUNCTIONS}

FUNCTIONS["xlogy"] = arithmetic.xlogy  # its first argument may be a number
FUNCTIONS |= {name: _number_first(name) for name in NUMBER_FIRST.split()}
add_members(Tensor, **{f"{name}_": _in_place(name) for name in IN_PLACE.split()})
add_members(
    Tensor,
    t_=lambda x: shapes._become(x, x.t()),
    transpose_=lambda x, dim0, dim1: shapes._become(x, x.transpose(dim0, dim1)),
)

for _second, _first in SECOND_NAMES.items():
    FUNCTIONS[_second] = FUNCTIONS.get(_first) or getattr(functions, _first)
    add_members(Tensor, **{_second: getattr(Tensor, _first)})
    if hasattr(Tensor, f"{_first}_"):
        add_members(Tensor, **{f"{_second}_": getattr(Tensor, f"{_first}_")})

for _name in "abs_ clamp_ detach exp_ fill_ is_complex sigmoid_ sqrt_ tanh_ zero_".split():  # noqa: SIM905
    FUNCTIONS[_name] = _checked(getattr(Tensor, _name))
FUNCTIONS |= {"concat": functions.cat, "concatenate": functions.cat}
FUNCTIONS |= {"matmul": _with_out(functions.matmul), "trace": _trace}
FUNCTIONS |= {"row_stack": functions.vstack, "trapz": FUNCTIONS["trapezoid"]}
