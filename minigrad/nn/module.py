"""A Module finds its parameters and submodules by looking through its own attributes."""

from __future__ import annotations

import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from .. import narrow_dtypes
from ..autograd.hooks import Handle
from ..autograd.modes import no_grad
from ..core import Tensor, dtypes, observers, tell, tensors
from ..core.context import process
from ..memory.holders import OWNERS
from ..ops import host
from .backward_hooks import BackwardHooks

M = TypeVar("M", bound="Module")
Named = Iterator[tuple[str, Any]]
State = dict[str, Tensor]


class Parameter(Tensor):
    """A tensor that a Module counts among its parameters. It shares memory with `data`."""

    def __init__(self, data: Tensor | None = None, requires_grad: bool = True) -> None:
        data = Tensor() if data is None else data
        tensors("Parameter", data)
        self._array = data._array
        self.requires_grad = requires_grad

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        """As in PyTorch, a copied model starts with memory of its own and no gradients."""
        return host.deep_copy_onto(self.detach().clone(), self, memo)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A tensor that a Module counts among its buffers, once it is assigned to an attribute."""

    def __init__(self, data: Tensor, *, persistent: bool = True) -> None:
        tensors("Buffer", data)
        self._array = data._array
        self.requires_grad = data.requires_grad
        self.persistent = persistent


class Mismatch(NamedTuple):
    """The keys that `load_state_dict` missed, and those that it had no use for."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"Mismatch(missing_keys={self[0]}, unexpected_keys={self[1]})"


