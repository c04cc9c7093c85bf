"""Operations of your own: subclass Function, and write a forward and a backward."""

from collections.abc import Sequence
from typing import Any

from ..core import Array, Op, Operation, Tensor, from_array, layout, mode, tell
from ..ops.creation import zeros_like
from ..ops.results import Output, Pieces, as_tensors
from ..scopes import changed
from . import audit
from .hooks import fresh, lend, read_only

OPAQUE = (
    "cannot be differentiated twice: its backward uses a Kernel, numbers from the host, or an "
    "intermediate result of its forward"
)


class Context:
    """What forward leaves for backward: tensors through `save_for_backward`, and any attributes."""

    needs_input_grad: tuple[bool, ...] = ()
    saved_tensors: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors, which backward finds in `saved_tensors`."""
        for x in tensors:
            if not isinstance(x, (Tensor, type(None))):
                raise TypeError(f"save_for_backward: keep {x!r} as an attribute of ctx instead")
        self.saved_tensors = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors, which `jvp` finds in `saved_tensors`."""
        self._for_forward = tensors


class Function:
    """Define static methods `forward(ctx, *inputs)` and `backward(ctx, *grads)`; call `apply`.

    Backward gets a gradient for each output, and returns one (or None) for each input. If it uses
    only tensor operations on saved inputs and outputs, it can be differentiated in turn. With a
    static method `setup_context(ctx, inputs, output)`, forward takes no `ctx`.
    """

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> Any:
        """Compute the outputs. No graph is recorded in here."""
        raise NotImplementedError("a Function needs a static method forward(ctx, ...)")

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        """From a gradient for each output, compute one for each input."""
        raise NotImplementedError("a Function needs a static method backward(ctx, ...)")

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        """For forward mode: from a tangent for each input, compute one for each output."""
        raise NotImplementedError("jvp: a Function needs a static method jvp(ctx, *tangents)")

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        """Run forward as one operation of the graph."""
        call = Call(cls)
        try:
            return call(*inputs)
        finally:
            del call.ctx  # the node has the call, and must not have the tensors through it


