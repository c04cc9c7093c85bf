"""Forward mode, and the transforms of minigrad.func. tests/ops has each operation's tangent."""

import runpy

import numpy as np
import pytest
from helpers import ROOT, close, leaf

import minigrad as mg
from minigrad import func, nn
from minigrad.autograd import Function, functional
from minigrad.nn import functional as F
from minigrad.utils.checkpoint import checkpoint


def t(values):
    return mg.tensor(values, dtype=mg.float32)


def forward(f):
    return lambda x: func.jvp(f, (x,), (mg.ones_like(x),))[1]


WAYS = {"forward": forward, "reverse": func.grad}


@pytest.mark.parametrize("a", WAYS)
@pytest.mark.parametrize("b", WAYS)
def test_nesting_does_not_confuse_tangents(device, a, b):
    outer, inner = WAYS[a], WAYS[b]
    assert outer(lambda x: x * inner(lambda y: x + y)(t(1)))(t(1)).item() == 1
    assert outer(lambda x: x * inner(lambda y: x * y)(x))(t(3)).item() == 6
    for third in WAYS.values():
        found = third(outer(inner(lambda x: x.clone().mul_(x).sin())))(t(0.5))
        close(found, np.float32(-6 * np.sin(0.25) - np.cos(0.25)))
        assert not found.requires_grad


def test_all_four_hessians_agree_through_fused_layers(device):
    model = nn.Sequential(nn.LayerNorm(3), nn.Linear(3, 3), nn.GELU()).requires_grad_(False)
    cell, x = nn.GRUCell(3, 3).requires_grad_(False), mg.randn(2, 3)

    def f(x):
        return F.cross_entropy(checkpoint(cell, model(x), x.flip(0)), mg.tensor([0, 2]))

    expected = functional.hessian(f, x)
    for outer in (func.jacfwd, func.jacrev):
        for inner in (func.jacfwd, func.jacrev):
            close(outer(inner(f))(x), expected, 1e-3, 1e-4)
    close(functional.hvp(f, x, x)[1], (expected * x).sum((2, 3)), 1e-3, 1e-4)


def test_a_hessian_product_through_what_would_be_recomputed():
    x, v, w = mg.randn(130, 130), mg.randn(130, 130), mg.randn(2, 130)
    f = lambda x, w: F.linear(F.gelu(x), w).sum()  # noqa: E731
    _, ours = func.jvp(lambda x: func.grad(f, 1)(x, w), (x,), (v,))
    close(ours, functional.hvp(f, (x, w), (v, w * 0))[1][1], 1e-3, 1e-3)


def test_trees_argnums_and_aux(device):
    def f(p, scale, x):
        return {"y": p["w"] @ x * scale + p["b"]}, x + 1

    p, x = {"w": mg.randn(2, 3), "b": mg.randn(2)}, mg.randn(3)
    for jacobian in (func.jacfwd, func.jacrev):
        found, aux = jacobian(f, argnums=(0, 2), has_aux=True)(p, 2.0, x)
        close(found["y"][0]["b"], np.eye(2)), close(found["y"][1], 2 * p["w"]), close(aux, x + 1)
        assert found["y"][0]["w"].shape == (2, 2, 3)
    turned = {"b": mg.ones(2), "w": mg.zeros(2, 3)}
    close(func.jvp(lambda p: f(p, 1, x)[0], (p,), (turned,))[1]["y"], np.ones(2))
    slope, (value, aux) = func.grad_and_value(lambda x: (x @ x, "kept"), has_aux=True)(x)
    close(slope, 2 * x), close(value, x @ x)
    assert aux == "kept" and not value.requires_grad


def test_per_sample_gradients(device):
    model, xs, ys = (
        nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3)),
        mg.randn(4, 3),
        mg.arange(4) % 3,
    )
    model[1].weight = model[0].weight
    own = dict(model.named_parameters())

    def loss(parameters, x, y):
        return F.cross_entropy(func.functional_call(model, parameters, (x[None],)), y[None])

    plain = {name: p.detach() for name, p in own.items()}
    grads = mg.vmap(func.grad(loss), in_dims=(None, 0, 0))(plain, xs, ys)
    F.cross_entropy(model(xs), ys).backward()
    for name, p in model.named_parameters():
        assert p is own[name] and not grads[name].requires_grad
        close(grads[name].mean(0), p.grad)


