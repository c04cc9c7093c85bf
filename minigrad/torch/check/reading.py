"""Following a program's names from top to bottom, without running it: abstract interpretation.

An expression's value is something of minigrad's, something missing, or None for anything else. A
variable keeps a value only while it has it on every path, so a user's own object is never taken for
minigrad's. A function may be called at any time: it sees only the variables that never changed.
"""

import ast
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import library
from .library import TENSOR, Missing, Named
from .own import Own, asked_for, last_name, nodes_of
from .sources import Program

Value = Named | Missing | None
Variables = dict[str, Value]
Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# A `try` that catches one of these is the program's own way round a missing name.
EXPECTED_ERRORS = {"ImportError", "ModuleNotFoundError", "AttributeError"}


def missing_in(program: Program, own: Own) -> list[tuple[str, str]]:
    """Each complaint with its place, in the order of the file."""
    reader = _Reader(program, own)
    with reader.scope({name: library.imported(name) for name in library.ROOTS}):
        for number, cell in enumerate(program.cells):
            reader.cell = number
            reader.visit(cell.tree)
    found = sorted(reader.found)
    return [(complaint, f"{program.cells[cell].place}{line}") for cell, line, complaint in found]


def _agreed(paths: list[Variables]) -> Variables:
    """Where paths meet. One on which a name has no value at all does not count against it."""
    met: Variables = {}
    for variables in paths:
        for name, value in variables.items():
            met[name] = value if met.get(name, value) == value else None
    return met


def _assigned_in(nodes: list[Any]) -> Variables:
    every = [node for top in nodes for node in ast.walk(top)]
    return {x.id: None for x in every if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}


