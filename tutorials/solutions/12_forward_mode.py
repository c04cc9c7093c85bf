"""Solutions for chapter 12."""

from itertools import count

import numpy as np

import minigrad as mg
from minigrad.autograd import grad


def softmax_tangent(x, v):
    y = np.exp(x - x.max(1, keepdims=True))
    y /= y.sum(1, keepdims=True)
    return y * (v - (y * v).sum(1, keepdims=True))


def jvp_by_reverse(f, x, v):
    y = f(x)
    u = mg.zeros_like(y).requires_grad_()  # any value will do, since J^T u is linear in u
    (JTu,) = grad(y, x, u, create_graph=True)
    return grad(JTu, u, v)[0]


tags = count(1)


class Dual:
    def __init__(self, value, tangent, tag):
        self.value, self.tangent, self.tag = value, tangent, tag

    def __add__(self, other):
        tag = max(self.tag, tag_of(other))
        (a, da), (b, db) = parts(self, tag), parts(other, tag)
        return Dual(a + b, da + db, tag)

    def __mul__(self, other):
        tag = max(self.tag, tag_of(other))
        (a, da), (b, db) = parts(self, tag), parts(other, tag)
        return Dual(a * b, da * b + a * db, tag)

    __radd__, __rmul__ = __add__, __mul__


def tag_of(x):
    return x.tag if isinstance(x, Dual) else 0


def parts(x, tag):
    """The value and the tangent of `x`, as the call with that tag sees them."""
    return (x.value, x.tangent) if tag_of(x) == tag else (x, 0)


def derivative(f, x):
    tag = next(tags)
    return parts(f(Dual(x, 1, tag)), tag)[1]
