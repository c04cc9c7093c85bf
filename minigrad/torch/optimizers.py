"""Rarer optimizers, written as a user would write them. A captured step runs them eagerly."""

import math
import weakref
from collections.abc import Iterable
from typing import Any

from ..autograd.modes import no_grad
from ..core import Tensor
from ..nn.layers import ROW_WATCHERS
from ..ops.creation import full_like, zeros_like
from ..optim import Optimizer
from ..optim.rules import check_betas
from ..repeating import not_captured

__all__ = ["ASGD", "Rprop", "SparseAdam"]


class _Composed(Optimizer):
    """A subclass gives a parameter's `_first_state`, and `_move`s it."""

    _first_state: Any
    _move: Any

    def _check_settings(self, group: dict[str, Any]) -> None:
        if not group["lr"] >= 0 or not group.get("weight_decay", 0) >= 0:
            raise ValueError(f"{type(self).__name__}: lr and weight_decay must be at least 0")

    @no_grad()
    def _update(self, p: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        not_captured(f"steps an {type(self).__name__}")
        state = self.state[p]
        if not state:
            state.update(self._first_state(p, group), step=0)
        state["step"] = int(state["step"]) + 1  # PyTorch saves it as a tensor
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
        return {"eta": p.new_tensor(group["lr"]), "mu": p.new_ones(()), "ax": zeros_like(p)}

    def _move(self, p: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        decay = group["lambd"] + group["weight_decay"]
        p.sub_(state["eta"] * (p.grad + decay * p))
        state["ax"].lerp_(p, state["mu"])
        slowing = 1 + group["lambd"] * group["lr"] * state["step"]
        state["eta"].fill_(group["lr"] / slowing ** group["alpha"])
        state["mu"].fill_(1 / max(1, state["step"] - group["t0"]))


class _LookUps:
    """Which rows of a table its present gradient is for. That gradient is stored whole."""

    def __init__(self, table: Tensor) -> None:
        self.table = weakref.ref(table)  # its leaf holds this
        self.passing: list[Any] = []  # in the backward pass that is running
        self.summed: list[Any] = []  # in `grad`
        table.register_hook(self._arrive)

    def __call__(self, indices: Tensor, padding: int | None) -> None:
        not_captured("looks up rows for a SparseAdam")
        self.passing.append((indices, padding))

    def _arrive(self, grad: Tensor) -> None:
        old = self.table().grad  # type: ignore[union-attr]
        if old is None or not old.any():  # it has been cleared
            self.summed = []
        self.summed += self.passing
        self.passing = []

    def rows(self, table: Tensor) -> Tensor:
        """A column that is true for each row that was looked up."""
        is_used = table.new_zeros(len(table), 1).bool()
        for indices, padding in self.summed:
            is_used[indices.flatten() if padding is None else indices[indices != padding]] = True
        return is_used


class SparseAdam(_Composed):
    """Adam for `Embedding(sparse=True)`: a row that was not looked up stays, as do its averages."""

    def __init__(
        self, params: Iterable[Any], lr: float = 1e-3, betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
    ) -> None:  # fmt: skip
        check_betas("SparseAdam", betas)
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        super().add_param_group(param_group)
        for p in self.param_groups[-1]["params"]:
            if p.requires_grad and p._leaf not in ROW_WATCHERS:
                ROW_WATCHERS[p._leaf] = _LookUps(p)

    def _prepared(self, group: dict[str, Any]) -> list[Any]:
        due = super()._prepared(group)
        for p, _ in due:
            look_ups = ROW_WATCHERS.get(p._leaf)
            if not (look_ups and look_ups.summed) or p.grad.masked_fill(look_ups.rows(p), 0).any():
                raise RuntimeError(
                    "SparseAdam: a gradient is not from an Embedding(sparse=True) that was called "
                    "after this optimizer was made. For dense gradients use Adam"
                )
        return due

    def _first_state(self, p: Tensor, group: dict[str, Any]) -> dict[str, Any]:
        return {"exp_avg": zeros_like(p), "exp_avg_sq": zeros_like(p)}

    def _move(self, p: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        beta1, beta2 = group["betas"]
        is_used = ROW_WATCHERS[p._leaf].rows(p).to(p.dtype)
        m = state["exp_avg"].lerp_(p.grad, (1 - beta1) * is_used)
        v = state["exp_avg_sq"].lerp_(p.grad**2, (1 - beta2) * is_used)
        step = state["step"]
        step_size = group["lr"] * math.sqrt(1 - beta2**step) / (1 - beta1**step)
        p.sub_(is_used * m / (v.sqrt() + group["eps"]), alpha=step_size)
