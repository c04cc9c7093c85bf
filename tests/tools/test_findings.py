"""What a trace records beyond blocks and launches, and what it finds in that."""

import collections
import json
import pickle
import re
import sys
import threading
import time

import numpy as np
import pytest
from helpers import allocated
from hypothesis import given
from hypothesis import strategies as st

import minigrad as mg
from minigrad import nn
from minigrad.tools.tracing import clock, costs, graphs, passes
from minigrad.tools.tracing.findings import findings
from minigrad.tools.tracing.inspector import data
from minigrad.tools.tracing.peeking import peek


@pytest.fixture(autouse=True)
def _on_numpy():
    """None of this depends on kernels. tests/browser/ has it all on OpenCL."""
    mg.set_default_device("numpy")


def here(offset=0):
    return f"{__file__}:{sys._getframe(1).f_lineno + offset}"


def faults(t, topic):
    return [f"{x.headline} {x.detail}" for x in findings(t) if x.topic == topic and x.is_fault]


def train(model, steps=4, after=lambda loss, out: None):
    x = mg.randn(16, 8)
    optimizer = mg.optim.Adam(model.parameters())
    with mg.trace() as t:
        for _ in range(steps):
            out = model(x)
            loss = out.square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            after(loss, out)
    return t


def stack(activation, depth):
    return nn.Sequential(*[each for _ in range(depth) for each in (nn.Linear(8, 8), activation())])


def page_data(t):
    page = t._repr_html_()
    assert "<script" not in page
    return json.loads(json.dumps(data.Export(t).everything(), allow_nan=False))


# Time, on a clock that moves only when a test says so.


@pytest.fixture
def spend(monkeypatch):
    now = [1.0]
    monkeypatch.setattr(clock, "perf_counter", lambda: now[0])
    monkeypatch.setattr("minigrad.reference.time.perf_counter", lambda: 0.0)
    return lambda seconds: now.__setitem__(0, now[0] + seconds)


def host_seconds(t):
    return {line: x.host for line, x in costs.by_line(t, costs.EVERYTHING).items() if x.host}


def test_a_line_that_launches_nothing_is_timed(spend):
    with mg.trace() as t:
        x = mg.ones(3)
        spend(2), [time.sleep(0.001) for _ in iter(lambda: clock.here.clock.since == 3, True)]
        x + 1
    assert host_seconds(t) == {here(-2): 2}
    assert "with 100% of the time" in str(t).splitlines()[0] and "launches no kernel" in str(t)


def test_backward_counts_for_the_line_of_its_forward(spend):
    x = mg.ones(3, requires_grad=True)
    with mg.trace() as t:
        y = x.exp()
        y.register_hook(lambda grad: spend(5))
        y.sum().backward()
    assert host_seconds(t) == {here(-3): 5}


def test_recording_values_is_in_no_lines_time_even_in_an_outer_trace(spend, monkeypatch):
    looks = []
    for module in graphs, passes:
        monkeypatch.setattr(module, "peek", lambda x: looks.append(spend(1)) or peek(x))
    with mg.trace() as outer, mg.trace() as inner:
        mg.ones(3, requires_grad=True).exp().sum().backward()
    assert len(looks) >= 12 and host_seconds(outer) == host_seconds(inner) == {}
    assert [x.kernel for x in outer.launches] == [x.kernel for x in inner.launches]
    assert "download" not in [x.kernel for x in outer.launches]


def test_the_slowest_line_is_that_of_warm_steps(spend):
    w = mg.ones(3, requires_grad=True)
    with mg.trace() as t:
        spend(100), mg.ones(1)
        for _ in range(5):
            spend(1), w.exp().sum().backward()
        spend(100), mg.ones(1)
    assert findings(t)[0].subject == here(-2) and "takes 1.00 s a step" in findings(t)[0].detail


def test_a_trace_leaves_no_thread_and_no_setting_behind():
    before = threading.active_count(), sys.getswitchinterval()
    with pytest.raises(KeyError), mg.trace():
        raise KeyError
    assert (threading.active_count(), sys.getswitchinterval()) == before


# Values and gradients.


