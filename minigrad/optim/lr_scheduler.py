"""Schedules for the learning rate. Each `step()` rewrites "lr" in the optimizer's groups.

Most schedules are a factor that depends on the epoch, as in LambdaLR, which multiplies the first
rate by it. A `_Relative` schedule instead multiplies the present rate by the factor's change. So
two of those on one optimizer combine, and a rate that you set by hand carries on.
"""

import inspect
import math
from typing import Any

from ..repeating import not_captured, repeated
from .optimizer import Optimizer

__all__ = ["LRScheduler", "LambdaLR", "StepLR", "MultiStepLR", "ExponentialLR", "LinearLR"]
__all__ += ["CosineAnnealingLR", "CosineAnnealingWarmRestarts", "OneCycleLR"]
__all__ += ["SequentialLR", "ReduceLROnPlateau"]


class LRScheduler:
    """Subclass it and define `get_lr`. To resume, build it as before and use `load_state_dict`."""

    _given: Any  # the settings, for printing

    def __new__(cls, *args: Any, **named: Any) -> Any:
        self = super().__new__(cls)
        self._given = args[1:], {key: x for key, x in named.items() if key != "optimizer"}
        return self

    def __repr__(self) -> str:
        names = [*inspect.signature(type(self).__init__).parameters][2:]
        given = ", ".join(
            f"{k}={x!r}" for k, x in (dict(zip(names, self._given[0])) | self._given[1]).items()
        )
        return f"{type(self).__name__}({given}) at epoch {self.last_epoch}, lr={self.get_last_lr()}"

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1):
        _need(isinstance(optimizer, Optimizer), f"an Optimizer, got {type(optimizer).__name__}")
        _need(last_epoch == -1, "a last_epoch of -1; resume with load_state_dict")
        self.optimizer, self.last_epoch, self._step_count = optimizer, last_epoch, 0
        self.base_lrs = [g.setdefault("initial_lr", float(g["lr"])) for g in optimizer.param_groups]
        self.step()

    def get_lr(self) -> list[float]:
        """The rate that each group should have at `last_epoch`."""
        raise NotImplementedError("an LRScheduler needs a get_lr() method")

    def get_last_lr(self) -> list[float]:
        """The rate that each group has now."""
        return [group["lr"] for group in self.optimizer.param_groups]

    def step(self, epoch: Any = None) -> None:
        """Move on by one epoch, or jump to `epoch`."""
        _need(epoch is None or epoch >= 0, f"an epoch of at least 0, got {epoch}")
        self._move(epoch)

    @repeated
    def _move(self, epoch: Any) -> None:
        self._previous_epoch, self._step_count = self.last_epoch, self._step_count + 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set(self.get_lr())

    def state_dict(self) -> dict[str, Any]:
        """The progress. The rates are in the optimizer's state, and the curve is not saved."""
        left_out = "optimizer", "_factor", "_stages", "_given"
        return {name: x for name, x in vars(self).items() if name not in left_out}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over saved progress."""
        vars(self).update(state_dict)

    def _set(self, rates: list[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate


_LRScheduler = LRScheduler  # the older name, which many programs subclass


def _need(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"this scheduler needs {what}")


def _cosine(progress: float) -> float:
    """Half a wave, which falls from 1 to 0 as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


class LambdaLR(LRScheduler):
    """Sets the rate to its first value times `lr_lambda(epoch)`. A list has one for each group."""

    eta_min = 0.0  # the rate at a factor of 0, which the cosine schedules can raise

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1):
        self._factor = lr_lambda
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Each group's first rate, scaled by the factor at `last_epoch`."""
        each = self._factor if isinstance(self._factor, (list, tuple)) else None
        pairs = zip(self.base_lrs, each or [self._factor] * len(self.base_lrs), strict=True)
        return [self.eta_min + (base - self.eta_min) * f(self.last_epoch) for base, f in pairs]


class _Relative(LambdaLR):
    def get_lr(self) -> list[float]:
        before = self._factor(self._previous_epoch) if self._previous_epoch >= 0 else 1
        now, low = self._factor(self.last_epoch), self.eta_min
        if before == 0:  # no ratio leads up from zero
            return [lr + (base - low) * now for lr, base in zip(self.get_last_lr(), self.base_lrs)]
        return [low + (lr - low) * (now / before) for lr in self.get_last_lr()]


class StepLR(_Relative):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Any, step_size: int, gamma: float = 0.1, last_epoch: int = -1):
        _need(step_size > 0, f"a positive step_size, got {step_size}")
        super().__init__(optimizer, lambda epoch: gamma ** (epoch // step_size), last_epoch)


class MultiStepLR(_Relative):
    """Multiplies the rate by `gamma` at each epoch in `milestones`."""

    def __init__(self, optimizer: Any, milestones: Any, gamma: float = 0.1, last_epoch: int = -1):
        super().__init__(optimizer, lambda n: gamma ** sum(m <= n for m in milestones), last_epoch)


class ExponentialLR(_Relative):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1):
        super().__init__(optimizer, lambda epoch: gamma**epoch, last_epoch)


class LinearLR(_Relative):
    """Scales the rate by a factor that moves in a straight line, over `total_iters` epochs."""

    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1.0,
        total_iters: int = 5, last_epoch: int = -1,
    ):  # fmt: skip
        _need(0 < start_factor <= 1 and 0 <= end_factor <= 1, "factors in (0, 1] and [0, 1]")
        start, slope = start_factor, (end_factor - start_factor) / max(total_iters, 1)
        super().__init__(optimizer, lambda n: start + slope * min(n, total_iters), last_epoch)


