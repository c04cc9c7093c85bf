"""Saving and loading. Loading runs no code, unless it is told that the file is trusted.

`save` writes a safetensors file (safetensors.py) with an outline of how its tensors were nested
(outline.py). `load` tells the formats apart by their first bytes, and also reads PyTorch's
(archives.py, legacy.py) and pickles (trusted.py). docs/files.md describes them.
"""

import io
import pickle
from collections.abc import Mapping
from typing import IO, Any

from ...devices import get_device
from . import archives, legacy, outline, safetensors, trusted
from .elements import check
from .paths import File, opened, replacing, rewound
from .plain_data import IF_TRUSTED
from .storages import Options

WHOLE_OBJECT = b"MGPICKLE"  # what minigrad.torch.save of release 0.1.0 wrote before a pickle
MESSAGE_LENGTH = 400  # a damaged file can put megabytes into the text of an error


def save(obj: Any, f: File) -> None:
    """Write a state dict, or any nesting of containers, tensors, arrays and plain values.

    A file is replaced in one step: if saving fails, what was there before is still there.
    """
    text, arrays = outline.describe(obj)
    with replacing(f) as file:
        safetensors.write(file, text, arrays)


def load(
    f: File, map_location: Any = None, *, weights_only: Any = True, mmap: Any = None,
    encoding: str = "utf-8",
) -> Any:  # fmt: skip
    """Read a file of `save` or `torch.save`, or any safetensors file.

    With `weights_only=False` it also opens whole objects and pickles, which runs their code.
    `map_location` is a device; a dict or a function means the default one. `mmap` has no effect.
    `encoding` is that of the strings in a trusted file from Python 2.
    """
    is_trusted = weights_only is False
    options = Options(_device(map_location), is_trusted, encoding)
    with opened(f, "rb") as file:
        try:
            return _read(file, options, is_whole_file=file is not f)
        except (MemoryError, OSError, trusted.MissingClass):
            raise
        except Exception as error:  # a damaged file can trip json, zipfile or NumPy in many ways
            cause = f"it is damaged or unsupported ({error!r})"
            if type(error) is RuntimeError:
                cause = str(error)
            raise RuntimeError(f"load: cannot read {f}: {cause[:MESSAGE_LENGTH]}") from error


def _device(map_location: Any) -> Any:
    if map_location is None:
        return None
    if isinstance(map_location, Mapping) or callable(map_location):
        return get_device()
    return get_device(map_location)


def _read(file: IO[bytes], options: Options, is_whole_file: bool) -> Any:
    start = safetensors.read_start(file)
    if safetensors.is_start(start):
        result = _read_safetensors(file, start, options)
        check(not (is_whole_file and file.read(1)), "it is damaged: bytes follow the last tensor")
        return result
    file = rewound(file, start)
    if start.startswith(archives.START):
        return archives.read(file, options)
    if legacy.is_start(file):
        return legacy.read(file, options)
    if start.startswith(WHOLE_OBJECT):
        check(options.is_trusted, f"it is a whole object, and opening it runs code. {IF_TRUSTED}")
        file.seek(len(WHOLE_OBJECT), io.SEEK_CUR)
    elif not options.is_trusted:
        unknown = "it is not a whole safetensors or torch.save file"
        check(start.startswith(pickle.PROTO), unknown)
        raise RuntimeError(f"{unknown}. It may be a pickle, which runs code. {IF_TRUSTED}")
    return trusted.read_pickle(file, options)


def _read_safetensors(file: IO[bytes], start: bytes, options: Options) -> Any:
    reader = safetensors.Reader(file, start)
    described = outline.parse(reader.outline, reader.names())
    arrays = reader.read(get_device(options.device), described.get("arrays", []))
    return outline.rebuild(described["tree"], arrays)
