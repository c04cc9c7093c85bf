"""Exercises for chapter 4. Grade them with `python tutorials/grade.py 4`."""

import minigrad as mg  # noqa: F401


def smooth_kernel():
    """Return an `mg.Kernel` that blurs n numbers: out[i] = (x[i - 1] + 2 x[i] + x[i + 1]) / 4.

    A neighbour that does not exist counts as zero. More than n work-items may be launched.
    Begin the source with

        kernel void smooth(global const float *x, global float *out, int n) {

    Hint: Python's `a if condition else b` is `condition ? a : b` in C.
    """
    raise NotImplementedError


def pairs_backward_kernel():
    """Return an `mg.Kernel` for the backward rule of out[k] = x[k] * x[k + 1].

    `x` has n elements, with n at least 2, so `out` and its gradient `g` have n - 1. Write the n
    gradients of `x` to `dx`, which starts out holding rubbish. More than n work-items may be
    launched. Begin the source with

        kernel void pairs_backward(global const float *g, global const float *x,
                                   global float *dx, int n) {

    Hint: if work-item k added to both dx[k] and dx[k + 1], neighbours would race. Ask instead
    which outputs x[i] went into, and let work-item i collect from them.
    """
    raise NotImplementedError
