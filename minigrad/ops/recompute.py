"""Not keeping what is cheaper to compute again.

A linear layer saves its input for its weight's gradient. Often that input is the result of an
activation or a normalisation, which has saved its own input anyway. Then the layer saves that
instead, and backward runs the cheap operation once more.
"""

from collections.abc import Sequence
from typing import Any

from ..core import Op, Operation, Tensor, matmul

CHEAP = {"gelu", "gelu_tanh", "silu", "layer_norm"}
WORTHWHILE = 1 << 14  # elements. For fewer, the Python would cost more than the memory is worth


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias, in one kernel."""
    result = matmul.linear(input, weight, bias)
    node, maker = result._node, input._node
    if type(maker) is not Operation or maker.name not in CHEAP or type(node) is not Operation:
        return result
    array, name = input._array, node.op.inputs[0]
    # If the last write before the maker's birth was to this storage, then it is the maker's result.
    is_as_made = (
        array.storage.version == maker.born - 1 and array.is_dense and array.shape == maker.shape
    )
    if is_as_made and array.size >= WORTHWHILE and name in node.saved and maker.saved:
        del node.saved[name]
        for key, value in maker.saved.items():
            node.saved[f"{maker.name}'s {key}"] = value
            node.versions[f"{maker.name}'s {key}"] = maker.versions.get(key, 0)
        node.op = _Recomputing(node.op, maker)
    return result


class _Recomputing(Op):
    def __init__(self, op: Op, maker: Operation) -> None:
        super().__init__(op.name, register=False)
        self.op, self.inputs, self.maker, self.settings = op, op.inputs, maker.op, maker.settings

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Tensor | None]:
        values = [node.saved[f"{self.maker.name}'s {name}"] for name in self.maker.inputs]
        node.save(self.inputs[0], self.maker.forward(*values, **self.settings))
        try:
            return self.op.backward(node, g, needed)
        finally:
            del node.saved[self.inputs[0]]
