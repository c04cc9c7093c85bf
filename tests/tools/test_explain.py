"""`explain` shows what runs."""

import re

import pyopencl
import pytest
from helpers import leaf

import minigrad as mg
from minigrad.core import REGISTRY, Elementwise
from minigrad.devices import open_hardware
from minigrad.tools import rules

F = mg.nn.functional


def launched(text):
    return re.findall(r"^    (forward|backward): (\w+)$", text, re.MULTILINE)


def test_it_shows_the_rule_what_is_saved_and_both_directions():
    text = mg.explain("tanh")
    for part in ("dx = g * (1 - out * out)", "out for dx", "tanh_value(", "tanh_dx("):
        assert part in text
    assert launched(text) == [("forward", "map_tanh"), ("backward", "map_tanh_dx")]
    assert "sigmoid" not in text
    with pytest.raises(ValueError, match="did you mean tan or tanh"):
        mg.explain("tahn")


def test_it_says_what_total_is():
    assert "`total` is that input's gradient so far" in mg.explain("linear")
    assert "`total`" not in mg.explain("mul")


def test_every_operation_has_a_rule_to_show_and_an_example_that_reaches_it():
    assert all("= def " not in rules.derivatives(op) for op in REGISTRY.values())
    mg.set_default_device("numpy")
    for name, op in REGISTRY.items():
        text = mg.explain(name)
        assert "Saved for backward" in text
        assert not isinstance(op, Elementwise) or ("forward", name) in launched(text)


@pytest.mark.parametrize("name", ["mean", "mse_loss", "std", "avg_pool2d", "embedding", "stack"])
def test_a_composite_is_explained_by_its_parts(name):
    mg.set_default_device("numpy")
    text = mg.explain(name)
    assert re.search(r"It is composed from:\n    \w+", text) and launched(text)


@pytest.mark.parametrize("shapes", [((1, 300), (300, 40)), ((40, 40), (40, 40))])
def test_it_agrees_with_the_trace_for_the_inputs_that_it_is_given(shapes):
    a, b = (mg.ones(*shape, requires_grad=True) for shape in shapes)
    seed = mg.ones(shapes[0][0], shapes[1][1])
    with mg.trace() as t:
        mg.autograd.grad(a @ b, [a, b], seed)
    text = mg.explain("matmul", a, b)
    assert launched(text) == [(launch.phase, launch.function) for launch in t.launches]
    assert set(re.findall(r"kernel void (\w+)", text)) == {each.function for each in t.launches}


def test_each_line_that_it_shows_is_one_that_the_driver_got(monkeypatch):
    given = []
    program = pyopencl.Program
    monkeypatch.setattr(pyopencl, "Program", lambda c, text: given.append(text) or program(c, text))
    x = mg.ones(3, 5, device=open_hardware("fresh", mg.device().hardware), requires_grad=True)
    code = mg.explain(lambda x: x.exp().mean(), x).partition("as it was compiled:\n")[2]
    lines = {line.partition("//")[0].strip() for line in code.splitlines() if line.startswith(" ")}
    assert len(lines) > 10
    assert lines <= {line.strip() for text in given for line in text.splitlines()}


def test_it_leaves_inputs_gradients_and_random_numbers_alone():
    x, model, state = mg.ones(2), mg.nn.Linear(2, 2), mg.get_rng_state()
    assert "It is composed from:\n    linear" in mg.explain(model, leaf([1, 2]))
    mg.explain("add_", x, 1), mg.explain("dropout")
    assert x.tolist() == [1, 1] and model.weight.grad is None
    assert mg.equal(mg.get_rng_state(), state)


def test_a_function_with_no_example_asks_for_inputs():
    with pytest.raises(ValueError, match="pass its arguments"):
        mg.explain("einsum")
