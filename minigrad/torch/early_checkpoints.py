"""State dicts from PyTorch's first year, in which several well-known weights were published.

They come in two forms: a tar archive, and the row of pickles of tools/files/legacy.py. Either way,
a tensor or a parameter is pickled as an empty object and its state. No code in them is run.
"""

import pickle
import pickletools
import struct
import tarfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

from ..core import Tensor
from ..tools.files import legacy, storages
from ..tools.files.elements import Element, check, read_bytes, read_tensor

TAR_MARK = b"ustar"
TAR_MARK_AT = 257
PICKLES_BEFORE_THE_OBJECT = 3
VARIABLES = "torch.nn.parameter.Parameter", "torch.autograd.variable.Variable"


class _Pickled:
    """A tensor or a parameter, of which only the arguments or the state are kept."""

    def __new__(cls, *arguments: Any) -> Any:
        made = super().__new__(cls)
        made.parts = arguments
        return made

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.parts: tuple[Any, ...] = self.parts or state


def _is_tensor(name: str) -> bool:
    is_typed = name.startswith("torch.") and name.endswith("Tensor") and name != "torch.Tensor"
    return is_typed or name in (*VARIABLES, "torch._utils._rebuild_tensor")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        name = f"{module}.{name}"
        if name == "collections.OrderedDict":
            return OrderedDict
        if _is_tensor(name):
            return _Pickled
        check(isinstance(storages.NAMES.get(name), Element), f"it needs {name}")
        return storages.NAMES[name]


def is_early(path: Path) -> bool:
    """The tar form is; and the other if it names classes of tensors, as no later file does."""
    with open(path, "rb") as file:
        if file.read(TAR_MARK_AT + len(TAR_MARK))[TAR_MARK_AT:] == TAR_MARK:
            return True
        file.seek(0)
        if not legacy.is_start(file):
            return False
        try:
            pickles = [list(pickletools.genops(file)) for _ in range(PICKLES_BEFORE_THE_OBJECT + 1)]
        except ValueError:  # it is damaged, which `load` will say
            return False
    names = {str(x).replace(" ", ".") for step, x, _ in pickles[-1] if step.name == "GLOBAL"}
    is_later = "torch._utils._rebuild_tensor_v2" in names
    return not is_later and any(map(_is_tensor, names - {"torch._utils._rebuild_tensor"}))


def read(path: Path, map_location: Any) -> Any:
    """As in `load`, a dict or a function as `map_location` means the default device."""
    is_device = not (callable(map_location) or isinstance(map_location, dict))
    reader = _Reader(map_location if is_device else None)
    with open(path, "rb") as file:
        try:
            return reader.read_pickles(file) if legacy.is_start(file) else reader.read_tar(file)
        except (MemoryError, OSError):
            raise
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise RuntimeError(f"cannot read {path}: damaged or unsupported ({error})") from error


class _Reader:
    def __init__(self, device: Any) -> None:
        self.flat: dict[str, Tensor] = {}  # the storages, by key
        self.storages = storages.Storages(lambda storage: self.flat[storage.key], device)

    def read_pickles(self, file: IO[bytes]) -> Any:
        elements = {}

        def reference(persistent_id: Any) -> storages.Storage:
            storage = self.storages.reference(persistent_id)
            elements[storage.key] = storage.element
            return storage

        *_, result, keys = [_load(file, reference) for _ in range(PICKLES_BEFORE_THE_OBJECT + 2)]
        for key in keys:
            self.read_storage(file, key, elements[key])
        return self.finished(result)

    def read_tar(self, file: IO[bytes]) -> Any:
        """Its members list the storages, then the tensors in those, and then the object."""
        known: dict[int, Any] = {}  # storages and tensors, by their keys
        with tarfile.open(fileobj=file, mode="r:") as tar:
            member: Any = tar.extractfile("storages")
            for _ in range(_load(member)):
                key, _, element = _load(member)
                known[key] = self.read_storage(member, str(key), element)
            for key, whole, skip, _ in _load(member):  # parts of storages
                known[key] = known[whole]._replace(skip=skip)
            member = tar.extractfile("tensors")
            for _ in range(_load(member)):
                key, storage, _ = _load(member)
                (ndim,) = struct.unpack("<i4x", read_bytes(member, 8))
                shape = _numbers(member, ndim)
                strides = _numbers(member, ndim)
                (offset,) = _numbers(member, 1)
                known[key] = _Pickled(known[storage], offset, shape, strides)
            member = tar.extractfile("pickle")
            return self.finished(_load(member, lambda key: known[int(key)]))

    def read_storage(self, file: IO[bytes], key: str, element: Element) -> storages.Storage:
        (count,) = _numbers(file, 1)
        self.flat[key] = read_tensor(file, element, (count,), self.storages.device)
        return storages.Storage(key, element, count * element.width, 0)

    def finished(self, x: Any) -> Any:
        """With real tensors in it."""
        if isinstance(x, dict):
            return type(x)((key, self.finished(value)) for key, value in x.items())
        if isinstance(x, (list, tuple)):
            return type(x)(map(self.finished, x))
        if not isinstance(x, _Pickled):
            return x
        is_parameter = isinstance(x.parts[0], _Pickled)
        return self.finished(x.parts[0]) if is_parameter else self.storages.view(*x.parts)


def _load(file: IO[bytes], reference: Any = None) -> Any:
    unpickler = _Unpickler(file, encoding="utf-8")
    if reference:
        unpickler.persistent_load = reference  # type: ignore[method-assign]
    return unpickler.load()


def _numbers(file: IO[bytes], count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}q", read_bytes(file, 8 * count))
