"""Convolutions with a plane in each lane, in any geometry."""

from unittest.mock import Mock

import numpy as np
import pytest
from helpers import is_cpu_form
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad import testing
from minigrad.nn import functional as F


def pairs(low, high):
    return st.tuples(*[st.integers(low, high)] * 2)


@st.composite
def convolutions(draw, sizes):
    """A function of an image and its filters, and their shapes. There are 16 planes or more."""
    batch, channels = draw(st.sampled_from([(1, 16), (2, 9), (6, 3), (17, 1)]))
    filters, size, window = channels * draw(st.integers(1, 2)), draw(sizes), draw(pairs(1, 4))
    stride, padding, dilation = draw(pairs(1, 3)), draw(pairs(0, 4)), draw(pairs(1, 2))
    ways = list(zip(size, window, stride, padding, dilation))
    if draw(st.booleans()):
        assume(all(n + 2 * p > d * (k - 1) for n, k, _, p, d in ways))
        convolve, how = F.conv2d, (stride, padding, dilation, channels)
    else:
        assume(all((n - 1) * s + d * (k - 1) >= 2 * p for n, k, s, p, d in ways))
        extra = tuple(draw(st.integers(0, s - 1)) for s in stride)
        convolve, how = F.conv_transpose2d, (stride, padding, extra, channels, dilation)
        channels = filters
    order = draw(st.sampled_from([(0, 1, 2, 3), (0, 2, 3, 1), (3, 2, 1, 0)]))

    def function(x, w):
        turned = x.permute(order).contiguous().permute([*map(order.index, range(4))])
        return convolve(turned, w, None, *how)

    return function, (batch, channels, *size), (filters, 1, *window)


@settings(max_examples=100)
@given(convolutions(pairs(1, 9) | pairs(30, 70) | st.tuples(st.just(5), st.integers(300, 700))))
def test_small_whole_numbers_give_exactly_what_the_composite_does(styled, case):
    function, *shapes = case
    results = []
    for device in (styled, "numpy"):

        def drawn(shape, device=device, **options):
            numbers = np.random.default_rng(0).integers(-3, 4, shape).astype("f4")
            return mg.tensor(numbers, device=device, **options)

        inputs = [drawn(shape, requires_grad=True) for shape in shapes]
        y = function(*inputs)
        results.append([each.numpy() for each in (y, *mg.autograd.grad(y, inputs, drawn(y.shape)))])
    for ours, theirs in zip(*results):
        np.testing.assert_array_equal(ours, theirs)


@given(convolutions(pairs(1, 3)), st.data())
def test_gradients_against_finite_differences(case, data):
    function, *shapes = case
    testing.check(function, [data.draw(testing.arrays(shape, -1, 1)) for shape in shapes])


def test_a_cpu_makes_no_padded_copy(styled, monkeypatch):
    x, w = (mg.ones(n, device=styled, requires_grad=True) for n in [(4, 8, 9, 9), (8, 1, 3, 3)])
    monkeypatch.setattr(styled, "run", run := Mock(wraps=styled.run))
    F.conv2d(x, w, padding=1, groups=8).sum().backward()
    kernels = [call.args[0].kernel.name for call in run.call_args_list]
    assert "pad" not in kernels and ("depthwise_weights" in kernels) == is_cpu_form(styled)


@pytest.mark.parametrize("channels", [1, 16])
def test_a_stride_beyond_32_bits_is_refused(channels):
    x, w = mg.ones(1, channels, 4, 4, requires_grad=True), mg.ones(channels, 1, 3, 3)
    with pytest.raises(RuntimeError, match="exceeds 32 bits"):
        F.conv2d(x, w, stride=2**40, groups=channels).sum().backward()
