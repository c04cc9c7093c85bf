"""A tensor that is used several times: each use adds its share to the gradient so far."""

import numpy as np
import pytest
from helpers import allocated, close
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad import testing
from minigrad.nn import functional as F
from minigrad.ops import recurrent


def written(x, value):
    x = x.clone()
    x[[2, 0, 2]] = value
    return x


# Of two 3 x 3 tensors. They leave every kind of gradient: shared, expanded, turned.
USES = {
    "input": lambda x, w: F.linear(x, w),
    "weight": lambda x, w: F.linear(w[None], x),
    "both": lambda x, w: F.linear(x, x, x[0]),
    "left": lambda x, w: x @ w,
    "right": lambda x, w: w @ x,
    "broadcast": lambda x, w: x @ mg.stack([w, x]),
    "slice": lambda x, w: x[1:, ::2],
    "diagonal": lambda x, w: x.diagonal(),
    "look-up": lambda x, w: x[[2, 0, 2]],
    "written": written,
    "written with itself": lambda x, w: written(x, x),
    "shared": lambda x, w: x + w,
    "skip": lambda x, w: x + x @ w,
    "expanded": lambda x, w: x.sum(0),
    "mean": lambda x, w: x.mean(),
    "centred": lambda x, w: x - x.mean(1, keepdim=True),
    "subtracted": lambda x, w: w[:, None, None] - x[:, None],
    "subtracted whole": lambda x, w: w[None] - x,
    "one bias for all": lambda x, w: F.linear(w, w, x[0, :1]),
    "beside its mean": lambda x, w: mg.cat([x, x.mean(0)[None]]),
    "norm": lambda x, w: F.layer_norm(x, 3, w[0], eps=0.5),
    "around a norm": lambda x, w: x + F.rms_norm(x, 3, x[0], eps=0.5),
    "cell": lambda x, w: recurrent.rnn_cell(w, w, x, x, x[0], x[0], is_relu=False),
    "turned": lambda x, w: x.T * w,
}
uses = st.lists(st.sampled_from(sorted(USES)), min_size=2, max_size=4)


@settings(max_examples=5 * settings.default.max_examples)
@given(uses, st.tuples(*[testing.arrays((3, 3), -1, 1)] * 2))
def test_any_uses_in_any_order(device, names, inputs):
    testing.check(lambda x, w: sum(USES[name](x, w).sin().sum() for name in names), inputs)


@pytest.mark.parametrize("name", USES)
def test_a_gradient_that_the_user_holds_is_not_added_to(device, name):
    x, w = mg.randn(3, 3, requires_grad=True), mg.randn(3, 3)
    y = USES[name](x, w)
    seeds = [mg.ones_like(y), mg.ones_like(x)]
    (alone,) = mg.autograd.grad(y, x, seeds[0], retain_graph=True)
    close(mg.autograd.grad([y, x], x, seeds)[0], alone + 1)
    assert all((seed == 1).all() for seed in seeds)


@pytest.mark.parametrize(
    "use",
    [lambda w: w[[5, 7]], lambda w: w[3], lambda w: F.linear(w[:2], w), lambda w: w[:2] @ w],
    ids=["look-up", "slice", "linear", "matmul"],
)
def test_further_uses_need_no_second_gradient(use):
    w = mg.randn(256, 256, requires_grad=True)
    loss, before = sum(use(w).sin().sum() for _ in range(3)), allocated()
    mg.memory.reset_peak()
    loss.backward()
    assert mg.memory.stats().peak_allocated - before < 1.1 * 4 * w.numel()


def test_writing_a_few_rows_touches_no_others_either_way():
    def passes(writes):
        x, value = mg.randn(100, 64, requires_grad=True), mg.randn(2, 64, requires_grad=True)
        with mg.trace() as t:
            y = x * 2
            for i in range(writes):
                y[[i, 9]] += value
            y.sin().sum().backward()
        is_whole = [max(map(np.prod, each.sizes)) == x.numel() for each in t.launches]
        by_index = "take", "put", "add_segments"
        return sum(w and each.kernel not in by_index for w, each in zip(is_whole, t.launches))

    assert passes(5) == passes(1)
