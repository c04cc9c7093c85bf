"""Two rarer optimizers, written as a user would write them. A captured step runs them eagerly."""

from collections.abc import Iterable
from typing import Any

from ..autograd.modes import no_grad
from ..core import Tensor
from ..ops.creation import full_like, zeros_like
from ..optim import Optimizer
from ..repeating import not_captured

__all__ = ["ASGD", "Rprop"]


class _Composed(Optimizer):
    """A subclass gives a parameter's `_first_state`, and `_move`s it."""

    _first_state: Any
    _move: Any

    def _check_settings(self, group: dict[str, Any]) -> None:
        if not group["lr"] >= 0 or not group.get("weight_decay", 0) >= 0:
            raise ValueError(f"{type(self).__name__}: lr and weight_decay must be at least 0")

    def _restored(self, saved: dict[str, Any], p: Tensor) -> dict[str, Any]:
        numbers = {key: float(saved[key]) for key in ("step", "eta", "mu") if key in saved}
        return super()._restored(saved | numbers, p)

    @no_grad()
    def _update(self, p: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        not_captured(f"steps an {type(self).__name__}")
        state = self.state[p]
        if not state:
            state.update(self._first_state(p, group), step=0)
        state["step"] += 1
        self._move(p, state, group)


class Rprop(_Composed):
    """Each weight has a step size: it grows while the gradient keeps its sign, and else shrinks."""

    def __init__(
        self, params: Iterable[Any], lr: float = 1e-2, etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
    ) -> None:  # fmt: skip
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Rprop: etas must be a factor below 1 and one above, got {etas}")
        super().__init__(params, {"lr": lr, "etas": etas, "step_sizes": step_sizes})

    def _first_state(self, p: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        return {"prev": zeros_like(p), "step_size": full_like(p, group["lr"])}

    def _move(self, p: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        shrink, grow = group["etas"]
        agreement = p.grad * state["prev"]
        size = state["step_size"]
        changed = (size * grow).where(agreement > 0, size * shrink)
        size.copy_(size.where(agreement == 0, changed).clamp(*group["step_sizes"]))
        state["prev"].copy_(p.grad.masked_fill(agreement < 0, 0))  # after a turn, it rests once
        p.sub_(state["prev"].sign() * size)


class ASGD(_Composed):
    """SGD with a falling rate `eta`. From step `t0` on, `ax` is the average of the weights."""

    def __init__(
        self, params: Iterable[Any], lr: float = 1e-2, lambd: float = 1e-4, alpha: float = 0.75,
        t0: float = 1e6, weight_decay: float = 0,
    ) -> None:  # fmt: skip
        settings = {"lr": lr, "lambd": lambd, "alpha": alpha, "t0": t0}
        super().__init__(params, settings | {"weight_decay": weight_decay})

    def _first_state(self, p: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        return {"eta": group["lr"], "mu": 1.0, "ax": zeros_like(p)}

    def _move(self, p: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        decay = group["lambd"] + group["weight_decay"]
        p.sub_(p.grad + decay * p, alpha=state["eta"])
        state["ax"].lerp_(p, state["mu"])
        slowing = 1 + group["lambd"] * group["lr"] * state["step"]
        state["eta"] = group["lr"] / slowing ** group["alpha"]
        state["mu"] = 1 / max(1, state["step"] - group["t0"])
