"""What programs reach for inside PyTorch's modules and graphs.

PyTorch keeps a module's children, parameters and buffers in three dicts. Here they are attributes,
so `_modules`, `_parameters` and `_buffers` are views of those, which can be read and written.
"""

import functools
from collections.abc import Iterator, MutableMapping
from operator import attrgetter
from typing import Any

from ..core import Leaf, Tensor
from ..core.aliasing import base_of
from ..core.graph import TensorNode
from ..nn import Module, Parameter
from .habits import add_members


class _Members(MutableMapping[str, Any]):
    """A subclass says which of a module's attributes it `holds`, and how to `__setitem__`."""

    holds: Any

    def __init__(self, module: Module) -> None:
        self.module = module

    def copy(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self.module).items() if self.holds(name, x)}

    def __getitem__(self, name: str) -> Any:
        value = vars(self.module)[name]
        if value is not None and not self.holds(name, value):  # None is a bias that was left out
            raise KeyError(name)
        return value

    def __delitem__(self, name: str) -> None:
        self[name]  # raises if it is not among these
        delattr(self.module, name)

    def __contains__(self, name: Any) -> bool:
        return self.holds(name, vars(self.module).get(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.copy())

    def __len__(self) -> int:
        return len(self.copy())

    def keys(self) -> Any:
        return self.copy().keys()

    def values(self) -> Any:
        return self.copy().values()

    def items(self) -> Any:
        return self.copy().items()

    def __repr__(self) -> str:
        return repr(self.copy())


class _Children(_Members):
    def holds(self, name: str, value: Any) -> bool:
        return isinstance(value, Module)

    def __setitem__(self, name: str, child: Module | None) -> None:
        setattr(self.module, name, child)


class _Parameters(_Members):
    def holds(self, name: str, value: Any) -> bool:
        return isinstance(value, Tensor) and self.module._is_parameter(name, value)

    def __setitem__(self, name: str, value: Tensor | None) -> None:
        """Any tensor will do: meta-learning puts in one that was computed from the parameter."""
        if isinstance(value, Tensor) and not isinstance(value, Parameter):
            self.module._stand_ins |= {name}
            vars(self.module)[name] = value
        else:
            setattr(self.module, name, value)


class _Buffers(_Members):
    def holds(self, name: str, value: Any) -> bool:
        return isinstance(value, Tensor) and name in self.module._buffer_names()

    def __setitem__(self, name: str, value: Tensor | None) -> None:
        self.module.register_buffer(name, value, self.module._buffer_names().get(name, True))


def _view(kind: Any) -> property:
    def replace(module: Module, members: Any) -> None:
        members = dict(members)
        view = kind(module)
        view.clear()
        view.update(members)

    return property(kind, replace)


def _get(kind: type, module: Module, target: str) -> Any:
    found = attrgetter(target)(module)
    if not isinstance(found, kind):
        raise AttributeError(f"{target} is not a {kind.__name__}")
    return found


def _set_submodule(module: Module, target: str, child: Module) -> None:
    parent, _, name = target.rpartition(".")
    module.get_submodule(parent).add_module(name, child)


add_members(
    Module,
    _modules=_view(_Children),
    _parameters=_view(_Parameters),
    _buffers=_view(_Buffers),
    _forward_hooks=property(lambda module: vars(module).setdefault("_hooks_after", {})),
    _forward_pre_hooks=property(lambda module: vars(module).setdefault("_hooks_before", {})),
    _get_name=lambda module: type(module).__name__,
    compile=lambda module, *args, **named: None,
    get_buffer=lambda module, target: _get(Tensor, module, target),
    get_parameter=lambda module, target: _get(Parameter, module, target),
    register_backward_hook=Module.register_full_backward_hook,
    register_module=Module.add_module,
    set_submodule=_set_submodule,
    type=lambda module, dst_type: module._apply(lambda x: x.type(dst_type)),
)


# Programs that draw a graph label each node with the name of its class, as PyTorch has a class for
# each operation. So a node that a program walks through is given a subclass with such a name.


@functools.cache
def _subclass(kind: type, name: str) -> type:
    words = name.replace("_", " ").title().replace(" ", "") if name.islower() else name
    title = "AccumulateGrad" if kind is Leaf else f"{words}Backward"
    return type(title, (kind,), {"_is_labelled": True, "__module__": kind.__module__})


def _labelled(node: Any) -> Any:
    if node is not None and not hasattr(node, "_is_labelled"):
        node.__class__ = _subclass(node.__class__, node.name)
    return node


def _variable(node: TensorNode) -> Tensor:
    """The tensor of a leaf. No other node has this attribute."""
    tensor = _labelled(node).tensor() if isinstance(node, Leaf) else None
    if tensor is None:
        raise AttributeError(f"{type(_labelled(node)).__name__} has no variable")
    return tensor


add_members(
    TensorNode,
    next_functions=property(lambda node: tuple((_labelled(edge), 0) for edge in node.edges)),
    variable=property(_variable),
)
add_members(
    Tensor,
    _base=property(lambda x: None if base_of(x) is x else base_of(x)),
    _is_view=lambda x: base_of(x) is not x,
    retains_grad=property(lambda x: bool(x.grad_fn and "retain" in (x.grad_fn.hooks or ()))),
)
