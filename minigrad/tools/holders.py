"""Who holds a block? Nothing keeps a record, so a report looks through Python's objects."""

import gc
import sys
import traceback
from inspect import CO_OPTIMIZED
from typing import NamedTuple

from ..caller import frames
from ..core import Array, Operation, Storage, Tensor
from ..core.pool import Pool
from ..nn import Module, Parameter
from ..optim import Optimizer


class Holder(NamedTuple):
    role: str  # "parameter", "gradient", "activation" or "data"
    name: str


def _family(*classes: type) -> set[type]:
    return set(classes).union(*(_family(*each.__subclasses__()) for each in classes))


def _named() -> dict[int, str]:
    """By id, what the user's variables hold: directly, or in a list or dict."""
    names: dict[int, str] = {}
    for frame, _ in traceback.walk_stack(frames()[-1]):
        variables = frame.f_locals
        for name, x in [*variables.items()]:
            items = x.values() if type(x) is dict else x if type(x) in (list, tuple) else ()
            names |= {id(t): f"an item of `{name}`" for t in items if isinstance(t, Tensor)}
            names[id(x)] = f"`{name}`"
        if type(variables) is dict and frame.f_code.co_flags & CO_OPTIMIZED and not sys.gettrace():
            variables.clear()  # it is a copy that the frame keeps, and would keep tensors alive
    return names


def _as_holder(x: Tensor, name: str) -> Holder:
    if x._array.size < x._array.storage.size:
        name += f", a view of {x._array.size:,} of its {x._array.storage.size:,} elements"
    if x._node is not None and x._node.edges:
        return Holder("activation", f"{name}, with its graph")
    return Holder("parameter" if x._node or isinstance(x, Parameter) else "data", name)


def holders() -> dict[Storage, Holder]:
    """For each storage, the best reason for which it is alive. Later reasons are better."""
    kinds, names = _family(Tensor, Operation, Module, Optimizer), _named()
    objects = [x for x in gc.get_objects() if type(x) in kinds]
    tensors = [x for x in objects if isinstance(x, Tensor) and "_array" in vars(x)]
    bases = {id(x._view.base) for x in tensors if x._view}  # a view keeps its base alive
    tensors.sort(key=lambda x: (id(x) in names, id(x) not in bases, x._array.size))
    found = {x._array.storage: _as_holder(x, names.get(id(x), "a tensor")) for x in tensors}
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


def in_units(size: float) -> str:
    """A number of bytes, for people."""
    for power, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 2**power:
            return f"{size / 2**power:.1f} {unit}"
    return f"{size} B"


def _excuse(pool: Pool, size: int) -> str:
    known = {x: f" {role}, held by {name}" for x, (role, name) in holders().items()}
    largest = sorted(((x, n) for x, (n, _, _) in pool.live()), key=lambda pair: -pair[1])[:5]
    limit = "the device refused" if pool.limit is None else f"limit {in_units(pool.limit)}"
    return (
        f"out of memory: asked for {in_units(size)} with {in_units(pool._allocated)} "
        f"allocated and {in_units(pool.reserved)} reserved ({limit}). Largest holders:"
    ) + "".join(f"\n  {in_units(n):>10}  {x}{known.get(x, '')}" for x, n in largest)


Pool.excuse = _excuse  # type: ignore[assignment]
