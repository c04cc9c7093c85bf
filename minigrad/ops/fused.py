"""A fused operation is a composite of simpler ones, plus kernels that do the same job faster.

The composite is the specification. It is what the tests compare the kernels with, what the NumPy
device runs, and the way to second derivatives: under create_graph it is run again and
differentiated, so no fused kernel needs a derivative of its own derivative.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .. import graph
from ..mode import mode
from ..variable import Variable
from .op import Op, Operation, Pieces

if TYPE_CHECKING:
    from ..tensor import Tensor


class Fused(Op):
    """Subclasses define three methods, which also receive the call's settings:

    composite(*tensors)                       the meaning, in other operations
    forward(*arrays)                          the result, followed by the `workspace` arrays if any
    gradients(g, needed, *arrays, workspace)  an array or None for each input
    """

    composite: Any
    forward: Any
    gradients: Any

    def __call__(self, *operands: Any, **settings: Any) -> Any:
        arrays = [x._array for x in operands if isinstance(x, Variable)]
        has_kernels = all(x.size and x.device.type == "opencl" for x in arrays)
        return (super().__call__ if has_kernels else self.composite)(*operands, **settings)

    def keeps(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return self.inputs

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Any]:
        if mode.grad_enabled:
            return self.differentiable_gradients(node, g, needed)
        like = next(iter(g.values())) if type(g) is Pieces else g
        upstream = {i: piece._array for i, piece in g.items()} if type(g) is Pieces else g._array
        grads = self.gradients(upstream, needed, *node.saved.values(), **node.settings)
        return [grad and like._wrap(grad) for grad in grads]

    def differentiable_gradients(self, node: Operation, g: Any, needed: list[bool]) -> Any:
        seeds: dict[int, Tensor] = g if type(g) is Pieces else {0: g}
        inputs = [node.recall(name, next(iter(seeds.values()))) for name in self.inputs]
        # Each input goes through a fresh view. If one input was computed from another, the other
        # would else be given that path's gradient here, and again when the main pass gets there.
        inputs = [x.view(x.shape) if wanted else x for x, wanted in zip(inputs, needed)]
        results = self.composite(*inputs, **node.settings)
        outputs = [results[i] for i in seeds] if type(results) is tuple else [results]
        nodes: list[Any] = [x._node if wanted else None for x, wanted in zip(inputs, needed)]
        wanted = [each for each in nodes if each is not None]
        found = graph.backward(self.name, outputs, list(seeds.values()), wanted, True, True)
        return [found.get(each) for each in nodes]
