"""What this thread is doing: whether it records a graph, and who is watching."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import isgeneratorfunction
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .backend.array import Array
    from .ops.op import Operation


class Watcher:
    """Told of each operation. Tracing, anomaly detection and checkpointing are watchers."""

    def ran(self, results: Sequence[Array], node: Operation | None) -> None:
        """An operation made `results`. It has a node if it was recorded."""

    def differentiated(self, node: Operation, grads: Sequence[Any]) -> None:
        """Backward passed through `node`."""


class _Mode(threading.local):
    grad_enabled = True
    watchers: tuple[Watcher, ...] = ()
    forward: str | None = None  # the operation that is running
    backward: Any = None  # the node that is being differentiated
    fusion: Any = None  # where elementwise operations are being collected instead of run
    escapes = 0  # counts the times that numbers went where no graph can follow them


mode = _Mode()


@contextmanager
def changed(**settings: Any) -> Iterator[None]:
    """Change some of `mode` for the length of a block."""
    before = {name: getattr(mode, name) for name in settings}
    vars(mode).update(settings)
    try:
        yield
    finally:
        vars(mode).update(before)


class no_grad:
    """Record no graph inside this `with` block, or inside the function it decorates."""

    _enabled = False

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        bare_decorator = len(args) == 1 and callable(args[0])
        return cls()(args[0]) if bare_decorator else super().__new__(cls)

    def __init__(self) -> None:
        self._before: list[bool] = []

    def __enter__(self) -> None:
        self._before.append(mode.grad_enabled)
        mode.grad_enabled = self._enabled

    def __exit__(self, *exception: object) -> None:
        mode.grad_enabled = self._before.pop()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with changed(grad_enabled=self._enabled):
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Any:  # a generator's body runs at each next()
            steps, finished = function(*args, **kwargs), object()
            advance = self(lambda: next(steps, finished))
            while (item := advance()) is not finished:
                yield item

        return functools.wraps(function)(generate if isgeneratorfunction(function) else call)


class enable_grad(no_grad):
    """Record a graph again, inside a `no_grad`."""

    _enabled = True


class inference_mode(no_grad):
    """The same as `no_grad`, unless `mode` is false."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__()
        self._enabled = not mode


def is_grad_enabled() -> bool:
    """Whether operations on this thread are being recorded."""
    return mode.grad_enabled


_LIBRARY = os.path.dirname(__file__) + os.sep


def caller() -> tuple[str, str]:
    """The user's line that led here, as "file:number", and the function of ours that it called."""
    frame, called = sys._getframe(1), ""
    while frame.f_back and frame.f_code.co_filename.startswith(_LIBRARY):
        frame, called = frame.f_back, frame.f_code.co_name
    return f"{frame.f_code.co_filename}:{frame.f_lineno}", called
