"""Users' own operations, and checkpointing."""

import numpy as np
import pytest
from helpers import allocated, close, leaf
from hypothesis import strategies as st

import minigrad as mg
from minigrad import nn, testing
from minigrad.autograd import Function, functional
from minigrad.utils.checkpoint import checkpoint


class ScaledProductAndExp(Function):
    @staticmethod
    def forward(ctx, a, b, scale):
        grown = a.exp()
        ctx.save_for_backward(a, grown)
        ctx.b, ctx.scale = b, scale
        return a * b * scale, grown, a > 0

    @staticmethod
    def backward(ctx, g, g_grown, _):
        a, grown = ctx.saved_tensors
        return g * ctx.b * ctx.scale + g_grown * grown, g * a * ctx.scale, None


def with_backward(backward, forward=lambda ctx, x: x * 2):
    return type("Mine", (Function,), {"forward": forward, "backward": backward}).apply


def test_a_function_is_differentiable_twice(device):
    function = lambda a, b: ScaledProductAndExp.apply(a, b, 3)  # noqa: E731
    pairs = testing.shapes().flatmap(lambda s: st.tuples(testing.arrays(s), testing.arrays(s)))
    testing.check_gradients(function, pairs, order=2, examples=10)


def test_a_function_guards_and_frees_what_it_keeps(no_collector):
    a, b = leaf([1, 2]), leaf([3, 4])
    before = allocated()
    product = ScaledProductAndExp.apply(a, b * 1, 1)[0]
    product.sum().backward()
    a.grad = b.grad = None
    assert allocated() - before == 64  # only the product
    product = ScaledProductAndExp.apply(a, b, 1)[0]
    b.data.zero_()
    with pytest.raises(RuntimeError, match="ScaledProductAndExp.*'b'"):
        product.sum().backward()


@pytest.mark.parametrize(
    ("keep", "slope"),
    [
        (lambda x: x, lambda x: mg.tensor(np.cos(x.numpy()))),
        (lambda x: x.cos(), lambda cosine: cosine),
        (lambda x: [x.cos()], lambda kept: kept[0]),
        (lambda x: x.cos().item(), lambda number: number),
    ],
)
def test_a_second_derivative_that_would_be_wrong_is_refused(keep, slope):
    def forward(ctx, x):
        ctx.kept = keep(x)
        return x.sin()

    sine = with_backward(lambda ctx, g: g * slope(ctx.kept), forward)
    x = leaf([1])
    (first,) = mg.autograd.grad(sine(x) + x**2, x, create_graph=True)
    close(first, [np.cos(1) + 2])
    with pytest.raises(RuntimeError, match="Mine cannot be differentiated twice"):
        mg.autograd.grad(first, x)


@pytest.mark.parametrize(
    ("backward", "error", "message"),
    [
        (lambda ctx, g: (g, g), RuntimeError, "2 gradients for 1"),
        (lambda ctx, g: g[:1], RuntimeError, r"shape \(1,\) for input 0 of shape \(2,\)"),
        (lambda ctx, g: g.numpy(), TypeError, "ndarray"),
        (lambda ctx, g: g.mul_(2), RuntimeError, "in place"),
        (lambda ctx, g: 1 / 0, ZeroDivisionError, "zero"),
    ],
)
def test_a_faulty_backward_is_named_and_leaks_nothing(backward, error, message, no_collector):
    x, function = leaf([1, 2]), with_backward(backward)
    before = allocated()
    with pytest.raises(error, match=message):
        function(x).exp().sum().backward()
    assert allocated() == before and x.grad is None


def block():
    return nn.Sequential(
        nn.Linear(64, 64), nn.Tanh(), nn.Dropout(0.5), nn.Linear(64, 64), nn.Tanh()
    )


@pytest.mark.parametrize("nested", [False, True])
def test_a_checkpoint_keeps_less_and_gives_the_same_bits(nested, device, no_collector):
    model, x, outcomes = block(), mg.randn(128, 64), []

    def twice(x):
        return model(checkpoint(model, x) if nested else model(x))

    for run in (lambda x: model(model(x)), lambda x: checkpoint(twice, x, use_reentrant=False)):
        mg.manual_seed(1)
        model.zero_grad()
        before = allocated()
        loss = run(x).sum()
        held = allocated() - before
        loss.backward()
        outcomes.append((held, [p.grad.tolist() for p in model.parameters()], mg.rand(1).item()))
        del loss
    plain, saved = outcomes
    assert saved[0] < plain[0] / 4 and saved[1:] == plain[1:]


def test_a_checkpoint_is_differentiable_twice():
    testing.check_gradients(lambda x: checkpoint(lambda y: (y * y).sin(), x), order=2, examples=8)


@pytest.mark.parametrize("name", ["weight", "bias"])
def test_a_checkpoint_refuses_if_its_function_has_changed(name):
    model = block()
    loss = checkpoint(model, mg.randn(2, 64)).sum()
    getattr(model[3], name).data += 1
    with pytest.raises(RuntimeError, match="checkpoint.*another result"):
        loss.backward()


def test_derivatives_of_functions(device):
    x, v = mg.tensor([1.0, 2.0]), mg.tensor([1.0, 10.0])

    def f(x):
        return mg.stack([x[0] * x[1], x[1] ** 3])

    close(functional.jacobian(f, x), [[2, 1], [0, 12]])
    close(functional.vjp(f, x, v)[1], [2, 121])
    close(functional.jvp(f, x, v)[1], [12, 120])
    close(functional.hessian(lambda x: f(x).sum(), x), [[0, 1], [1, 12]])
