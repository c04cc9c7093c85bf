"""What all optimizers share: groups of parameters, their settings, and state that can be saved."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..autograd.gradients import listed
from ..autograd.modes import enable_grad
from ..core import Tensor, mode, observers, tell
from ..core.tensor import check_gradient
from ..memory.holders import OWNERS
from ..nn.module import clear_gradients
from ..ops.creation import zeros_like
from ..ops.inplace import check_distinct
from ..repeating import repeated

OPTIONAL = {"momentum_buffer": "momentum", "max_exp_avg_sq": "amsgrad"}  # state, and its setting


class Optimizer:
    """Takes parameters, or dicts of "params" and settings. `param_groups` may be edited later."""

    _state_keys: tuple[str, ...] = ()  # what a parameter's state holds, if that is fixed

    def __init__(self, params: Iterable[Any], defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(f"{type(self).__name__}: expected a list of tensors, got one Tensor")
        given = list(params)
        if not given:
            raise ValueError(f"{type(self).__name__}: got an empty list of parameters")
        self.defaults = defaults
        self.param_groups: list[dict[str, Any]] = []
        self.state: dict[Tensor, dict[str, Any]] = defaultdict(dict)
        if not isinstance(given[0], dict):
            given = [{"params": given}]
        for group in given:
            self.add_param_group(group)

    @functools.cached_property
    def _seen(self) -> set[Tensor]:
        """Every parameter that was ever added: it spares a new group a search through the rest."""
        return set(self._parameters())

    def _parameters(self) -> list[Tensor]:
        return [p for group in self.param_groups for p in group["params"]]

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a dict of "params" and of the settings in which they differ from the defaults."""
        name = type(self).__name__
        if not isinstance(param_group, dict):
            raise TypeError(f"{name}: a group must be a dict, got {type(param_group).__name__}")
        if isinstance(param_group["params"], (set, frozenset)):
            raise TypeError(f"{name}: a set's order differs from run to run; give a list")
        group = {**self.defaults, **param_group}
        group["params"] = listed(name, group["params"])
        new = set(group["params"])
        is_known = not new.isdisjoint(self._seen) and not new.isdisjoint(self._parameters())
        if is_known or len(new) < len(group["params"]):
            raise ValueError(f"{name}: a parameter is listed twice")
        if not all(p.is_leaf for p in new):
            raise ValueError(f"{name}: a parameter is not a leaf, so it would get no gradient")
        self._check_settings(group)
        self.param_groups.append(group)
        self._seen |= new

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or fill them with zeros."""
        clear_gradients(self._parameters(), set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. `closure`, if given, computes them first."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        # Whatever can fail, such as finding memory for the state, is done before any weight moves.
        self._check_groups()
        if mode.interceptor is not None:
            raise RuntimeError("step: an optimizer's kernels would lose the tangents of a jvp")
        due = [self._prepared(group) for group in self.param_groups]
        if observers:
            tell("writing", [p._array for states in due for p, _ in states])
        for group, states in zip(self.param_groups, due):
            for p, state in states:
                self._update(p, state, group)
        return loss

    def _prepared(self, group: dict[str, Any]) -> list[tuple[Tensor, dict[str, Any]]]:
        """Each parameter that has a gradient, and the state that its update needs."""
        keys = [key for key in self._state_keys if key not in OPTIONAL or group.get(OPTIONAL[key])]
        due = []
        for p in group["params"]:
            if p._grad is None:
                continue
            check_distinct("step", p._array)
            check_gradient("step", p._grad, p._array)
            old = self.state.get(p, {})
            state = {}
            for key in keys:
                if key == "step":
                    state[key] = old.get(key, 0)
                else:
                    state[key] = old[key] if key in old else zeros_like(p)
                    check_gradient("step", state[key], p._array)
            due.append((p, state))
        return due

    def _update(self, p: Tensor, state: dict[str, Any], group: dict[str, Any]) -> None:
        raise NotImplementedError("an Optimizer needs a step() method")

    @repeated
    def _check_groups(self) -> None:
        for group in self.param_groups:
            self._check_settings(group)

    def _check_settings(self, group: dict[str, Any]) -> None:
        """Raise if a group's settings make no sense."""

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__}("]
        for group in self.param_groups:
            params = group["params"]
            count = sum(p.numel() for p in params)
            settings = [f"{key}={value}" for key, value in group.items() if key != "params"]
            lines.append(f"  {count:,} numbers in {len(params)} tensors: {', '.join(settings)}")
        return "\n".join([*lines, ")"])

    def state_dict(self) -> dict[str, Any]:
        """The settings and state, laid out as in PyTorch, with parameters replaced by numbers."""
        number = {p: i for i, p in enumerate(self._parameters())}
        state = {number[p]: dict(entries) for p, entries in self.state.items() if entries}
        groups = []
        for group in self.param_groups:
            numbers = [number[p] for p in group["params"]]
            groups.append({**group, "params": numbers})
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over saved settings and state. If anything does not fit, nothing is changed."""
        name = f"{type(self).__name__}.load_state_dict"
        if not isinstance(state_dict, Mapping) or not {"state", "param_groups"} <= set(state_dict):
            raise ValueError(f"{name}: expected a dict with the keys 'state' and 'param_groups'")
        saved = [self._completed(group) for group in state_dict["param_groups"]]
        sizes = [len(group["params"]) for group in saved]
        expected = [len(group["params"]) for group in self.param_groups]
        if sizes != expected:
            raise ValueError(f"{name}: the groups have {sizes} parameters, not {expected}")
        for group in saved:
            missing = set(self.defaults) - set(group)
            if missing:
                raise ValueError(f"{name}: {sorted(missing)} missing; is it another optimizer's?")
            self._check_settings(group)
        numbers = [i for group in saved for i in group["params"]]
        owner = dict(zip(numbers, self._parameters()))
        state: dict[Tensor, dict[str, Any]] = defaultdict(dict)
        for i, entries in state_dict["state"].items():
            if i not in owner:
                raise ValueError(f"{name}: unexpected state {list(entries)} for parameter {i}")
            state[owner[i]] = self._restored(entries, owner[i])
        self.state = state
        for group, settings in zip(self.param_groups, saved):
            settings["params"] = group["params"]
            group.clear()
            group.update(settings)

    def _completed(self, saved: dict[str, Any]) -> dict[str, Any]:
        """A copy of a saved group, with the settings that older versions did not have."""
        return dict(saved)

    def _restored(self, saved: dict[str, Any], p: Tensor) -> dict[str, Any]:
        """A copy of one parameter's saved state, on its device."""
        entries = dict(saved)
        for key, x in saved.items():
            if isinstance(x, Tensor):
                like = x if key == "step" else p
                entries[key] = x.detach().to(like).clone()
        return entries


def _tensors_held(optimizer: Optimizer) -> Iterable[tuple[str, Tensor]]:
    held = []
    for state in getattr(optimizer, "state", {}).values():
        if isinstance(state, dict):
            held += [("optimizer state", x) for x in state.values() if type(x) is Tensor]
    return held


OWNERS[Optimizer] = _tensors_held
