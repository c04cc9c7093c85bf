"""Reading the arguments that many operations share: tensors, numbers, dims and sizes."""

import operator
from typing import Any

import numpy as np

from .layout import Shape
from .tensor import Tensor


def tensors(name: str, *xs: object) -> None:
    for x in xs:
        if not isinstance(x, Tensor):
            raise TypeError(f"{name}: expected a Tensor, got {type(x).__name__}")


def as_number(name: str, x: Any) -> float:
    """A Python or NumPy scalar as a Python bool, int or float."""
    if type(x) in (float, int, bool):
        return x
    if isinstance(x, (np.generic, np.ndarray)) and x.ndim == 0 and x.dtype.kind in "biuf":
        return as_number(name, float(x) if x.dtype.kind == "f" else x.item())
    if isinstance(x, (float, int)):
        return float(x) if isinstance(x, float) else int(x)
    hint = "; make it one with minigrad.tensor()" if isinstance(x, (list, np.ndarray)) else ""
    raise TypeError(f"{name}: expected a Tensor or a number, got {type(x).__name__}{hint}")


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
    dim, count = dim if type(dim) is int else integer(name, dim), ndim or 1
    if not -count <= dim < count:
        raise IndexError(f"{name}: dim {dim} is out of range for {ndim} dimensions")
    return dim % count


def dims_of(name: str, dims: Any, ndim: int) -> Shape:
    """One dimension or several, in ascending order. None and () mean all."""
    if type(dims) is int and ndim:
        return (dim_of(name, dims, ndim),)
    found = sorted(dim_of(name, d, ndim) for d in integers(name, () if dims is None else dims))
    if len(set(found)) < len(found):
        raise RuntimeError(f"{name}: dims {dims} name a dimension twice")
    return tuple(found if found and ndim else range(ndim))
