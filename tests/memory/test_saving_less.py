"""The ways of keeping less for backward must not change a gradient."""

import numpy as np
import pytest
from helpers import allocated, close
from hypothesis import given
from hypothesis import strategies as st

import minigrad as mg
from minigrad import testing
from minigrad.memory import activations
from minigrad.nn import functional as F
from minigrad.utils.checkpoint import checkpoint

CHEAP = {
    "gelu": lambda x, gain: F.gelu(x),
    "gelu_tanh": lambda x, gain: F.gelu(x, approximate="tanh"),
    "silu": lambda x, gain: F.silu(x),
    "layer_norm": lambda x, gain: F.layer_norm(x, gain.shape, gain, gain * 2, eps=0.1),
    "rms_norm": lambda x, gain: F.rms_norm(x, gain.shape, gain, eps=0.1),
    "bare layer_norm": lambda x, gain: F.layer_norm(x, gain.shape, eps=0.1),
}
USES = {
    "twice": lambda h, w: F.linear(h, w) * F.linear(h, w.sin()),
    "with a skip": lambda h, w: F.linear(h, w).sum() * h,
    "after a write": lambda h, w: F.linear(h.mul_(3), w),
    "after a write to a view": lambda h, w: (h[0].mul_(3), F.linear(h, w))[1],
    "reversed": lambda h, w: F.linear(h.flip(0), w),
}


@pytest.fixture(autouse=True)
def _even_when_small(monkeypatch):
    monkeypatch.setattr(activations, "WORTHWHILE", 1)


@pytest.mark.parametrize(
    ("cheap", "use"),
    [*((cheap, "twice") for cheap in CHEAP), *(("silu", use) for use in [*USES][1:])],
)
@given(st.tuples(testing.arrays((2, 3)), testing.arrays((3,)), testing.arrays((2, 3))))
def test_a_linear_layer_that_computes_its_input_again(cheap, use, inputs):
    testing.check(lambda x, gain, w: USES[use](CHEAP[cheap](x, gain), w), inputs, order=2)


@pytest.mark.parametrize("cheap", CHEAP)
@given(st.tuples(testing.arrays((2, 3)), testing.arrays((3,)), testing.arrays((2, 3))))
def test_the_same_inside_a_checkpoint(cheap, inputs):
    def block(x, gain, w):
        return F.linear(CHEAP[cheap](x * 1.5, gain), w)

    testing.check(lambda *xs: checkpoint(block, *xs), inputs)


@pytest.mark.parametrize("cheap", CHEAP)
def test_the_input_is_not_kept(cheap):
    x, gain, w = (mg.randn(shape, requires_grad=True) for shape in [(256, 64), (64,), (1, 64)])
    before = allocated()
    y = F.linear(CHEAP[cheap](x, gain), w)
    assert y.requires_grad and allocated() - before < x.numel()  # a quarter of its bytes


NORMS = {
    "batch": lambda x, gain: F.batch_norm(x, None, None, gain, gain / 4, True, eps=0.1),
    "group": lambda x, gain: F.group_norm(x, 1, gain, gain / 4, eps=0.1),
    "layer": lambda x, gain: F.layer_norm(x, x.shape[1:], eps=0.1),
    "turned": lambda x, gain: F.layer_norm(x.movedim(1, -1), [2], gain, eps=0.1).movedim(-1, 1),
}
ACTIVATIONS = {
    "relu": mg.relu,
    "relu_": mg.relu_,
    "relu6_": mg.nn.ReLU6(inplace=True),
    "silu": F.silu,
    "silu_": mg.nn.SiLU(inplace=True),
    "elu": F.elu,
    "none": lambda h: h,
}
LAYERS = {
    "conv2d": lambda h, w: F.conv2d(h, w, padding=1),
    "conv1d": lambda h, w: F.conv1d(h.flatten(2), w[0]),
    "transposed": lambda h, w: F.conv_transpose2d(h, w, stride=2),
    "two": lambda h, w: F.conv2d(h, w).sum() * F.conv2d(h.mT, w.sin()),
    "linear": lambda h, w: F.linear(h.flatten(1), w.view(1, -1).repeat(1, 2)),
    "pool": lambda h, w: F.max_pool2d(h, 2).sum() * w,
    "halves": lambda h, w: F.conv2d(h[:1], w) * F.conv2d(h[1:], w),
}


@pytest.mark.parametrize(
    ("norm", "layer"), [("batch", "two"), ("group", "conv1d"), ("turned", "transposed")]
)
@given(st.tuples(*map(testing.arrays, [(2, 2, 2, 2), (2,), (2, 2, 2, 2)])))
def test_a_convolution_that_computes_two_steps_again(norm, layer, inputs):
    testing.check(
        lambda x, gain, w: LAYERS[layer](F.silu(NORMS[norm](x, gain)), w), inputs, order=2
    )


