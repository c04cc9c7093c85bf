"""Modules that hold other modules."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import count
from typing import Any

from .module import Module, Parameter


class ModuleList(Module):
    """A list whose modules' parameters are found."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        self.extend(() if modules is None else modules)

    @cached_property
    def _names(self) -> list[str]:
        """Remembered, so that appending and indexing take the same time however long the list."""
        return list(self._own(Module))

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(value, Module) != isinstance(vars(self).get(name), Module):
            vars(self).pop("_names", None)
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        vars(self).pop("_names", None)
        super().__delattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_names"}

    def append(self, module: Module) -> Any:
        """Add a module at the end."""
        names = self._names
        name = next(str(n) for n in count(len(names)) if str(n) not in vars(self))
        self.add_module(name, module)
        names.append(name)
        self._names = names
        return self

    def extend(self, modules: Iterable[Module]) -> Any:
        """Add modules at the end."""
        for module in list(modules):
            self.append(module)
        return self

    __iadd__ = extend

    def __iter__(self) -> Iterator[Any]:
        return iter(self._own(Module).values())

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return vars(self)[self._names[index]]
        chosen = {name: vars(self)[name] for name in self._names[index]}
        return Sequential(chosen) if isinstance(self, Sequential) else ModuleList(chosen.values())

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._names[index], module)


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


class ModuleDict(Module):
    """A dict whose modules' parameters are found. Its keys are also attributes."""

    def __init__(self, modules: Any = None) -> None:
        self.update(modules or {})

    def update(self, modules: Any) -> None:
        """Add or replace modules, from a dict or from pairs."""
        for name, module in dict(modules).items():
            self.add_module(name, module)

    __setitem__ = Module.add_module

    def __getitem__(self, name: str) -> Any:
        return self._own(Module)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def keys(self) -> Any:
        """The names, in the order they were added."""
        return self._own(Module).keys()

    def values(self) -> Any:
        """The modules."""
        return self._own(Module).values()

    def items(self) -> Any:
        """The (name, module) pairs."""
        return self._own(Module).items()


class ParameterList(Module):
    """A list whose parameters are found."""

    def __init__(self, values: Iterable[Any] = ()) -> None:
        for value in values:
            self.append(value)

    def append(self, value: Any) -> Any:
        """Add a tensor at the end, as a parameter."""
        setattr(self, str(len(self)), value if isinstance(value, Parameter) else Parameter(value))
        return self

    def __getitem__(self, index: int | slice) -> Any:
        chosen = [*self._own(Parameter).values()][index]
        return ParameterList(chosen) if isinstance(chosen, list) else chosen

    def __len__(self) -> int:
        return len(self._own(Parameter))
