"""From the files in cl_kernels/ to source text that a driver can compile."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .device import Formula
from .dtypes import DType, boolean

_PACKAGE = Path(__file__).parent.parent
# Installed, the kernels are inside the package. In a clone they are beside it.
FOLDER = next(p for p in (_PACKAGE / "cl_kernels", _PACKAGE.parent / "cl_kernels") if p.is_dir())

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(r"\b(?:__)?kernel\s+void\s+(\w+)\s*\(([^)]*)\)(\s*\{)")
_QUALIFIERS = {"const", "constant", "global", "restrict", "volatile"}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    is_pointer: bool
    is_const: bool


@cache
def read(name: str) -> str:
    return (FOLDER / f"{name}.cl").read_text(encoding="utf-8")


def real(dtype: DType) -> str:
    """The C type in which `dtype` is computed. Booleans are computed as 0 and 1."""
    return "int" if dtype is boolean else dtype.c


def program(text: str, dtype: DType, width: int, team: int) -> str:
    """`text`, after the helpers that all our kernels share, for elements of type `dtype`."""
    settings = {"real": real(dtype), "stored": dtype.c, "WIDTH": width, "TEAM": team}
    settings[f"REAL_IS_{real(dtype).upper()}"] = 1
    header = "".join(f"#define {name} {value}\n" for name, value in settings.items())
    return header + read("common") + read("math") + read("elementwise") + text


def map_kernel(f: Formula, outs: Sequence[DType], inputs: Sequence[DType | None]) -> str:
    """map.cl, filled in for one formula. An input without a dtype is a plain number."""
    parameters, loads, stores = [], [], []
    for i, dtype in enumerate(outs):
        parameters.append(f"global {dtype.c} *out{i}")
        loads.append(f"vec y{i};")
        stores.append(f"store_{dtype.c}(y{i}, out{i} + AT({i}), STEP({i}), lanes);")
    arrays = len(outs)
    for i, kind in enumerate(inputs):
        if kind is None:
            parameters.append(f"real in{i}")
            loads.append(f"vec x{i} = in{i};")
        else:
            parameters.append(f"global const {kind.c} *in{i}")
            loads.append(f"vec x{i} = load_{kind.c}(in{i} + AT({arrays}), STEP({arrays}), lanes);")
            arrays += 1
    body = "\n            ".join([*loads, *f.c.splitlines(), *stores])
    text = read("map").replace("$name", f"map_{f.name}").replace("$arrays", str(arrays))
    return text.replace("$parameters", ", ".join(parameters)).replace("$body", body)


def with_offsets(text: str) -> tuple[str, dict[str, list[Parameter]]]:
    """Let kernels start anywhere in a buffer, and list each kernel's parameters.

    OpenCL passes only whole buffers, but an array starts somewhere inside a segment. So every
    `float *x` gains a `long x_start`, and the kernel begins with `x += x_start`. No line moves,
    so the compiler's messages still point to the right place.
    """
    kernels = {}

    def rewrite(match: re.Match[str]) -> str:
        name, declared, brace = match.groups()
        pieces = [piece for piece in declared.split(",") if piece.strip()]
        kernels[name] = parameters = [_parse(piece) for piece in pieces]
        starts = [f", long {p.name}_start" if p.is_pointer else "" for p in parameters]
        steps = "".join(f" {p.name} += {p.name}_start;" for p in parameters if p.is_pointer)
        return f"kernel void {name}({','.join(map(str.__add__, pieces, starts))}){brace}{steps}"

    bare = _COMMENT.sub(lambda comment: " " + "\n" * comment.group().count("\n"), text)
    return _KERNEL.sub(rewrite, bare), kernels


def _parse(declaration: str) -> Parameter:
    *words, name = re.findall(r"\w+", declaration)
    words = [word.removeprefix("__") for word in words]
    kind = " ".join(word for word in words if word not in _QUALIFIERS).replace("unsigned ", "u")
    return Parameter(name, kind, "*" in declaration, "const" in words or "constant" in words)