@given(*map(st.sampled_from, map(sorted, (NORMS, ACTIVATIONS, LAYERS))), st.sets(st.integers(0, 2)))
def test_every_stack_gives_the_bits_that_keeping_would(norm, activation, layer, frozen):
    def gradients(worthwhile):
        mg.manual_seed(0)
        activations.WORTHWHILE = worthwhile  # the fixture puts it back
        xs = [mg.randn(shape) for shape in [(3, 2, 4, 4), (2,), (2, 2, 2, 2)]]
        x, gain, w = (x.requires_grad_(i not in frozen) for i, x in enumerate(xs))
        y = LAYERS[layer](ACTIVATIONS[activation](NORMS[norm](x * 2, gain)), w).sin().sum()
        if y.requires_grad:
            y.backward(retain_graph=True), y.backward()
        return [None if x.grad is None else x.grad.tolist() for x in xs]

    assert gradients(1) == gradients(1 << 30)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("layer", ["conv2d", "conv1d", "transposed"])
def test_a_stack_keeps_only_what_was_normalised_and_then_nothing(activation, layer):
    x, gain, w = (mg.randn(s, requires_grad=True) for s in [(8, 2, 32, 32), (2,), (2, 2, 2, 2)])
    before = allocated()
    y = LAYERS[layer](ACTIVATIONS[activation](NORMS["batch"](x, gain)), w).sum()
    assert allocated() - before < x.numel()
    mg.autograd.grad(y, [x, gain, w])
    assert allocated() - before < x.numel()


@pytest.mark.parametrize("activation", ["relu", "relu_"])
def test_a_write_that_the_graph_did_not_see_is_not_undone(activation):
    x, w = mg.randn(3, 2, 4, 4, requires_grad=True), mg.ones(1, 2, 1, 1, requires_grad=True)
    h = NORMS["batch"](x, mg.ones(2))
    h.data.fill_(2)
    F.conv2d(ACTIVATIONS[activation](h), w).sum().backward()
    assert w.grad.flatten().tolist() == [96, 96]


def test_a_write_to_what_would_be_read_again_is_refused():
    x, w = mg.randn(2, 3, requires_grad=True) * 1, mg.randn(2, 3, requires_grad=True)
    y = F.linear(F.gelu(x), w).sum()
    x += 1
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        mg.autograd.grad(y, w)


@given(st.permutations(range(32)), st.booleans())
def test_a_relu_before_pooling_keeps_only_its_zeros(order, is_used_again):
    def function(x):
        h = x.relu()
        return F.max_pool2d(h, 2) ** 2 * ((h * h).sum() if is_used_again else 1)

    testing.check(function, [(np.reshape(order, (1, 2, 4, 4)) - 15.5) / 16], order=2)


def test_they_take_one_byte_each():
    x = mg.randn(4, 4, 32, 32, requires_grad=True)
    before = allocated()
    y = F.max_pool2d(x.relu(), 4)
    assert allocated() - before == 8 * y.numel() + x.numel()  # results, winners and zeros


POOLED = {
    "twice": lambda h: F.max_pool2d(h, 2) * F.max_pool2d(h.mT, 2).mT,
    "with a skip": lambda h: F.max_pool2d(h, 2).sum() * F.conv2d(h, h[:1, :, :2, :2].sin()),
    "in one dimension": lambda h: F.max_pool1d(h.flatten(2), 3),
}


@pytest.mark.parametrize("use", POOLED)
@pytest.mark.parametrize("wrap", [lambda f, x: f(x), checkpoint], ids=["plain", "checkpoint"])
@given(st.tuples(*[st.integers(1, 4)] * 2, *[st.integers(2, 37)] * 2), st.booleans())
def test_the_zeros_give_what_the_result_would(use, wrap, shape, is_in_place):
    def gradient(worthwhile):
        mg.manual_seed(0)
        activations.WORTHWHILE = worthwhile  # the fixture puts it back
        x = mg.randn(shape).round().requires_grad_()
        y = wrap(lambda x: POOLED[use](F.relu(x * 1, is_in_place)), x).sin().sum()
        y.backward(retain_graph=True), y.backward()
        return x.grad.tolist()

    assert gradient(1) == gradient(1 << 30)


def test_dropout_keeps_no_mask_and_drops_the_same_gradients(device):
    x = mg.ones(64, 64, requires_grad=True)
    before = allocated()
    y = F.dropout(x, 0.25)
    assert allocated() - before == 4 * x.numel()
    y.sum().backward()
    close(x.grad, y)
    assert 0.2 < (y == 0).float().mean() < 0.3


