"""Checks for chapter 9, against derivatives worked out by calculus."""

import numpy as np
from grading.rules import forbids
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import minigrad as mg

SETTINGS = settings(
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate, Phase.shrink],
)


def expect(found, expected, what):
    assert isinstance(found, mg.Tensor), f"{what} must be a Tensor, not {type(found).__name__}"
    assert found.shape == np.shape(expected), (
        f"{what} has the shape {found.shape}, expected {np.shape(expected)}"
    )
    assert np.allclose(found.numpy(), expected, rtol=1e-3, atol=1e-4), (
        f"{what} is\n{found.numpy()}\nbut should be\n{expected}"
    )


@forbids(
    mg.autograd.functional.hessian,
    mg.func.hessian,
    advice="Call `grad` twice, first with create_graph=True.",
)
def check_laplacian(answer):
    @SETTINGS
    @given(x=st.lists(st.integers(-3, 3), min_size=1, max_size=4), c=st.integers(-2, 2))
    def laplacian_is_right(x, c):
        point = mg.tensor(x, dtype=mg.float32, requires_grad=True)
        found = answer(lambda p: (p * p * p).sum() + c * p.sum().square(), point)
        what = f"the Laplacian of f(x) = sum(x^3) + {c} * sum(x)^2 at {x}"
        expect(found, 6 * sum(x) + 2 * c * len(x), what)
        assert point.grad is None, "x.grad was changed: use grad(), not backward()"

    laplacian_is_right()


def check_unit_slope_penalty(answer):
    @st.composite
    def cases(draw):
        size = draw(st.integers(1, 3))
        row = st.lists(st.sampled_from([1, 2, -1, -3]), min_size=size, max_size=size)
        return draw(st.lists(row, min_size=1, max_size=3)), draw(row)

    @SETTINGS
    @given(cases())
    def penalty_is_right(x_and_w):
        x, w = map(np.array, x_and_w)
        batch = mg.tensor(x, dtype=mg.float32)
        weights = mg.tensor(w, dtype=mg.float32, requires_grad=True)
        found = answer(lambda rows: (weights * rows * rows).sum(1) / 2, batch)

        lengths = np.linalg.norm(w * x, axis=1, keepdims=True)  # row i has the gradient w * x_i
        what = f"for critic(x) = sum(w * x^2) / 2, x = {x.tolist()} and w = {w.tolist()},"
        expect(found, np.mean((lengths - 1) ** 2), f"{what} the penalty")
        assert not batch.requires_grad, "x now requires a gradient: work on x.detach() instead"
        assert weights.grad is None, "the weights' .grad was changed: use grad(), not backward()"
        assert found.requires_grad, "the penalty has no history: did you pass create_graph=True?"
        by_w = np.mean(2 * (lengths - 1) * w * x**2 / lengths, axis=0)
        expect(mg.autograd.grad(found, weights)[0], by_w, f"{what} the penalty's gradient for w")

    penalty_is_right()
