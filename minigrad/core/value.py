"""Value: one number that remembers how it was made.

Each operation computes its result and, beside it, its partial derivative (its slope) with respect
to each input. Backward multiplies slopes along the paths and adds across them. A Value keeps its
graph and its interior gradients afterwards, so that they can be drawn.
"""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from .context import tell
from .engine import BackwardPass, Node, tick


class Value(Node):
    """A scalar with a gradient: `data`, `grad` and `label` can all be read and written."""

    __slots__ = ("__weakref__", "_op", "_slopes", "data", "grad", "label")
    __array_priority__ = 1000  # so that `np.float64(2) * value` comes to __rmul__
    edges: tuple[Value, ...]

    def __init__(self, data: float, *, label: str = "") -> None:
        if not isinstance(data, (float, Real)):
            raise TypeError(f"Value: expected a real number, got {type(data).__name__} {data!r}")
        self.data = float(data)
        self.grad = 0.0
        self.label = label
        self.born = tick()
        self.edges = ()
        self._op = ""
        self._slopes: Any = ()

    def __add__(self, other: Any) -> Value:
        other = _as_value(other, "+")
        out = self.data + other.data
        return _result(out, "+", (self, other), slopes=(1.0, 1.0))

    def __sub__(self, other: Any) -> Value:
        other = _as_value(other, "-")
        out = self.data - other.data
        return _result(out, "-", (self, other), slopes=(1.0, -1.0))

    def __mul__(self, other: Any) -> Value:
        other = _as_value(other, "*")
        out = self.data * other.data
        return _result(out, "*", (self, other), slopes=(other.data, self.data))

    def __truediv__(self, other: Any) -> Value:
        other = _as_value(other, "/")
        if other.data == 0:
            raise ZeroDivisionError(f"/: cannot divide {self.data} by zero")
        out = self.data / other.data
        return _result(out, "/", (self, other), slopes=(1 / other.data, -out / other.data))

    def __pow__(self, other: Any) -> Value:
        x = self.data
        n = _as_value(other, "**").data
        try:
            out = math.pow(x, n)
        except (ValueError, OverflowError) as error:
            raise type(error)(f"**: {x} ** {n} is not a finite real number") from None
        by_base = _slope_of_power(x, n)
        if not isinstance(other, Value):
            return _result(out, f"**{other}", (self,), slopes=(by_base,))
        by_exponent = math.nan  # a negative number has real powers only at whole exponents
        if x >= 0:
            by_exponent = out * math.log(x or 1)  # 0^n is flat
        return _result(out, "**", (self, other), slopes=(by_base, by_exponent))

    def __neg__(self) -> Value:
        return _result(-self.data, "neg", (self,), slopes=(-1.0,))

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: float) -> Value:
        return _as_value(other, "-") - self

    def __rtruediv__(self, other: float) -> Value:
        return _as_value(other, "/") / self

    def __rpow__(self, other: float) -> Value:
        return _as_value(other, "**") ** self

    def relu(self) -> Value:
        """The number if it is positive, else 0."""
        if self.data <= 0:
            return _result(0.0, "ReLU", (self,), slopes=(0.0,))
        return _result(self.data, "ReLU", (self,), slopes=(1.0,))

    def tanh(self) -> Value:
        """The hyperbolic tangent."""
        out = math.tanh(self.data)
        return _result(out, "tanh", (self,), slopes=(1 - out * out,))

    def exp(self) -> Value:
        """e to the power of this number."""
        try:
            out = math.exp(self.data)
        except OverflowError:
            raise OverflowError(f"exp: e ** {self.data} is too large for a float") from None
        return _result(out, "exp", (self,), slopes=(out,))

    def log(self) -> Value:
        """The natural logarithm."""
        if self.data <= 0:
            raise ValueError(f"log: expected a positive number, got {self.data}")
        out = math.log(self.data)
        return _result(out, "log", (self,), slopes=(1 / self.data,))

    def backward(self) -> None:
        """Add d(self)/d(leaf) to each leaf's `grad`. Interior values show this pass's gradient."""
        BackwardPass([self]).run([1.0])

    # The two methods through which the engine sees a Value.

    def receive(self, grad: float, backward: BackwardPass) -> float:
        if self.edges:
            self.grad = grad
        else:
            self.grad += grad
        return grad

    def vjp(self, grad: float, backward: BackwardPass) -> list[float]:
        return [grad * slope for slope in self._slopes]

    @property
    def _prev(self) -> set[Value]:  # micrograd's name for the inputs
        return set(self.edges)

    def __setstate__(self, state: Any) -> None:
        for name, value in state[1].items():
            setattr(self, name, value)
        self.born = tick()  # a copy is a node of its own

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={self.grad})"


def _result(data: float, op: str, inputs: tuple[Value, ...], slopes: tuple[float, ...]) -> Value:
    out = Value(data)
    out._op = op
    out.edges = inputs
    out._slopes = slopes
    tell("computed", out)  # to the inspector, if it is watching
    return out


def _as_value(x: Any, op: str) -> Value:
    if isinstance(x, Value):
        return x
    if not isinstance(x, Real):
        raise TypeError(f"{op}: cannot combine a Value with {type(x).__name__} {x!r}")
    return Value(x)  # type: ignore[arg-type]


def _slope_of_power(x: float, n: float) -> float:
    """n x^(n-1). At zero, x^0 is flat and a root is vertical."""
    if n == 0:
        return 0.0
    try:
        return n * math.pow(x, n - 1)
    except (ValueError, OverflowError):
        sign = math.copysign(1, x or 1)
        return n * math.pow(sign, n - 1) * math.inf
