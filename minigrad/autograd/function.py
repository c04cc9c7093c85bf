"""Operations of your own: subclass Function, and write a forward and a backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend import layout
from ..backend.array import Array
from ..graph import TensorNode
from ..mode import changed, mode
from ..ops.op import Op, Operation, Output, Pieces
from ..tensor import Tensor
from ..variable import read_only


class Context:
    """What forward leaves for backward: tensors through `save_for_backward`, and any attributes."""

    needs_input_grad: tuple[bool, ...] = ()
    saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        for x in tensors:
            if not isinstance(x, (Tensor, type(None))):
                raise TypeError(f"save_for_backward: keep {x!r} as an attribute of ctx instead")
        self.saved_tensors = tensors


class Function:
    """Define static methods `forward(ctx, *inputs)` and `backward(ctx, *grads)`; call `apply`.

    Backward gets a gradient for each output, and returns one (or None) for each input. If it uses
    only tensor operations on saved inputs and outputs, it can be differentiated in turn.
    """

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        raise NotImplementedError("a Function needs a static method forward(ctx, ...)")

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise NotImplementedError("a Function needs a static method backward(ctx, ...)")

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        return _Call(cls).run(inputs)


class _Call(Op):
    """One use of a Function. The context's tensors move to the node, to be guarded and freed."""

    def __init__(self, function: type[Function]) -> None:
        super().__init__(function.__name__, register=False)
        self.function = function

    def run(self, inputs: Sequence[Any]) -> Any:
        edges = [
            x._history() if isinstance(x, Tensor) and mode.grad_enabled else None for x in inputs
        ]
        ctx, escapes = Context(), mode.escapes
        ctx.needs_input_grad = tuple(map(bool, edges))
        in_graph = [x for x, edge in zip(inputs, edges) if edge]
        with changed(grad_enabled=False):
            result = read_only(
                f"{self.name}.forward", in_graph, self.function.forward, ctx, *inputs
            )
        outputs = result if isinstance(result, tuple) else (result,)
        if not outputs or not all(isinstance(x, Tensor) for x in outputs):
            raise TypeError(f"{self.name}.forward must return a Tensor or a tuple of them")
        arrays = _unshared(outputs, inputs)
        self.forms = [(x.shape, x.dtype) for x in arrays]
        saved = self.take_apart(ctx, inputs, outputs, mode.escapes != escapes)
        results = self.wrap(outputs[0], arrays, self.record([], edges, arrays, {}, saved))
        return results if isinstance(result, tuple) else results[0]

    def take_apart(
        self, ctx: Context, inputs: Any, outputs: Any, escaped: bool
    ) -> dict[str, Array]:
        """Returns the context's arrays, and notes how to put it together again."""
        kept = vars(ctx) | {f"saved_tensors[{i}]": x for i, x in enumerate(ctx.saved_tensors)}
        self.count = len(kept.pop("saved_tensors", ()))
        tensors = {name: x for name, x in kept.items() if isinstance(x, Tensor)}
        self.attributes = {name: x for name, x in kept.items() if name not in tensors}
        sources = {id(x): ("output", i) for i, x in enumerate(outputs)}
        sources |= {id(x): ("input", i) for i, x in enumerate(inputs)}
        self.sources = {name: sources.get(id(x), ("inside", 0)) for name, x in tensors.items()}
        # What forward worked out along the way depends on the inputs, but has no history.
        inside = [x for x in kept.values() if id(x) not in sources]
        self.hides_history = any(_may_vary(x, escaped) for x in inside)
        return {name: x._array for name, x in tensors.items()}

    def put_together(self, node: Operation) -> Context:
        ctx = Context()
        vars(ctx).update(self.attributes)
        for name, (kind, i) in self.sources.items():
            array, history = node.saved[name], None
            if mode.grad_enabled and kind != "inside" and array.dtype.is_floating_point:
                history = node.edges[i] if kind == "input" else Output(node, i, array)
            setattr(ctx, name, Tensor._wrap(array, history))
        ctx.saved_tensors = tuple(vars(ctx).pop(f"saved_tensors[{i}]") for i in range(self.count))
        return ctx

    def backward(self, node: Operation, g: Pieces, needed: list[bool]) -> Sequence[Any]:
        name, like, escapes = f"{self.name}.backward", next(iter(g.values()))._array, mode.escapes
        grads = [
            g[i] if i in g else Tensor._wrap(like.new(*form).write(0))
            for i, form in enumerate(self.forms)
        ]
        result = read_only(name, grads, self.function.backward, self.put_together(node), *grads)
        results = list(result) if isinstance(result, (tuple, list)) else [result]
        if len(results) < len(needed) or any(x is not None for x in results[len(needed) :]):
            raise RuntimeError(f"{name} returned {len(results)} gradients for {len(needed)} inputs")
        is_opaque = mode.grad_enabled and (self.hides_history or mode.escapes != escapes)
        for i, (x, edge) in enumerate(zip(results, node.edges)):
            if x is None or not needed[i]:
                continue
            if not isinstance(x, Tensor):
                raise TypeError(f"{name} returned a {type(x).__name__} for input {i}")
            if not layout.stretches(edge.shape, x.shape):
                raise RuntimeError(
                    f"{name} returned shape {x.shape} for input {i} of shape {edge.shape}"
                )
            if is_opaque:
                barrier = _Barrier([node, *(each._history() for each in grads)], x._array)
                results[i] = Tensor._wrap(x._array, barrier)
        return results


def _unshared(outputs: Sequence[Tensor], inputs: Sequence[Any]) -> tuple[Array, ...]:
    """The outputs' arrays. One that shares memory would be a view that the graph cannot follow."""
    arrays = [x._array for x in inputs if isinstance(x, Tensor)]
    for x in outputs:
        is_shared = any(x._array.storage is other.storage for other in arrays)
        arrays.append(x._array.copy() if is_shared else x._array)
    return tuple(arrays[-len(outputs) :])


def _may_vary(x: Any, escaped: bool) -> bool:
    """Whether x may hold floats that came from the inputs. Plain ones can, if any `escaped`."""
    if isinstance(x, (list, tuple, dict)):
        return any(_may_vary(each, escaped) for each in (x.values() if isinstance(x, dict) else x))
    if isinstance(x, Tensor):
        return x.is_floating_point()
    return escaped and isinstance(x, (float, np.floating, np.ndarray))


class _Barrier(TensorNode):
    """The history of a gradient that the graph could not follow. It refuses to be passed."""

    name = "once differentiable"
    edges: Any

    def check(self) -> None:
        raise RuntimeError(
            f"backward: {self.edges[0].name} cannot be differentiated twice: its backward uses "
            "NumPy, a Kernel, or intermediate results of its forward"
        )
