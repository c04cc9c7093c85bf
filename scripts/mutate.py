"""Can the tests fail? Plant small faults one at a time, and count those that are caught.

    python scripts/mutate.py [WORD]      only the faults whose description contains WORD

Faults go into a copy of the source: into every derivative, in C and in Python, and into the pool.
Each site (a line of C, a rule, a statement) gets one fault, chosen at random with a fixed seed.
"""

import ast
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

from minigrad.core.op import REGISTRY, Primitive  # noqa: E402

SWAPS = [
    (r" \+ ", " - "), (r" - ", " + "), (r" \* ", " / "), (r" / ", " * "), (r" <= ", " < "),
    (r" >= ", " > "), (r" < ", " <= "), (r" > ", " >= "), (r" == ", " != "), (r" != ", " == "),
    (r" \+= ", " -= "), (r" -= ", " += "), (r" and ", " or "), (r"\bnot ", ""),
    (r"\bTrue\b", "False"), (r"\bFalse\b", "True"), (r"\bZERO\b", "ONE"),
]  # fmt: skip
GRADIENT = (r"\b(g|upstream|d_[a-z]+)\b(?![.\[(=]| =|, (?:[134]|j),)", r"(\1 * 2)")
BACKWARD_KERNELS = {
    "softmax": ["softmax", "cross_entropy"], "layer_norm": ["layer_norm"],
    "recurrent": ["gru_cell", "lstm_cell"], "pooling": ["max_pool2d"],
}  # fmt: skip
BACKWARD_METHODS = {
    "joining": ["cat", "split"], "softmax": ["softmax"], "normalization": ["layer_norm"],
    "recurrent": ["gru_cell", "lstm_cell"], "convolution": ["conv2d"],
}  # fmt: skip


def tests_of(*names):
    properties = "tests/ops/test_properties.py::test_value_and_gradients"
    chosen = [f"{properties}[{device}-{name}]" for name in names for device in ("numpy", "opencl")]
    return [*chosen, "tests/ops/test_edges.py::test_gradient_at_an_edge"]


def c_sites():
    """(file, start, end, tests) for each derivative function and each line of a backward kernel."""
    path = "cl_kernels/elementwise.cl"
    for found in re.finditer(r"vec (\w+)_d[a-z]+\(vec g.*?\{(.*?)\}", read(path), re.DOTALL):
        is_identity = found[2].strip() == "return g;"  # only `fuse` calls those
        fused = ["tests/opencl/test_kernels.py::test_every_elementwise_function[cpu]"]
        yield path, *found.span(2), fused if is_identity else tests_of(found[1])
    for file, names in BACKWARD_KERNELS.items():
        path = f"cl_kernels/{file}.cl"
        for body in re.finditer(r"_backward\(.*?\{(.*?)^\}", read(path), re.DOTALL | re.MULTILINE):
            for line in re.compile(r"(?:vec \w+ =|real \w+ =|SET|STORE|include|\] \+=).*").finditer(
                read(path), *body.span(1)
            ):
                yield path, *line.span(), [*tests_of(*names), "tests/opencl/test_kernels.py"]


