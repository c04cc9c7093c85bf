"""uint8, int8, int16, float16 and bfloat16, against NumPy and against the wide dtypes."""

import copy
import io
import math
import pickle
import struct
from operator import attrgetter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minigrad as mg
import minigrad.nn.functional as F
from minigrad import nn

NAME = attrgetter("name")
HALVES = [mg.float16, mg.bfloat16]
SMALL = [mg.uint8, mg.int8, mg.int16]
NARROW = SMALL + HALVES
halves = pytest.mark.parametrize("dtype", HALVES, ids=NAME)
narrow = pytest.mark.parametrize("dtype", NARROW, ids=NAME)


@pytest.fixture
def reference():
    """What is the same on every device is tested where nothing needs compiling."""
    mg.set_default_device("numpy")


def nearest_bfloat16(value):
    """By arithmetic, and not by the bits as the library does it. Python rounds ties to even."""
    if not math.isfinite(value):
        return value
    step = 2.0 ** max(math.frexp(value)[1] - 8, -133)
    rounded = round(value / step) * step
    return rounded if abs(rounded) < 2.0**128 else math.copysign(math.inf, value)


def stored(values, dtype):
    if dtype is mg.bfloat16:
        return np.array([nearest_bfloat16(float(x)) for x in values], "f4")
    with np.errstate(over="ignore"):
        if dtype is mg.float16:
            return np.array(values, "f4").astype("f2")
    return np.array([int(x) for x in values]).astype(dtype.name)


# Storing.


@halves
@given(values=st.lists(st.floats(width=32), min_size=1, max_size=40))
def test_floats_go_to_the_nearest(dtype, values):
    values += [2049, 2051, 257, 259, 65519, 65520, 3e-8, math.nan, -math.inf]
    values = np.array(values, "f4")
    for device in ("numpy", None):
        x = mg.tensor(values, device=device).to(dtype)
        np.testing.assert_array_equal(x.numpy(), stored(values, dtype))
        np.testing.assert_array_equal(x.float().numpy(), stored(values, dtype))


@pytest.mark.parametrize("dtype", SMALL, ids=NAME)
@given(values=st.lists(st.floats(-1e6, 1e6, width=32), min_size=1, max_size=40))
def test_floats_lose_their_fraction_and_wrap_around(dtype, values):
    for device in ("numpy", None):
        x = mg.tensor(values, device=device).to(dtype)
        np.testing.assert_array_equal(x.numpy(), stored(values, dtype), strict=True)


@narrow
def test_casts_between_every_pair(reference, dtype):
    x = mg.tensor([0, 1, -1, 127, 200, -129, 259, 2051]).to(dtype)
    assert x.nbytes == 8 * (1 if "8" in dtype.name else 2)
    for other in NARROW:
        np.testing.assert_array_equal(x.to(other).numpy(), stored(x.tolist(), other))
    for other in (mg.int32, mg.int64, mg.float32, mg.float64):
        assert x.to(other).tolist() == x.tolist()
    assert x.bool().tolist() == [False] + [True] * 7


def test_limits():
    for dtype in (mg.float16, mg.float32, mg.float64):
        for name in ("bits", "eps", "min", "max", "tiny"):
            assert getattr(mg.finfo(dtype), name) == getattr(np.finfo(dtype.name), name)
    (largest,) = struct.unpack(">f", b"\x7f\x7f\0\0")
    facts = mg.finfo(mg.bfloat16)
    assert (facts.bits, facts.eps, facts.max, facts.resolution) == (16, 2**-7, largest, 0.01)
    assert repr(mg.iinfo(mg.int8)) == "iinfo(min=-128, max=127, dtype=int8)"
    with pytest.raises(TypeError, match="use iinfo"):
        mg.finfo(mg.uint8)
    with pytest.raises(TypeError, match="integer dtype"):
        mg.iinfo(mg.float16)


# Small integers.


def test_operands_wrap_around(reference):
    x = mg.tensor([0, 1, 200, 255], dtype=mg.uint8)
    assert (x + 100).tolist() == [100, 101, 44, 99]
    assert (x == -1).tolist() == [False, False, False, True]
    assert (x % 300).tolist() == (x % 44).tolist() == [0, 1, 24, 35]
    assert x.maximum(mg.tensor(300)).tolist() == [44, 44, 200, 255]
    assert x.sum().item() == 456
    assert x[:3].isclose(x[:3] + 1, atol=1).all()
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        x // 256
    with pytest.raises(RuntimeError, match="300 does not fit in uint8"):
        x.clamp(0, 300)


def test_bytes_as_masks_and_as_labels(reference):
    x = mg.arange(4.0)
    flags = mg.tensor([1, 0, 3, 0], dtype=mg.uint8)
    assert x[flags].tolist() == [0, 2]
    assert mg.where(flags, x, -1).tolist() == [0, -1, 2, -1]
    assert x.index_select(0, flags).tolist() == [1, 0, 3, 0]
    assert flags.any().dtype is mg.uint8
    scores, weight = mg.randn(2, 200), mg.rand(200)
    labels = mg.tensor([156, 3])  # in a byte, 156 is also the ignored -100
    assert F.cross_entropy(scores, labels.byte(), weight) == F.cross_entropy(scores, labels, weight)


