"""Ways to state what an answer must be, and to name the likely mistake when it is not."""

from contextlib import contextmanager

import numpy as np


def same(got, wanted, tolerance=0.0):
    """Whether two numbers or arrays have one shape and agree. A NaN agrees with a NaN."""
    try:
        got, wanted = np.asarray(got, float), np.asarray(wanted, float)
    except (TypeError, ValueError):
        return False
    return got.shape == wanted.shape and np.allclose(got, wanted, tolerance, tolerance, True)


def expect(what, got, wanted, advice="", tolerance=0.0, mistakes=None):
    """Fail unless `got` is `wanted`. `mistakes` maps advice to what its mistake would give."""
    if got is not None and same(got, wanted, tolerance):
        return
    if got is None:
        advice = "Is a `return` missing?"
    else:
        known = (text for text, wrong in (mistakes or {}).items() if same(got, wrong, tolerance))
        advice = next(known, advice)
    raise AssertionError(f"{what} should be {shown(wanted)}, but is {shown(got)}\n{advice}")


def shown(x):
    if not isinstance(x, np.ndarray):
        return repr(x)
    text = np.array2string(x, precision=5, threshold=40, suppress_small=True)
    return f"\n{text}\n" if "\n" in text else text


def expect_tuple(what, got, wanted, advice="", mistakes=None):
    expect(what, got, wanted, advice, mistakes=mistakes)
    is_right = isinstance(got, tuple) and all(isinstance(n, int) for n in got)
    assert is_right, f"{what} should be a tuple of Python ints, but is {got!r}"


@contextmanager
def refused(what, kind=ValueError):
    try:
        yield
    except NotImplementedError:
        raise
    except kind:
        return
    raise AssertionError(f"{what} should raise {kind.__name__}, but did not")