class _Reader(ast.NodeVisitor):
    """Visiting an expression gives its value."""

    def __init__(self, program: Program, own: Own) -> None:
        self.own = own
        self.found: set[tuple[int, int, str]] = set()  # the cell, the line and the complaint
        self.cell = 0
        self.is_guarded = False
        self.variables: Variables = {}  # at this point
        self.constants: Variables = {}  # this scope's variables, over all its length
        self.functions: list[tuple[int, Function]] = []  # to be read when this scope ends
        self.asked_for = set(asked_for(program))
        declarations = [x for x in nodes_of(program) if isinstance(x, (ast.Global, ast.Nonlocal))]
        self.changed_from_afar = {name for node in declarations for name in node.names}

    def noted(self, value: Value, line: int) -> Value:
        if isinstance(value, Missing) and not self.is_guarded:
            self.found.add((self.cell, line, value.complaint))
        return value

    # Variables

    def bind(self, name: str | None, value: Value = None) -> None:
        if name is None:
            return
        if name in self.changed_from_afar and isinstance(value, Named) and value.is_instance:
            value = None
        self.variables[name] = value
        self.constants[name] = value if self.constants.get(name, value) == value else None

    @contextmanager
    def scope(self, outer: Variables) -> Iterator[None]:
        """That of a module or a function."""
        before = self.variables, self.constants, self.functions
        self.variables = dict(outer)
        self.constants = {}
        self.functions = []
        yield
        for cell, function in self.functions:
            self.cell = cell
            with self.scope(outer | self.constants):
                self.read_body(function)
        self.variables, self.constants, self.functions = before

    @contextmanager
    def aside(self) -> Iterator[None]:
        """The variables of a class or a comprehension, which nothing else sees."""
        before = dict(self.variables), dict(self.constants)
        yield
        self.variables, self.constants = before

    def assign(self, target: ast.expr, value: Value) -> None:
        if not isinstance(target, ast.Name):
            self.visit(target)
        else:
            self.bind(target.id, None if isinstance(value, Missing) else value)

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        is_placeholder = isinstance(node.value, ast.Constant) and node.value.value is None
        for target in node.targets:
            if not (is_placeholder and isinstance(target, ast.Name)):  # None has nothing to use
                self.assign(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        self.visit(node.annotation)
        if node.value:
            self.assign(node.target, self.visit(node.value))

    def visit_NamedExpr(self, node: ast.NamedExpr) -> None:
        self.visit(node.value)
        self.visit(node.target)

    def imported(self, path: str) -> Value:
        top = path.partition(".")[0]
        is_own = top in self.own.modules and top in library.OUT_OF_SCOPE
        return None if is_own else library.imported(path)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = self.noted(self.imported(alias.name), alias.lineno)
            top = alias.name.partition(".")[0]
            if alias.asname:
                self.bind(alias.asname, module)
            else:
                self.bind(top, self.imported(top))

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        path = "." * node.level + (node.module or "")
        module = self.noted(self.imported(path), node.lineno)
        for alias in node.names:
            if alias.name == "*" and isinstance(module, Named):
                for name in getattr(module.thing, "__all__", vars(module.thing)):
                    self.bind(name, library.member(module, name))
                continue
            value = module
            if isinstance(module, Named):
                value = self.noted(self.member(module, alias.name, path), alias.lineno)
            elif path == "minigrad":
                value = self.imported(f"{path}.{alias.name}")
            self.bind(alias.asname or alias.name, value)

    # Expressions

    def visit_Constant(self, node: ast.Constant) -> None: ...

    def visit_Name(self, node: ast.Name) -> Value:
        if isinstance(node.ctx, ast.Load):
            return self.noted(self.variables.get(node.id), node.lineno)
        self.bind(node.id)
        return None

    def member(self, owner: Named, name: str, spelling: str) -> Value:
        """`spelling` is what the program calls the owner. A tensor may go by any name."""
        value = library.member(owner, name)
        spellings = {(each.rpartition(".")[2], name) for each in (spelling, owner.name)}
        is_own = spellings & self.own.attributes or owner == TENSOR and name in self.own.names
        if isinstance(value, Missing) and (is_own or spellings & self.asked_for):
            return None
        return value

    def visit_Attribute(self, node: ast.Attribute) -> Value:
        owner = self.visit(node.value)
        if isinstance(owner, Named) and isinstance(node.ctx, ast.Load):
            value = self.member(owner, node.attr, last_name(node.value))
            return self.noted(value, node.end_lineno or node.lineno)
        return None

    def visit_Call(self, node: ast.Call) -> Value:
        called = self.visit(node.func)
        for argument in [*node.args, *node.keywords]:
            self.visit(argument)
        match node:
            case ast.Call(ast.Name("isinstance" | "type"), [ast.Name(name), *_]):
                if self.variables.get(name) == TENSOR:  # it seems that it may be something else
                    self.bind(name)
        if not isinstance(called, Named):
            return None
        lines = {keyword.arg: keyword.lineno for keyword in node.keywords if keyword.arg}
        for keyword in library.refused_keywords(called, list(lines)):
            self.noted(Missing(f"minigrad has no {called.name}({keyword}=)"), lines[keyword])
        return library.result(called)

    def visit_Subscript(self, node: ast.Subscript) -> Value:
        whole = self.visit(node.value)
        self.visit(node.slice)
        return TENSOR if whole == TENSOR else None

    def visit_BinOp(self, node: ast.BinOp) -> Value:
        """With anything but a tensor or a number, the other side may decide what comes out."""
        sides = [node.left, node.right]
        are_tensors = [self.visit(side) == TENSOR for side in sides]
        are_numbers = [type(getattr(side, "value", None)) in (int, float) for side in sides]
        is_plain = all(tensor or number for tensor, number in zip(are_tensors, are_numbers))
        return TENSOR if is_plain and any(are_tensors) else None

    def visit_ListComp(self, node: Any) -> None:
        with self.aside():
            for loop in node.generators:
                self.read([loop.iter, loop.target, *loop.ifs])
            self.read([node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt])

    visit_SetComp = visit_DictComp = visit_GeneratorExp = visit_ListComp

    # Paths

    def read(self, nodes: list[Any]) -> None:
        for node in filter(None, nodes):
            self.visit(node)

    def branch(self, start: Variables, nodes: list[Any]) -> Variables:
        self.variables = dict(start)
        self.read(nodes)
        return self.variables

    def visit_If(self, node: ast.If) -> None:
        self.visit(node.test)
        start = self.variables
        self.variables = _agreed([self.branch(start, node.body), self.branch(start, node.orelse)])

    def visit_Match(self, node: ast.Match) -> None:
        self.visit(node.subject)
        start = self.variables
        self.variables = _agreed([start, *(self.branch(start, [case]) for case in node.cases)])

    def visit_MatchAs(self, node: Any) -> None:
        """And whatever else gives a name to something of the user's."""
        self.bind(node.rest if isinstance(node, ast.MatchMapping) else node.name)
        self.generic_visit(node)

    visit_MatchStar = visit_MatchMapping = visit_ExceptHandler = visit_MatchAs

    def loop(self, each_time: list[Any], orelse: list[Any]) -> None:
        """What it assigns may have any value as a round begins, and when the loop is left."""
        start = self.variables | _assigned_in(each_time)
        after = _agreed([start, self.branch(start, each_time)])
        self.variables = _agreed([after, self.branch(after, orelse)])

    def visit_For(self, node: Any) -> None:
        self.visit(node.iter)
        self.loop([node.target, *node.body], node.orelse)

    def visit_While(self, node: ast.While) -> None:
        self.loop([node.test, *node.body], node.orelse)

    def visit_Try(self, node: Any) -> None:
        start = self.variables
        types = [x for handler in node.handlers if handler.type for x in ast.walk(handler.type)]
        was_guarded = self.is_guarded
        self.is_guarded |= any(getattr(x, "id", None) in EXPECTED_ERRORS for x in types)
        finished = self.branch(start, node.body)
        self.is_guarded = was_guarded
        broken_off = start | _assigned_in(node.body)
        paths = [self.branch(broken_off, [handler]) for handler in node.handlers]
        self.variables = _agreed([self.branch(finished, node.orelse), *paths])
        self.read(node.finalbody)

    visit_AsyncFor = visit_For
    visit_TryStar = visit_Try

    # Definitions

    def visit_ClassDef(self, node: ast.ClassDef) -> None:
        with self.aside():
            self.generic_visit(node)
        self.bind(node.name)

    def visit_Lambda(self, node: Function) -> None:
        self.read([*node.args.defaults, *node.args.kw_defaults])
        self.functions.append((self.cell, node))

    def visit_FunctionDef(self, node: Any) -> None:
        self.read([*node.decorator_list, node.returns])
        self.visit_Lambda(node)
        self.bind(node.name)

    visit_AsyncFunctionDef = visit_FunctionDef

    def read_body(self, function: Function) -> None:
        given = function.args
        single = [*given.posonlyargs, *given.args, *given.kwonlyargs]
        kinds = {each.arg: self.visit(each.annotation) for each in single if each.annotation}
        for each in filter(None, [*single, given.vararg, given.kwarg]):
            kind = kinds.get(each.arg)
            is_tensor = isinstance(kind, Named) and kind.thing is TENSOR.thing
            self.bind(each.arg, TENSOR if is_tensor else None)
        self.read([function.body] if isinstance(function, ast.Lambda) else function.body)
