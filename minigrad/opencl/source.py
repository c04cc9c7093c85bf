"""From the files in cl_kernels/ to source text that a driver can compile."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import Template

from ..core import Formula
from ..core.dtypes import DType, boolean
from . import tiles

_PACKAGE = Path(__file__).parent.parent
# Installed, the kernels are inside the package. In a clone they are beside it.
FOLDER = next(p for p in (_PACKAGE / "cl_kernels", _PACKAGE.parent / "cl_kernels") if p.is_dir())

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(r"\b(?:__)?kernel\s+void\s+(\w+)\s*\(([^)]*)\)(\s*\{)")
_QUALIFIERS = {"const", "constant", "global", "restrict", "volatile"}

# How a map kernel reads an input, and writes an output.
_PLAIN_ACCESS = "{x}[place(&grid, {array}, i)]", "out{i}[place(&grid, {array}, i)] = y{i}{truth};"
_TUNED_ACCESS = (
    "load_{type}({x} + AT({array}, j), STEP({array}), lanes)",
    "store_{type}(y{i}, out{i} + AT({array}, j), STEP({array}), lanes);",
)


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


def _start(dtype: DType, **more: int) -> str:
    settings = {"real": real(dtype), "stored": dtype.c, "REAL_BITS": max(32, 8 * dtype.itemsize)}
    settings |= {f"REAL_IS_{real(dtype).upper()}": 1, **tiles.DEFINES, **more}
    return "".join(f"#define {name} {value}\n" for name, value in settings.items()) + read(
        "prelude"
    )


def _for_vectors(plain: str) -> str:
    return re.sub(r"\breal\b", "vec", plain).replace("\nstatic ", "\nINLINE ")


def plain_program(text: str, functions: str, dtype: DType) -> str:
    """`text` for elements of type `dtype`, after the file of `functions` that it calls, if any."""
    return _start(dtype) + (functions and read(functions)) + text


def tuned_program(text: str, functions: str, dtype: DType, width: int, **more: int) -> str:
    """The same with the helpers of the tuned kernels, and with the functions taking vectors."""
    helpers = (
        read("tuned/vectors") + read("tuned/math") + _for_vectors(functions and read(functions))
    )
    tile = {"TILE": tiles.tile_height(width), "MOST_SIDES": tiles.tile_sides(width)}
    return _start(dtype, WIDTH=width, **tile, **more) + helpers + text


def map_kernel(
    f: Formula, outs: Sequence[DType], inputs: Sequence[DType | None], tuned: bool = False
) -> str:
    """map.cl, filled in for one formula. An input without a dtype is a plain number."""
    load, store = _TUNED_ACCESS if tuned else _PLAIN_ACCESS
    parameters, before, after = [], [], []
    for i, dtype in enumerate(outs):
        parameters.append(f"global {dtype.c} *out{i}")
        old = load.format(x=f"out{i}", array=i, type=dtype.c)
        before.append(f"real y{i} = {old};" if f.updates else f"real y{i};")
        truth = " != 0" if dtype is boolean else ""
        after.append(store.format(i=i, array=i, type=dtype.c, truth=truth))
    arrays = len(outs)
    for i, kind in enumerate(inputs):
        parameters.append(f"global const {kind.c} *in{i}" if kind else f"real in{i}")
        value = load.format(x=f"in{i}", array=arrays, type=kind.c) if kind else f"in{i}"
        before.append(f"real x{i} = {value};")
        arrays += kind is not None
    pairs = [(i, j) for i in range(len(outs)) for j, kind in enumerate(inputs) if kind]
    differences = [f"(global void *)out{i} != (global void *)in{j}" for i, j in pairs]
    apart = "false" if f.updates else " && ".join(differences) or "true"
    body = "\n    ".join([*before, *f.c.splitlines(), *after])
    vectors = 2 if f.c.count("(") > 3 else 1  # at a time, by how many calls the formula makes
    return Template(read("tuned/map" if tuned else "map")).substitute(
        name=f"map_{f.name}", arrays=arrays, parameters=", ".join(parameters), apart=apart,
        body=_for_vectors(body) if tuned else body, vectors=vectors, results=len(outs),
        dense_body=_for_vectors(_in_step(body) if vectors == 2 else body),
    )  # fmt: skip


def _in_step(body: str) -> str:
    """Each statement for the vector at j, and then for the one at j_next.

    In a long formula each step waits for the last. The steps of a second vector fill the gaps.
    """
    variables = re.compile(r"\b(" + "|".join(["j", *re.findall(r"\breal (\w+)", body)]) + r")\b")
    return re.sub(r"[^{};]+;", lambda line: line[0] + variables.sub(r"\1_next", line[0]), body)


def with_offsets(text: str) -> tuple[str, dict[str, list[Parameter]]]:
    """Let kernels start anywhere in a buffer, and list each kernel's parameters.

    OpenCL passes only whole buffers, but an array starts somewhere inside a segment. So every
    `float *x` gains a `long x_start` at the front of the list, and the kernel begins with
    `x += x_start`. No line moves, so the compiler's messages still point to the right place.
    """
    kernels = {}

    def rewrite(match: re.Match[str]) -> str:
        name, declared, brace = match.groups()
        kernels[name] = [_parse(piece) for piece in declared.split(",") if piece.strip()]
        pointers = [p.name for p in kernels[name] if p.is_pointer]
        starts = "".join(f"long {x}_start, " for x in pointers)
        steps = "".join(f" {x} += {x}_start;" for x in pointers)
        return f"kernel void {name}({starts}{declared}){brace}{steps}"

    bare = _COMMENT.sub(lambda comment: " " + "\n" * comment.group().count("\n"), text)
    return _KERNEL.sub(rewrite, bare), kernels


def _parse(declaration: str) -> Parameter:
    *words, name = re.findall(r"\w+", declaration)
    words = [word.removeprefix("__") for word in words]
    kind = " ".join(word for word in words if word not in _QUALIFIERS).replace("unsigned ", "u")
    return Parameter(name, kind, "*" in declaration, "const" in words or "constant" in words)
