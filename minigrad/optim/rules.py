"""The optimizers. Each step is a formula over elements: here in NumPy, and in
cl_kernels/optimizers.cl in C."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core.device import Formula
from ..core.tensor import Tensor
from ..ops.creation import zeros_like
from .optimizer import Optimizer


def _decayed(g: Any, p: Any, l2: Any) -> Any:
    return g + l2 * p if l2 else g


def _mean_square(old: Any, g: Any, rate: Any) -> Any:
    return (1 - rate) * old + rate * g * g


def sgd_step(p: Any, g: Any, lr: Any, l2: Any) -> Any:
    return p - lr * _decayed(g, p, l2)


def momentum_step(
    p: Any, velocity: Any, g: Any, lr: Any, l2: Any, momentum: Any, look_ahead: Any
) -> Any:
    g = _decayed(g, p, l2)
    velocity = momentum * velocity + g
    return p - lr * (g + momentum * velocity if look_ahead else velocity), velocity


def adam_step(
    p: Any, m: Any, v: Any, g: Any, lr: Any, l2: Any, shrink: Any, m_rate: Any, v_rate: Any,
    unbias: Any, eps: Any,
) -> Any:  # fmt: skip
    g = _decayed(g, p, l2)
    m, v = m + m_rate * (g - m), _mean_square(v, g, v_rate)
    return shrink * p - lr * m / (np.sqrt(v) * unbias + eps), m, v


def scaled_step(p: Any, v: Any, g: Any, lr: Any, l2: Any, keep: Any, rate: Any, eps: Any) -> Any:
    g = _decayed(g, p, l2)
    v = keep * v + rate * g * g
    return p - lr * (g / (np.sqrt(v) + eps)), v


def rmsprop_step(
    p: Any, v: Any, velocity: Any, g: Any, lr: Any, l2: Any, keep: Any, rate: Any, eps: Any,
    momentum: Any,
) -> Any:  # fmt: skip
    downhill, v = scaled_step(0, v, _decayed(g, p, l2), 1, 0, keep, rate, eps)
    velocity = momentum * velocity - downhill
    return p - lr * velocity, v, velocity


def adadelta_step(p: Any, v: Any, u: Any, g: Any, lr: Any, l2: Any, rate: Any, eps: Any) -> Any:
    g = _decayed(g, p, l2)
    v = _mean_square(v, g, rate)
    delta = np.sqrt(u + eps) / np.sqrt(v + eps) * g
    return p - lr * delta, v, _mean_square(u, delta, rate)


def _formula(step: Any, outputs: int) -> Formula:
    args = [f"&y{i}" for i in range(outputs)] + [f"x{i}" for i in range(step.__code__.co_argcount)]
    return Formula(step.__name__, f"{step.__name__}({', '.join(args)});", step, "optimizers")


_SGD, _MOMENTUM, _ADAM = _formula(sgd_step, 1), _formula(momentum_step, 2), _formula(adam_step, 3)
_SCALED, _RMSPROP, _ADADELTA = map(_formula, (scaled_step, rmsprop_step, adadelta_step), (2, 3, 3))


def _apply(formula: Formula, p: Tensor, state: list[Tensor], *settings: float) -> None:
    """Rewrite a parameter and its state in place, in one kernel."""
    written = [x._array for x in (p, *state)]
    p.device.map(formula, p.dtype, written, [*written, p.grad._array, *settings])
    for array in written:
        array.wrote()


def _check(optimizer: Optimizer, group: dict[str, Any], *at_least_zero: str) -> None:
    name = type(optimizer).__name__
    for key in at_least_zero:
        if not 0 <= group[key] < math.inf:
            raise ValueError(f"{name}: {key} must be a number of at least 0, got {group[key]}")
    for key in (
        "amsgrad",
        "centered",
        "dampening",
        "maximize",
    ):  # a group or a saved file may ask for these
        if group.get(key):
            raise ValueError(f"{name}: {key} is not supported")


class SGD(Optimizer):
    """Gradient descent, with momentum and weight decay if asked for."""

    _state_keys = frozenset({"momentum_buffer"})

    def __init__(
        self, params: Iterable[Any], lr: float = 1e-3, momentum: float = 0,
        dampening: float = 0, weight_decay: float = 0, nesterov: bool = False,
    ) -> None:  # fmt: skip
        settings = {"lr": lr, "momentum": momentum, "weight_decay": weight_decay}
        super().__init__(params, {**settings, "nesterov": nesterov, "dampening": dampening})

    def _check_settings(self, group: dict[str, Any]) -> None:
        _check(self, group, "lr", "momentum", "weight_decay")
        if group["nesterov"] and not group["momentum"]:
            raise ValueError("SGD: nesterov needs a momentum")

    def _first_state(self, p: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        return {"momentum_buffer": zeros_like(p)} if group["momentum"] else {}

    def _update(self, p: Tensor, group: dict[str, Any]) -> None:
        settings = group["lr"], group["weight_decay"]
        if not group["momentum"]:
            return _apply(_SGD, p, [], *settings)
        velocity = self.state[p]["momentum_buffer"]
        return _apply(_MOMENTUM, p, [velocity], *settings, group["momentum"], group["nesterov"])


class Adam(Optimizer):
    """Steps along a moving average of the gradient, scaled by a moving average of its size."""

    _state_keys = frozenset({"step", "exp_avg", "exp_avg_sq"})
    _decoupled = False

    def __init__(
        self, params: Iterable[Any], lr: float = 1e-3, betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8, weight_decay: float = 0,
    ) -> None:  # fmt: skip
        settings = {"lr": lr, "betas": betas, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, {**settings, "decoupled_weight_decay": self._decoupled})

    def _check_settings(self, group: dict[str, Any]) -> None:
        _check(self, group, "lr", "eps", "weight_decay")
        if len(group["betas"]) != 2 or not all(0 <= beta < 1 for beta in group["betas"]):
            raise ValueError(f"Adam: betas must be two numbers in [0, 1), got {group['betas']}")

    def _first_state(self, p: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        return {"step": 0, "exp_avg": zeros_like(p), "exp_avg_sq": zeros_like(p)}

    def _update(self, p: Tensor, group: dict[str, Any]) -> None:
        state, lr, decay = self.state[p], group["lr"], group["weight_decay"]
        beta1, beta2 = group["betas"]
        step = state["step"] + 1
        l2, shrink = (0, 1 - lr * decay) if group["decoupled_weight_decay"] else (decay, 1)
        _apply(
            _ADAM, p, [state["exp_avg"], state["exp_avg_sq"]], lr / (1 - beta1**step), l2, shrink,
            1 - beta1, 1 - beta2, 1 / math.sqrt(1 - beta2**step), group["eps"],
        )  # fmt: skip
        state["step"] = step


class AdamW(Adam):
    """Adam, with weight decay that shrinks the weights directly instead of joining the gradient."""

    _decoupled = True

    def __init__(
        self, params: Iterable[Any], lr: float = 1e-3, betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8, weight_decay: float = 1e-2,
    ) -> None:  # fmt: skip
        super().__init__(params, lr, betas, eps, weight_decay)


class _Scaling(Optimizer):
    """Divides the gradient by a measure of how large it has been. A subclass names its state."""

    _names: tuple[str, ...]

    def _check_settings(self, group: dict[str, Any]) -> None:
        _check(self, group, *self.defaults)

    def _first_state(self, p: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        return {"step": 0, **{name: zeros_like(p) for name in self._names}}

    def _step(self, formula: Formula, p: Tensor, *settings: float) -> None:
        _apply(
            formula,
            p,
            [
                self.state[p][name]
                for name in (*self._names, "momentum_buffer")
                if name in self.state[p]
            ],
            *settings,
        )
        self.state[p]["step"] += 1


class Adagrad(_Scaling):
    """Scales by the root of the sum of all the squared gradients so far."""

    _names, _state_keys = ("sum",), frozenset({"step", "sum"})

    def __init__(
        self, params: Iterable[Any], lr: float = 1e-2, lr_decay: float = 0, weight_decay: float = 0,
        *, eps: float = 1e-10,
    ) -> None:  # fmt: skip
        super().__init__(
            params, {"lr": lr, "lr_decay": lr_decay, "weight_decay": weight_decay, "eps": eps}
        )

    def _update(self, p: Tensor, group: dict[str, Any]) -> None:
        lr = group["lr"] / (1 + self.state[p]["step"] * group["lr_decay"])
        self._step(_SCALED, p, lr, group["weight_decay"], 1, 1, group["eps"])


class RMSprop(_Scaling):
    """Scales by the root of a moving average of the squared gradient."""

    _names = ("square_avg",)

    def __init__(
        self, params: Iterable[Any], lr: float = 1e-2, alpha: float = 0.99, eps: float = 1e-8,
        weight_decay: float = 0, momentum: float = 0,
    ) -> None:  # fmt: skip
        settings = {"lr": lr, "alpha": alpha, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, {**settings, "momentum": momentum})

    def _first_state(self, p: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        return super()._first_state(p, group) | (
            {"momentum_buffer": zeros_like(p)} if group["momentum"] else {}
        )

    def _update(self, p: Tensor, group: dict[str, Any]) -> None:
        settings = (
            group["lr"],
            group["weight_decay"],
            group["alpha"],
            1 - group["alpha"],
            group["eps"],
        )
        if "momentum_buffer" in self.state[p]:
            return self._step(_RMSPROP, p, *settings, group["momentum"])
        return self._step(_SCALED, p, *settings)


class Adadelta(_Scaling):
    """RMSprop whose step is also multiplied by the size of recent steps."""

    _names, _state_keys = (
        ("square_avg", "acc_delta"),
        frozenset({"step", "square_avg", "acc_delta"}),
    )

    def __init__(
        self, params: Iterable[Any], lr: float = 1.0, rho: float = 0.9, eps: float = 1e-6,
        weight_decay: float = 0,
    ) -> None:  # fmt: skip
        super().__init__(params, {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay})

    def _update(self, p: Tensor, group: dict[str, Any]) -> None:
        self._step(_ADADELTA, p, group["lr"], group["weight_decay"], 1 - group["rho"], group["eps"])
