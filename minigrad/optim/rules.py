"""The optimizers. Each step is one formula over elements, and so one kernel for a parameter.

The formulas are here in NumPy, and in cl_kernels/optimizers.cl in C. Each takes the parameter `p`,
its state, its gradient `g` and then numbers, and returns the new parameter and state. `l2` is the
weight decay that joins the gradient.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..core import Formula, Tensor
from ..repeating import Arguments, repeated
from .optimizer import OPTIONAL, Optimizer

Hint = bool | None
NOT_NEGATIVE = "lr", "lr_decay", "momentum", "momentum_decay", "alpha", "rho", "eps", "weight_decay"


def _decayed(g: Any, p: Any, l2: Any) -> Any:
    return g + l2 * p if l2 else g


def _mean_square(old: Any, g: Any, rate: Any) -> Any:
    return (1 - rate) * old + rate * g * g


def sgd_step(p: Any, g: Any, lr: Any, l2: Any) -> Any:
    return p - lr * _decayed(g, p, l2)


def momentum_step(p: Any, v: Any, g: Any, lr: Any, l2: Any, momentum: Any, nesterov: Any) -> Any:
    g = _decayed(g, p, l2)
    v = momentum * v + g  # the velocity
    direction = g + momentum * v if nesterov else v
    return p - lr * direction, v


def adam_step(
    p: Any,
    m: Any,
    v: Any,
    g: Any,
    lr: Any,
    l2: Any,
    shrink: Any,
    m_rate: Any,
    v_rate: Any,
    unbias: Any,
    eps: Any,
) -> Any:
    g = _decayed(g, p, l2)
    m = m + m_rate * (g - m)
    v = _mean_square(v, g, v_rate)
    return shrink * p - lr * m / (np.sqrt(v) * unbias + eps), m, v


def amsgrad_step(
    p: Any,
    m: Any,
    v: Any,
    max_v: Any,
    g: Any,
    lr: Any,
    l2: Any,
    shrink: Any,
    m_rate: Any,
    v_rate: Any,
    unbias: Any,
    eps: Any,
) -> Any:
    _, m, v = adam_step(p, m, v, g, lr, l2, shrink, m_rate, v_rate, unbias, eps)
    max_v = np.maximum(max_v, v)
    return shrink * p - lr * m / (np.sqrt(max_v) * unbias + eps), m, v, max_v


def scaled_step(p: Any, v: Any, g: Any, lr: Any, l2: Any, keep: Any, rate: Any, eps: Any) -> Any:
    g = _decayed(g, p, l2)
    v = keep * v + rate * g * g
    return p - lr * (g / (np.sqrt(v) + eps)), v


def rmsprop_step(
    p: Any,
    v: Any,
    velocity: Any,
    g: Any,
    lr: Any,
    l2: Any,
    keep: Any,
    rate: Any,
    eps: Any,
    momentum: Any,
) -> Any:
    g = _decayed(g, p, l2)
    v = keep * v + rate * g * g
    velocity = momentum * velocity + g / (np.sqrt(v) + eps)
    return p - lr * velocity, v, velocity


def adadelta_step(p: Any, v: Any, u: Any, g: Any, lr: Any, l2: Any, rate: Any, eps: Any) -> Any:
    g = _decayed(g, p, l2)
    v = _mean_square(v, g, rate)
    delta = np.sqrt(u + eps) / np.sqrt(v + eps) * g
    u = _mean_square(u, delta, rate)
    return p - lr * delta, v, u


@functools.cache
def _formula(step: Any, outputs: int, inputs: int) -> Formula:
    args = [f"&y{i}" for i in range(outputs)] + [f"x{i}" for i in range(inputs)]
    call = f"{step.__name__}({', '.join(args)});"
    return Formula(step.__name__, call, step, "optimizers", updates=True)


class _Rule(Optimizer):
    """A subclass names its state in `_state_keys`, and gives the formula and its numbers.

    `foreach` and `fused` choose among PyTorch's ways to compute one step. There is one way here.
    """

    _steps: dict[int, Any]  # the formula, by how many tensors of state there are
    _numbers: Any
    _added_later: dict[str, Any] = {}  # what a saved group means if it lacks a setting

    def __init__(
        self, params: Iterable[Any], defaults: dict[str, Any], foreach: Hint, fused: Hint = None,
        maximize: bool = False,
    ) -> None:  # fmt: skip
        if maximize:
            defaults["maximize"] = True
        if foreach and fused:
            raise RuntimeError(f"{type(self).__name__}: ask for foreach or fused, not both")
        super().__init__(params, defaults)
        self._check_settings(defaults)

    def _check_settings(self, group: dict[str, Any]) -> None:
        name = type(self).__name__
        for key in NOT_NEGATIVE:
            if key in self.defaults and not 0 <= group[key] < math.inf:
                raise ValueError(f"{name}: {key} must be a number of at least 0, got {group[key]}")
        # A group or a saved file may ask for these.
        for key in ("centered", "dampening", "differentiable"):
            if group.get(key):
                raise ValueError(f"{name}: {key} is not supported")

    def _completed(self, saved: dict[str, Any]) -> dict[str, Any]:
        return self._added_later | saved

    def _restored(self, saved: dict[str, Any], p: Tensor) -> dict[str, Any]:
        name = f"{type(self).__name__}.load_state_dict"
        entries = {key: x for key, x in saved.items() if x is not None}  # None: not yet needed
        allowed = set(self._state_keys)
        required = allowed - set(OPTIONAL)
        if entries and not required <= set(entries) <= allowed:
            raise ValueError(f"{name}: unexpected state {list(entries)}")
        for key, x in entries.items():
            if key == "step":
                entries[key] = int(x)
            elif not isinstance(x, Tensor):
                raise ValueError(f"{name}: {key} is a {type(x).__name__}, not a tensor")
            elif x.shape != p.shape:
                raise ValueError(f"{name}: {key} has shape {x.shape}, but its parameter {p.shape}")
        return super()._restored(entries, p)

    @repeated
    def _advance(self, p: Tensor, group: dict[str, Any]) -> Arguments:
        """Count the step, and work out its numbers."""
        step = 0
        if "step" in self._state_keys:
            state = self.state[p]
            step = state["step"] + 1
            state["step"] = step
        return Arguments(map(float, self._numbers(group, step)))

    def _update(self, p: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        """Rewrite a parameter and its state in place, in one kernel."""
        if state:
            self.state[p] |= state
        buffers = [x._array for key, x in state.items() if key != "step"]
        written = [p._array, *buffers]
        grad = p.grad._array
        if group.get("maximize"):
            grad = -grad
        read = (grad, *self._advance(p, group))
        formula = _formula(self._steps[len(buffers)], len(written), len(read))
        p.device.map(formula, p.dtype.wide, written, read)


class SGD(_Rule):
    """Gradient descent, with momentum and weight decay if asked for."""

    _state_keys = ("momentum_buffer",)
    _steps = {0: sgd_step, 1: momentum_step}
    _added_later = {"nesterov": False, "dampening": 0}

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: Hint = None,
        fused: Hint = None,
    ) -> None:
        settings = {
            "lr": lr,
            "momentum": momentum,
            "weight_decay": weight_decay,
            "nesterov": nesterov,
            "dampening": dampening,
        }
        super().__init__(params, settings, foreach, fused, maximize)

    def _check_settings(self, group: dict[str, Any]) -> None:
        super()._check_settings(group)
        if group["nesterov"] and not group["momentum"]:
            raise ValueError("SGD: nesterov needs a momentum")

    def _numbers(self, group: dict[str, Any], step: int) -> list[float]:
        numbers = [group["lr"], group["weight_decay"]]
        if group["momentum"]:
            numbers += [group["momentum"], group["nesterov"]]
        return numbers


def check_betas(name: str, betas: Any) -> None:
    if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
        raise ValueError(f"{name}: betas must be two numbers in [0, 1), got {betas}")


class Adam(_Rule):
    """Steps along a moving average of the gradient, scaled by a moving average of its size."""

    _state_keys = ("step", "exp_avg", "exp_avg_sq", "max_exp_avg_sq")
    _steps = {2: adam_step, 3: amsgrad_step}
    _added_later = {"amsgrad": False, "decoupled_weight_decay": False}

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: Hint = None,
        fused: Hint = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        settings = {
            "lr": lr,
            "betas": betas,
            "eps": eps,
            "weight_decay": weight_decay,
            "amsgrad": amsgrad,
            "decoupled_weight_decay": decoupled_weight_decay,
        }
        are_tensors = {isinstance(beta, Tensor) for beta in betas}
        if len(are_tensors) > 1:
            raise ValueError(f"Adam: betas must be two numbers or two tensors, got {betas}")
        if foreach and (isinstance(lr, Tensor) or True in are_tensors):
            raise ValueError("Adam: with foreach=True, lr and betas must be numbers, not tensors")
        super().__init__(params, settings, foreach, fused, maximize)

    def _check_settings(self, group: dict[str, Any]) -> None:
        super()._check_settings(group)
        check_betas("Adam", group["betas"])

    def _numbers(self, group: dict[str, Any], step: int) -> list[float]:
        lr = group["lr"]
        beta1, beta2 = group["betas"]
        l2 = group["weight_decay"]
        shrink = 1
        if group["decoupled_weight_decay"]:
            shrink = 1 - lr * l2
            l2 = 0
        # Bias correction: both averages start at 0, and so are too small at first.
        step_size = lr / (1 - beta1**step)
        unbias = 1 / math.sqrt(1 - beta2**step)
        return [step_size, l2, shrink, 1 - beta1, 1 - beta2, unbias, group["eps"]]


class AdamW(Adam):
    """Adam, with weight decay that shrinks the weights directly instead of joining the gradient."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: Hint = None,
        fused: Hint = None,
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            foreach=foreach,
            fused=fused,
            maximize=maximize,
            decoupled_weight_decay=True,
        )

    def _completed(self, saved: dict[str, Any]) -> dict[str, Any]:
        return super()._completed(saved) | {"decoupled_weight_decay": True}


