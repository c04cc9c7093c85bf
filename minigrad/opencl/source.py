"""From the files in cl_kernels/tuned/ to source text that a driver can compile."""

import re
from collections.abc import Sequence
from string import Template

from ..core import DType, Formula
from ..core.kernels import prelude, read
from . import tiles

BODY_INDENT = " " * 16  # as in tuned/map.cl, for whoever reads the compiled text
LONG_FORMULA = 3  # calls. In a longer one each step waits for the last, so two vectors go at once


def _for_vectors(plain: str) -> str:
    return re.sub(r"\breal\b", "vec", plain).replace("\nstatic ", "\nINLINE ")


def tuned_program(text: str, calls: str, dtype: DType, width: int, **more: int) -> str:
    """`text` after the tuned kernels' helpers, and the functions that it `calls`, for vectors."""
    macros = tiles.DEFINES | {
        "WIDTH": width,
        "TILE": tiles.tile_height(width),
        "MOST_SIDES": tiles.tile_sides(width),
    }
    helpers = read("tuned/vectors") + read("tuned/math")
    functions = _for_vectors(calls and read(calls))
    return prelude(dtype, **macros, **more) + helpers + functions + text


def tuned_map(f: Formula, outs: Sequence[DType], inputs: Sequence[DType | None]) -> str:
    """tuned/map.cl, filled in for one formula. An input whose dtype is None is a number."""
    parameters = []
    loads = []
    stores = []
    for i, dtype in enumerate(outs):
        parameters.append(f"global {dtype.c} *out{i}")
        where = _vector_at(f"out{i}", i)
        loads.append(f"real y{i} = load_{_access(dtype)}({where});" if f.updates else f"real y{i};")
        stores.append(f"store_{_access(dtype)}(y{i}, {where});")
    arrays = len(outs)
    differences = []  # all hold if no result is written over an input
    for i, kind in enumerate(inputs):
        if kind is None:
            parameters.append(f"real in{i}")
            loads.append(f"real x{i} = in{i};")
            continue
        parameters.append(f"global const {kind.c} *in{i}")
        loads.append(f"real x{i} = load_{_access(kind)}({_vector_at(f'in{i}', arrays)});")
        differences += [f"(global void *)out{j} != (global void *)in{i}" for j in range(len(outs))]
        arrays += 1
    body = f"\n{BODY_INDENT}".join(loads + f.c.splitlines() + stores)
    is_long = f.c.count("(") > LONG_FORMULA
    narrow = {each: None for each in (*outs, *inputs) if each and each.wide is not each}
    return "".join(map(_narrow_access, narrow)) + Template(read("tuned/map")).substitute(
        name=f"map_{f.name}",
        parameters=", ".join(parameters),
        arrays=arrays,
        results=len(outs),
        apart="false" if f.updates else " && ".join(["true", *differences]),
        vectors=2 if is_long else 1,
        body=_for_vectors(body),
        dense_body=_for_vectors(_interleaved(body) if is_long else body),
    )


def _access(dtype: DType) -> str:
    """The T of its load_T and store_T. In vectors.cl that is the C type, and uchar is bool."""
    return dtype.c if dtype.wide is dtype else dtype.name


def _narrow_access(dtype: DType) -> str:
    return Template(read("tuned/narrow")).substitute(
        name=dtype.name,
        c=dtype.c,
        load=dtype.load.format(array="p", at="at"),
        store=dtype.store.format(array="p", at="at", value="value"),
    )


def _vector_at(pointer: str, array: int) -> str:
    return f"{pointer} + AT({array}, j), STEP({array}), lanes"


def _interleaved(body: str) -> str:
    """Each statement for the vector at j, and then for the one at j_next."""
    names = ["j", *re.findall(r"\breal (\w+)", body)]
    variables = re.compile(rf"\b({'|'.join(names)})\b")
    return re.sub(r"[^{};]+;", lambda line: line[0] + variables.sub(r"\1_next", line[0]), body)
