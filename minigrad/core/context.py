"""What this thread is doing, and who is watching."""

from __future__ import annotations

import io
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from .engine import Walk


class _Mode(threading.local):
    grad_enabled = True  # whether operations leave a graph behind
    walk: Walk | None = None  # the backward pass that is running
    interceptor: Callable[..., Any] | None = None  # is given each operation, instead of it running
    recorder: Any = None  # is given each launch, while a step is being captured


mode = _Mode()


class Scope(io.IOBase):
    """A `with` block whose end cannot be skipped.

    Ctrl-C can strike on the way into any Python function, `__exit__` included. But a file's
    `__exit__` is written in C, and only calls `close`. So we borrow it, and make `close` a builtin.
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
    differentiated(node, grads)             backward passed through a node
    allocated(device, storage, block)       the pool handed out a block
    launched(device, name, args, seconds)   a kernel or a transfer ran, and was timed
    detached(array)                         in forward mode, this array is to have no tangent
    escaped(array, by)                      numbers went where no graph can follow them
    """

    hears_all_threads = False

    def __enter__(self) -> Any:
        self.close = partial(observers.__delitem__, id(self))
        observers[id(self)] = self, None if self.hears_all_threads else threading.get_ident()
        return self


observers: dict[int, tuple[Observer, int | None]] = {}  # each with the thread that it listens to


def listeners(event: str) -> list[Callable[..., None]]:
    here = (None, threading.get_ident())
    present = [each for each, thread in observers.copy().values() if thread in here]
    return [getattr(each, event) for each in present if hasattr(each, event)]


def tell(event: str, *details: Any) -> None:
    for listener in listeners(event):
        listener(*details)
