"""What can go wrong around a driver ends in a right result, or an error that names the fix."""

import contextlib
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import close, environment, output_of, run_python

import minigrad as mg
from minigrad.opencl import pocl, runtime

ONLY_POCL = pytest.mark.skipif(
    not isinstance(mg.device(), pocl.PoCLDevice), reason="other devices hold no launches back"
)
WORKS = "import minigrad as mg; x = mg.ones(3) * 2; print(x.device, x.sum().item())\n"
NO_DRIVER = """
import pyopencl
def none():
    raise pyopencl.LogicError("clGetPlatformIDs failed: PLATFORM_NOT_FOUND_KHR")
pyopencl.get_platforms = none
"""


def test_importing_starts_no_driver():
    assert output_of("import minigrad, sys; print('pyopencl' in sys.modules)") == "False\n"


def test_without_a_driver_one_warning_names_the_fix():
    done = run_python(NO_DRIVER + WORKS, MINIGRAD_DEVICE=None)
    assert done.stdout == "numpy 6.0\n"
    assert done.stderr.count("no OpenCL device works") == 1 and "To fix this" in done.stderr


def test_a_device_asked_for_by_name_never_falls_back():
    done = run_python(NO_DRIVER + WORKS, MINIGRAD_DEVICE="opencl")
    assert done.returncode == 1 and "To fix this" in done.stderr


def test_without_a_linker(tmp_path):
    """PoCL is refused before it can abort. Another driver needs no linker, and works."""
    done = run_python(WORKS, PATH=tmp_path)
    if all("PoCL" in each.version for each in mg.device().cl.get_platforms()):
        assert done.returncode == 1 and "`ld`" in done.stderr
        doctor = run_python(None, "-m", "minigrad", PATH=tmp_path)
        assert doctor.returncode == 1 and "binutils" in doctor.stdout
    else:
        assert done.stdout.endswith(" 6.0\n")


def test_a_driver_whose_build_fails_is_passed_over():
    broken = """
        from minigrad.opencl import runtime
        from minigrad.opencl import drivers
        good, compile = drivers.installed, runtime.Runtime.compile
        drivers.installed = lambda: good()[:1] + good()
        runtime.Runtime.compile = lambda self, text, *rest: compile(
            self, ("#error unknown target CPU\\n" if self.name == "opencl:0" else "") + text, *rest
        )
    """
    code = textwrap.dedent(broken) + WORKS
    name, total = output_of(code, MINIGRAD_DEVICE=None).split()
    assert name.startswith("opencl:") and name != "opencl:0" and total == "6.0"
    done = run_python(code, MINIGRAD_DEVICE="opencl:0")
    assert "unknown target CPU" in done.stderr and "To fix this" in done.stderr


def test_a_home_that_cannot_be_written(tmp_path):
    (tmp_path / "home").write_text("a file, so that not even root can make a folder in it")
    home = {"HOME": tmp_path / "home", "XDG_CACHE_HOME": None, "POCL_CACHE_DIR": None}
    assert output_of(WORKS, **home).endswith(" 6.0\n")


def test_a_forked_child_raises_and_a_spawned_one_works(tmp_path):
    script = tmp_path / "children.py"
    script.write_text(
        textwrap.dedent("""
        import multiprocessing, minigrad as mg
        def work():
            try:
                print((mg.ones(3) * 2).sum().item())
            except RuntimeError as error:
                print(error)
        if __name__ == "__main__":
            work()
            for method in ("fork", "spawn"):
                child = multiprocessing.get_context(method).Process(target=work)
                child.start(), child.join()
            work()
        """)
    )
    parent, forked, spawned, parent_again = output_of(None, "-u", script).splitlines()
    assert parent == spawned == parent_again == "6.0" and "'spawn'" in forked


