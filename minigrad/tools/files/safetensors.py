"""The safetensors container, written and read one array at a time.

A file is eight bytes that give the length of a JSON header, that header, and the raw arrays, back
to back. The header gives each array's dtype, shape and place. Its metadata holds our outline, and
a CRC-32 of everything that loading depends on. Nothing here needs to seek, so a pipe works.
"""

import json
import math
import zlib
from typing import IO, Any

from ...core import Device
from .elements import (
    BY_CODE,
    BY_NAME,
    are_sizes,
    as_bytes,
    check,
    read_array,
    read_bytes,
    read_tensor,
)
from .paths import bytes_left

LENGTH_BYTES = 8
MAX_HEADER = 100_000_000  # bytes: the format's own limit
# Two keys, so that one of them still says whose file it is if the other is damaged.
OUTLINE, CHECKSUM = "minigrad", "minigrad_crc32"

Entries = dict[str, dict[str, Any]]  # each array's dtype, shape and offsets


def write(file: IO[bytes], outline: str, arrays: dict[str, Any]) -> None:
    """The checksum goes before the data, so the tensors are downloaded twice."""
    entries = _entries(arrays)
    checksum = _header_checksum(outline, entries)
    for name in entries:
        checksum = zlib.crc32(as_bytes(arrays[name]), checksum)
    metadata = {"format": "pt", OUTLINE: outline, CHECKSUM: str(checksum)}
    file.write(_header({"__metadata__": metadata, **entries}))

    written = _header_checksum(outline, entries)
    for name in entries:
        written = _write_array(file, arrays[name], written)
    check(written == checksum, "save: another thread changed a tensor meanwhile; save a clone")


def _write_array(file: IO[bytes], values: Any, checksum: int) -> int:
    data = as_bytes(values)
    file.write(data)
    return zlib.crc32(data, checksum)


def _entries(arrays: dict[str, Any]) -> Entries:
    """The widest come first, so that all are aligned."""
    elements = {name: BY_NAME[values.dtype.name] for name, values in arrays.items()}
    entries = {}
    start = 0
    for name in sorted(arrays, key=lambda name: -elements[name].width):
        shape = list(arrays[name].shape)
        end = start + math.prod(shape) * elements[name].width
        entries[name] = {"dtype": elements[name].code, "shape": shape, "data_offsets": [start, end]}
        start = end
    return entries


def _header(contents: dict[str, Any]) -> bytes:
    text = json.dumps(contents, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % LENGTH_BYTES)
    if len(text) > MAX_HEADER:
        raise ValueError("save: over 100 MB of plain data; put long lists into tensors")
    return len(text).to_bytes(LENGTH_BYTES, "little") + text


def _header_checksum(outline: str | None, entries: Entries) -> int:
    return zlib.crc32(json.dumps([outline, entries], sort_keys=True).encode())


def read_start(file: IO[bytes]) -> bytes:
    """The header's length and first character, or less if the file ends."""
    start = b""
    while len(start) <= LENGTH_BYTES and (byte := file.read(1)):
        start += byte
    return start


def is_start(start: bytes) -> bool:
    return start[LENGTH_BYTES:] == b"{" and 0 < _header_length(start) <= MAX_HEADER


def _header_length(start: bytes) -> int:
    return int.from_bytes(start[:LENGTH_BYTES], "little")


class Reader:
    def __init__(self, file: IO[bytes], start: bytes) -> None:
        self.file = file
        header = b"{" + read_bytes(file, _header_length(start) - 1)
        self.entries: Entries = json.loads(header.decode())
        metadata = self.entries.pop("__metadata__", None) or {}
        check(all(type(text) is str for text in metadata.values()), "its metadata is damaged")
        self.outline = metadata.get(OUTLINE)
        self.checksum = metadata.get(CHECKSUM)

    def names(self) -> list[str]:
        """In the order of the data, which must have no gap or overlap."""
        names = sorted(self.entries, key=lambda name: self.entries[name]["data_offsets"])
        start = 0
        for name in names:
            entry = self.entries[name]
            code = entry["dtype"]
            check(code in BY_CODE, f"{name!r} has the unsupported dtype {code}; save it as float32")
            check(are_sizes(entry["shape"]), f"{name!r} has a damaged shape")
            end = start + math.prod(entry["shape"]) * BY_CODE[code].width
            offsets = entry["data_offsets"]
            check(are_sizes(offsets) and offsets == [start, end], f"{name!r} has damaged offsets")
            start = end
        if self.file.seekable():
            check(start <= bytes_left(self.file), "it is not a whole file: it ends too soon")
        return names

    def read(self, device: Device, numpy_names: list[str]) -> dict[str, Any]:
        """Every array by name: as a tensor, or in NumPy if it is among the `numpy_names`."""
        data = _Summing(self.file, _header_checksum(self.outline, self.entries))
        on_host = set(numpy_names)
        arrays: dict[str, Any] = {}
        for name in self.names():
            element = BY_CODE[self.entries[name]["dtype"]]
            shape = tuple(self.entries[name]["shape"])
            if name in on_host:
                arrays[name] = read_array(data, element, math.prod(shape)).reshape(shape)
            else:
                arrays[name] = read_tensor(data, element, shape, device)
        check(self.checksum in (None, str(data.checksum)), "it is damaged: its checksum is wrong")
        return arrays


class _Summing:
    """A file that keeps the checksum of what has been read from it."""

    def __init__(self, file: IO[bytes], checksum: int) -> None:
        self.file = file
        self.checksum = checksum

    def read(self, count: int) -> bytes:
        data = self.file.read(count)
        self.checksum = zlib.crc32(data, self.checksum)
        return data
