"""Finding the line of the user's program that led into the library."""

import os
import sys
import warnings
from functools import cache
from types import FrameType

import numpy as np

_LIBRARY = os.path.dirname(__file__) + os.sep
_NUMPY = os.path.dirname(np.__file__) + os.sep
_PYTHON = os.path.dirname(os.__file__) + os.sep
_INSTALLED = {"site-packages", "dist-packages"}


def frames() -> list[FrameType]:
    """The calls that led here, innermost first, as far as the first that is not the library's."""
    found = [sys._getframe(1)]
    while found[-1].f_back and found[-1].f_code.co_filename.startswith((_LIBRARY, _NUMPY)):
        found.append(found[-1].f_back)
    return found


def caller() -> tuple[str, str]:
    """The user's line, as "file:number" or "Cell In[3]:number", and what of ours it called."""
    called, user = frames()[-2:]
    return f"{file_of(user)}:{user.f_lineno}", called.f_code.co_name


def file_of(frame: FrameType) -> str:
    file = frame.f_code.co_filename
    shell = frame.f_globals.get("get_ipython", lambda: None)()
    if shell and hasattr(shell.compile, "format_code_name"):  # a cell's file is a mere number
        return " ".join(shell.compile.format_code_name(file) or [file])
    return file


@cache
def is_users_file(file: str) -> bool:
    """Whether it is neither minigrad's, Python's, nor an installed package's."""
    is_installed = not _INSTALLED.isdisjoint(file.split(os.sep))
    return not is_installed and not file.startswith((_LIBRARY, _PYTHON, "<"))


def is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    if file.startswith("<"):  # it was typed at a prompt, or else generated
        return frame.f_globals.get("__name__") == "__main__"
    return is_users_file(file)


def users_frame(frame: FrameType | None) -> FrameType | None:
    """The first that is the user's, from this one outwards."""
    while frame and not is_users(frame):
        frame = frame.f_back
    return frame


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning that points to the user's line."""
    warnings.warn(message, category, stacklevel=len(frames()))
