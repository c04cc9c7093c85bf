"""Who holds a block? Nothing keeps a record, so a report looks through Python's objects."""

import gc
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..core import Saved, Storage, Tensor
from ..core.allocator import Block
from ..core.graph import Operation
from ..variables import as_holder, reachable
from .sizes import in_units

SHOWN = 5  # holders in an error message

# For each class whose objects keep parameters, a function that lists them, each with a name.
# Modules and optimizers enter themselves here.
OWNERS: dict[type, Callable[[Any], Iterable[tuple[str, Tensor]]]] = {}


class Holder(NamedTuple):
    role: str  # "parameter", "gradient", "activation" or "data"
    name: str
    variable: str = ""  # the user's, through which it can be reached


class Variables:
    """What the user's variables keep alive, each with the words for its holder."""

    def __init__(self) -> None:
        found = reachable()
        named = [(as_holder(path), x) for path, x in found if _is_tensor(x)]
        self.tensors = {id(x): name for name, x in named}
        self.nodes: dict[Any, str] = {}  # of the graphs behind those
        for name, x in named:
            stack = [x._node]
            while stack:
                node = stack.pop()
                if node is not None and node not in self.nodes:
                    self.nodes[node] = name
                    stack += node.edges
        self.objects = [*(x for _, x in found), *self.nodes]


def holders(variables: Variables, among: Iterable[Any]) -> dict[Storage, Holder]:
    """For each storage, the best reason for which these objects keep it. Later ones are better."""
    names = variables.tensors
    behind = variables.nodes
    kinds = _with_subclasses(Tensor, Operation, *OWNERS)
    objects = [x for x in among if type(x) in kinds]
    found: dict[Storage, Holder] = {}
    for node in objects:
        if isinstance(node, Operation):
            holder = Holder("activation", f"{node.name}, for backward", behind.get(node, ""))
            found |= {array.storage: holder for array in saved_arrays(node).values()}
    tensors = list(filter(_is_tensor, objects))
    bases = {id(x._view.base) for x in tensors if x._view}  # a view keeps its base alive
    tensors.sort(key=lambda x: (id(x) in names, id(x) not in bases, x._array.size))
    for x in tensors:
        found[x._array.storage] = _as_holder(x, names.get(id(x), ""))
    for kind, parameters_of in OWNERS.items():
        for owner in objects:
            if isinstance(owner, kind):
                for name, x in parameters_of(owner):
                    found[x._array.storage] = Holder("parameter", name, names.get(id(x), ""))
    for x in tensors:
        if x._grad is not None:
            found[x._grad._array.storage] = Holder("gradient", "a `.grad`", names.get(id(x), ""))
    return found


def saved_arrays(node: Any) -> dict[str, Any]:
    """The arrays that a node holds now, by name."""
    found = {}
    for name, value in getattr(node, "saved", {}).items():
        if isinstance(value, Saved) and value.array is not None:
            found[name] = value.array
    return found


def largest_holders(live: Sequence[tuple[Any, Block]]) -> str:
    known = holders(Variables(), gc.get_objects())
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


def _is_tensor(x: Any) -> bool:
    return issubclass(type(x), Tensor) and "_array" in vars(x)


def _as_holder(x: Tensor, variable: str) -> Holder:
    name = variable or "a tensor"
    whole = x._array.storage.layout.size
    if x._array.size < whole:
        name += f", a view of {x._array.size:,} of its {whole:,} elements"
    if x._node is not None and x._node.edges:
        return Holder("activation", f"{name}, with its graph", variable)
    if x._node is not None or type(x) is not Tensor:  # a Parameter, frozen or not
        return Holder("parameter", name, variable)
    return Holder("data", name, variable)
