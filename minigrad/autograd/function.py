"""Operations of your own: subclass Function, and write a forward and a backward."""

from collections.abc import Sequence
from typing import Any

from ..core import Array, Op, Operation, Shape, Tensor, from_array, mode, tell
from ..core.layout import broadcasts_to
from ..ops.creation import zeros_like
from ..ops.results import Output, Pieces, as_tensors
from ..scopes import changed
from . import audit
from .hooks import as_list, fresh, lend, read_only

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
        self.function = function
        self.ctx = Context()

    def forward(self, *inputs: Any) -> Any:
        if not hasattr(self.function, "setup_context"):
            return self.function.forward(self.ctx, *inputs)
        result = self.function.forward(*inputs)
        self.function.setup_context(self.ctx, inputs, result)
        return result

    def __call__(self, *inputs: Any, **_: Any) -> Any:
        if mode.interceptor is not None:
            return mode.interceptor(self, inputs, {})
        edges: list[Any] = [None] * len(inputs)
        in_graph = []
        for i, x in enumerate(inputs):
            if mode.grad_enabled and isinstance(x, Tensor) and x.requires_grad:
                edges[i] = x._history()
                in_graph.append(x)
        self.ctx.needs_input_grad = tuple(map(bool, edges))
        self.forward_audit = audit.Forward(inputs, in_graph)
        with changed(grad_enabled=False), self.forward_audit:
            name = f"{self.name}.forward"
            result = read_only(name, in_graph, self.forward, *inputs)
            outputs = result if isinstance(result, tuple) else (result,)
            if not outputs or not all(isinstance(x, Tensor) for x in outputs):
                raise TypeError(f"{name} must return a Tensor or a tuple of them")
            arrays = _unshared(outputs, inputs)
        self.output_types = [(x.shape, x.dtype) for x in arrays]
        node = None
        if in_graph:
            node = Operation(self, edges, arrays[0], {})
            self.save_context(node, inputs, outputs)
        tell("ran", self, arrays, node)
        results = as_tensors(arrays, node)
        return results if isinstance(result, tuple) else results[0]

    def save_context(self, node: Operation, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        """Save the context's arrays in the node, and note how to make the context again."""
        kept = dict(vars(self.ctx))
        kept.pop("_for_forward", None)
        saved_tensors = kept.pop("saved_tensors", ())
        self.saved_names = [f"saved_tensors[{i}]" for i in range(len(saved_tensors))]
        kept.update(zip(self.saved_names, saved_tensors))

        known = {id(x): ("output", i) for i, x in enumerate(outputs)}
        known |= {id(x): ("input", i) for i, x in enumerate(inputs)}
        self.attributes = {}  # those that are no tensors
        self.sources = {}  # for each tensor: which input or output it is
        for name, x in kept.items():
            if isinstance(x, Tensor):
                self.sources[name] = known.get(id(x), ("intermediate", 0))
                node.save(name, x._array)
            else:
                self.attributes[name] = x

    def restore_context(self, node: Operation, traced: set[Array]) -> Context:
        """Under create_graph, the inputs and outputs in it get their histories back."""
        ctx = Context()
        attributes = vars(ctx)
        attributes.update(self.attributes)
        for name, (kind, i) in self.sources.items():
            array = node.array(name)
            x = from_array(array)
            if mode.grad_enabled and kind != "intermediate" and array.dtype.is_floating_point:
                history = node.edges[i] if kind == "input" else Output(node, i, array)
                x = fresh(from_array(array, history))
                traced.add(x._array)
            attributes[name] = x
        ctx.saved_tensors = tuple(map(attributes.pop, self.saved_names))
        return ctx

    def backward(self, node: Operation, g: Pieces, needed: list[bool]) -> Sequence[Tensor | None]:
        name = f"{self.name}.backward"
        grads = self.with_zeros(g)
        code = getattr(self.function.backward, "__code__", None)
        literals = code.co_consts if code else ()
        auditor = audit.Backward(self.forward_audit, node, literals)

        def call(*lent: Tensor) -> Any:
            ctx = self.restore_context(node, auditor.traced)
            if not mode.grad_enabled:
                return self.function.backward(ctx, *lent)
            auditor.traced.update(x._array for x in lent)
            with auditor:
                result = self.function.backward(ctx, *lent)
            auditor.is_opaque |= not all(map(auditor.can_trace, as_list(result)))
            return result

        results = lend(name, call, grads)
        extra = results[len(needed) :]
        if len(results) < len(needed) or any(x is not None for x in extra):
            raise RuntimeError(f"{name} returned {len(results)} gradients for {len(needed)} inputs")
        if auditor.is_opaque and mode.interceptor:
            raise RuntimeError(f"jvp: {self.name} {OPAQUE}")
        for i, (x, edge) in enumerate(zip(results, node.edges)):
            if x is None or edge is None or not needed[i]:
                continue
            _check_returned(name, i, x, edge.shape)
            if auditor.is_opaque:
                edges = [node] + [grad._history() for grad in grads]
                barrier = audit.Barrier(edges, x._array, f"{self.name} {OPAQUE}")
                results[i] = from_array(x._array, barrier)
        return results

    def with_zeros(self, g: Pieces) -> list[Tensor]:
        """A gradient for every output, even those that were not used."""
        some = next(iter(g.values()))
        grads = []
        for i, (shape, dtype) in enumerate(self.output_types):
            grads.append(g[i] if i in g else some.new_zeros(shape, dtype=dtype))
        return grads

    def tangents(self, inputs: Sequence[Any], tangents: Sequence[Tensor | None]) -> list[Any]:
        """The user's `jvp`. Nobody knows what it read, so it cannot be differentiated in turn."""
        why = f"the jvp of {self.name} cannot be differentiated again"
        if mode.interceptor is not None:
            raise RuntimeError(f"jvp: {why}")
        ctx = self.ctx
        ctx.saved_tensors = getattr(ctx, "_for_forward", ctx.saved_tensors)
        tensors = [x if isinstance(x, Tensor) else None for x in inputs]
        given = list(tangents)
        for i, x in enumerate(tensors):
            if x is not None and given[i] is None:
                given[i] = zeros_like(x)
        _, edges = self.unwrap([*tensors, *given])
        with changed(grad_enabled=False):
            found = as_list(read_only(f"{self.name}.jvp", given, self.function.jvp, ctx, *given))
        shapes = [shape for shape, _ in self.output_types]
        for i, (tangent, shape) in enumerate(zip(found, shapes, strict=True)):
            if tangent is None:
                continue
            if getattr(tangent, "shape", None) != shape:
                raise RuntimeError(f"{self.name}.jvp must return a tensor of shape {shape}")
            array = tangent._array.copy()
            barrier = audit.Barrier(edges, array, why) if any(edges) else None
            found[i] = from_array(array, barrier)
        return found


def _check_returned(name: str, i: int, grad: object, shape: Shape) -> None:
    """Raise unless `grad` could be the gradient of input `i`, which has this shape."""
    if not isinstance(grad, Tensor):
        raise TypeError(f"{name} returned a {type(grad).__name__} for input {i}")
    if not broadcasts_to(shape, grad.shape):
        raise RuntimeError(f"{name} returned shape {grad.shape} for input {i} of shape {shape}")


def _unshared(outputs: Sequence[Tensor], inputs: Sequence[Any]) -> tuple[Array, ...]:
    """The outputs' arrays. One that shares memory would be a view that the graph cannot follow."""
    arrays = [x._array for x in inputs if isinstance(x, Tensor)]
    for x in outputs:
        if any(x._array.storage is other.storage for other in arrays):
            x = x.clone()
        arrays.append(x._array)
    return tuple(arrays[-len(outputs) :])
