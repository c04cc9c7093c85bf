"""A fused operation is a composite of simpler ones, for which a device may offer a fast path.

The composite is the specification. It is what the tests compare the kernels with, what runs when
the device declines, and the way to second derivatives: under create_graph it is run again and
differentiated, so no fused kernel needs a derivative of its own derivative.

opencl/fast/ says what a fast path must do.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..core import Op, Operation, Tensor, backward, from_array, mode, observers, tell
from .results import Pieces, as_tensors
from .widening import computed_wide


class Fused(Op):
    """A subclass names its `inputs`, and defines `composite(*tensors, **settings)`."""

    composite: Callable[..., Any]
    outputs = 1  # how many results it has. What a fast path returns after those is its workspace
    composed: Sequence[int] = ()  # the inputs to which only the composite gives a gradient
    takes_narrow = False  # whether it can do without wide copies of narrow inputs

    def __call__(self, *operands: Any, **settings: Any) -> Any:
        dtype = None if self.takes_narrow else operands[0].dtype
        if dtype and dtype.wide is not dtype:
            return computed_wide(self, *operands, **settings)
        if mode.interceptor:
            return self.composite(*operands, **settings)
        values, edges = self.unwrap(operands)
        path = self.fast_path(values, settings)
        if path is None or any(edges[i] for i in self.composed):
            return self.composite(*operands, **settings)
        settings["path"] = path
        if observers:
            tell("began", self, operands, settings)
        made = self.forward(*values, **settings)
        node = None
        if any(edges) and made[0].dtype.is_floating_point:
            node = self.record(values, edges, made[0], settings)
            for i, array in enumerate(made[self.outputs :], 1):
                node.save("workspace" if i == 1 else f"workspace {i}", array)
            if self.on_record:
                self.on_record(node, operands)
        if observers:
            tell("ran", self, made, node)
        if self.outputs == 1:
            return from_array(made[0], node)
        return as_tensors(made[: self.outputs], node)

    def fast_path(self, values: list[Any], settings: dict[str, Any]) -> Any:
        return values[0].device.fast_path(self.name, *values, **settings)

    def forward(self, *values: Any, path: Any, **settings: Any) -> tuple[Any, ...]:
        """The results, and then the workspace."""
        made = path.forward(*values, **settings)
        return made if isinstance(made, tuple) else (made,)

    def saves(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return self.inputs

    def backward(self, node: Operation, g: Any, needed: list[bool]) -> Sequence[Any]:
        settings = dict(node.settings)
        path = settings.pop("path")
        if mode.grad_enabled:
            grads = self.differentiable_gradients(node, g, needed, settings)
            return [None if grad is None else grad.contiguous() for grad in grads]
        if isinstance(g, Pieces):
            upstream = {i: piece._array for i, piece in g.items()}
        else:
            upstream = g._array
        if path.adds_into:
            settings["totals"] = [mode.backward.take_total(node.edges[i]) for i in path.adds_into]
        return path.gradients(upstream, needed, *map(node.array, node.saved), **settings)

    def differentiable_gradients(
        self, node: Operation, g: Any, needed: list[bool], settings: dict[str, Any]
    ) -> Sequence[Tensor | None]:
        # Each input goes through a fresh view. If one input was computed from another, the other
        # would else be given that path's gradient here, and again when the main pass gets there.
        inputs = [node.tensor(name) for name in self.inputs]
        inputs = [x.view(x.shape) if wanted else x for x, wanted in zip(inputs, needed)]
        results = self.composite(*inputs, **settings)
        pairs = [(results[i], g[i]) for i in g] if isinstance(g, Pieces) else [(results, g)]
        pairs = [pair for pair in pairs if pair[0].requires_grad]  # a comparison leaves no history
        if not pairs:
            return [None] * len(needed)
        outputs, seeds = zip(*pairs)
        nodes: list[Any] = [x._node if wanted else None for x, wanted in zip(inputs, needed)]
        wanted = [each for each in nodes if each]
        found = backward.run(
            self.name, outputs, seeds, wanted, retain_graph=True, create_graph=True
        )
        return [found.get(each) for each in nodes]
