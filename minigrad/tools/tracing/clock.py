"""A stopwatch that charges every moment of a thread's time to a line of the user's program.

The time since the last event goes to the line of the next. A line may also be slow and cause no
event, so a second thread keeps looking where the program is, as a sampling profiler does.

The stopwatch stands still while a trace takes its notes, so they are in no line's time.
"""

import gc
import linecache
import sys
import threading
from collections.abc import Callable
from time import perf_counter, sleep
from types import FrameType
from typing import Any

from ...caller import file_of, frames, users_frame
from ...core import mode

Account = Callable[[str, float], None]  # is given a line, and the seconds to charge to it

GAP = 2.5e-4  # seconds without an event, after which the other thread takes a sample


class Clock:
    """All the traces in a thread share it, so that none counts the notes of another."""

    def __init__(self) -> None:
        self.thread = threading.get_ident()
        self.mode = vars(mode)  # this thread's
        self.accounts: list[Account] = []
        self.files: dict[str, str] = {}  # by Python's name for it, the user's
        self.sources: dict[str, list[str]] = {}
        self.line = ""  # of the latest event
        self.since = 0.0
        self.is_stopped = False
        self.collecting_since = 0.0

    def add(self, account: Account) -> None:
        self.accounts.append(account)
        if len(self.accounts) > 1:
            return
        self.files = {}
        self.sources = {}
        self.is_stopped = False
        self.sampler = threading.Thread(target=self.keep_sampling, daemon=True)
        self.switch_interval = sys.getswitchinterval()
        if self.switch_interval > GAP:  # by default the sampler would wait 5 ms for its turn
            sys.setswitchinterval(GAP / 2)
        gc.callbacks.append(self.skip_collection)
        self.since = perf_counter()
        self.sampler.start()

    def remove(self, account: Account) -> None:
        self.accounts.remove(account)
        if self.accounts:
            return
        gc.callbacks.remove(self.skip_collection)
        if sys.getswitchinterval() < GAP < self.switch_interval:
            sys.setswitchinterval(self.switch_interval)
        self.sampler.join()

    def while_stopped(self, note: Callable[..., Any], *details: Any) -> Any:
        """Charge the time so far to the line at hand, and then take a note in nobody's time."""
        if self.is_stopped:
            return note(*details)
        try:
            self.is_stopped = True
            seconds = perf_counter() - self.since
            frame = users_frame(sys._getframe())
            self.line = self.line_at(frame or frames()[-1])
            self.charge(self.line if frame else "", seconds)
            return note(*details)
        finally:
            self.since = perf_counter()
            self.is_stopped = False

    def keep_sampling(self) -> None:
        while self.accounts:
            sleep(GAP)
            now = perf_counter()
            seconds = now - self.since
            if seconds > GAP and not self.is_stopped:
                self.since = now
                frame = users_frame(sys._current_frames().get(self.thread))
                self.charge(self.line_at(frame) if frame else "", seconds)
                del frame  # which would keep its variables alive

    def charge(self, line: str, seconds: float) -> None:
        for account in self.accounts:
            account(line, seconds)

    def line_at(self, frame: FrameType) -> str:
        """As "file:number". In backward, it is the line of the forward that is being undone."""
        path = frame.f_code.co_filename
        if path not in self.files:  # read it now, as it may be edited while the program runs
            file = file_of(frame)
            linecache.checkcache(path)
            self.sources[file] = linecache.getlines(path, frame.f_globals)
            self.files[path] = file
        backward = self.mode.get("backward")
        origin = backward and getattr(backward.current, "origin", "")
        return origin or f"{self.files[path]}:{frame.f_lineno or frame.f_code.co_firstlineno}"

    def skip_collection(self, phase: str, details: Any) -> None:
        """The garbage collector strikes at any line, and most of its work is the trace's own."""
        now = perf_counter()
        if phase == "start":
            self.collecting_since = now
        elif self.collecting_since:
            self.since = min(self.since + now - self.collecting_since, now)


class _ThisThread(threading.local):
    def __init__(self) -> None:
        self.clock = Clock()


here = _ThisThread()


def aside(note: Callable[..., Any], *details: Any) -> Any:
    """Call `note` with this thread's clock stopped."""
    return here.clock.while_stopped(note, *details)
