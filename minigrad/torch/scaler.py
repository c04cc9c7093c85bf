"""Loss scaling: small gradients do not round to zero, and a step that overflows is skipped.

float32 does not need the first. But the second changes what a program computes, so it is all done.
"""

import math
from typing import Any

from ..autograd.modes import no_grad
from ..core import Tensor

_SETTINGS = "scale", "growth_factor", "backoff_factor", "growth_interval"


class GradScaler:
    """For "cuda", which is the default and is not available, it does nothing, as in PyTorch."""

    _enabled = False  # and so does one that was pickled with no state

    def __init__(
        self, device: Any = "cuda", init_scale: float = 2.0**16, growth_factor: float = 2.0,
        backoff_factor: float = 0.5, growth_interval: int = 2000, enabled: bool = True,
    ) -> None:  # fmt: skip
        self._enabled = enabled and device != "cuda"
        if self._enabled and not backoff_factor < 1 < growth_factor:
            raise ValueError("GradScaler needs a backoff_factor below 1, and a growth_factor above")
        self._scale = float(init_scale)
        self._growth_factor = growth_factor
        self._backoff_factor = backoff_factor
        self._growth_interval = growth_interval
        self._growth_tracker = 0  # steps in a row that did not overflow
        self._overflowed: dict[Any, bool] = {}  # for each optimizer unscaled since update()
        self._stepped: set[Any] = set()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return self._scale if self._enabled else 1.0

    def scale(self, outputs: Any) -> Any:
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            return outputs * self._scale
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, (list, tuple)) else scaled

    @no_grad()
    def unscale_(self, optimizer: Any) -> None:
        if not self._enabled:
            return
        if optimizer in self._overflowed:
            raise RuntimeError("unscale_: these gradients were unscaled already; call update()")
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        grads = [p.grad for p in parameters if p.grad is not None]
        self._overflowed[optimizer] = not all(grad.isfinite().all() for grad in grads)
        for grad in grads:
            grad.mul_(1 / self._scale if self._scale else math.inf)

    def step(self, optimizer: Any, *args: Any, **named: Any) -> Any:
        if not self._enabled:
            return optimizer.step(*args, **named)
        if "closure" in named:
            raise RuntimeError("GradScaler.step: a closure's gradients would not be unscaled")
        if optimizer in self._stepped:
            raise RuntimeError("GradScaler.step: this optimizer has stepped; call update() first")
        if optimizer not in self._overflowed:
            self.unscale_(optimizer)
        self._stepped.add(optimizer)
        return None if self._overflowed[optimizer] else optimizer.step(*args, **named)

    def update(self, new_scale: Any = None) -> None:
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = float(new_scale)
        elif not self._overflowed:
            raise RuntimeError("GradScaler.update: call step() first")
        elif any(self._overflowed.values()):
            self._scale *= self._backoff_factor
            self._growth_tracker = 0
        else:
            self._grow()
        self._overflowed = {}
        self._stepped = set()

    def _grow(self) -> None:
        self._growth_tracker += 1
        if self._growth_tracker == self._growth_interval:
            self._growth_tracker = 0
            grown = self._scale * self._growth_factor
            if grown < 2.0**128:  # from there on, float32 has only infinity
                self._scale = grown

    def state_dict(self) -> dict[str, Any]:
        if not self._enabled:
            return {}
        state = {name: getattr(self, f"_{name}") for name in _SETTINGS}
        return state | {"_growth_tracker": self._growth_tracker}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled or not state_dict:  # one that did nothing saved nothing
            return
        settings = {f"_{name}": state_dict[name] for name in _SETTINGS}
        vars(self).update(settings, _growth_tracker=state_dict["_growth_tracker"])
