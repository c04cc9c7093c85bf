"""`minigrad.exp(x)` is `x.exp()`: the methods of Tensor, as functions."""

import functools
from collections.abc import Callable
from typing import Any

from .core import Tensor, tensors
from .methods import FUNCTIONS
from .ops.einsum import einsum
from .ops.joining import cat, column_stack, hstack, stack, vstack
from .ops.limits import finfo, iinfo, promote_types, result_type
from .ops.pointwise import pow, where
from .ops.printing import set_printoptions
from .ops.scattering import meshgrid

__all__ = [
    "cat", "column_stack", "einsum", "finfo", "hstack", "iinfo", "meshgrid", "pow",
    "promote_types", "result_type", "set_printoptions", "stack", "vstack", "where",
]  # fmt: skip


def _as_function(name: str) -> Callable[..., Any]:
    @functools.wraps(getattr(Tensor, name))
    def function(input: Tensor, *args: Any, **named: Any) -> Any:
        tensors(name, input)
        return getattr(Tensor, name)(input, *args, **named)

    return function


globals().update({name: _as_function(name) for name in FUNCTIONS if name not in __all__})
__all__ = sorted({*__all__, *FUNCTIONS})
