"""`grad`: a backward pass that returns the gradients it was asked for, and touches no `.grad`."""

from collections.abc import Iterable, Sequence
from typing import Any

from ..core import Tensor, tensors
from ..core.backward import run
from ..ops.creation import zeros_like
from ..scopes import changed
from .hooks import node_of


def listed(name: str, given: Any) -> list[Tensor]:
    """One tensor or several, as a list."""
    is_several = isinstance(given, Iterable) and not isinstance(given, Tensor)
    items = list(given) if is_several else [given]
    tensors(name, *items)
    return items


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    *,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradient of the outputs' sum, weighted by `grad_outputs`, for each of the inputs.

    Only the part of the graph between the two runs. With `create_graph` the gradients have a
    history of their own, and can be differentiated again. `only_inputs` is ignored.
    """
    outputs = listed("grad", outputs)
    inputs = listed("grad", inputs)
    grad_outputs = _one_for_each("grad", outputs, grad_outputs)
    if not inputs:
        raise RuntimeError("grad: got 0 inputs")
    wanted = [node_of(f"grad: input {i}", x) for i, x in enumerate(inputs)]
    if retain_graph is None:
        retain_graph = create_graph
    found = run("grad", outputs, grad_outputs, wanted, retain_graph, create_graph)
    grads = [found.get(node) for node in wanted]
    if materialize_grads:
        grads = [zeros_like(x) if g is None else g for g, x in zip(grads, inputs)]
    for i, g in enumerate(grads):
        if g is None and not allow_unused:
            advice = "pass allow_unused=True to get None for it"
            raise RuntimeError(f"grad: the outputs do not depend on input {i}; {advice}")
    return tuple(_handed_over(g, x, create_graph) for g, x in zip(grads, inputs))


def backward(
    tensors: Tensor | Iterable[Tensor], grad_tensors: Any = None, retain_graph: bool | None = None,
    *, inputs: Any = None,
) -> None:  # fmt: skip
    """`Tensor.backward` from several tensors in one pass; with `inputs`, only into their `grad`."""
    outputs = listed("backward", tensors)
    seeds = _one_for_each("backward", outputs, grad_tensors)
    if inputs is None:
        run("backward", outputs, seeds, retain_graph=bool(retain_graph))
        return
    leaves = list(dict.fromkeys(listed("backward", inputs)))
    for x, g in zip(leaves, grad(outputs, leaves, seeds, retain_graph, allow_unused=True)):
        if g is not None:
            x.grad = g.clone() if x.grad is None else x.grad.add_(g)


def _one_for_each(name: str, outputs: list[Tensor], seeds: Any) -> Sequence[Tensor | None]:
    if seeds is None:
        seeds = [None] * len(outputs)
    elif not isinstance(seeds, (list, tuple)):
        seeds = [seeds]
    if not outputs or len(seeds) != len(outputs):
        raise RuntimeError(f"{name}: got {len(outputs)} outputs, {len(seeds)} grad_outputs")
    return seeds


def _handed_over(g: Tensor | None, x: Tensor, create_graph: bool) -> Tensor | None:
    """A gradient as the user gets it: contiguous if `x` is, so that it can be viewed as `x` can."""
    if g is None:
        return None
    if not create_graph:
        g = g.detach()
    with changed(grad_enabled=create_graph):
        return g.contiguous() if x.is_contiguous() else g


def pull_back(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor], v: Sequence[Tensor], create_graph: bool
) -> list[Tensor]:
    """v^T J, with zeros where the outputs do not depend on an input."""
    live = [(y, weight) for y, weight in zip(outputs, v) if y.requires_grad]
    if not live:
        return [zeros_like(x) for x in inputs]
    ys, weights = zip(*live)
    grads = grad(
        ys, inputs, weights, retain_graph=True, create_graph=create_graph, allow_unused=True
    )
    return [zeros_like(x) if g is None else g for g, x in zip(grads, inputs)]
