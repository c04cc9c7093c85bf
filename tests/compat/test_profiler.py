"""`torch.profiler`."""

import gzip
import json

import pytest

import minigrad.torch as torch

profiler = torch.profiler


def step(model):
    with profiler.record_function("my <forward>"):
        loss = model(torch.ones(4, 3)).tanh().sum()
    loss.backward()
    torch.optim.SGD(model.parameters(), lr=0.1).step()


@pytest.fixture
def profiled():
    model = torch.nn.Linear(3, 2)
    activities = [profiler.ProfilerActivity.CPU]
    with profiler.profile(activities=activities, record_shapes=True, profile_memory=True) as found:
        step(model), step(model)
    return found


def test_averages_count_each_call_and_add_up_to_the_record(profiled):
    rows = {event.key: event for event in profiled.key_averages()}
    for name in "my <forward>", "Linear", "linear", "tanh backward":
        assert rows[name].count == 2
    assert rows["my <forward>"].cpu_time_total >= rows["Linear"].cpu_time_total > 0
    assert min(event.self_cpu_time_total for event in rows.values()) > -1e-3
    on_device = sum(event.self_device_time_total for event in rows.values())
    assert on_device == pytest.approx(1e6 * sum(x.seconds for x in profiled.trace.launches))


def test_the_table_sorts_cuts_and_groups(profiled):
    averages = profiled.key_averages(group_by_input_shape=True)
    table = averages.table(sort_by="cuda_time_total", row_limit=3).splitlines()
    slowest = max(averages, key=lambda event: event.device_time_total)
    assert len(table) == 8 and table[3].strip().startswith(slowest.key)
    assert "[[4, 3]," in averages.table() and "Self CPU time total" in table[-1]
    with pytest.raises(ValueError, match="cannot sort by 'speed'"):
        averages.table(sort_by="speed")


def test_the_chrome_trace_has_slices_that_nest(profiled, tmp_path):
    profiled.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert sum(event["cat"] == "kernel" for event in slices) == len(profiled.trace.launches)
    ends = [(x["tid"], round(1e3 * x["ts"]), round(1e3 * (x["ts"] + x["dur"]))) for x in slices]
    for track, start, end in ends:
        assert 0 <= start <= end
        assert not [x for x in ends if x[0] == track and start < x[1] < end < x[2]]


def test_a_schedule_records_only_its_active_steps(tmp_path):
    model, seen = torch.nn.Linear(3, 2), []
    write = profiler.tensorboard_trace_handler(tmp_path / "logs", use_gzip=True)

    def ready(found):
        seen.append([event.name for event in found.events() if "Step" in event.name])
        write(found)

    plan = profiler.schedule(skip_first=1, wait=1, warmup=1, active=2, repeat=2)
    with profiler.profile(schedule=plan, on_trace_ready=ready) as found:
        for _ in range(14):
            step(model), found.step()
    assert seen == [[f"ProfilerStep#{i}" for i in steps] for steps in ((3, 4), (7, 8))]
    files = list((tmp_path / "logs").glob("*.pt.trace.json.gz"))
    assert len(files) == 2 and json.loads(gzip.decompress(files[0].read_bytes()))["traceEvents"]


def test_the_older_profiler_and_a_decorated_function():
    double = torch.autograd.profiler.record_function("double")(lambda x: x * 2)
    with torch.autograd.profiler.profile(use_cuda=False) as found:
        double(torch.ones(2))
    assert "double" in str(found) and "mul" in found.key_averages().table()
