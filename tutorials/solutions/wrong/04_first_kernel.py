"""Subtly wrong answers for chapter 4, which the checks must fail."""

import minigrad as mg


def smooth_kernel():
    # The guard is off by one, so work-item n writes just past the end.
    return mg.Kernel("""
    kernel void smooth(global const float *x, global float *out, int n) {
        int i = get_global_id(0);
        if (i > n) return;
        float left = i > 0 ? x[i - 1] : 0;
        float right = i < n - 1 ? x[i + 1] : 0;
        out[i] = (left + 2 * x[i] + right) / 4;
    }
    """)


def pairs_backward_kernel():
    # An element in the middle is used twice, and its second use overwrites the first.
    return mg.Kernel("""
    kernel void pairs_backward(global const float *g, global const float *x,
                               global float *dx, int n) {
        int i = get_global_id(0);
        if (i >= n) return;
        float sum = 0;
        if (i > 0) sum = g[i - 1] * x[i - 1];
        if (i < n - 1) sum = g[i] * x[i + 1];
        dx[i] = sum;
    }
    """)
