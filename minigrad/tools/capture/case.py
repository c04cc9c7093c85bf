"""One state in which a step was called, and the verdict: can such calls be replayed?"""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ...caller import caller
from ...core import Tensor, dtypes, mode
from ...devices import get_device
from ...optim.lr_scheduler import LRScheduler
from ...optim.optimizer import Optimizer
from ...repeating import not_captured
from . import kinds
from .footprint import Footprint
from .guard import Guard
from .reach import Reach
from .recording import Recording, forms
from .replay import Replay


def settings() -> tuple[Any, ...]:
    """The library's own state that a step depends on."""
    return mode.grad_enabled, dtypes.OF_PYTHON[float], get_device()


class Case:
    """It begins with no verdict. It ends with a `replay`, or with a `reason` to run eagerly."""

    def __init__(self, key: Any, reach: Reach) -> None:
        self.key, self.guard = key, Guard(reach)
        self.forms = forms([reach.objects[i] for i in reach.tensors])
        self.footprint = reach.footprint
        self.recording: Recording | None = None
        self.replay: Replay | None = None
        self.reason: str | None = None
        self.changes_state = False  # is that the reason? It may be so only in this one call
        self.was_foreseen = False  # did the search know which lines the call would run?
        self.mismatches = 0

    def record(
        self, call: Callable[[], Any], reach: Reach, roots: list[Any], device: Any
    ) -> tuple[Any, Any]:
        """Run the step. Returns its result, and the same as a replay would give it."""
        footprint = Footprint()
        before = settings()
        tensors = [reach.objects[i] for i in reach.tensors]
        recording = Recording(device, tensors, reach.positions())
        recording.before_repeat = _RepeatCheck(self.guard, reach, roots, footprint)
        result = recording.run(lambda: footprint.trace(call), tensors)
        recording.before_repeat = None
        self.footprint = footprint
        self.was_foreseen = reach.foresaw(footprint)
        refusal = recording.refusal or _unreturnable(result, recording.watched, reach.names)
        if self.was_foreseen:  # or else its recording serves only to be compared with the next
            self.reason = reach.fault or reach.stray(footprint)
            self.reason = self.reason or self._change(reach, roots, before) or refusal
        if self.reason or refusal:
            return result, None
        self.recording = recording
        return result, recording.conclude(result, tensors)

    def _change(self, reach: Reach, roots: list[Any], before: tuple[Any, ...]) -> str | None:
        """What the call has left changed."""
        label = self.guard.change(reach.objects, roots)
        self.changes_state = bool(label) or settings() != before
        if label:
            return f"{label.line} changes {label.name}"
        if self.changes_state:
            return f"{caller()[0]} calls a step that leaves a mode or a default changed"
        return None

    def agrees(self, draft: "Case") -> bool:
        """Whether the call before this one, from the same state, gave the same recording."""
        if not (self.was_foreseen and self.recording and draft.recording):
            return False
        difference = self.recording.difference(draft.recording)
        if difference and draft.was_foreseen:
            self._doubt(difference, draft)
        return not difference

    def finish(self, draft: "Case") -> None:
        """Make the replay. The step's own result must be gone by now."""
        assert self.recording is not None
        if leak := self.recording.leak():
            return self._doubt(leak, draft)
        self.replay = Replay(self.recording)

    def _doubt(self, reason: str, draft: "Case") -> None:
        self.mismatches = draft.mismatches + 1
        if self.mismatches > 1:  # once may have been the making of a cache
            self.reason, self.recording = reason, None


@dataclass
class _RepeatCheck:
    """A replay runs repeated functions in the state that the call began with. Would that do?"""

    guard: Guard
    reach: Reach
    roots: list[Any]
    footprint: Footprint
    checked_at: int = -1  # the state cannot have changed until more of the user's lines have run

    def __call__(self, args: Sequence[Any]) -> None:
        owner = next(iter(args), None)
        optimizer = owner.optimizer if isinstance(owner, LRScheduler) else owner
        if not isinstance(optimizer, Optimizer):
            return
        is_scheduler = owner is not optimizer  # it may call a function of the user's
        reads_settings = self.reach.reads_settings(optimizer)
        if id(owner) not in mode.recorder.watched:
            not_captured(f"steps a {type(owner).__name__} that was made in the step")
        elif is_scheduler and reads_settings:
            not_captured("steps a scheduler whose rates the step also uses")
        elif is_scheduler or reads_settings:
            self._check_state()

    def _check_state(self) -> None:
        if self.checked_at != self.footprint.count:
            self.checked_at = self.footprint.count
            if label := self.guard.change(self.reach.objects, self.roots):
                reason = f"{label.line} changes {label.name} for the step at {caller()[0]}"
                mode.recorder.refuse(reason)


def _unreturnable(x: Any, watched: dict[int, int], names: dict[str, str]) -> str | None:
    """A replay can return only tensors and constants, in tuples, lists and dicts of its own."""
    kind = type(x)
    if kinds.is_fixed(x) or (isinstance(x, Tensor) and id(x) in watched):
        return None
    if kind is Tensor:
        if (x.requires_grad and x.is_leaf) or x.grad is not None or names.keys() & vars(x):
            return f"{caller()[0]} calls a step that returns a new leaf, or a tensor's attributes"
        return None
    is_named_tuple = isinstance(x, tuple) and hasattr(kind, "_make")
    is_shape = isinstance(x, tuple) and kinds.is_library(kind.__module__)
    is_new = kind in (list, dict, OrderedDict) and id(x) not in watched
    if not (kind is tuple or is_named_tuple or is_shape or is_new):
        return f"{caller()[0]} calls a step that returns an object of type {kind.__name__}"
    if isinstance(x, dict) and not all(map(kinds.is_fixed, x)):
        return f"{caller()[0]} calls a step that returns a dict whose keys are no constants"
    items = x.values() if isinstance(x, dict) else x
    return next(filter(None, (_unreturnable(each, watched, names) for each in items)), None)
