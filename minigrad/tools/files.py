"""Saving and loading. Loading runs no code.

Tensors go into a safetensors file, a flat dict of them under its own keys, so PyTorch's
`safetensors.torch` reads and writes the same files. Everything else (nesting, numbers, strings)
is an outline in JSON, in the file's metadata. docs/files.md describes the format.
"""

import json
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..core import Tensor
from ..core.dtypes import float32
from ..devices import get_device
from ..ops.creation import tensor
from ..ops.sampling import in_pieces
from .pytorch_files import Archive
from .safetensors_files import (
    CODES,
    MAX_HEADER,
    check,
    contents,
    read_bytes,
    read_elements,
    width,
    write,
)

FORMAT_VERSION = 1
PICKLED = b"MGPICKLE"  # how a whole object from minigrad.torch.save begins
LEGACY = b"\x80\x02\x8a\nl\xfc\x9cF"  # and a file of torch.save that is no zip archive
IF_TRUSTED = "If you trust it, use minigrad.torch.load with weights_only=False"
File = str | os.PathLike[str] | IO[bytes]


def save(obj: Any, f: File) -> None:
    """Write a state dict, or any nesting of dicts, lists, tuples, tensors, arrays and plain values.

    A file is replaced in one step: if saving fails, what was there before is still there.
    """
    values: dict[str, Any] = {}
    tree = _encode(obj, (), values)
    arrays = [name for name, value in values.items() if isinstance(value, np.ndarray)]
    outline = json.dumps({"version": FORMAT_VERSION, "tree": tree, "arrays": arrays})
    with replacing(f) as file:
        write(file, values, {"format": "pt", "minigrad": outline})


def load(f: File, map_location: Any = None, *, weights_only: bool = True, mmap: Any = None) -> Any:
    """Read what `save` wrote, a safetensors file, or the tensors and plain data of `torch.save`.

    `map_location` is a device; a dict or a function means the default one. `mmap` has no effect.
    """
    if not weights_only:
        raise ValueError("load: weights_only=False is not supported; loading never runs code")
    device = device_of(map_location)
    with opened(f, "rb") as file:
        was_caching = device.pool.caching
        try:
            device.pool.caching = False  # so the memory goes back once the weights are copied in
            result = _read(file, device)
            check(file is f or not file.read(1), "it is damaged: bytes follow the last tensor")
            return result
        except (MemoryError, OSError):
            raise
        except Exception as error:  # a damaged file can trip json, zipfile or NumPy in many ways
            known = type(error) is RuntimeError
            cause = str(error) if known else f"it is damaged or unsupported ({error!r})"
            raise RuntimeError(f"load: cannot read {f}: {cause:.400}") from None
        finally:
            device.pool.caching = was_caching


def device_of(map_location: Any) -> Any:
    is_rule = isinstance(map_location, Mapping) or callable(map_location)
    return get_device(None if is_rule else map_location)


def opened(f: Any, mode: str) -> AbstractContextManager[IO[bytes]]:
    """A path is opened, and closed afterwards. A file object is left open."""
    if isinstance(f, (str, os.PathLike)):
        return open(f, mode)
    if hasattr(f, "encoding") or not hasattr(f, "read" if mode == "rb" else "write"):
        raise TypeError(f"expected a path or a file opened as {mode!r}, got {type(f).__name__}")
    return nullcontext(f)