@given(st.data())
def test_peeking_sees_any_view_and_takes_no_block(data):
    mg.set_default_device("opencl")
    shape = data.draw(st.lists(st.integers(1, 7), min_size=1, max_size=3))
    values = np.arange(np.prod(shape), dtype="f4").reshape(shape) * 1e-25
    key = tuple(slice(data.draw(st.integers(0, n - 1)), None, 2) for n in shape)
    order = data.draw(st.permutations(range(len(shape))))
    x, expected = mg.tensor(values)[key].permute(order), values[key].transpose(order)
    before = mg.memory.stats().allocations
    found = peek(x)
    assert mg.memory.stats().allocations == before
    assert found.norm == pytest.approx(np.linalg.norm(expected.astype("f8")), rel=1e-9, abs=0)
    assert found.elements == (expected.tolist() if expected.size <= 32 else None)
    assert (found.low, found.high) == (expected.min(), expected.max())


def test_each_node_has_its_value_its_gradient_and_the_sum_so_far():
    w = mg.tensor([1.0, 2.0], requires_grad=True)
    with mg.trace() as t:
        h = w * 3
        (h * h + h).backward(mg.tensor([1.0, 10.0]))
    (step,) = t.steps
    seen = [(t.vertices[x.vertex].name, x.gradient.elements) for x in step.visits]
    assert seen == [("add", [1, 10]), ("mul", [1, 10]), ("mul", [7, 130]), ("", [21, 390])]
    assert [x.elements for x in step.visits[0].sums.values()] == [[1, 10]]
    assert [(x.label, x.value.elements) for x in t.vertices[:2]] == [("w", [1, 2]), ("h", [3, 6])]
    assert t.vertices[1].inputs == [("a", 0), ("b", "3")] and "da = g * b" in t.vertices[1].rule


@pytest.mark.parametrize("is_older", [False, True])
def test_a_graph_of_values_is_recorded_even_if_it_is_older_than_the_trace(is_older):
    a, b = mg.Value(2, label="first"), mg.Value(-3)
    y = (a * b + a).relu() + a * a if is_older else None
    with mg.trace() as t:
        y = y or (a * b + a).relu() + a * a
        y.backward()
    assert t.steps[0].gradients == {"first": 4, "b": 0}
    assert [x.name for x in t.vertices if x.kind == "operation"] == ["*", "+", "ReLU", "*", "+"]
    assert len(t.steps[0].visits) == 7 and page_data(t)["end"] == 12


def test_modules_and_weights_go_by_the_users_names():
    model = nn.Sequential(collections.OrderedDict(rnn=nn.LSTMCell(8, 4)))
    layer = model.rnn  # a shorter name for the same thing
    with mg.trace() as t:
        model(mg.ones(2, 8))[0].sum().backward()
    assert [(x.name, x.kind) for x in t.calls] == [
        ("model", "Sequential"),
        ("model.rnn", "LSTMCell"),
    ]
    norms = {f"model.{name}": p.grad.norm().item() for name, p in model.named_parameters()}
    assert t.steps[0].gradients == pytest.approx(norms) and layer


def test_a_record_keeps_nothing_alive_and_can_be_pickled(no_collector):
    before = allocated()
    t = train(stack(nn.Tanh, 2))
    assert allocated() == before
    assert str(pickle.loads(pickle.dumps(t))) == str(t)


def test_past_the_limit_of_nodes_gradients_are_still_recorded(monkeypatch):
    monkeypatch.setattr(graphs, "MOST_VERTICES", 30)
    t = train(stack(nn.Tanh, 3), steps=6)
    assert len(t.vertices) <= 31 and [bool(x.visits) for x in t.steps] == [True] * 2 + [False] * 4
    assert [len(step.gradients) for step in t.steps] == [6] * 6


# Findings.


def test_a_healthy_run_has_no_fault():
    recent = collections.deque(maxlen=2)
    t = train(stack(nn.Tanh, 3), steps=9, after=lambda loss, out: recent.append(out))
    assert not faults(t, "memory") and not faults(t, "gradients")
    assert "does not grow" in str(t) and "Every layer gets a gradient" in str(t)


class Log:
    def __init__(self):
        self.by_split = {"train": []}
        self.total = 0
        self.all = mg.zeros(0, 8)


