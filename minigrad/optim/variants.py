"""Adam's relatives. Their formulas are laid out as those of rules.py, and have twins in C too."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core import Tensor
from ..repeating import Arguments, repeated
from .rules import Hint, _decayed, _formula, _mean_square, _Rule, check_betas

Betas = tuple[float, float]

LEAST_SAMPLES = 5  # RAdam: the variance of 1 / sqrt(v) is finite only with more than 4 behind it
PRODUCT = "mu_product"  # NAdam: in a parameter's state, the product of all the momenta so far
WARMING = 0.96  # NAdam: the base of the paper's schedule for the momentum


def adamax_step(
    p: Any, m: Any, u: Any, g: Any, lr: Any, l2: Any, m_rate: Any, keep: Any, eps: Any
) -> Any:
    g = _decayed(g, p, l2)
    m = m + m_rate * (g - m)
    u = np.maximum(keep * u, np.abs(g) + eps)
    return p - lr * m / u, m, u


def mixed_adam_step(
    p: Any, m: Any, v: Any, g: Any, l2: Any, shrink: Any, m_rate: Any, v_rate: Any, unbias: Any,
    eps: Any, m_lr: Any, g_lr: Any, plain_lr: Any,
) -> Any:  # fmt: skip
    g = _decayed(g, p, l2)
    m = m + m_rate * (g - m)
    v = _mean_square(v, g, v_rate)
    scaled = (m_lr * m + g_lr * g) / (np.sqrt(v) * unbias + eps)
    return shrink * p - scaled - plain_lr * m, m, v


def nadam_step(
    p: Any, m: Any, v: Any, g: Any, product: Any, l2: Any, shrink: Any, m_rate: Any, v_rate: Any,
    unbias: Any, eps: Any, lr: Any, momentum: Any, ahead: Any,
) -> Any:  # fmt: skip
    m_lr = lr * ahead / (1 - product * ahead)
    g_lr = lr * (1 - momentum) / (1 - product)
    return mixed_adam_step(p, m, v, g, l2, shrink, m_rate, v_rate, unbias, eps, m_lr, g_lr, 0)


def product_step(product: Any, factor: Any) -> Any:
    return product * factor


class _Variant(_Rule):
    def _check_settings(self, group: dict[str, Any]) -> None:
        super()._check_settings(group)
        check_betas(type(self).__name__, group["betas"])


class Adamax(_Variant):
    """Adam that scales by the largest recent gradient, and not by a mean square."""

    _state_keys = ("step", "exp_avg", "exp_inf")
    _steps = {2: adamax_step}

    def __init__(
        self, params: Iterable[Any], lr: float = 2e-3, betas: Betas = (0.9, 0.999),
        eps: float = 1e-8, weight_decay: float = 0, foreach: Hint = None, *,
        maximize: bool = False,
    ) -> None:  # fmt: skip
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, settings, foreach, maximize=maximize)

    def _numbers(self, group: dict[str, Any], step: int) -> list[float]:
        beta1, beta2 = group["betas"]
        step_size = group["lr"] / (1 - beta1**step)
        return [step_size, group["weight_decay"], 1 - beta1, beta2, group["eps"]]


class _Mixed(_Variant):
    _added_later = {"decoupled_weight_decay": False}

    def _shared_numbers(self, group: dict[str, Any], step: int) -> list[float]:
        """From `l2` to `unbias`."""
        beta1, beta2 = group["betas"]
        decay = [group["weight_decay"], 1]
        if group["decoupled_weight_decay"]:
            decay = [0, 1 - group["lr"] * group["weight_decay"]]
        return [*decay, 1 - beta1, 1 - beta2, 1 / math.sqrt(1 - beta2**step)]


class NAdam(_Mixed):
    """Adam with Nesterov's momentum, which looks one step ahead."""

    _state_keys = ("step", "exp_avg", "exp_avg_sq")
    _steps = {2: nadam_step}

    def __init__(
        self, params: Iterable[Any], lr: float = 2e-3, betas: Betas = (0.9, 0.999),
        eps: float = 1e-8, weight_decay: float = 0, momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False, *, foreach: Hint = None, maximize: bool = False,
    ) -> None:  # fmt: skip
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        settings["momentum_decay"] = momentum_decay
        settings["decoupled_weight_decay"] = decoupled_weight_decay
        super().__init__(params, settings, foreach, maximize=maximize)

    @staticmethod
    def _momentum(group: dict[str, Any], step: int) -> float:
        """It grows from half of beta1 to the whole."""
        return group["betas"][0] * (1 - WARMING ** (step * group["momentum_decay"]) / 2)

    @repeated
    def _next_momentum(self, p: Tensor, group: dict[str, Any]) -> Arguments:
        return Arguments([float(self._momentum(group, self.state[p]["step"] + 1))])

    def _prepared(self, group: dict[str, Any]) -> list[Any]:
        due = super()._prepared(group)
        for p, _ in due:
            if PRODUCT not in self.state[p]:
                self.state[p] |= {PRODUCT: p.new_ones((), dtype=p.dtype.wide)}
        return due

    def _restored(self, saved: dict[str, Any], p: Tensor) -> dict[str, Any]:
        others = {key: x for key, x in saved.items() if key != PRODUCT}
        if others and PRODUCT not in saved:
            raise ValueError(f"NAdam.load_state_dict: {PRODUCT} is missing")
        product = p.new_full((), saved.get(PRODUCT, 1), dtype=p.dtype.wide)
        return super()._restored(others, p) | {PRODUCT: product}

    def _advance(self, p: Tensor, group: dict[str, Any]) -> list[Any]:
        """A small kernel takes this step's momentum into the product, which the step then reads."""
        product = self.state[p][PRODUCT]._array
        factor = self._next_momentum(p, group)
        p.device.map(_formula(product_step, 1, 1), product.dtype, [product], factor)
        return [product, *super()._advance(p, group)]

    def _numbers(self, group: dict[str, Any], step: int) -> list[float]:
        momenta = self._momentum(group, step), self._momentum(group, step + 1)
        return [*self._shared_numbers(group, step), group["eps"], group["lr"], *momenta]


class RAdam(_Mixed):
    """Rectified Adam: it trusts the scale only as far as there have been gradients to measure."""

    _state_keys = ("step", "exp_avg", "exp_avg_sq")
    _steps = {2: mixed_adam_step}

    def __init__(
        self, params: Iterable[Any], lr: float = 1e-3, betas: Betas = (0.9, 0.999),
        eps: float = 1e-8, weight_decay: float = 0, decoupled_weight_decay: bool = False, *,
        foreach: Hint = None, maximize: bool = False,
    ) -> None:  # fmt: skip
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        settings["decoupled_weight_decay"] = decoupled_weight_decay
        super().__init__(params, settings, foreach, maximize=maximize)

    def _numbers(self, group: dict[str, Any], step: int) -> list[float]:
        beta1, beta2 = group["betas"]
        *shared, unbias = self._shared_numbers(group, step)
        step_size = group["lr"] / (1 - beta1**step)
        # v is as good as a plain mean of so many squares: `most` in the end, and `now` so far.
        most = 2 / (1 - beta2) - 1
        now = most - 2 * step * beta2**step / (1 - beta2**step)
        if now <= LEAST_SAMPLES:
            return [*shared, unbias, 1, 0, 0, step_size]
        trust = math.sqrt((now - 4) * (now - 2) * most / ((most - 4) * (most - 2) * now))
        return [*shared, unbias, group["eps"] * unbias, step_size * trust, 0, 0]
