"""The product kernels on layouts that no test was written for: any sizes, with any strides."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from minigrad.core import Array, dtypes
from minigrad.core.matmul import contract

SIDES = [1, 2, 3, 7, 8, 9, 14, 16, 17, 33]
LONG_SIDES = [5, 24, 31, 32, 47, 48, 49, 64, 80, 97, 256, 257, 384, 385, 400]


@st.composite
def laid_out(draw, shape, may_overlap=True):
    """A view of small whole numbers, and the memory under it. Their products' sums are exact."""
    strides, step = [0] * len(shape), draw(st.sampled_from([1, 1, 1, 2, 3]))
    for d in draw(st.permutations(range(len(shape)))):
        strides[d] = step * draw(st.sampled_from([1, 1, 1, -1] + [0] * may_overlap))
        gaps = [0, 0, 2] + [1 - shape[d]] * may_overlap  # the last gives a convolution's windows
        step *= shape[d] + draw(st.sampled_from(gaps))
    reach = [(n - 1) * stride for n, stride in zip(shape, strides)]
    size, start = 1 + sum(map(abs, reach)), -sum(min(0, each) for each in reach)
    memory = np.random.default_rng(draw(st.integers(0, 9))).integers(-3, 4, size).astype("f4")
    return memory, tuple(shape), tuple(strides), start


def on_host(memory, shape, strides, start):
    return np.lib.stride_tricks.as_strided(memory[start:], shape, [4 * s for s in strides])


def check(styled, data, size):
    """Lay out a, b, a term to add and the result in any way, for the sizes of these letters."""
    layouts = [
        data.draw(laid_out([size[x] for x in letters], may_overlap=i < 3))
        for i, letters in enumerate(["bijkl", "bklmn", "bijmn", "bijmn"])
    ]
    wholes = [
        Array.empty(styled, dtypes.float32, each[0].shape).upload(each[0]) for each in layouts
    ]
    arrays = [whole.view(*each[1:]) for whole, each in zip(wholes, layouts)]
    views, plus = [on_host(*each) for each in layouts], data.draw(st.sampled_from([None, 2, 3]))

    contract("bijkl,bklmn->bijmn", *arrays[:2], plus and arrays[plus], arrays[3])
    product = np.einsum("bijkl,bklmn->bijmn", *views[:2], optimize=True)
    views[3][...] = product + (views[plus] if plus else 0)
    np.testing.assert_array_equal(wholes[3].numpy(), layouts[3][0])


@settings(max_examples=150)
@given(data=st.data())
def test_a_product_is_right_and_writes_nothing_else(styled, data):
    size = {x: data.draw(st.sampled_from(SIDES if x in "ikm" else SIDES[:4])) for x in "bijklmn"}
    check(styled, data, size)


@settings(max_examples=100)
@given(data=st.data())
def test_so_is_one_that_spans_several_panels_bands_or_slices(styled, data):
    size = {x: data.draw(st.sampled_from(LONG_SIDES if x in "ikm" else [1, 1, 2])) for x in "bikm"}
    check(styled, data, size | dict.fromkeys("jln", 1))
