"""A device is tested before it is chosen. Planted faults stand in for drivers that are wrong."""

import os
import re
import sys
import warnings

import pytest

import minigrad as mg
from minigrad import devices
from minigrad.opencl import drivers, notice, selftest
from minigrad.opencl.drivers import DriverError
from minigrad.opencl.runtime import Runtime

KERNELS = {"a map": "map_add", "a product": "matmul", "a reduction": "reduce", "an index": "take"}


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Two devices, none opened yet, and no verdict. Gives the list of the self-tests that ran."""
    hardware = mg.device().hardware
    monkeypatch.delenv("MINIGRAD_KERNELS", raising=False)
    monkeypatch.setenv("MINIGRAD_DEVICE", "opencl")
    monkeypatch.setattr(drivers, "installed", lambda: [hardware, hardware])
    monkeypatch.setattr(drivers, "cache_folder", lambda: tmp_path)
    monkeypatch.setattr(devices, "_opened", {})
    monkeypatch.setattr(devices, "_faults", {})
    monkeypatch.setattr(devices, "_told", set())
    examined = []
    examine = selftest._examine
    monkeypatch.setattr(selftest, "_examine", lambda x: examined.append(x.form) or examine(x))
    return examined


def plant(monkeypatch, kernel, where):
    """Kernels whose names begin so do nothing, on the devices for which `where` holds."""
    run = Runtime.run

    def faulty(device, launch, *args):
        if not (launch.kernel.name.startswith(kernel) and where(device)):
            run(device, launch, *args)

    monkeypatch.setattr(Runtime, "run", faulty)


def is_tuned(device):
    return device.form != "plain"


def start(name="opencl"):
    """The device that a new process would get, and what it would be told."""
    devices._opened.clear()
    devices._faults.clear()
    devices._told.clear()
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        device = mg.device(name)
        assert mg.device("opencl") is mg.device(drivers.kind(device.hardware).lower()) is device
    return device, [str(each.message) for each in said]


@pytest.mark.parametrize("problem", KERNELS)
def test_wrong_tuned_kernels_give_way_to_the_plain_ones(machine, monkeypatch, problem):
    plant(monkeypatch, KERNELS[problem], is_tuned)
    device, [said] = start()
    assert (device.name, device.form) == ("opencl:0", "plain")
    assert f"{problem} came out wrong" in said and "plain kernels" in said
    assert mg.ones(3, device=device).sum().item() == 3


def test_a_miscompiled_kernel_is_found(machine, monkeypatch):
    compile = Runtime.compile

    def faulty(device, text, *rest):
        if is_tuned(device) and "map_add" in text:
            text = re.sub(r"(add_value\(.*return a) \+", r"\1 -", text)
        return compile(device, text, *rest)

    monkeypatch.setattr(Runtime, "compile", faulty)
    device, [said] = start()
    assert device.form == "plain" and "a map came out wrong" in said


def test_a_device_with_no_right_kernels_gives_way_to_the_next(machine, monkeypatch):
    plant(monkeypatch, "reduce", lambda device: device.name == "opencl:0")
    monkeypatch.setattr(selftest, "_fingerprint", lambda device: device.name[-1] + device.form)
    device, [said] = start()
    assert device.name == "opencl:1" and is_tuned(device)
    assert "opencl:0 does not work: a reduction" in said and "Using opencl:1" in said
    with pytest.raises(DriverError, match="a reduction came out wrong"):
        mg.device("opencl:0")


def test_a_broken_gpu_is_tried_and_mentioned_once(machine, monkeypatch):
    tries = []

    def refuse(name, hardware):
        tries.append(name)
        raise DriverError("it is asleep")

    monkeypatch.setattr(drivers, "kind", lambda hardware: "GPU")
    monkeypatch.setattr(devices, "open_hardware", refuse)
    with pytest.warns(RuntimeWarning, match="it is asleep") as said:
        assert devices.find_gpu() is devices.find_gpu() is None
    assert len(said) == 1 and tries == ["opencl:0", "opencl:1"]


def test_kernels_that_were_named_are_not_replaced(machine, monkeypatch):
    plant(monkeypatch, "take", is_tuned)
    monkeypatch.setenv("MINIGRAD_KERNELS", "cpu")
    with pytest.raises(DriverError, match="an index came out wrong"):
        mg.device("opencl")


def test_a_verdict_lasts_until_the_driver_or_a_kernel_changes(machine, monkeypatch, tmp_path):
    start(), start()
    assert len(machine) == 1
    monkeypatch.setattr(drivers, "describe", lambda hardware: "the next version")
    start(), start()
    assert len(machine) == 2
    monkeypatch.setattr(selftest, "FOLDER", tmp_path)
    for text in "one", "another":
        (tmp_path / "map.cl").write_text(text)
        start()
    assert len(machine) == 4


def test_a_wrong_result_is_remembered_for_a_day(machine, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        plant(patch, "matmul", is_tuned)
        start()
    device, [said] = start()
    assert len(machine) == 2 and not is_tuned(device) and "a product" in said
    for file in tmp_path.glob("minigrad/*"):
        os.utime(file, (0, file.stat().st_mtime - selftest.DAY - 1))
    device, said = start()
    assert len(machine) == 3 and is_tuned(device) and not said


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError, DriverError])
def test_an_error_is_not_remembered(machine, monkeypatch, tmp_path, error):
    def fail(device):
        raise error("for now")

    with monkeypatch.context() as patch:
        patch.setitem(selftest.PROBLEMS, "a map", fail)
        with pytest.raises((KeyboardInterrupt, DriverError), match="for now"):
            mg.device("opencl")
    assert not list(tmp_path.iterdir())
    assert is_tuned(mg.device("opencl:0"))


def test_a_damaged_or_unwritable_cache_does_no_harm(machine, tmp_path):
    start()
    [file] = tmp_path.glob("minigrad/*")
    for damage in b"", b"pass", b"\xff\x00":
        file.write_bytes(damage)
        device, said = start()
        assert is_tuned(device) and not said and file.read_text() == selftest.PASSED
    file.unlink()
    file.parent.rmdir()
    file.parent.write_text("a file, so that not even root can write in it")
    device, said = start()
    assert is_tuned(device) and not said and len(machine) == 5


def test_the_self_test_is_under_no_limit_and_leaves_no_trace(machine, monkeypatch):
    monkeypatch.setenv("MINIGRAD_MEMORY_LIMIT", "1KiB")
    tested, said = start()
    trusted, _ = start()
    stats = tested.pool.stats(), trusted.pool.stats()
    tested.pool.limit = trusted.pool.limit = None
    assert len(machine) == 1 and not said and stats[0] == stats[1]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_told_what_the_wait_is(machine, monkeypatch, capsys, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    for threshold, times in (1e9, 1), (1e9, 0), (-1, 1):  # a self-test, none, and slow builds
        monkeypatch.setattr(notice, "NOT_CACHED", threshold)
        notice.explain_wait.cache_clear()
        device, _ = start()
        mg.ones(1, device=device) + mg.ones(1, device=device)
        out, err = capsys.readouterr()
        assert not out and err.count("compiling kernels for opencl:0") == times * is_terminal
