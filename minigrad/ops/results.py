"""Operations with several results. Each result has a node of its own, which leads to the call's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..core import Array, Operation, Tensor, from_array
from ..core.graph import TensorNode


class Output(TensorNode):
    """One of the several results of an operation."""

    def __init__(self, operation: Operation, index: int, result: Array) -> None:
        super().__init__(operation.name, (operation,), result)
        self.operation = operation
        self.index = index

    def vjp(self, grad: Tensor, backward: Any) -> list[Pieces]:
        return [Pieces({self.index: grad})]


class Pieces(dict[int, Tensor]):
    """The gradients of an operation's several results. Adding only collects them, so T pieces
    cost O(T). Padding each with zeros to full size and adding those would cost O(T^2)."""

    def __add__(self, other: Pieces) -> Pieces:
        for index, grad in other.items():
            self[index] = self[index] + grad if index in self else grad
        return self

    def clone(self) -> Pieces:
        return Pieces({index: grad.clone() for index, grad in self.items()})


def as_tensors(results: Sequence[Array], node: Operation | None) -> tuple[Tensor, ...]:
    tensors = []
    for i, result in enumerate(results):
        history = None
        if node and result.dtype.is_floating_point:
            history = Output(node, i, result)
        tensors.append(from_array(result, history))
    return tuple(tensors)
