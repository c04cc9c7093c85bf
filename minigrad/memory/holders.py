"""Who holds a block? Nothing keeps a record, so a report looks through Python's objects."""

import gc
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from inspect import CO_OPTIMIZED
from typing import Any, NamedTuple

from ..caller import frames
from ..core import Saved, Storage, Tensor
from ..core.allocator import Block
from ..core.graph import Operation
from .sizes import in_units

SHOWN = 5  # holders in an error message

# For each class whose objects keep parameters, a function that lists them, each with a name.
# Modules and optimizers enter themselves here.
OWNERS: dict[type, Callable[[Any], Iterable[tuple[str, Tensor]]]] = {}


class Holder(NamedTuple):
    role: str  # "parameter", "gradient", "activation" or "data"
    name: str


def holders() -> dict[Storage, Holder]:
    """For each storage, the best reason for which it is alive. Later reasons are better."""
    names = _variables()
    kinds = _with_subclasses(Tensor, Operation, *OWNERS)
    objects = [x for x in gc.get_objects() if type(x) in kinds]
    found = {}
    for node in objects:
        if isinstance(node, Operation):
            for array in saved_arrays(node).values():
                found[array.storage] = Holder("activation", f"{node.name}, for backward")
    tensors = [x for x in objects if isinstance(x, Tensor) and "_array" in vars(x)]
    bases = {id(x._view.base) for x in tensors if x._view}  # a view keeps its base alive
    tensors.sort(key=lambda x: (id(x) in names, id(x) not in bases, x._array.size))
    for x in tensors:
        found[x._array.storage] = _as_holder(x, names.get(id(x), "a tensor"))
    for kind, parameters_of in OWNERS.items():
        for owner in objects:
            if isinstance(owner, kind):
                for name, x in parameters_of(owner):
                    found[x._array.storage] = Holder("parameter", name)
    for x in tensors:
        if x._grad is not None:
            found[x._grad._array.storage] = Holder("gradient", "a `.grad`")
    return found


def saved_arrays(node: Any) -> dict[str, Any]:
    """The arrays that a node holds now, by name."""
    found = {}
    for name, value in getattr(node, "saved", {}).items():
        if isinstance(value, Saved) and value.array is not None:
            found[name] = value.array
    return found


def largest_holders(live: Sequence[tuple[Any, Block]]) -> str:
    known = holders()
    lines = ["Largest holders:"]
    for owner, block in sorted(live, key=lambda pair: -pair[1].size)[:SHOWN]:
        line = f"  {in_units(block.size):>10}  {owner}"
        if owner in known:
            line += f" {known[owner].role}, held by {known[owner].name}"
        lines.append(line)
    return "\n".join(lines)


def _with_subclasses(*classes: type) -> set[type]:
    found = set(classes)
    for each in classes:
        found |= _with_subclasses(*each.__subclasses__())
    return found


def _variables() -> dict[int, str]:
    """By id, what the user's variables hold: directly, or in a list or dict."""
    names: dict[int, str] = {}
    for frame, _ in traceback.walk_stack(frames()[-1]):
        variables = frame.f_locals
        for name, x in [*variables.items()]:
            items = x.values() if type(x) is dict else x
            if type(x) in (dict, list, tuple):
                names |= {id(t): f"an item of `{name}`" for t in items if isinstance(t, Tensor)}
            names[id(x)] = f"`{name}`"
        if type(variables) is dict and frame.f_code.co_flags & CO_OPTIMIZED and not sys.gettrace():
            variables.clear()  # it is a copy that the frame keeps, and would keep tensors alive
    return names


def _as_holder(x: Tensor, name: str) -> Holder:
    whole = x._array.storage.layout.size
    if x._array.size < whole:
        name += f", a view of {x._array.size:,} of its {whole:,} elements"
    if x._node is not None and x._node.edges:
        return Holder("activation", f"{name}, with its graph")
    if x._node is not None or type(x) is not Tensor:  # a Parameter, frozen or not
        return Holder("parameter", name)
    return Holder("data", name)