class Adagrad(_Rule):
    """Scales by the root of the sum of all the squared gradients so far."""

    _state_keys = ("step", "sum")
    _steps = {1: scaled_step}
    _added_later = {"eps": 1e-10}

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        *,
        eps: float = 1e-10,
        foreach: Hint = None,
        fused: Hint = None,
    ) -> None:
        settings = {"lr": lr, "lr_decay": lr_decay, "weight_decay": weight_decay, "eps": eps}
        super().__init__(params, settings, foreach, fused)

    def _numbers(self, group: dict[str, Any], step: int) -> list[float]:
        lr = group["lr"] / (1 + (step - 1) * group["lr_decay"])
        return [lr, group["weight_decay"], 1, 1, group["eps"]]


class RMSprop(_Rule):
    """Scales by the root of a moving average of the squared gradient."""

    _state_keys = ("step", "square_avg", "momentum_buffer")
    _steps = {1: scaled_step, 2: rmsprop_step}
    _added_later = {"momentum": 0}

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        *,
        maximize: bool = False,
        foreach: Hint = None,
    ) -> None:
        settings = {
            "lr": lr,
            "alpha": alpha,
            "eps": eps,
            "weight_decay": weight_decay,
            "momentum": momentum,
        }
        super().__init__(params, settings, foreach, maximize=maximize)

    def _numbers(self, group: dict[str, Any], step: int) -> list[float]:
        alpha = group["alpha"]
        numbers = [group["lr"], group["weight_decay"], alpha, 1 - alpha, group["eps"]]
        if group["momentum"]:
            numbers.append(group["momentum"])
        return numbers


class Adadelta(_Rule):
    """RMSprop whose step is also multiplied by the size of recent steps."""

    _state_keys = ("step", "square_avg", "acc_delta")
    _steps = {2: adadelta_step}

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: Hint = None,
    ) -> None:
        settings = {"lr": lr, "rho": rho, "eps": eps, "weight_decay": weight_decay}
        super().__init__(params, settings, foreach)

    def _check_settings(self, group: dict[str, Any]) -> None:
        super()._check_settings(group)
        if group["rho"] > 1:
            raise ValueError(f"Adadelta: rho must be in [0, 1], got {group['rho']}")

    def _numbers(self, group: dict[str, Any], step: int) -> list[float]:
        return [group["lr"], group["weight_decay"], 1 - group["rho"], group["eps"]]
