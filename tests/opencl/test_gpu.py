"""The GPU form, at sizes where it splits its work: right, parallel and coalesced.

Each case is compared with NumPy. Under `make oclgrind` its accesses are counted too.
"""

import math
from unittest.mock import Mock

import accesses
import numpy as np
import pytest
from helpers import close

import minigrad as mg
from minigrad.core.opencl import one_each
from minigrad.nn import functional as F

pytestmark = pytest.mark.parametrize("styled", ["gpu"], indirect=True)
counted = pytest.mark.skipif(not accesses.LOG, reason="it counts under `make oclgrind`")

LONGEST = 400  # global accesses by one work-item in one launch
SCATTER = 2  # times the sectors that the warps need


def indices(high, *shape):
    return mg.tensor(np.random.default_rng(2).integers(high, size=shape))


def assigned(x, key, values):
    x = x.clone()
    x[key] = values
    return x


def attend(q, k, v, **how):
    return F.scaled_dot_product_attention(*(x.transpose(1, 2) for x in (q, k, v)), **how)


# A function, and the shapes of its inputs. Its gradients count too.
CASES = {
    "dense map": (mg.mul, (700,), (700,)),
    "broadcast map": (mg.add, (9, 5, 21), (5, 1)),
    "transposition": (lambda x: x.T.contiguous(), (45, 37)),
    "channels last": (lambda x: x.permute(0, 2, 3, 1).contiguous(), (2, 3, 9, 11)),
    "transposed operands": (lambda a, b: a.mT * b, (2, 35, 9), (9, 35)),
    "sum of everything": (lambda x: x.sum(), (4100,)),
    "sum of columns": (lambda x: x.sum(0), (450, 5)),
    "sum of wide columns": (lambda x: x.mean(0), (70, 37)),
    "sum of short rows": (lambda x: x.sum(1), (130, 10)),
    "maximum of the middle": (lambda x: x.detach().amax(1), (9, 70, 3)),
    "argmax of rows": (lambda x: x.round().argmax(1), (2, 2100)),
    "argmin of columns": (lambda x: x.round().argmin(0), (420, 3)),
    "variance of columns": (lambda x: x.var(0), (420, 3)),
    "variance of planes": (lambda x: x.std((0, 2)), (5, 2, 90)),
    "long cumsum": (lambda x: x.cumsum(0), (2100,)),
    "cumsum of rows": (lambda x: x.cumsum(1), (20, 23)),
    "cumsum of columns": (lambda x: x.cumsum(1), (2, 70, 17)),
    "deep product": (lambda a, b: a.detach().T @ b.detach(), (600, 7), (600, 9)),
    "deep batch": (lambda a, b: a.detach() @ b.detach(), (2, 5, 420), (2, 420, 6)),
    "deep with a bias": (lambda *xs: F.linear(*xs).detach(), (5, 420), (6, 420), (6,)),
    "matrix and vector": (lambda a, b: a @ b, (9, 230), (230,)),
    "dot product": (lambda a, b: a @ b, (2100,), (2100,)),
    "distances": (mg.cdist, (3, 130), (5, 130)),
    "long softmax": (lambda x: x.softmax(1), (1, 2100)),
    "long log_softmax": (lambda x: x.log_softmax(1), (1, 2100)),
    "many classes": (lambda x: F.cross_entropy(x, mg.tensor([2099])), (1, 2100)),
    "many labels": (lambda x: F.nll_loss(x, indices(2, 4100), ignore_index=1), (4100, 2)),
    "pixels' classes": (lambda x: F.cross_entropy(x, indices(9, 2, 5, 7)), (2, 9, 5, 7)),
    "layer norm": (lambda x, w, b: F.layer_norm(x, 9, w, b), (140, 9), (9,), (9,)),
    "group norm": (lambda x, w, b: F.group_norm(x, 2, w, b), (2, 4, 90), (4,), (4,)),
    "batch norm": (lambda x: F.batch_norm(x, None, None, training=True), (3, 1, 700)),
    "flat batch norm": (lambda x: F.batch_norm(x, None, None, training=True), (220, 3)),
    "max pool": (lambda x: F.max_pool2d(x, 2), (1, 2, 22, 22)),
    "overlapping max pool": (lambda x: F.max_pool2d(x.round(), 3, 2, 1), (1, 2, 15, 21)),
    "whole max pool": (lambda x: F.max_pool2d(x, 21), (1, 2, 21, 21)),
    "average pool": (lambda x: F.avg_pool2d(x, 3), (1, 2, 21, 21)),
    "depthwise": (lambda x, w: F.conv2d(x, w, padding=1, groups=2), (2, 2, 11, 12), (2, 1, 3, 3)),
    "convolution": (lambda x, w: F.conv2d(x, w, None, 2, 1), (2, 2, 24, 24), (5, 2, 2, 2)),
    "embedding": (lambda x: x[indices(7, 270)], (7, 9)),
    "chosen columns": (lambda x: x[:, indices(20, 30)], (33, 20)),
    "histogram": (lambda x, v: x.index_add(0, indices(3, 1100), v), (3,), (1100,)),
    "gather": (lambda x: x.gather(1, indices(5, 20, 9)), (20, 5)),
    "repeated assignment": (lambda x, v: assigned(x, indices(4, 140), v), (5, 8), (140, 8)),
    "attention": (lambda *xs: attend(*xs, is_causal=True), *[(1, 18, 1, 17)] * 3),
}


