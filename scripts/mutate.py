"""Can the tests fail? Plant small faults one at a time, and count those that are caught.

    python scripts/mutate.py                        every group of sites
    python scripts/mutate.py engine pool            these groups
    python scripts/mutate.py rules --only tanh      the faults whose description has this pattern
    python scripts/mutate.py views --every          every fault that a site offers, not just one
    python scripts/mutate.py --list                 show the faults, and run nothing

Faults go into a copy of the source. Each site (a line of C, a rule, a statement, a condition) gets
one fault, chosen at random with a fixed seed. Its tests must first pass without the fault.
"""

import argparse
import ast
import compileall
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from minigrad.core import REGISTRY  # noqa: E402

SWAPS = [
    (r" \+ ", " - "), (r" - ", " + "), (r" \* ", " / "), (r" / ", " * "), (r" <= ", " < "),
    (r" >= ", " > "), (r" < ", " <= "), (r" > ", " >= "), (r" == ", " != "), (r" != ", " == "),
    (r" \+= ", " -= "), (r" -= ", " += "), (r" and ", " or "), (r" or ", " and "), (r"\bnot ", ""),
    (r" is (?!not )", " is not "), (r"\bany\(", "all("), (r"\bmin\(", "max("), (r"\bmax\(", "min("),
    (r"\bTrue\b", "False"), (r"\bFalse\b", "True"), (r"\bZERO\b", "ONE"),
    (r"write\(0\)", "write(1)"), (r"write\(1\)", "write(2)"),
]  # fmt: skip
GRADIENT = r"\b(g|upstream|d_[a-z]+)\b(?![.\[(=]| =|, (?:[134]|j),)"
FUNCTIONS = (ast.FunctionDef, ast.Lambda)
KERNEL_TESTS = "tests/opencl/test_kernels.py"
SECONDS = {"numpy": 30, "opencl": 600}  # a run that takes longer is in an endless loop


class Tests(NamedTuple):
    device: str
    chosen: tuple[str, ...]  # the likeliest to fail comes first


class Fault(NamedTuple):
    path: str
    start: int
    end: int
    faulty: str
    tests: Tests
    is_drawn: bool  # it is the one fault of its site that is tried without --every

    def planted(self):
        return read(self.path)[: self.start] + self.faulty + read(self.path)[self.end :]

    def __str__(self):
        text = read(self.path)
        place = f"{self.path}:{text.count(chr(10), 0, self.start) + 1}"
        return " ".join(f"{place} {text[self.start : self.end]} -> {self.faulty}".split())


# Finding the sites.


@cache
def read(path):
    return (ROOT / path).read_text()


def files(pattern):
    return [path.relative_to(ROOT).as_posix() for path in sorted(ROOT.glob(pattern))]


def nodes(path, kind):
    return [node for node in ast.walk(ast.parse(read(path))) if isinstance(node, kind)]


def span(path, node):
    lines = read(path).splitlines(keepends=True)
    ends = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return [sum(map(len, lines[: line - 1])) + column for line, column in ends]


def fault(path, start, end, tests, otherwise=None):
    """Each changed operator or constant, or doubled gradient. Failing those, `otherwise`."""
    text = read(path)[start:end]
    doubled = r"(\1 * 2)"
    changes = [
        text[: found.start()] + found.expand(new) + text[found.end() :]
        for old, new in [*SWAPS, (GRADIENT, doubled)]
        for found in re.finditer(old, text)
    ]
    changes = changes or ([otherwise.format(text)] if otherwise else [])
    for faulty in changes:
        yield Fault(path, start, end, faulty, tests, faulty == random.Random(text).choice(changes))


def statements(path, function, tests):
    """A fault in each condition and statement. Only a statement with a side effect is dropped."""
    if isinstance(function, ast.Lambda):
        yield from fault(path, *span(path, function.body), tests)
    for node in ast.walk(function):
        match node:
            case ast.If() | ast.While():
                yield from fault(path, *span(path, node.test), tests, "not ({})")
            case (
                ast.Assign(targets=[ast.Attribute() | ast.Subscript(), *_])
                | ast.Assign(targets=[ast.Tuple(elts=[ast.Attribute(), *_])])
                | ast.Expr(value=ast.Call())
                | ast.AugAssign()
                | ast.Delete()
                | ast.Continue()
            ):
                yield from fault(path, *span(path, node), tests, "pass")
            case ast.Assign() | ast.AnnAssign() | ast.Return():
                yield from fault(path, *span(path, node), tests)


