"""`torch.profiler`, on the record that `trace` makes. A profile's `trace` is that record."""

import enum
import gzip
import json
import os
import time
from collections.abc import Callable
from contextlib import ContextDecorator, ExitStack, nullcontext
from pathlib import Path
from typing import Any

from ..core import tell
from ..devices import find_gpu, get_device
from ..tools.tracing import Trace, trace
from .profiler_events import EventList, as_chrome_trace, events_of

__all__ = [
    "ProfilerAction", "ProfilerActivity", "profile", "record_function", "schedule",
    "supported_activities", "tensorboard_trace_handler",
]  # fmt: skip

ProfilerActivity = enum.Enum("ProfilerActivity", "CPU CUDA XPU")
ProfilerAction = enum.Enum("ProfilerAction", "NONE WARMUP RECORD RECORD_AND_SAVE")
RECORDING = ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE


def supported_activities() -> set[ProfilerActivity]:
    return {ProfilerActivity.CPU, ProfilerActivity.CUDA} if find_gpu() else {ProfilerActivity.CPU}


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerAction]:
    """Cycles of `wait`, `warmup` and `active` steps: `repeat` of them, or with 0, for ever."""
    if min(wait, warmup, repeat, skip_first) < 0 or active < 1:
        raise ValueError("schedule: `active` must be positive, and no other count negative")
    cycle = [ProfilerAction.NONE] * wait + [ProfilerAction.WARMUP] * warmup
    cycle += [ProfilerAction.RECORD] * (active - 1) + [ProfilerAction.RECORD_AND_SAVE]

    def action(step: int) -> ProfilerAction:
        cycles, place = divmod(step - skip_first, len(cycle))
        if step < skip_first or 0 < repeat <= cycles:
            return ProfilerAction.NONE
        return cycle[place]

    return action


class record_function(ContextDecorator):
    """Names a region of the program, for the profiler's table and the inspector's graph."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name = str(name)

    def __enter__(self) -> "record_function":
        tell("entered", self.name)
        return self

    def __exit__(self, *error: Any) -> None:
        tell("left", self.name)


class profile:
    """Records its `with` block, or those of its steps that the `schedule` picks.

    Shapes and lines are always recorded. It watches the GPU if there is one and `activities` does
    not rule that out, and else the default device.
    """

    def __init__(
        self,
        *,
        activities: Any = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[["profile"], Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        acc_events: bool = False,
        use_cuda: bool = False,
        experimental_config: Any = None,
    ) -> None:
        wants_gpu = use_cuda or activities is None or ProfilerActivity.CUDA in activities
        self.device = (wants_gpu and find_gpu()) or get_device()
        self.schedule = schedule
        self.on_trace_ready = on_trace_ready
        self.profile_memory = profile_memory
        self.acc_events = acc_events
        self.step_num = 0
        self.trace: Trace | None = None  # of the latest cycle
        self._traces: list[Trace] = []
        self._action = ProfilerAction.NONE
        self._cycle = ExitStack()
        self._step = ExitStack()

    def __enter__(self) -> "profile":
        self.start()
        return self

    def __exit__(self, *error: Any) -> None:
        self.stop()

    def start(self) -> None:
        self._begin_step()

    def step(self) -> None:
        """Say that one step of the program is over."""
        self._step.close()
        self.step_num += 1
        if self._action is ProfilerAction.RECORD_AND_SAVE or self._next_action() not in RECORDING:
            self.stop()
        self._begin_step()

    def stop(self) -> None:
        was_recording = self._action in RECORDING
        self._action = ProfilerAction.NONE
        self._step.close()
        self._cycle.close()
        if was_recording and self.on_trace_ready:
            self.on_trace_ready(self)

    def _next_action(self) -> ProfilerAction:
        return self.schedule(self.step_num) if self.schedule else ProfilerAction.RECORD

    def _begin_step(self) -> None:
        was_recording = self._action in RECORDING
        self._action = self._next_action()
        if self._action in RECORDING and not was_recording:
            self.trace = self._cycle.enter_context(trace(self.device))
            earlier = self._traces if self.acc_events else []
            self._traces = [*earlier, self.trace]
        if self._action in RECORDING and self.schedule:
            self._step.enter_context(record_function(f"ProfilerStep#{self.step_num}"))

    def _recorded(self) -> list[Trace]:
        if not self._traces:
            raise RuntimeError("profile: no step has been recorded; is a call of `step()` missing?")
        return self._traces

    def events(self) -> EventList:
        """One for each call of an operation, a gradient rule, a module or a named region."""
        events = [event for record in self._recorded() for event in events_of(record)]
        return EventList(events, self.profile_memory)

    def key_averages(
        self, group_by_input_shape: bool = False, group_by_stack_n: int = 0
    ) -> EventList:
        """The events added up by name; also by shapes, or by the user's line, if you ask."""
        return self.events().key_averages(group_by_input_shape, group_by_stack_n)

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Write the latest cycle in the Trace Event Format, which Perfetto opens."""
        text = json.dumps(as_chrome_trace(self._recorded()[-1]))
        opener: Any = gzip.open if os.fspath(path).endswith(".gz") else open
        with opener(path, "wt", encoding="utf-8") as file:
            file.write(text)

    def __str__(self) -> str:
        return self.events().table()

    def table(self, *args: Any, **options: Any) -> str:
        return self.events().table(*args, **options)


def tensorboard_trace_handler(
    dir_name: str, worker_name: str | None = None, use_gzip: bool = False
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each cycle to a file of its own in this folder."""

    def write(profiler: profile) -> None:
        name = f"{worker_name or os.getpid()}.{time.time_ns()}.pt.trace.json"
        Path(dir_name).mkdir(parents=True, exist_ok=True)
        profiler.export_chrome_trace(Path(dir_name, name + ".gz" * use_gzip))

    return write


def autograd_profile(enabled: bool = True, *, use_device: Any = None, **options: Any) -> Any:
    """The older `torch.autograd.profiler.profile`."""
    if not enabled:
        return nullcontext()
    on_gpu = options.pop("use_cuda", False) or use_device == "cuda"
    return profile(activities=[ProfilerActivity.CPU], use_cuda=on_gpu, **options)
