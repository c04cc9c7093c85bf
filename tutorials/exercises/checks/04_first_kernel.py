"""Checks for chapter 4. A `Trial` compares the numbers, and watches how the kernel got them."""

import numpy as np
from grading.kernels import Case, Trial
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

SEARCH = settings(
    derandomize=True, deadline=None, database=None, report_multiple_bugs=False,
    phases=[Phase.generate, Phase.shrink],
)  # fmt: skip
GROUP = 8
SHARE = "Let work-item i compute element i, and no other."
numbers = st.integers(-9, 9)


def launch(inputs, expected):
    """`kernel(*inputs, output, n)`, with work-items to spare."""
    n = len(expected)
    return Case([*inputs, expected], len(inputs), [n], ((n // GROUP + 1) * GROUP,), (GROUP,))


def blurring(x):
    return launch([x], np.convolve(x, [0.25, 0.5, 0.25])[1:-1])


def check_smooth_kernel(smooth_kernel):
    trial = Trial(smooth_kernel())

    @SEARCH
    @given(x=st.lists(numbers, min_size=1, max_size=30))
    def blurs(x):
        trial.run(blurring(x))

    blurs()
    trial.check_sharing(blurring(np.arange(64)), array=1, most=4, advice=SHARE)
    return trial.conclude(blurring([3]), blurring(np.arange(16)), blurring(np.arange(21)))


def pairs(x, g):
    dx = np.zeros(len(x))
    dx[:-1] += np.multiply(g, x[1:])
    dx[1:] += np.multiply(g, x[:-1])
    return launch([g, x], dx)


@st.composite
def inputs_and_gradients(draw):
    drawn = draw(st.lists(st.tuples(numbers, numbers), min_size=2, max_size=30))
    return {"x": [x for x, _ in drawn], "g": [g for _, g in drawn[:-1]]}


def check_pairs_backward_kernel(pairs_backward_kernel):
    trial = Trial(pairs_backward_kernel())

    @SEARCH
    @given(case=inputs_and_gradients())
    def is_the_gradient(case):
        trial.run(pairs(**case))

    is_the_gradient()
    small, large = (pairs(np.arange(n) + 1, np.arange(n - 1) + 2) for n in (2, 64))
    trial.check_sharing(large, array=2, most=4, advice=SHARE)
    return trial.conclude(small, large)
