"""Which lines of Python one call ran, and the names that those lines use.

From the same state, a step takes the same path. So only the lines that ran can matter: a `print`
behind a flag that is off does no harm, for as long as the flag is watched.
"""

import dis
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

from ...caller import caller
from ...core import mode
from .kinds import is_users

_BY_NAME = "getattr", "hasattr", "setattr", "delattr", "vars"
_VARIABLE = "VARIABLE( LOAD_ATTR)*"
_WRITTEN_OUT = re.compile(  # the arguments of getattr(a.b, "name") or getattr(a.b, "name", c.d)
    rf"{_VARIABLE} TEXT (CALL2|(TEXT|CONSTANT|{_VARIABLE}) CALL3)\b"
)
_CALL = next(name for name in ("PRECALL", "CALL", "CALL_FUNCTION") if name in dis.opmap)
_NOT_FROM_DATA = "AttributeError", "KeyError", "NameError", "StopIteration", "TypeError"
_LONGEST_CALL = 32  # instructions. A longer call of getattr is not understood
_FORMATS_OR_COMPARES = "FORMAT", "CONVERT_VALUE", "CONTAINS_OP", "BINARY_MODULO"


@dataclass
class Usage:
    """What some lines name. Each name has the line that uses it, as "file:number"."""

    globals: dict[str, str] = field(default_factory=dict)
    cells: dict[str, str] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)
    inspects_self: bool = False  # as in getattr(self, name), vars(self) or self.__dict__
    takes_whole: bool = False  # formats or compares something, which may read all its attributes
    fault: str | None = None


class Footprint:
    """Until it has traced a call, it is a guess: that every line runs."""

    def __init__(self) -> None:
        self.lines: dict[int, set[int]] = {}  # by the id of the code. Only the user's has any
        self.users: dict[int, tuple[CodeType, str, str]] = {}  # the code, its file and its module
        self.count = 0  # of the user's lines, as they run
        self.is_guess = True
        self.is_complete = False  # a debugger can cut the trace short
        self._usages: dict[int, Usage] = {}

    def trace(self, call: Callable[[], Any]) -> Any:
        """Run `call`. A debugger or a coverage tool that is tracing already still hears of it."""
        previous = sys.gettrace()
        self.is_guess = False

        def entered(frame: FrameType, event: Any, arg: Any) -> Any:
            theirs = None
            if previous is not None:
                theirs = previous(frame, event, arg)
                sys.settrace(entered)  # a tracer in C puts itself back whenever it is called
            return self._follow(frame, theirs)

        try:
            sys.settrace(entered)
            return call()
        finally:
            self.is_complete = sys.gettrace() is entered
            if self.is_complete or sys.gettrace() is None:  # else a debugger has just taken over
                sys.settrace(previous)
            entered = None  # type: ignore[assignment]  # it refers to itself

    def _follow(self, frame: FrameType, theirs: Any) -> Any:
        """The function that is to hear of this frame's lines."""
        if mode.recorder is None:  # within a repeated function, which a replay runs too
            return theirs
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        lines = self.lines.setdefault(id(code), set())
        if not is_users(module):
            return theirs
        if id(code) not in self.users:
            self.users[id(code)] = code, caller()[0].rpartition(":")[0], module
        lines.add(frame.f_lineno)
        return _Lines(self, lines, theirs)

    def usage(self, code: CodeType) -> Usage:
        """What the lines that ran in `code` name, and those in the functions that it defines."""
        if id(code) not in self._usages:
            self._usages[id(code)] = usage = Usage()
            for each in nested(code):
                if self.is_guess or id(each) in self.users:
                    self._read(each, usage)
        return self._usages[id(code)]

    def _read(self, code: CodeType, usage: Usage) -> None:
        file = code.co_filename if self.is_guess else self.users[id(code)][1]
        line_at = {at: line for start, end, line in code.co_lines() for at in range(start, end, 2)}
        instructions = [x for x in dis.get_instructions(code) if x.opname != "EXTENDED_ARG"]
        for i, x in enumerate(instructions):
            line = line_at.get(x.offset)
            if _may_catch(x, instructions, i):  # even if it has caught nothing so far
                usage.fault = f"{file}:{line or code.co_firstlineno} may catch an error"
            if self.is_guess or line is None or line in self.lines[id(code)]:
                _note(
                    x,
                    instructions[i - 1],
                    instructions[i + 1 : i + _LONGEST_CALL],
                    f"{file}:{line}",
                    usage,
                )


