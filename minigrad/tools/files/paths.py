"""Paths and file objects. A file is never left half written."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

File = str | os.PathLike[str] | IO[bytes]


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


def rewound(file: IO[bytes], taken: bytes) -> IO[bytes]:
    """The file as it was before `taken` was read. A pipe cannot go back, so it is read whole."""
    if not file.seekable():
        return io.BytesIO(taken + file.read())
    file.seek(-len(taken), io.SEEK_CUR)
    return file


def bytes_left(file: IO[bytes]) -> int:
    here = file.tell()
    end = file.seek(0, io.SEEK_END)
    file.seek(here)
    return end - here
