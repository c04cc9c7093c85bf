"""`minigrad.exp(x)` is `x.exp()`: the methods of Tensor, as functions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .core.arguments import tensors
from .core.tensor import Tensor
from .methods import FUNCTIONS
from .ops.joining import cat, stack  # noqa: F401
from .ops.pointwise import pow, where  # noqa: F401  (these two also take a number first)

__all__ = sorted({"cat", "pow", "stack", "where", *FUNCTIONS})


def _as_function(name: str) -> Callable[..., Any]:
    method = getattr(Tensor, name)

    @functools.wraps(method)
    def function(input: Tensor, *args: Any, **named: Any) -> Any:
        tensors(name, input)
        return method(input, *args, **named)

    return function


globals().update({name: _as_function(name) for name in FUNCTIONS if name not in globals()})
