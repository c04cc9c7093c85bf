"""What the rest of the library has to tell a step that is being captured (tools/capture/).

A replay runs no Python, except the few functions marked `repeated`: those that draw a random
number, check an index, or work out an optimizer's settings. What only they read and change needs
no watching. Library code that uses the same state in any other way must call `not_captured`.
"""

import functools
from collections.abc import Callable
from typing import Any

from .caller import caller
from .core import mode


class Arguments(list[float]):
    """Returned by a repeated function, these are the last arguments of the next kernel.

    Such a function may not use the device: a replay calls it before earlier launches are queued.
    """


def repeated(function: Callable[..., Any]) -> Callable[..., Any]:
    """Have every replay call `function` again, with that replay's arrays."""

    @functools.wraps(function)
    def call(*args: Any) -> Any:
        if mode.recorder is None:
            return function(*args)
        return mode.recorder.repeat(function, args)

    return call


def not_captured(deed: str) -> None:
    """If a step is being captured, keep it eager."""
    if mode.recorder is not None:
        mode.recorder.refuse(f"{caller()[0]} {deed}, which a replay cannot do")
