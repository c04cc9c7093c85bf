"""`explain`: an operation's gradient, what it saves, and its kernels, read from the source."""

import ast
import inspect
import re
import textwrap
from typing import Any

from ..core import REGISTRY, Elementwise, Op, Primitive
from ..core.kernels import read
from ..ops.fused import Fused
from .spelling import nearest

_RECURRENT = ["rnn_cell", "gru_cell", "lstm_cell", "rnn", "gru", "lstm"]
_NORMS = ["layer_norm", "rms_norm", "group_norm", "batch_norm"]
_WITH_WORKSPACE = [*_RECURRENT, "attention", "max_pool2d", "variance", "batch_norm", "log_softmax"]

# Where in cl_kernels/ the operations that are not elementwise do their work. Views do none.
_PLAIN = {
    "map": ["copy", "assign", "paste", "cat", "flip", "full", "eye"],
    "reduce": ["sum", "amax", "amin"],
    "matmul": ["matmul", "linear", "conv2d", "conv_transpose2d"],
    "index": ["take", "put", "scatter_add", "arange"],
}
_TUNED = {
    **_PLAIN,
    "reduce": [*_PLAIN["reduce"], "first_extreme"],
    "softmax": ["softmax", "log_softmax", "cross_entropy", "nll_loss"],
    "moments": [*_NORMS, "variance"],
    "layer_norm": ["layer_norm", "rms_norm"],
    "group_norm": ["group_norm"],
    "batch_norm": ["batch_norm"],
    "variance": ["variance"],
    "cumsum": ["cumsum"],
    "distances": ["distances"],
    "attention": ["attention"],
    "recurrent": _RECURRENT,
    "pooling": ["max_pool2d"],
    "random": ["dropout", "attention"],
}


class _Text(str):
    """Shows its lines as they are at the prompt and in a notebook, without needing print()."""

    __repr__ = str.__str__


def explain(name: str) -> str:
    """How the operation `name`, such as "tanh" or "matmul", works forwards and backwards."""
    if name not in REGISTRY:
        close = nearest(str(name), REGISTRY, 3)
        hint = f"did you mean {' or '.join(close)}? " if close else ""
        others = f"Other functions are composed from these: {', '.join(sorted(REGISTRY))}"
        raise ValueError(f"explain: {name!r} is not a basic operation; {hint}{others}")
    op = REGISTRY[name]
    sections = {
        "The gradient, given the gradient g of the result `out`": derivatives(op),
        "Saved for backward": saved(op),
        **_kernels(op),
    }
    parts = [f"{title}:\n{textwrap.indent(text, '    ')}" for title, text in sections.items()]
    return _Text("\n\n".join([name, *parts]))


def _kernels(op: Op) -> dict[str, str]:
    """Its OpenCL C by title: the plain kernel first, and then what runs by default."""
    found = {}
    if isinstance(op, Elementwise):
        functions = [f"{op.name}_value"] + [f"{op.name}_d{x}" for x in op.inputs]
        pattern = rf"^static real (?:{'|'.join(functions)})\(.*?}}$"
        definitions = re.findall(pattern, read("elementwise"), re.DOTALL | re.MULTILINE)
        title = "OpenCL C, from cl_kernels/elementwise.cl (the kernel is map.cl, or tuned/map.cl)"
        found[title] = "\n".join(definitions)
    for file, names in _PLAIN.items():
        if op.name in names:
            found[f"The plain kernel, from cl_kernels/{file}.cl"] = read(file).strip()
    for file, names in _TUNED.items():
        if op.name in names:
            path = f"tuned/{file}"
            found[f"Tuned OpenCL C, from cl_kernels/{path}.cl"] = read(path).strip()
    return found


def derivatives(op: Op) -> str:
    if isinstance(op, Fused):
        return f"that of this composite, which its kernels match:\n{_code(op.composite)}"
    if not isinstance(op, Primitive):
        return _code(op.backward)
    lines = []
    for name, rule in zip(op.inputs, op.rules):
        if rule:
            lines.append(_rule(name, rule))
    if any("total" in reads for reads in op.reads):
        lines.append(
            "`total` is that input's gradient so far, or None. The rule adds its own to it."
        )
    return "\n".join(lines) or "none"


def _rule(name: str, rule: Any) -> str:
    code = _code(rule)
    if code.startswith("def "):
        return f"d{name} is what this returns:\n{textwrap.indent(code, '    ')}"
    return f"d{name} = {code}"


def saved(op: Op) -> str:
    if not isinstance(op, Primitive):
        kept = list(op.saves(()))
        if op.name in _WITH_WORKSPACE:
            kept.append("a workspace")
        return ", ".join(kept) or "nothing"
    needs = []
    for name in op.inputs:
        only_this = tuple(each == name for each in op.inputs)
        names = op.saves(only_this)
        if names:
            needs.append(f"{' and '.join(names)} for d{name}")
    return "; ".join(needs) or "nothing"


def _code(function: Any) -> str:
    """A rule's expression if it is only one, else its whole definition."""
    code = function.__code__
    parameters = list(code.co_varnames[: code.co_argcount])
    lines, _ = inspect.findsource(code)
    for node in ast.walk(ast.parse("".join(lines))):
        if getattr(node, "lineno", None) != code.co_firstlineno:
            continue
        if isinstance(node, ast.FunctionDef):
            first = node.body[0]
            if isinstance(first, ast.Return) and first.value:
                return ast.unparse(first.value)
            return ast.unparse(node)
        # One line may hold several lambdas.
        if isinstance(node, ast.Lambda) and [arg.arg for arg in node.args.args] == parameters:
            return ast.unparse(node.body)
    raise OSError(f"explain: the source of {function} is not available")
