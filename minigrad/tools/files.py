"""Saving and loading, as safetensors files. Loading runs no code.

A flat dict of tensors is stored under its own keys, so PyTorch's `safetensors.torch` reads and
writes the same files. Everything else (nesting, numbers, strings) is JSON in the file's metadata.
docs/files.md describes the format.
"""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..core.tensor import Tensor
from ..ops.creation import tensor
from .extras import require

FORMAT_VERSION = 1


def save(obj: Any, f: str | os.PathLike[str]) -> None:
    """Write a state dict, or any nesting of dicts, lists, tuples, tensors, numbers and strings.

    The file is replaced in one step: if saving fails, what was there before is still there.
    """
    arrays: dict[str, np.ndarray] = {}
    outline = json.dumps({"version": FORMAT_VERSION, "tree": _encode(obj, (), arrays)})
    data = require("safetensors.numpy", "files").save(arrays, {"format": "pt", "minigrad": outline})
    path = _path("save", f).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"save: the folder {path.parent} does not exist")
    draft = path.with_name(f".minigrad-{secrets.token_hex(8)}.tmp")
    try:
        with open(draft, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.is_file():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def load(f: str | os.PathLike[str], map_location: Any = None, *, weights_only: bool = True) -> Any:
    """Read what `save` wrote, or any safetensors file. `map_location` is a device."""
    if not weights_only:
        raise ValueError("load: weights_only=False is not supported; minigrad never unpickles")
    safetensors = require("safetensors", "files")
    with open(_path("load", f), "rb") as raw:
        is_pickle = raw.read(4).startswith((b"PK\x03\x04", b"\x80\x02\x8a"))
    try:
        with safetensors.safe_open(f, "np") as file:
            outline = (file.metadata() or {}).get("minigrad")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        hint = "; it may be from torch.save: save it with safetensors.torch.save_file" * is_pickle
        raise RuntimeError(f"load: {f} is not a whole safetensors file ({error}){hint}") from None
    except (TypeError, AttributeError) as error:
        raise RuntimeError(
            f"load: {f} holds an unsupported dtype ({error}); save it as float32"
        ) from None
    tensors = {name: tensor(array, device=map_location) for name, array in arrays.items()}
    if outline is None:
        return tensors
    try:
        described = json.loads(outline)
        if described["version"] == FORMAT_VERSION:
            return _decode(described["tree"], tensors)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise RuntimeError(f"load: the description inside {f} is damaged ({error!r})") from None
    raise RuntimeError(f"load: {f} has format version {described['version']}; upgrade minigrad")


def _path(name: str, f: Any) -> Path:
    if not isinstance(f, (str, os.PathLike)):
        raise TypeError(f"{name}: expected the path of a file, got {type(f).__name__}")
    return Path(f)


def _encode(obj: Any, path: tuple[Any, ...], arrays: dict[str, np.ndarray]) -> Any:
    """`obj` as JSON. Its tensors go into `arrays`, named by their paths."""
    name = ".".join(map(str, path)) or "tensor"
    if isinstance(obj, Tensor):
        while name in arrays or name == "__metadata__":
            name += "'"
        arrays[name] = obj.numpy()
        return {"tensor": name}
    if isinstance(obj, Mapping):
        pairs = [[_encode(k, path, arrays), _encode(v, (*path, k), arrays)] for k, v in obj.items()]
        return {"dict": pairs}
    if isinstance(obj, (list, tuple)):
        items = [_encode(item, (*path, i), arrays) for i, item in enumerate(obj)]
        return {"list" if isinstance(obj, list) else "tuple": items}
    plain = obj.item() if isinstance(obj, np.generic) else obj
    if plain is None or isinstance(plain, (bool, int, float, str)):
        return plain
    where = f" at {name!r}" if path else ""
    raise TypeError(f"save: cannot store the {type(obj).__name__}{where}; save a state_dict()")


def _decode(tree: Any, tensors: dict[str, Tensor]) -> Any:
    if not isinstance(tree, dict):
        return tree
    ((kind, content),) = tree.items()
    if kind == "tensor":
        return tensors[content]
    if kind == "dict":
        return {_decode(key, tensors): _decode(value, tensors) for key, value in content}
    return {"list": list, "tuple": tuple}[kind](_decode(item, tensors) for item in content)