@pytest.mark.parametrize(
    "keep, says",
    [
        (
            lambda log, loss, out: log.by_split["train"].append({"out": out}),
            "`log.by_split['train']`",
        ),
        (lambda log, loss, out: setattr(log, "total", log.total + loss), "behind `log.total`"),
        (lambda log, _, out: setattr(log, "all", mg.cat([log.all, out.detach()])), "`log.all` has"),
    ],
)
def test_a_leak_is_named_though_its_function_has_returned(keep, says):
    def main():
        log = Log()
        for _ in range(8):
            out = model(mg.ones(16, 8))
            out.sum().backward(retain_graph=False)
            keep(log, out.sum(), out)

    model = nn.Linear(8, 8)
    with mg.trace() as t:
        main()
    (found,) = faults(t, "memory")
    assert "keeps growing" in found and says in found


def test_validation_without_no_grad_is_a_leak_with_no_step():
    with mg.trace() as t:
        model, total = stack(nn.Tanh, 4), 0
        for _ in range(6):
            total = total + model(mg.ones(16, 8)).sum()
    (found,) = faults(t, "memory")
    assert "`total` has come to" in found and "no_grad" in found


def test_vanishing_gradients_are_laid_to_the_activation():
    (found,) = faults(train(stack(nn.Sigmoid, 8)), "gradients")
    assert "Gradients vanish in `model.0`" in found
    assert re.search(r"by 0\.2\d* at each sigmoid \(7 times", found)


def test_gradients_that_grow_on_the_way_back_explode():
    class Louder(nn.Module):
        def forward(self, x):
            return x.detach() + 50 * (x - x.detach())

    (found,) = faults(train(stack(Louder, 5)), "gradients")
    assert "explode on their way back to `model.0`" in found


def test_each_layer_without_a_gradient_has_its_reason():
    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.cut, self.spare, self.dead, self.frozen, self.head = stack(nn.Tanh, 5)[::2]
            self.frozen.requires_grad_(False)

        def forward(self, x):
            h = self.cut(x).tanh().detach() + (self.dead(x) - 100).relu()
            return self.head(self.frozen(h))

    t = train(Net())
    none, zero = faults(t, "gradients")
    assert "No gradient reaches `model.cut` and `model.spare`" in none
    assert re.search(r"`model.cut`, the result of tanh at \S+ is detached .* before add", none)
    assert "`model.spare`, there was no call" in none
    assert "`model.dead` is exactly zero" in zero and "It stops at relu" in zero
    assert "No gradient is wanted for `model.frozen`" in str(t)


def test_a_dead_relu_is_blamed_and_not_the_layer_after_it():
    model = nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 8))
    nn.init.constant_(model[0].bias, -100)
    (found,) = faults(train(model), "gradients")
    assert "`model.0` and `model.2.weight` is exactly zero" in found
    assert re.search(r"It stops at relu.* ranges from -10\d to -9\d", found)


def test_gradients_that_vanish_through_time():
    cell = nn.RNNCell(8, 8)
    with mg.trace() as t:
        h = mg.zeros(4, 8)
        for x in mg.randn(20, 4, 8):
            h = cell(x, h)
        h.sum().backward()
    (found,) = faults(t, "gradients")
    assert "vanish through time in `cell`" in found and "Of the 20 uses" in found


def test_a_gradient_that_is_not_finite_is_found_and_fits_in_the_page():
    w = mg.tensor([0.0, float("inf")], requires_grad=True)
    with mg.trace() as t:
        (w.sqrt() * w).sum().backward()
    assert "the gradient of `w` is not finite" in faults(t, "gradients")[0]
    assert page_data(t)["layers"][0]["norms"] == ["nan"]


# The page.


def test_the_page_of_a_long_record_says_where_it_stops(monkeypatch):
    monkeypatch.setattr(data, "MOST_EVENTS", 300)
    monkeypatch.setattr(data, "SPARE_EVENTS", 0)
    found = page_data(train(stack(nn.Tanh, 2), steps=12))
    assert found["notes"] == [
        f"This stops at event 300, after {len(found['steps'])} whole steps. The run went on."
    ]
    assert max(row[0] for row in found["launches"]["rows"]) <= found["end"]


def test_the_page_names_no_folder_and_takes_no_other_suffix(tmp_path):
    t = train(stack(nn.Tanh, 1))
    page = t.save(tmp_path / "run.html").read_text("utf-8")
    assert "test_findings.py" in page and __file__ not in page
    with pytest.raises(ValueError, match=r"ending in \.html"):
        t.save(tmp_path / "train.py")
