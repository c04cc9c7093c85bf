"""Reading the arguments that many operations share: numbers, dims and sizes."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from .layout import Shape

Function = TypeVar("Function", bound=Callable[..., Any])


def as_number(name: str, x: Any) -> float:
    """A Python or NumPy scalar as a Python bool, int or float."""
    if isinstance(x, (np.generic, np.ndarray)) and x.ndim == 0:
        x = x.item()
    for kind in bool, int, float:
        if isinstance(x, kind):
            return kind(x)
    raise TypeError(
        f"{name}: expected a Tensor or a number, got {type(x).__name__}. "
        "minigrad.tensor() makes a Tensor of a list or an array"
    )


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
    return tuple([integer(name, n) for n in given])


def dim_of(name: str, dim: Any, ndim: int) -> int:
    """A dimension, counted from the front. A 0-d tensor answers to 0 and -1."""
    dim = integer(name, dim)
    count = ndim or 1
    if not -count <= dim < count:
        raise IndexError(f"{name}: dim {dim} is out of range for {ndim} dimensions")
    return dim % count


def dims_of(name: str, dims: Any, ndim: int) -> Shape:
    """One dimension or several, in ascending order. None and () mean all."""
    found = []
    if dims is not None:
        found = [dim_of(name, d, ndim) for d in integers(name, dims)]
    if len(set(found)) < len(found):
        raise RuntimeError(f"{name}: dims {dims} name a dimension twice")
    if found and ndim:
        return tuple(sorted(found))
    return tuple(range(ndim))


def numpy_names(function: Function) -> Function:
    """Accept `axis` and `keepdims` for `dim` and `keepdim`, as PyTorch does."""

    @functools.wraps(function)
    def call(*args: Any, **named: Any) -> Any:
        for theirs, ours in ("axis", "dim"), ("keepdims", "keepdim"):
            if theirs in named and ours not in named:
                named[ours] = named.pop(theirs)
        return function(*args, **named)

    return call  # type: ignore[return-value]