def tests_of(names, *more):
    properties = "tests/ops/test_properties.py::test_value_and_gradients"
    chosen = [f"{properties}[{device}-{name}]" for name in names for device in ("numpy", "opencl")]
    return Tests("opencl", (*chosen, "tests/ops/test_edges.py::test_gradient_at_an_edge", *more))


def operations(*words):
    """Those that kernels or classes are named after: max_pool and MaxPool2d give max_pool2d."""
    starts = tuple(word.replace("_", "").lower() for word in words)
    names = [name for name in REGISTRY if name.replace("_", "").startswith(starts)]
    return names or sys.exit(f"mutate: no operation is named after {' or '.join(words)}")


def derivatives():
    path = "cl_kernels/elementwise.cl"
    for found in re.finditer(r"static real (\w+)_d[a-z]+\(real g.*?\{(.*?)\}", read(path), re.S):
        yield from fault(path, *found.span(2), tests_of([found[1]]))


def kernels():
    assignment = re.compile(r"(?:vec \w+ =|real \w+ =|SET|STORE|include|\] \+=).*")
    for path in files("cl_kernels/**/*.cl"):
        for body in re.finditer(r"void (\w+)_backward\(.*?\{(.*?)^\}", read(path), re.S | re.M):
            names = operations(body[1].removesuffix("_of_pixels"))
            for line in assignment.finditer(read(path), *body.span(2)):
                yield from fault(path, *line.span(), tests_of(names, KERNEL_TESTS))


def rules():
    """Each rule of a registered operation, and each `backward` that one defines in ops/."""
    users = {}
    for name, op in REGISTRY.items():
        methods = [getattr(op, each, None) for each in ("backward", "differentiable_gradients")]
        methods = [each for each in methods if each and ".ops." in each.__module__]
        for function in filter(None, [*getattr(op, "rules", ()), *methods]):
            code = function.__code__
            key = Path(code.co_filename), code.co_firstlineno, code.co_varnames[: code.co_argcount]
            users.setdefault(key, {})[name] = None
    for path in files("minigrad/**/*.py"):
        for node in nodes(path, FUNCTIONS):
            if names := users.get((ROOT / path, node.lineno, tuple(a.arg for a in node.args.args))):
                yield from statements(path, node, tests_of(names))


def fast_paths():
    for path in files("minigrad/opencl/fast/*.py"):
        classes = nodes(path, ast.ClassDef)
        for node in nodes(path, ast.FunctionDef):
            if re.search("gradients|backward|^(weight|image)_gradient", node.name):
                owners = [c.name for c in classes if c.lineno < node.lineno <= c.end_lineno]
                names = operations(*owners or ["Conv2d"])  # depthwise.py has plain functions
                yield from statements(path, node, tests_of(names, KERNEL_TESTS))


def slopes():
    path, tests = "minigrad/core/value.py", Tests("numpy", ("tests/test_scalar.py",))
    for node in nodes(path, ast.Call):
        if getattr(node.func, "id", "") == "_result":
            for slope in node.keywords[0].value.elts:
                yield from fault(path, *span(path, slope), tests, "({}) + 0.5")


def source(path, *tests, only=(), skip=()):
    """Every function of a file, or of `only` these functions and classes, on the NumPy device."""
    path, tests = f"minigrad/{path}", Tests("numpy", tuple(f"tests/{each}" for each in tests))
    parts = {node.name: node for node in nodes(path, (ast.FunctionDef, ast.ClassDef))}
    if missing := {*only, *skip} - set(parts):
        sys.exit(f"mutate: {path} has no {', '.join(sorted(missing))}")
    for part in [parts[name] for name in only] or [ast.parse(read(path))]:
        for node in ast.walk(part):
            if isinstance(node, ast.FunctionDef) and node.name not in skip:
                yield from statements(path, node, tests)


