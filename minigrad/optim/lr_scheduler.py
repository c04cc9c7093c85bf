"""Schedules for the learning rate. Each `step()` rewrites "lr" in the optimizer's groups.

Most schedules are a curve of factors, and a step multiplies the present rate by the curve's change.
So two schedules on one optimizer combine, and a rate that you set by hand carries on. LambdaLR,
CosineAnnealingWarmRestarts and OneCycleLR instead work out the rate afresh at each step.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .optimizer import Optimizer

__all__ = [
    "ConstantLR", "CosineAnnealingLR", "CosineAnnealingWarmRestarts", "ExponentialLR",
    "LRScheduler", "LambdaLR", "LinearLR", "MultiStepLR", "OneCycleLR", "ReduceLROnPlateau",
    "SequentialLR", "StepLR",
]  # fmt: skip


class LRScheduler:
    """Subclass it and define `get_lr`. To resume, pass `last_epoch` or use `load_state_dict`."""

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        for group in _groups(optimizer):
            if last_epoch != -1 and "initial_lr" not in group:
                raise KeyError("no 'initial_lr' to resume from: load the optimizer's state first")
            group.setdefault("initial_lr", float(group["lr"]))
        self.optimizer, self.last_epoch, self._step_count = optimizer, last_epoch, 0
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.step()

    def get_lr(self) -> list[float]:
        """The rate that each group should have at `last_epoch`."""
        raise NotImplementedError("an LRScheduler needs a get_lr() method")

    def get_last_lr(self) -> list[float]:
        """The rate that the last step gave each group."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Move on by one epoch, or jump to `epoch`."""
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set(self.get_lr() if epoch is None else self._after_jump())

    def state_dict(self) -> dict[str, Any]:
        """The settings and progress. The rates themselves are in the optimizer's state."""
        return {key: value for key, value in vars(self).items() if key != "optimizer"}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over saved settings and progress."""
        vars(self).update(state_dict)

    def _after_jump(self) -> list[float]:
        return self.get_lr()

    def _rates(self) -> list[float]:
        return [group["lr"] for group in self.optimizer.param_groups]

    def _set(self, rates: Iterable[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate
        self._last_lr = self._rates()


_LRScheduler = LRScheduler  # the older name, which many programs subclass


def _groups(optimizer: Optimizer) -> list[dict[str, Any]]:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"a scheduler needs an Optimizer, got {type(optimizer).__name__}")
    return optimizer.param_groups


def _per_group(optimizer: Optimizer, name: str, given: Any) -> list[Any]:
    count = len(_groups(optimizer))
    values = list(given) if isinstance(given, (list, tuple)) else [given] * count
    _need(len(values) == count, f"one {name}, or one for each of the {count} groups")
    return values


def _need(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"this scheduler needs {what}")


def _cosine(progress: float) -> float:
    """Half a wave, which falls from 1 to 0 as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


class _Curve(LRScheduler):
    """Left alone, the rate is eta_min + (base - eta_min) * _factor(epoch)."""

    eta_min = 0.0
    _gradual = False  # PyTorch's gradual schedules keep the rate that they are resumed with

    def _factor(self, epoch: float) -> float:
        raise NotImplementedError

    def get_lr(self) -> list[float]:
        epoch, low = self.last_epoch, self.eta_min
        now, before = self._factor(epoch), self._factor(epoch - 1) if epoch else 1
        if now == before or (self._gradual and epoch and self._step_count == 1):
            return self._rates()
        if before == 0:  # no ratio leads up from zero
            return [lr + (base - low) * now for lr, base in zip(self._rates(), self.base_lrs)]
        return [low + (lr - low) * (now / before) for lr in self._rates()]

    def _after_jump(self) -> list[float]:
        factor = self._factor(self.last_epoch)
        return [self.eta_min + (base - self.eta_min) * factor for base in self.base_lrs]


