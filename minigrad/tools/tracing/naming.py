"""Giving the user's names to a trace's vertices, modules and weights."""

from typing import Any

from ...core import Tensor, Value
from ...nn.module import Module
from ...variables import Path, reachable
from .graphs import Graphs
from .peeking import form_of
from .record import Weight

PATIENCE = 2_000_000  # objects, in all searches together. After that, only new modules get names


class Names:
    def __init__(self, graphs: Graphs) -> None:
        self.graphs = graphs
        self.record = graphs.record
        self.record.weights = {}
        self.weights: dict[int, str] = {}  # each leaf's name, by its date
        self.looked_at = 0

    def before_pass(self, leaves: list[Any]) -> None:
        """Search if there is anything to name. The step's variables are all still there."""
        new = [leaf for leaf in leaves if leaf.born not in self.weights]
        has_parameters = any(map(_is_parameter, new))
        is_patient = self.looked_at < PATIENCE
        if has_parameters or (is_patient and (new or not self.graphs.is_full)):
            self.search({leaf.born for leaf in leaves})
        self.weights |= {leaf.born: "" for leaf in new if _is_parameter(leaf)} | self.weights

    def search(self, in_use: set[int]) -> None:
        """`in_use` has the dates of the leaves that are to get a gradient."""
        found = reachable()
        self.looked_at += len(found)
        modules = [(path, x) for path, x in found if issubclass(type(x), Module)]
        inner = {id(child) for _, module in modules for child in module._own(Module).values()}
        names: dict[int, str] = {}
        for path, model in modules:
            if id(model) not in inner:
                self.name_model("".join(path), model, in_use, names)
        for module, call in self.graphs.unnamed:
            call.name = names.get(id(module()), "")
        self.graphs.unnamed.clear()
        for path, x in found:
            if issubclass(type(x), Value):
                self.name_value(path, x, in_use)
            elif issubclass(type(x), Tensor) and "_array" in vars(x) and id(x) not in names:
                self.name_tensor("".join(path), x, in_use)
        for born in in_use:
            self.label(self.graphs.known.get(born), self.weights.get(born, ""))

    def name_model(self, root: str, model: Module, in_use: set[int], names: dict[int, str]) -> None:
        """If any of its parameters is trained, all are noted: also those that get no gradient."""
        is_trained = any(p._leaf and p._leaf.born in in_use for p in Module.parameters(model))
        for inner_name, module in Module.named_modules(model):
            layer = f"{root}.{inner_name}".rstrip(".")
            names.setdefault(id(module), layer)
            for name, p in Module.named_parameters(module, layer, recurse=False):
                if id(p) not in names:
                    names[id(p)] = name
                    self.name_tensor(name, p, in_use, layer if is_trained else None)

    def name_tensor(self, name: str, x: Any, in_use: set[int], layer: str | None = None) -> None:
        node = x._node
        if layer or (node and node.born in in_use):
            self.record.weights[name] = Weight(layer or name, form_of(x._array), node is None)
            if node:
                self.weights[node.born] = name
        if node:
            self.label(self.graphs.vertex_of(node), name)
        tensor, index = self.graphs.data.get((id(x), x._array.storage.version), (None, None))
        if tensor and tensor() is x:
            self.label(index, name)

    def name_value(self, path: Path, x: Value, in_use: set[int]) -> None:
        name = str(x.label) or "".join(path)
        self.label(self.graphs.known.get(x.born), name)
        if x.born in in_use:
            self.weights[x.born] = name
            self.record.weights[name] = Weight(str(x.label) or _layer_of(path), "")

    def label(self, index: int | None, name: str) -> None:
        if index is not None and name:
            self.record.vertices[index].label = name


def _is_parameter(leaf: Any) -> bool:
    tensor = getattr(leaf, "tensor", lambda: None)()
    return tensor is not None and type(tensor) is not Tensor


def _layer_of(path: Path) -> str:
    """Of a Value: `model.layers[0]`, for `model.layers[0].neurons[2].w[1]`."""
    subscripts = [i for i, step in enumerate(path) if step.startswith("[")]
    return "".join(path[: subscripts[0] + 1] if subscripts else path)
