"""Getting a dataset's files."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...downloading import PIECE, fetch


@contextmanager
def reading(path: Path, mirror: str, md5: str, download: bool) -> Iterator[None]:
    """Fetch a file if it is missing and that is allowed. If reading it fails, name the cure."""
    if download and not path.exists():
        fetch(mirror + path.name, path, "md5", md5)
    try:
        yield
    except Exception as error:  # a damaged pickle can raise nearly anything
        cure = "is damaged: delete it and" if path.exists() else "was not found:"
        raise RuntimeError(f"{path} {cure} pass download=True ({error})") from error


def check_integrity(fpath: Any, md5: str | None = None) -> bool:
    """Is the file there, and with this checksum if one is given?"""
    if md5 is None or not os.path.isfile(fpath):
        return os.path.isfile(fpath)
    digest = hashlib.md5(usedforsecurity=False)
    with open(fpath, "rb") as file:
        while piece := file.read(PIECE):
            digest.update(piece)
    return digest.hexdigest() == md5


def download_url(url: str, root: Any, filename: Any = None, md5: str | None = None) -> None:
    """Fetch a file into the folder `root`, unless it is there."""
    path = Path(root, filename or os.path.basename(url)).expanduser()
    if not check_integrity(path, md5):
        fetch(url, path, "md5", md5)


def extract_archive(from_path: Any, to_path: Any = None, remove_finished: bool = False) -> Any:
    """Unpack a zip or tar file, by default beside itself. Nothing is written outside `to_path`."""
    to_path = Path(from_path).parent if to_path is None else to_path
    safety: Any = {} if zipfile.is_zipfile(from_path) else {"filter": "data"}
    shutil.unpack_archive(from_path, to_path, **safety)
    if remove_finished:
        os.remove(from_path)
    return to_path


def download_and_extract_archive(
    url: str, download_root: Any, extract_root: Any = None, filename: Any = None,
    md5: str | None = None, remove_finished: bool = False,
) -> None:  # fmt: skip
    download_url(url, download_root, filename, md5)
    archive = Path(download_root, filename or os.path.basename(url)).expanduser()
    extract_archive(archive, extract_root, remove_finished)