def test_threads_share_kernels_but_not_grad_mode():
    def work(n):
        x = mg.full((100 + n,), float(n), requires_grad=True)
        for _ in range(100):
            if n % 2:
                with mg.no_grad():
                    assert (x * x).sum().item() == n * n * (100 + n)
            else:
                (x * x).sum().backward()
        return x.grad

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            grads = list(threads.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    assert grads[1] is None and grads[3] is None
    close(grads[2], np.full(102, 400))


def test_ctrl_c_stops_training_and_leaves_the_library_usable():
    code = """
        import signal, minigrad as mg
        signal.signal(signal.SIGINT, signal.default_int_handler)
        w = mg.ones(64, 64, requires_grad=True)
        def step():
            w.grad = None
            (w @ w).sum().backward()
            return w.grad.mean().item()
        step()
        for _ in range(10):
            try:
                print("ready", flush=True)
                while True:
                    step(), w @ w, w * 2
            except KeyboardInterrupt:
                assert step() == 128 and mg.is_grad_enabled()
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    with subprocess.Popen(command, env=environment(), stdout=subprocess.PIPE) as child:
        for n, _ in enumerate(child.stdout):
            sum(range(20_000 * n))  # land somewhere else each time
            child.send_signal(signal.SIGINT)
        assert child.wait() == 0 and n == 9


def test_the_queue_does_not_run_far_ahead(monkeypatch):
    """Ctrl-C has to wait for what is queued, so the host waits at milestones."""
    device, x, milestones = mg.device(), mg.ones(1), []
    for _ in range(4 * runtime.BACKLOG // runtime.LAUNCH_COST):
        x += 1
        if device._milestone is not None and device._milestone not in milestones:
            milestones.append(device._milestone)
            assert all(each.command_execution_status == 0 for each in milestones[:-1])
    assert len(milestones) >= 3


@ONLY_POCL
def test_held_launches_run_before_anything_else_uses_their_memory():
    x = mg.zeros(4)
    for _ in range(2):
        y = x + 1
        x.copy_(mg.tensor([5.0, 6, 7, 8]))
        del y  # the next upload takes its block, while the launch that writes it may be held
        assert mg.tensor([1.0, 2, 3, 4]).tolist() == [1, 2, 3, 4]
    x += 1
    mg.synchronize()
    assert not x.device._held and x.tolist() == [6, 7, 8, 9]


@ONLY_POCL
@pytest.mark.parametrize("victim", range(3))
def test_an_interrupt_among_held_launches_loses_and_repeats_none(victim):
    x, calls = mg.zeros(3), iter(range(-victim, 99))
    (x + 1).tolist()

    def interrupt(frame, event, _):
        if frame.f_code.co_name == "set_args" and next(calls) == 0:
            raise KeyboardInterrupt

    x += 1
    x += 10
    x += 100
    sys.settrace(interrupt)
    with contextlib.suppress(KeyboardInterrupt):
        x.tolist()
    sys.settrace(None)
    assert x.tolist() == [111] * 3 and (x.device.gpu_style or next(calls) == 1)


@ONLY_POCL
def test_a_signal_handler_may_read_or_raise_among_a_full_load_of_launches():
    """It strikes at each line of the flush in turn. A gate that was left shut would hang this."""
    script = """
        import contextlib, itertools, sys, minigrad as mg
        from minigrad.opencl import pocl

        def interrupt():
            raise KeyboardInterrupt

        x, full = mg.zeros(3), pocl.HELD
        x.add_(1).tolist()
        for handler, victim in itertools.product([x.tolist, interrupt], range(8 * full)):
            x.zero_().tolist()
            for _ in range(full):
                x += 1
            lines = itertools.count()

            def strike(frame, event, _):
                is_inside = event == "line" and frame.f_code.co_name in ("flush", "set_args")
                if is_inside and next(lines) == victim:
                    handler()
                return strike

            with contextlib.suppress(KeyboardInterrupt):
                sys.settrace(strike)
                x.device.flush()
            sys.settrace(None)
            assert x.tolist() == [full] * 3, (handler, victim)
        print("done")
    """
    assert output_of(script) == "done\n"


@ONLY_POCL
def test_fewer_launches_are_held_back_if_each_has_more_work():
    def most_held(size):
        x, counts = mg.zeros(size), []
        x.add_(1).device.synchronize()
        for _ in range(2 * pocl.HELD):
            counts.append(len(x.add_(1).device._held))
        assert (x == 2 * pocl.HELD + 1).all()
        return max(counts)

    expected = [0, 0] if mg.device().gpu_style else [pocl.HELD, pocl.HELD // 4]
    assert [most_held(3), most_held(4 * pocl.LIGHT)] == expected


@pytest.mark.parametrize("wrap", [lambda step: step, mg.capture], ids=["eager", "captured"])
def test_a_read_waits_for_every_launch_that_wrote_the_tensor(wrap):
    """Each read comes straight after slow work, and its tensor is written behind that."""
    big, total = mg.ones(300, 300), mg.zeros(3)

    @wrap
    def step(x):
        early = x * 2
        total[1:] += (big @ big @ big).mean() / 90_000 + early
        return early, total.sum()

    for n in range(1, 9):
        early, late = step(mg.tensor(float(n)))
        order = [early, late, total[2]][n % 3 :] + [early, late, total[2]][: n % 3]
        expected = np.roll([2 * n, 2 * n * (n + 2), n * (n + 2)], -(n % 3))
        close([each.item() for each in order], expected)


@ONLY_POCL
def test_a_read_does_not_wait_for_later_launches():
    device, x = mg.device(), mg.ones(3) * 2
    device.flush()
    gate = device.cl.UserEvent(device.context)
    device.cl.enqueue_marker(device.queue, wait_for=[gate])  # the queue stands still from here
    rescue = threading.Timer(20, gate.set_status, [0])
    rescue.start()
    y = mg.ones(3) * 5
    assert x.tolist() == [2] * 3 and gate.command_execution_status > 0
    rescue.cancel(), gate.set_status(0)
    assert y.tolist() == [5] * 3


def test_a_request_past_the_devices_limit():
    device = mg.device()
    with pytest.raises(mg.memory.OutOfMemoryError, match="the device refused"):
        device.pool.allocate(device.hardware.max_mem_alloc_size + 64, device)
    assert mg.ones(2).sum().item() == 2


def test_uploads_take_the_array_as_it_is_now():
    host = np.arange(6, dtype="f4").reshape(2, 3)
    x, expected = mg.tensor(host.T), host.T.tolist()
    host[:] = 0
    assert x.tolist() == expected


def test_float64_on_a_device_without_it(monkeypatch):
    monkeypatch.setattr(mg.device(), "has_float64", False)
    with pytest.raises(TypeError, match="no float64.*device='numpy'"):
        mg.tensor(np.ones(2))
    assert mg.tensor([0.5]).to("numpy", mg.float64).tolist() == [0.5]


def test_a_driver_without_threads():
    """PoCL's basic device runs a kernel inside the call that queues it, so a gate would hang it."""
    code = """
        import minigrad as mg
        x = mg.zeros(3)
        for _ in range(200):
            x += 1
        print(x[0].item())
    """
    assert output_of(code, POCL_DEVICES="basic") == "200.0\n"


def test_the_doctor_checks_a_gradient():
    report = output_of(None, "-m", "minigrad")
    assert f"Using {mg.device()}" in report and "0.940015" in report


@pytest.mark.skipif(sys.platform != "linux", reason="threads are placed only on Linux")
@pytest.mark.parametrize(("setting", "pinned"), [(None, True), (0, False)])
def test_pocls_workers_get_a_core_each_and_python_keeps_them_all(setting, pinned):
    code = """
        import os, minigrad as mg
        cores, device = os.sched_getaffinity(0), mg.device()
        tasks = [int(task) for task in os.listdir("/proc/self/task")]
        workers = [task for task in tasks if os.sched_getscheduler(task) == os.SCHED_BATCH]
        assert os.sched_getaffinity(0) == cores and os.getpid() not in workers
        assert all(len(os.sched_getaffinity(worker)) == 1 for worker in workers)
        only_pocl = all("PoCL 3" in each.version for each in device.cl.get_platforms())
        print(only_pocl and device.units == len(cores), bool(workers))
    """
    applies, found = output_of(code, POCL_AFFINITY=setting).split()
    assert applies == "False" or found == str(pinned)


def test_an_upload_waits_for_launches_that_use_its_block_for_an_earlier_owner():
    big = mg.randn(700, 700)
    for _ in range(3):
        x = mg.ones(5000)
        address = x._array.storage.address
        (big @ big).sum()  # so that the next two are still queued when their block is taken
        doubled = x * 2
        x.fill_(7)
        del x
        new = mg.tensor(np.full(5000, 3, "f4"))
        assert (new.numpy() == 3).all() and (doubled.numpy() == 2).all()
        assert new._array.storage.address == address or not new.device.pool.caching
        del doubled, new  # now, so that x is the only block of its size to be freed in a round
