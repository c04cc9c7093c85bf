"""Checks for chapter 8. Each answer is compared with the plain version, and then its cost is."""

import math

import numpy as np
from grading.rules import forbids
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad import nn

repeatable = settings(
    max_examples=15, derandomize=True, deadline=None, database=None, report_multiple_bugs=False,
    phases=[Phase.generate, Phase.shrink],
)  # fmt: skip


def compare(what, found, expected):
    assert isinstance(found, mg.Tensor), f"{what} should be a tensor, but is {found!r}"
    found, expected = found.detach().numpy(), expected.detach().numpy()
    same = found.shape == expected.shape and np.allclose(found, expected, rtol=1e-3, atol=1e-4)
    assert same, f"{what} should be\n{expected}\nbut is\n{found}"


def compare_gradients(found, expected, inputs):
    assert found.requires_grad, "the result has no history, so it cannot be differentiated"
    ours = mg.autograd.grad(found, inputs.values(), allow_unused=True)
    theirs = mg.autograd.grad(expected, inputs.values())
    for name, *pair in zip(inputs, ours, theirs):
        compare(f"the gradient of {name}", *pair)


@forbids(
    "minigrad.nn.recurrent", "minigrad.ops.recurrent", "minigrad.opencl.fast.recurrent",
    advice="Write the gates out, under `mg.fuse`.",
)  # fmt: skip
def check_lstm_gates(answer):
    @repeatable
    @given(st.integers(1, 3), st.integers(1, 10))
    def is_an_lstm(batch, hidden):
        mg.manual_seed(0)
        products = mg.randn(batch, 4 * hidden, requires_grad=True)
        c = mg.randn(batch, hidden, requires_grad=True)
        with mg.trace() as trace:
            found_h, found_c = answer(products, c)
        i, f, g, o = products.chunk(4, 1)
        new_c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        new_h = o.sigmoid() * new_c.tanh()
        compare("new_c", found_c, new_c)
        compare("new_h", found_h, new_h)
        u, v = mg.randn(2, batch, hidden)
        found, expected = (u * found_h + v * found_c).sum(), (u * new_h + v * new_c).sum()
        compare_gradients(found, expected, {"products": products, "c": c})
        if str(c.device).startswith("opencl"):  # the numpy device does not fuse
            kernels = [launch.kernel for launch in trace.launches]
            assert len(kernels) <= 2, f"right, but in {len(kernels)} launches: {kernels}"

    is_an_lstm()


def check_sequence_loss(answer):
    def problem(length, batch, hidden):
        mg.manual_seed(0)
        h = mg.randn(batch, hidden, requires_grad=True)
        return nn.GRUCell(2, hidden), mg.randn(length, batch, 2), mg.randn(length, batch, hidden), h

    @repeatable
    @given(st.integers(1, 30))
    def is_the_same(length):
        cell, xs, targets, first = problem(length, 1, 2)
        found, expected, h = answer(cell, xs, targets, first), 0, first
        for x, target in zip(xs, targets):
            h = cell(x, h)
            expected = expected + ((h - target) ** 2).sum()
        compare("the loss", found, expected)
        compare_gradients(found, expected, {"h": first, **dict(cell.named_parameters())})

    is_the_same()
    for length in (36, 400):
        (cell, xs, targets, h), calls = problem(length, 64, 16), []

        def counted(x, h, cell=cell, calls=calls):
            calls.append(None)
            return cell(x, h)

        before = mg.memory.stats().allocated
        mg.memory.reset_peak()
        answer(counted, xs, targets, h).backward()
        peak = (mg.memory.stats().peak_allocated - before) / (4 * h.numel())
        allowed = 12 * math.sqrt(length) + 20
        assert peak <= allowed, f"{length} steps peak at {peak:.0f} states, over {allowed:.0f}"
        assert len(calls) <= 2 * length, f"{length} steps called the cell {len(calls)} times"
