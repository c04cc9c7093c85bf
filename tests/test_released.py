"""What was released keeps working: every name with its signature, and what users pickled."""

import ast
import functools
import inspect
import pickle

import pytest
from helpers import ROOT

import minigrad as mg
import minigrad.testing

FIXTURES = ROOT / "tests/fixtures"
NAMES = [line.split(" ", 1) for line in (FIXTURES / "names_0.1.0.txt").read_text().splitlines()]
P = inspect.Parameter


@functools.cache
def returned():
    """The classes that have no import path, from the functions that give them."""
    x = mg.ones(1, requires_grad=True)
    contexts = []
    keep = {"forward": staticmethod(lambda ctx, x: contexts.append(ctx) or x * 1)}
    with mg.trace() as t:
        type("Keep", (mg.autograd.Function,), keep).apply(x * 1)
    things = t, t.launches[0], t.allocations[0], t.frees[0], x.register_hook(print), contexts[0]
    return {type(each).__name__: type(each) for each in (*things, mg.viz.graph(x))}


def find(module, dotted):
    first, *rest = dotted.split(".")
    start = (
        returned()[first] if module == "returned" else vars(__import__(module, fromlist="_"))[first]
    )
    return functools.reduce(getattr, rest, start), start if rest else None


@pytest.mark.parametrize(("module", "entry"), NAMES)
def test_a_released_name_takes_every_call_that_it_took(module, entry):
    if module == "explained":
        assert "Saved for backward" in mg.explain(entry)
        return
    name, bracket, arguments = entry.partition("(")
    thing, owner = find(module, name)
    if not bracket:
        return
    scope = {}
    exec(f"def old({arguments.replace('<factory>', '...')}: pass", scope)
    old = inspect.signature(scope["old"]).parameters
    is_method = owner and inspect.isfunction(inspect.getattr_static(owner, name.split(".")[-1]))
    new = inspect.signature(thing.__init__ if inspect.isclass(thing) else thing).parameters
    new = dict(list(new.items())[bool(is_method or inspect.isclass(thing)) :])
    for position, p in enumerate(old.values()):
        if p.kind in (P.VAR_POSITIONAL, P.VAR_KEYWORD):
            assert p.kind in [each.kind for each in new.values()]
            continue
        assert p.kind is P.KEYWORD_ONLY or list(new)[position] == p.name
        assert p.kind is P.POSITIONAL_ONLY or new[p.name].kind is not P.POSITIONAL_ONLY
        assert p.default in (P.empty, ...) or repr(new[p.name].default) == repr(p.default)
    added = [p for p in new.values() if p.name not in old]
    assert all(p.default is not P.empty or "VAR" in p.kind.name for p in added)


def test_the_reference_describes_every_name():
    rows = (ROOT / "docs/api.md").read_text("utf-8").splitlines()
    assert not [row for row in rows if row.startswith("| `") and row.endswith("|  |")]


def test_the_stub_declares_every_bound_method():
    declared = {
        node.name
        for file in ("tensor.py", "bound.pyi")
        for node in ast.walk(ast.parse((ROOT / "minigrad/core" / file).read_text("utf-8")))
        if isinstance(node, ast.FunctionDef)
    }
    assert {name for name in vars(mg.Tensor) if not name.startswith("_")} <= declared


def test_a_pickle_from_the_first_release_carries_on_as_it_did():
    saved = pickle.loads((FIXTURES / "release_0.1.0.pickle").read_bytes())
    for optimizer in saved["optimizers"]:
        optimizer.step()
    others = saved["others"]
    embed, gru, lstm = others["list"]
    h = lstm(gru(embed(saved["y"])))[0]
    loss = others["loss"](saved["model"](saved["x"]), saved["y"]) + others["mse"](h, h * 0)
    assert loss.item() == pytest.approx(1.33118546)
    assert mg.rand(1, generator=saved["generator"]).item() == pytest.approx(0.47318864)
    assert saved["device"] is mg.device("numpy") and saved["dtype"] is mg.int32
    assert "Conv2d(" in repr(saved["model"]) and "mul" in repr(saved["trace"])
    assert sorted(n for _, y in saved["loader"] for n in y.tolist()) == [0, 1, 3]
