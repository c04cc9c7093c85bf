"""An operation's gradient rule and what it saves, as text that is read from its source."""

import ast
import inspect
import textwrap
from functools import cache
from typing import Any

from ..autograd.function import Call
from ..core import Op, Primitive
from ..ops.fused import Fused

_WITH_WORKSPACE = {
    "rnn_cell", "gru_cell", "lstm_cell", "rnn", "gru", "lstm", "attention", "max_pool2d",
    "variance", "batch_norm", "log_softmax",
}  # fmt: skip


def rule_of(op: Op) -> str:
    """`derivatives`, or nothing if the source is not at hand."""
    try:
        return derivatives(op)
    except (OSError, AttributeError, SyntaxError):
        return ""


def derivatives(op: Op) -> str:
    if isinstance(op, Call):
        return _definition(op.function.backward.__code__)
    if isinstance(op, Fused):
        return f"that of this composite, which its kernels match:\n{_code(op.composite.__code__)}"
    if not isinstance(op, Primitive):
        return _code(op.backward.__code__)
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
    code = _code(rule.__code__)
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


@cache
def _definition(code: Any) -> str:
    return textwrap.dedent(inspect.getsource(code)).strip()


@cache
def _code(code: Any) -> str:
    """A rule's expression if it is only one, else its whole definition."""
    parameters = list(code.co_varnames[: code.co_argcount])
    lines, _ = inspect.findsource(code)
    for node in _nodes("".join(lines)):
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
    raise OSError(f"explain: the source of {code.co_name} is not available")


@cache
def _nodes(source: str) -> list[Any]:
    kinds = ast.FunctionDef, ast.Lambda
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, kinds)]
