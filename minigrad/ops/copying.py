"""Copies: to fresh memory, to another dtype, to another device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..backend import dtypes, get_device
from ..backend.array import Array
from ..backend.device import Device
from ..variable import Variable
from .op import Primitive

if TYPE_CHECKING:
    from ..tensor import Tensor

_copy = Primitive("copy", Array.copy, x=lambda g: g)  # the node converts the gradient back
_move = Primitive(
    "move",
    lambda x, dtype, target, home: Array.of(x.numpy(), target, dtype),
    x=lambda g, home: g.to(*home),
)


def clone(x: Tensor) -> Tensor:
    """A dense copy, which stays in the graph."""
    return _copy(x)


def contiguous(x: Tensor) -> Tensor:
    """`x` itself if its elements are in row-major order in memory, else a copy."""
    return x if x._array.is_dense else _copy(x)


def to(
    x: Tensor, *targets: Any, dtype: Any = None, device: Any = None, non_blocking: bool = False
) -> Tensor:
    """`x` with another dtype, on another device, or like another tensor. Copies only if needed."""
    for target in targets:
        if isinstance(target, Variable):
            dtype, device = target._array.dtype, target._array.device
        elif isinstance(target, (str, Device)):
            device = target
        elif target is not None:
            dtype = target
    dtype = x.dtype if dtype is None else dtypes.checked(dtype)
    if device is not None and get_device(device) is not x.device:
        return _move(x, dtype=dtype, target=get_device(device), home=(x.device, x.dtype))
    return x if dtype is x.dtype else _copy(x, dtype=dtype)


def constant(data: np.ndarray, like: Tensor) -> Tensor:
    """Host data as a tensor on the device of `like`."""
    return like._wrap(Array.of(data, like.device, dtypes.from_numpy(data.dtype)))


def positions(x: Tensor, dim: int) -> Tensor:
    """0, 1, 2, ... along one dimension of `x`, in a shape that broadcasts against it."""
    n, later = x.shape[dim], x.ndim - 1 - dim % x.ndim
    return constant(np.arange(n).reshape(n, *[1] * later), x)
