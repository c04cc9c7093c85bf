"""The dtypes that files hold, in one table, and the way from their bytes to a tensor and back."""

import math
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np

from ...core import Device, Tensor
from ...ops.creation import tensor
from ...ops.sampling import in_pieces

PIECE = 2**18  # bytes read at a time, so that a false size costs no more than the file holds
MAX_DIMS = 64  # NumPy's limit


class Element(NamedTuple):
    """One dtype, as each format knows it."""

    name: str  # in PyTorch and NumPy
    code: str  # in a safetensors header
    storage: str | None  # PyTorch's class for a storage of it. Its newer dtypes have none
    layout: str  # how NumPy reads the bytes
    loads_as: str  # minigrad's dtype

    @property
    def width(self) -> int:
        return np.dtype(self.layout).itemsize

    @property
    def dtype(self) -> Any:
        return resolve_name(f"minigrad:{self.loads_as}")


TABLE = [
    Element("bool", "BOOL", "BoolStorage", "u1", "bool"),
    Element("uint8", "U8", "ByteStorage", "u1", "uint8"),
    Element("uint16", "U16", None, "<u2", "int64"),
    Element("uint32", "U32", None, "<u4", "int64"),
    Element("uint64", "U64", None, "<u8", "int64"),
    Element("int8", "I8", "CharStorage", "i1", "int8"),
    Element("int16", "I16", "ShortStorage", "<i2", "int16"),
    Element("int32", "I32", "IntStorage", "<i4", "int32"),
    Element("int64", "I64", "LongStorage", "<i8", "int64"),
    Element("bfloat16", "BF16", "BFloat16Storage", "<u2", "bfloat16"),
    Element("float16", "F16", "HalfStorage", "<f2", "float16"),
    Element("float32", "F32", "FloatStorage", "<f4", "float32"),
    Element("float64", "F64", "DoubleStorage", "<f8", "float64"),
]
BY_NAME = {element.name: element for element in TABLE}
BY_CODE = {element.code: element for element in TABLE}


def as_bytes(values: Tensor | np.ndarray) -> memoryview:
    """The elements in row-major order, little-endian."""
    element = BY_NAME[values.dtype.name]
    if isinstance(values, Tensor):
        values = values.dtype.encode(values._download())
    contiguous = np.asarray(values, element.layout, order="C")
    return contiguous.ravel().view("u1").data


def read_tensor(file: Any, element: Element, shape: tuple[int, ...], device: Device) -> Tensor:
    if element.dtype.is_floating_point:  # in pieces: one weight matrix may be half of the model
        return in_pieces((device, element.dtype, shape), lambda n: read_array(file, element, n))
    values = read_array(file, element, math.prod(shape))
    return tensor(values.reshape(shape), dtype=element.dtype, device=device)


def read_array(file: Any, element: Element, count: int) -> np.ndarray:
    values = np.frombuffer(read_bytes(file, count * element.width), element.layout)
    if element.name == "bfloat16":
        return element.dtype.decode(values)
    if element.name == "bool":  # kernels rely on 0 and 1
        return values != 0
    return values


def read_bytes(file: Any, count: int) -> bytearray:
    data = bytearray()
    while len(data) < count:
        piece = file.read(min(count - len(data), PIECE))
        check(piece, "it is not a whole file: it ends too soon")
        data += piece
    return data


def are_sizes(sizes: Any) -> bool:
    if not isinstance(sizes, (list, tuple)) or len(sizes) > MAX_DIMS:
        return False
    return all(type(n) is int and 0 <= n < 2**63 for n in sizes)


def check(condition: Any, cause: str) -> None:
    if not condition:
        raise RuntimeError(cause)
