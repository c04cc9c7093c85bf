"""Solutions for chapter 8."""

import math

import minigrad as mg
from minigrad.utils.checkpoint import checkpoint


@mg.fuse
def remember(i, f, g, c):
    return f.sigmoid() * c + i.sigmoid() * g.tanh()


@mg.fuse
def reveal(o, c):
    return o.sigmoid() * c.tanh()


def lstm_gates(products, c):
    i, f, g, o = products.chunk(4, 1)
    new_c = remember(i, f, g, c)
    return reveal(o, new_c), new_c


def sequence_loss(cell, xs, targets, h):
    def segment(xs, targets, h, loss):  # the loss goes inside, since it too saves a state a step
        for x, target in zip(xs, targets):
            h = cell(x, h)
            loss = loss + ((h - target) ** 2).sum()
        return h, loss

    loss, k = 0, math.ceil(math.sqrt(len(xs) / 6))
    for start in range(0, len(xs), k):
        h, loss = checkpoint(segment, xs[start : start + k], targets[start : start + k], h, loss)
    return loss
