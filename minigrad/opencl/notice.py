"""Telling someone at a terminal why a first run is slow. Piped output is left alone."""

import sys
from functools import cache

NOT_CACHED = 0.4  # seconds. A driver that takes so long over a program has not found it in a cache


@cache
def explain_wait(device: str) -> None:
    """Once for each device."""
    is_terminal = getattr(sys.stderr, "isatty", bool)  # under pythonw there is no stderr
    if is_terminal():
        comfort = "They are kept, so the next run starts sooner."
        print(f"minigrad: compiling kernels for {device}. {comfort}", file=sys.stderr, flush=True)
