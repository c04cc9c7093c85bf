"""A tensor as a Python object: its numbers on the host, iterating, copying and pickling."""

import copy
import dis
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import sharing
from ..caller import frames, warn
from ..core import Tensor, from_array, mode, tell
from ..core.layout import row_major
from ..narrow_dtypes import bfloat16
from .creation import tensor


def _warn_lost(who: str, cure: str) -> None:
    lost = "only the values of this tensor, which requires grad, so no gradient will flow through"
    advice = f"Use the tensor's own methods, such as x.exp(); or if none is meant, pass {cure}"
    warn(f"{who} is given {lost} its result. {advice}")


def tolist(x: Tensor) -> Any:
    """The elements as nested lists of Python numbers."""
    return x._download().tolist()


def as_array(x: Tensor, dtype: Any = None, copy: Any = None) -> np.ndarray:
    if mode.grad_enabled and x.requires_grad:
        raise RuntimeError(
            "NumPy cannot take a tensor that requires grad: no gradient would flow through its "
            "result. Use the tensor's own methods, such as x.exp(), or pass x.detach()"
        )
    values = x._download() if copy or x.dtype is bfloat16 else x.numpy()
    return np.asarray(values, dtype)


def shared_with_numpy(x: Tensor, force: bool) -> np.ndarray:
    """What `numpy()` gives under minigrad.torch."""
    if mode.grad_enabled and x.requires_grad and not force:
        raise RuntimeError(
            "Can't call numpy() on a tensor that requires grad, as no gradient would flow through "
            "the array. Use tensor.detach().numpy() instead"
        )
    if x.dtype is bfloat16:
        raise TypeError("numpy: NumPy has no bfloat16. Use tensor.float().numpy() instead")
    tell("escaped", x._array, "host")
    return sharing.as_ndarray(x._array)


def as_float(x: Tensor) -> float:
    if mode.grad_enabled and x.requires_grad:
        # math.exp(x) comes here, but so do float(x) and "%f" % x, which mean to read the number.
        user = frames()[-1]
        is_call = "CALL" in dis.opname[user.f_code.co_code[user.f_lasti]]
        if is_call and "float" not in user.f_code.co_names:
            _warn_lost("A Python function", "x.item()")
    return float(x.item())


def as_int(x: Tensor) -> int:
    return int(x.item())


def as_bool(x: Tensor) -> bool:
    if x._array.size != 1:
        raise RuntimeError(f"bool: shape {x.shape} is ambiguous; use any() or all()")
    return bool(x.item())


def as_index(x: Tensor) -> int:
    if x._array.dtype.is_floating_point or x._array.size != 1:
        raise TypeError(f"a tensor of {x._array} is not an index")
    return int(x.item())


def length(x: Tensor) -> int:
    if not x.ndim:
        raise TypeError("a 0-d tensor has no length and cannot be iterated over")
    return x.shape[0]


def iterate(x: Tensor) -> Iterator[Tensor]:
    return iter(x.unbind() if len(x) else ())


def contains(x: Tensor, value: Any) -> bool:
    return bool(x.eq(value).any())


# Storages, for the copies and files in which views go on sharing memory.


def storage_of(x: Tensor) -> tuple[object, Tensor, int]:
    """The storage of `x`, all of it as a flat tensor, and the offset of `x` in that."""
    array = x._array if x.numel() else x._array.new()  # an empty view needs none of its base
    storage = array.storage
    offset = array.offset - storage.start
    return storage, from_array(array.view((storage.layout.size,), (1,), -offset)), offset


def view_of(flat: Tensor, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
    """The reverse of `storage_of`. The caller sees to it that the view lies within `flat`."""
    row_major(tuple(shape))  # refuses more elements than a kernel can count
    # The stride of a dimension of size 1 leads nowhere, so a file may say anything for it.
    steps = tuple(min(stride, flat.numel()) for stride in strides)
    return from_array(flat._array.view(tuple(shape), steps, offset))


# Copies and pickles are leaves. They keep the class, requires_grad and the user's attributes.


def attributes(x: Tensor) -> dict[str, Any]:
    """What the user has attached to `x`."""
    return {name: value for name, value in vars(x).items() if name not in Tensor.__annotations__}


def add_attributes(x: Tensor, attached: dict[str, Any]) -> None:
    if ours := [name for name in attached if name in Tensor.__annotations__]:
        raise RuntimeError(f"{ours[0]} cannot be the name of an attribute of a tensor")
    vars(x).update(attached)


def new_leaf(kind: Any, data: Tensor, requires_grad: bool, attached: dict[str, Any]) -> Any:
    """A tensor of the class `kind` that shares memory with `data`."""
    leaf = object.__new__(kind)
    leaf._array = data._array
    leaf.requires_grad = requires_grad
    add_attributes(leaf, attached)
    return leaf


def shallow_copy(x: Tensor) -> Tensor:
    return new_leaf(type(x), x.detach(), x.requires_grad, attributes(x))


def deep_copy(x: Tensor, memo: dict[int, Any]) -> Tensor:
    """As in PyTorch, it has a copy of the gradient, and views that are copied together stay so."""
    if not x.is_leaf:
        raise RuntimeError("deepcopy: a copy would be cut off from the graph; use clone()")
    storage, flat, offset = storage_of(x)
    if id(storage) not in memo:
        memo[id(storage)] = storage, flat.clone()  # kept alive, so that its id is not reused
    data = view_of(memo[id(storage)][1], offset, x.shape, x.stride())
    twin = deep_copy_onto(data, x, memo)
    twin.grad = copy.deepcopy(x.grad, memo)
    return twin


def deep_copy_onto(data: Tensor, x: Tensor, memo: dict[int, Any]) -> Any:
    """A copy of `x` that has the memory of `data`, and no gradient."""
    twin = memo[id(x)] = new_leaf(type(x), data, x.requires_grad, {})
    add_attributes(twin, copy.deepcopy(attributes(x), memo))
    return twin


def get_state(x: Tensor) -> dict[str, Any]:
    return {
        "values": x._download(),
        "dtype": x.dtype,
        "device": str(x.device),
        "requires_grad": x.requires_grad,
        "attributes": attributes(x),
    }


def set_state(x: Tensor, state: dict[str, Any]) -> None:
    x._array = tensor(state["values"], dtype=state.get("dtype"), device=state["device"])._array
    x.requires_grad = state["requires_grad"]
    x._grad = state.get("grad")  # pickles of release 0.1.0 have one
    add_attributes(x, state["attributes"])
