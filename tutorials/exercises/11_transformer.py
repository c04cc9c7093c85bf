"""Exercises for chapter 11. Grade them with `python tutorials/grade.py 11`."""

import math  # noqa: F401

import minigrad as mg  # noqa: F401


def windowed_attention(q, k, v, window):
    """The chapter's attention, in which a position sees only the last `window` positions.

    They include itself: with a window of 3, position 7 sees 5, 6 and 7. `q` and `k` have the shape
    (..., time, d), and `v` and the result (..., time, e). Divide the scores by sqrt(d). Use tensor
    operations, so that q, k and v get their gradients.
    """
    raise NotImplementedError


def nucleus(probabilities, p):
    """Keep the fewest characters whose probabilities add up to `p` or more, for 0 < p < 1.

    `probabilities` is a 1-d tensor, with no two entries equal. Return a new one in the same order,
    with the other characters at 0 and the kept ones scaled to add up to 1. With p = 0.7,
    [0.2, 0.5, 0.3] becomes [0, 0.625, 0.375]. No gradient is needed, so `tolist()` is allowed.
    """
    raise NotImplementedError
