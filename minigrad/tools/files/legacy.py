"""Reading what `torch.save` wrote before PyTorch 1.6. The format has no checksum.

It is five pickles in a row: a magic number, a version, facts about the machine, the object, and
the keys of its storages. Then comes each storage, after eight bytes that count its elements. So
the tensors are made first, and filled afterwards.
"""

import io
import pickle
from typing import IO, Any

from ...core import Tensor
from ...ops.creation import empty
from . import plain_data, trusted
from .elements import check, read_bytes, read_tensor
from .paths import bytes_left
from .storages import Options, Storage, Storages

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
STARTS = [pickle.dumps(MAGIC_NUMBER, protocol) for protocol in range(pickle.HIGHEST_PROTOCOL + 1)]
COUNT_BYTES = 8


def is_start(file: IO[bytes]) -> bool:
    start = file.read(max(map(len, STARTS)))
    file.seek(-len(start), io.SEEK_CUR)
    return start.startswith(tuple(STARTS))


def read(file: IO[bytes], options: Options) -> Any:
    return _Reader(file, options).load()


class _Reader:
    def __init__(self, file: IO[bytes], options: Options) -> None:
        self.file = file
        self.options = options
        self.budget = plain_data.Budget(bytes_left(file))
        self.unfilled: dict[str, tuple[Storage, Tensor]] = {}
        self.unpicklers: list[trusted.Unpickler] = []

    def load(self) -> Any:
        storages = Storages(self.allocate, self.options.device)
        _, _, machine, result, keys = [self.next_pickle(storages) for _ in range(5)]
        storages.finish()
        check(machine["little_endian"], "it is big-endian")
        for key in keys:
            self.fill(key, storages.sizes[key])
        check(not self.unfilled, "it is damaged: a storage is missing")
        while self.unpicklers:
            self.unpicklers.pop().adopt()
        return result

    def next_pickle(self, storages: Storages) -> Any:
        names = storages.names()
        if not self.options.is_trusted:
            return plain_data.Unpickler(names, storages.reference, self.budget).load(self.file)
        unpickler = trusted.Unpickler(self.file, self.options.encoding, names, storages.reference)
        self.unpicklers.append(unpickler)
        return unpickler.load()

    def allocate(self, storage: Storage) -> Tensor:
        check(storage.key not in self.unfilled, "a storage has two dtypes")
        check(storage.bytes <= bytes_left(self.file), "it is not a whole file: it ends too soon")
        self.budget.spend(storage.bytes)
        count = storage.bytes // storage.element.width
        flat = empty(count, dtype=storage.element.dtype, device=self.options.device)
        self.unfilled[storage.key] = storage, flat
        return flat

    def fill(self, key: str, size: int) -> None:
        read_bytes(self.file, COUNT_BYTES)  # the pickle has told us already
        if key not in self.unfilled:  # only tensors without elements use it
            read_bytes(self.file, size)
            return
        storage, flat = self.unfilled.pop(key)
        check(size == flat.numel() * storage.element.width, "a storage has the wrong size")
        flat.copy_(read_tensor(self.file, storage.element, tuple(flat.shape), flat.device))