class StepLR(_Curve):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        _need(step_size > 0, f"a positive step_size, got {step_size}")
        self.step_size, self.gamma = step_size, gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.gamma ** (epoch // self.step_size)


class MultiStepLR(_Curve):
    """Multiplies the rate by `gamma` at each epoch in `milestones`."""

    def __init__(
        self, optimizer: Optimizer, milestones: Any, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.milestones, self.gamma = Counter(milestones), gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.gamma ** sum(n for at, n in self.milestones.items() if at <= epoch)


class ExponentialLR(_Curve):
    """Multiplies the rate by `gamma` every epoch."""

    _gradual = True

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.gamma**epoch


class ConstantLR(_Curve):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    def __init__(
        self, optimizer: Optimizer, factor: float = 1 / 3, total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:  # fmt: skip
        _need(0 <= factor <= 1, f"a factor in [0, 1], got {factor}")
        self.factor, self.total_iters = factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_Curve):
    """Scales the rate by a factor that moves in a straight line, over `total_iters` epochs."""

    _gradual = True

    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1.0,
        total_iters: int = 5, last_epoch: int = -1,
    ) -> None:  # fmt: skip
        _need(0 < start_factor <= 1 and 0 <= end_factor <= 1, "factors in (0, 1] and [0, 1]")
        self.start_factor, self.end_factor, self.total_iters = start_factor, end_factor, total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        progress = min(epoch / self.total_iters, 1) if self.total_iters else 0
        return self.start_factor + (self.end_factor - self.start_factor) * progress


class CosineAnnealingLR(_Curve):
    """Lowers the rate to `eta_min` along half a cosine wave of `T_max` epochs."""

    _gradual = True

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        _need(T_max > 0, f"a positive T_max, got {T_max}")
        self.T_max, self.eta_min = T_max, eta_min
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        return _cosine(epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Cosine falls, each from the top and `T_mult` times as long as the one before."""

    def __init__(
        self, optimizer: Optimizer, T_0: int, T_mult: int = 1, eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:  # fmt: skip
        _need(T_0 >= 1 and T_mult >= 1, f"T_0 and T_mult of at least 1, got {T_0} and {T_mult}")
        self.T_0, self.T_mult, self.eta_min = T_0, T_mult, eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """The rates at `T_cur` epochs into a fall that lasts `T_i`."""
        _need(self.last_epoch >= 0, f"an epoch of at least 0, got {self.last_epoch}")
        self.T_cur, self.T_i = self.last_epoch, self.T_0
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        factor = _cosine(self.T_cur / self.T_i)
        return [self.eta_min + (base - self.eta_min) * factor for base in self.base_lrs]


class LambdaLR(LRScheduler):
    """Sets the rate to its first value times `lr_lambda(epoch)`. Each group may have its own."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1) -> None:
        self.lr_lambdas = _per_group(optimizer, "lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """Each group's first rate, times its function of `last_epoch`."""
        return [base * f(self.last_epoch) for base, f in zip(self.base_lrs, self.lr_lambdas)]

    def state_dict(self) -> dict[str, Any]:
        """Code is not saved, but the attributes of a callable object are."""
        attributes = [dict(getattr(f, "__dict__", {})) or None for f in self.lr_lambdas]
        return super().state_dict() | {"lr_lambdas": attributes}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over saved progress, and keep the functions."""
        for f, attributes in zip(self.lr_lambdas, state_dict["lr_lambdas"], strict=True):
            getattr(f, "__dict__", {}).update(attributes or {})
        super().load_state_dict({**state_dict, "lr_lambdas": self.lr_lambdas})


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr` and lowers it again, as momentum does the opposite."""

    def __init__(
        self, optimizer: Optimizer, max_lr: Any, total_steps: int | None = None,
        epochs: int | None = None, steps_per_epoch: int | None = None, pct_start: float = 0.3,
        anneal_strategy: str = "cos", cycle_momentum: bool = True, base_momentum: Any = 0.85,
        max_momentum: Any = 0.95, div_factor: float = 25.0, final_div_factor: float = 1e4,
        three_phase: bool = False, last_epoch: int = -1,
    ) -> None:  # fmt: skip
        total = (epochs or 0) * (steps_per_epoch or 0) if total_steps is None else total_steps
        _need(total > 0, "a positive total_steps, or epochs and steps_per_epoch")
        _need(0 <= pct_start <= 1, f"a pct_start in [0, 1], got {pct_start}")
        _need(anneal_strategy in ("cos", "linear"), "an anneal_strategy of 'cos' or 'linear'")
        self.total_steps, self.cycle_momentum = total, cycle_momentum
        self._anneal_func_type = anneal_strategy
        # The corners of the schedule: a step, and the settings that hold its rate and momentum.
        self._corners = [
            (0, "initial_lr", "max_momentum"),
            (pct_start * total - 1, "max_lr", "base_momentum"),
            *[(2 * pct_start * total - 2, "initial_lr", "max_momentum")] * three_phase,
            (total - 1, "min_lr", "max_momentum"),
        ]
        tops = _per_group(optimizer, "max_lr", max_lr)
        lows = _per_group(optimizer, "base_momentum", base_momentum)
        highs = _per_group(optimizer, "max_momentum", max_momentum)
        has_momentum = "momentum" in optimizer.defaults or "betas" in optimizer.defaults
        _need(has_momentum or not cycle_momentum, "momentum to cycle, or cycle_momentum=False")
        if last_epoch == -1:
            for group, top, low, high in zip(optimizer.param_groups, tops, lows, highs):
                first = top / div_factor
                group.update(initial_lr=first, max_lr=top, min_lr=first / final_div_factor)
                group.update(base_momentum=low, max_momentum=high)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        """The rates between the two corners around this step. It also sets the momentum."""
        step, groups = self.last_epoch, self.optimizer.param_groups
        _need(step <= self.total_steps, f"to stop after total_steps, which is {self.total_steps}")
        phases = list(zip(self._corners, self._corners[1:]))
        start, end = next((phase for phase in phases if step <= phase[1][0]), phases[-1])
        progress = (step - start[0]) / (end[0] - start[0]) if end[0] != start[0] else 1
        left = _cosine(progress) if self._anneal_func_type == "cos" else 1 - progress
        for group in groups if self.cycle_momentum else []:
            momentum = left * group[start[2]] + (1 - left) * group[end[2]]
            if "betas" in group:
                group["betas"] = (momentum, group["betas"][1])
            else:
                group["momentum"] = momentum
        return [left * group[start[1]] + (1 - left) * group[end[1]] for group in groups]


class SequentialLR(LRScheduler):
    """Follows one scheduler after another. At each milestone the next starts from its epoch 0."""

    def __init__(
        self, optimizer: Optimizer, schedulers: Sequence[LRScheduler], milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:  # fmt: skip
        _need(len(schedulers) == len(milestones) + 1, "one more scheduler than milestones")
        for each in schedulers:
            _need(each.optimizer is optimizer, "schedulers of the same optimizer")
            _need(not isinstance(each, ReduceLROnPlateau), "schedulers that take no metric")
        self._schedulers, self._milestones = list(schedulers), list(milestones)
        super().__init__(optimizer, last_epoch)

    def step(self, epoch: Any = None) -> None:
        """Step the scheduler whose turn it is."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        turn = bisect_right(self._milestones, self.last_epoch)
        elapsed = self.last_epoch - [0, *self._milestones][turn]
        if self.last_epoch == 0:  # undo what the schedulers did to the rate when they were made
            self._set(self.base_lrs)
        if elapsed == 0 or elapsed != self._schedulers[turn].last_epoch + 1:
            self._schedulers[turn].step(elapsed)
        else:
            self._schedulers[turn].step()
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        """The progress, with that of each scheduler inside."""
        return super().state_dict() | {"_schedulers": [s.state_dict() for s in self._schedulers]}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over saved progress, also in each scheduler inside."""
        for each, state in zip(self._schedulers, state_dict["_schedulers"], strict=True):
            each.load_state_dict(state)
        super().load_state_dict({**state_dict, "_schedulers": self._schedulers})


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has stalled for more than `patience` epochs."""

    def __init__(
        self, optimizer: Optimizer, mode: str = "min", factor: float = 0.1, patience: int = 10,
        threshold: float = 1e-4, threshold_mode: str = "rel", cooldown: int = 0, min_lr: Any = 0,
        eps: float = 1e-8,
    ) -> None:  # fmt: skip
        _need(factor < 1, f"a factor below 1, got {factor}")
        _need(mode in ("min", "max"), f"a mode of 'min' or 'max', got {mode!r}")
        _need(threshold_mode in ("rel", "abs"), "a threshold_mode of 'rel' or 'abs'")
        self.optimizer, self.min_lrs = optimizer, _per_group(optimizer, "min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, (list, tuple)) else min_lr
        self.mode, self.factor, self.patience, self.eps = mode, factor, patience, eps
        self.threshold, self.threshold_mode, self.cooldown = threshold, threshold_mode, cooldown
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._rates()

    def step(self, metrics: Any, epoch: Any = None) -> None:  # type: ignore[override]
        """Take this epoch's metric, such as the validation loss."""
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        value, sign = float(metrics), -1 if self.mode == "min" else 1
        margin = sign * self.threshold
        goal = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        self.num_bad_epochs += 1
        if sign * value > sign * goal:
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter > 0:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown_counter - 1, 0
        if self.num_bad_epochs > self.patience:
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
            self._reduce()
        self._last_lr = self._rates()

    def _reduce(self) -> None:
        if len(self.min_lrs) != len(self._rates()):  # a group has been added
            _need(self.default_min_lr is not None, "an entry in min_lrs for each new group")
            self.min_lrs = _per_group(self.optimizer, "min_lr", self.default_min_lr)
        for group, least in zip(self.optimizer.param_groups, self.min_lrs):
            lower = max(group["lr"] * self.factor, least)
            if group["lr"] - lower > self.eps:
                group["lr"] = lower
