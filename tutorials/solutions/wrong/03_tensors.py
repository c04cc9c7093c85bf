"""Subtly wrong answers for chapter 3, which the checks must fail."""


def broadcast_strides(shape, strides, target):
    # Repeats along the new dimensions, but forgets that those of size 1 are repeated too.
    return (0,) * (len(target) - len(shape)) + tuple(strides)


def unbroadcast(g, shape):
    while g.ndim > len(shape):
        g = g.sum(0)
    for dim, size in enumerate(shape):
        if size == 1:
            g = g.mean(dim, keepdim=True)  # the copies' gradients add; they are not averaged
    return g
