"""A small neural network of Values, as in micrograd. `Value` itself is in core/value.py."""

import random
from collections.abc import Sequence
from typing import Any

from .core import Value

__all__ = ["MLP", "Layer", "Module", "Neuron", "Value"]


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
