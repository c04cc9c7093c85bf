"""Who holds a block? Nothing keeps a record, so a report looks through Python's objects."""

import gc
import sys
import traceback
from inspect import CO_OPTIMIZED
from typing import Any, NamedTuple

from ..caller import frames
from ..core import Array, Operation, Storage, Tensor
from ..core.pool import Pool
from ..nn import Module, Parameter
from ..optim import Optimizer


class Holder(NamedTuple):
    role: str  # "parameter", "gradient", "activation" or "data"
    name: str


def _named() -> dict[int, str]:
    """By id, what the user's variables hold: directly, or in a list or dict."""
    names: dict[int, str] = {}
    for frame, _ in traceback.walk_stack(frames()[-1]):
        variables = frame.f_locals
        for name, x in [*variables.items()]:
            items = x.values() if type(x) is dict else x if type(x) in (list, tuple) else ()
            names |= {
                id(item): f"an item of `{name}`" for item in items if isinstance(item, Tensor)
            }
            names[id(x)] = f"`{name}`"
        if type(variables) is dict and frame.f_code.co_flags & CO_OPTIMIZED and not sys.gettrace():
            variables.clear()  # it is a copy that the frame keeps, and would keep tensors alive
    return names


def holders() -> dict[Storage, Holder]:
    """For each storage, the best reason for which it is alive."""
    objects = [
        x for x in gc.get_objects() if issubclass(type(x), (Tensor, Operation, Module, Optimizer))
    ]
    tensors = [x for x in objects if isinstance(x, Tensor) and "_array" in vars(x)]
    found, names = {}, _named()
    bases = {id(x._view.base) for x in tensors if x._view} - set(names)  # which their views hold
    for x in sorted(
        (x for x in tensors if id(x) not in bases), key=lambda x: (id(x) in names, x._array.size)
    ):
        array, name = x._array, names.get(id(x), "a tensor")
        if array.size < array.storage.size:
            name += f", a view of {array.size:,} of its {array.storage.size:,} elements"
        is_weight = isinstance(x, Parameter) or (x._node is not None and not x._node.edges)
        role = "parameter" if is_weight else "activation" if x._node else "data"
        found[array.storage] = Holder(
            role, name + (", with its graph" if role == "activation" else "")
        )
    for x in objects:
        if isinstance(x, Operation):
            for array in (getattr(x, "saved", None) or {}).values():
                if type(array) is Array:
                    found.setdefault(array.storage, Holder("activation", f"{x.name}, for backward"))
        elif isinstance(x, Module):
            for name, each in x._own(Tensor).items():
                if isinstance(each, Parameter) or name in x._buffers:
                    found[each._array.storage] = Holder("parameter", f"{type(x).__name__}.{name}")
        elif isinstance(x, Optimizer):
            states = [s.values() for s in getattr(x, "state", {}).values() if isinstance(s, dict)]
            for each in (t for state in states for t in state if type(t) is Tensor):
                found[each._array.storage] = Holder("parameter", "optimizer state")
    grads = [x._grad._array.storage for x in tensors if x._grad is not None]
    return found | dict.fromkeys(grads, Holder("gradient", "a `.grad`"))


def _describe(owners: list[Any]) -> list[Any]:
    known = holders()
    return [
        f"{x} {known[x].role}, held by {known[x].name}" if x in known else f"{x}" for x in owners
    ]


Pool.describe = _describe
