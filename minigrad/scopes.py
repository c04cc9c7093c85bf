"""`with` blocks that change the mode, or that watch what the library does."""

import io
import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

from .core import mode, observers


class Scope(io.IOBase):
    """A `with` block whose end cannot be skipped.

    Ctrl-C can strike on the way into any Python function, `__exit__` included, and would leave
    a notebook under `no_grad` for good. But a file's `__exit__` is written in C, and only calls
    `close`. So we borrow it, and make `close` a builtin.
    """

    closed = True  # there is nothing to close when it is dropped
    close: Any


class changed(Scope):
    """`with changed(grad_enabled=False):` changes `mode` for the length of the block."""

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self._before: list[dict[str, Any]] = []

    def __enter__(self) -> Any:
        state = vars(mode)
        undoing = map(state.update, iter(self._before.pop, None))  # each step undoes one entry
        self.close = partial(next, undoing)
        self._before += [{name: getattr(mode, name) for name in self._settings}]
        state |= self._settings


class Observer(Scope):
    """Inside `with observer:`, it is told of the events for which it has a method:

    began(op, operands, settings)           an operation is about to run
    ran(op, results, node)                  it made these arrays, and a node if it was recorded
    computed(value)                         an operation on Values made this one
    entered(module), left(module)           a Module is called, and that call is over
    reached(backward, node, grad)           a pass came to a node, whose gradient is complete
    differentiated(node, grads)             backward passed through an operation on tensors
    allocated(device, storage, block)       the pool handed out a block
    writing(arrays)                         something other than an operation will write to these
    evicted(device)                         the block that was freed last was given up for the limit
    remade(device, arrays)                  these were computed again, after an eviction
    shared(device, storage)                 a storage was made over a NumPy array's memory
    compiled(device, seconds)               the driver built a program
    launched(device, what, args, seconds, waited)
                                            a Launch, or something with only a name, ran and was
                                            timed. Python `waited` for at least as long
    detached(array)                         in forward mode, this array is to have no tangent
    escaped(array, by)                      numbers went where no graph can follow them
    """

    hears_all_threads = False

    def __enter__(self) -> Any:
        self._thread = threading.get_ident()
        self.close = partial(observers.__delitem__, id(self))
        observers[id(self)] = self
        return self

    def listens_for(self, event: str) -> bool:
        is_here = self.hears_all_threads or self._thread == threading.get_ident()
        return is_here and hasattr(self, event)

    def hear(self, event: str, details: Sequence[Any]) -> None:
        if self.listens_for(event):
            getattr(self, event)(*details)


def is_observed(event: str) -> bool:
    return any(observer.listens_for(event) for observer in list(observers.values()))