@contextmanager
def replacing(f: File) -> Iterator[IO[bytes]]:
    """A draft that takes the place of a regular file once it is whole. Anything else, as it is."""
    if not isinstance(f, (str, os.PathLike)) or (os.path.exists(f) and not os.path.isfile(f)):
        with opened(f, "wb") as file:
            yield file
        return
    path = Path(f).resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"save: the folder {path.parent} does not exist")
    # A rename ignores the file's permissions, and os.access lets root write to anything.
    if path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise PermissionError(f"save: {path} is read-only")
    draft = path.with_name(f".minigrad-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _read(file: IO[bytes], device: Any) -> Any:
    first_eight = bytes(read_bytes(file, 8))
    check(first_eight != LEGACY, "it has the format of PyTorch before 1.6; save it again there")
    check(first_eight != PICKLED, f"it is a whole object, and opening it runs code. {IF_TRUSTED}")
    if first_eight.startswith(b"PK\x03\x04"):
        return Archive(file, file.tell() - 8, device).load()
    length = int.from_bytes(first_eight, "little")
    check(0 < length <= MAX_HEADER, "it is not a whole safetensors or torch.save file")
    header = json.loads(read_bytes(file, length).decode())
    metadata = header.pop("__metadata__", None) or {}
    flat = {"version": 1, "tree": {"dict": [[name, {"tensor": name}] for name in sorted(header)]}}
    check(all(type(text) is str for text in metadata.values()), "its metadata is damaged")
    outline: Any = json.loads(metadata["minigrad"]) if "minigrad" in metadata else flat
    version, arrays = outline["version"], set(map(str, outline.get("arrays", [])))
    check(version == FORMAT_VERSION, f"it has format version {version}; upgrade minigrad")
    values: dict[str, Any] = {}
    for name, dtype, shape in contents(header):
        if name not in arrays and dtype.endswith(("float16", "float32")):
            values[name] = _floats(file, dtype, shape, device)
        else:
            array = read_elements(file, dtype, math.prod(shape)).reshape(shape)
            values[name] = array if name in arrays else tensor(array, device=device)
    return _decode(outline["tree"], values)


def _floats(file: IO[bytes], dtype: str, shape: list[int], device: Any) -> Tensor:
    """Read in pieces: one weight matrix may be half of the model."""
    if file.seekable():
        here, end = file.tell(), file.seek(0, os.SEEK_END)
        check(math.prod(shape) * width(dtype) <= end - file.seek(here), "it is not a whole file")
    return in_pieces((device, float32, tuple(shape)), lambda n: read_elements(file, dtype, n))


def _encode(obj: Any, path: tuple[Any, ...], values: dict[str, Any]) -> Any:
    """`obj` as JSON. Its tensors and arrays go into `values`, named by their paths."""
    name = ".".join(map(str, path)) or "tensor"
    is_array = type(obj) in (np.ndarray, np.memmap) and obj.dtype.name in CODES
    if is_array or isinstance(obj, Tensor):
        while name in values or name == "__metadata__":
            name += "'"
        values[name] = obj
        return {"tensor": name}
    if isinstance(obj, Mapping):
        pairs = [[_encode(k, path, values), _encode(v, (*path, k), values)] for k, v in obj.items()]
        return {"dict": pairs}
    if isinstance(obj, (list, tuple)):
        items = [_encode(item, (*path, i), values) for i, item in enumerate(obj)]
        return {"list" if isinstance(obj, list) else "tuple": items}
    plain = obj.item() if isinstance(obj, np.generic) else obj
    if plain is None or isinstance(plain, (bool, int, float, str)):
        return plain
    where = f" at {name!r}" if path else ""
    advice = "use a plain array of real numbers" if hasattr(obj, "dtype") else "save a state_dict()"
    raise TypeError(f"save: cannot store the {type(obj).__name__}{where}; {advice}")


def _decode(tree: Any, values: dict[str, Any]) -> Any:
    if not isinstance(tree, dict):
        return tree
    ((kind, content),) = tree.items()
    if kind == "tensor":
        return values[content]
    if kind == "dict":
        pairs = [(_decode(key, values), _decode(value, values)) for key, value in content]
        alike = Counter(hash(key) for key, _ in pairs)  # n keys of one hash take n * n steps
        check(max(alike.values(), default=0) <= 1024, "too many keys of a dict have one hash")
        return dict(pairs)
    return {"list": list, "tuple": tuple}[kind](_decode(item, values) for item in content)
