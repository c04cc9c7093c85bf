"""Exercises for chapter 1. Grade them with `python tutorials/grade.py 1`."""


def divide(a, b):
    """Return three floats: a / b, its local slope by a, and its local slope by b.

    `a` and `b` are floats, and `b` is not zero. For multiplying, the answer would be (a * b, b, a).
    """
    raise NotImplementedError


def backpropagate(tape):
    """Return a list with the gradient of the last number on the tape by every number on it.

    A tape lists numbers in the order in which they were made. Entry k holds pairs (i, slope):
    number k was made from the earlier number i, with that local slope. A leaf's list is empty.
    With x = 3 and y = 4, the tape of x * y + x is

        [[], [], [(0, 4.0), (1, 3.0)], [(2, 1.0), (0, 1.0)]]

    and the answer is [5.0, 3.0, 1.0, 1.0]. One loop over the tape is enough. Which way does it go?
    """
    raise NotImplementedError
