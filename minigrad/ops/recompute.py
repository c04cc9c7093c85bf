"""Not keeping what is cheaper to compute again.

A linear layer saves its input for its weight's gradient. Often that input is the result of an
activation or a normalisation, which has saved its own input anyway. Then the layer saves that
instead, and backward runs the cheap operation once more.
"""

from collections.abc import Collection, Sequence
from typing import Any

from ..core import Op, Operation, Tensor, matmul, mode

CHEAP = {"gelu", "gelu_tanh", "silu", "layer_norm", "rms_norm"}
WORTHWHILE = 1 << 14  # elements. For fewer, the Python would cost more than the memory is worth


def _maker(x: Tensor, among: Collection[str]) -> Operation | None:
    """The node of the operation whose result `x` still is, if it is one of these."""
    node, array = None if mode.interceptor else x._node, x._array  # it would lose its tangent
    if type(node) is not Operation or node.name not in among or array.size < WORTHWHILE:
        return None
    # The last write before a node's birth is that of its result.
    is_as_made = array.storage.version == node.born - 1 and array.is_dense
    return node if is_as_made and node.saved and array.shape == node.shape else None


def release_relu(x: Tensor) -> None:
    """For a layer that keeps nothing of `x`. A ReLU that made it needs only to know its zeros."""
    if node := _maker(x, ["relu"]):
        node.save("out", x.bool()._array)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weight.T + bias, in one kernel."""
    result = matmul.linear(input, weight, bias)
    node, maker, name = result._node, _maker(input, CHEAP), "x"
    if maker and type(node) is Operation and name in node.saved:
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
        first = self.inputs[0]
        values = [node.saved[f"{self.maker.name}'s {name}"] for name in self.maker.inputs]
        node.save(first, self.maker.forward(*values, **self.settings))
        try:
            others = self.op.backward(node, g, [False, *needed[1:]])[1:]
        finally:
            del node.saved[first]  # before its own gradient is made, which can then take its place
        return [self.op.backward(node, g, [needed[0], False, False])[0], *others]
