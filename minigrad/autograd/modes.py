"""Turning the recording of a graph off, and on again."""

import functools
from collections.abc import Callable
from inspect import isgeneratorfunction
from typing import Any

from ..core import mode as current
from ..scopes import changed


class no_grad(changed):
    """Record no graph inside this `with` block, or inside the function it decorates."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        bare_decorator = len(args) == 1 and callable(args[0])
        return cls()(args[0]) if bare_decorator else super().__new__(cls)

    def __init__(self) -> None:
        super().__init__(grad_enabled=False)

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            with changed(**self._settings):
                return function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Any:
            """A generator's body runs each time that it is resumed, in any of the three ways."""
            steps = function(*args, **kwargs)
            resume: Any = steps.send
            given = None
            while True:
                try:
                    with changed(**self._settings):
                        item = resume(given)
                except StopIteration as stop:
                    return stop.value
                try:
                    given = yield item
                    resume = steps.send
                except BaseException as error:  # `close` comes here too
                    given = error
                    resume = steps.throw

        return functools.wraps(function)(generate if isgeneratorfunction(function) else call)


class enable_grad(no_grad):
    """Record a graph again, inside a `no_grad`."""

    def __init__(self) -> None:
        changed.__init__(self, grad_enabled=True)


class inference_mode(no_grad):
    """The same as `no_grad`, unless `mode` is false."""

    def __init__(self, mode: bool = True) -> None:
        changed.__init__(self, grad_enabled=not mode)


class set_grad_enabled(no_grad):
    """Turn recording on or off: from now on, or as a `with` block or decorator, only there."""

    def __init__(self, mode: bool) -> None:
        changed.__init__(self, grad_enabled=bool(mode))
        self._was, current.grad_enabled = current.grad_enabled, bool(mode)

    def __enter__(self) -> Any:
        current.grad_enabled = self._was
        super().__enter__()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        current.grad_enabled = self._was
        return inference_mode(not self._settings["grad_enabled"])(function)


def is_grad_enabled() -> bool:
    """Whether operations on this thread are being recorded."""
    return current.grad_enabled
