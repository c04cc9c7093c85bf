"""The outline of a saved object: a tree in JSON, whose tensors and arrays are only names.

What is saved comes back with its own type. So types are matched exactly, and a subclass is refused:
making one again would run its code.
"""

import json
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

import numpy as np

from ...core import Tensor
from ...nn import Parameter
from ...ops import host
from ...ops.creation import Size
from .elements import BY_NAME, check
from .public_names import DType

VERSION = 2
MAX_COLLISIONS = 1024  # n keys of one hash take n * n steps to put into a dict

PLAIN = (type(None), bool, int, float, str)
SEQUENCES = {kind.__name__: kind for kind in (list, tuple, set, frozenset, deque, Size)}
MAPPINGS = {kind.__name__: kind for kind in (dict, OrderedDict, Counter, defaultdict)}
FACTORIES = {kind.__name__: kind for kind in (list, dict, set, int, float, str)}  # of a defaultdict

Path = tuple[Any, ...]  # the keys and indices that lead to a value


def describe(obj: Any) -> tuple[str, dict[str, Any]]:
    """The outline, and the tensors and arrays that it names."""
    encoder = _Encoder()
    try:
        tree = encoder.encode(obj, ())
    except RecursionError:
        raise TypeError("save: a container holds itself, or is nested too deeply") from None
    arrays = encoder.arrays
    in_numpy = [name for name in arrays if isinstance(arrays[name], np.ndarray)]
    return json.dumps({"version": VERSION, "tree": tree, "arrays": in_numpy}), arrays


class _Encoder:
    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self.first_names: dict[int, str] = {}  # by id

    def encode(self, obj: Any, path: Path) -> Any:
        if isinstance(obj, np.generic):
            obj = obj.item()
        kind = type(obj)
        if kind in PLAIN:
            return obj
        if kind in (Tensor, Parameter):
            return self.tensor(obj, path)
        if kind in (np.ndarray, np.memmap) and obj.dtype.name in BY_NAME:
            return {"tensor": self.store(obj, path)}
        if kind in MAPPINGS.values():
            return self.mapping(obj, path)
        if kind in SEQUENCES.values() or isinstance(obj, Size):
            return self.sequence(obj, path)
        if kind is bytes:
            return {"bytes": obj.hex()}
        if isinstance(obj, DType):
            return {"dtype": obj.name}
        raise _refusal(obj, path)

    def store(self, values: Any, path: Path) -> str:
        """A tied weight is stored under each path, for other readers. We use the first."""
        name = _dotted(path) or "tensor"
        while name in self.arrays or name == "__metadata__":
            name += "'"
        self.arrays[name] = values
        return self.first_names.setdefault(id(values), name)

    def tensor(self, x: Tensor, path: Path) -> dict[str, Any]:
        node: dict[str, Any] = {"tensor": self.store(x, path)}
        if isinstance(x, Parameter):
            node["parameter"] = True
        if x.requires_grad:
            node["requires_grad"] = True
        if attributes := host.attributes(x):
            node["attributes"] = self.encode(attributes, path)
        return node

    def sequence(self, items: Any, path: Path) -> dict[str, Any]:
        encoded = [self.encode(item, (*path, i)) for i, item in enumerate(items)]
        node: dict[str, Any] = {type(items).__name__: encoded}
        if isinstance(items, deque):
            node["maxlen"] = items.maxlen
        return node

    def mapping(self, mapping: Any, path: Path) -> dict[str, Any]:
        pairs = []
        for key, value in mapping.items():
            pairs.append([self.encode(key, path), self.encode(value, (*path, key))])
        node: dict[str, Any] = {type(mapping).__name__: pairs}
        if factory := getattr(mapping, "default_factory", None):
            if factory not in FACTORIES.values():
                raise _refusal(mapping, path)
            node["factory"] = factory.__name__
        if hasattr(mapping, "_metadata"):  # the versions in a state dict of PyTorch's
            node["metadata"] = self.encode(mapping._metadata, path)
        return node


def _dotted(path: Path) -> str:
    return ".".join(map(str, path))


def _refusal(obj: Any, path: Path) -> TypeError:
    where = f" at {_dotted(path)!r}" if path else ""
    advice = "convert it to plain data"
    if hasattr(obj, "state_dict"):
        advice = "save its state_dict()"
    elif isinstance(obj, (np.ndarray, np.generic)):
        advice = "use a plain array of real numbers"
    what = type(obj).__name__
    return TypeError(f"save: cannot store the {what}{where}; {advice}, or use minigrad.torch.save")


def parse(text: str | None, names: list[str]) -> dict[str, Any]:
    """A file that has no outline is a flat dict."""
    if text is None:
        return {"tree": {"dict": [[name, {"tensor": name}] for name in sorted(names)]}}
    outline = json.loads(text)
    version = outline["version"]
    check(1 <= version <= VERSION, f"it has format version {version}; upgrade minigrad")
    return outline


def rebuild(tree: Any, arrays: dict[str, Any]) -> Any:
    """The object that `tree` describes. A node's first key is its kind."""
    if not isinstance(tree, dict):
        return tree
    kind, content = next(iter(tree.items()))
    if kind == "tensor":
        return _tensor(tree, arrays)
    if kind == "bytes":
        return bytes.fromhex(content)
    if kind == "dtype":
        return BY_NAME[content].dtype
    if kind in MAPPINGS:
        return _mapping(kind, tree, arrays)
    items = [rebuild(item, arrays) for item in content]
    if kind == "deque":
        return deque(items, tree["maxlen"])
    if kind in ("set", "frozenset"):
        _check_hashes(items)
    return SEQUENCES[kind](items)


def _tensor(node: dict[str, Any], arrays: dict[str, Any]) -> Any:
    name = node["tensor"]
    if node.get("parameter") and not isinstance(arrays[name], Parameter):
        arrays[name] = Parameter(arrays[name], requires_grad=False)
    if node.get("requires_grad"):
        arrays[name].requires_grad = True
    if "attributes" in node:
        host.add_attributes(arrays[name], rebuild(node["attributes"], arrays))
    return arrays[name]


def _mapping(kind: str, node: dict[str, Any], arrays: dict[str, Any]) -> Any:
    keys = [rebuild(key, arrays) for key, _ in node[kind]]
    _check_hashes(keys)
    mapping: Any = MAPPINGS[kind]()
    for key, (_, value) in zip(keys, node[kind]):
        mapping[key] = rebuild(value, arrays)
    if "factory" in node:
        mapping.default_factory = FACTORIES[node["factory"]]
    if "metadata" in node:
        mapping._metadata = rebuild(node["metadata"], arrays)
    return mapping


def _check_hashes(keys: list[Any]) -> None:
    collisions = Counter(map(hash, keys)).values()
    check(max(collisions, default=0) <= MAX_COLLISIONS, "too many keys of a dict have one hash")