def test_narrow_indices_do_not_wrap_around(reference):
    x = mg.arange(90000).view(300, 300)
    index = mg.tensor([127, -128], dtype=mg.int8)
    assert x[index, index].tolist() == [127 * 301, 172 * 301]
    assert x.gather(0, index[:1, None]).item() == 127 * 300


# 16-bit floats.

COMPOSITES = {
    "norm": lambda x: x.norm(),
    "std": lambda x: x.std(),
    "mean": lambda x: x.expand(3, 2, 4, 300).mean((0, 1, 3)),
    "prod": lambda x: mg.cat([x[0, :2], 1 / x[0, :2]]).prod(),
    "cumprod": lambda x: mg.cat([1 / x[0, :1], x[0, :2]]).cumprod(0),
    "logsumexp": lambda x: (x - x.detach()).expand(60, 4, 300).logsumexp((0, 1, 2)),
    "softmax": lambda x: (x - x.detach()).view(-1, 1).repeat(60, 1).log_softmax(0)[0],
    "cdist": lambda x: mg.cdist(x[:2], x[2:] * 0),
    "normalize": lambda x: F.normalize(x),
    "cosine": lambda x: F.cosine_similarity(x, x.flip(0)),
    "mse": lambda x: F.mse_loss(F.pad(x, (0, 900)), x.new_zeros(4, 1200)),
    "cross entropy": lambda x: F.cross_entropy(x.T, mg.zeros(300).long(), label_smoothing=0.5),
    "layer norm": lambda x: F.layer_norm(x, 300),
    "batch norm": lambda x: F.batch_norm(x.T, None, None, training=True),
    "round": lambda x: x.round(decimals=3),
    "interpolate": lambda x: F.interpolate(x.view(1, 1, -1), scale_factor=2.5),
}


@halves
@pytest.mark.parametrize("name", COMPOSITES)
def test_nothing_overflows_on_the_way(reference, dtype, name):
    x = (mg.rand(4, 300) * 200 + 300).to(dtype)
    got = COMPOSITES[name](x)
    assert got.dtype is dtype
    wanted = COMPOSITES[name](x.double())
    np.testing.assert_allclose(got.double().numpy(), wanted.numpy(), mg.finfo(dtype).eps, 1e-5)


def test_a_mean_in_two_passes(reference):
    x = mg.full((3, 2, 300), 500, dtype=mg.float16)
    assert x.mean((0, 2)).tolist() == [500, 500]


DIFFERENTIABLE = {
    "tanh": lambda x: x.tanh(),
    "matmul": lambda x: x @ x.detach().T,
    "norm": lambda x: x.norm(dim=0),
    "softmax": lambda x: x.softmax(0),
    "look-up": lambda x: x[[0, 0, 2]],
    "layer norm": lambda x: F.layer_norm(x, 4),
    "attention": lambda x: F.scaled_dot_product_attention(x, x.detach(), x.detach()),
    "convolution": lambda x: F.conv2d(x[None], x.detach()[None, None, :2, :2]),
    "pooling": lambda x: F.avg_pool2d(x[None], 3, 1),
    "huber": lambda x: F.huber_loss(x, x.detach().flip(0), delta=0.3),
}


@halves
@pytest.mark.parametrize("name", DIFFERENTIABLE)
@given(seed=st.integers(0, 2**32 - 1))
def test_gradients_are_the_rounded_float64_ones(dtype, name, seed):
    random = np.random.default_rng(seed)
    x = mg.tensor(random.normal(size=(3, 4)), dtype=dtype, device="numpy", requires_grad=True)
    wide = x.detach().double().requires_grad_()
    y = DIFFERENTIABLE[name](x)
    upstream = y.new_tensor(random.normal(size=y.shape))
    y.backward(upstream)
    DIFFERENTIABLE[name](wide).backward(upstream.double())
    assert x.grad.dtype is dtype
    error = (x.grad.double() - wide.grad).abs().max()
    assert error <= mg.finfo(dtype).eps * max(wide.grad.abs().max(), upstream.abs().max())


@halves
def test_comparing_rounds_the_other_side(reference, dtype):
    x = mg.tensor([0.1], dtype=dtype)
    assert x == 0.1
    assert x == mg.tensor(0.1)
    assert x != mg.tensor([0.1])  # that promotes to float32


def test_a_factor_keeps_its_range(reference):
    x = mg.tensor([2.0**-10], dtype=mg.float16)
    assert (x * 2.0**20).item() == 1024
    large = x.new_tensor([512.0])
    assert x.new_zeros(1).addcmul_(large, large, value=2.0**20 / 2**30).item() == 256
    assert (-large * 96).add(large, alpha=160).item() == 32768


