"""A Function's second derivative is right or refused, wherever it keeps things."""

import math
import types

import numpy as np
import pytest
from helpers import close, leaf

import minigrad as mg

OUTSIDE = {}
RIGHT = 2 * math.cos(1) - math.sin(1)  # (x sin x)'' at 1


def second_derivative(keep, backward):
    """Of x sin(x), where `keep(ctx, x, y)` and `backward(ctx, g)` make up the sine."""

    def forward(ctx, x):
        y = x.sin()
        ctx.save_for_backward(x, y)
        ctx.kept = keep(ctx, x, y)
        return y

    sine = type("Sine", (mg.autograd.Function,), {"forward": forward, "backward": backward})
    OUTSIDE["x"] = x = leaf([1])
    OUTSIDE["buffer"], OUTSIDE["two"] = mg.zeros(1), mg.tensor([2.0])
    (first,) = mg.autograd.grad(sine.apply(x) * x, x, create_graph=True)
    close(first, [math.cos(1) + math.sin(1)])
    return mg.autograd.grad(first, x)[0]


def nothing(ctx, x, y):
    return None


def saved(ctx):
    return ctx.saved_tensors[0]


def private_graph(ctx, x, y):
    with mg.enable_grad():
        inner = x.detach().requires_grad_()
        return [inner, inner.sin()]


HIDDEN = {
    "an object": (
        lambda ctx, x, y: types.SimpleNamespace(c=x.cos()), lambda ctx, g: g * ctx.kept.c,
    ),
    "a closure": (lambda ctx, x, y: (lambda c: lambda: c)(x.cos()), lambda ctx, g: g * ctx.kept()),
    "a global": (lambda ctx, x, y: OUTSIDE.update(c=x.cos()), lambda ctx, g: g * OUTSIDE["c"]),
    "an old buffer": (
        lambda ctx, x, y: (OUTSIDE["buffer"].copy_(x.cos()), None)[1],
        lambda ctx, g: g * OUTSIDE["buffer"],
    ),
    "a view of the input": (lambda ctx, x, y: [x.view(1)], lambda ctx, g: g * ctx.kept[0].cos()),
    "the detached input": (lambda ctx, x, y: [x.detach()], lambda ctx, g: g * ctx.kept[0].cos()),
    "the output": (lambda ctx, x, y: [y], lambda ctx, g: g * (1 - ctx.kept[0] ** 2).sqrt()),
    "a float": (
        lambda ctx, x, y: types.SimpleNamespace(c=math.cos(x.item())),
        lambda ctx, g: g * ctx.kept.c,
    ),
    "a NumPy scalar": (lambda ctx, x, y: np.cos(x.numpy()[0]), lambda ctx, g: g * ctx.kept),
    "a float in full": (nothing, lambda ctx, g: g * mg.full((1,), math.cos(saved(ctx).item()))),
    "a float in fill_": (nothing, lambda ctx, g: g * (g * 0).fill_(math.cos(saved(ctx).item()))),
    "NumPy": (nothing, lambda ctx, g: mg.tensor(g.numpy() * np.cos(saved(ctx).numpy()))),
    "a copy by index": (
        lambda ctx, x, y: [x.cos()], lambda ctx, g: g * ctx.kept[0][mg.tensor([0])],
    ),
    "a graph of its own": (
        private_graph, lambda ctx, g: mg.autograd.grad(ctx.kept[1], ctx.kept[0], g, True)[0],
    ),
}  # fmt: skip


@pytest.mark.parametrize("where", HIDDEN)
def test_what_the_graph_cannot_see_is_refused(where, device):
    with pytest.raises(RuntimeError, match="Sine cannot be differentiated twice"):
        second_derivative(*HIDDEN[where])


def printing(ctx, g):
    print(g, f"{g[0]:.2f}", g.tolist(), g.norm().item())
    return 0.5 * g * saved(ctx).cos() * 2


VISIBLE = {
    "printing": (nothing, printing),
    "printing in forward": (lambda ctx, x, y: print(x.item()), printing),
    "an intermediate that is not used": (lambda ctx, x, y: x.exp(), printing),
    "a mask": (lambda ctx, x, y: [x * 2 > 0], lambda ctx, g: g * saved(ctx).cos() * ctx.kept[0]),
    "the input itself": (nothing, lambda ctx, g: g * OUTSIDE["x"].cos()),
    "the saved output": (nothing, lambda ctx, g: g * (1 - ctx.saved_tensors[1] ** 2).sqrt()),
    "constants": (nothing, lambda ctx, g: g * saved(ctx).cos() * OUTSIDE["two"] / mg.tensor(2.0)),
    "a composite": (nothing, lambda ctx, g: g * saved(ctx).logsumexp(0).cos()),
}


@pytest.mark.parametrize("what", VISIBLE)
def test_what_it_can_see_is_right(what, device):
    close(second_derivative(*VISIBLE[what]), [RIGHT])
