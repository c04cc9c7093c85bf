"""What all optimizers share: groups of parameters, their settings, and state that can be saved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..autograd.gradients import listed
from ..mode import enable_grad
from ..nn.module import clear_gradients
from ..tensor import Tensor


class Optimizer:
    """Takes parameters, or dicts of "params" and settings. `param_groups` may be edited later."""

    def __init__(self, params: Iterable[Any], defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(f"{type(self).__name__}: expected a list of tensors, got one Tensor")
        given = list(params)
        if not given:
            raise ValueError(f"{type(self).__name__}: got an empty list of parameters")
        self.defaults = defaults
        self.param_groups: list[dict[str, Any]] = []
        self.state: dict[Tensor, dict[str, Any]] = defaultdict(dict)
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def _parameters(self) -> list[Tensor]:
        return [p for group in self.param_groups for p in group["params"]]

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        name = type(self).__name__
        group = {**self.defaults, **param_group, "params": listed(name, param_group["params"])}
        everything = self._parameters() + group["params"]
        if len(set(everything)) < len(everything):
            raise ValueError(f"{name}: a parameter is listed twice")
        if not all(p.is_leaf for p in everything):
            raise ValueError(f"{name}: a parameter is not a leaf, so it would get no gradient")
        self._check_settings(group)
        self.param_groups.append(group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        clear_gradients(self._parameters(), set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. `closure`, if given, computes them first."""
        loss = None if closure is None else enable_grad()(closure)()
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is not None:
                    self._update(p, group)
        return loss

    def _update(self, p: Tensor, group: dict[str, Any]) -> None:
        raise NotImplementedError("an Optimizer needs a step() method")

    def _check_settings(self, group: dict[str, Any]) -> None:
        """Raise if a group's settings make no sense."""

    def state_dict(self) -> dict[str, Any]:
        """The settings and state, laid out as in PyTorch, with parameters replaced by numbers."""
        number = {p: i for i, p in enumerate(self._parameters())}
        return {
            "state": {number[p]: dict(state) for p, state in self.state.items() if state},
            "param_groups": [
                {**group, "params": [number[p] for p in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Take over saved settings and state. If anything does not fit, nothing is changed."""
        name = f"{type(self).__name__}.load_state_dict"
        if not isinstance(state_dict, Mapping) or not {"state", "param_groups"} <= set(state_dict):
            raise ValueError(f"{name}: expected a dict with the keys 'state' and 'param_groups'")
        saved = state_dict["param_groups"]
        sizes = [
            [len(group["params"]) for group in groups] for groups in (saved, self.param_groups)
        ]
        if sizes[0] != sizes[1]:
            raise ValueError(f"{name}: the groups have {sizes[0]} parameters, not {sizes[1]}")
        for group in saved:
            if missing := set(self.defaults) - set(group):
                raise ValueError(f"{name}: {sorted(missing)} missing; is it another optimizer's?")
            self._check_settings(group)
        owner = dict(zip([i for group in saved for i in group["params"]], self._parameters()))
        state: dict[Tensor, dict[str, Any]] = defaultdict(dict)
        for i, entries in state_dict["state"].items():
            if i not in owner or (self._state_keys and set(entries) != self._state_keys):
                raise ValueError(f"{name}: unexpected state {list(entries)} for parameter {i}")
            state[owner[i]] = {key: _restored(name, key, x, owner[i]) for key, x in entries.items()}
        self.state = state
        for group, settings in zip(self.param_groups, saved):
            group.update(settings, params=group["params"])

    _state_keys: frozenset[str] = frozenset()  # what a parameter's state holds, if that is fixed


def _restored(name: str, key: str, value: Any, p: Tensor) -> Any:
    if key == "step" or not isinstance(value, Tensor):
        return int(value) if key == "step" else value
    if value.shape != p.shape:
        raise ValueError(f"{name}: {key} has shape {value.shape}, but its parameter {p.shape}")
    return value.detach().to(p).clone()
