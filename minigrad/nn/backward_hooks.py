"""Hooks that see the gradients of a module's inputs and outputs.

A module is no node of the graph. So each call puts one node on its way in and one on its way out,
which pass values on unchanged and hand the gradients to the hooks. Two forward hooks do that, so
a module without backward hooks pays nothing for them.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..autograd.hooks import as_list, read_only
from ..core import Op, Operation, Tensor, from_array, mode
from ..core.aliasing import link
from ..core.tensor import check_gradient
from ..ops.results import Output, Pieces

Grads = tuple[Tensor | None, ...]


class Tap(Op):
    """The identity on several values. In backward, their gradients go through `function`."""

    def __init__(self, function: Callable[[Grads], Grads]) -> None:
        super().__init__("module hook", register=False)
        self.function = function

    def around(self, values: Sequence[Any]) -> list[Any] | None:
        """Views of the values with this node as their history; None if none has a gradient."""
        edges = [x._history() if isinstance(x, Tensor) else None for x in values]
        places = [i for i, edge in enumerate(edges) if edge]
        if not places:
            return None
        node = Operation(self, edges, values[places[0]]._array, {})
        tapped = list(values)
        for i in places:
            x = values[i]
            tapped[i] = link(from_array(x._array, Output(node, i, x._array)), x)
        return tapped

    def backward(self, node: Operation, g: Pieces, needed: list[bool]) -> Grads:
        return self.function(tuple(g.get(i) for i in range(len(needed))))


class BackwardHooks:
    """Those of one module. `enter` and `leave` are its forward hooks."""

    def __init__(self) -> None:
        self.before: dict[object, Any] = {}
        self.after: dict[object, Any] = {}
        self.calls: list[_Call | None] = []  # those that have not returned yet

    def enter(self, module: Any, args: tuple[Any, ...]) -> Any:
        if not (self.before or self.after) or not mode.grad_enabled:
            self.calls.append(None)
            return None
        call = _Call(self, module)
        self.calls.append(call)
        tapped = Tap(call.at_inputs).around(args)
        if tapped is None:
            call.no_gradients = (None,) * len(args)
        elif isinstance(tapped[0], Tensor):
            call.first = id(tapped[0]), tapped[0]._array.storage.version
        return tapped and tuple(tapped)

    def leave(self, module: Any, args: tuple[Any, ...], output: Any) -> Any:
        call = self.calls.pop()
        is_several = isinstance(output, tuple)
        tapped = call and Tap(call.at_outputs).around(output if is_several else [output])
        if not tapped:
            return None
        if call and call.has_written(output):  # whoever has the input goes through the hooks too
            return output.copy_(tapped[0])
        if not is_several:
            return tapped[0]
        return getattr(output, "_make", tuple)(tapped)  # a named tuple stays one


class _Call:
    """One call of the module. It keeps the outputs' gradients until those of the inputs come."""

    no_gradients: Grads | None = None  # for the inputs, if backward will never reach them
    grad_output: Grads | None = None
    first = 0, 0  # the id of the first input, and the version of its memory

    def __init__(self, hooks: BackwardHooks, module: Any) -> None:
        self.hooks = hooks
        self.module = module

    def has_written(self, output: Any) -> bool:
        """Whether the module has worked in place."""
        return id(output) == self.first[0] and output._array.storage.version != self.first[1]

    def at_outputs(self, grads: Grads) -> Grads:
        self.grad_output = self._through(self.hooks.before, grads)
        grads = self.grad_output
        if self.no_gradients is not None:
            self.at_inputs(self.no_gradients)
        return grads

    def at_inputs(self, grads: Grads) -> Grads:
        grad_output = self.grad_output
        self.grad_output = None
        if grad_output is None:  # a second derivative comes this way without passing the outputs
            return grads
        return self._through(self.hooks.after, grads, grad_output)

    def _through(self, hooks: dict[object, Any], grads: Grads, *more: Grads) -> Grads:
        for hook in [*hooks.values()]:
            seen = [g for each in (grads, *more) for g in each if g is not None]
            for g in seen:
                g._array.share()  # the hook may keep it
            returned = read_only("a backward hook", seen, hook, self.module, grads, *more)
            if returned is not None:
                grads = _replacing(grads, as_list(returned))
        return grads


def _replacing(old: Grads, new: list[Any]) -> Grads:
    if len(new) != len(old):
        raise RuntimeError(f"a backward hook returned {len(new)} gradients in place of {len(old)}")
    for was, now in zip(old, new):
        if was is not None and now is not None:
            check_gradient("a backward hook", now, was._array)
            now._array.share()  # it may be the hook's own, to be used again
    return tuple(new)
