"""Faults around the operations rather than in them: silent errors, lost work, and growth."""

import math
import sys
import warnings

import numpy as np
import pytest
from helpers import ROOT, close, is_tuned, leaf, output_of
from matplotlib.figure import Figure

import minigrad as mg
from minigrad import memory, nn
from minigrad.core.opencl import OpenCLDevice
from minigrad.nn import functional as F


@pytest.mark.parametrize("drop", [np.exp, np.asarray, np.cumsum, lambda p: np.concatenate([p, p])])
def test_numpy_refuses_a_tensor_that_requires_grad(drop):
    with pytest.raises(RuntimeError, match=r"requires grad.*detach\(\)"):
        drop(leaf([1, 2]))


@pytest.mark.parametrize("drop", [lambda p: math.exp(p)])
def test_a_gradient_that_is_dropped_is_warned_of_at_the_users_line(drop):
    with pytest.warns(UserWarning, match=r"gradient.*(detach|item)\(\)") as said:
        drop(leaf(1))
    assert (said[0].filename, said[0].lineno) == (__file__, drop.__code__.co_firstlineno)


def test_reading_values_on_purpose_is_silent():
    p = leaf(1)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert float(p) == p.item() == p.numpy() == np.asarray(p.detach()) == float(f"{p:.1f}")
        assert (lambda: "%.1f" % p)() == "1.0"  # noqa: UP031
        with mg.no_grad():
            assert np.log(p) == 0


def test_matplotlib_reads_columns_and_all_at_once():
    axes, x = Figure().subplots(), mg.randn(100, 3)
    with mg.trace() as t:
        assert len(axes.boxplot(x)["boxes"]) == len(axes.plot(x)) == 3
        assert axes.hist(x.flatten())[0].sum() == 300
    assert len(t.launches) < 10


@pytest.mark.parametrize(
    "write",
    [lambda c: c.add_(1), lambda c: c[0].zero_(), lambda c: setattr(c, "data", mg.zeros(2))],
)
def test_fuse_refuses_a_write_to_what_it_has_read(write):
    c = mg.ones(2)
    with pytest.raises(TypeError, match="writes in place"):
        mg.fuse(lambda x: (x * c, write(c))[0])(mg.ones(2))


def test_fuse_of_a_gate_under_create_graph():
    x, gate = leaf([1, -1]), mg.fuse(lambda x, y: (x > 0) * y)
    close(mg.autograd.grad((gate(x, mg.ones(2)) * x * x).sum(), x, create_graph=True)[0], [2, 0])


def test_fuse_with_more_numbers_than_a_kernel_takes(monkeypatch):
    x = leaf([1])
    monkeypatch.setattr(type(x.device.hardware), "max_parameter_size", 1024)
    with mg.trace() as t:
        y = mg.fuse(lambda x: sum(x * n for n in range(200)))(x)
        y.backward()
    assert y.item() == x.grad.item() == 19900 and "fused" not in [e.kernel for e in t.launches]


@pytest.mark.parametrize("by_hook", [True, False])
def test_users_code_leaves_no_history_in_grad(by_hook):
    x, w = leaf([1]), leaf([2])
    scale = mg.enable_grad()(lambda *args: args[-1] * w)
    if by_hook:
        x.register_hook(scale)
    parts = {"forward": lambda ctx, x: x * 1, "backward": scale}
    (x if by_hook else type("F", (mg.autograd.Function,), parts).apply(x)).sum().backward()
    assert x.grad.item() == 2 and not x.grad.requires_grad


@pytest.mark.parametrize("keep", [lambda g: g, lambda g: g.view(1, 1), lambda g: g.detach()])
def test_a_replacement_that_a_hook_kept_is_not_written_to(keep):
    x, kept = leaf([1]), []
    x.register_hook(lambda g: (kept.append(keep(h := g * 2)), h)[1])
    (x * 3).backward()
    x.grad.zero_()
    assert kept[0].item() == 6


def test_a_wanted_gradient_is_not_added_into():
    x = leaf([1])
    y = x + 0
    by_y, by_x = mg.autograd.grad(x * 5 + y * 3, [y, x])
    assert (by_y.item(), by_x.item()) == (3, 8)


def test_relu_has_a_second_derivative_of_zero():
    x = leaf([1, -1])
    (slope,) = mg.autograd.grad((x.relu() * leaf([2, 2])).sum(), x, create_graph=True)
    close(mg.autograd.grad(slope.sum(), x)[0], [0, 0])


OPTIMIZERS = [mg.optim.Adam, lambda ps, lr: mg.optim.SGD(ps, lr, momentum=0.9)]


@pytest.mark.parametrize("make", [*OPTIMIZERS, mg.optim.SGD, mg.optim.AdamW])
def test_extremes_do_not_become_nan(make, device):
    p = leaf([-math.inf, 1])
    optimizer = make([p], 0.1)
    for g in (1e20, 1.0):
        p.grad = mg.tensor([0, g])
        optimizer.step()
    assert p[0].item() == -math.inf and p[1].item() < 0.9