@pytest.fixture
def gpu(styled, monkeypatch):
    styled.pool.caching, styled.pool.nan_fill = mg.device().pool.caching, mg.device().pool.nan_fill
    monkeypatch.setattr(styled, "most_teams", 1280)  # as with 20 compute units
    mg.set_default_device(styled)
    return styled


def results(function, shapes, device, dtype):
    """The value, and the gradients."""
    mg.set_default_device(device)
    draw = np.random.default_rng(0)
    inputs = [draw.normal(size=shape).astype("f4") for shape in shapes]
    xs = [mg.tensor(x, dtype=dtype, requires_grad=True) for x in inputs]
    y = function(*xs)
    upstream = mg.tensor(draw.normal(size=y.shape), dtype=dtype)
    grads = mg.autograd.grad(y, xs, upstream) if y.requires_grad else []
    return [each.numpy() for each in (y, *grads)]


@pytest.mark.parametrize("name", CASES)
def test_right_parallel_and_coalesced(gpu, name, record_property):
    function, *shapes = CASES[name]
    expected = results(function, shapes, "numpy", mg.float64)
    if accesses.LOG:
        accesses.clear()
    for ours, theirs in zip(results(function, shapes, gpu, mg.float32), expected, strict=True):
        close(ours, theirs, 1e-4, 1e-5 * max(1, np.abs(theirs).max()))
    if accesses.LOG:
        longest, scatter = accesses.longest_and_scatter()
        record_property("counts", f"{longest} {scatter:.2f}")
        assert longest <= LONGEST and scatter <= SCATTER


@counted
def test_the_counts_find_a_serial_and_scattered_kernel(gpu):
    source = """kernel void row_sums(global float *out, global const float *x) {
        float sum = 0;
        for (int k = 0; k < 500; k++) sum += x[get_global_id(0) * 500 + k];
        out[get_global_id(0)] = sum;
    }"""
    x, out = mg.tensor(np.ones((64, 500), "f4")), mg.empty(64)
    accesses.clear()
    gpu.run(one_each(gpu.compile(source)["row_sums"], 64), out._array, x._array)
    gpu.synchronize()
    longest, scatter = accesses.longest_and_scatter()
    assert longest == 501 and scatter == pytest.approx((500 * 32 + 4) / (501 * 4))


@counted
@pytest.mark.parametrize(
    ("name", "useful"),
    [
        ("depthwise", 3 * 2 * 2 * 11 * 12 * 9),
        ("average pool", 2 * 2 * 21 * 21),
        ("matrix and vector", 3 * 9 * 230),
        ("deep product", 600 * 7 * 9),
    ],
)
def test_most_multiplications_are_useful(gpu, capfd, name, useful):
    function, *shapes = CASES[name]
    capfd.readouterr()
    results(function, shapes, gpu, mg.float32)
    done = accesses.multiplications(capfd.readouterr().out)
    print("USEFUL", name, done / useful)
    assert useful / 2 < done < 2.5 * useful


def launches_of(gpu, monkeypatch, work):
    monkeypatch.setattr(gpu, "run", run := Mock(wraps=gpu.run))
    work()
    return [call.args[0] for call in run.call_args_list]


def test_a_dense_map_takes_no_struct(gpu, monkeypatch):
    x = mg.tensor(np.ones((3, 5, 7), "f4"))
    (launch,) = launches_of(gpu, monkeypatch, lambda: x * x)
    assert {each.type for each in launch.kernel.parameters} == {"int", "float"}
