"""Write docs/api.md from the code. tests/test_docs.py fails when the two differ."""

import inspect
import sys
from pathlib import Path

import minigrad as mg
import minigrad.testing
from minigrad import functions
from minigrad.autograd.function import Context
from minigrad.core.elementwise import Elementwise
from minigrad.core.op import REGISTRY
from minigrad.tools import rules

PAGE = Path(__file__).resolve().parent.parent / "docs/api.md"
INTRODUCTION = """# API reference

This page lists every public name. Programs that use only these keep working in later releases;
anything else in the package may change. A name that PyTorch also has means the same, apart from
the [differences](differences.md), and an argument that is not shown here is refused.
`**options` stands for `dtype=`, `device=` and `requires_grad=`.

`make reference` writes this page from the code.
"""
MODULES = """memory scalar func autograd autograd.functional autograd.graph nn nn.functional nn.init
nn.utils nn.utils.rnn optim optim.lr_scheduler optim.swa_utils distributions
utils.checkpoint utils.data testing viz distributed cuda types"""
RETURNED = {"what other functions give": [Context, mg.viz.Drawing]}
HIDDEN = {"born", "edges", "chain", "receive"}


def signature(function, skip=0):
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    return str(inspect.Signature([p.replace(annotation=p.empty) for p in parameters]))


def row(name, thing, skip=0):
    text = thing.__dict__.get("__doc__") if inspect.isclass(thing) else inspect.getdoc(thing)
    summary = " ".join((text or "").split("\n\n")[0].split()).replace("|", r"\|")
    if inspect.isclass(thing):
        is_made = inspect.isfunction(thing.__init__)
        call = signature(thing.__init__, 1) if is_made else ""
        if issubclass(thing, mg.nn.Module) and hasattr(thing, "forward"):
            summary += f" Call it with `{signature(thing.forward, 1)}`."
    else:
        call = signature(thing, skip) if callable(thing) else ""
        summary = summary if callable(thing) or isinstance(thing, property) else ""
    return f"| `{name}{call}` | {summary} |"


def members(cls):
    """The public methods and properties that a class adds to its public bases."""
    for name in sorted(set(vars(cls)) - HIDDEN):
        raw = inspect.getattr_static(cls, name)
        is_api = callable(getattr(cls, name)) or isinstance(raw, property)
        is_layers = name in ("forward", "extra_repr") and mg.nn.Module in cls.__mro__[1:]
        if is_api and not name.startswith("_") and not is_layers:
            yield row(f"{cls.__name__}.{name}", getattr(cls, name), inspect.isfunction(raw))


def table(title, things, preface=""):
    rows = [line for name, thing in things.items() for line in entry(name, thing)]
    return "\n".join(
        [f"## {title}\n", *filter(None, [preface]), "| Name | |", "| --- | --- |", *rows, ""]
    )


def entry(name, thing):
    if thing is mg.dtype:
        return [f"| `{name}` | The class of `float32` and the others. |"]
    return [row(name, thing), *(members(thing) if inspect.isclass(thing) else [])]


def page():
    top = {name: getattr(mg, name) for name in sorted(mg.__all__)}
    numbers = [name for name, thing in top.items() if isinstance(thing, float)]
    dtypes = [name for name, thing in top.items() if isinstance(thing, mg.dtype)]
    twins = sorted(set(functions.FUNCTIONS))
    rest = {
        n: x
        for n, x in top.items()
        if n not in (*numbers, *dtypes, *twins, "Tensor") and not inspect.ismodule(x)
    }
    operators = sorted(n for n, x in vars(mg.Tensor).items() if n.startswith("__") and callable(x))
    parts = [
        INTRODUCTION,
        table(
            "minigrad", rest, f"The dtypes are {listed(dtypes)}; the numbers {listed(numbers)}.\n"
        ),
        table(
            "Tensor",
            {"Tensor": mg.Tensor},
            f"These methods are also functions, so `minigrad.exp(x)` is `x.exp()`: {listed(twins)}."
            f"\n\nIt defines {listed(operators)}.\n",
        ),
    ]
    for name in MODULES.split():
        module = sys.modules[f"minigrad.{name}"]
        things = {each: getattr(module, each) for each in sorted(module.__all__)}
        parts.append(
            table(f"minigrad.{name}", {n: x for n, x in things.items() if not inspect.ismodule(x)})
        )
    for title, classes in RETURNED.items():
        parts.append(table(title.capitalize(), {cls.__name__: cls for cls in classes}))
    parts.append("## Elementwise operations\n\n`fuse` combines these, and `explain` shows them.\n")
    parts.append("| Operation | Saved for backward |\n| --- | --- |")
    parts += [
        f"| `{name}({', '.join(op.inputs)})` | {rules.saved(op)} |"
        for name, op in sorted(REGISTRY.items())
        if isinstance(op, Elementwise)
    ]
    return "\n".join(parts) + "\n"


def listed(names):
    return ", ".join(f"`{name}`" for name in names)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
