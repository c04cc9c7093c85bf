"""Whole objects that PyTorch pickled, as objects of minigrad's classes of the same names.

Both keep a layer's settings in attributes named after its arguments. But PyTorch keeps parameters,
buffers and submodules in three dicts, and has settings that minigrad lacks. Those are refused.
"""

import inspect
from pkgutil import resolve_name
from typing import Any

from ... import nn, optim
from ...ops.reductions import Selection
from ...utils.data import DataLoader, RandomSampler
from .elements import check

# The start of a module's name in PyTorch, and where minigrad has its classes and functions.
PLACES = {
    "torch.nn.modules.": "minigrad.nn",
    "torch.nn.functional": "minigrad.nn.functional",
    "torch._C._nn": "minigrad.nn.functional",
    "torch.nn.utils.rnn": "minigrad.nn.utils.rnn",
    "torch.optim.lr_scheduler": "minigrad.optim.lr_scheduler",
    "torch.optim.": "minigrad.optim",
    "torch.utils.data.": "minigrad.utils.data",
}
RENAMED = {
    "NonDynamicallyQuantizableLinear": "minigrad.nn:Linear",
    "_LinearWithBias": "minigrad.nn:Linear",
    "_VariableFunctionsClass": "minigrad",  # `torch.tanh` is pickled as an attribute of this
    "log_sigmoid": "minigrad.nn.functional:logsigmoid",
}

# Settings that some of our layers do not take, each with the value at which it does nothing.
NEUTRAL = {
    "add_zero_attn": False, "antialias": False, "bias_k": None, "label_smoothing": 0.0,
    "log_target": False, "proj_size": 0, "scale_grad_by_freq": False,
}  # fmt: skip
HOOKS = {
    "_forward_pre_hooks": "register_forward_pre_hook",
    "_forward_hooks": "register_forward_hook",
}


def find(module: str, name: str) -> Any:
    if name in RENAMED:
        return resolve_name(RENAMED[name])
    if name == "_get_thnn_function_backend":  # every module had one until PyTorch 1.3
        return lambda: None
    if module == "torch.return_types" and name in ("max", "median", "min", "sort", "topk"):
        return lambda fields, _: Selection(*fields)
    for start, place in PLACES.items():
        if module.startswith(start) and hasattr(resolve_name(place), name):
            return getattr(resolve_name(place), name)
    raise RuntimeError(f"it needs {module}.{name}, which minigrad does not have")


def adopt(objects: list[Any], from_pytorch: set[Any]) -> None:
    """Most are known by their attributes, since they may be of the user's own subclasses."""
    for obj in objects:
        if isinstance(obj, nn.Module) and "_forward_pre_hooks" in vars(obj):
            _adopt_module(obj)
        elif isinstance(obj, RandomSampler) and "_num_samples" in vars(obj):
            vars(obj)["_count"] = vars(obj).pop("_num_samples")
        elif isinstance(obj, DataLoader) and "batch_sampler" in vars(obj):
            vars(obj)["_batch_sampler"] = vars(obj).pop("batch_sampler")
    for obj in objects:
        if isinstance(obj, optim.Optimizer) and type(obj) in from_pytorch:
            obj.load_state_dict(obj.state_dict())  # which checks the settings


def _adopt_module(module: Any) -> None:
    state = vars(module)
    parameters = state.pop("_parameters")
    buffers = state.pop("_buffers")
    children = state.pop("_modules")
    unsaved = state.pop("_non_persistent_buffers_set", ())
    state.update(parameters | buffers | children)
    state["_buffers"] = {name: name not in unsaved for name in buffers}
    _adopt_hooks(module)
    _check_settings(module)
    _add_what_is_derived(module)


def _adopt_hooks(module: Any) -> None:
    state = vars(module)
    for name in [name for name in state if name.startswith("_") and "_hooks" in name]:
        if not isinstance(state[name], dict):
            continue
        hooks = state.pop(name)
        check(name in HOOKS or not hooks, f"a {type(module).__name__} has unsupported {name}")
        for hook in hooks.values():
            getattr(module, HOOKS[name])(hook)


def _check_settings(module: Any) -> None:
    layer = next(kind for kind in type(module).__mro__ if kind.__module__.startswith("minigrad"))
    if layer is nn.Module:  # the attributes are the user's own
        return
    taken = inspect.signature(layer).parameters
    for name, value in vars(module).items():
        if name in NEUTRAL and name not in taken:
            is_neutral = value is NEUTRAL[name] or _is_equal(value, NEUTRAL[name])
            check(is_neutral, f"minigrad's {layer.__name__} has no setting {name}")


def _is_equal(value: Any, neutral: Any) -> bool:
    return isinstance(value, (int, float, str)) and value == neutral


def _add_what_is_derived(module: Any) -> None:
    """The attributes that our constructors work out from the settings."""
    state = vars(module)
    if isinstance(module, (nn.RNN, nn.GRU, nn.LSTM)):
        state["_ways"] = ["", "_reverse"] if state["bidirectional"] else [""]
        for name in [name for name in state if name.startswith("weight_")]:
            state.setdefault(name.replace("weight", "bias"), None)
        state.pop("_flat_weights", None)  # it would keep replaced parameters alive
    if isinstance(module, nn.PairwiseDistance):
        state["p"] = state.pop("norm")
    if isinstance(module, nn.RMSNorm):
        state["bias"] = None
    if isinstance(module, (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer)):
        state.setdefault("norm_first", False)  # new in PyTorch 1.10
    if isinstance(module, nn.MultiheadAttention):
        state.setdefault("batch_first", False)  # new in PyTorch 1.9
