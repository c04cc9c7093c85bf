"""Modules that hold other modules, or parameters.

The members are ordinary attributes. A container also keeps their names, so that adding, counting
and finding one take the same time however many there are.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import count
from typing import Any

from ..core import Tensor
from .module import Module, Parameter


class _Container(Module):
    def _is_member(self, name: str) -> bool:
        return isinstance(vars(self).get(name), Module)

    @cached_property
    def _names(self) -> list[str]:
        return list(filter(self._is_member, vars(self)))

    @cached_property
    def _keys(self) -> dict[str, None]:
        return dict.fromkeys(self._names)

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        names = self._names
        keys = self._keys
        super().__setattr__(name, value)
        is_member = self._is_member(name)
        if is_member and old is None:  # it has gone to the end
            names.append(name)
            keys[name] = None
        elif is_member != (name in keys):
            self._forget_names()

    def __delattr__(self, name: str) -> None:
        self._forget_names()
        super().__delattr__(name)

    def _forget_names(self) -> None:
        vars(self).pop("_names", None)
        vars(self).pop("_keys", None)

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name not in ("_names", "_keys")}

    def __len__(self) -> int:
        return len(self._names)

    def _next_name(self) -> str:
        return next(str(n) for n in count(len(self._names)) if str(n) not in vars(self))


class ModuleList(_Container):
    """A list whose modules' parameters are found."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(() if modules is None else modules)

    def append(self, module: Module) -> Any:
        """Add a module at the end."""
        self.add_module(self._next_name(), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Any:
        """Add modules at the end."""
        for module in list(modules):
            self.append(module)
        return self

    __iadd__ = extend

    def __iter__(self) -> Iterator[Any]:
        return iter(self._own(Module).values())

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return vars(self)[self._names[index]]
        chosen = {name: vars(self)[name] for name in self._names[index]}
        return Sequential(chosen) if isinstance(self, Sequential) else ModuleList(chosen.values())

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._names[index], module)

    def _renumber(self, modules: list[Module]) -> None:
        for name in list(self._names):
            delattr(self, name)
        self.extend(modules)

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self)
        del modules[index]
        self._renumber(modules)

    def pop(self, key: int | slice) -> Any:
        """Take a module out, and return it. Those that are left are numbered again."""
        module = self[key]
        del self[key]
        return module

    def insert(self, index: int, module: Module) -> Any:
        """Add a module before the one at `index`."""
        *modules, new = self.append(module)
        modules.insert(index, new)
        self._renumber(modules)
        return self

    def __add__(self, other: Iterable[Module]) -> Any:
        joined = Sequential() if isinstance(self, Sequential) else ModuleList()
        return joined.extend([*self, *other])


class Sequential(ModuleList):
    """Applies its modules in order. Takes them as arguments, or as one dict of names to modules."""

    def __init__(self, *modules: Any) -> None:
        is_dict = len(modules) == 1 and isinstance(modules[0], Mapping)
        for name, module in modules[0].items() if is_dict else enumerate(modules):
            self.add_module(str(name), module)

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class _Dict(_Container):
    __setitem__: Any

    def update(self, members: Any) -> None:
        """Add or replace members, from a dict or from pairs."""
        for name, member in dict(members).items():
            self[name] = member

    def __getitem__(self, name: str) -> Any:
        if name not in self._keys:
            raise KeyError(name)
        return vars(self)[name]

    def __delitem__(self, name: str) -> None:
        self.pop(name)

    def pop(self, key: str) -> Any:
        """Take a member out, and return it."""
        member = self[key]
        delattr(self, key)
        return member

    def __contains__(self, name: str) -> bool:
        return name in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def keys(self) -> Any:
        """The names, in the order they were added."""
        return self._keys.keys()

    def values(self) -> Any:
        """The members."""
        return self._members().values()

    def items(self) -> Any:
        """The (name, member) pairs."""
        return self._members().items()

    def _members(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self._names}


class ModuleDict(_Dict):
    """A dict whose modules' parameters are found. Its keys are also attributes."""

    def __init__(self, modules: Any = None) -> None:
        if modules is not None:  # a subclass may mean something else by `update`
            self.update(modules)

    __setitem__ = Module.add_module


class ParameterDict(_Dict):
    """A dict whose parameters are found. As in PyTorch, a plain dict's keys are sorted first."""

    def __init__(self, parameters: Any = None) -> None:
        self.update(parameters or {})

    def _is_member(self, name: str) -> bool:
        return isinstance(vars(self).get(name), Tensor)

    def update(self, members: Any) -> None:
        """Add or replace parameters, from a dict or from pairs."""
        super().update(sorted(members.items()) if type(members) is dict else members)

    def __setitem__(self, name: str, value: Tensor) -> None:
        if not name or "." in name or hasattr(type(self), name):
            raise KeyError(f"ParameterDict: {name!r} cannot be the name of a parameter")
        setattr(self, name, value if isinstance(value, Parameter) else Parameter(value))


class ParameterList(_Container):
    """A list whose parameters are found."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        self.extend(() if values is None else values)

    def _is_member(self, name: str) -> bool:
        """During a `functional_call`, plain tensors stand in for the parameters."""
        return name.isdigit() and isinstance(vars(self).get(name), Tensor)

    def append(self, value: Any) -> Any:
        """Add a tensor at the end, as a parameter."""
        parameter = value if isinstance(value, Parameter) else Parameter(value)
        setattr(self, self._next_name(), parameter)
        return self

    def extend(self, values: Iterable[Any]) -> Any:
        """Add tensors at the end, as parameters."""
        for value in list(values):
            self.append(value)
        return self

    __iadd__ = extend

    def __setitem__(self, index: int, value: Tensor) -> None:
        setattr(
            self, self._names[index], value if isinstance(value, Parameter) else Parameter(value)
        )

    def __iter__(self) -> Iterator[Any]:
        return iter([vars(self)[name] for name in self._names])

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return ParameterList(vars(self)[name] for name in self._names[index])
        return vars(self)[self._names[index]]
