"""How close the kernels come to the true value."""

import numpy as np
import pytest
import scipy.special
from helpers import close

import minigrad as mg


def has_denormals(device):
    """OpenCL lets a device do without the float32 numbers below 2^-126."""
    if device.type != "opencl":
        return True
    return bool(device.hardware.single_fp_config & device.cl.device_fp_config.DENORM)


def flushed(x):
    return np.where(np.abs(x) < np.finfo("f4").tiny, 0, x)


def within_4_ulp(ours, true):
    """For each element. An infinity or a NaN must be met exactly."""
    rounded = true.astype("f4")
    near = np.abs(ours - true) / np.spacing(np.abs(rounded)) <= 4
    same = (ours == rounded) | (np.isnan(ours) & np.isnan(rounded))
    return np.where(np.isfinite(rounded), near, same)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh", "erf"])
def test_within_4_ulp_over_all_of_float32(name):
    every_2039th = np.arange(0, 2**32, 2039, dtype=np.uint64).astype(np.uint32).view("f4")
    special = [0, -0.0, np.inf, -np.inf, np.nan, 1, 1e-45, 1e-38, 88.72, 88.73, -87.4, -103.9, -104]
    x = np.concatenate([every_2039th, np.array(special, "f4")])
    ours = getattr(mg.tensor(x), name)().numpy()
    exact = scipy.special.erf if name == "erf" else getattr(np, name)
    with np.errstate(all="ignore"):
        true = exact(x.astype("f8"))
        right = within_4_ulp(ours, true)
        if not has_denormals(mg.device()):  # it may then take one for zero, going in or coming out
            right |= within_4_ulp(ours, exact(flushed(x.astype("f8"))))
            right |= (ours == 0) & (flushed(true) == 0)
    assert right.all(), f"{name}({x[~right]}) gave {ours[~right]}"


def test_gelu_and_its_slope_are_within_a_few_roundings_of_the_true_ones():
    x = np.concatenate([np.linspace(-16, 16, 1 << 20), [-3e38, -1e20, 1e20, 3e38]]).astype("f4")
    leaf, x = mg.tensor(x, requires_grad=True), x.astype("f8")
    y = mg.nn.functional.gelu(leaf)
    y.backward(mg.ones_like(y))
    cdf, pdf = scipy.special.ndtr(x), np.exp(-x * x / 2) / np.sqrt(2 * np.pi)
    assert (np.abs(y.detach().numpy() - x * cdf) <= 2.5e-7 * np.abs(x)).all()
    assert np.abs(leaf.grad.numpy() - (cdf + x * pdf)).max() <= 2.5e-7


def test_long_sums_do_not_drift():
    n, tenth = 1 << 25, float(np.float32(0.1))
    x = mg.full((n,), 0.1)
    close(x.sum(), n * tenth, rtol=1e-6)
    close(x.view(-1, 4).sum(0), [n / 4 * tenth] * 4, rtol=2e-6)
    close(mg.zeros(1, 1 << 20).softmax(1).sum(), 1, rtol=1e-6)


def test_new_shapes_compile_nothing(monkeypatch):
    def step(batch, width):
        model, x = mg.nn.Linear(width, 5), mg.randn(batch, width)
        mg.nn.functional.cross_entropy(model(x.tanh()).relu(), mg.randint(5, (batch,))).backward()
        mg.optim.Adam(model.parameters()).step()

    step(4, 3)
    if getattr(mg.device(), "gpu_style", False):  # its products are by tiles unless they are thin
        step(1000, 9)
    monkeypatch.setattr(mg.device(), "compile", lambda *args: pytest.fail("compiled again"))
    for batch, width in [(2, 1), (7, 300), (2000, 17)]:
        step(batch, width)
