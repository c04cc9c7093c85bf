"""Write the .pyi files through which editors and mypy see what minigrad binds at run time."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import minigrad as mg
from minigrad import functions

ROOT = Path(__file__).resolve().parent.parent
HEADER = """# Written by scripts/stubs.py: run `make reference` rather than edit it.

import builtins
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from {core}device import Device
from {core}dtypes import DType
from {core}layout import Shape
from {core}tensor import Tensor
"""
KNOWN = {"Any", "Callable", "Device", "DType", "Iterator", "None", "Sequence", "Shape", "Tensor"}


def annotation(text, default):
    """A type in the words that the stub has. It cannot name a class from outside the core."""
    if text is inspect.Parameter.empty:
        return default
    if not isinstance(text, str):
        text = re.sub(r"\b(?!np|numpy)[a-z_][\w.]*\.", "", inspect.formatannotation(text))
    text = text.replace("numpy.", "np.")
    text = re.sub(r"\b[A-Z]\w+", lambda found: found[0] if found[0] in KNOWN else "Any", text)
    return re.sub(r"\b(bool|int|float|type)\b", r"builtins.\1", text)  # methods hide these names


def declaration(name, function, first):
    signature = inspect.signature(function)
    parameters = [
        p.replace(
            annotation=annotation(p.annotation, "Any"),
            default=p.empty if p.default is p.empty else ...,
        )
        for p in signature.parameters.values()
    ]
    if first:
        parameters[0] = parameters[0].replace(name=first, annotation="Tensor")
    text = str(inspect.Signature(parameters)).replace("'", "").replace("Ellipsis", "...")
    doc = (inspect.getdoc(function) or "").split("\n")[0]
    body = f'"""{doc} """' if doc and not name.startswith("__") else "..."
    result = annotation(signature.return_annotation, "Tensor")
    return f"def {name}{text.replace('self: Tensor', 'self')} -> {result}:\n    {body}"


def bound():
    own = inspect.getsource(mg.Tensor)
    lines = ["def __hash__(self) -> builtins.int: ..."]
    for name, thing in sorted(vars(mg.Tensor).items()):
        if f"def {name}(" in own:
            continue
        if isinstance(thing, property):
            result = {"is_leaf": "builtins.bool"}.get(name, "Tensor")
            lines += ["@property", f'def {name}(self) -> {result}:\n    """{thing.__doc__} """']
            if thing.fset:
                lines += [f"@{name}.setter", f"def {name}(self, value: {result}) -> None: ..."]
        elif inspect.isfunction(thing):
            lines.append(declaration(name, thing, "self"))
    body = "\n".join(lines).replace("\n", "\n    ")
    return f"{HEADER.format(core='.')}\nclass Bound:\n    {body}\n"


def as_functions():
    names = functions.__all__
    lines = [
        declaration(name, f, "input" if name in functions.FUNCTIONS else None)
        for name in names
        if (f := getattr(functions, name))
    ]
    return "\n".join([HEADER.format(core=".core."), f"__all__ = {names!r}", *lines])


def tidied(path, text):
    for command in (["check", "--fix-only", "--quiet"], ["format"]):
        arguments = [sys.executable, "-m", "ruff", *command, "--stdin-filename", path]
        text = subprocess.check_output(arguments, input=text, text=True, cwd=ROOT)
    return text


if __name__ == "__main__":
    stale = []
    for name, write in {"core/bound.pyi": bound, "functions.pyi": as_functions}.items():
        path = ROOT / "minigrad" / name
        text = tidied(path, write())
        if "--check" not in sys.argv:
            path.write_text(text, encoding="utf-8")
        elif text != path.read_text(encoding="utf-8"):
            stale.append(name)
    sys.exit(f"{' and '.join(stale)} out of date: run `make reference`" if stale else 0)
