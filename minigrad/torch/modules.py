"""The modules under `torch`, and claiming their names."""

import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..caller import warn
from ..tools.spelling import nearest

_OURS = {"torchvision": f"{__package__}.vision", "torch": f"{__package__}"}


def lacking(name: str, among: Iterable[str]) -> str:
    """One line that says what is missing, and what is near it, if anything is."""
    owner, _, last = name.rpartition(".")
    hints = [f"; the nearest is {owner}.{near}" for near in nearest(last, among)]
    return f"minigrad has no {name}" + "".join(hints)


def offered(names: dict[str, Any]) -> list[str]:
    """A module's names, less this package's own source files and this file's functions."""

    def is_plumbing(x: Any) -> bool:
        if isinstance(x, ModuleType):
            return "__file__" in vars(x) and "__getattr__" not in vars(x)
        return getattr(x, "__module__", None) == __name__

    return [name for name, x in names.items() if not is_plumbing(x)]


def missing(owner: str, names: dict[str, Any]) -> Callable[[str], Any]:
    """A module's `__getattr__`."""

    def refuse(name: str) -> Any:
        raise AttributeError(lacking(f"{owner}.{name}", offered(names)))

    return refuse


def public_name(name: str) -> str:
    """What a program calls the module that has this name here."""
    for theirs, ours in _OURS.items():
        name = name.replace(ours, theirs)
    return name


def _public(path: str) -> str:
    return public_name(f"{__package__}.{path}")


def module(path: str, *sources: ModuleType, parts: str = "", **more: Any) -> Any:
    """The module `torch.path`, with the public names of the `sources`, and `more`.

    A module among those names is mirrored in turn. PyTorch's `parts` of it have the same names.
    """
    made = sys.modules[f"{__package__}.{path}"] = ModuleType(f"{__package__}.{path}")
    names = {name: getattr(each, name) for each in sources for name in each.__all__}
    inner = {name: x for name, x in names.items() if type(x) is ModuleType and name not in more}
    names |= {name: module(f"{path}.{name}", x) for name, x in inner.items()} | more
    names |= {part: module(f"{path}.{part}", *sources) for part in parts.split()}
    spec, refuse = ModuleSpec(made.__name__, None), missing(_public(path), vars(made))
    vars(made).update({"__path__": [], "__spec__": spec, "__getattr__": refuse} | names)
    return made


class StandIn(type):
    """The class of a name that can be imported, but not used."""

    _message: str

    def __call__(cls, *args: Any, **named: Any) -> None:
        raise NotImplementedError(cls._message)

    def __getattr__(cls, name: str) -> Any:
        raise AttributeError(cls._message)


def standing_in(owner: str, names: dict[str, Any]) -> Callable[[str], Any]:
    """A module's `__getattr__`, under which a program may import what it never uses."""

    def stand_in(name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return StandIn(name, (), {"_message": lacking(f"{owner}.{name}", offered(names))})

    return stand_in


def absent(path: str, **more: Any) -> Any:
    """A module from which anything can be imported, but only `more` used."""
    return module(path, __getattr__=standing_in(_public(path), more), **more)


class _Finder:
    """Asked for what is not there, by `import torch.name` or `from torch import name`."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        name = public_name(name)
        if name.startswith(("torch.", "torchvision.")):
            parent = sys.modules[name.rpartition(".")[0]]
            raise ModuleNotFoundError(lacking(name, offered(vars(parent))))


def install() -> None:
    """Make `torch` and `torchvision` mean minigrad, wherever they are imported from now on."""
    if sys.modules.get("torch", sys.modules[__package__]) is not sys.modules[__package__]:
        warn("PyTorch was imported already, and what has it keeps it: restart, and load this first")
    for name in [name for name in sys.modules if name.partition(".")[0] in _OURS]:
        del sys.modules[name]
    for name, each in [*sys.modules.items()]:
        for theirs, ours in _OURS.items():
            if f"{name}.".startswith(f"{ours}."):
                sys.modules[name.replace(ours, theirs)] = each
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
