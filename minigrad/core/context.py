"""What this thread is doing, and who is watching."""

import threading
from collections.abc import Callable
from typing import Any


class _Mode(threading.local):
    grad_enabled = True  # whether operations are recorded in the graph. `no_grad` turns it off
    backward: Any = None  # the backward pass that is running
    interceptor: Any = None  # is given each operation to run: for `fuse` and forward mode
    recorder: Any = None  # is given each launch: for `capture`


mode = _Mode()


def call_in_mode(function: Callable[[], Any], **settings: Any) -> Any:
    """Call `function` with these attributes of `mode`, and then put them back."""
    state = vars(mode)
    before = {name: getattr(mode, name) for name in settings}
    try:
        state |= settings
        return function()
    finally:
        state |= before


class process:
    """What holds for every thread."""

    as_pytorch = False  # importing minigrad.torch sets it: memory is then shared with NumPy


# Tools such as `trace` join these, and are told what happens. minigrad/scopes.py lists the events.
observers: dict[int, Any] = {}


def tell(event: str, *details: Any) -> None:
    for observer in list(observers.values()):
        observer.hear(event, details)
