"""Operations of your own: subclass Function, and write a forward and a backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..backend import layout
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
    """One use of a Function. The context's tensors move to the node, which guards and frees them."""

    def __init__(self, function: type[Function]) -> None:
        super().__init__(function.__name__, register=False)
        self.function = function

    def run(self, inputs: Sequence[Any]) -> Any:
        given = {i: x for i, x in enumerate(inputs) if isinstance(x, Tensor)}
        edges = [
            x._history() if i in given and mode.grad_enabled else None for i, x in enumerate(inputs)
        ]
        versions = {
            x._array.storage: x._array.storage.version for i, x in given.items() if edges[i]
        }
        ctx = Context()
        ctx.needs_input_grad = tuple(map(bool, edges))
        with changed(grad_enabled=False):
            result = self.function.forward(ctx, *inputs)
        outputs = result if isinstance(result, tuple) else (result,)
        if not outputs or not all(isinstance(x, Tensor) for x in outputs):
            raise TypeError(f"{self.name}.forward must return a Tensor or a tuple of them")
        if any(storage.version != version for storage, version in versions.items()):
            raise RuntimeError(f"{self.name}.forward changed an input in place; clone() it first")

        # An output that shares memory with an input would be a view that the graph cannot follow.
        taken, arrays = [x._array.storage for x in given.values()], []
        for x in outputs:
            arrays.append(x._array.copy() if x._array.storage in taken else x._array)
            taken.append(x._array.storage)
        self.forms = [(x.shape, x.dtype) for x in arrays]

        kept = {f"saved_tensors[{i}]": x for i, x in enumerate(ctx.saved_tensors)} | vars(ctx)
        self.count, tensors = (
            len(ctx.saved_tensors),
            {n: x for n, x in kept.items() if isinstance(x, Tensor)},
        )
        self.attributes = {
            n: x for n, x in vars(ctx).items() if n not in (*tensors, "saved_tensors")
        }
        sources = {id(x): ("output", i) for i, x in enumerate(outputs)}
        sources |= {id(x): ("input", i) for i, x in given.items()}
        self.sources = {name: sources.get(id(x), ("other", 0)) for name, x in tensors.items()}
        saved = {name: x._array for name, x in tensors.items()}
        results = self.wrap(
            outputs[0], tuple(arrays), self.record([], edges, tuple(arrays), {}, **saved)
        )
        return results if isinstance(result, tuple) else results[0]

    def backward(self, node: Operation, g: Pieces, needed: list[bool]) -> Sequence[Any]:
        like = next(iter(g.values()))
        grads = [
            g[i] if i in g else like._wrap(like._array.new(*form).write(0))
            for i, form in enumerate(self.forms)
        ]
        ctx = Context()
        tensors = {name: self.recall(node, name) for name in self.sources}
        ctx.saved_tensors = tuple(
            tensors.pop(f"saved_tensors[{i}]", None) for i in range(self.count)
        )
        vars(ctx).update(self.attributes | tensors)

        escapes = mode.escapes
        result = read_only(f"{self.name}.backward", grads, self.function.backward, ctx, *grads)
        results = list(result) if isinstance(result, (tuple, list)) else [result]
        if len(results) < len(needed) or any(x is not None for x in results[len(needed) :]):
            counts = f"{len(results)} gradients for {len(needed)} inputs"
            raise RuntimeError(f"{self.name}.backward returned {counts}")
        for i, (x, wanted) in enumerate(zip(results, needed)):
            if wanted and x is not None:
                self.check_result(i, x, node.edges[i])

        # Numbers that went through NumPy or a kernel, or were made inside forward, have no history.
        has_intermediates = any(
            kind == "other" and node.saved[name].dtype.is_floating_point
            for name, (kind, _) in self.sources.items()
        )
        if mode.grad_enabled and (mode.escapes != escapes or has_intermediates):
            edges = [node, *(x._history() for x in grads)]
            return [
                x if x is None else like._wrap(x._array, _Barrier(edges, x._array)) for x in results
            ]
        return results

    def recall(self, node: Operation, name: str) -> Tensor:
        array, (kind, i) = node.saved[name], self.sources[name]
        if not mode.grad_enabled or kind == "other" or not array.dtype.is_floating_point:
            return Tensor._wrap(array)
        return Tensor._wrap(array, node.edges[i] if kind == "input" else Output(node, i, array))

    def check_result(self, i: int, grad: Any, edge: TensorNode) -> None:
        if not isinstance(grad, Tensor):
            raise TypeError(f"{self.name}.backward returned a {type(grad).__name__} for input {i}")
        if not layout.stretches(edge.shape, grad.shape):
            raise RuntimeError(
                f"{self.name}.backward returned shape {grad.shape} for input {i} of shape {edge.shape}"
            )


class _Barrier(TensorNode):
    """The history of a gradient that the graph could not follow. It refuses to be passed."""

    name = "once differentiable"
    edges: Any

    def check(self) -> None:
        raise RuntimeError(
            f"backward: {self.edges[0].name} cannot be differentiated twice: its backward uses "
            "NumPy, a Kernel, or saved tensors that are neither inputs nor outputs"
        )
