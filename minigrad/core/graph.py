"""Backward over tensors: the engine's walk, with seeds, checks, and sums made in place."""

from collections.abc import Sequence
from typing import Any

from .context import changed, mode
from .elementwise import add
from .engine import Node, Walk
from .tensor import Tensor, check_gradient, from_array, is_owned


class Pass(Walk):
    """One backward pass over tensors."""

    def __init__(self, roots: Sequence[Node], wanted: Sequence[Node], keep_graph: bool) -> None:
        super().__init__(roots, wanted)
        self.keep_graph = keep_graph
        self.notes: dict[Any, Any] = {}  # for hooks: it ends with the pass, even one that fails

    def add(self, total: Any, part: Any) -> Any:
        if isinstance(total, Tensor) and not mode.grad_enabled:
            for mine, other in ((total, part), (part, total)):
                if is_owned(mine._array):
                    add.forward(mine._array, other._array, out=mine._array)
                    return mine
        return total + part


def backward(x: Tensor, gradient: Tensor | None = None, retain_graph: bool | None = None) -> None:
    """Add this tensor's gradient to the `grad` of every leaf it depends on."""
    run("backward", [x], [gradient], keep_graph=bool(retain_graph))


def run(
    name: str,
    outputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    wanted: Sequence[Node] = (),
    keep_graph: bool = False,
    create_graph: bool = False,
) -> dict[Node, Tensor | None]:
    """Run one pass. Gradients are added to the leaves, unless some nodes are `wanted` instead."""
    roots = [node for output in outputs if (node := output._history())]
    if len(roots) < len(outputs):
        raise RuntimeError(
            f"{name}: the tensor does not require grad: it depends on no tensor with "
            "requires_grad=True, or was made under no_grad"
        )
    walk = Pass(roots, wanted, keep_graph)
    for node in walk.waiting:  # refuse before any gradient has been changed
        if not wanted or any(walk.needed(node)):
            node.check()
    with changed(grad_enabled=create_graph, walk=walk):
        return walk.run(_seed(name, output, seed) for output, seed in zip(outputs, seeds))


def _seed(name: str, output: Tensor, seed: Tensor | None) -> Tensor:
    if seed is None:
        if output._array.size != 1:
            raise RuntimeError(
                f"{name}: a tensor of shape {output.shape} is not a scalar: "
                "reduce it first, or pass a gradient of that shape"
            )
        return from_array(output._array.new().write(1))
    if isinstance(seed, Tensor):
        seed._array.storage.is_shared = True
        seed = seed._cast(output.dtype)
    check_gradient(name, seed, output._array)
    return seed