@dataclass
class _Lines:
    """Hears of the lines of one frame."""

    footprint: Footprint
    lines: set[int]
    theirs: Any

    def __call__(self, frame: FrameType, event: str, arg: Any) -> "_Lines":
        self.lines.add(frame.f_lineno)
        self.footprint.count += 1
        if self.theirs is not None:
            self.theirs = self.theirs(frame, event, arg) or self.theirs
        return self


def nested(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of the functions and comprehensions within it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def _may_catch(x: dis.Instruction, instructions: list[dis.Instruction], i: int) -> bool:
    """Whether this is an `except` for an error that a later batch could cause, like a bad index."""
    if x.opname.endswith(("_EXC_MATCH", "_EG_MATCH")):
        return instructions[i - 1].argval not in _NOT_FROM_DATA
    if x.opname == "SETUP_FINALLY":  # a bare `except` drops the error at once: so in Python 3.10,
        return any(y.offset == x.argval and y.opname == "POP_TOP" for y in instructions)
    return x.opname == "PUSH_EXC_INFO" and instructions[i + 1].opname == "POP_TOP"  # and later


def _note(
    x: dis.Instruction, before: dis.Instruction, after: list[Any], line: str, usage: Usage
) -> None:
    """Add what one instruction names to `usage`."""
    opname, name = x.opname, x.argval
    if opname.startswith("IMPORT"):
        usage.fault = f"{line} imports a module"
    elif opname == "MATCH_CLASS":
        usage.fault = f"{line} matches a class pattern"
    elif opname == "LOAD_GLOBAL" and name in _BY_NAME and _is_understood(after, line, usage):
        pass
    elif name == "__dict__" and opname == "LOAD_ATTR" and _variables(before)[-1:] == ("self",):
        usage.inspects_self = True
    elif opname.endswith(("_ATTR", "_METHOD")) and x.opcode in dis.hasname:
        usage.attributes.setdefault(name, line)
    elif x.opcode in dis.hasname:
        usage.globals.setdefault(name, line)
        usage.takes_whole |= name in ("str", "repr", "format")
    elif opname.endswith("DEREF"):
        usage.cells.setdefault(name, line)
    elif opname == "LOAD_CONST" and isinstance(name, str):
        usage.texts.append(name)
    elif opname.startswith(_FORMATS_OR_COMPARES) or name in ("==", "!=") or x.argrepr == "%":
        usage.takes_whole = True


def _is_understood(arguments: list[dis.Instruction], line: str, usage: Usage) -> bool:
    """Whether a call of getattr or its kin writes the name out, or else looks only at `self`."""
    words = [_word(x) for x in arguments]
    if _WRITTEN_OUT.match(" ".join(words)):
        usage.attributes.setdefault(arguments[words.index("TEXT")].argval, line)
        return True
    is_self = _variables(arguments[0])[:1] == ("self",) and words[1] != "METHOD"
    if is_self and _is_left_alone(arguments):
        usage.inspects_self = True
        return True
    return False


def _is_left_alone(instructions: list[dis.Instruction]) -> bool:
    """Whether the first value that these load is still there as the first argument of a call."""
    depth = len(_variables(instructions[0]))
    for x in instructions[1:]:
        if x.opname == _CALL and x.arg == depth:
            return True
        depth += dis.stack_effect(x.opcode, x.arg)
        if depth < 2 or "JUMP" in x.opname:
            return False
    return False


def _word(x: dis.Instruction) -> str:
    if x.opname == _CALL:
        return f"CALL{x.arg}"
    if x.opname in ("LOAD_CONST", "LOAD_SMALL_INT"):
        return "TEXT" if isinstance(x.argval, str) else "CONSTANT"
    if x.opname == "LOAD_METHOD" or "NULL" in x.argrepr:  # it begins another call
        return "FUNCTION" if x.opname == "LOAD_GLOBAL" else "METHOD"
    if x.opname == "LOAD_GLOBAL" or len(_variables(x)) == 1:
        return "VARIABLE"
    return x.opname


def _variables(x: dis.Instruction) -> tuple[str, ...]:
    """The local variables that an instruction loads. Since Python 3.13 there may be two."""
    if not x.opname.startswith(("LOAD_FAST", "LOAD_DEREF")):
        return ()
    return x.argval if isinstance(x.argval, tuple) else (x.argval,)