class Call(Op):
    """One use of a Function. The context's tensors move to the node, to be guarded and freed."""

    def __init__(self, function: type[Function]) -> None:
        super().__init__(function.__name__, register=False)
        self.function, self.ctx = function, Context()

    def forward(self, *inputs: Any) -> Any:
        if not hasattr(self.function, "setup_context"):
            return self.function.forward(self.ctx, *inputs)
        self.function.setup_context(self.ctx, inputs, result := self.function.forward(*inputs))
        return result

    def __call__(self, *inputs: Any, **_: Any) -> Any:
        if mode.interceptor is not None:
            return mode.interceptor(self, inputs, {})
        recording, ctx = mode.grad_enabled, self.ctx
        edges = [x._history() if recording and isinstance(x, Tensor) else None for x in inputs]
        ctx.needs_input_grad = tuple(map(bool, edges))
        in_graph = [x for x, edge in zip(inputs, edges) if edge]
        self.witness = audit.Forward(inputs, in_graph)
        with changed(grad_enabled=False), self.witness:
            name = f"{self.name}.forward"
            result = read_only(name, in_graph, self.forward, *inputs)
            outputs = result if isinstance(result, tuple) else (result,)
            if not outputs or not all(isinstance(x, Tensor) for x in outputs):
                raise TypeError(f"{name} must return a Tensor or a tuple of them")
            arrays = _unshared(outputs, inputs)
        self.forms = [(x.shape, x.dtype) for x in arrays]
        node = Operation(self, edges, arrays[0], {}) if in_graph else None
        if node:
            self.take_apart(ctx, inputs, outputs, node)
        tell("ran", self, arrays, node)
        results = as_tensors(arrays, node)
        return results if isinstance(result, tuple) else results[0]

    def take_apart(self, ctx: Context, inputs: Any, outputs: Any, node: Operation) -> None:
        """Saves the context's arrays, and notes how to put it together again."""
        kept = vars(ctx) | {f"saved_tensors[{i}]": x for i, x in enumerate(ctx.saved_tensors)}
        self.count, _ = len(kept.pop("saved_tensors", ())), kept.pop("_for_forward", ())
        tensors = {name: x for name, x in kept.items() if isinstance(x, Tensor)}
        self.attributes = {name: x for name, x in kept.items() if name not in tensors}
        sources = {id(x): ("output", i) for i, x in enumerate(outputs)}
        sources |= {id(x): ("input", i) for i, x in enumerate(inputs)}
        self.sources = {name: sources.get(id(x), ("inside", 0)) for name, x in tensors.items()}
        for name, x in tensors.items():
            node.save(name, x._array)

    def put_together(self, node: Operation, traced: set[Array]) -> Context:
        ctx = Context()
        vars(ctx).update(self.attributes)
        for name, (kind, i) in self.sources.items():
            x = from_array(array := node.array(name))
            if mode.grad_enabled and kind != "inside" and array.dtype.is_floating_point:
                history = node.edges[i] if kind == "input" else Output(node, i, array)
                x = fresh(from_array(array, history))
                traced.add(x._array)
            setattr(ctx, name, x)
        ctx.saved_tensors = tuple(vars(ctx).pop(f"saved_tensors[{i}]") for i in range(self.count))
        return ctx

    def backward(self, node: Operation, g: Pieces, needed: list[bool]) -> Sequence[Tensor | None]:
        name, zeros = f"{self.name}.backward", next(iter(g.values())).new_zeros
        forms = enumerate(self.forms)
        grads = [g[i] if i in g else zeros(shape, dtype=dtype) for i, (shape, dtype) in forms]
        code = getattr(self.function.backward, "__code__", None)
        auditor = audit.Backward(self.witness, node, code.co_consts if code else ())

        def call(*lent: Tensor) -> Any:
            ctx = self.put_together(node, auditor.traced)
            if not mode.grad_enabled:
                return self.function.backward(ctx, *lent)
            auditor.traced.update(x._array for x in lent)
            with auditor:
                result = self.function.backward(ctx, *lent)
            returned = result if isinstance(result, (tuple, list)) else [result]
            auditor.is_opaque |= not all(map(auditor.can_trace, returned))
            return result

        results = lend(name, call, grads)
        if len(results) < len(needed) or any(x is not None for x in results[len(needed) :]):
            raise RuntimeError(f"{name} returned {len(results)} gradients for {len(needed)} inputs")
        if auditor.is_opaque and mode.interceptor:
            raise RuntimeError(f"jvp: {self.name} {OPAQUE}")
        for i, (x, edge) in enumerate(zip(results, node.edges)):
            if x is None or edge is None or not needed[i]:
                continue
            if not isinstance(x, Tensor):
                raise TypeError(f"{name} returned a {type(x).__name__} for input {i}")
            if not layout.broadcasts_to(edge.shape, x.shape):
                expected = f"input {i} of shape {edge.shape}"
                raise RuntimeError(f"{name} returned shape {x.shape} for {expected}")
            if auditor.is_opaque:
                edges, why = [node, *(g._history() for g in grads)], f"{self.name} {OPAQUE}"
                results[i] = from_array(x._array, audit.Barrier(edges, x._array, why))
        return results

    def tangents(self, inputs: Sequence[Any], ts: Sequence[Tensor | None]) -> list[Any]:
        """The user's `jvp`. Nobody knows what it read, so it cannot be differentiated in turn."""
        why, ctx = f"the jvp of {self.name} cannot be differentiated again", self.ctx
        if mode.interceptor is not None:
            raise RuntimeError(f"jvp: {why}")
        ctx.saved_tensors = vars(ctx).get("_for_forward", ctx.saved_tensors)
        tensors = [x if isinstance(x, Tensor) else None for x in inputs]
        given = [t if t is not None or x is None else zeros_like(x) for x, t in zip(tensors, ts)]
        edges = self.unwrap([*tensors, *given])[1]
        with changed(grad_enabled=False):
            found = read_only(f"{self.name}.jvp", given, self.function.jvp, ctx, *given)
        found = [*found] if isinstance(found, (tuple, list)) else [found]
        for i, (tangent, (shape, _)) in enumerate(zip(found, self.forms, strict=True)):
            if tangent is None:
                continue
            if getattr(tangent, "shape", None) != shape:
                raise RuntimeError(f"{self.name}.jvp must return a tensor of shape {shape}")
            array = tangent._array.copy()
            found[i] = from_array(array, audit.Barrier(edges, array, why) if any(edges) else None)
        return found


def _unshared(outputs: Sequence[Tensor], inputs: Sequence[Any]) -> tuple[Array, ...]:
    """The outputs' arrays. One that shares memory would be a view that the graph cannot follow."""
    arrays = [x._array for x in inputs if isinstance(x, Tensor)]
    for x in outputs:
        is_shared = any(x._array.storage is other.storage for other in arrays)
        arrays.append((x.clone() if is_shared else x)._array)
    return tuple(arrays[-len(outputs) :])