@pytest.mark.parametrize("make", OPTIMIZERS)
def test_a_step_that_runs_out_of_memory_changes_nothing(make, device):
    weights = [mg.ones(1 << 20, requires_grad=True) for _ in range(6)]
    for w in weights:
        w.grad = mg.ones(1 << 20)
    optimizer = make(weights, 0.1)
    memory.empty_cache()
    memory.set_limit(memory.stats().reserved + (10 << 20))
    ballast = []  # the weights may pin a large segment that an earlier test left
    with pytest.raises(memory.OutOfMemoryError):
        while True:
            ballast.append(mg.empty(1 << 20))
    del ballast[:2]  # room for some of the state, but not all
    with pytest.raises(memory.OutOfMemoryError):
        optimizer.step()
    assert [w[0].item() for w in weights] == [1] * 6 and not optimizer.state


def test_spreads_far_from_zero(device):
    assert not F.layer_norm(mg.full((2, 1000), 1000.1), 1000).any()
    data = (np.random.default_rng(0).normal(size=(1000, 3)) + 1e6).astype("f4")
    x, exact = mg.tensor(data), data.astype(float)
    normal = (exact - exact.mean(0)) / np.sqrt(exact.var(0) + 1e-5)
    close(x.var(0), exact.var(0, ddof=1))
    close(F.layer_norm(x.T, 1000).T, normal, atol=1e-5)
    close(F.batch_norm(x, None, None, training=True), normal, atol=1e-5)


def indexed(n):
    modules = nn.ModuleList(nn.ReLU() for _ in range(n))
    return [modules[i] for i in range(len(modules))]


@pytest.mark.parametrize(
    "make",
    [
        lambda n: [mg.tensor(np.zeros((28, 28), "f4"), device="numpy") for _ in range(n)],
        lambda n: mg.optim.SGD([{"params": [mg.ones(1, device="numpy")]} for _ in range(n)]),
        indexed,
    ],
)
def test_the_work_grows_no_faster_than_the_number_of_things(make):
    def lines(n):
        counted = [0]

        def count(frame, event, arg):
            counted[0] += 1
            return count

        before = sys.gettrace()
        sys.settrace(count)
        try:
            make(n)
        finally:
            sys.settrace(before)
        return counted[0]

    assert lines(2000) < 12 * lines(200)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", ["opencl", "numpy"])
def test_the_process_holds_what_the_pool_reports(name):
    code = f"""
        import minigrad as mg
        def one(rows):
            held, x = mg.ones(rows, 1024, device={name!r}), mg.ones(rows, 1024, device={name!r})
            return x.sum(0)
        def resident():
            return int(open("/proc/self/status").read().split("VmRSS:")[1].split()[0]) >> 10
        one(256).tolist(), one(1100).tolist()
        before, kept = resident(), [one(256 + 2 * n) for n in range(300)]
        mg.synchronize()
        print(resident() - before, kept[0].device.pool.reserved >> 20)
    """
    grown, reserved = map(int, output_of(code).split())
    assert grown <= reserved + 8 and reserved < 20


@pytest.mark.skipif(not is_tuned(), reason="only the tuned kernels read windows through a view")
def test_windows_may_be_more_than_a_tensor_can_hold():
    assert F.conv2d(mg.ones(1, 1, 1024, 1024), mg.ones(1, 1, 51, 51))[0, 0, -1, -1].item() == 51**2


@pytest.mark.parametrize("draw", [mg.randn, mg.rand, mg.randperm, lambda n: mg.randint(5, (n,))])
def test_the_limit_is_met_before_anything_is_drawn(draw):
    memory.set_limit(memory.stats().reserved + (1 << 20))
    with pytest.raises(memory.OutOfMemoryError):
        draw(2 * 10**9)
    assert mg.rand(1).equal(mg.rand(1, generator=mg.Generator().manual_seed(0)))


def test_a_driver_that_runs_out_only_at_a_launch(monkeypatch):
    x = mg.ones(1 << 20)  # so large that no device holds its launch back

    def late(device, *args):
        raise device.cl.MemoryError("clEnqueueNDRangeKernel failed")

    monkeypatch.setattr(OpenCLDevice, "enqueue", late)
    with pytest.raises(memory.OutOfMemoryError, match="could not run map_tanh"):
        x.tanh()


@pytest.mark.skipif(sys.version_info < (3, 11) or sys.platform == "win32", reason="needs setitimer")
def test_interrupts_at_random_moments():
    assert "300 interrupts" in output_of(None, ROOT / "scripts/interrupts.py", "300")


def test_a_seed_that_is_a_leafs_grad_stays_as_it_was():
    x, z = leaf([1]), leaf([1])
    x.grad = mg.ones(1)
    (z * 3 + x).backward(x.grad)
    assert (z.grad.item(), x.grad.item()) == (3, 2)
