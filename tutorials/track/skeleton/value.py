"""Stage 1. Numbers that remember how they were made, and the walk back over that record."""

import math


class Value:
    """A number. `inputs` holds a pair (Value, local slope) for each operand that made it."""

    def __init__(self, data, inputs=()):
        self.data = data
        self.inputs = inputs
        self.grad = 0.0

    def __repr__(self):
        return f"Value({self.data}, grad={self.grad})"

    def __add__(self, other):
        other = as_value(other)
        return Value(self.data + other.data, [(self, 1.0), (other, 1.0)])

    def __mul__(self, other):
        """self * other, where `other` is a Value or a plain number."""
        raise NotImplementedError

    def __pow__(self, n):
        """self ** n, where `n` is a plain number."""
        raise NotImplementedError

    def tanh(self):
        """The hyperbolic tangent, which squeezes any number to between -1 and 1."""
        raise NotImplementedError

    def __sub__(self, other):
        """self - other."""
        raise NotImplementedError

    def __rsub__(self, other):
        """other - self, which Python calls when `other` is a plain number."""
        raise NotImplementedError

    def __truediv__(self, other):
        """self / other."""
        raise NotImplementedError

    def __rtruediv__(self, other):
        """other / self, which Python calls when `other` is a plain number."""
        raise NotImplementedError

    def __neg__(self):
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        """To the `grad` of each Value in the graph, add the slope of `self` with respect to it."""
        raise NotImplementedError


def as_value(x):
    return x if isinstance(x, Value) else Value(x)


def count_uses(root):
    """A dict from each node of the graph to the number of times it is an input. The root has 0."""
    raise NotImplementedError


def order(root):
    """A list of the graph's nodes, each once, and each after all the nodes that use it."""
    raise NotImplementedError
