"""The losses, with `size_average=` and `reduce=`: PyTorch's words for `reduction=` until 0.4."""

import functools
from collections.abc import Callable
from typing import Any

from .. import nn

# Each layer, and its settings in PyTorch's order. Its function takes the same.
ORDERS = {
    "BCELoss": "weight size_average reduce reduction",
    "BCEWithLogitsLoss": "weight size_average reduce reduction pos_weight",
    "CosineEmbeddingLoss": "margin size_average reduce reduction",
    "CrossEntropyLoss": "weight size_average ignore_index reduce reduction label_smoothing",
    "HingeEmbeddingLoss": "margin size_average reduce reduction",
    "KLDivLoss": "size_average reduce reduction log_target",
    "L1Loss": "size_average reduce reduction",
    "MarginRankingLoss": "margin size_average reduce reduction",
    "MSELoss": "size_average reduce reduction",
    "MultiLabelSoftMarginLoss": "weight size_average reduce reduction",
    "MultiMarginLoss": "p margin weight size_average reduce reduction",
    "NLLLoss": "weight size_average ignore_index reduce reduction",
    "PoissonNLLLoss": "log_input full size_average eps reduce reduction",
    "SmoothL1Loss": "size_average reduce reduction beta",
    "SoftMarginLoss": "size_average reduce reduction",
    "TripletMarginLoss": "margin p eps swap size_average reduce reduction",
}


def _settings(order: str, args: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    """The settings by name, in today's words."""
    names = order.split()
    if len(args) > len(names):
        raise TypeError(f"a loss takes only the settings {names}, got {len(args)}")
    settings = dict(**dict(zip(names, args)), **named)
    size_average = settings.pop("size_average", None)
    reduce = settings.pop("reduce", None)
    if reduce is not None and not reduce:
        settings["reduction"] = "none"
    elif size_average is not None and not size_average:
        settings["reduction"] = "sum"
    elif reduce or size_average or settings.get("reduction") == "elementwise_mean":
        settings["reduction"] = "mean"
    return settings


def _function(loss: Callable[..., Any], inputs: int, order: str) -> Callable[..., Any]:
    @functools.wraps(loss)
    def call(*args: Any, **named: Any) -> Any:
        if len(args) == inputs and not named:
            return loss(*args)
        return loss(*args[:inputs], **_settings(order, args[inputs:], named))

    return call


def _layer(layer: Any, order: str) -> type:
    @functools.wraps(layer.__init__)
    def __init__(self: Any, *args: Any, **named: Any) -> None:
        layer.__init__(self, **_settings(order, args, named))

    members = {"__init__": __init__, "__doc__": layer.__doc__, "__module__": __name__}
    return type(layer.__name__, (layer,), members)


class _Loss(nn.Module):
    """PyTorch's base class, for a loss of your own."""

    def __init__(self, *args: Any, **named: Any) -> None:
        settings = _settings("size_average reduce reduction", args, named)
        self.reduction = settings.get("reduction", "mean")


class _WeightedLoss(_Loss):
    def __init__(self, weight: Any = None, *args: Any, **named: Any) -> None:
        super().__init__(*args, **named)
        self.register_buffer("weight", weight)


LAYERS: dict[str, type] = {}
FUNCTIONS: dict[str, Callable[..., Any]] = {}
for _name, _order in ORDERS.items():
    _plain = getattr(nn, _name)
    LAYERS[_name] = _layer(_plain, _order)
    FUNCTIONS[_plain._function.__name__] = _function(_plain._function, _plain._inputs, _order)