class CosineAnnealingLR(_Relative):
    """Lowers the rate to `eta_min` along half a cosine wave of `T_max` epochs."""

    def __init__(self, optimizer: Any, T_max: int, eta_min: float = 0.0, last_epoch: int = -1):
        self.eta_min = eta_min
        super().__init__(optimizer, lambda epoch: _cosine(epoch / T_max), last_epoch)


class CosineAnnealingWarmRestarts(LambdaLR):
    """Cosine falls, each from the top and `T_mult` times as long as the one before."""

    def __init__(
        self, optimizer: Any, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ):
        def factor(epoch: float, length: int = T_0) -> float:
            while epoch >= length:
                epoch, length = epoch - length, length * T_mult
            return _cosine(epoch / length)

        _need(T_0 >= 1 and T_mult >= 1, f"T_0 and T_mult of at least 1, got {T_0} and {T_mult}")
        self.eta_min = eta_min
        super().__init__(optimizer, factor, last_epoch)


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr` and lowers it again, as momentum goes 0.95, 0.85 and back."""

    def __init__(
        self, optimizer: Optimizer, max_lr: float, total_steps: int = 0, epochs: int = 0,
        steps_per_epoch: int = 0, pct_start: float = 0.3, anneal_strategy: str = "cos",
        cycle_momentum: bool = True, *, div_factor: float = 25.0, final_div_factor: float = 1e4,
        last_epoch: int = -1,
    ):  # fmt: skip
        self.total_steps = total_steps or epochs * steps_per_epoch
        _need(self.total_steps > 0, "a positive total_steps, or epochs and steps_per_epoch")
        _need(0 <= pct_start <= 1, f"a pct_start in [0, 1], got {pct_start}")
        _need(anneal_strategy in ("cos", "linear"), "an anneal_strategy of 'cos' or 'linear'")
        self._peak, self._is_linear = pct_start * self.total_steps - 1, anneal_strategy == "linear"
        self.cycle_momentum = cycle_momentum
        for group in optimizer.param_groups:
            _need("momentum" in group or "betas" in group or not cycle_momentum, "a momentum")
            first = max_lr / div_factor
            group.update(initial_lr=first, max_lr=max_lr, min_lr=first / final_div_factor)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """The rates on the way to the peak or from it. It also sets the momentum."""
        step, groups = self.last_epoch, self.optimizer.param_groups
        _need(step <= self.total_steps, f"to stop after total_steps, which is {self.total_steps}")
        foot, low = (0, "initial_lr") if step <= self._peak else (self.total_steps - 1, "min_lr")
        away = (step - self._peak) / (foot - self._peak) if foot != self._peak else 0
        height = 1 - away if self._is_linear else _cosine(away)
        for group in groups if self.cycle_momentum else []:
            if "betas" in group:
                group["betas"] = (0.95 - 0.1 * height, group["betas"][1])
            else:
                group["momentum"] = 0.95 - 0.1 * height
        return [group[low] + (group["max_lr"] - group[low]) * height for group in groups]


class SequentialLR(LRScheduler):
    """Follows one scheduler after another. At each milestone the next starts from its epoch 0."""

    def __init__(self, optimizer: Any, schedulers: Any, milestones: Any, last_epoch: int = -1):
        _need(all(each.optimizer is optimizer for each in schedulers), "one optimizer throughout")
        _need(ReduceLROnPlateau not in map(type, schedulers), "schedulers that take no metric")
        self._stages = list(zip([0, *milestones], schedulers, strict=True))
        super().__init__(optimizer, last_epoch)

    @repeated
    def step(self) -> None:
        """Step the scheduler whose turn it is."""
        self.last_epoch += 1
        start, scheduler = [stage for stage in self._stages if stage[0] <= self.last_epoch][-1]
        if self.last_epoch == start:  # undo what the other schedulers did to the rate
            self._set(self.base_lrs)
        scheduler.last_epoch = self.last_epoch - start - 1
        scheduler.step()


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has stalled for more than `patience` epochs."""

    def __init__(
        self, optimizer: Optimizer, mode: str = "min", factor: float = 0.1, patience: int = 10,
        threshold: float = 1e-4, *, cooldown: int = 0, min_lr: float = 0,
    ):  # fmt: skip
        _need(mode in ("min", "max") and factor < 1, "a mode of 'min' or 'max' and a factor < 1")
        self.optimizer, self.factor, self.patience = optimizer, factor, patience
        self.threshold, self.min_lr, self._sign = threshold, min_lr, -1 if mode == "min" else 1
        self.best, self.num_bad_epochs, self.last_epoch = -self._sign * math.inf, 0, 0
        self.cooldown, self.cooldown_counter = cooldown, 0

    def step(self, metrics: Any) -> None:  # type: ignore[override]
        """Take this epoch's metric, such as the validation loss."""
        not_captured("steps a ReduceLROnPlateau")
        self.last_epoch, self.num_bad_epochs = self.last_epoch + 1, self.num_bad_epochs + 1
        if self._sign * float(metrics) > self.best * (self._sign + self.threshold):
            self.best, self.num_bad_epochs = float(metrics), 0
        if self.cooldown_counter:  # the epochs just after a cut do not count
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            pairs = [(lr, max(lr * self.factor, self.min_lr)) for lr in self.get_last_lr()]
            self._set([lower if lr - lower > 1e-8 else lr for lr, lower in pairs])
