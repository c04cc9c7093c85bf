"""`python -m minigrad bench`. Faults are planted in its child processes, by a sitecustomize.py."""

import os
import sys
import textwrap
import warnings
from types import SimpleNamespace

import pytest
from helpers import ROOT

import minigrad as mg
from minigrad.opencl import drivers
from minigrad.tools import bench
from minigrad.tools.bench import checks, command, speeds, worker

TWINS = f"""
import os, time
from minigrad.opencl import drivers, runtime
hardware = drivers.installed()[{mg.device().name.removeprefix("opencl:")}]
drivers.installed = lambda: [hardware, hardware]
compile = runtime.Runtime.compile
def faulty(device, text, *rest):
    if device.name == "opencl:0":
        text = fault(text) or text
    return compile(device, text, *rest)
runtime.Runtime.compile = faulty
"""


@pytest.fixture
def run(monkeypatch, tmp_path, capsys):
    """Runs the quick bench on two devices. `fault` meets each program of the first."""

    def run(fault, *words):
        planted = TWINS + "def fault(text):\n" + textwrap.indent(fault, "    ")
        (tmp_path / "sitecustomize.py").write_text(planted)
        monkeypatch.delenv("MINIGRAD_KERNELS", raising=False)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), str(tmp_path)]))
        monkeypatch.setattr(drivers, "installed", lambda: [mg.device().hardware] * 2)
        monkeypatch.setattr(command, "QUICK_TIMING", 0)
        status = bench.main(["--quick", *words])
        out, err = capsys.readouterr()
        lines = [line.split("|")[1:-1] for line in out.splitlines() if line.startswith("|")]
        table = {row.strip(): [cell.strip() for cell in cells] for row, *cells in lines}
        return SimpleNamespace(status=status, table=table, out=out, err=err)

    return run


def test_a_right_device_passes_and_a_terminal_sees_the_progress(run, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    done = run("print('a driver may chatter', end='')", "opencl:0")
    assert done.status == 0 and done.out.endswith("Every result was right on opencl:0.\n")
    assert all(done.table[row] == ["right"] for row in checks.QUICK)
    assert all(done.table[row][0][0].isdigit() for row in speeds.QUICK)
    assert "###" in done.err and "opencl:0: product" in done.err and "\r" not in done.out


def test_a_wrong_kernel_fails_its_row_and_its_device_alone(run):
    done = run("if 'map_mul(' in text: return text.replace('return a * b;', 'return a + b;', 1)")
    assert done.status == 1 and "FAILED on opencl:0." in done.out and not done.err
    assert done.table["map"] == ["WRONG", "right"] and done.table["product"] == ["right"] * 2
    assert "opencl:0, map: " in done.out and "should be" in done.out


def test_a_crash_hides_neither_earlier_rows_nor_other_devices(run):
    done = run("if 'void matmul(' in text: print('last words', flush=True), os._exit(3)")
    assert done.status == 1 and "status 3. last words" in done.out
    assert done.table["map"] == ["right"] * 2 and done.table["product"] == ["CRASHED", "right"]
    assert done.table["index"] == ["", "right"]


def test_a_kernel_that_does_not_compile_fails_its_row(run):
    done = run("if 'void take(' in text: return '#error planted'", "opencl:0")
    assert done.status == 1 and done.table["index"] == ["ERROR"] and "planted" in done.out


def test_a_device_that_hangs_is_given_up(run, monkeypatch):
    monkeypatch.setattr(worker, "PATIENCE", 0)
    done = run("time.sleep(600)", "opencl:0")
    assert done.status == 1 and done.table["kernels"] == ["HUNG"]


def test_a_driver_that_runs_nothing_fails_only_if_there_is_no_other(run):
    done = run("return '#error unknown target CPU'")
    assert done.status == 0 and done.table["kernels"][0] == "unusable"
    assert "unknown target CPU" in done.out and "right on opencl:1." in done.out
    assert run("return '#error unknown target CPU'", "opencl:0").status == 1


def test_an_unknown_device_is_refused(capsys):
    with pytest.raises(SystemExit):
        bench.main(["opencl:99"])
    assert "there is no opencl:99" in capsys.readouterr().err


def test_a_device_without_float64_is_not_asked_for_it(monkeypatch):
    monkeypatch.setattr(mg.device(), "has_float64", False)
    assert worker._cell("float64", mg.device(), 0) == worker.Cell("not offered")


@pytest.mark.parametrize("wrong", [float("nan"), float("inf"), 1.001])
def test_one_wrong_number_is_a_mistake(wrong):
    def check():
        return [mg.tensor([1, 1 if mg.device().type == "numpy" else wrong])]

    assert checks.mistake(check, mg.device()).startswith("1 of 2 numbers differ")


@pytest.mark.parametrize("row", checks.CHECKS)
def test_every_check_gives_finite_numbers_that_are_not_all_zero(row):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "capture")  # the NumPy device replays nothing
        results = checks._results(checks.CHECKS[row], "numpy")
    assert results and all(0 < abs(each).max() < 1e6 for each in results)


def test_the_captured_check_is_replayed(monkeypatch):
    replays = []
    replay = type(mg.device()).replay
    monkeypatch.setattr(type(mg.device()), "replay", lambda *a: replays.append(a) or replay(*a))
    assert checks.mistake(checks.CHECKS["training under capture"], mg.device()) is None
    assert replays


@pytest.mark.parametrize(("gflops", "side"), [(0.001, 32), (1, 256), (50_000, 4096)])
def test_the_size_suits_the_device_and_the_time_allowed_is_kept(monkeypatch, gflops, side):
    clock = [0.0]

    def product(n):
        return lambda: clock.append(clock[-1] + 1e-5 + 2 * n**3 / gflops / 1e9)

    monkeypatch.setattr(speeds, "time", SimpleNamespace(perf_counter=lambda: clock[-1]))
    seconds, n = speeds._largest(product, speeds.SIDES, mg.device("numpy"), allowed=0.5)
    assert n == side and clock[-1] < 1
    assert 2 * n**3 / seconds / 1e9 == pytest.approx(gflops, rel=0.01)


def test_the_roofline_counts_operations_and_bytes(monkeypatch):
    def a_second(job, device, allowed):
        assert job().device is device
        return 1.0

    monkeypatch.setattr(speeds, "_seconds", a_second)
    default = mg.device()
    assert bench.roofline("numpy") == (2 * 32**3 / 1e9, 12 * 4096 / 1e9)
    assert mg.device() is default
