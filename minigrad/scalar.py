"""Value: one number that remembers how it was made. And a small neural network built from it.

Each operation computes its result and, beside it, its slope with respect to each input. Backward
multiplies slopes along the paths and adds across them. A Value keeps its graph and its interior
gradients afterwards, so that they can be drawn.
"""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from numbers import Real
from typing import Any

from .core.engine import Node, Walk, tick

__all__ = ["MLP", "Layer", "Module", "Neuron", "Value"]


class Value(Node):
    """A scalar with a gradient: `data`, `grad` and `label` can all be read and written."""

    __slots__ = ("__weakref__", "_op", "_slopes", "data", "grad", "label")
    __array_priority__ = 1000  # so that `np.float64(2) * value` comes to __rmul__
    edges: tuple[Value, ...]
    _slopes: tuple[float, ...]

    def __init__(self, data: float, *, label: str = "") -> None:
        if type(data) is not float and not isinstance(data, (int, Real)):
            raise TypeError(f"Value: expected a real number, got {type(data).__name__} {data!r}")
        self.data, self.grad, self.label = float(data), 0.0, label
        self.born, self.edges, self._slopes, self._op = tick(), (), (), ""

    def __add__(self, other: Value | float) -> Value:
        other = _lift(other, "+")
        return _result(self.data + other.data, "+", (self, other), (1.0, 1.0))

    def __sub__(self, other: Value | float) -> Value:
        other = _lift(other, "-")
        return _result(self.data - other.data, "-", (self, other), (1.0, -1.0))

    def __mul__(self, other: Value | float) -> Value:
        other = _lift(other, "*")
        return _result(self.data * other.data, "*", (self, other), (other.data, self.data))

    def __truediv__(self, other: Value | float) -> Value:
        other = _lift(other, "/")
        if other.data == 0:
            raise ZeroDivisionError(f"/: cannot divide {self.data} by zero")
        out = self.data / other.data
        return _result(out, "/", (self, other), (1 / other.data, -out / other.data))

    def __pow__(self, other: Value | float) -> Value:
        x, n = self.data, _lift(other, "**").data
        try:
            out = math.pow(x, n)
        except (ValueError, OverflowError) as error:
            raise type(error)(f"**: {x} ** {n} is not a finite real number") from None
        by_base = _slope_of_power(x, n)
        if not isinstance(other, Value):
            return _result(out, f"**{other}", (self,), (by_base,))
        by_exponent = out * math.log(x) if x > 0 else 0.0 if x == 0 else math.nan
        return _result(out, "**", (self, other), (by_base, by_exponent))

    def __neg__(self) -> Value:
        return _result(-self.data, "neg", (self,), (-1.0,))

    def __rsub__(self, other: float) -> Value:
        return _lift(other, "-") - self

    def __rtruediv__(self, other: float) -> Value:
        return _lift(other, "/") / self

    def __rpow__(self, other: float) -> Value:
        return _lift(other, "**") ** self

    __radd__, __rmul__ = __add__, __mul__

    def relu(self) -> Value:
        """The number if it is positive, else 0."""
        off = self.data <= 0
        return _result(0.0 if off else self.data, "ReLU", (self,), (0.0 if off else 1.0,))

    def tanh(self) -> Value:
        """The hyperbolic tangent."""
        out = math.tanh(self.data)
        return _result(out, "tanh", (self,), (1 - out * out,))

    def exp(self) -> Value:
        """e to the power of this number."""
        try:
            out = math.exp(self.data)
        except OverflowError:
            raise OverflowError(f"exp: e ** {self.data} is too large for a float") from None
        return _result(out, "exp", (self,), (out,))

    def log(self) -> Value:
        """The natural logarithm."""
        if self.data <= 0:
            raise ValueError(f"log: expected a positive number, got {self.data}")
        return _result(math.log(self.data), "log", (self,), (1 / self.data,))

    def backward(self) -> None:
        """Add d(self)/d(leaf) to each leaf's `grad`. Interior values show this pass's gradient."""
        Walk([self]).run([1.0])

    def receive(self, grad: float, walk: Walk) -> float:
        self.grad = grad if self.edges else self.grad + grad
        return grad

    def chain(self, grad: float, walk: Walk) -> list[float]:
        return [grad * slope for slope in self._slopes]

    @property
    def _prev(self) -> set[Value]:
        return set(self.edges)

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        for name, value in state[1].items():
            setattr(self, name, value)
        self.born = tick()  # a copy is a node of its own

    def __repr__(self) -> str:
        return f"Value(data={self.data}, grad={self.grad})"


