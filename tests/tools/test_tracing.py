"""The trace, and the pictures."""

import copy
import gc
import re
import sys

import pytest
from helpers import allocated, leaf

import minigrad as mg
from minigrad import viz
from minigrad.tools.tracing import timeline
from minigrad.utils.checkpoint import checkpoint


def two_layers(x):
    return x.exp().tanh().sum()


@pytest.fixture
def traced(device):
    gc.collect()
    x = mg.nn.Parameter(mg.ones(1 << 18))
    mg.memory.empty_cache(), mg.memory.reset_peak()
    with mg.trace() as t:
        two_layers(x).backward()
    return t, x


def test_records_say_what_where_and_when(traced):
    t, x = traced
    line = f"{__file__}:{two_layers.__code__.co_firstlineno + 1}"
    launch, first = t.launches[0], t.allocations[0]
    assert (launch.kernel, launch.sizes[0], launch.line) == ("exp", x.shape, line)
    assert launch.seconds > 0
    assert (first.bytes, first.role, first.held_by) == (1 << 20, "activation", ["exp"])
    assert (first.freed.phase, first.freed.operation) == ("backward", "exp")
    gradient = [a for a in t.allocations if a.bytes == 1 << 20][-1]
    maker = "exp" if x.device is mg.device("numpy") else "tanh"  # on OpenCL, exp wrote over tanh's
    assert (gradient.role, gradient.operation, gradient.line) == ("gradient", maker, line)
    assert gradient.freed is None


def test_a_record_names_the_allocation_whose_region_it_took(device):
    mg.memory.empty_cache()
    with mg.trace() as t:
        for _ in range(2):
            mg.zeros(1 << 22)
    first, second = t.allocations
    assert second.reused is first and second.address == first.address


def test_every_byte_is_accounted_for(traced):
    t, _ = traced
    assert (
        sum(a.bytes for a in t.live_at_peak()) == t.peak_bytes == mg.memory.stats().peak_allocated
    )
    assert sum(a.bytes for a in t.existing + t.allocations if not a.freed) == allocated()
    assert "held by exp" in str(t) and "parameter from before the trace" in str(t)


def test_scratch_is_told_from_results():
    x = mg.ones(4, 100_000)
    with mg.trace() as t:
        x.sum(1)
    assert [a.role for a in t.allocations] == ["activation", "scratch"]  # and the partial sums


def test_a_trace_ends_with_its_block():
    with pytest.raises(KeyError), mg.trace() as t:
        raise KeyError
    mg.ones(3)
    assert not t.launches and not t.allocations


def test_the_memory_picture_has_a_rectangle_for_each_block(traced, tmp_path):
    t, _ = traced
    figure = viz.memory(t, tmp_path / "memory.png")
    assert len(figure.axes[0].patches) == len(t.existing + t.allocations)
    legend = " ".join(text.get_text() for text in figure.legends[0].texts)
    assert all(
        word in legend for word in ("parameter", "activation", "gradient", "backward", "peak")
    )
    assert (tmp_path / "memory.png").read_bytes().startswith(b"\x89PNG")


def test_graphs_show_values_shapes_and_bytes():
    a = mg.Value(2, label='<b>"a" {x|y}\\N')
    y = a * 3
    y.backward()
    assert r'label="<b>\"a\" {x|y}\\N\ndata 2\ngrad 3"' in viz.graph(y).source
    source = viz.graph(two_layers(leaf([[0] * 8] * 2))).source
    assert r"tanh\nfloat32[2, 8]\nkeeps out: 64 B" in source and source.count("->") == 3


def test_without_dot_the_source_is_saved_and_the_fix_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.warns(UserWarning, match="install Graphviz"):
        drawing = viz.graph(mg.Value(1), tmp_path / "graph.svg")
    assert (tmp_path / "graph.dot").read_text() == drawing.source
    assert "install Graphviz" in drawing._repr_mimebundle_()["text/plain"]


def test_without_dot_pygraphviz_draws(tmp_path, monkeypatch):
    pytest.importorskip("pygraphviz", minversion="2")
    monkeypatch.setenv("PATH", str(tmp_path))
    drawing = viz.graph(mg.Value(1, label="σ"), tmp_path / "graph.png")
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")
    assert ">σ</text>" in drawing._repr_mimebundle_()["image/svg+xml"]


def test_old_blocks_copies_and_data_go_by_their_names(device, tmp_path):
    model, images = mg.nn.BatchNorm1d(300), mg.randn(7, 300)
    mg.save(model.state_dict(), tmp_path / "weights")
    with mg.trace() as t:
        loaded, twin = mg.load(tmp_path / "weights"), copy.deepcopy(model)
    assert not [a for a in t.allocations if a.role == "activation"]
    assert "data from before the trace, held by `images`" in str(t) and len(images) == 7
    assert "parameter from before the trace, held by BatchNorm1d.running_var" in str(t)
    assert sum(a.holder == "an item of `loaded`" for a in t.allocations) == len(loaded)
    assert sum(a.role == "parameter" for a in t.allocations) == len(twin.state_dict())


def test_looking_for_holders_keeps_nothing_alive(no_collector):
    before, x = allocated(), mg.ones(1000)
    with mg.trace():
        pass
    del x
    assert allocated() == before


def test_a_picture_of_the_first_events_says_where_it_stops(traced):
    figure = timeline.draw_trace(traced[0], until=4)
    assert "stops at event 4, before any step was over" in figure.axes[0].get_title("right")
    assert len(figure.axes[0].patches) < len(viz.memory(traced[0]).axes[0].patches)


def test_what_was_given_up_for_a_recipe_is_shown_as_recomputed():
    x = mg.randn(4, 8, requires_grad=True)
    with mg.trace() as t:
        y = checkpoint(lambda x: x.exp().sin(), x).sum()
        assert r"sin\nfloat32[4, 8]\nrecomputes x" in viz.graph(y).source
        y.backward()
    assert re.search(r"1  sin at test_tracing.py:\d+ recomputes x", repr(t))
    with mg.trace() as t:
        two_layers(x).backward()
    assert "recomputes" not in repr(t)