ENGINE, VIEWS, INPLACE = (f"core/test_{name}.py" for name in ("engine", "views", "inplace"))
POOL = "memory/test_pool.py"
CHECKPOINT = "utils/test_checkpoint.py"
GROUPS = {
    "derivatives": [derivatives()],
    "kernels": [kernels()],
    "rules": [rules()],
    "fast-paths": [fast_paths()],
    "slopes": [slopes()],
    "pool": [source("core/allocator.py", POOL), source("memory/pool.py", POOL, skip=["report"])],
    "engine": [source(f"core/{name}.py", ENGINE) for name in ("engine", "backward", "graph")],
    "views": [source("core/views.py", VIEWS), source("core/aliasing.py", VIEWS, INPLACE)],
    "inplace": [source("ops/inplace.py", INPLACE, VIEWS)],
    "checkpoint": [
        source("utils/checkpoint.py", CHECKPOINT),
        source("memory/recompute.py", CHECKPOINT),
    ],
}


def faults_of(group, every):
    searches = [list(search) for search in GROUPS[group]]
    if not all(searches):
        sys.exit(f"mutate: a search for the sites of '{group}' found none; has the source moved?")
    found = dict.fromkeys(each for search in searches for each in search)
    return [each for each in found if every or each.is_drawn]


# Trying them.


def run(folder, tests):
    """Pytest's exit status, or None if it did not end; and its output."""
    command = [sys.executable, "-m", "pytest", "-xq", "--tb=line", "--assert=plain", *tests.chosen]
    command += ["--hypothesis-profile=first-failure", "-p", "no:cacheprovider"]
    command += ["-k", "not opencl"] if tests.device == "numpy" else []
    settings = {**os.environ, "PYTHONPATH": str(folder), "MINIGRAD_DEVICE": tests.device}
    try:
        done = subprocess.run(
            command, cwd=folder, env=settings, capture_output=True, text=True,
            timeout=SECONDS[tests.device],
        )  # fmt: skip
    except subprocess.TimeoutExpired:
        return None, f"no end after {SECONDS[tests.device]} s"
    return done.returncode, done.stdout + done.stderr


def trial(clean, fault):
    """Whether the tests catch it, or None if it is not a program at all."""
    try:
        if fault.path.endswith(".py"):
            compile(fault.planted(), fault.path, "exec")
    except SyntaxError:
        caught = None
    else:
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(clean, folder, dirs_exist_ok=True)
            Path(folder, fault.path).write_text(fault.planted())
            status, output = run(folder, fault.tests)
        is_invalid = fault.path.endswith(".cl") and "could not compile" in output
        caught = None if is_invalid else status != 0
    print({True: "caught  ", False: "SURVIVED", None: "invalid "}[caught], fault, flush=True)
    return caught


def try_all(groups):
    """The outcomes of each group's valid faults."""
    with tempfile.TemporaryDirectory() as clean, ThreadPoolExecutor(2) as workers:
        for part in ("minigrad", "cl_kernels", "tests"):
            shutil.copytree(ROOT / part, Path(clean, part))
        shutil.copy(ROOT / "setup.cfg", clean)
        compileall.compile_dir(clean, quiet=1)  # once, rather than for each fault
        selections = list({each.tests: None for faults in groups.values() for each in faults})
        for status, output in workers.map(lambda tests: run(clean, tests), selections):
            if status != 0:
                sys.exit(f"{output}\nmutate: these tests do not pass even without a fault")
        return {
            group: [x for x in workers.map(lambda f: trial(clean, f), faults) if x is not None]
            for group, faults in groups.items()
        }


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("groups", nargs="*", help=", ".join(GROUPS))
    parser.add_argument("--only", default="", metavar="PATTERN")
    parser.add_argument("--every", action="store_true")
    parser.add_argument("--list", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        sys.exit(f"mutate: no group {', '.join(sorted(unknown))}; there are {', '.join(GROUPS)}")
    found = {group: faults_of(group, options.every) for group in options.groups or GROUPS}
    groups = {
        group: faults
        for group in found
        if (faults := [each for each in found[group] if re.search(options.only, str(each))])
    }
    if not groups:
        sys.exit(f"mutate: no fault matches '{options.only}'")
    if options.list:
        print(*(f"{group}: {each}" for group in groups for each in groups[group]), sep="\n")
        return
    outcomes = try_all(groups)
    for group, caught in outcomes.items():
        print(f"{group}: {sum(caught)} of {len(caught)}")
    if not all(outcomes.values()):
        sys.exit("mutate: every fault of a group was invalid")
    caught = [x for group in outcomes.values() for x in group]
    share = sum(caught) / len(caught)
    print(f"{sum(caught)} of {len(caught)} faults were caught ({share:.1%})")
    sys.exit(share < 0.95)


if __name__ == "__main__":
    main()
