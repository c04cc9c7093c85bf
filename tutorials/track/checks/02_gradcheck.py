"""Stage 2."""

import gradcheck
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from track.checks.expect import expect

shapes = st.lists(st.integers(1, 3), min_size=1, max_size=3).map(tuple)
steps = st.sampled_from([0.5, 0.125])  # so large that each formula gives an answer of its own


def counting(shape, dtype=float):
    return np.arange(1, 1 + np.prod(shape)).reshape(shape).astype(dtype)


def cubes(x):
    return (x**3).sum() + x.sum() ** 2  # the second term makes each slope depend on all of x


def cubes_gradient(x):
    return 3.0 * x**2 + 2 * x.sum()


@given(st.integers(-4, 4), steps)
def check_slope(x, h):
    wanted = 3 * x * x + h * h
    mistakes = {
        "The two points are 2 * h apart.": 2 * wanted,
        "Nudge both ways, and not only upwards.": ((x + h) ** 3 - x**3) / h,
        "Use the `h` that you are given.": 3 * x * x,
    }
    got = gradcheck.slope(lambda x: x**3, x, h)
    expect("the measured slope of x ** 3", got, wanted, "", 1e-8, mistakes)


@given(shapes, st.sampled_from(["float64", "int64"]), st.booleans(), steps)
def check_numerical_gradient(shape, dtype, transposed, h):
    x = counting(shape, dtype).T if transposed else counting(shape, dtype)
    before = x.copy()
    got = gradcheck.numerical_gradient(cubes, x, h)
    assert (x == before).all(), "x was changed: nudge a copy of it"
    advice = "Nudge one element at a time, with all the others as they were."
    mistakes = {"Use the `h` that you are given.": cubes_gradient(x)}
    if dtype == "int64":
        advice = "x holds integers, so a nudge or a slope stored in an array like it is rounded."
        mistakes = {}
    expect("the gradient", got, cubes_gradient(x) + h * h, advice, 1e-8, mistakes)


@given(shapes, st.integers(0, 26))
def check_check_gradient(shape, where):
    def accepts(claimed, f=cubes, **options):
        try:
            gradcheck.check_gradient(f, x, claimed, **options)
        except AssertionError:
            return False
        return True

    def with_one_times(factor):
        claimed = right.copy()
        claimed.flat[where % x.size] *= factor
        return claimed

    x = counting(shape)
    right = cubes_gradient(x)
    assert accepts(right), "the right gradient was refused"
    for factor in (1.01, 0.99):
        assert not accepts(with_one_times(factor)), (
            f"A gradient with one element {factor} times what it should be was accepted."
            "\nRaise AssertionError if ANY element is too large or too small."
        )
    assert accepts(with_one_times(1 + 5e-5)), "the tolerance should grow with the measured slope"
    assert accepts(np.full(shape, 1e-6), lambda x: 0.0), "a slope of 0 needs some tolerance too"
    assert accepts(with_one_times(1.01), tolerance=0.1), "use the tolerance that you are given"
    assert accepts(right + 0.25, h=0.5), "pass `h` on to numerical_gradient"
    assert not accepts(with_one_times(np.nan)), (
        "A NaN was accepted. Every comparison with a NaN is False, so ask whether all elements"
        "\nare close, and not whether any is far."
    )
    assert not accepts(right[None]), "a gradient of the wrong shape was accepted: NumPy broadcasts"
