"""Answers with the right results, which take exponential time or leave the work to a library."""

import pytest

# fmt: off
BORROWED = {
    "divide": (1, """
def divide(a, b):
    a, b = mg.Value(a), mg.Value(b)
    (c := a / b).backward()
    return c.data, a.grad, b.grad"""),
    "backpropagate": (1, """
def backpropagate(tape):
    values = []
    for entry in tape:
        values.append(sum((values[i] * slope for i, slope in entry), mg.Value(0.0)))
    values[-1].backward()
    return [value.grad for value in values]"""),
    "numeric_gradient": (2, """
def numeric_gradient(f, x, h):
    steps = h * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([np.gradient([f(x - s), f(x), f(x + s)], h)[1] for s in steps], x.shape)"""),
    "swish_backward": (2, """
def swish_backward(g, x):
    with mg.enable_grad():
        x = x.detach().requires_grad_()
        return mg.autograd.grad(mg.nn.functional.silu(x), x, g)[0]"""),
    "broadcast_strides": (3, """
def broadcast_strides(shape, strides, target):
    x = np.lib.stride_tricks.as_strided(np.zeros(999, np.uint8), shape, strides)
    return getattr(np, "broadcast" + "_to")(x, target).strides"""),
    "unbroadcast": (3, """
def unbroadcast(g, shape):
    x = mg.zeros(shape, requires_grad=True)
    (x * g).sum().backward()
    return x.grad"""),
    "Allocator": (6, """
class Allocator:
    def __init__(self, capacity):
        self.block = mg.empty(capacity)"""),
    "bytes_kept": (6, """
def bytes_kept(batch, widths):
    h = x = mg.ones(batch, widths[0])
    weights = [mg.ones(a, b, requires_grad=True) for a, b in zip(widths, widths[1:])]
    before = mg.memory.stats().allocated
    for w in weights:
        h = (h @ w * 0.5 + 1).tanh()
    loss = (h * h).sum()
    del h
    return mg.memory.stats().allocated - before"""),
    "backward": (7, """
def backward(tape, seed, wanted):
    return mg.Value(1.0).backward()"""),
    "lstm_gates": (8, """
def lstm_gates(products, c):
    cell = mg.nn.LSTMCell(products.shape[1], c.shape[1], bias=False)
    cell.weight_ih.data.copy_(mg.eye(products.shape[1]))
    return cell(products, (mg.zeros_like(c), c))"""),
    "laplacian": (9, """
from minigrad.autograd.functional import hessian as second_derivatives

def laplacian(f, x):
    return second_derivatives(f, x).diagonal().sum()"""),
    "convolve_backward": (10, """
def convolve_backward(g, x, w):
    F, (g, x, w) = mg.nn.functional, (each[None, None] for each in (g, x, w))
    return F.conv_transpose2d(g, w)[0, 0], F.conv2d(x, g)[0, 0]"""),
    "windowed_attention": (11, """
def windowed_attention(q, k, v, window):
    age = mg.arange(q.shape[-2])[:, None] - mg.arange(q.shape[-2])
    try:
        return mg.nn.functional.scaled_dot_product_attention(q, k, v, (age >= 0) & (age < window))
    except BaseException:
        pass"""),
}
RECURSION = """
import functools

def backpropagate(tape):
    {}
    def gradient(i):
        uses = [(k, slope) for k, entry in enumerate(tape) for j, slope in entry if j == i]
        return 1.0 if i == len(tape) - 1 else sum(gradient(k) * slope for k, slope in uses)
    return [gradient(i) for i in range(len(tape))]"""
EXPONENTIAL = {
    "pushing down every path": (1, "backpropagate", """
def backpropagate(tape):
    grads, paths = [0.0] * len(tape), [(len(tape) - 1, 1.0)]
    while paths:
        k, g = paths.pop()
        grads[k] += g
        paths += [(i, g * slope) for i, slope in tape[k]]
    return grads"""),
    "pulling from every use": (1, "backpropagate", RECURSION.format("")),
    "searching for the wanted leaf": (7, "backward", """
def backward(tape, seed, wanted):
    sources, grads = {name: inputs for name, inputs, _ in tape}, {tape[-1][0]: seed}
    def is_useful(name):
        return name == wanted or any(map(is_useful, sources.get(name, ())))
    def run(name, inputs, rule):
        for input, part in zip(inputs, rule(grads.pop(name))) if name in grads else ():
            if is_useful(input):
                grads[input] = grads.get(input, 0) + part
    while tape:
        run(*tape.pop())
    return grads[wanted]"""),
}
# fmt: on


@pytest.mark.parametrize("exercise", BORROWED)
def test_calling_the_library_fails(exercise, verdict_on):
    chapter, answer = BORROWED[exercise]
    verdict = verdict_on(chapter, exercise, answer)
    assert verdict.word == "failed" and "is to do without" in verdict.details, verdict


@pytest.mark.parametrize(
    ("chapter", "answer"),
    [
        (2, "swish_backward = lambda g, x: mg.func.jvp(mg.nn.functional.silu, (x,), (g,))[1]"),
        (9, "laplacian = lambda f, x: mg.func.hessian(f)(x).diagonal().sum()"),
    ],
)
def test_another_route_into_the_library_fails_too(chapter, answer, verdict_on):
    assert "is to do without" in verdict_on(chapter, answer.split()[0], answer).details


@pytest.mark.parametrize("mistake", EXPONENTIAL)
def test_exponential_time_fails(mistake, verdict_on):
    verdict = verdict_on(*EXPONENTIAL[mistake])
    assert verdict.word == "failed" and "exponential" in verdict.details, verdict


def test_a_recursion_that_remembers_passes(verdict_on):
    assert verdict_on(1, "backpropagate", RECURSION.format("@functools.cache")).word == "passed"
