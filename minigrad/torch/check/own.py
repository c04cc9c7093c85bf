"""The names that programs see to themselves, which are no cause for complaint."""

import ast
from collections.abc import Iterator

from .sources import Program

Attribute = tuple[str, str]  # the last name before the dot, and the name after it


def last_name(node: ast.AST) -> str:
    """Of `torch.nn`, as of `nn`, it is "nn"."""
    return getattr(node, "attr", None) or getattr(node, "id", "")


def nodes_of(program: Program) -> Iterator[ast.AST]:
    for cell in program.cells:
        yield from ast.walk(cell.tree)


def added(program: Program) -> Iterator[Attribute]:
    """What it gives to other objects. Every file may rely on that, since it may import this one."""
    for node in nodes_of(program):
        match node:
            case ast.Attribute(owner, name, ast.Store()) if last_name(owner) != "self":
                yield last_name(owner), name
            case ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), _]):
                yield last_name(owner), name


def asked_for(program: Program) -> Iterator[Attribute]:
    """What it knows may be missing."""
    for node in nodes_of(program):
        match node:
            case ast.Call(ast.Name("hasattr"), [owner, ast.Constant(str(name))]):
                yield last_name(owner), name


class Own:
    """The modules that are among the programs, and the attributes that they add."""

    def __init__(self, programs: list[Program]) -> None:
        self.modules = {name for path, _ in programs for name in (path.stem, path.parent.name)}
        self.attributes = {attribute for program in programs for attribute in added(program)}
        self.names = {name for _, name in self.attributes}
