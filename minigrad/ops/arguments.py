"""Reading the arguments that many operations share: tensors, dims and sizes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

from ..backend.layout import Shape
from ..variable import Variable

Function = TypeVar("Function", bound=Callable[..., Any])


def tensors(name: str, *xs: Any) -> None:
    for x in xs:
        if not isinstance(x, Variable):
            raise TypeError(f"{name}: expected a Tensor, got {type(x).__name__}")


def floats(name: str, *xs: Any) -> None:
    """Raise unless the tensors are of one floating type. None stands for one left out."""
    given = [x for x in xs if x is not None]
    tensors(name, *given)
    if not given[0].dtype.is_floating_point or any(x.dtype is not given[0].dtype for x in given):
        found = ", ".join(x.dtype.name for x in given)
        raise RuntimeError(f"{name}: expected one floating dtype, got {found}")


def integer(name: str, n: Any) -> int:
    try:
        return operator.index(n)
    except TypeError:
        raise TypeError(f"{name}: expected an integer, got {n!r}") from None


def integers(name: str, given: Any) -> Shape:
    """(2, 3) from f(2, 3), f((2, 3)) or f([2, 3])."""
    if not isinstance(given, (tuple, list)):
        given = (given,)
    if len(given) == 1 and isinstance(given[0], (tuple, list)):
        given = given[0]
    return tuple([n if type(n) is int else integer(name, n) for n in given])


def dim_of(name: str, dim: Any, ndim: int) -> int:
    """A dimension, counted from the front. A 0-d tensor answers to 0 and -1."""
    dim, count = integer(name, dim), max(ndim, 1)
    if not -count <= dim < count:
        raise IndexError(f"{name}: dim {dim} is out of range for {ndim} dimensions")
    return dim % count


def dims_of(name: str, dims: Any, ndim: int) -> Shape:
    """One dimension or several, in ascending order. None and () mean all."""
    found = sorted(dim_of(name, d, ndim) for d in integers(name, () if dims is None else dims))
    if len(set(found)) < len(found):
        raise RuntimeError(f"{name}: dims {dims} name a dimension twice")
    return tuple(found if found and ndim else range(ndim))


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
