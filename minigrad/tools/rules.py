"""An operation's gradient rule and what it saves, as text that is read from its source."""

import ast
import inspect
import textwrap
from functools import cache
from typing import Any

from ..autograd.function import Call
from ..core import Op, Primitive, Value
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
        forward = _code(op.composite.__code__)
        return f"what the chain rule gives for this forward, which its kernels match:\n{forward}"
    if not isinstance(op, Primitive):
        return _code(op.backward.__code__)
    lines = []
    for name, rule in zip(op.inputs, op.rules):
        if rule:
            lines.append(_rule(name, rule))
    lines += _helpers(op)
    if any("total" in reads for reads in op.reads):
        lines.append(
            "`total` is that input's gradient so far, or None. The rule adds its own to it."
        )
    return "\n".join(lines) or "none"


def _helpers(op: Primitive) -> list[str]:
    """A line on each name in the rules that stands for something less than obvious."""
    lines = {}
    for rule in filter(None, op.rules):
        for name in rule.__code__.co_names:
            helper = rule.__globals__.get(name)
            if isinstance(helper, Primitive) and helper.name != name:
                lines[name] = (
                    f"`{name}` is the operation {helper.name}({', '.join(helper.inputs)})."
                )
            elif inspect.isfunction(helper) and helper.__doc__:
                lines[name] = f"`{name}`: {helper.__doc__.splitlines()[0]}"
    return list(lines.values())


@cache
def slopes_of(symbol: str) -> str:
    """How core/value.py works out the slopes of an operation on Values, such as "*"."""
    found = [
        ast.unparse(node.keywords[0].value)
        for node in ast.walk(ast.parse(inspect.getsource(Value)))
        if isinstance(node, ast.Call) and node.keywords and len(node.args) > 1
        and getattr(node.args[1], "value", None) == symbol
    ]  # fmt: skip
    return f"In value.py, slopes = {' or '.join(found)}" if found else ""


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
