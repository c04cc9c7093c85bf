"""Users' own OpenCL C."""

import re

import pytest
from helpers import ROOT, leaf

import minigrad as mg

scale = mg.Kernel("""
// A comment with kernel void decoy(int x) { in it.
__kernel void scale(__global float *out, /* read only */ __global const float *x, float by) {
    out[get_global_id(0)] = by * x[get_global_id(0)];
}""")


def test_a_kernel_sees_tensors_from_their_first_element():
    out, x = mg.zeros(5), mg.arange(6.0)
    scale(out[1:4], x[3:], 10, size=3)
    assert out.tolist() == [0, 30, 40, 50, 0]


def test_what_a_kernel_writes_counts_as_overwritten():
    constant = mg.ones(2)
    loss = (leaf([1, 2]) * constant).sum()
    scale(mg.zeros(2), constant, 2, size=2)
    loss.backward(retain_graph=True)
    scale(constant, mg.ones(2), 2, size=2)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        (lambda x: (x, x), TypeError, "'out', 'x', 'by'"),
        (lambda x: (x, x.long(), 1), TypeError, "`x`.*float, got int64"),
        (lambda x: (x, x.T, 1), RuntimeError, "`x` is not contiguous"),
        (lambda x: (x, x, "2"), TypeError, "`by`.*str"),
        (lambda x: (x, x.to("numpy"), 1), RuntimeError, "one OpenCL device"),
        (lambda x: (x, leaf([1]), 1), RuntimeError, "`x` requires grad"),
    ],
)
def test_bad_arguments(args, error, message):
    with pytest.raises(error, match=message):
        scale(*args(mg.ones(2, 2)), size=1)


def test_a_compile_error_points_to_the_users_line():
    broken = mg.Kernel("""kernel void broken(global float *x) {
        x[0] = undeclared_name;
    }""")
    with pytest.raises(RuntimeError) as caught:
        broken(mg.ones(1), size=1)
    line = int(re.search(r"test_kernel.py:(\d+):\d+.*undeclared_name", str(caught.value))[1])
    assert "x[0] =" in (ROOT / "tests/tools/test_kernel.py").read_text().splitlines()[line - 1]
