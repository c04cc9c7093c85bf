"""backward() for tensors: the engine's pass, with seeds, checks, and sums made in place."""

from collections.abc import Sequence
from typing import Any

from .array import Array
from .context import call_in_mode, mode, observers, tell
from .elementwise import add
from .engine import BackwardPass, Node, tick
from .graph import Operation
from .sums import unbroadcast
from .tensor import Tensor, check_gradient, from_array


def run(
    name: str,
    outputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    wanted: Sequence[Node] = (),
    retain_graph: bool = False,
    create_graph: bool = False,
) -> dict[Node, Tensor | None]:
    """Run one pass. Gradients are added to the leaves, unless some nodes are `wanted` instead."""
    roots: list[Any] = [output._history() for output in outputs]
    if None in roots:
        raise RuntimeError(
            f"{name}: the tensor does not require grad: it depends on no tensor with "
            "requires_grad=True, or was made under no_grad"
        )
    backward = TensorPass(roots, wanted, retain_graph)

    def propagate() -> Any:
        for node in backward.waiting:  # refuse before any gradient has been changed
            if node not in backward.ends:
                node.check()
        return backward.run(_seed(name, *pair) for pair in zip(outputs, seeds))

    return call_in_mode(propagate, grad_enabled=create_graph, backward=backward)


def _seed(name: str, output: Tensor, seed: Tensor | None) -> Tensor:
    """The gradient to start from: the user's, or d(output)/d(output) = 1."""
    if seed is None:
        if output._array.size != 1:
            raise RuntimeError(
                f"{name}: a tensor of shape {output.shape} is not a scalar: "
                "reduce it first, or pass a gradient of that shape"
            )
        return from_array(output._array.new().write(1))
    if isinstance(seed, Tensor):
        seed._array.share()
        seed = seed._cast(output.dtype)
    check_gradient(name, seed, output._array)
    return seed


class TensorPass(BackwardPass):
    def __init__(self, roots: Sequence[Node], wanted: Sequence[Node], retain_graph: bool) -> None:
        super().__init__(roots, wanted)
        self.retain_graph = retain_graph
        self.began = tick()
        self.notes: Any = {}  # for the library's hooks: it ends with the pass

    def fit(self, node: Operation, grads: Sequence[Any]) -> list[Tensor | None]:
        """An operation's gradients, each in the shape and dtype of its input."""
        fitted: list[Any] = []
        storages = set()
        edges: Any = node.edges
        for edge, grad in zip(edges, grads):
            if grad is None or edge not in self.waiting:
                fitted.append(None)
                continue
            if grad.shape != edge.shape:  # the input was broadcast
                total = self.take_total(edge) if grad.dtype is edge.dtype else None
                grad = unbroadcast(grad, edge.shape, total)
            if type(grad) is Array:
                grad = from_array(grad)
            if grad._array.dtype is not edge.dtype:  # it was promoted
                grad = grad._cast(edge.dtype)
            if grad._array.storage in storages:  # as in x + y, where two inputs get one gradient
                grad._array.share()
            storages.add(grad._array.storage)
            fitted.append(grad)
        if observers:
            tell("differentiated", node, fitted)
        return fitted

    # Adding up a tensor's gradients with no new array for each sum.

    def add(self, total: Any, grad: Any) -> Any:
        if isinstance(total, Tensor) and not mode.grad_enabled:
            for mine, other in (total, grad), (grad, total):
                if mine._array.is_reusable():
                    add.forward(mine._array, other._array, out=mine._array)
                    return mine
        return total + grad

    def take_total(self, node: Any) -> Array | None:
        """The gradient that `node` has had so far. The taker adds its own, and sends on the sum."""
        if mode.grad_enabled or node not in self.totals:
            return None
        return self.totals.pop(node)._array

    def accumulate(self, old: Tensor, grad: Tensor) -> Tensor:
        """Add to a leaf's `grad`: in place, so that views of it see the sum."""
        out = old._array
        if 0 in out.strides:  # it was expanded, and its elements share memory
            return old + grad
        if out.storage.shared_at > self.began:  # the user also gave it to this pass, as a seed
            grad = grad.clone()
            for node, total in self.totals.items():
                self.totals[node] = total.clone()
        add.forward(out, grad._array, out=out)
        return old
