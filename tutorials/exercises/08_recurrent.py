"""Exercises for chapter 8. Grade them with `python tutorials/grade.py 8`."""

import minigrad as mg  # noqa: F401
from minigrad.utils.checkpoint import checkpoint  # noqa: F401


def lstm_gates(products, c):
    """Return `(new_h, new_c)`, the elementwise part of an LSTM cell, in at most two launches.

    `c` is (batch, hidden). `products` is (batch, 4 * hidden), and holds i, f, g and o side by side:

        new_c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        new_h = sigmoid(o) * tanh(new_c)

    Both results must be differentiable. A function under `mg.fuse` returns one tensor, and cannot
    cut one up; but views cost no launch.
    """
    raise NotImplementedError


def sequence_loss(cell, xs, targets, h):
    """Return the same as this, but so that forward and backward need only square-root memory.

        loss = 0
        for x, target in zip(xs, targets):
            h = cell(x, h)
            loss = loss + ((h - target) ** 2).sum()
        return loss

    `xs` and `targets` are tensors whose first dimension is the length T, which is at least 1. The
    gradients must be the same too, for the cell's parameters and for `h`. The peak may be
    12 * sqrt(T) + 20 states, and `cell` may be called 2 * T times in all.

    A checkpointed function may return a tuple. What has to go inside it, besides the cell?
    """
    raise NotImplementedError
