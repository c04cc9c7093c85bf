"""Reading the tensors and plain data of a `torch.save` file, without PyTorch.

The file is a zip archive of raw storages and one pickle. In the pickle, a tensor is a call that
names a storage, an offset, a shape and strides. `Archive.tensor` stands in for that call.
"""

import math
import os
import zipfile
from typing import IO, Any

import numpy as np

from ..core.dtypes import boolean, float32, float64, int32, int64
from ..nn import Parameter
from ..ops.creation import tensor
from .pickles import Unpickler
from .safetensors_files import CODES, are_sizes, check, read_bytes, read_elements, width

STORAGES = {
    "Half": "float16", "BFloat16": "bfloat16", "Float": "float32", "Double": "float64",
    "Bool": "bool", "Byte": "uint8", "Char": "int8", "Short": "int16", "Int": "int32",
    "Long": "int64",
}  # fmt: skip
NAMES = {
    **{f"torch.{kind}Storage": dtype for kind, dtype in STORAGES.items()},
    **{f"torch.{dtype}": dtype for dtype in CODES},
    **{f"torch.{dtype.name}": dtype for dtype in (boolean, float32, float64, int32, int64)},
    "torch.storage.UntypedStorage": "uint8",
    "torch.Size": lambda sizes: sizes,
    "torch.device": lambda kind, index=None: kind,
    "torch._utils._rebuild_parameter": lambda data, grad, _: Parameter(data, grad),
    "torch._utils._rebuild_parameter_with_state": lambda data, grad, *_: Parameter(data, grad),
}


class Archive:
    def __init__(self, file: IO[bytes], start: int, device: Any) -> None:
        self.file, self.device, self.end = file, device, file.seek(0, os.SEEK_END)
        records = zipfile.ZipFile(file).infolist()
        check(records[0].header_offset == start, "it is damaged, or another archive follows it")
        self.records = {record.filename.partition("/")[2]: record for record in records}
        tensors = {f"torch._utils._rebuild_tensor_v{n}": self.tensor for n in (2, 3)}
        self.unpickler = Unpickler(NAMES | tensors, budget=2**26 + 64 * (self.end - start))

    def load(self) -> Any:
        if "byteorder" in self.records:
            check(read_bytes(self.file, self.seek("byteorder")) == b"little", "it is big-endian")
        result = self.unpickler.load(bytes(read_bytes(self.file, self.seek("data.pkl"))))
        check(self.unpickler.references <= 0, "it holds a bare storage; save a tensor instead")
        self.file.seek(self.end)
        return result

    def seek(self, name: str) -> int:
        """Go to the data of a record, and give its size. zipfile would read all that we skip."""
        check(name in self.records, f"it is a zip archive without torch.save's {name}")
        record = self.records[name]
        check(record.compress_type == zipfile.ZIP_STORED, "it was compressed after torch.save")
        check(0 <= record.header_offset <= self.end - record.file_size, f"{name} is cut short")
        self.file.seek(record.header_offset)
        name_and_extra = np.frombuffer(read_bytes(self.file, 30), "<u2", offset=26)  # their lengths
        self.file.seek(int(name_and_extra.sum()), os.SEEK_CUR)
        return record.file_size

    def tensor(self, storage: Any, offset: int, shape: Any, strides: Any, *rest: Any) -> Any:
        """Reads only the span of the storage between the first element and the last."""
        self.unpickler.references -= 1
        dtype, key = storage[1], storage[2]
        requires_grad, _, *extras = rest
        if extras and isinstance(extras[0], str):  # version 3 names the dtype separately
            dtype = extras.pop(0)
        check(dtype in CODES and not any(extras), "a tensor has an unsupported dtype or flag")
        check(all(map(are_sizes, ([offset], shape, strides))), "a tensor has a damaged shape")
        last = sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        offset, span = (offset, last + 1) if all(shape) else (0, 0)
        size = width(dtype)
        check((offset + span) * size <= self.seek(f"data/{key}"), "a tensor exceeds its storage")
        self.unpickler.spend(size * (math.prod(shape) + span // 16))  # skipping is cheap, not free
        self.file.seek(offset * size, os.SEEK_CUR)
        flat = read_elements(self.file, dtype, span)
        view = np.lib.stride_tricks.as_strided(flat, shape, [n * flat.itemsize for n in strides])
        return tensor(view, device=self.device, requires_grad=bool(requires_grad))
