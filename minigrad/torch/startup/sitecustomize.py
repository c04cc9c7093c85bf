"""Python imports this as it starts: in the program that `run` launches, and in its children.

It makes `torch` mean minigrad, and then leaves `sys.path` as it would have been.
"""

import os
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent


def _execute(spec: Any) -> None:
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)


def _run_hidden_sitecustomize() -> None:
    """The installation or the user may have one too."""
    sys.path[:] = [folder for folder in sys.path if Path(folder) != HERE]
    this = sys.modules.pop(__name__)
    hidden = find_spec(__name__)
    sys.modules[__name__] = this
    if hidden:
        _execute(hidden)


def _install() -> None:
    if "minigrad" not in sys.modules:  # by its path: it may have been found in the working folder
        _execute(spec_from_file_location("minigrad", HERE.parents[1] / "__init__.py"))
    import_module("minigrad.torch.report").start_if_asked()
    import_module("minigrad.torch").install()


if __name__ == "sitecustomize":
    try:
        _run_hidden_sitecustomize()
    finally:
        if os.environ.get("MINIGRAD_RUN_PREFIX") == sys.prefix:  # else it is some other Python
            _install()
