"""A fused operation is a composite of simpler ones, for which a device may offer a fast path.

The composite is the specification. It is what the tests compare the kernels with, what runs when
the device declines, and the way to second derivatives: under create_graph it is run again and
differentiated, so no fused kernel needs a derivative of its own derivative.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..core import Array, FastPath, Tensor, from_array, graph, mode
from ..core.op import Edges, Op, Operation, Pieces, Result
from .shortcuts import so_far


class Fused(Op):
    """A subclass names its `inputs`, and defines `composite(*tensors, **settings)`."""

    composite: Callable[..., Any]
    outputs = 1  # how many results it has. What a fast path returns after those is its workspace
    composed: Sequence[int] = ()  # the inputs to which only the composite gives a gradient

    def __call__(self, *operands: Any, **settings: Any) -> Any:
        is_learnt = self.composed and any(self.unwrap([operands[i] for i in self.composed])[1])
        if mode.interceptor is None and not is_learnt:
            values = [x._array if isinstance(x, Tensor) else x for x in operands]
            if path := self.fast_path(values, settings):
                return super().__call__(*operands, path=path, **settings)
        return self.composite(*operands, **settings)

    def fast_path(self, values: list[Any], settings: dict[str, Any]) -> FastPath | None:
        return values[0].device.fast_path(self.name, *values, **settings)

    def forward(self, *values: Any, path: FastPath, **settings: Any) -> Result:
        return path.forward(*values, **settings)

    def keeps(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return self.inputs

    def visible(self, result: Result) -> Result:
        if isinstance(result, Array):
            return result
        return result[0] if self.outputs == 1 else result[: self.outputs]

    def record(
        self, values: list[Any], edges: Edges, result: Result, settings: dict[str, Any]
    ) -> Operation | None:
        node = super().record(values, edges, self.visible(result), settings)
        if node and isinstance(result, tuple):
            for i, array in enumerate(result[self.outputs :], 1):
                node.save("workspace" if i == 1 else f"workspace {i}", array)
        return node

    def wrap(self, result: Result, node: Operation | None) -> Any:
        return super().wrap(self.visible(result), node)

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Tensor | None]:
        settings = dict(node.settings)
        path = settings.pop("path")
        if mode.grad_enabled:
            return self.differentiable_gradients(node, g, needed, settings)
        upstream = {i: piece._array for i, piece in g.items()} if type(g) is Pieces else g._array
        if path.adds_into:
            settings["totals"] = [*map(so_far, path.adds_into)]
        grads = path.gradients(upstream, needed, *node.saved.values(), **settings)
        return [grad and from_array(grad) for grad in grads]

    def differentiable_gradients(
        self, node: Operation, g: Any, needed: list[bool], settings: dict[str, Any]
    ) -> Sequence[Tensor | None]:
        # Each input goes through a fresh view. If one input was computed from another, the other
        # would else be given that path's gradient here, and again when the main pass gets there.
        inputs = [node.recall(name) for name in self.inputs]
        inputs = [x.view(x.shape) if wanted else x for x, wanted in zip(inputs, needed)]
        results = self.composite(*inputs, **settings)
        pairs = [(results[i], g[i]) for i in g] if type(g) is Pieces else [(results, g)]
        pairs = [pair for pair in pairs if pair[0].requires_grad]  # a comparison leaves no history
        if not pairs:
            return [None] * len(needed)
        outputs, seeds = zip(*pairs)
        nodes: list[Any] = [x._node if wanted else None for x, wanted in zip(inputs, needed)]
        found = graph.run(self.name, outputs, seeds, [*filter(None, nodes)], True, True)
        return [found.get(each) for each in nodes]
