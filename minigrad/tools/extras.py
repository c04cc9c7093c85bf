"""Libraries that only some features need."""

import importlib
import sys
from typing import Any

# mpi4py is only a binding: it needs an MPI library too, and raises RuntimeError without one.
_MPI = "mpi4py impi-rt" if sys.platform == "win32" else "mpi4py mpich"


def require(module: str, extra: str) -> Any:
    """Import `module`, or say how to install it."""
    try:
        return importlib.import_module(module)
    except (ImportError, RuntimeError) as error:
        package = module.partition(".")[0]
        packages = {"mpi4py": _MPI, "PIL": "pillow"}.get(package, package)
        ways = f'`pip install {packages}`, or `pip install ".[{extra}]"` in a clone of minigrad'
        raise ImportError(f"this needs {package}: run {ways}") from error
