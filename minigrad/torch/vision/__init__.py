"""A small torchvision, on Pillow: the models, datasets and transforms that courses use."""

import sys

from ..modules import missing, public_name, standing_in
from . import datasets, io, models, ops, transforms, utils

__all__ = ["datasets", "io", "models", "ops", "transforms", "utils"]
__version__ = "0.28.0+minigrad"

# Asked for what it lacks, each module says so. A model that is missing may still be imported.
for _name, _module in [*sys.modules.items()]:
    if f"{_name}.".startswith(f"{__name__}."):
        _refusing = standing_in if _module is models else missing
        vars(_module)["__getattr__"] = _refusing(public_name(_name), vars(_module))

sys.modules[f"{io.__name__}.image"] = io  # torchvision's other name for it