def test_clipping_gradients_whose_squares_overflow(reference):
    p = nn.Parameter(mg.zeros(2, dtype=mg.float16))
    p.grad = p.new_tensor([3000, 4000])
    total = nn.utils.clip_grad_norm_([p], 5)
    assert (total.item(), total.dtype) == (5000, mg.float16)
    assert p.grad.tolist() == [3, 4]


@halves
def test_dropout_drops_the_same_in_backward(device, dtype):
    x = mg.ones(200, dtype=dtype, requires_grad=True)
    y = F.dropout(x, 0.5)
    y.backward(mg.ones_like(y))
    assert set(y.tolist()) == {0, 2}
    assert x.grad.tolist() == y.tolist()


@halves
def test_norms_may_keep_float32_parameters(reference, dtype):
    x = (mg.randn(8, 2) * 1000).to(dtype)
    for layer in (nn.BatchNorm1d(2), nn.BatchNorm1d(2).eval(), nn.LayerNorm(2)):
        twin = copy.deepcopy(layer)
        assert layer(x).dtype is dtype
        assert layer(x).equal(twin(x.float()).to(dtype))
        assert all(each.isfinite().all() for each in layer.buffers())
    with pytest.raises(RuntimeError, match="one floating dtype"):
        nn.LayerNorm(2).to(dtype)(x.float())


# Tools.


@narrow
def test_copies_and_files_keep_the_dtype(reference, dtype):
    x = mg.tensor([[1, 100], [7, 3]], dtype=dtype).T
    file = io.BytesIO()
    mg.save([x, dtype], file)
    file.seek(0)
    for y, kind in (
        mg.load(file),
        pickle.loads(pickle.dumps([x, dtype])),
        copy.deepcopy([x, dtype]),
    ):
        assert y.dtype is kind is dtype
        assert y.tolist() == x.tolist()
    assert x.unique().dtype is dtype
    assert repr(x[0]).endswith(f"dtype=minigrad.{dtype.name})")


def test_fuse_promotes_as_the_function_does(device):
    fused = mg.fuse(lambda a, b: (a * b).where(a != 0.1, 7))
    a = mg.tensor([0.1, 300], dtype=mg.float16, requires_grad=True)
    out = fused(a, mg.tensor([1.0, 301.0]))
    assert (out.tolist(), out.dtype) == ([7, 90300], mg.float32)
    out.sum().backward()
    assert (a.grad.tolist(), a.grad.dtype) == ([0, 301], mg.float16)


def test_capture_rounds_after_each_operation():
    step = mg.capture(lambda x: (x + 2048 - 2048).float() * 2 + 1)
    for value, rounded in [(0.75, 0), (1.5, 2), (3.5, 4), (0.25, 0), (5.5, 6)]:
        assert step(mg.tensor([value] * 3, dtype=mg.float16)).tolist() == [2 * rounded + 1] * 3


def test_kernels_take_half_and_uchar_pointers():
    scale = mg.Kernel("""kernel void scale(global half *out, global const uchar *x) {
        vstore_half(x[get_global_id(0)] / 4.0f, get_global_id(0), out);
    }""")
    out = mg.zeros(2, dtype=mg.float16)
    scale(out, mg.tensor([1, 255], dtype=mg.uint8), size=2)
    assert out.tolist() == [0.25, 63.75]


@narrow
def test_a_kernel_that_writes_too_far_is_caught(dtype):
    fill = mg.Kernel(f"kernel void fill(global {dtype.c} *out) {{ out[get_global_id(0)] = 1; }}")
    out = mg.zeros(3, dtype=dtype)
    with mg.autograd.detect_anomaly():
        fill(out, size=3)
        with pytest.raises(IndexError, match=r"out\[3\]"):
            fill(out, size=4)


def test_a_captured_training_step_equals_the_eager_one():
    def trained(wrap):
        mg.manual_seed(0)
        model = nn.Sequential(nn.Linear(4, 8), nn.Dropout(0.2), nn.ReLU()).bfloat16()
        optimizer = mg.optim.Adam(model.parameters(), lr=0.1)

        @wrap
        def step(x):
            optimizer.zero_grad()
            y = model(x).clamp(max=mg.finfo(x.dtype).max)
            F.mse_loss(y, mg.ones_like(y)).backward()
            optimizer.step()

        for _ in range(5):
            step(mg.randn(3, 4).bfloat16())
        return model[0].weight.tolist()

    assert trained(mg.capture) == trained(lambda step: step)


@halves
def test_checkpoint_and_forward_mode(reference, dtype):
    x = mg.tensor([300, 400], dtype=dtype, requires_grad=True)
    mg.utils.checkpoint.checkpoint(mg.norm, x).backward()
    assert x.grad.equal(x.new_tensor([0.6, 0.8]))
    value, slope = mg.func.jvp(mg.norm, (x.detach(),), (x.new_tensor([3, 4]),))
    assert (value.item(), slope.item(), slope.dtype) == (500, 5, dtype)
