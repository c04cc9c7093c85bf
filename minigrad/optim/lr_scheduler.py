"""Schedules for the learning rate. Each `step()` rewrites "lr" in the optimizer's groups.

Most schedules are chainable: `get_lr` gives the next rate from the present one. So two of them on
one optimizer combine, and a rate that you set by hand carries on. A jump to an epoch has no present
rate to go by, and uses the closed form. Settings and progress are plain attributes, with PyTorch's
names: they may be edited, and they are the state dict.
"""

import inspect
import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from types import FunctionType
from typing import Any

from ..repeating import not_captured, repeated
from . import older_states
from .optimizer import Optimizer
from .phases import phases

__all__ = ["LRScheduler", "LambdaLR", "MultiplicativeLR", "StepLR", "MultiStepLR", "ExponentialLR"]
__all__ += ["ConstantLR", "LinearLR", "PolynomialLR", "CosineAnnealingLR"]
__all__ += ["CosineAnnealingWarmRestarts", "CyclicLR", "OneCycleLR"]
__all__ += ["SequentialLR", "ChainedScheduler", "ReduceLROnPlateau"]

State = dict[str, Any]


class LRScheduler:
    """Subclass it and define `get_lr`. To resume, build it, then load the optimizer and it."""

    _is_initial = False  # true during the step that the constructor takes

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1):
        self.optimizer = optimizer
        groups = _groups(optimizer)
        if last_epoch == -1:
            for group in groups:
                group.setdefault("initial_lr", float(group["lr"]))
        elif not all("initial_lr" in group for group in groups):
            cure = "load the optimizer's saved state first"
            raise KeyError(f"last_epoch={last_epoch} needs an 'initial_lr' in each group: {cure}")
        self.base_lrs = [float(group["initial_lr"]) for group in groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count = 0
        self._is_initial = True
        self.step()
        self._is_initial = False

    def get_lr(self) -> list[float]:
        """The rate that each group should have at `last_epoch`."""
        raise NotImplementedError("an LRScheduler needs a get_lr() method")

    def _get_closed_form_lr(self) -> list[float]:
        """The same, without looking at the present rates."""
        return self.get_lr()

    def get_last_lr(self) -> list[float]:
        """The rate that this scheduler last gave each group."""
        return vars(self).get("_last_lr") or self._rates()

    def step(self, epoch: Any = None) -> None:
        """Move on by one epoch, or jump to `epoch`."""
        self._step(epoch)

    @repeated
    def _step(self, epoch: Any) -> None:
        self._step_count += 1
        if epoch is None:
            self.last_epoch += 1
            self._set(self.get_lr())
        else:
            self._jump(epoch)

    def _jump(self, epoch: Any) -> None:
        self.last_epoch = epoch
        self._set(self._get_closed_form_lr())

    def _rates(self, factor: float = 1) -> list[float]:
        return [float(group["lr"]) * factor for group in self.optimizer.param_groups]

    def _base_rates(self, factor: float) -> list[float]:
        return [base * factor for base in self.base_lrs]

    def _set(self, rates: list[float]) -> None:
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            group["lr"] = rate
        self._last_lr = list(rates)

    def state_dict(self) -> dict[str, Any]:
        """The settings and the progress. The rates in force are in the optimizer's state."""
        return {name: x for name, x in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take over saved settings and progress."""
        self.__setstate__(dict(state_dict))

    def __setstate__(self, state: State) -> None:
        vars(self).pop("_last_lr", None)
        vars(self).update(older_states.scheduler(state))

    def __repr__(self) -> str:
        names = inspect.signature(type(self).__init__).parameters.keys()
        shown = [name for name in names if name not in ("optimizer", "last_epoch")]
        settings = [f"{name}={vars(self)[name]!r}" for name in shown if name in vars(self)]
        progress = f"at epoch {self.last_epoch}, lr={self.get_last_lr()}"
        return f"{type(self).__name__}({', '.join(settings)}) {progress}"


_LRScheduler = LRScheduler  # the older name, which many programs subclass


def _need(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"this scheduler needs {what}")


def _groups(optimizer: Optimizer) -> list[dict[str, Any]]:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"this scheduler needs an Optimizer, got {type(optimizer).__name__}")
    return optimizer.param_groups


def _for_each_group(optimizer: Optimizer, name: str, setting: Any) -> list[Any]:
    count = len(_groups(optimizer))
    if not isinstance(setting, (list, tuple)):
        return [setting] * count
    _need(len(setting) == count, f"one {name} for each of {count} groups, got {len(setting)}")
    return list(setting)


def _cosine(progress: float) -> float:
    """Half a wave, which falls from 1 to 0 as `progress` goes from 0 to 1."""
    return (1 + math.cos(math.pi * progress)) / 2


def _between(start: float, end: float, fraction: float) -> float:
    return start + (end - start) * fraction


# Schedules that the user writes as a function


class _Functions(LRScheduler):
    """A function cannot be saved. Of a callable object, the attributes are."""

    def __init__(self, optimizer: Optimizer, lr_lambda: Any, last_epoch: int = -1):
        self.lr_lambdas = _for_each_group(optimizer, "lr_lambda", lr_lambda)
        if not all(map(callable, self.lr_lambdas)):
            raise TypeError(f"lr_lambda must be a function of the epoch, got {lr_lambda!r}")
        super().__init__(optimizer, last_epoch)

    def _scaled(self, rates: list[float]) -> list[float]:
        pairs = zip(rates, self.lr_lambdas, strict=True)
        return [rate * function(self.last_epoch) for rate, function in pairs]

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"lr_lambdas": list(map(_attributes, self.lr_lambdas))}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state = dict(state_dict)
        for function, attributes in zip(self.lr_lambdas, state.pop("lr_lambdas", [])):
            if attributes:
                vars(function).update(attributes)
        super().load_state_dict(state)


def _attributes(function: Any) -> State | None:
    if isinstance(function, FunctionType):
        return None
    return dict(getattr(function, "__dict__", {}))


class LambdaLR(_Functions):
    """Sets the rate to its first value times `lr_lambda(epoch)`. A list has one for each group."""

    def get_lr(self) -> list[float]:
        return self._scaled(self.base_lrs)


class MultiplicativeLR(_Functions):
    """Multiplies the rate by `lr_lambda(epoch)` every epoch."""

    def get_lr(self) -> list[float]:
        if self._is_initial:
            return self._rates()
        return self._scaled(self._rates())


# Chainable schedules


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` epochs."""

    def __init__(self, optimizer: Any, step_size: int, gamma: float = 0.1, last_epoch: int = -1):
        _need(step_size > 0, f"a positive step_size, got {step_size}")
        self.step_size = step_size
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        is_due = self.last_epoch != 0 and self.last_epoch % self.step_size == 0
        return self._rates(self.gamma if is_due else 1)

    def _get_closed_form_lr(self) -> list[float]:
        return self._base_rates(self.gamma ** (self.last_epoch // self.step_size))


class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each epoch in `milestones`."""

    def __init__(self, optimizer: Any, milestones: Any, gamma: float = 0.1, last_epoch: int = -1):
        self.milestones = Counter(map(_plain, milestones))
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._rates(self.gamma ** self.milestones.get(self.last_epoch, 0))

    def _get_closed_form_lr(self) -> list[float]:
        passed = sum(n for epoch, n in self.milestones.items() if epoch <= self.last_epoch)
        return self._base_rates(self.gamma**passed)


def _plain(number: Any) -> Any:
    """A Python number, from one of NumPy's or a tensor."""
    return number.item() if hasattr(number, "item") else number


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1):
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return self._rates(1 if self._is_initial else self.gamma)

    def _get_closed_form_lr(self) -> list[float]:
        return self._base_rates(self.gamma**self.last_epoch)


class ConstantLR(LRScheduler):
    """Scales the rate by `factor` for the first `total_iters` epochs."""

    def __init__(
        self, optimizer: Any, factor: float = 1 / 3, total_iters: int = 5, last_epoch: int = -1
    ):
        _need(0 <= factor <= 1, f"a factor in [0, 1], got {factor}")
        self.factor = factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch == 0:
            return self._rates(self.factor)
        if self.last_epoch == self.total_iters:
            return self._rates(1 / self.factor)
        return self._rates()

    def _get_closed_form_lr(self) -> list[float]:
        return self._base_rates(self.factor if self.last_epoch < self.total_iters else 1)


class LinearLR(LRScheduler):
    """Scales the rate by a factor that moves in a straight line, over `total_iters` epochs."""

    def __init__(
        self, optimizer: Optimizer, start_factor: float = 1 / 3, end_factor: float = 1.0,
        total_iters: int = 5, last_epoch: int = -1,
    ):  # fmt: skip
        _need(0 < start_factor <= 1 and 0 <= end_factor <= 1, "factors in (0, 1] and [0, 1]")
        self.start_factor = start_factor
        self.end_factor = end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: float) -> float:
        progress = min(epoch, self.total_iters) / max(self.total_iters, 1)
        return _between(self.start_factor, self.end_factor, progress)

    def get_lr(self) -> list[float]:
        epoch = self.last_epoch
        if epoch == 0:
            return self._rates(self.start_factor)
        if self._is_initial or epoch > self.total_iters:
            return self._rates()
        return self._rates(self._factor(epoch) / self._factor(epoch - 1))

    def _get_closed_form_lr(self) -> list[float]:
        return self._base_rates(self._factor(self.last_epoch))


class PolynomialLR(LRScheduler):
    """Scales the rate by the fraction of `total_iters` that is left, raised to `power`."""

    def __init__(
        self, optimizer: Any, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ):
        self.total_iters = total_iters
        self.power = power
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        left = self.total_iters - self.last_epoch
        if self._is_initial or left < 0:
            return self._rates()
        return self._rates((left / (left + 1)) ** self.power)

    def _get_closed_form_lr(self) -> list[float]:
        left = max(self.total_iters - self.last_epoch, 0)
        return self._base_rates((left / self.total_iters) ** self.power)


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine wave of `T_max` epochs."""

    def __init__(self, optimizer: Any, T_max: int, eta_min: float = 0.0, last_epoch: int = -1):
        self.T_max = T_max
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self._is_initial:
            return self._rates()
        before = _cosine((self.last_epoch - 1) / self.T_max)
        now = _cosine(self.last_epoch / self.T_max)
        if before == 0:  # no ratio leads up from the bottom of the wave
            pairs = zip(self._rates(), self.base_lrs, strict=True)
            return [rate + (base - self.eta_min) * now for rate, base in pairs]
        return [_between(self.eta_min, rate, now / before) for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        height = _cosine(self.last_epoch / self.T_max)
        return [_between(self.eta_min, base, height) for base in self.base_lrs]


# Schedules that set the rate outright


class CosineAnnealingWarmRestarts(LRScheduler):
    """Cosine falls, each from the top and `T_mult` times as long as the one before."""

    def __init__(
        self, optimizer: Any, T_0: int, T_mult: int = 1, eta_min: float = 0.0, last_epoch: int = -1
    ):
        _need(T_0 >= 1 and T_mult >= 1, f"T_0 and T_mult of at least 1, got {T_0} and {T_mult}")
        self.T_0 = T_0
        self.T_mult = T_mult
        self.eta_min = eta_min
        self.T_i = T_0  # the length of this fall
        self.T_cur: float = last_epoch  # how much of it is done
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        height = _cosine(self.T_cur / self.T_i)
        return [_between(self.eta_min, base, height) for base in self.base_lrs]

    @repeated
    def _step(self, epoch: Any) -> None:
        if epoch is None and self.last_epoch >= 0:
            self.last_epoch += 1
            self.T_cur += 1
            if self.T_cur >= self.T_i:
                self.T_cur %= self.T_i
                self.T_i *= self.T_mult
        else:
            self._place(epoch or 0)
        self._set(self.get_lr())

    def _place(self, epoch: float) -> None:
        """Find the fall that `epoch` is in. It may be a fraction."""
        _need(epoch >= 0, f"an epoch of at least 0, got {epoch}")
        self.last_epoch = math.floor(epoch)
        self.T_i = self.T_0
        self.T_cur = epoch % self.T_0 if self.T_mult == 1 else epoch
        while self.T_cur >= self.T_i:
            self.T_cur -= self.T_i
            self.T_i *= self.T_mult

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(state_dict)
        if "T_cur" not in state_dict:  # release 0.1 saved only the epoch
            self._place(self.last_epoch)


class CyclicLR(LRScheduler):
    """Moves the rate from `base_lr` to `max_lr` and back, again and again, and momentum inversely.

    The peaks stay ("triangular"), halve ("triangular2"), or shrink by `gamma` a step ("exp_range").
    """

    def __init__(
        self, optimizer: Optimizer, base_lr: Any, max_lr: Any, step_size_up: int = 2000,
        step_size_down: int | None = None, mode: str = "triangular", gamma: float = 1.0,
        scale_fn: Any = None, scale_mode: str = "cycle", cycle_momentum: bool = True,
        base_momentum: Any = 0.8, max_momentum: Any = 0.9, last_epoch: int = -1,
    ):  # fmt: skip
        modes = "triangular", "triangular2", "exp_range"
        _need(mode in modes or scale_fn is not None, f"a scale_fn, or a mode among {modes}")
        bases = _for_each_group(optimizer, "base_lr", base_lr)
        self.max_lrs = _for_each_group(optimizer, "max_lr", max_lr)
        self.base_momentums = _for_each_group(optimizer, "base_momentum", base_momentum)
        self.max_momentums = _for_each_group(optimizer, "max_momentum", max_momentum)
        self.use_beta1 = _check_momentum(optimizer, cycle_momentum)
        self.cycle_momentum = cycle_momentum
        down = step_size_up if step_size_down is None else step_size_down
        self.total_size = step_size_up + down
        _need(step_size_up > 0, f"a positive step_size_up, got {step_size_up}")
        self.step_ratio = step_size_up / self.total_size
        self.mode = mode
        self.gamma = gamma
        self._scale_fn_custom = scale_fn
        self.scale_mode = scale_mode
        if last_epoch == -1:
            for group, base in zip(optimizer.param_groups, bases):
                group["lr"] = base
        super().__init__(optimizer, last_epoch)
        self.base_lrs = bases

    def _peak(self, cycle: int) -> float:
        """How high this cycle goes, from 0 to 1. Cycles count from 1."""
        if self._scale_fn_custom is not None:
            return self._scale_fn_custom(cycle if self.scale_mode == "cycle" else self.last_epoch)
        if self.mode == "triangular2":
            return 0.5 ** (cycle - 1)
        return self.gamma**self.last_epoch if self.mode == "exp_range" else 1

    def get_lr(self) -> list[float]:
        """The rates at this point of the cycle. It also sets the momentum."""
        done, phase = divmod(self.last_epoch / self.total_size, 1)
        is_rising = phase <= self.step_ratio
        height = phase / self.step_ratio if is_rising else (1 - phase) / (1 - self.step_ratio)
        height *= self._peak(int(done) + 1)
        if self.cycle_momentum:
            momenta = zip(self.optimizer.param_groups, self.max_momentums, self.base_momentums)
            for group, high, low in momenta:
                _set_momentum(group, _between(high, low, height))
        return [_between(low, high, height) for low, high in zip(self.base_lrs, self.max_lrs)]

    def state_dict(self) -> dict[str, Any]:
        attributes = _attributes(self._scale_fn_custom) or None
        return super().state_dict() | {"_scale_fn_custom": attributes}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state = dict(state_dict)
        attributes = state.pop("_scale_fn_custom", None)
        if attributes:
            vars(self._scale_fn_custom).update(attributes)
        super().load_state_dict(state)


def _check_momentum(optimizer: Optimizer, is_needed: bool) -> bool:
    """Whether the optimizer's momentum is the first of its betas."""
    has_betas = "betas" in optimizer.defaults
    has_momentum = has_betas or "momentum" in optimizer.defaults
    _need(has_momentum or not is_needed, "a momentum, or cycle_momentum=False")
    return has_betas


def _set_momentum(group: dict[str, Any], momentum: float) -> None:
    if "betas" in group:
        group["betas"] = (momentum, *group["betas"][1:])
    else:
        group["momentum"] = momentum


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr` and lowers it again, while momentum does the opposite."""

    def __init__(
        self, optimizer: Optimizer, max_lr: Any, total_steps: int | None = None,
        epochs: int | None = None, steps_per_epoch: int | None = None, pct_start: float = 0.3,
        anneal_strategy: str = "cos", cycle_momentum: bool = True, base_momentum: Any = 0.85,
        max_momentum: Any = 0.95, div_factor: float = 25.0, final_div_factor: float = 1e4,
        three_phase: bool = False, last_epoch: int = -1,
    ):  # fmt: skip
        self.total_steps = total_steps or (epochs or 0) * (steps_per_epoch or 0)
        _need(self.total_steps > 0, "a positive total_steps, or epochs and steps_per_epoch")
        _need(0 <= pct_start <= 1, f"a pct_start in [0, 1], got {pct_start}")
        _need(anneal_strategy in ("cos", "linear"), "an anneal_strategy of 'cos' or 'linear'")
        peaks = _for_each_group(optimizer, "max_lr", max_lr)
        lows = _for_each_group(optimizer, "base_momentum", base_momentum)
        highs = _for_each_group(optimizer, "max_momentum", max_momentum)
        self.use_beta1 = _check_momentum(optimizer, cycle_momentum)
        self.cycle_momentum = cycle_momentum
        self._anneal_func_type = anneal_strategy
        top = pct_start * self.total_steps - 1
        self._schedule_phases = phases(top, self.total_steps, three_phase)
        if last_epoch == -1:
            for group, peak, low, high in zip(optimizer.param_groups, peaks, lows, highs):
                first = peak / div_factor
                group.update(initial_lr=first, max_lr=peak, min_lr=first / final_div_factor)
                if cycle_momentum:
                    group.update(base_momentum=low, max_momentum=high)
        super().__init__(optimizer, last_epoch)

    def _phase(self) -> tuple[State, float]:
        """The phase that `last_epoch` is in, and the fraction of its change that is done."""
        start = 0
        for phase in self._schedule_phases:
            if self.last_epoch <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        length = phase["end_step"] - start
        progress = (self.last_epoch - start) / length if length else 1
        if self._anneal_func_type == "linear":
            return phase, progress
        return phase, 1 - _cosine(progress)

    def get_lr(self) -> list[float]:
        """The rates on the way to the peak or from it. It also sets the momentum."""
        _need(self.last_epoch <= self.total_steps, f"to stop after {self.total_steps} total_steps")
        phase, fraction = self._phase()
        rates = []
        for group in self.optimizer.param_groups:
            ends = older_states.ONE_CYCLE_MOMENTA | group
            rates.append(_between(ends[phase["start_lr"]], ends[phase["end_lr"]], fraction))
            momentum = _between(
                ends[phase["start_momentum"]], ends[phase["end_momentum"]], fraction
            )
            if self.cycle_momentum:
                _set_momentum(group, momentum)
        return rates


# Schedules made of others


class _Several(LRScheduler):
    def __init__(self, optimizer: Optimizer, schedulers: Sequence[LRScheduler]):
        _need(len(schedulers) > 0, "at least one scheduler")
        for each in schedulers:
            _need(each.optimizer is optimizer, "one optimizer throughout")
            _need(not isinstance(each, ReduceLROnPlateau), "schedulers that take no metric")
        self.optimizer = optimizer
        self._schedulers = list(schedulers)

    def _rewind(self) -> None:
        """Take back the step that each scheduler took when it was built."""
        for each in self._schedulers:
            if isinstance(each, _Several):
                each._rewind()
            else:
                each.last_epoch -= 1

    def _reset_rates(self) -> None:
        self._set([group["initial_lr"] for group in self.optimizer.param_groups])

    def state_dict(self) -> dict[str, Any]:
        inner = [each.state_dict() for each in self._schedulers]
        return super().state_dict() | {"_schedulers": inner}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        state = dict(state_dict)
        inner = state.pop("_schedulers")
        count = len(self._schedulers)
        _need(len(inner) == count, f"the state of {count} schedulers, got {len(inner)}")
        super().load_state_dict(state)
        for each, saved in zip(self._schedulers, inner):
            each.load_state_dict(saved)


class SequentialLR(_Several):
    """Follows one scheduler after another. At each milestone the next starts from its epoch 0."""

    def __init__(self, optimizer: Any, schedulers: Any, milestones: Any, last_epoch: int = -1):
        super().__init__(optimizer, schedulers)
        _need(len(milestones) == len(schedulers) - 1, "a milestone between each two schedulers")
        self._milestones = list(map(_plain, milestones))
        self.last_epoch = last_epoch + 1
        self._rewind()
        self._reset_rates()
        self._initial_step()

    def _initial_step(self) -> None:
        self._schedulers[bisect_right(self._milestones, 0)]._initial_step()
        self._last_lr = self._rates()

    def _jump(self, epoch: Any) -> None:
        """Its turn has come in another SequentialLR."""
        self.last_epoch = epoch
        self._schedulers[bisect_right(self._milestones, epoch)]._jump(epoch)
        self._last_lr = self._rates()

    @repeated
    def step(self) -> None:
        """Step the scheduler whose turn it is."""
        self.last_epoch += 1
        scheduler = self._schedulers[bisect_right(self._milestones, self.last_epoch)]
        if self.last_epoch in self._milestones:
            scheduler._jump(0)
        else:
            scheduler.step()
        self._last_lr = scheduler.get_last_lr()

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict(older_states.sequence(state_dict, self._milestones))


class ChainedScheduler(_Several):
    """Steps all its schedulers, in order."""

    def __init__(self, schedulers: Any, optimizer: Any = None):
        _need(len(schedulers) > 0, "at least one scheduler")
        super().__init__(optimizer or schedulers[0].optimizer, schedulers)
        self._last_lr = self._rates()

    def _initial_step(self) -> None:
        for each in self._schedulers:
            each._initial_step()
        self._last_lr = self._rates()

    def _jump(self, epoch: Any) -> None:
        """Its turn has come in a SequentialLR."""
        self._reset_rates()
        for each in self._schedulers:
            each.last_epoch = epoch - 1
        self._initial_step()

    @repeated
    def step(self) -> None:
        """Move each on by one epoch."""
        for each in self._schedulers:
            each.step()
        self._last_lr = self._rates()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._schedulers})"


# A schedule that follows a metric


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has stalled for more than `patience` epochs."""

    def __init__(
        self, optimizer: Optimizer, mode: str = "min", factor: float = 0.1, patience: int = 10,
        threshold: float = 1e-4, threshold_mode: str = "rel", cooldown: int = 0, min_lr: Any = 0,
        eps: float = 1e-8,
    ):  # fmt: skip
        _need(mode in ("min", "max"), f"a mode of 'min' or 'max', got {mode!r}")
        _need(threshold_mode in ("rel", "abs"), "a threshold_mode of 'rel' or 'abs'")
        _need(factor < 1, f"a factor below 1, got {factor}")
        self.min_lrs = _for_each_group(optimizer, "min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, (list, tuple)) else min_lr
        self.optimizer = optimizer
        self.mode = mode
        self.factor = factor
        self.patience = patience
        self.threshold = threshold
        self.threshold_mode = threshold_mode
        self.cooldown = cooldown
        self.eps = eps
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._rates()

    @property
    def in_cooldown(self) -> bool:
        """Whether this is one of the epochs just after a cut, which do not count."""
        return self.cooldown_counter > 0

    def step(self, metrics: Any, epoch: Any = None) -> None:  # type: ignore[override]
        """Take this epoch's metric, such as the validation loss."""
        not_captured("steps a ReduceLROnPlateau")
        metric = float(metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._is_better(metric):
            self.best = metric
            self.num_bad_epochs = 0
        if self.in_cooldown:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        if self.num_bad_epochs > self.patience:
            self._reduce()
            self.cooldown_counter = self.cooldown
            self.num_bad_epochs = 0
        self._last_lr = self._rates()

    def _is_better(self, metric: float) -> bool:
        sign = -1 if self.mode == "min" else 1
        if self.threshold_mode == "rel":
            to_beat = self.best * (1 + sign * self.threshold)
        else:
            to_beat = self.best + sign * self.threshold
        return sign * metric > sign * to_beat

    def _reduce(self) -> None:
        groups = self.optimizer.param_groups
        if len(groups) != len(self.min_lrs):
            _need(self.default_min_lr is not None, "an entry in min_lrs for each group")
            self.min_lrs = [self.default_min_lr] * len(groups)
        for group, rate, floor in zip(groups, self._rates(), self.min_lrs):
            lower = max(rate * self.factor, floor)
            if rate - lower > self.eps:
                group["lr"] = lower
