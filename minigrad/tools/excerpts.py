"""The part of a compiled program that one kernel consists of: itself, and what it calls."""

import re
from functools import cache
from typing import NamedTuple

from ..core.kernels import COMMENT, read, with_offsets

HELPERS = "prelude", "grid", "tuned/vectors", "tuned/math", "tuned/pocl"  # in every program

CALL = re.compile(r"(?!__attribute__)\b(\w+)\s*\(")
ALIAS = re.compile(r"^#define (\w+) (\w+)$", re.MULTILINE)


class Line(NamedTuple):
    code: str  # as the driver got it
    comment: str  # which it did not get


@cache
def lines_of(written: str) -> list[Line]:
    """Comments are taken out before compiling, but no line moves."""
    compiled = with_offsets(written)[0].split("\n")
    comments: dict[int, str] = {}
    line = 0
    counted = 0
    for comment in COMMENT.finditer(written):
        line += written.count("\n", counted, comment.start())
        counted = comment.start()
        before = written[written.rfind("\n", 0, counted) + 1 : counted]
        indent = before if before.isspace() else ""
        comments |= dict(enumerate((indent + comment[0]).split("\n"), line))
    return [Line(code.rstrip(), comments.get(i, "")) for i, code in enumerate(compiled)]


@cache
def _functions(written: str) -> dict[str, list[range]]:
    """The lines of each function, from the comment above it. `#if` may give one several bodies."""
    lines = lines_of(written)
    found: dict[str, list[range]] = {}
    depth = 0
    start = 0
    for i, (code, comment) in enumerate(lines):
        is_macro = code.startswith("#") or lines[i - 1].code.endswith("\\")
        if depth == 0 and (is_macro or not (code or comment)):
            start = i + 1
        if is_macro:
            continue
        depth += code.count("{") - code.count("}")
        if depth == 0 and code.endswith(("}", ";")):
            text = " ".join(each.code for each in lines[start : i + 1])
            head = CALL.search(text.partition("{")[0])
            if head and code.endswith("}"):
                found.setdefault(head[1], []).append(range(start, i + 1))
            start = i + 1
    return found


@cache
def excerpt(written: str, kernel: str) -> list[range]:
    """Those lines, in the program's order."""
    lines = lines_of(written)
    functions = _functions(written)
    helpers = {name for file in HELPERS for name in _functions(read(file))} - {kernel}
    aliases = dict(ALIAS.findall(written))
    used = set()
    waiting = [kernel]
    while waiting:
        name = waiting.pop()
        name = aliases.get(name, name)
        if name in used or name in helpers or name not in functions:
            continue
        used.add(name)
        for span in functions[name]:
            waiting += [called for i in span for called in CALL.findall(lines[i].code)]
    spans = sorted((span for name in used for span in functions[name]), key=lambda x: x.start)
    return spans or [range(len(lines))]


def text_of(written: str, span: range) -> str:
    lines = lines_of(written)[span.start : span.stop]
    return "\n".join("  ".join(filter(None, line)) for line in lines)
