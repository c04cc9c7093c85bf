"""`capture`: record what a step queues, and from then on queue that without running its Python.

A step is replayed only if everything that it can read is watched, and it changes no Python state.
Otherwise it runs eagerly, and says why once.

    footprint.py  the lines that a call ran, and the names that they use
    kinds.py      the kinds of object that are understood
    reach.py      all that those names lead to: with search.py, reads.py and classes.py
    guard.py      whether all of that is as it was
    recording.py  one call, as a list of commands
    case.py       the verdict on a call
    merging.py    neighbouring elementwise commands as one
    planning.py   a place in one region for each temporary block
    ordering.py   which launches have to wait for which
    replay.py     the commands again

Replaying begins once two calls from one state have run the same lines and launches.
"""

import functools
import threading
from collections.abc import Callable
from types import MethodType
from typing import Any

from ...autograd.trees import leaves
from ...caller import caller, warn
from ...core import Array, Tensor, dtypes, mode
from ...core.context import observers
from ...devices import get_device
from ...memory.sizes import in_units
from ...memory.tracking import Tracker
from ...opencl.runtime import Runtime
from .case import Case, settings
from .footprint import Footprint
from .kinds import PLAIN, mark
from .reach import search
from .recording import forms
from .replay import Replay

KEPT = 8  # replays, and as many cases that have none
PATIENCE = 30  # calls in a row from new states. After that, recording each would only slow them


class capture:
    """Decorate a training or inference step. From about its fourth call on, it is replayed.

    A step that reads what cannot be watched, or changes Python state, runs eagerly instead, and a
    warning says why. Either way it gives the eager numbers.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"capture: expected a function, got {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._lock = threading.RLock()
        self._cases: list[Case] = []  # those with a replay first, and then the latest
        self._footprint = Footprint()  # of the latest recorded call
        self._region: Any = None  # one serves every case
        self._misses = 0  # calls since the last replay that fitted no case
        self._changes = 0  # calls since then that changed Python state
        self._reason: str | None = None  # the one that was given
        self._backward_through: list[str] = []  # the lines that went back through a result

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __call__(self, *args: Any, **named: Any) -> Any:
        if observers or mode.interceptor or mode.backward:  # a watcher sees the eager step
            if any(isinstance(each, Tracker) for each in list(observers.values())):
                self._say("a memory limit is set, and a replay could not evict")
            return self._function(*args, **named)
        key: list[Any] = [settings(), *named]
        tensors, others = [], []
        for x in (*args, *named.values()):
            if isinstance(x, Tensor):
                key.append(x.shape)
                tensors.append(x)
            elif type(x) in PLAIN:
                key.append(mark(x))
            else:
                key.append(None)
                others.append(x)
        roots = [*tensors, self._function, *others]
        with self._lock:
            case, objects, inputs = self._find(key, roots)
            if case and case.replay:
                return self._replay(case.replay, inputs, objects)
            del objects, inputs
            if self._is_worth_recording(case):
                call = functools.partial(self._function, *args, **named)
                return self._record(call, key, roots, len(tensors), case)
        return self._function(*args, **named)

    def _find(self, key: Any, roots: list[Any]) -> tuple[Case | None, list[Any], list[Tensor]]:
        """The case that fits this call, all that its guard read, and the tensors among that."""
        self._difference = "an argument"
        for case in self._cases:
            if case.key != key:
                continue
            objects = roots.copy()
            if label := case.guard.difference(objects):
                self._difference = label.name
                continue
            inputs = [*map(objects.__getitem__, case.guard.tensors)]
            if case.forms == forms(inputs) and (not case.replay or case.replay.fits(inputs)):
                if case is not self._cases[0]:
                    self._keep(case)
                return case, objects, inputs
            self._difference = "a tensor's layout"
        return None, [], []

    def _keep(self, case: Case, instead_of: Case | None = None) -> None:
        cases = [case, *(each for each in self._cases if each not in (case, instead_of))]
        finished = [each for each in cases if each.replay]
        unfinished = [each for each in cases if not each.replay]
        room = KEPT if self._misses < PATIENCE else 1  # each costs a look at every call
        self._cases = finished[:KEPT] + unfinished[:room]

    def _is_worth_recording(self, case: Case | None) -> bool:
        if self._backward_through:
            self._cases, self._region = [], None
            self._say(f"{self._backward_through[0]} goes backward through its result")
            return False
        if case:
            self._report(case)
            return case.reason is None
        self._misses += 1
        if self._misses == PATIENCE:
            self._say(f"{self._difference} keeps changing, at {caller()[0]}")
        return self._misses < PATIENCE or self._misses % PATIENCE == 0  # it may have settled

    def _record(
        self, call: Callable[[], Any], key: Any, roots: list[Any], given: int, draft: Case | None
    ) -> Any:
        expected = draft.footprint if draft else self._footprint
        reach = search(roots, given, expected, caller()[0])
        case = Case(key, reach)
        devices = [reach.objects[i].device for i in reach.tensors] or [get_device()]
        device = next((each for each in devices if isinstance(each, Runtime)), None)
        if device is None:
            case.reason = ""  # NumPy has no launches to record
            self._misses = 0
            self._keep(case, instead_of=draft)
            return call()
        result, copy = case.record(call, reach, roots, device)
        self._footprint = case.footprint
        if draft and case.agrees(draft):
            result = copy
            case.finish(draft)
        elif not case.reason:
            self._notice_backward(result)
        self._keep(case, instead_of=draft)
        self._report(case)
        return result

    def _notice_backward(self, result: Any) -> None:
        """A replay leaves no graph. So if the caller needs this one, the step must stay eager."""
        lines = self._backward_through
        for x in leaves(result):
            if isinstance(x, Tensor) and x.grad_fn is not None:
                x.register_hook(lambda grad: lines.append(caller()[0]))

    def _report(self, case: Case) -> None:
        self._changes += case.changes_state
        is_passing = case.changes_state and self._changes < 2  # as `model.train()` after `eval()`
        if case.reason and not is_passing:
            self._say(case.reason)

    def _say(self, reason: str) -> None:
        if self._reason is None:
            self._reason = reason
            warn(f"capture: the step runs eagerly, because {reason}")

    def _replay(self, replay: Replay, tensors: list[Tensor], objects: list[Any]) -> Any:
        region = self._region
        self._misses = self._changes = 0
        if region is None or region.device is not replay.device or 8 * region.size < replay.bytes:
            self._region = region = None  # let go of the old one first
            self._region = region = Array.empty(replay.device, dtypes.int64, (replay.bytes // 8,))
        return replay(tensors, objects, region)

    def __repr__(self) -> str:
        lines = [
            f"  {each.launches} launches; {len(each.blocks)} temporary blocks planned in "
            f"{in_units(each.bytes)}, where the lower bound is {in_units(each.lower_bound)}"
            for each in (case.replay for case in self._cases) if each
        ]  # fmt: skip
        lines = lines or ["  not yet replayed"]
        if self._reason:
            lines.append(f"  ran eagerly, because {self._reason}")
        name = getattr(self._function, "__name__", type(self._function).__name__)
        return "\n".join([f"capture({name}):", *lines])
