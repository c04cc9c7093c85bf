"""The inspector answers five questions from its page alone, on a script with planted faults."""

import json
import re
from pathlib import Path

import pytest
from helpers import output_of
from playwright.sync_api import expect

import minigrad as mg
from minigrad import nn

SCRIPT = Path(__file__).with_name("planted.py")
VIEWS = "Source", "Graph", "Memory", "Kernels", "Gradients"


def line_with(text):
    lines = SCRIPT.read_text().splitlines()
    return f"planted.py:{next(i for i, line in enumerate(lines, 1) if text in line)}"


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    path = tmp_path_factory.mktemp("inspector") / "run.html"
    output_of(None, "-m", "minigrad", "run", "--inspect", path, SCRIPT)
    return path


def view(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel", name=name)


def fact(page, term):
    return page.locator(f"#details dt:text-is('{term}') + dd").first


def test_why_is_my_step_slow(visit, planted):
    page = visit(planted)
    finding = page.locator(".finding").first
    expect(finding).to_contain_text(f"The slowest line is {line_with('row.norm()')}")
    expect(finding).to_contain_text(re.compile(r"makes 51\d launches a step"))
    finding.get_by_text("Show the line").click()
    expect(page.locator("#source .chosen")).to_contain_text("row / row.norm() for row in x")
    expect(fact(page, "Allocated")).to_have_text("64.0 KiB")
    page.get_by_label("Order").select_option("The slowest first")
    expect(page.locator("#source tbody tr").first).to_have_class(re.compile("chosen"))


def test_what_holds_my_memory(visit, planted):
    page = visit(planted)
    finding = page.locator("[data-topic=memory] .fault")
    expect(finding).to_contain_text("Memory keeps growing: history has come to 192.0 KiB")
    expect(finding).to_contain_text(f"It is kept at {line_with('history.append')}")
    finding.get_by_text("Show the blocks").click()
    expect(fact(page, "Held by")).to_contain_text("an item of history, a view of 32 of its 4,096")
    expect(fact(page, "Line")).to_have_text(line_with("row.norm()"))
    expect(page.locator("#memory tr.chosen")).to_contain_text("an item of history")


def test_which_kernel_ran_and_what_is_its_source(visit, planted):
    page = visit(planted)
    page.locator("#source tr", has_text="self.body(self.stem(x))").click()
    page.locator("#details").get_by_text("map_sigmoid_dx").click()
    expect(fact(page, "For")).to_have_text("sigmoid, backward")
    shown = page.locator("#program").inner_text()
    assert "kernel void map_sigmoid_dx(" in shown and "tanh" not in shown
    explained = mg.explain("sigmoid", mg.ones(128, 64, requires_grad=True))
    assert all(line in explained for line in shown.splitlines())
    page.get_by_label("The whole program").check()
    expect(page.locator("#program")).to_contain_text("#define real float")


def test_why_do_my_gradients_vanish(visit, planted):
    page = visit(planted)
    cut_off, vanishing = page.locator("[data-topic=gradients] .fault").all()
    expect(cut_off).to_contain_text("No gradient reaches model.side")
    expect(cut_off).to_contain_text(f"linear at {line_with('.detach()')} is detached")
    expect(vanishing).to_contain_text("vanish in model.stem")
    expect(vanishing).to_contain_text("by 0.25 at each sigmoid")
    vanishing.get_by_text("Show the layers").click()
    rows = [row.split("\t") for row in page.locator("#gradients tbody tr").all_inner_texts()]
    norms = {name.strip(): norm for name, norm, _ in rows}
    assert norms.pop("model.side") == "no gradient"
    assert [*map(float, norms.values())] == sorted(map(float, norms.values())) and len(norms) == 8
    expect(page.locator("#chart .series")).to_have_count(8)


def test_step_me_through_backward(visit, planted):
    page = visit(planted)
    graph = view(page, "Graph")
    graph.get_by_role("button", name="Start").click()
    turns = []
    for _ in range(int(graph.get_by_role("slider").get_attribute("max"))):
        turns.append(page.locator("#turn b").inner_text())
        if turns[-1].startswith("Backward: sigmoid"):
            details = page.locator("#details")
            expect(details).to_contain_text("dx = g * out * (1 - out)")
            expect(details).to_contain_text("out: float32[128, 64]")
        page.keyboard.press("ArrowRight")
    phases = [turn.partition(":")[0] for turn in turns]
    assert phases == ["Forward"] * 17 + ["Backward"] * 32
    assert turns[17].startswith("Backward: loss = cross_entropy") and "model.stem." in turns[-1]
    expect(graph.get_by_label("Step")).to_have_value("Step 2")
    graph.get_by_role("slider").fill("18")
    expect(page.locator("#now")).to_contain_text("Step 2 · backward · loss = cross_entropy")


def test_modules_fold_and_unfold(visit, planted):
    graph = view(visit(planted), "Graph")
    expect(graph.get_by_text("model.body.2.0.weight")).to_be_visible()
    graph.get_by_role("button", name=re.compile(r"model\. ?body$")).click()
    expect(graph.get_by_text("model.body.2.0.weight")).to_have_count(0)
    graph.get_by_role("button", name="Fold all", exact=True).click()
    expect(graph.locator(".row:not(.heading)")).to_have_count(3)  # model, labels and loss
    graph.get_by_role("button", name="Unfold all").click()
    expect(graph.get_by_text("model.body.2.0.weight")).to_be_visible()


def test_a_graph_of_values_is_stepped_through(visit, tmp_path):
    with mg.trace() as t:
        a, b = mg.Value(2), mg.Value(-3)
        c = a * b
        y = c + a
        y.backward()
    page = visit(t.save(tmp_path / "values.html"))
    gradient_of_a = page.locator(".row", has=page.get_by_text("a", exact=True)).locator(".backward")
    seen = []
    for _ in range(4):
        seen.append((page.locator("#details h2").inner_text(), gradient_of_a.inner_text()))
        page.keyboard.press("ArrowRight")
    assert seen == [("c = a * b", ""), ("y = c + a", ""), ("y = c + a", "1"), ("c = a * b", "-2")]
    page.locator(".row", has_text="c = a * b").click()
    expect(page.locator("#details")).to_contain_text("slopes = (other.data, self.data)")
    page.locator("#details").get_by_role("button", name="a", exact=True).click()
    expect(page.locator("#details li")).to_have_text(["1 after y = c + a", "-2 after c = a * b"])
    for name in VIEWS:
        expect(view(page, name)).to_be_visible()


def test_memory_zooms_and_a_block_tells_its_story(visit, tmp_path, no_holes):
    x = mg.randn(64, 256, requires_grad=True)
    mg.memory.set_limit(mg.memory.stats().reserved + 8 * 2**16)
    with mg.trace() as t:
        h = x
        for _ in range(12):
            h = h.sin()
        h.sum().backward()
    page = visit(t.save(tmp_path / "limit.html"))
    canvas = view(page, "Memory").locator("canvas")
    page.get_by_label("The moment in time").fill("0")
    page.get_by_role("tab", name="Memory").focus()
    stories = []
    for _ in t.allocations:
        page.keyboard.press("ArrowRight")
        stories.append(page.locator("#details").inner_text())
    for block, story in zip(t.allocations, stories):
        assert ("evicted to meet" in story, "made again" in story) == (block.evicted, block.remade)
        assert ("no freed block" in story) == (block.reused is None) and block.role in story
    assert any(block.evicted for block in t.allocations)
    whole = json.loads(canvas.get_attribute("data-range"))
    page.get_by_label("Zoom in on time").click()
    start, end = json.loads(canvas.get_attribute("data-range"))["time"]
    assert end - start == pytest.approx(whole["time"][1] / 2)
    page.get_by_role("button", name="All", exact=True).click()
    before = page.get_by_label("The moment in time").input_value()
    canvas.click(position={"x": 150, "y": 100})
    assert int(page.get_by_label("The moment in time").input_value()) < int(before) / 2


def test_users_text_stays_text(visit, tmp_path):
    nasty = "</script><img src=x onerror=alert(1)>$data<!--\u2028"
    model = nn.ModuleDict({nasty: nn.Linear(2, 2)})
    with mg.trace() as t:
        model[nasty](mg.ones(2)).sum().backward()  # </script><script>alert(2)</script>
        (mg.Value(1, label=nasty) * 2).backward()
    t.title = nasty
    page = visit(t.save(tmp_path / "text.html"))
    expect(view(page, "Source")).to_contain_text("</script><script>alert(2)</script>")
    for name in "Graph", "Gradients":
        expect(view(page, name)).to_contain_text("</script><img src=x onerror=alert(1)>$data<!--")
    expect(page.locator("img")).to_have_count(0)


def test_a_notebooks_frame_and_an_empty_record(visit, tmp_path):
    with mg.trace() as t:
        pass
    (tmp_path / "notebook.html").write_text(t._repr_html_(), "utf-8")
    frame = visit(tmp_path / "notebook.html").frame_locator("iframe")
    for name in VIEWS:
        expect(view(frame, name)).to_be_visible()
    expect(view(frame, "Kernels")).to_have_text("No kernel ran.")


def test_every_view_fits_a_phone_by_keyboard_in_the_dark(visit, planted):
    page = visit(planted, width=375, color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(20, 23, 27)"
    for key, name in enumerate(VIEWS, 1):
        page.keyboard.press(str(key))
        before = page.locator("#details").inner_text() + page.get_by_label("moment").input_value()
        page.keyboard.press("ArrowRight")
        after = page.locator("#details").inner_text() + page.get_by_label("moment").input_value()
        expect(page.get_by_role("tabpanel", name=name)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 375 and after != before
    page.get_by_role("button", name="Light").click()
    assert page.evaluate(background) == "rgb(247, 247, 245)"


LONG = """
import torch
rows = [torch.ones(2) + i for i in range(13_000)]  # this alone fills a record
model = torch.nn.Sequential(*[torch.nn.Linear(5, 5) for _ in range(20)])
optimizer = torch.optim.Adam(model.parameters())
for _ in range(400):
    optimizer.zero_grad()
    model(torch.randn(6, 5)).square().mean().backward()
    optimizer.step()
"""


def test_a_long_run_makes_a_small_page_that_says_where_it_stops(visit, tmp_path):
    (tmp_path / "long.py").write_text(LONG)
    output_of(None, "-m", "minigrad", "run", "--inspect", "long.html", "long.py", cwd=tmp_path)
    assert (tmp_path / "long.html").stat().st_size < 10_000_000
    page = visit(tmp_path / "long.html")
    expect(page.locator("#notes")).to_contain_text("begins at the first operation with a gradient")
    expect(page.locator("#notes")).to_contain_text(
        re.compile(r"event 50,\d+, after \d+ whole steps")
    )
    page.get_by_label("The moment in time").press("End")
    for name in VIEWS:
        expect(view(page, name)).to_be_visible()
    expect(view(page, "Graph")).to_contain_text("Graphs were recorded for the first")
