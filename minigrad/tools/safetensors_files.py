"""The safetensors container, written and read one array at a time.

A file is eight bytes that give the length of a JSON header, that header, and the raw arrays, back
to back. The header gives each array's dtype, shape and place. Nothing here seeks, so a pipe works.
"""

import json
import math
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

CODES = {
    "bool": "BOOL", "float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64",
    "int8": "I8", "int16": "I16", "int32": "I32", "int64": "I64",
    "uint8": "U8", "uint16": "U16", "uint32": "U32", "uint64": "U64",
}  # fmt: skip
DTYPES = {code: dtype for dtype, code in CODES.items()}
MAX_HEADER = 100_000_000  # bytes: the format's own limit


def write(file: IO[bytes], values: dict[str, Any], metadata: dict[str, str]) -> None:
    """Write tensors and NumPy arrays. The widest come first, so that all are aligned."""
    names = sorted(values, key=lambda name: -width(values[name].dtype.name))
    header: dict[str, Any] = {"__metadata__": metadata}
    end = 0
    for name in names:
        dtype, shape = values[name].dtype.name, values[name].shape
        start, end = end, end + math.prod(shape) * width(dtype)
        header[name] = {"dtype": CODES[dtype], "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > MAX_HEADER:
        raise ValueError("save: over 100 MB of plain data; put long lists into tensors")
    file.write(len(text).to_bytes(8, "little") + text)
    for name in names:
        little_endian = np.dtype(values[name].dtype.name).newbyteorder("<")
        file.write(np.asarray(values[name], little_endian, order="C").ravel().view("u1").data)


def contents(entries: dict[str, Any]) -> Iterator[tuple[str, str, list[int]]]:
    """The name, dtype and shape of what follows the header, which must have no gap or overlap."""
    end = 0
    for name in sorted(entries, key=lambda name: entries[name]["data_offsets"]):
        code, shape, offsets = (entries[name][key] for key in ("dtype", "shape", "data_offsets"))
        check(code in DTYPES, f"{name!r} has the unsupported dtype {code}; save it as float32")
        check(are_sizes(shape), f"{name!r} has a damaged shape")
        start, end = end, end + math.prod(shape) * width(DTYPES[code])
        check(are_sizes(offsets) and offsets == [start, end], f"{name!r} has damaged offsets")
        yield name, DTYPES[code], shape


def read_elements(file: IO[bytes], dtype: str, count: int) -> np.ndarray:
    data = read_bytes(file, count * width(dtype))
    if dtype == "bfloat16":  # the upper half of a float32
        return np.left_shift(np.frombuffer(data, "<u2"), 16, dtype="u4").view("f4")
    if dtype == "bool":  # kernels rely on 0 and 1
        return np.frombuffer(data, "u1") != 0
    return np.frombuffer(data, np.dtype(dtype).newbyteorder("<"))


def read_bytes(file: IO[bytes], count: int) -> bytearray:
    """In pieces, so that a false count costs no more memory than the file really holds."""
    data = bytearray()
    while len(data) < count:
        piece = file.read(min(count - len(data), 2**18))
        check(piece, "it is not a whole file: it ends too soon")
        data += piece
    return data


def width(dtype: str) -> int:
    return 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize


def are_sizes(sizes: Any) -> bool:
    is_short = isinstance(sizes, (list, tuple)) and len(sizes) <= 64
    return is_short and all(type(n) is int and 0 <= n < 2**63 for n in sizes)


def check(condition: Any, cause: str) -> None:
    if not condition:
        raise RuntimeError(cause)
