"""Writing the zip archive of `torch.save`, without PyTorch.

A tensor is pickled as the call that would rebuild it there (storages.py), and its whole storage
goes into a record of its own. Anything else is pickled as usual, under its public name.
"""

import io
import json
import pickle
import struct
import zipfile
from collections import OrderedDict
from typing import IO, Any, NamedTuple

from ...core import Device, Tensor
from ...devices import get_device
from ...nn import Parameter
from ...ops import host
from ...ops.creation import Size
from .archives import DEVICES, OUR_FOLDER
from .elements import BY_NAME, as_bytes
from .paths import File, replacing
from .public_names import PUBLIC_NAMES, DType

ALIGNMENT = 64  # of each record's data, which PyTorch may map into memory as it lies
LOCAL_HEADER = 30 + 20  # bytes before a record's data, with zip64's sizes and without its name
PADDING = struct.Struct("<2sH")  # the tag and length of an extra field, which readers skip


def save(obj: Any, f: File, protocol: int) -> None:
    program = io.BytesIO()
    pickler = _Pickler(program, protocol)
    pickler.dump(obj)  # first, so that an object that does not pickle writes nothing
    with replacing(f) as file:
        stream = _Stream(file)
        with zipfile.ZipFile(stream, "w") as archive:  # type: ignore[call-overload]
            _add(archive, stream, "data.pkl", program.getbuffer())
            _add(archive, stream, "byteorder", b"little")
            _add(archive, stream, "version", b"3\n")
            _add(archive, stream, DEVICES, json.dumps(pickler.devices).encode())
            for storage in pickler.storages.values():
                _add(archive, stream, f"data/{storage.key}", as_bytes(storage.flat))


class _Stream:
    """A file that cannot seek and starts at 0, so zipfile writes the same bytes to any file."""

    def __init__(self, file: IO[bytes]) -> None:
        self.file = file
        self.written = 0

    def write(self, data: Any) -> int:
        self.file.write(data)
        self.written += len(data)
        return len(data)

    def flush(self) -> None:
        self.file.flush()


def _add(archive: zipfile.ZipFile, stream: _Stream, name: str, data: Any) -> None:
    record = zipfile.ZipInfo(f"{OUR_FOLDER}/{name}")
    start = stream.written + LOCAL_HEADER + len(record.filename) + PADDING.size
    gap = -start % ALIGNMENT
    record.extra = PADDING.pack(b"FB", gap) + bytes(gap)
    with archive.open(record, "w", force_zip64=True) as file:
        file.write(data)


class _Global(NamedTuple):
    """A class or function of PyTorch's, by name."""

    module: str
    name: str

    def __call__(self) -> None:
        """Never called, but pickle wants something callable."""


class _Storage(NamedTuple):
    key: str
    flat: Tensor


REBUILD_TENSOR = _Global("torch._utils", "_rebuild_tensor_v2")
REBUILD_OF_CLASS = _Global("torch._tensor", "_rebuild_from_type_v2")
REBUILD_PARAMETER = _Global("torch._utils", "_rebuild_parameter")
REBUILD_PARAMETER_WITH_STATE = _Global("torch._utils", "_rebuild_parameter_with_state")


class _Pickler(pickle._Pickler):
    """The pickler that is written in Python. The one in C names only what it can import."""

    write: Any
    proto: int

    def __init__(self, file: IO[bytes], protocol: int) -> None:
        super().__init__(file, protocol)
        self.storages: dict[object, _Storage] = {}
        self.devices: dict[str, Any] = {"storages": {}, "objects": []}

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            return self.reduce_tensor(obj)
        if isinstance(obj, Size):
            return _Global("torch", "Size"), (tuple(obj),)
        if isinstance(obj, Device):
            self.devices["objects"].append(_unless_default(obj))
            return _Global("torch", "device"), ("cpu",)
        if isinstance(obj, (_Global, DType)):
            return obj.name  # a string tells pickle to call save_global
        if type(obj) in PUBLIC_NAMES:  # here the class can be named directly
            return obj.__reduce_ex__(self.proto)
        return NotImplemented

    def save_global(self, obj: Any, name: str | None = None) -> None:
        if isinstance(obj, _Global):
            module, name = obj
        elif isinstance(obj, DType):
            module, name = "torch", obj.name
        elif isinstance(obj, type) and obj in PUBLIC_NAMES:
            module, name = PUBLIC_NAMES[obj].split(":")
        else:
            return super().save_global(obj, name)  # type: ignore[misc]
        self.write(pickle.GLOBAL + f"{module}\n{name}\n".encode())
        self.memoize(obj)  # type: ignore[attr-defined]

    def reduce_tensor(self, x: Tensor) -> tuple[Any, ...]:
        attributes = host.attributes(x)
        hooks: Any = OrderedDict()  # PyTorch's pickles have a place for them, always empty
        if type(x) is Parameter and attributes:
            return REBUILD_PARAMETER_WITH_STATE, (x.detach(), x.requires_grad, hooks, attributes)
        if type(x) is Parameter:
            return REBUILD_PARAMETER, (x.detach(), x.requires_grad, hooks)
        identity, flat, offset = host.storage_of(x)
        storage = self.storages.setdefault(identity, _Storage(str(len(self.storages)), flat))
        view = storage, offset, tuple(x.shape), tuple(x.stride()), x.requires_grad, hooks
        if type(x) is not Tensor:
            return REBUILD_OF_CLASS, (REBUILD_TENSOR, type(x), view, attributes)
        if attributes:
            return REBUILD_OF_CLASS, (REBUILD_TENSOR, _Global("torch", "Tensor"), view, attributes)
        return REBUILD_TENSOR, view

    def persistent_id(self, obj: Any) -> Any:
        if not isinstance(obj, _Storage):
            return None
        if device := _unless_default(obj.flat.device):
            self.devices["storages"][obj.key] = device
        kind = _Global("torch", str(BY_NAME[obj.flat.dtype.name].storage))
        return "storage", kind, obj.key, "cpu", obj.flat.numel()


def _unless_default(device: Device) -> str | None:
    return None if device is get_device() else str(device)
