"""`explain`: an operation's gradient, what it saves, and its kernels, read from the source."""

import ast
import difflib
import inspect
import re
import textwrap
from typing import Any

from ..core import REGISTRY, Elementwise, Op, Primitive
from ..core.kernels import read
from ..ops.fused import Fused

# Where in cl_kernels/ the operations that are not elementwise do their work. Views do none.
_FILES = {
    "tuned/matmul": ["matmul", "linear", "conv2d", "conv_transpose2d"],
    "tuned/reduce": ["sum", "amax", "amin"],
    "tuned/index": ["take", "put", "scatter_add", "arange"],
    "tuned/softmax": ["softmax", "cross_entropy"],
    "tuned/moments": ["layer_norm", "rms_norm", "group_norm", "batch_norm", "variance"],
    "tuned/layer_norm": ["layer_norm", "rms_norm"],
    "tuned/group_norm": ["group_norm"],
    "tuned/batch_norm": ["batch_norm"],
    "tuned/variance": ["variance"],
    "tuned/cumsum": ["cumsum"],
    "tuned/distances": ["distances"],
    "tuned/attention": ["attention"],
    "tuned/recurrent": ["rnn_cell", "gru_cell", "lstm_cell", "rnn", "gru", "lstm"],
    "tuned/pooling": ["max_pool2d"],
    "tuned/random": ["dropout", "attention"],
    "map": ["copy", "assign", "paste", "cat", "flip", "full", "eye"],
}
_WITH_WORKSPACE = [*_FILES["tuned/recurrent"], "attention", "max_pool2d", "variance", "batch_norm"]


class _Text(str):
    """Shows its lines as they are at the prompt and in a notebook, without needing print()."""

    __repr__ = str.__str__


def explain(name: str) -> str:
    """How the operation `name`, such as "tanh" or "matmul", works forwards and backwards."""
    if name not in REGISTRY:
        close = difflib.get_close_matches(str(name), REGISTRY, 3)
        hint = f"did you mean {' or '.join(close)}? " if close else ""
        others = f"Other functions are composed from these: {', '.join(sorted(REGISTRY))}"
        raise ValueError(f"explain: {name!r} is not a basic operation; {hint}{others}")
    op = REGISTRY[name]
    sections = {"The gradient, given the gradient g of the result `out`": derivatives(op)}
    sections["Saved for backward"] = saved(op)
    if isinstance(op, Elementwise):
        functions = "|".join([f"{name}_value", *(f"{name}_d{x}" for x in op.inputs)])
        pattern = re.compile(rf"^static real (?:{functions})\(.*?}}$", re.DOTALL | re.MULTILINE)
        title = "OpenCL C, from cl_kernels/elementwise.cl (map.cl is the kernel)"
        sections[title] = "\n".join(pattern.findall(read("elementwise")))
    for file in (file for file, names in _FILES.items() if name in names):
        sections[f"OpenCL C, from cl_kernels/{file}.cl"] = read(file).strip()
    parts = [f"{title}:\n{textwrap.indent(text, '    ')}" for title, text in sections.items()]
    return _Text("\n\n".join([name, *parts]))


def derivatives(op: Op) -> str:
    if isinstance(op, Primitive):
        lines = [f"d{x} = {_code(rule)}" for x, rule in zip(op.inputs, op.rules) if rule]
        return "\n".join(lines) or "none"
    if isinstance(op, Fused):
        return f"that of this composite, which its kernels match:\n{_code(op.composite)}"
    return _code(op.backward)


def saved(op: Op) -> str:
    if isinstance(op, Primitive):
        alone = {x: op.saves(tuple(x == y for y in op.inputs)) for x in op.inputs}
        needs = [f"{' and '.join(kept)} for d{x}" for x, kept in alone.items() if kept]
        return "; ".join(needs) or "nothing"
    return ", ".join([*op.saves(()), *["a workspace"] * (op.name in _WITH_WORKSPACE)]) or "nothing"


def _code(function: Any) -> str:
    """A rule's expression if it is only one, else its whole definition."""
    code = function.__code__
    for node in ast.walk(ast.parse("".join(inspect.findsource(code)[0]))):
        if isinstance(node, (ast.Lambda, ast.FunctionDef)) and node.lineno == code.co_firstlineno:
            if isinstance(node, ast.FunctionDef):
                expression = node.body[0].value if isinstance(node.body[0], ast.Return) else None
                return ast.unparse(expression or node)
            if tuple(arg.arg for arg in node.args.args) == code.co_varnames[: code.co_argcount]:
                return ast.unparse(node.body)
    raise OSError(f"explain: the source of {function} is not available")