class Module:
    """Subclass it, assign parameters and modules to attributes, and define `forward`."""

    training = True
    forward: Callable[..., Any]
    _usual_buffers: Mapping[str, bool] = {}  # those that every module of the class has
    _stand_ins: frozenset[str] = frozenset()  # plain tensors that were made to count as parameters
    _shown: tuple[str, ...] = ()  # the attributes that repr shows
    _hooks_before: Mapping[object, Callable[..., Any]] = {}
    _hooks_after: Mapping[object, Callable[..., Any]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for hook in [*self._hooks_before.values()]:
            changed = hook(self, args)
            if changed is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        try:
            if observers:
                tell("entered", self)
            output = self.forward(*args, **kwargs)
        finally:
            if observers:
                tell("left", self)
        for hook in [*self._hooks_after.values()]:
            changed = hook(self, args, output)
            if changed is not None:
                output = changed
        return output

    def register_forward_pre_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, args)` before each forward. It may return other arguments."""
        return Handle()._add(vars(self).setdefault("_hooks_before", {}), hook)

    def register_forward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, args, output)` after each forward. It may return another output."""
        return Handle()._add(vars(self).setdefault("_hooks_after", {}), hook)

    def register_full_backward_pre_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, grad_output)` as backward enters. It may return other gradients."""
        return Handle()._add(self._backward_taps().before, hook)

    def register_full_backward_hook(self, hook: Callable[..., Any]) -> Handle:
        """Call `hook(module, grad_input, grad_output)` as backward leaves the module.

        Both are tuples. It may return another `grad_input`.
        """
        return Handle()._add(self._backward_taps().after, hook)

    def _backward_taps(self) -> BackwardHooks:
        if "_taps" not in vars(self):
            self._taps = BackwardHooks()
            self.register_forward_pre_hook(self._taps.enter)
            self.register_forward_hook(self._taps.leave)
        return self._taps

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        if isinstance(old, Parameter) and not isinstance(value, Parameter | None):
            raise TypeError(f"{name} is a parameter: assign a Parameter, or copy_ into it")
        if old is None:
            vars(self).pop(name, None)  # a placeholder does not fix a parameter's place in line
        if type(value) is Buffer:
            self._note_buffer(name, value.persistent)
        super().__setattr__(name, value)

    def _buffer_names(self) -> Mapping[str, bool]:
        """For each buffer, whether it belongs in the state dict."""
        return vars(self).get("_buffers", self._usual_buffers)

    def _note_buffer(self, name: str, persistent: bool) -> None:
        vars(self).setdefault("_buffers", dict(self._usual_buffers))[name] = persistent

    def _is_parameter(self, name: str, x: Tensor) -> bool:
        return isinstance(x, Parameter) or name in self._stand_ins

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is saved and moved with the module, but not trained."""
        if tensor is not None:
            tensors("register_buffer", tensor)
        self._note_buffer(name, persistent)
        setattr(self, name, tensor)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter under a name that is computed."""
        setattr(self, name, param)

    def add_module(self, name: str, module: Module) -> None:
        """Add a submodule under a name that is computed."""
        if not isinstance(module, Module):
            raise TypeError(f"{type(self).__name__}: expected a Module, got {module!r}")
        if not name or "." in name or hasattr(type(self), name):
            raise KeyError(f"{type(self).__name__}: {name!r} cannot be the name of a module")
        setattr(self, name, module)

    # Walking the tree. What is reached by two paths is listed once, except in the state dict.

    def _own(self, kind: type) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, kind)}

    def _tree(self, prefix: str = "") -> Iterator[tuple[str, Module]]:
        yield prefix, self
        for name, child in self._own(Module).items():
            yield from child._tree(f"{prefix}{name}.")

    def _tensors(self, chosen: Callable[..., Any], start: str = "", recurse: bool = True) -> Named:
        for prefix, module in self._tree(start) if recurse else [(start, self)]:
            first = Tensor if module._stand_ins else Parameter
            own = module._own(first) | module._own(Tensor)  # parameters first, in their order
            for name, x in own.items():
                if chosen(module, name, x):
                    yield prefix + name, x

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """`children()`, each with its name."""
        return _once(self._own(Module).items())

    def named_modules(self, *, prefix: str = "", remove_duplicate: bool = True) -> Named:
        """`modules()`, each with its dotted name."""
        found = ((path[:-1], module) for path, module in self._tree(prefix and f"{prefix}."))
        return _once(found) if remove_duplicate else found

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Named:
        """`parameters()`, each with its dotted name."""
        found = self._tensors(Module._is_parameter, prefix and f"{prefix}.", recurse)
        return _once(found) if remove_duplicate else found

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Named:
        """`buffers()`, each with its dotted name."""
        found = self._tensors(_is_buffer, prefix and f"{prefix}.", recurse)
        return _once(found) if remove_duplicate else found

    def get_submodule(self, target: str) -> Any:
        """The module with this dotted name."""
        return attrgetter(target)(self) if target else self

    def children(self) -> Iterator[Module]:
        """The direct submodules."""
        return (module for _, module in self.named_children())

    def modules(self) -> Iterator[Module]:
        """This module, and every one below it."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Every parameter in the tree."""
        return (p for _, p in self.named_parameters("", recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Every buffer in the tree."""
        return (x for _, x in self.named_buffers("", recurse))

    # Changing the whole tree.

    def apply(self: M, fn: Callable[[Module], Any]) -> M:
        """Call `fn` on every submodule, and then on this one."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self: M, mode: bool = True) -> M:
        """Set `training` throughout, which dropout and batch norm look at."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: expected True or False, got {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self: M) -> M:
        """`train(False)`."""
        return self.train(False)

    def requires_grad_(self: M, requires_grad: bool = True) -> M:
        """Freeze every parameter, or thaw it."""
        for p in self.parameters():
            p.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or fill them with zeros."""
        clear_gradients(self.parameters(), set_to_none)

    @no_grad()
    def to(self: M, *args: Any, **kwargs: Any) -> M:
        """Move parameters and buffers to a device, or convert the floating ones to a dtype."""

        def converted(x: Tensor) -> Tensor:
            moved = x.to(*args, **kwargs)
            return moved if x.is_floating_point() else x.to(moved.device)

        everything = [*self.parameters(), *self.buffers()]
        ready = {id(x): converted(x) for x in everything}  # all succeed before any changes
        return self._apply(lambda x: ready[id(x)] if id(x) in ready else converted(x))

    @no_grad()
    def _apply(self: M, fn: Callable[[Tensor], Tensor]) -> M:
        """Give each tensor the memory of `fn(tensor)`. A subclass that holds others extends it."""
        for child in self.children():
            child._apply(fn)
        for x in [*self.parameters(recurse=False), *self.buffers(recurse=False)]:
            grad = x.grad
            x.data = fn(x)
            x.grad = None if grad is None else grad.to(x)
        return self

    def cpu(self: M) -> M:
        """`to("cpu")`."""
        return self.to("cpu")

    def float(self: M) -> M:
        """Convert the floating tensors to float32."""
        return self.to(dtypes.float32)

    def double(self: M) -> M:
        """Convert the floating tensors to float64."""
        return self.to(dtypes.float64)

    def half(self: M) -> M:
        """Convert the floating tensors to float16."""
        return self.to(narrow_dtypes.float16)

    def bfloat16(self: M) -> M:
        """Convert the floating tensors to bfloat16."""
        return self.to(narrow_dtypes.bfloat16)

    def state_dict(
        self, *, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Tensor]:
        """The parameters and buffers by name. They share memory with the module."""
        if destination is None:
            destination = OrderedDict() if process.as_pytorch else {}
        for name, x in self._tensors(_is_saved, prefix):
            destination[name] = x if keep_vars else x.detach()
        return destination

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True, assign: bool = False
    ) -> Mismatch:
        """Copy values in, or with `assign` take over their memory. A misfit changes nothing."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, got {type(state_dict).__name__}")
        for prefix, module in self._tree():
            module._before_loading(state_dict, prefix)
        own = self.state_dict()
        missing = [name for name in own if name not in state_dict]
        missing = [name for name in missing if not _is_newer_than(state_dict, name)]
        unexpected = [name for name in state_dict if name not in own]
        keys = Mismatch(missing, unexpected)
        values, faults = _matched(own, state_dict)
        if strict:
            wrong_keys = [f"{kind}: {names}" for kind, names in keys._asdict().items() if names]
            faults = wrong_keys + faults
        if faults:
            raise RuntimeError("load_state_dict: " + "; ".join(faults))
        if assign:
            for name, x in self._tensors(lambda module, name, x: True):
                x.data = values.get(name, x)
        else:
            _copy_in(own, values)
        return keys

    def _before_loading(self, state_dict: Mapping[str, Tensor], prefix: str) -> None:
        """A lazy layer learns its size here."""

    def extra_repr(self) -> str:
        """The settings that repr shows."""
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._shown)

    def __repr__(self) -> str:
        inside = self.extra_repr()
        children = [f"({name}): {child!r}" for name, child in self._own(Module).items()]
        if children:
            lines = "\n".join(filter(None, [inside, *children]))
            inside = f"\n{textwrap.indent(lines, '  ')}\n"
        return f"{type(self).__name__}({inside})"


def _is_buffer(module: Module, name: str, x: Tensor) -> bool:
    return name in module._buffer_names()


def _is_saved(module: Module, name: str, x: Tensor) -> bool:
    return module._is_parameter(name, x) or module._buffer_names().get(name, False)


def _matched(own: State, state_dict: Mapping[str, Tensor]) -> tuple[State, list[str]]:
    """The values that `state_dict` has for `own`, and a message for each that does not fit."""
    values = {}
    faults = []
    for name, target in own.items():
        if name not in state_dict:
            continue
        x = state_dict[name]
        if isinstance(x, Tensor) and x.shape == (1,) and target.ndim == 0:
            x = x.detach()[0]  # PyTorch before 0.4 had no 0-d tensors
        if not isinstance(x, Tensor) or x.shape != target.shape:
            found = f"shape {x.shape}" if isinstance(x, Tensor) else type(x).__name__
            faults.append(f"{name}: expected a tensor of shape {target.shape}, got {found}")
        values[name] = x
    return values, faults


def _copy_in(own: State, values: State) -> None:
    """What could fail, or be overwritten before it is read, is copied first."""
    ours = {x._array.storage for x in own.values()}
    staged = {}
    for name, x in values.items():
        x = x.detach().to(own[name].device)
        staged[name] = x.clone() if x._array.storage in ours else x
    for name, x in staged.items():
        own[name].copy_(x)


def _is_newer_than(state_dict: Mapping[str, Tensor], name: str) -> bool:
    """Batch norm began to count its batches in version 2, and an older state lacks the count."""
    layer, _, last = name.rpartition(".")
    version = getattr(state_dict, "_metadata", {}).get(layer, {}).get("version", 1)
    return last == "num_batches_tracked" and version < 2


def _once(pairs: Iterable[tuple[str, Any]]) -> Named:
    first: dict[int, tuple[str, Any]] = {}
    for name, value in pairs:
        first.setdefault(id(value), (name, value))
    return iter(first.values())


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    for p in parameters:
        if set_to_none or p.grad is None:
            p.grad = None
        else:
            p.grad.zero_()


def _tensors_held(module: Module) -> Iterator[tuple[str, Tensor]]:
    for name, x in module._own(Tensor).items():
        if isinstance(x, Parameter) or name in module._buffer_names():
            yield f"{type(module).__name__}.{name}", x


OWNERS[Module] = _tensors_held
