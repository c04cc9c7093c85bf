"""Subtly wrong answers for chapter 12. The checks must fail each of them."""

from itertools import count

import numpy as np

from minigrad.autograd import grad


def softmax_tangent(x, v):
    y = np.exp(x - x.max(1, keepdims=True))
    y /= y.sum(1, keepdims=True)
    # Wrong: this is the Jacobian's diagonal alone, as if softmax were elementwise.
    return y * (1 - y) * v


def jvp_by_reverse(f, x, v):
    # Wrong: this is J^T v. It is J v only when J is symmetric, as for an elementwise function.
    return grad(f(x), x, v)[0]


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
    y = f(Dual(x, 1, tag))
    # Wrong: if f ignores its argument, then this may be the tangent of an outer call.
    return y.tangent if isinstance(y, Dual) else 0
