"""Reading arguments, beyond what the core needs."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..core import Shape, Tensor, dtypes, integers, tensors

Function = TypeVar("Function", bound=Callable[..., Any])
_ONE_FLOAT = {dtypes.float32}, {dtypes.float64}


def floats(name: str, *xs: Tensor | None) -> None:
    """Raise unless the tensors are of one floating type. None stands for one left out."""
    types = {x._array.dtype if isinstance(x, Tensor) else None for x in xs if x is not None}
    if types not in _ONE_FLOAT:
        given = [x for x in xs if x is not None]
        tensors(name, *given or xs)
        found = ", ".join(x.dtype.name for x in given)
        raise RuntimeError(f"{name}: expected one floating dtype, got {found}")


def numpy_names(function: Function) -> Function:
    """Accept `axis` and `keepdims` for `dim` and `keepdim`, as PyTorch does."""

    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> Any:
        for theirs, ours in (("axis", "dim"), ("keepdims", "keepdim")):
            if theirs in named and ours not in named:
                named[ours] = named.pop(theirs)
        return function(*args, **named)

    return cast(Function, call)


def pair(name: str, given: Any, least: int = 1) -> Shape:
    """(down, across), from one number or two."""
    found = integers(name, given)
    if len(found) not in (1, 2) or min(found) < least:
        raise RuntimeError(f"{name} must be one or two integers of at least {least}, got {given}")
    return found[0], found[-1]
