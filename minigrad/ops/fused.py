"""A fused operation is a composite of simpler ones, for which a device may offer a fast path.

The composite is the specification. It is what the tests compare the kernels with, what runs when
the device declines, and the way to second derivatives: under create_graph it is run again and
differentiated, so no fused kernel needs a derivative of its own derivative.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..core import FastPath, Tensor, from_array, graph, mode
from ..core.context import observers, tell
from ..core.op import Op, Operation, Pieces, Result
from .shortcuts import so_far


class Fused(Op):
    """A subclass names its `inputs`, and defines `composite(*tensors, **settings)`."""

    composite: Callable[..., Any]
    outputs = 1  # how many results it has. What a fast path returns after those is its workspace
    composed: Sequence[int] = ()  # the inputs to which only the composite gives a gradient

    def __call__(self, *operands: Any, **settings: Any) -> Any:
        if mode.interceptor is not None:
            return self.composite(*operands, **settings)
        values, edges = self.unwrap(operands)
        is_learnt = self.composed and any(edges[i] for i in self.composed)
        if is_learnt or not (path := self.fast_path(values, settings)):
            return self.composite(*operands, **settings)
        with_path = {**settings, "path": path}
        if observers:
            tell("began", self, operands, with_path)
        made = path.forward(*values, **settings)
        made = made if type(made) is tuple else (made,)
        result = made[0] if self.outputs == 1 else made[: self.outputs]
        if node := self.record(values, edges, result, with_path) if any(edges) else None:
            for i, array in enumerate(made[self.outputs :], 1):
                node.save("workspace" if i == 1 else f"workspace {i}", array)
        if observers:
            tell("ran", self, made, node)
        return self.wrap(result, node)

    def fast_path(self, values: list[Any], settings: dict[str, Any]) -> FastPath | None:
        return values[0].device.fast_path(self.name, *values, **settings)

    def forward(self, *values: Any, path: FastPath, **settings: Any) -> Result:
        """For those who run a recorded call again."""
        return path.forward(*values, **settings)

    def keeps(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return self.inputs

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Tensor | None]:
        settings = dict(node.settings)
        path = settings.pop("path")
        if mode.grad_enabled:
            return self.differentiable_gradients(node, g, needed, settings)
        upstream = {i: piece._array for i, piece in g.items()} if type(g) is Pieces else g._array
        if path.adds_into:
            settings["totals"] = [so_far(node.edges[i]) for i in path.adds_into]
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
