"""Scheduler states that release 0.1 saved or pickled, put into today's form."""

from bisect import bisect_right
from typing import Any

from .phases import phases

State = dict[str, Any]

ONE_CYCLE_MOMENTA = {"base_momentum": 0.85, "max_momentum": 0.95}  # fixed then, so not in a group


def scheduler(saved: State) -> State:
    """Each kind is known by a private attribute that only it had."""
    state = {name: x for name, x in saved.items() if name not in ("_given", "_previous_epoch")}
    if "_given" in saved and "_factor" in saved:  # a pickled LambdaLR
        functions = state.pop("_factor")
        is_list = isinstance(functions, (list, tuple))
        state["lr_lambdas"] = list(functions) if is_list else [functions] * len(state["base_lrs"])
    if "_given" in saved and "_stages" in saved:  # a pickled SequentialLR
        starts, schedulers = zip(*state.pop("_stages"))
        state["_milestones"] = list(starts[1:])
        state["_schedulers"] = list(schedulers)
    if saved.keys() >= {"_peak", "_is_linear"}:  # OneCycleLR
        state["_schedule_phases"] = phases(state.pop("_peak"), state["total_steps"])
        state["_anneal_func_type"] = "linear" if state.pop("_is_linear") else "cos"
    if saved.keys() >= {"_sign", "min_lr", "num_bad_epochs"}:  # ReduceLROnPlateau
        state["mode"] = "min" if state.pop("_sign") < 0 else "max"
        state.update(default_min_lr=state.pop("min_lr"), min_lrs=[], threshold_mode="rel", eps=1e-8)
    return state


def sequence(saved: State, milestones: list[int]) -> State:
    """A SequentialLR saved its own epoch, from which those of its schedulers follow."""
    if "_schedulers" in saved:
        return saved
    epoch = saved["last_epoch"]
    inner = [{"base_lrs": saved["base_lrs"], "last_epoch": 0} for _ in [0, *milestones]]
    turn = bisect_right(milestones, epoch)
    done = epoch - [0, *milestones][turn]
    inner[turn].update(last_epoch=done, _step_count=done + 1)
    return {"last_epoch": epoch, "_schedulers": inner}
