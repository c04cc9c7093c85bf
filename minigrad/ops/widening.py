"""Load wide, compute, store narrow: the rule of narrow_dtypes.py, for a whole function.

A composite that stored each step in 16 bits would round at every one, and might overflow on the way
to a result that fits: the norm of [300, 400] is 500, but float16 cannot hold 300 squared.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from ..core import Tensor
from ..narrow_dtypes import Half
from .arguments import named

F = TypeVar("F", bound=Callable[..., Any])


def _widened(x: Any) -> Any:
    return x._cast(x.dtype.wide) if isinstance(x, Tensor) else x


def computed_wide(function: Callable[..., Any], *args: Any, **settings: Any) -> Any:
    """Call `function` with wide copies of the tensors. Its results get the dtype of the first."""
    given = [x for x in (*args, *settings.values()) if isinstance(x, Tensor)]
    dtype = given[0].dtype

    def narrowed(y: Tensor) -> Tensor:
        return y._cast(dtype) if y.dtype is dtype.wide else y

    settings = {name: _widened(x) for name, x in settings.items()}
    result = function(*map(_widened, args), **settings)
    if isinstance(result, tuple):
        return tuple(map(narrowed, result))
    return narrowed(result)


def _is_all_half(arguments: tuple[Any, ...]) -> bool:
    """Whether the first tensor has 16-bit floats, and every other one of floats has the same."""
    types = [x.dtype for x in arguments if isinstance(x, Tensor)]
    if not types or not isinstance(types[0], Half):
        return False
    return all(each is types[0] for each in types if each.is_floating_point)


def rounded_once(function: F) -> F:
    """Decorate a composite, so that it is `computed_wide` for float16 and bfloat16."""

    @functools.wraps(function)
    def call(*args: Any, **settings: Any) -> Any:
        is_wide = args and isinstance(args[0], Tensor) and args[0].dtype.itemsize > 2
        if is_wide or not _is_all_half((*args, *settings.values())):
            return function(*args, **settings)
        return computed_wide(function, *args, **settings)

    return named(function.__name__, function.__doc__ or "", call)
