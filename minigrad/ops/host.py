"""A tensor as a Python object: its numbers on the host, iterating, and pickling."""

import copy
import dis
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..caller import frames, warn
from ..core import Tensor, mode
from .creation import tensor


def _warn_lost(who: str, cure: str) -> None:
    lost = "only the values of this tensor, which requires grad, so no gradient will flow through"
    advice = f"Use the tensor's own methods, such as x.exp(); or if none is meant, pass {cure}"
    warn(f"{who} is given {lost} its result. {advice}")


def tolist(x: Tensor) -> Any:
    """The elements as nested lists of Python numbers."""
    return x.numpy().tolist()


def item(x: Tensor) -> Any:
    """The only element, as a Python number."""
    if x._array.size != 1:
        raise RuntimeError(f"item: a tensor of shape {x.shape} is not one number")
    known = None if mode.recorder else x._array.storage.bounds
    return known[0] if known and len(known) == 1 else x.numpy().item()


def as_array(x: Tensor, dtype: Any = None, copy: Any = None) -> np.ndarray:
    if mode.grad_enabled and x.requires_grad:
        _warn_lost("NumPy", "x.detach()")
    return np.asarray(x.numpy(), dtype)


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
    if x.numel() != 1:
        raise RuntimeError(f"bool: shape {x.shape} is ambiguous; use any() or all()")
    return bool(x.item())


def as_index(x: Tensor) -> int:
    if x.is_floating_point() or x.numel() != 1:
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


# Pickling and deepcopy go through the host, and keep the gradient but not the graph.


def get_state(x: Tensor) -> dict[str, Any]:
    extras = {name: value for name, value in vars(x).items() if name not in Tensor.__annotations__}
    state = {"values": x.numpy(), "device": x.device.name, "attributes": extras}
    return state | {"requires_grad": x.requires_grad, "grad": x._grad}


def set_state(x: Tensor, state: dict[str, Any]) -> None:
    x._array = tensor(state["values"], device=state["device"])._array
    x.requires_grad, x._grad = state["requires_grad"], state["grad"]
    vars(x).update(state["attributes"])


def deep_copy(x: Tensor, memo: dict[int, Any]) -> Tensor:
    if not x.is_leaf:
        raise RuntimeError("deepcopy: a copy would be cut off from the graph; use clone()")
    twin = memo[id(x)] = object.__new__(type(x))
    set_state(twin, copy.deepcopy(get_state(x), memo))
    return twin
