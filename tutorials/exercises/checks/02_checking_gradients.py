"""Checks for chapter 2."""

import numpy as np
from grading.rules import forbids
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from shortcuts import DIFFERENTIATING

import minigrad as mg
from minigrad.testing import arrays, check_gradients, shapes

SEARCH = settings(
    derandomize=True, deadline=None, database=None, report_multiple_bugs=False,
    phases=[Phase.generate, Phase.shrink],
)  # fmt: skip


@forbids(
    np.gradient, "minigrad.autograd.checking", "scipy",
    advice="Nudge each element up and down yourself.",
)  # fmt: skip
def check_numeric_gradient(numeric_gradient):
    # On a quadratic, central differences are exact for any step, and forward differences are not.
    def f(x):
        return float(x.sum() ** 2 + (x * x).sum() + 3 * x.sum())

    @SEARCH
    @given(x=arrays(shapes(min_dims=1)), h=st.sampled_from([0.5, 0.125, 1e-4]))
    def is_exact_on_a_quadratic(x, h):
        lent, expected = x.copy(), 2 * x.sum() + 2 * x + 3
        answer = numeric_gradient(f, lent, h)
        assert np.allclose(lent, x, rtol=0, atol=1e-12), f"you left x changed to {lent.tolist()}"
        assert np.shape(answer) == x.shape, f"expected an array of shape {x.shape}, got {answer!r}"
        assert np.allclose(answer, expected, rtol=0, atol=1e-6), (
            "for f(x) = sum(x)^2 + sum(x^2) + 3 sum(x), central differences give "
            f"{expected.tolist()}, but you gave {np.asarray(answer).tolist()}"
        )

    is_exact_on_a_quadratic()


@forbids(*DIFFERENTIATING, advice="Use the product rule: the slope of s = sigmoid(x) is s (1 - s).")
def check_swish_backward(swish_backward):
    class Swish(mg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x.sigmoid()

        @staticmethod
        def backward(ctx, g):
            answer = swish_backward(g, *ctx.saved_tensors)
            assert isinstance(answer, mg.Tensor), f"expected a tensor, got {answer!r}"
            return answer

    check_gradients(Swish.apply, arrays(shapes(max_dims=2, max_side=3), -4, 4))
