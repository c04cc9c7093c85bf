"""Checks for chapter 11: attention against a plain loop, and the properties of a nucleus."""

import numpy as np
from grading.rules import forbids
from hypothesis import HealthCheck, Phase, assume, given, settings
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


def attend(q, k, v, window):
    out = np.zeros(v.shape)
    for *batch, i in np.ndindex(q.shape[:-1]):
        seen = (*batch, slice(max(i + 1 - window, 0), i + 1))
        weights = np.exp(k[seen] @ q[(*batch, i)] / np.sqrt(q.shape[-1]))
        out[(*batch, i)] = weights @ v[seen] / weights.sum()
    return out


@forbids(
    mg.nn.functional.scaled_dot_product_attention, "minigrad.ops.attention",
    advice="Write out the scores, the mask and the softmax.",
)  # fmt: skip
def check_windowed_attention(answer):
    @SETTINGS
    @given(
        batch=st.lists(st.integers(1, 2), max_size=2),
        time=st.integers(1, 5),
        d=st.integers(1, 3),
        e=st.integers(1, 2),
        window=st.integers(1, 6),
    )
    def attention_is_right(batch, time, d, e, window):
        rng = np.random.default_rng(0)
        arrays = [rng.integers(-20, 21, (*batch, time, n)) / 10 for n in (d, d, e)]
        tensors = [mg.tensor(each, dtype=mg.float32, requires_grad=True) for each in arrays]
        found = answer(*tensors, window)
        inputs = ", ".join(f"{name} = {each.tolist()}" for name, each in zip("qkv", arrays))
        what = f"with {inputs} and a window of {window},"
        expect(found, attend(*arrays, window), f"{what} the result")

        assert found.requires_grad, "the result has no history: use tensor operations throughout"
        grads = mg.autograd.grad(found.sum(), tensors, allow_unused=True)
        for name, array, g in zip("qkv", arrays, grads):
            # One random direction stands for the whole gradient, which keeps this quick.
            direction = rng.normal(size=array.shape)
            up, down = (
                attend(*(a + h * direction if a is array else a for a in arrays), window).sum()
                for h in (1e-5, -1e-5)
            )
            slope = 0 if g is None else (g.numpy() * direction).sum()
            assert np.isclose(slope, (up - down) / 2e-5, rtol=1e-3, atol=1e-3), (
                f"{what} the result is right, but its gradient for {name} is not: is it detached?"
            )

    attention_is_right()


def check_nucleus(answer):
    @SETTINGS
    @given(
        odds=st.lists(st.integers(1, 12), min_size=1, max_size=6, unique=True),
        percent=st.integers(1, 99),
    )
    def nucleus_is_right(odds, percent):
        chances, p = np.array(odds) / sum(odds), percent / 100
        # A character is needed if the likelier ones fall short of p without it.
        likelier = np.array([chances[chances > chance].sum() for chance in chances])
        assume(np.abs(likelier - p).min() > 1e-4)  # so that rounding cannot decide
        kept = np.where(likelier < p, chances, 0)
        probabilities = mg.tensor(chances, dtype=mg.float32)
        what = f"the nucleus of {chances.round(4).tolist()} at p = {p}"
        expect(answer(probabilities, p), kept / kept.sum(), what)
        expect(probabilities, chances, "the argument, after the call,")

    nucleus_is_right()
