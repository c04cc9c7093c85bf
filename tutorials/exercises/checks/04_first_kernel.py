"""Checks for chapter 4.

Every array has slack on both sides, so that a small overrun is reported and does no harm. Around
an input the slack is NaN, which spoils any result that it goes into.
"""

import numpy as np
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import minigrad as mg

SEARCH = settings(
    derandomize=True, deadline=None, database=None, report_multiple_bugs=False,
    phases=[Phase.generate, Phase.shrink],
)  # fmt: skip
SLACK, GROUP, RUBBISH = 64, 8, 12345.0
numbers = st.integers(-9, 9)


def compare(kernel, inputs, name, expected):
    """Launch `kernel(*inputs, output, n)` with work-items to spare, and judge what it wrote."""
    assert isinstance(kernel, mg.Kernel), f"expected an mg.Kernel, got {kernel!r}"
    n, margin = len(expected), [np.nan] * SLACK
    padded = [mg.tensor(margin + x + margin, dtype=mg.float32) for x in inputs]
    padded.append(mg.full((n + 2 * SLACK,), RUBBISH))
    size = (n // GROUP + 1) * GROUP
    kernel(*(x[SLACK:-SLACK] for x in padded), n, size=size, group=GROUP)

    memory = padded[-1].numpy()
    for i in np.flatnonzero(memory != RUBBISH) - SLACK:
        assert 0 <= i < n, f"you wrote to {name}[{i}], but n is {n} ({size} work-items ran)"
    yours = memory[SLACK:-SLACK]
    hint = ""
    if np.isnan(yours).any():
        hint = "; a nan means that you read outside an input"
    elif (np.abs(yours) > RUBBISH / 2).any():
        hint = f"; {name} held {RUBBISH} before your kernel ran"
    assert np.allclose(yours, expected, atol=1e-4), (
        f"{name} should be {expected.tolist()}, but you gave {yours.tolist()}{hint}"
    )


def check_smooth_kernel(smooth_kernel):
    kernel = smooth_kernel()

    @SEARCH
    @given(x=st.lists(numbers, min_size=1, max_size=30))
    def blurs(x):
        compare(kernel, [x], "out", np.convolve(x, [0.25, 0.5, 0.25])[1:-1])

    blurs()


@st.composite
def inputs_and_gradients(draw):
    pairs = draw(st.lists(st.tuples(numbers, numbers), min_size=2, max_size=30))
    return {"x": [x for x, _ in pairs], "g": [g for _, g in pairs[:-1]]}


def check_pairs_backward_kernel(pairs_backward_kernel):
    kernel = pairs_backward_kernel()

    @SEARCH
    @given(case=inputs_and_gradients())
    def matches_the_composite(case):
        x = mg.tensor(case["x"], dtype=mg.float32, device="numpy", requires_grad=True)
        (x[:-1] * x[1:]).backward(mg.tensor(case["g"], dtype=mg.float32, device="numpy"))
        compare(kernel, [case["g"], case["x"]], "dx", x.grad.numpy())

    matches_the_composite()
