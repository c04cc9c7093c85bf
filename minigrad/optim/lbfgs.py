"""L-BFGS, a quasi-Newton method, learns the curvature from how recent steps changed the gradient.

All the parameters are one vector here. The state has PyTorch's names: `old_stps` are the recent
steps s, `old_dirs` the changes y of the gradient, `ro` is 1 / (y . s), `H_diag` the first guess at
the inverse Hessian, and `d` and `t` the direction and the length of the last step.
"""

from collections.abc import Callable, Iterable
from typing import Any

from ..autograd.modes import enable_grad, no_grad
from ..core import Tensor
from ..ops.creation import zeros_like
from ..ops.joining import cat
from ..repeating import not_captured
from .line_search import Point, Search
from .optimizer import Optimizer

LEAST_CURVATURE = 1e-10  # a step with a smaller y . s would spoil the estimate, and is not kept


class LBFGS(Optimizer):
    """Takes up to `max_iter` steps in each `step(closure)`. The closure returns the loss."""

    def __init__(
        self, params: Iterable[Any], lr: float = 1, max_iter: int = 20, max_eval: int | None = None,
        tolerance_grad: float = 1e-7, tolerance_change: float = 1e-9, history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:  # fmt: skip
        settings = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, settings)
        if len(self.param_groups) > 1:
            raise ValueError("LBFGS: all the parameters must be in one group")

    def _check_settings(self, group: dict[str, Any]) -> None:
        if not group["lr"] >= 0 or group["history_size"] < 1:
            raise ValueError("LBFGS: lr must be at least 0, and history_size at least 1")
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise ValueError("LBFGS: line_search_fn must be None or 'strong_wolfe'")

    def _restored(self, saved: dict[str, Any], p: Tensor) -> dict[str, Any]:
        state = super()._restored(saved, p)
        for key in ("old_dirs", "old_stps", "ro"):
            if key in state:
                state[key] = [x.to(p) for x in state[key]]
        return state

    @no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:
        """Returns the loss before the first step. `closure` must clear and compute gradients."""
        not_captured("steps an LBFGS")
        self._check_groups()
        (group,) = self.param_groups
        state = self.state[group["params"][0]]
        state.setdefault("n_iter", 0)
        last_eval = state.setdefault("func_evals", 0) + group["max_eval"]

        def evaluate() -> tuple[Any, Tensor]:
            with enable_grad():
                loss = closure()
            state["func_evals"] += 1
            return loss, self._gradient()

        first_loss, grad = evaluate()
        loss = float(first_loss)
        for steps_left in reversed(range(group["max_iter"])):
            if _largest(grad) <= group["tolerance_grad"]:
                break
            self._choose_step(state, grad, group)
            state["prev_loss"] = loss
            slope = float(grad @ state["d"])
            if slope > -group["tolerance_change"]:
                break
            if group["line_search_fn"]:
                start = Point(0, loss, slope, grad)
                found = self._search(evaluate, start, state, last_eval - state["func_evals"])
                state["t"], loss, _, grad = found
            self._move(state["t"] * state["d"])
            if not steps_left:
                break
            if not group["line_search_fn"]:
                value, grad = evaluate()
                loss = float(value)
            has_settled = _largest(state["t"] * state["d"]) <= group["tolerance_change"]
            has_settled |= abs(loss - state["prev_loss"]) < group["tolerance_change"]
            if has_settled or state["func_evals"] >= last_eval:
                break
        return first_loss

    def _gradient(self) -> Tensor:
        grads = [zeros_like(p) if p.grad is None else p.grad for p in self._parameters()]
        return cat([g.flatten() for g in grads])

    def _move(self, step: Tensor) -> None:
        parameters = self._parameters()
        for p, piece in zip(parameters, step.split([p.numel() for p in parameters])):
            p.add_(piece.view(p.shape))

    def _choose_step(self, state: dict[str, Any], grad: Tensor, group: dict[str, Any]) -> None:
        """Set `d` and `t`. The very first step knows no curvature, and is kept short."""
        state["n_iter"] += 1
        if state["n_iter"] == 1:
            state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
            length = min(1, 1 / float(grad.abs().sum()))
        else:
            _remember(state, grad - state["prev_flat_grad"], group["history_size"])
            length = 1
        state["d"] = _times_inverse_hessian(state, -grad)
        state["t"] = length * float(group["lr"])
        state["prev_flat_grad"] = grad

    def _search(self, evaluate: Any, start: Point, state: dict[str, Any], retries: int) -> Point:
        origin = [p.clone() for p in self._parameters()]

        def probe(t: float) -> Point:
            self._move(t * state["d"])
            loss, grad = evaluate()
            point = Point(t, float(loss), float(grad @ state["d"]), grad)
            for p, value in zip(self._parameters(), origin):
                p.copy_(value)
            return point

        return Search(probe, start, _largest(state["d"]), retries).run(state["t"])


def _largest(x: Tensor) -> float:
    return float(x.abs().max())


def _remember(state: dict[str, Any], y: Tensor, history_size: int) -> None:
    s = state["t"] * state["d"]
    curvature = y @ s
    if curvature > LEAST_CURVATURE:
        for key, newest in ("old_dirs", y), ("old_stps", s), ("ro", 1 / curvature):
            state[key] = [*state[key], newest][-history_size:]
        state["H_diag"] = curvature / (y @ y)


def _times_inverse_hessian(state: dict[str, Any], q: Tensor) -> Tensor:
    """The two-loop recursion: back through the remembered steps, and forwards again."""
    history = list(zip(state["old_stps"], state["old_dirs"], state["ro"]))
    shares = []
    for s, y, rho in reversed(history):
        shares.append(s @ q * rho)
        q = q - shares[-1] * y
    q = q * state["H_diag"]
    for s, y, rho in history:
        q = q + (shares.pop() - y @ q * rho) * s
    return q
