"""Ways to state what an answer must be, and to name the likely mistake when it is not."""

from contextlib import contextmanager
from inspect import signature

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
    wanted, got = shown(wanted), shown(got)
    if "\n" in wanted + got:
        raise AssertionError(f"{what} should be\n{wanted}\nbut is\n{got}\n{advice}")
    raise AssertionError(f"{what} should be {wanted}, but is {got}\n{advice}")


def shown(x):
    if isinstance(x, np.ndarray | np.generic):
        return np.array2string(np.asarray(x), precision=5, threshold=40, suppress_small=True)
    return repr(x)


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


def and_then(*cases):
    """Try these cases after Hypothesis's own. Its @example would go first, and is never shrunk."""

    def decorate(test):
        def check():
            test()
            plain = test.hypothesis.inner_test
            for case in cases:
                try:
                    plain(*case)
                except Exception as error:
                    error.__notes__ = [
                        f"Failing test case: {signature(plain).bind(*case).arguments}"
                    ]
                    raise

        return check

    return decorate
