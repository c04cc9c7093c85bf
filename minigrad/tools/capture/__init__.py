"""`capture`: record what a step queues, and from then on queue that without running its Python.

    reach.py      what Python state the step depends on
    recording.py  one call, as a list of commands
    merging.py    neighbouring elementwise commands as one
    planning.py   a place in one region for each temporary block
    ordering.py   which launches have to wait for which
    replay.py     the commands again

A step is replayed only once two calls in a row, from the same state, gave the same recording.
"""

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any

import numpy as np

from ...autograd.trees import leaves, mapped
from ...caller import warn
from ...core import Array, Tensor, dtypes, mode
from ...core.context import observers
from ...devices import get_device
from ...opencl.runtime import Runtime
from ..holders import in_units
from .reach import PLAIN, Reach, marks
from .recording import Recording, forms
from .replay import Replay

KEPT = 8  # recordings
PATIENCE = 30  # eager calls in a row, before a warning


@dataclass
class _Case:
    """A recording, and the state that it was made in."""

    key: Any
    reach: Reach
    forms: list[Any]
    recording: Recording
    faults: int = 0
    replay: Replay | None = None

    def record(self, call: Callable[[], Any], tensors: list[Tensor]) -> Any:
        reach, dice = self.reach, self.reach.thrown()
        reach.remember()
        result = self.recording.run(call, tensors)
        self.side_effect, self.has_drawn = reach.changed(), reach.thrown() != dice
        self.rates = reach.rates()
        reach.remember()
        return result

    def fault(self, earlier: "_Case") -> str | None:
        """Why this call and the one before it cannot be trusted to stand for all calls."""
        if self.rates != earlier.rates:
            return "it changes an optimizer's setting. Use a scheduler, or do that outside"
        if difference := self.recording.fault(earlier.recording):
            return f"{difference}. Pass what changes as a tensor, and return what is to be kept"
        if marks(self.reach.tensors) != marks(earlier.reach.tensors):
            return f"it puts another tensor in {self.side_effect}. Write into the old one instead"
        return "it draws from `random` or NumPy. Use minigrad.rand" if self.has_drawn else None


class capture:
    """Decorate a training or inference step. From about its fourth call on, it is replayed.

    It gives the eager numbers, or raises a RuntimeError that names the line. Python's own side
    effects, such as printing and counting, happen only in the calls that are recorded.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"capture: expected a function, got {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._lock, self._misses = function, threading.RLock(), 0
        self._cases: list[_Case] = []  # the latest first
        self._region: Any = None  # one serves every case

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *args: Any, **named: Any) -> Any:
        if observers or mode.interceptor or mode.walk:  # whoever is watching sees the eager step
            return self._function(*args, **named)
        given = leaves((args, named))
        tensors = [x for x in given if isinstance(x, Tensor)]
        key = mapped(_key, (args, named)), mode.grad_enabled, dtypes.OF_PYTHON[float], get_device()
        with self._lock:
            case, change = self._find(key, tensors)
            if case and case.replay:
                return self._replay(case.replay, tensors + case.reach.tensors)
            reach = Reach([self._function, *(x for x in given if not isinstance(x, Tensor))])
            tensors += reach.tensors
            devices = [x.device for x in tensors] or [get_device()]
            device = next((each for each in devices if isinstance(each, Runtime)), None)
            if device is None:
                return self._function(*args, **named)
            self._misses += 1
            if self._misses == PATIENCE:
                warn(f"capture: the step is not being replayed, because {change} keeps changing")
            new = _Case(key, reach, forms(tensors), Recording(device, tensors))
            result = new.record(lambda: self._function(*args, **named), tensors)
            self._add(new, case)
            return result

    def _find(self, key: Any, tensors: list[Tensor]) -> tuple[_Case | None, str]:
        """The case that fits this call, or else what was different about the latest."""
        changes, alike = [], [case for case in self._cases if case.key == key]
        for case in sorted(alike, key=lambda case: case.replay is None):  # a finished one is best
            given = tensors + case.reach.tensors
            fits = case.forms == forms(given) and (not case.replay or case.replay.fits(given))
            if not (change := case.reach.changed() if fits else "a tensor or its shape"):
                self._cases.sort(key=lambda each: each is not case)
                return case, ""
            changes.append(change)
        return None, (*changes, "an argument")[0]

    def _add(self, new: _Case, draft: _Case | None) -> None:
        self._cases = [new, *(case for case in self._cases if case is not draft)][:KEPT]
        if draft is None:
            return
        if fault := new.fault(draft):
            new.faults = draft.faults + 1
            if new.faults > 1:  # once may have been the making of a cache
                raise RuntimeError(f"capture: the step ran, but cannot be replayed: {fault}")
            return
        new.replay = Replay(new.recording)
        if new.side_effect:
            warn(f"capture: the step changes {new.side_effect}, and its replays will not")

    def _replay(self, replay: Replay, tensors: list[Tensor]) -> Any:
        region, self._misses = self._region, 0
        if region is None or region.device is not replay.device or 8 * region.size < replay.bytes:
            self._region = region = None  # let go of the old one first
            self._region = region = Array(replay.device, dtypes.int64, (replay.bytes // 8,))
        return replay(tensors, region)

    def __repr__(self) -> str:
        lines = [
            f"  {each.launches} launches; {len(each.blocks)} temporary blocks planned in "
            f"{in_units(each.bytes)}, where the lower bound is {in_units(each.lower_bound)}"
            for each in (case.replay for case in self._cases) if each
        ]  # fmt: skip
        name = getattr(self._function, "__name__", type(self._function).__name__)
        return "\n".join([f"capture({name}):", *(lines or ["  not yet replayed"])])


def _key(x: Any) -> Any:
    if isinstance(x, np.ndarray):
        raise TypeError("capture: an argument is a NumPy array; make it a tensor outside the step")
    return Tensor if isinstance(x, Tensor) else (type(x), x if isinstance(x, PLAIN) else id(x))
