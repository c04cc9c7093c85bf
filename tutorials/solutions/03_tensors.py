"""Solutions for chapter 3."""


def broadcast_strides(shape, strides, target):
    new = len(target) - len(shape)
    return (0,) * new + tuple(0 if size == 1 else stride for size, stride in zip(shape, strides))


def unbroadcast(g, shape):
    while g.ndim > len(shape):
        g = g.sum(0)
    for dim, size in enumerate(shape):
        if size == 1:
            g = g.sum(dim, keepdim=True)
    return g
