"""Huge inputs, long rows and small stacks, in each form of the kernels."""

import sys

import numpy as np
import pytest
from helpers import close, output_of

import minigrad as mg
from minigrad.nn import functional as F


@pytest.mark.parametrize("function", [F.mish, lambda x: x * x.tanh()])
def test_a_saturated_tanh_has_no_slope(styled, function):
    x = mg.tensor([30, 1e7, 1e30], device=styled, requires_grad=True)
    function(x).sum().backward()
    assert x.grad.tolist() == [1, 1, 1]


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_a_huge_angle_leaves_its_neighbours_alone(styled, name):
    x = np.array([1e-30, -1e-4, 1e7, -1e-10, 3e38, -0.5, -1e13, 2] * 3, "f4")
    close(getattr(mg.tensor(x, device=styled), name)(), getattr(np, name)(x.astype("f8")), 1e-5, 0)


def test_binary_losses_keep_their_digits_when_small():
    logits, labels = mg.tensor([25.0, -25, 9]), mg.tensor([1.0, 0, 1])
    losses = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    close(losses, np.log1p(np.exp([-25.0, -25, -9])), 1e-5, 0)
    close(F.binary_cross_entropy(mg.tensor(1e-10), mg.tensor(0.0)), 1e-10, 1e-5, 0)


NORMS = {
    "layer": lambda x: F.layer_norm(x, x.shape[1:]),
    "group": lambda x: F.group_norm(x[None], len(x))[0],
    "batch": lambda x: F.batch_norm(x[None], None, None, training=True)[0],
}


@pytest.mark.parametrize("name", NORMS)
def test_long_rows_are_centred(styled, name):
    rows = np.random.default_rng(0).normal(size=(16, 20_000)).astype("f4")
    for device in (styled, "numpy"):
        out = NORMS[name](mg.tensor(rows, device=device)).numpy()
        assert np.abs(out.mean(1, dtype="f8")).max() < 3e-8


def test_long_columns_are_centred(styled):
    columns = np.random.default_rng(0).normal(size=(50_000, 4)).astype("f4")
    columns[0] = 3  # the sums count from here
    x = mg.tensor(columns, device=styled)
    out = F.batch_norm(x, None, None, training=True).numpy()
    assert np.abs(out.mean(0, dtype="f8")).max() < 3e-7
    close(x.var(0), columns.var(0, dtype="f8", ddof=1), 3e-7, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="only there do threads take this limit")
@pytest.mark.parametrize(("form", "dtype"), [("cpu8", "float64"), ("cpu16", "float32")])
def test_a_product_fits_a_stack_of_512_kib(form, dtype):
    if dtype == "float64" and not mg.device().has_float64:
        pytest.skip("the device has no float64")
    program = f"""
import minigrad as mg, numpy as np
x = np.random.default_rng(0).integers(9, size=(400, 300)).astype("{dtype}")
print(np.array_equal((mg.tensor(x) @ mg.tensor(x).T).numpy(), x @ x.T))
"""
    on_a_small_stack = """
        import os, resource, sys
        resource.setrlimit(resource.RLIMIT_STACK, (512 << 10, 512 << 10))
        os.execv(sys.executable, [sys.executable, "-c", sys.argv[1]])
    """
    said = output_of(on_a_small_stack, program, MINIGRAD_KERNELS=form, OPENBLAS_NUM_THREADS=1)
    assert said == "True\n"
