"""The checker must be able to fail."""

import numpy as np
import pytest
from hypothesis import find

import minigrad as mg
from minigrad import testing
from minigrad.core import elementwise
from minigrad.core.device import Formula


def test_a_wrong_derivative_in_c_is_caught_and_shrunk(monkeypatch):
    wrong = Formula("planted", "y0 = x0 * (1 - x1);", None)
    monkeypatch.setattr(elementwise.tanh, "derivative", lambda *needed: (wrong, [0], ["out"]))
    with pytest.raises((mg.autograd.GradcheckError, AssertionError)) as caught:
        testing.check_gradients(mg.tanh)
    if mg.device().has_float64:
        header, row = str(caught.value).splitlines()[-2:]
        assert header.split() == ["element", "value", "analytic", "numeric"]
        assert row.split()[:2] == ["[]", "0.015625"] and row.endswith("wrong")


def test_a_wrong_rule_is_caught_at_second_order(monkeypatch):
    monkeypatch.setattr(elementwise.exp, "rules", [lambda g, out: g * out.detach()])
    testing.check_gradients(mg.exp, examples=5)
    with pytest.raises(mg.autograd.GradcheckError):
        testing.check_gradients(mg.exp, order=2)


def test_ignoring_the_upstream_gradient_is_caught():
    class Deaf(mg.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, g: mg.ones_like(g))

    x = mg.ones(2, dtype=mg.float64, device="numpy", requires_grad=True)
    assert not mg.autograd.gradcheck(Deaf.apply, x, raise_exception=False)


def test_a_function_is_held_to_its_twin():
    testing.check_gradients(lambda x: x.float() * x, twin=mg.square, examples=5)
    with pytest.raises(AssertionError, match="float32 differs"):
        testing.check_gradients(lambda x: x.detach() * x, twin=mg.square)


def test_a_wrong_value_is_caught():
    with pytest.raises(AssertionError, match="differs from the reference"):
        testing.check_gradients(mg.sin, reference=np.tanh)


def test_float32_inputs_are_refused():
    with pytest.raises(ValueError, match="float64"):
        mg.autograd.gradcheck(mg.exp, mg.ones(1, requires_grad=True))


def test_drawn_strides_reach_the_tensor():
    x = find(testing.arrays((2, 3)), lambda x: x.strides == (16, 32) and x.any())
    t = testing.to_tensor(x, mg.float32)
    assert t.stride() == (2, 4) and t.tolist() == x.tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "inputs, longest",
    [
        (None, 259),
        (testing.broadcastable(2), 259),
        (testing.st.tuples(testing.arrays(), testing.arrays((2,))), 259),
        (testing.arrays().filter(lambda x: x.ndim == 2), 259),
        (testing.arrays(testing.shapes(1, 1, max_side=300)), 300),
    ],
)
def test_the_longest_side_is_tried_whatever_is_drawn(inputs, longest, seed, monkeypatch):
    tried = []
    monkeypatch.setattr(testing, "SEED", seed)
    monkeypatch.setattr(testing, "check", lambda f, xs, *rest, twin: tried.append(xs[0]))
    testing.check_gradients(mg.exp, inputs, examples=1)
    long = [x for x in tried if longest in x.shape]
    assert any(x.min() == -2 and x.max() == 2 for x in long)
