"""Checks for chapter 5. Every array has slack on both sides, so a small overrun is harmless."""

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import minigrad as mg

repeatable = settings(
    max_examples=60, derandomize=True, deadline=None, database=None, report_multiple_bugs=False,
    phases=[Phase.generate, Phase.shrink],
)  # fmt: skip
SLACK, MARK = 2048, 12345.0


def padded(values):
    """A tensor of these values, and the larger one in whose middle it lies."""
    edge = np.full(SLACK, MARK)
    whole = mg.tensor(np.concatenate([edge, values.ravel(), edge]), dtype=mg.float32)
    return whole[SLACK:-SLACK], whole


def verify(kernel, inputs, numbers, expected, **launch):
    assert isinstance(kernel, mg.Kernel), f"expected an mg.Kernel, got {type(kernel).__name__}"
    pairs = [padded(x) for x in (np.full(expected.shape, np.nan), *inputs)]
    kernel(*[inner for inner, _ in pairs], *numbers, **launch)
    for _, whole in pairs:
        stray = np.flatnonzero(whole.numpy() != MARK) - SLACK
        size = len(whole) - 2 * SLACK
        stray = stray[(stray < 0) | (stray >= size)]
        assert not stray.size, f"the kernel wrote to element {stray[0]} of an array of {size}"
    found = pairs[0][0].numpy().reshape(expected.shape)
    hint = ""
    if np.isnan(found).any():
        hint = "\nA nan is an element that was never written."
    elif np.abs(found).max() >= MARK / 2:
        hint = "\nA huge number suggests a read outside an array."
    assert np.array_equal(found, expected), f"expected\n{expected}\nbut got\n{found}{hint}"


def check_row_max(answer):
    kernel = answer()

    @repeatable
    @given(
        arrays(int, st.tuples(st.integers(1, 3), st.integers(1, 40)), elements=st.integers(-9, 9))
    )
    def finds_the_largest(x):
        verify(kernel, [x], [x.shape[1]], x.max(1), size=16 * len(x), group=16)

    finds_the_largest()
    for columns in (16, 17, 40):  # the largest is in each place in turn
        x = np.eye(columns) - 2
        verify(kernel, [x], [columns], x.max(1), size=16 * columns, group=16)
    x = np.array([[-np.inf]])
    verify(kernel, [x], [1], x.max(1), size=16, group=16)


def check_tiled_matmul(answer):
    kernel, side = answer(), st.integers(1, 13)

    @repeatable
    @given(side, side, side)
    def multiplies(rows, depth, columns):
        random = np.random.default_rng(0)
        a, b = random.integers(1, 6, (rows, depth)), random.integers(1, 6, (depth, columns))
        size = (columns + 3) // 4, (rows + 3) // 4
        verify(kernel, [a, b], [rows, depth, columns], a @ b, size=size, group=(1, 1))

    multiplies()
