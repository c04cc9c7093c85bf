"""The part of a trace that notes each launch, with the source that it was compiled from."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

from ...core import Array, Device
from ...core.kernels import with_offsets
from .record import Launch
from .recorder import Recorder


class Launches:
    EVENTS = "compiled launched"

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.record = recorder.record

    def compiled(self, device: Device, seconds: float) -> None:
        """That happens once, and says nothing of the line that came to need it first."""
        self.recorder.refund(seconds)
        self.record.compiling += seconds

    def launched(
        self, device: Any, what: Any, args: Sequence[Any], seconds: float, waited: float
    ) -> None:
        recorder = self.recorder
        if recorder.device is not device:
            return
        recorder.refund(waited)
        name = what if isinstance(what, str) else what.kernel.name
        sizes = [x.shape for x in args if type(x) is Array]
        launch = Launch(*recorder.now(), name.removeprefix("map_"), sizes, seconds)
        launch.start = recorder.seconds
        recorder.seconds += seconds
        self.record.launches.append(launch)
        if isinstance(what, str):
            return
        launch.function = name
        launch.work_items = math.prod(what.size)
        launch.group = math.prod(what.group or [0])
        launch._written = recorder.device.sources[what.kernel]
        launch.source = _as_compiled(launch._written)
        if not what.kernel.has_run:  # a driver may finish compiling at the first launch
            self.record.compiling += max(waited - seconds, 0)


@cache
def _as_compiled(text: str) -> str:
    return with_offsets(text)[0]
