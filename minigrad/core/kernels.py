"""Second reading: from the text in cl_kernels/ to a kernel that can be launched."""

import re
import struct
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np

from .device import Formula
from .dtypes import DType
from .layout import MAX_DIMS, Shape

FOLDER = Path(__file__).parents[1] / "cl_kernels"
if not FOLDER.is_dir():  # in a clone it is beside the package
    FOLDER = Path(__file__).parents[2] / "cl_kernels"

COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
HEADING = re.compile(r"\b(?:__)?kernel\s+void\s+(\w+)\s*\(([^)]*)\)(\s*\{)")
QUALIFIERS = re.compile(r"\b(__)?(const|constant|global|restrict|volatile)\b|\*")
C_TYPES = "char uchar short ushort int uint long ulong float double".split()  # noqa: SIM905
NUMBERS = dict(zip(C_TYPES, "bBhHiIqQfd"))  # NumPy's letter for each


@cache
def read(name: str) -> str:
    return (FOLDER / f"{name}.cl").read_text(encoding="utf-8")


def prelude(dtype: DType, **more: Any) -> str:
    """What every program starts with. It says what `real` and `stored` stand for."""
    macros = {
        "real": dtype.real,
        "stored": dtype.c,
        f"REAL_IS_{dtype.real.upper()}": 1,
        "MAX_DIMS": MAX_DIMS,
    }
    lines = [f"#define {name} {value}\n" for name, value in (macros | more).items()]
    return "".join(lines) + read("prelude")


def map_source(template: str, f: Formula, outs: Sequence[DType], inputs: Sequence[Any]) -> str:
    """The text of map.cl, filled in for one formula. An input whose dtype is None is a number."""
    parameters = []
    loads = []
    stores = []
    for i, dtype in enumerate(outs):
        where = {"array": f"out{i}", "at": f"place(&grid, {i}, i)"}
        parameters.append(f"global {dtype.c} *out{i}")
        old = dtype.load.format(**where) if f.updates else 0
        loads.append(f"real y{i} = {old};")
        stores.append(dtype.store.format(**where, value=f"y{i}") + ";")
    arrays = len(outs)
    for i, dtype in enumerate(inputs):
        if dtype is None:
            parameters.append(f"real x{i}")
            continue
        parameters.append(f"global const {dtype.c} *in{i}")
        value = dtype.load.format(array=f"in{i}", at=f"place(&grid, {arrays}, i)")
        loads.append(f"real x{i} = {value};")
        arrays += 1
    return Template(template).substitute(
        name=f"map_{f.name}",
        parameters=", ".join(parameters),
        body="\n    ".join(loads + f.c.splitlines() + stores),
    )


def grid(dims: Sequence[tuple[int, Shape]]) -> bytes:
    """A `Grid` of grid.cl, from what `merge_dims` gives. A new shape thus compiles nothing."""
    table = np.zeros((1 + len(dims[0][1]), MAX_DIMS), np.int32)
    for d, (size, strides) in enumerate(dims):
        table[:, d] = size, *strides
    count = table[0, : len(dims)].prod()
    return struct.pack("ii", count, len(dims)) + table.tobytes()


class Parameter(NamedTuple):
    name: str
    type: str
    is_pointer: bool
    is_const: bool


def _parse(declaration: str) -> Parameter:
    *words, name = QUALIFIERS.sub(" ", declaration).split()
    return Parameter(
        name,
        type=" ".join(words).replace("unsigned ", "u"),
        is_pointer="*" in declaration,
        is_const=bool(re.search(r"\b(__)?const(ant)?\b[^*]*\*", declaration)),
    )


def with_offsets(text: str) -> tuple[str, dict[str, list[Parameter]]]:
    """Let kernels start anywhere in a buffer, and list each kernel's parameters.

    OpenCL passes only whole buffers, but an array starts somewhere inside a segment. So every
    `float *x` gains a `long x_start` at the front of the list, and the kernel begins with
    `x += x_start`. No line moves, so the compiler's messages still point to the right place.
    """
    kernels = {}

    def rewrite(heading: re.Match[str]) -> str:
        name, declared, brace = heading.groups()
        kernels[name] = [_parse(each) for each in declared.split(",") if each.strip()]
        pointers = [p.name for p in kernels[name] if p.is_pointer]
        starts = "".join(f"long {x}_start, " for x in pointers)
        steps = "".join(f" {x} += {x}_start;" for x in pointers)
        return f"kernel void {name}({starts}{declared}){brace}{steps}"

    bare = COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)
    return HEADING.sub(rewrite, bare), kernels


class Kernel:
    """One kernel of a compiled program."""

    has_run = False  # for the library

    def __init__(self, name: str, program: Any, parameters: list[Parameter], real: str) -> None:
        self.name = name
        self.program = program
        self.parameters = parameters
        self.real = real
        pointers = [i for i, p in enumerate(parameters) if p.is_pointer]
        self.offsets = [0] * len(pointers)  # the driver's arguments begin with these
        self.arrays = []  # for each: where its offset goes, where it goes, and if it is written
        for n, i in enumerate(pointers):
            self.arrays.append((n, len(pointers) + i, not parameters[i].is_const))
        self.handle = self.new_handle()

    def new_handle(self) -> Any:
        """The driver's object. Declaring the types of its numbers makes launching far faster."""
        import pyopencl

        letters = NUMBERS | {"real": NUMBERS.get(self.real)}
        types: list[Any] = [np.int64] * len(self.offsets)
        for p in self.parameters:
            letter = letters.get(p.type, "V1")  # V: the bytes of a struct
            types.append(None if p.is_pointer else np.dtype(letter))
        handle = pyopencl.Kernel(self.program, self.name)
        handle.set_scalar_arg_dtypes(types)
        return handle