def test_vmap_dims_and_randomness():
    x = mg.randn(2, 3)
    close(func.vmap(lambda a: a * 2, 1, 1)(x), x * 2)
    with pytest.raises(ValueError, match="one size"):
        func.vmap(mg.add)(x, x.T)
    with pytest.raises(RuntimeError, match="randomness"):
        func.vmap(mg.randn_like)(x)
    assert mg.equal(*func.vmap(mg.randn_like, randomness="same")(x))
    assert not mg.equal(*func.vmap(mg.randn_like, randomness="different")(x))


def test_a_tangent_can_be_trained_on(device):
    w, x = leaf([0.7]), t([0.3])
    forward(lambda x: (w * x).tanh_())(x).sum().backward()
    close(w.grad, functional.jacobian(lambda w: w / (w * x).cosh() ** 2, w.detach())[0])


def test_memory_does_not_grow_with_depth(no_collector):
    def peak(depth):
        x, w = mg.randn(64, 64), mg.randn(64, 64)
        mg.memory.reset_peak()
        forward(lambda x: deep(x, w, depth))(x)
        return mg.memory.stats().peak_allocated

    def deep(x, w, depth):
        for _ in range(depth):
            x = (x @ w).tanh()
        return x

    assert peak(3) == peak(40)


def test_detach_no_grad_and_writes(device):
    def f(x):
        buffer = mg.zeros(3)
        early = buffer[1:]
        buffer[1:] = x * x.detach()[None][0]
        buffer[2] = 7
        with mg.no_grad():  # which, as in PyTorch, is about reverse mode only
            return early * 2

    assert forward(f)(t([3, 4])).tolist() == [6, 0]


class Cube(Function):
    @staticmethod
    def forward(x):
        return mg.tensor(x.numpy() ** 3)

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*inputs), ctx.save_for_forward(*inputs)

    backward = jvp = staticmethod(lambda ctx, g: 3 * ctx.saved_tensors[0] ** 2 * g)


def test_a_function_with_a_jvp(device):
    assert forward(lambda x: Cube.apply(2 * x))(t([1, 2])).tolist() == [24, 96]
    assert func.hessian(Cube.apply)(t(2)).item() == 12


class Mute(Function):
    forward = staticmethod(lambda ctx, x: x * 2)


def stepped(x):
    (w := leaf([1.0])).grad = x
    mg.optim.SGD([w]).step()


@pytest.mark.parametrize(
    "f, reason",
    [
        (Mute.apply, "needs a static method jvp"),
        (np.exp, "would lose a tensor's tangent"),
        (lambda x: x * x.item(), "would lose a tensor's tangent"),
        (lambda x: mg.zeros(1).detach().add_(x), "writes into a detached tensor"),
        (lambda x: (x * leaf([1])).sum().backward(), "create_graph"),
        (stepped, "optimizer"),
        (forward(Cube.apply), "cannot be differentiated again"),
        (lambda x: func.grad(lambda y: forward(Cube.apply)(y).sum())(x), "differentiated again"),
    ],
)
def test_refusals(f, reason):
    with pytest.raises(RuntimeError, match=reason):
        forward(f)(t([1.0]))
    assert (t([2.0]) * 2).item() == 4


def test_bad_arguments():
    x = t([1, 2])
    for call in (
        lambda: func.jvp(mg.exp, x, x),
        lambda: func.jvp(mg.exp, (x,), (x[:1],)),
        lambda: func.grad(mg.exp)(x),
        lambda: func.grad(mg.sum)(x.long()),
        lambda: func.functional_call(nn.Linear(2, 2), {"wait": x}, x),
        lambda: nn.utils.vector_to_parameters(x, nn.Linear(2, 2).parameters()),
    ):
        with pytest.raises(RuntimeError, match="^(jvp|grad|vjp|functional_call|vector_to)"):
            call()


def test_parameters_as_one_vector(device):
    model = nn.Linear(2, 3)
    nn.utils.vector_to_parameters(mg.arange(9.0), model.parameters())
    assert model.bias.tolist() == [6, 7, 8]
    vector = nn.utils.parameters_to_vector(model.parameters())
    (vector**2 / 2).sum().backward()
    close(model.weight.grad, np.arange(6).reshape(3, 2))


def test_the_ode_example_finds_its_rates():
    example = runpy.run_path(str(ROOT / "examples/fit_ode.py"))
    close(example["main"](), example["TRUE_RATES"], rtol=0.05)
