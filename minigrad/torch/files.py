"""`torch.save` writes PyTorch's own archive, and takes anything that pickles, such as a model."""

from typing import Any

from ..tools.files import File, archive_writer, load

__all__ = ["load", "save"]


def save(
    obj: Any, f: File, *, pickle_protocol: int = 2, _use_new_zipfile_serialization: bool = True
) -> None:
    """Write a file that both libraries' `load` reads. It is always a zip archive."""
    archive_writer.save(obj, f, pickle_protocol)
