"""A hook that waits for several gradients."""

import functools
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from ..core import Tensor
from ..core.backward import TensorPass
from .gradients import listed
from .hooks import LOOKS, Handle, hooks_of, read_only

__all__ = ["register_multi_grad_hook"]


def register_multi_grad_hook(tensors: Iterable[Tensor], fn: Callable[[list[Any]], None]) -> Handle:
    """Call `fn(grads)` once in each backward pass, when the last of these gradients has arrived.

    A tensor that the pass does not reach gets None. By then each leaf's `grad` has been updated.
    """
    nodes = [x._history() for x in listed("register_multi_grad_hook", tensors)]
    weak: list[Any] = [node and weakref.ref(node) for node in nodes]  # the nodes hold this hook
    handle = Handle()
    key = object()  # under which each pass notes what has arrived

    def arrive(position: int, grad: Tensor | None, backward: TensorPass) -> Tensor | None:
        if key not in backward.notes:
            reached = sum(ref() in backward.waiting for ref in weak if ref)
            backward.notes[key] = {}, reached
        arrived, expected = backward.notes[key]
        arrived[position] = grad
        if grad is not None:
            grad._array.share()
        if len(arrived) == expected:
            del backward.notes[key]
            grads: Any = [arrived.get(i) for i in range(len(weak))]
            backward.callbacks.append(lambda: read_only("a hook", grads, fn, grads))
        return grad

    for position, node in enumerate(nodes):
        if node is not None:
            hook = functools.partial(arrive, position)
            handle._add(hooks_of(node), (LOOKS, hook))
    return handle
