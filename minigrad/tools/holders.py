"""Who holds a block? Nothing keeps a record, so a report looks through Python's objects."""

import gc
from typing import Any

from ..core import Array, Operation, Storage, Tensor
from ..core.pool import Pool
from ..nn import Parameter
from ..optim import Optimizer


def _family(cls: type) -> set[type]:
    return {cls}.union(*map(_family, cls.__subclasses__()))


def labels() -> dict[Storage, str]:
    """What each storage is for: "parameter", "gradient", "optimizer state" or "saved by ..."."""
    kinds = _family(Tensor) | _family(Optimizer) | {Operation}
    saved: dict[Storage, str] = {}
    found: dict[Storage, str] = {}
    for x in [x for x in gc.get_objects() if type(x) in kinds]:
        if isinstance(x, Operation):
            arrays = (getattr(x, "saved", None) or {}).values()
            saved |= {a.storage: f"saved by {x.name}" for a in arrays if type(a) is Array}
        elif isinstance(x, Optimizer):
            for state in getattr(x, "state", {}).values():
                entries = state.values() if isinstance(state, dict) else ()
                found |= {t._array.storage: "optimizer state" for t in entries if type(t) is Tensor}
        else:
            if x._grad is not None:
                found[x._grad._array.storage] = "gradient"
            if isinstance(x, Parameter) and hasattr(x, "_array"):
                found[x._array.storage] = "parameter"
    return saved | found


def _describe(owners: list[Any]) -> list[Any]:
    known = labels()
    return [f"{owner} {known.get(owner, '')}".rstrip() for owner in owners]


Pool.describe = _describe