@pytest.mark.parametrize(
    "last",
    [
        mg.tanh,
        lambda x: x.softmax(-1),
        lambda x: F.layer_norm(x, [5]),
        lambda x: F.group_norm(x[None], 2)[0],
        lambda x: mg.nn.RNNCell(5, 5)(x),
        lambda x: mg.nn.RNN(5, 5)(x)[0],
    ],
)
def test_a_gradient_that_the_user_holds_is_not_written_over(last, device):
    x, seed, seen = mg.randn(4, 5, requires_grad=True), mg.randn(4, 5), []
    inner = last(x)
    inner.register_hook(lambda g: seen.append((g, g.numpy())))
    expected = seed.numpy()
    last(inner).backward(seed)
    close(seed, expected, 0, 0)
    close(*seen[0], 0, 0)


def test_the_output_of_an_rnn_may_be_written_over(device):
    rnn, xs = mg.nn.RNN(3, 4), mg.randn(5, 2, 3, requires_grad=True)
    grads = [mg.autograd.grad(f(rnn(xs)[0]).sum(), xs)[0] for f in (mg.relu_, mg.relu)]
    close(*grads)


@pytest.mark.parametrize("layer", [mg.nn.RNN, mg.nn.LSTM])
def test_a_recurrent_layer_writes_its_workspace_over_the_products_of_its_inputs(layer):
    recur, xs = layer(3, 16), mg.randn(50, 8, 3)
    mg.memory.reset_peak()
    outputs, _ = recur(xs)
    stats = mg.memory.stats()
    assert stats.peak_allocated - stats.allocated < outputs.numel() * outputs.element_size() / 2


def test_what_batch_norm_read_in_evaluation_may_change_before_backward(device):
    norm, x = mg.nn.BatchNorm1d(3), mg.randn(4, 3)
    y, expected = norm.eval()(x).sum(), x.sum(0) / (1 + norm.eps) ** 0.5
    norm.train()(x.add_(5))
    y.backward()
    close(norm.weight.grad, expected)


def test_an_index_that_is_expanded_across_rows_is_kept_as_one_number_for_each(device):
    x, index = mg.randn(50, 4, 16, requires_grad=True), mg.randint(50, (200, 1, 1))
    before = allocated()
    taken = x.gather(0, index.expand(200, 4, 16))
    assert allocated() - before < 1.1 * taken.numel() * taken.element_size()
    close(taken, x[index.flatten()], 0, 0)


def test_distances_need_no_array_of_differences():
    x, others = (mg.randn(64, 32, requires_grad=True) for _ in range(2))
    before = allocated()
    mg.memory.reset_peak()
    mg.cdist(x, others).sum().backward()
    assert mg.memory.stats().peak_allocated - before < 5 * 4 * 64 * 64


@pytest.mark.parametrize("p", [0, 0.1])
def test_attention_never_holds_its_scores(p):
    q, k, v = (mg.randn(2, 512, 8, requires_grad=True) for _ in range(3))
    with mg.trace() as t:
        F.scaled_dot_product_attention(q, k, v, dropout_p=p).sum().backward()
    assert max(a.bytes for a in t.allocations) < 4 * 512 * 512


def test_the_gradient_of_pieces_turns_back_without_a_copy(device):
    x = mg.randn(4, 5, 3, requires_grad=True)
    q, k, v = x.permute(2, 0, 1).unbind()
    loss = (q * k * v).sum()
    with mg.trace() as t:
        loss.backward()
    assert sum("[4, 5, 3]" in a.contents or "[3, 4, 5]" in a.contents for a in t.allocations) == 1


def test_whoever_sees_the_gradient_of_pieces_gets_it_contiguous(device):
    seen, x = [], mg.randn(4, 5, 3, requires_grad=True)
    hooked, wanted = x.permute(2, 0, 1), x.permute(2, 0, 1)
    hooked.register_hook(seen.append)
    hooked.unbind()[0].sum().backward()
    seen += mg.autograd.grad(wanted.unbind()[0].sum(), wanted)
    assert [g.is_contiguous() for g in seen] == [True, True]


@pytest.mark.parametrize("shape", [(4, 5, 32, 32), (4, 500, 16)])
def test_cross_entropy_holds_only_the_scores_and_their_gradient(shape):
    x, labels = mg.randn(shape, requires_grad=True), mg.randint(5, (4, *shape[2:]))
    before = allocated()
    mg.memory.reset_peak()
    F.cross_entropy(x * 2, labels).backward()
    assert mg.memory.stats().peak_allocated - before < 2.5 * 4 * x.numel()


def test_a_function_may_have_the_name_of_an_activation():
    class gelu(mg.autograd.Function):
        forward = staticmethod(lambda ctx, x: (ctx.save_for_backward(x), 2 * x)[1])
        backward = staticmethod(lambda ctx, g: 2 * g)

    x, w = mg.ones(3, 2, requires_grad=True), mg.ones(1, 2, requires_grad=True)
    F.linear(gelu.apply(x), w).sum().backward()
    assert w.grad.tolist() == [[6, 6]]