def _result(data: float, op: str, inputs: tuple[Value, ...], slopes: tuple[float, ...]) -> Value:
    out = Value.__new__(Value)
    out.data, out.grad, out.label = data, 0.0, ""
    out.born, out.edges, out._slopes, out._op = tick(), inputs, slopes, op
    return out


def _lift(x: Any, op: str) -> Value:
    if isinstance(x, Value):
        return x
    if not isinstance(x, (float, int, Real)):
        raise TypeError(f"{op}: cannot combine a Value with {type(x).__name__} {x!r}")
    return _result(float(x), "", (), ())


def _slope_of_power(x: float, n: float) -> float:
    """n x^(n-1). At zero, x^0 is flat and a root is vertical."""
    try:
        return n * math.pow(x, n - 1) if n else 0.0
    except (ValueError, OverflowError):
        return math.copysign(math.inf, n * math.pow(math.copysign(1, x or 1), n - 1))


class Module:
    """Something with parameters."""

    def parameters(self) -> list[Value]:
        """Every weight and bias."""
        return []

    def zero_grad(self) -> None:
        """Set every parameter's `grad` to 0."""
        for p in self.parameters():
            p.grad = 0.0


class Neuron(Module):
    """relu(w . x + b), or w . x + b if `nonlin` is false."""

    def __init__(self, nin: int, nonlin: bool = True) -> None:
        self.w = [Value(random.uniform(-1, 1)) for _ in range(nin)]
        self.b = Value(0)
        self.nonlin = nonlin

    def __call__(self, x: Sequence[Value | float]) -> Value:
        if len(x) != len(self.w):
            raise ValueError(f"Neuron: expected {len(self.w)} inputs, got {len(x)}")
        total = sum((weight * entry for weight, entry in zip(self.w, x)), self.b)
        return total.relu() if self.nonlin else total

    def parameters(self) -> list[Value]:
        """The weights, and then the bias."""
        return [*self.w, self.b]

    def __repr__(self) -> str:
        return f"Neuron({len(self.w)}, nonlin={self.nonlin})"


class Layer(Module):
    """Neurons side by side. A layer of one returns its Value, not a list."""

    def __init__(self, nin: int, nout: int, nonlin: bool = True) -> None:
        self.neurons = [Neuron(nin, nonlin) for _ in range(nout)]

    def __call__(self, x: Sequence[Value | float] | Value) -> Any:
        inputs = [x] if isinstance(x, Value) else x
        outputs = [neuron(inputs) for neuron in self.neurons]
        return outputs if len(outputs) != 1 else outputs[0]

    def parameters(self) -> list[Value]:
        """Those of each neuron."""
        return [p for neuron in self.neurons for p in neuron.parameters()]

    def __repr__(self) -> str:
        return f"Layer({self.neurons})"


class MLP(Module):
    """Layers of the sizes in `nouts`, one after another, with ReLU on all but the last."""

    def __init__(self, nin: int, nouts: Sequence[int]) -> None:
        shapes = enumerate(zip([nin, *nouts], nouts), start=1)
        self.layers = [Layer(m, n, nonlin=depth < len(nouts)) for depth, (m, n) in shapes]

    def __call__(self, x: Sequence[Value | float]) -> Any:
        for layer in self.layers:
            x = layer(x)
        return x

    def parameters(self) -> list[Value]:
        """Those of each layer."""
        return [p for layer in self.layers for p in layer.parameters()]

    def __repr__(self) -> str:
        return f"MLP({self.layers})"
