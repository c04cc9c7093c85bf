"""Fetching a file. It gets its name only once all of it has come, with the right checksum."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..tools.files.paths import replacing

PIECE = 2**18  # bytes read at a time
PATIENCE = 60  # seconds of silence from the server
BAR = 30  # characters


def fetch(url: str, path: Path, algorithm: str, prefix: str | None, progress: bool = True) -> None:
    """The file's hash by `algorithm`, in hexadecimal, must begin with `prefix`."""
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with _folders_for(path), replacing(path) as file:
        for piece in _pieces(url, path, progress):
            file.write(piece)
            digest.update(piece)
        if not digest.hexdigest().startswith(prefix or ""):
            raise RuntimeError(
                f"the download from {url} has the wrong checksum: its {algorithm} hash is "
                f"{digest.hexdigest()}, and should begin with {prefix}"
            )


@contextmanager
def _folders_for(path: Path) -> Iterator[None]:
    """Those that are made here go again if they stay empty."""
    new = [folder for folder in path.parents if not folder.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with suppress(OSError):
            for folder in new:
                folder.rmdir()


def _pieces(url: str, path: Path, progress: bool) -> Iterator[bytes]:
    # These are slow to import, and most programs download nothing.
    from http.client import HTTPException
    from urllib.error import URLError
    from urllib.request import Request, urlopen

    request = Request(url, headers={"User-Agent": "minigrad"})  # some hosts turn Python's away
    try:
        with urlopen(request, timeout=PATIENCE) as reply:
            total = int(reply.headers.get("Content-Length", 0))
            pieces = iter(lambda: reply.read(PIECE), b"")
            yield from _with_bar(pieces, path.name, total) if progress else pieces
            if getattr(reply, "length", 0):  # what is still owed
                raise ConnectionError(f"it broke off {reply.length} bytes before the end")
    except (OSError, HTTPException) as error:
        cause = error.reason if type(error) is URLError else error
        advice = f"You can also fetch it elsewhere, and save it as {path}"
        raise URLError(f"cannot download {url}: {cause}. {advice}") from error


def _with_bar(pieces: Iterator[bytes], name: str, total: int) -> Iterator[bytes]:
    """The bar is drawn again whenever it grows, or with no known total at each piece."""
    received = 0
    drawn = None
    try:
        for piece in pieces:
            received += len(piece)
            bar = "#" * (BAR * received // total if total else 0)
            if bar != drawn or not total:
                line = f"\r{name} [{bar:{BAR}}] {received / 1e6:.1f} MB"
                print(line, end="", file=sys.stderr, flush=True)
                drawn = bar
            yield piece
    finally:
        print(file=sys.stderr)
