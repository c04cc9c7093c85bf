"""Reading the zip archive of `torch.save`: one pickle, and a record for each storage.

zipfile verifies a record's CRC-32 when its last byte is read, so records are read whole.
"""

import io
import json
import struct
import zipfile
from typing import IO, Any

from ...core import Device, Tensor
from ...devices import get_device
from . import plain_data, trusted
from .elements import PIECE, check, read_bytes, read_tensor
from .storages import Options, Storage, Storages

START = b"PK\x03\x04"
# PyTorch is told that everything is on "cpu". In an archive whose folder has this name, a record
# that PyTorch ignores says what was not on the default device.
OUR_FOLDER = "saved-by-minigrad"
DEVICES = "devices.json"

END = b"PK\x05\x06"
END_RECORD = struct.Struct("<12xIIH")  # the directory's size and offset, and a comment's length
ZIP64_RECORDS = 76  # bytes that may lie between the directory and the end record
ZIP64_DIRECTORY = struct.Struct("<40xQQ")  # in the first of those: its size and offset again


def read(file: IO[bytes], options: Options) -> Any:
    """Read the archive that starts where the file stands, and leave the file at its end."""
    start = file.tell()
    if not _is_last(file, start):
        file = _cut_out(file, start)
        start = 0
    end = file.seek(0, io.SEEK_END)
    result = _Archive(file, end - start, options).load()
    file.seek(end)
    return result


def _is_last(file: IO[bytes], start: int) -> bool:
    """zipfile works backwards from the end of the file, so it sees only the last archive."""
    end = file.seek(0, io.SEEK_END)
    file.seek(max(end - END_RECORD.size, start))
    if file.read(len(END)) != END:
        return False
    try:
        records = zipfile.ZipFile(file).infolist()
    except (zipfile.BadZipFile, OSError):
        return False
    return min((record.header_offset for record in records), default=-1) == start


def _cut_out(file: IO[bytes], start: int) -> IO[bytes]:
    """A copy of an archive that something follows: up to the end record that fits its place."""
    file.seek(start)
    data = bytearray()
    searched = 0
    while piece := file.read(PIECE):
        data += piece
        limit = max(len(data) - END_RECORD.size + len(END), 0)  # only whole records
        while (place := data.find(END, searched, limit)) >= 0:
            searched = place + 1
            if _ends_archive(data, place):
                length = place + END_RECORD.size
                file.seek(start + length)
                return io.BytesIO(memoryview(data)[:length])
        searched = max(searched, limit - len(END))
    raise RuntimeError("it is not a whole zip archive: its end is missing or damaged")


def _ends_archive(data: bytearray, place: int) -> bool:
    size, offset, _ = END_RECORD.unpack_from(data, place)
    if offset + size == place:
        return True
    place -= ZIP64_RECORDS
    return place > 0 and sum(ZIP64_DIRECTORY.unpack_from(data, place)) == place


class _Archive:
    def __init__(self, file: IO[bytes], size: int, options: Options) -> None:
        self.options = options
        self.budget = plain_data.Budget(size)
        self.zip = zipfile.ZipFile(file)
        records = self.zip.infolist()
        self.records = {record.filename.partition("/")[2]: record for record in records}
        if not any(record.CRC for record in records):  # PyTorch can be told to leave them out
            for record in records:
                del record.CRC
        self.devices = None
        if any(record.filename.startswith(f"{OUR_FOLDER}/") for record in records):
            self.devices = json.loads(self.contents(DEVICES))

    def load(self) -> Any:
        if "byteorder" in self.records:
            check(self.contents("byteorder") == b"little", "it is big-endian")
        check("constants.pkl" not in self.records, "it is TorchScript; save a state_dict() instead")
        program = io.BytesIO(self.contents("data.pkl"))
        storages = Storages(self.storage, self.options.device)
        names = storages.names()
        if self.devices is not None:
            in_order = iter(self.devices["objects"])
            names["torch.device"] = lambda kind: self.device(next(in_order))
        if self.options.is_trusted:
            unpickler = trusted.Unpickler(program, self.options.encoding, names, storages.reference)
            result = unpickler.load()
            unpickler.adopt()
        else:
            result = plain_data.Unpickler(names, storages.reference, self.budget).load(program)
        storages.finish()
        return result

    def open(self, name: str) -> IO[bytes]:
        check(name in self.records, f"it is a zip archive without torch.save's {name}")
        record = self.records[name]
        check(record.header_offset >= 0, f"{name} is damaged")
        self.budget.spend(record.file_size)
        return self.zip.open(record)

    def contents(self, name: str) -> bytearray:
        with self.open(name) as record:
            data = read_bytes(record, self.records[name].file_size)
            record.read()  # so that even a record that claims to be empty is verified
        return data

    def storage(self, storage: Storage) -> Tensor:
        name = f"data/{storage.key}"
        count, rest = divmod(storage.bytes, storage.element.width)
        saved_from = self.devices and self.devices["storages"].get(storage.key)
        with self.open(name) as record:
            is_whole = self.records[name].file_size == storage.bytes and not rest
            check(is_whole, f"{name} is damaged: it has the wrong size")
            return read_tensor(record, storage.element, (count,), self.device(saved_from))

    def device(self, saved_from: str | None) -> Device:
        return get_device(self.options.device or saved_from)