def python_sites():
    """The same for each gradient rule, each statement of a fused backward, and of the pool."""
    rules = {}
    for name, op in REGISTRY.items():
        for code in (
            [rule.__code__ for rule in op.rules if rule] if isinstance(op, Primitive) else []
        ):
            arguments = code.co_varnames[: code.co_argcount]
            rules.setdefault((Path(code.co_filename).stem, code.co_firstlineno, arguments), name)
    for file in sorted((ROOT / "minigrad/ops").glob("*.py")):
        path = str(file.relative_to(ROOT))
        for node in ast.walk(ast.parse(read(path))):
            if isinstance(node, (ast.Lambda, ast.FunctionDef)):
                key = file.stem, node.lineno, tuple(a.arg for a in node.args.args)
                is_method = re.search("gradients|backward|^by_", getattr(node, "name", ""))
                if key in rules:
                    yield from statements(path, node, tests_of(rules[key]))
                elif is_method and file.stem in BACKWARD_METHODS:
                    tests = [
                        *tests_of(*BACKWARD_METHODS[file.stem]),
                        "tests/opencl/test_kernels.py",
                    ]
                    yield from statements(path, node, tests)
    path = "minigrad/scalar.py"
    for node in ast.walk(ast.parse(read(path))):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "_result":
            for slope in node.args[3].elts:
                yield path, *span(path, slope), ["tests/test_scalar.py"]
    path = "minigrad/pool.py"
    for node in ast.walk(ast.parse(read(path))):
        if isinstance(node, ast.FunctionDef) and node.name not in (
            "__init__",
            "_excuse",
            "in_units",
        ):
            yield from statements(path, node, ["tests/test_pool.py", "tests/test_tracing.py"])


def statements(path, function, tests):
    if isinstance(function, ast.Lambda):
        yield path, *span(path, function.body), tests
    for node in ast.walk(function):
        if isinstance(node, (ast.If, ast.While)):
            yield path, *span(path, node.test), tests
        elif isinstance(node, (ast.Assign, ast.AugAssign, ast.Return)) or (
            isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)
        ):
            yield path, *span(path, node), tests


def read(path):
    return (ROOT / path).read_text()


def span(path, node):
    lines = read(path).splitlines(keepends=True)
    ends = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return [sum(map(len, lines[: line - 1])) + column for line, column in ends]


def fault(path, text):
    """One changed operator or doubled gradient; failing that, a dropped call or doubled value."""
    changes = [
        text[: found.start()] + found.expand(new) + text[found.end() :]
        for old, new in [*SWAPS, GRADIENT]
        for found in re.finditer(old, text)
    ]
    if changes:
        return random.Random(text).choice(changes)
    if path.endswith("scalar.py") or text.startswith(("paste(", "_flat")):
        return f"({text}) + 0.5"
    return (
        text.replace("write(0)", "write(1)")
        if "write(0)" in text
        else "pass"
        if is_statement(text)
        else None
    )


def is_statement(text):
    return (
        re.match(r"(del |self\.|block\.|rest\.|after\.|before\.|insort)[^\n]*(\)| = .*)$", text)
        and "if " not in text
    )


def is_caught(path, start, end, tests, faulty):
    with tempfile.TemporaryDirectory() as folder:
        for part in ("minigrad", "cl_kernels", "tests"):
            shutil.copytree(ROOT / part, Path(folder, part))
        shutil.copy(ROOT / "setup.cfg", folder)
        Path(folder, path).write_text(read(path)[:start] + faulty + read(path)[end:])
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-xq",
            "--hypothesis-profile=first-failure",
            *tests,
        ]
        try:
            settings = {**os.environ, "PYTHONPATH": folder}
            done = subprocess.run(
                command, cwd=folder, env=settings, capture_output=True, timeout=600
            )
        except subprocess.TimeoutExpired:
            return True
    if done.returncode > 1 or b"could not compile" in done.stdout:
        return None  # not a program at all, so not counted
    return done.returncode != 0


def trial(site):
    path, start, end, _ = site
    text = read(path)[start:end]
    faulty = fault(path, text)
    line = read(path).count("\n", 0, start) + 1
    description = " ".join(f"{path}:{line}  {text}  ->  {faulty}".split())
    if faulty is None or "".join(sys.argv[1:]) not in description:
        return None
    caught = is_caught(*site, faulty)
    print({True: "caught  ", False: "SURVIVED", None: "invalid "}[caught], description, flush=True)
    return caught


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as workers:
        outcomes = [x for x in workers.map(trial, [*c_sites(), *python_sites()]) if x is not None]
    share = sum(outcomes) / len(outcomes)
    print(f"{sum(outcomes)} of {len(outcomes)} faults were caught ({share:.1%})")
    sys.exit(share < 0.95)
