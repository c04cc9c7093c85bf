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
        other = as_value(other)
        return Value(self.data * other.data, [(self, other.data), (other, self.data)])

    def __pow__(self, n):
        """self ** n, where `n` is a plain number."""
        return Value(self.data**n, [(self, n * self.data ** (n - 1) if n else 0.0)])

    def tanh(self):
        """The hyperbolic tangent, which squeezes any number to between -1 and 1."""
        out = math.tanh(self.data)
        return Value(out, [(self, 1 - out * out)])

    def __sub__(self, other):
        """self - other."""
        return self + other * -1

    def __rsub__(self, other):
        """other - self, which Python calls when `other` is a plain number."""
        return self * -1 + other

    def __truediv__(self, other):
        """self / other."""
        return self * other**-1

    def __rtruediv__(self, other):
        """other / self, which Python calls when `other` is a plain number."""
        return self**-1 * other

    def __neg__(self):
        return self * -1

    __radd__, __rmul__ = __add__, __mul__

    def backward(self):
        """To the `grad` of each Value in the graph, add the slope of `self` with respect to it."""
        grads = {self: 1.0}
        for value in order(self):
            value.grad += grads[value]
            for source, slope in value.inputs:
                grads[source] = grads.get(source, 0.0) + grads[value] * slope


def as_value(x):
    return x if isinstance(x, Value) else Value(x)


def count_uses(root):
    """A dict from each node of the graph to the number of times it is an input. The root has 0."""
    uses, unvisited = {root: 0}, [root]
    while unvisited:
        for source, _ in unvisited.pop().inputs:
            if source not in uses:
                uses[source] = 0
                unvisited.append(source)
            uses[source] += 1
    return uses


def order(root):
    """A list of the graph's nodes, each once, and each after all the nodes that use it."""
    waiting, ready, done = count_uses(root), [root], []
    while ready:
        node = ready.pop()
        done.append(node)
        for source, _ in node.inputs:
            waiting[source] -= 1
            if waiting[source] == 0:
                ready.append(source)
    return done
