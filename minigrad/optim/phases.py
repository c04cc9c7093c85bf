"""The legs of OneCycleLR's curve, as its state dict lists them."""

from typing import Any

# Each turning point names the keys, in a group, of the rate and of the momentum there.
_START = "initial_lr", "max_momentum"
_TOP = "max_lr", "base_momentum"
_END = "min_lr", "max_momentum"


def phases(top: float, total_steps: int, three_phase: bool = False) -> list[dict[str, Any]]:
    """Up until the step `top`, and then down: with `three_phase`, by way of the first rate."""
    last = total_steps - 1
    if three_phase:
        return [_leg(_START, _TOP, top), _leg(_TOP, _START, 2 * top), _leg(_START, _END, last)]
    return [_leg(_START, _TOP, top), _leg(_TOP, _END, last)]


def _leg(start: tuple[str, str], end: tuple[str, str], end_step: float) -> dict[str, Any]:
    rates = {"start_lr": start[0], "end_lr": end[0]}
    momenta = {"start_momentum": start[1], "end_momentum": end[1]}
    return {"end_step": end_step, **rates, **momenta}
