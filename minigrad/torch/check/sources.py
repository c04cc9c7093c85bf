"""Finding a folder's scripts and notebooks, and parsing them."""

import ast
import json
import os
import re
import textwrap
import warnings
from pathlib import Path
from typing import Any, NamedTuple

SUFFIXES = ".py", ".pyw", ".ipynb"
MADE_BY_TOOLS = "__pycache__", "__MACOSX", "node_modules"
PARSING_ERRORS = SyntaxError, ValueError, RecursionError, MemoryError

# Cells that begin with one of these go on in Python. Those with any other %% do not.
PYTHON_CELL = re.compile(r"%%(time|timeit|capture|prun|debug|python3?|(write)?file\s.*\.py)(\s|$)")
# What IPython takes, and Python does not: !ls, %magic, x = !ls, name?, and a bare `pip install`.
MAGIC = re.compile(
    r"(?P<indent>\s*)(?P<target>[\w.,\s]+=\s*)?"
    r"(%(time|timeit)\s+(-\w\s*\d*\s+)*(?P<timed>.*)|[!%?].*|\S+\?\s*"
    r"|(pip|conda|cd|ls|mkdir|rm|cp|mv|cat|run|matplotlib|load_ext|tensorboard)\s+[^=(\s].*)"
)


class Cell(NamedTuple):
    place: str  # a line's number follows this
    tree: ast.Module


class Program(NamedTuple):
    """A script is one cell."""

    path: Path
    cells: list[Cell]


class Sources:
    """The programs under some paths, and a line on each thing that is not among them."""

    def __init__(self, paths: list[Path]) -> None:
        self.programs: list[Program] = []
        self.unreadable: list[str] = []
        self.passed_over: list[str] = []
        self._seen: set[str] = set()  # links may lead to one place twice, or in a circle
        for path in paths:
            is_repeated = os.path.realpath(path) in self._seen
            files = self._files_in(path) if path.is_dir() else [path]
            if not files and not is_repeated:
                self.unreadable.append(f"{path}: it has no scripts or notebooks")
            for file in filter(self._is_new, files):
                self._read(file)

    def _is_new(self, path: Path) -> bool:
        is_new = os.path.realpath(path) not in self._seen
        self._seen.add(os.path.realpath(path))
        return is_new

    def _files_in(self, folder: Path) -> list[Path]:
        """Hidden files and folders are left out, and .ipynb_checkpoints with them."""
        if not self._is_new(folder):
            return []
        files = []
        try:
            for path in sorted(folder.iterdir()):
                if _is_environment(path):
                    self.passed_over.append(f"{path} holds installed packages")
                elif path.name.startswith(".") or path.name in MADE_BY_TOOLS:
                    continue
                elif path.is_dir():
                    files += self._files_in(path)
                elif path.suffix.lower() in SUFFIXES:
                    files.append(path)
        except OSError as error:
            self.unreadable.append(f"{folder}: {error.strerror}")
        return files

    def _read(self, path: Path) -> None:
        """Given bytes, both parsers see to the encoding."""
        try:
            content = path.read_bytes()
            if path.suffix.lower() == ".ipynb":
                self._read_notebook(path, json.loads(content))
            else:
                self.programs.append(Program(path, [Cell(f"{path}:", _parse(content))]))
        except OSError as error:
            self.unreadable.append(f"{path}: {error.strerror}")
        except PARSING_ERRORS as error:
            self.unreadable.append(f"{path}: {_cause(error)}")

    def _read_notebook(self, path: Path, notebook: Any) -> None:
        """Cells are counted from 1, text cells too. One that is not Python spoils no other."""
        try:
            language = notebook.get("metadata", {}).get("kernelspec", {}).get("language", "python")
            numbered = enumerate(notebook["cells"], 1)
            texts = {n: "".join(c["source"]) for n, c in numbered if c["cell_type"] == "code"}
        except (AttributeError, KeyError, TypeError):
            raise ValueError("it is not a notebook of format 4") from None
        if not str(language).lower().startswith("python"):
            self.passed_over.append(f"{path} is in {language}")
            return
        cells = []
        for number, text in texts.items():
            try:
                cells.append(Cell(f"{path}: cell {number}, line ", _parse_cell(text)))
            except PARSING_ERRORS as error:
                self.unreadable.append(f"{path}: cell {number}, {_cause(error)}")
        self.programs.append(Program(path, cells))


def _is_environment(path: Path) -> bool:
    has_mark = any(os.path.exists(path / mark) for mark in ("pyvenv.cfg", "conda-meta"))
    return has_mark or path.name in ("site-packages", "dist-packages")


def _cause(error: BaseException) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"it is not JSON, as a notebook is ({error})"
    if isinstance(error, SyntaxError):
        return f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    return str(error) or "it is nested too deeply"


def _parse(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():  # such as that "\d" is no escape
        warnings.simplefilter("ignore")
        return ast.parse(source)


def _parse_cell(text: str) -> ast.Module:
    """A line counts as IPython's only where Python fails: `% 2` may go on from the line above."""
    lines = textwrap.dedent(text.replace("\r\n", "\n")).split("\n")
    first = next((i for i, line in enumerate(lines) if line.strip()), 0)
    while first < len(lines) and lines[first].startswith("%%"):
        if not PYTHON_CELL.match(lines[first]):
            return _parse("")
        lines[first] = ""
        first += 1
    while True:
        try:
            return _parse("\n".join(lines))
        except SyntaxError as error:
            suspects = range(min(error.lineno or 0, len(lines)))
            magics = [i for i in suspects if MAGIC.fullmatch(lines[i])]
            if not magics:
                raise
            _replace_magic(lines, magics[-1])


def _replace_magic(lines: list[str], i: int) -> None:
    """Put Python in its place. Every line keeps its number."""
    parts: Any = MAGIC.fullmatch(lines[i])
    goes_on = lines[i].endswith("\\") and not parts["timed"]
    lines[i] = parts["indent"] + (parts["target"] or "") + (parts["timed"] or "...")
    while goes_on and i + 1 < len(lines):
        i += 1
        goes_on = lines[i].endswith("\\")
        lines[i] = ""
