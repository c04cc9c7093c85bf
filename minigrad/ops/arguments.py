"""Reading arguments, beyond what the core needs."""

from typing import Any

from .. import narrow_dtypes
from ..core import Array, Shape, Tensor, dtypes, integers, tensors

_ONE_FLOAT = {dtypes.float32}, {dtypes.float64}, {narrow_dtypes.float16}, {narrow_dtypes.bfloat16}


def floats(name: str, *xs: Tensor | None) -> None:
    """Raise unless the tensors are of one floating type. None stands for one left out."""
    types = {x._array.dtype if isinstance(x, Tensor) else None for x in xs if x is not None}
    if types not in _ONE_FLOAT:
        given = [x for x in xs if x is not None]
        tensors(name, *given or xs)
        found = ", ".join(x.dtype.name for x in given)
        raise RuntimeError(f"{name}: expected one floating dtype, got {found}")


def pair(name: str, given: Any, least: int = 1) -> Shape:
    """(down, across), from one number or two."""
    found = integers(name, given)
    if len(found) not in (1, 2) or min(found) < least:
        raise RuntimeError(f"{name} must be one or two integers of at least {least}, got {given}")
    return found[0], found[-1]


def known_bounds(x: Array | float) -> tuple[int, ...] | None:
    """The lowest and highest integers that may be in `x`, if the device knows without looking."""
    if not isinstance(x, Array):
        return (int(x),)
    path = x.device.fast_path("bounds", x)
    return path and path.forward(x)


def named(name: str, doc: str, function: Any) -> Any:
    """A function that was made in a loop, with the name that it is to have."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    function.__code__ = function.__code__.replace(co_name=name)  # for tracebacks and traces
    return function
