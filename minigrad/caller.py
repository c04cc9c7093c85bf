"""Finding the line of the user's program that led into the library."""

import os
import sys
import warnings
from types import FrameType

import numpy as np

_LIBRARY = os.path.dirname(__file__) + os.sep
_NUMPY = os.path.dirname(np.__file__) + os.sep


def frames() -> list[FrameType]:
    """The calls that led here, innermost first, as far as the first that is the user's."""
    found = [sys._getframe(1)]
    while found[-1].f_back and found[-1].f_code.co_filename.startswith((_LIBRARY, _NUMPY)):
        found.append(found[-1].f_back)
    return found


def caller() -> tuple[str, str]:
    """The user's line, as "file:number" or "Cell In[3]:number", and what of ours it called."""
    called, user = frames()[-2:]
    file, shell = user.f_code.co_filename, user.f_globals.get("get_ipython", lambda: None)()
    if shell and hasattr(shell.compile, "format_code_name"):  # a cell's file is a mere number
        file = " ".join(shell.compile.format_code_name(file) or [file])
    return f"{file}:{user.f_lineno}", called.f_code.co_name


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """A warning that points to the user's line."""
    warnings.warn(message, category, stacklevel=len(frames()))
