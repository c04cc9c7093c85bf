"""What minigrad has. It is asked itself, so there is no list to keep up to date."""

import dis
import inspect
import linecache
import sys
from types import CodeType
from typing import Any, NamedTuple

from ...core import Tensor
from ...nn import Module
from ..modules import StandIn, lacking, offered, public_name

PACKAGE = __package__.rpartition(".")[0]
ROOTS = {"torch": PACKAGE, "torchvision": f"{PACKAGE}.vision"}
# These libraries reach into parts of PyTorch that minigrad does not have.
OUT_OF_SCOPE = "lightning", "pytorch_lightning", "timm", "torchaudio", "torchtext", "transformers"


class Named(NamedTuple):
    """Something of minigrad's, and what PyTorch's users call it."""

    name: str
    thing: Any
    is_instance: bool = False  # then `thing` is its class


class Missing(NamedTuple):
    """Something that a program will fail on."""

    complaint: str


TENSOR = Named("Tensor", Tensor, is_instance=True)


def imported(path: str) -> Named | Missing | None:
    """What `import path` gives. None stands for whatever is no business of minigrad's."""
    top, *parts = public_name(path).split(".")
    if top in OUT_OF_SCOPE:
        return Missing(f"{top} does not run on minigrad")
    if top not in ROOTS:
        return None
    found = Named(top, sys.modules[ROOTS[top]])
    for count, part in enumerate(parts, 1):
        name = f"{found.name}.{part}"
        module = sys.modules.get(".".join([ROOTS[top], *parts[:count]]))
        if module is None and part in vars(found.thing):
            return Missing(f"minigrad has {name}, but not as a module to import")
        if module is None:
            return Missing(lacking(name, offered(vars(found.thing))))
        found = Named(name, module)
    return found


def member(owner: Named, attribute: str) -> Named | Missing | None:
    """What `owner.attribute` is."""
    name = f"{owner.name}.{attribute}"
    try:
        thing = getattr(owner.thing, attribute)
    except AttributeError:
        if owner.is_instance and owner != TENSOR:  # other objects gain attributes as they run
            return None
        names = offered(vars(owner.thing)) if inspect.ismodule(owner.thing) else dir(owner.thing)
        return Missing(lacking(name, names))
    if isinstance(thing, StandIn):
        return Missing(thing._message)
    if _only_raises(thing):
        return Missing(f"minigrad has no {name}")
    if isinstance(thing, property):
        return _returned(thing.fget)
    if inspect.ismodule(thing) or callable(thing):
        return Named(name, thing)
    return None


def _only_raises(thing: Any) -> bool:
    """Is it a function with no way out but `raise`? An abstract method is for the user to write."""
    if not inspect.isfunction(thing) or "." in thing.__qualname__:
        return False
    steps = {step.opname for step in dis.get_instructions(thing)}
    return "RAISE_VARARGS" in steps and not any(step.startswith("RETURN") for step in steps)


def _function_called(called: Named) -> Any:
    if not called.is_instance:
        return called.thing
    return getattr(called.thing, "forward", None) if issubclass(called.thing, Module) else None


def refused_keywords(called: Named, keywords: list[str]) -> list[str]:
    """Those that a call is sure to fail on. Where a function takes **any, nobody can tell."""
    function = _function_called(called)
    if inspect.isclass(function) and _is_wrapper(function.__init__):
        function = function.__init__
    while _is_wrapper(function):
        keywords = [keyword for keyword in keywords if not _may_take(function.__code__, keyword)]
        function = function.__wrapped__
    try:
        parameters = inspect.signature(function, follow_wrapped=False).parameters
    except (TypeError, ValueError):
        return []
    if any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return []
    return [keyword for keyword in keywords if keyword not in parameters]


def _is_wrapper(function: Any) -> bool:
    """Does it hand its keywords on to another function?"""
    takes_any = inspect.isfunction(function) and function.__code__.co_flags & inspect.CO_VARKEYWORDS
    return bool(takes_any) and hasattr(function, "__wrapped__")


def _may_take(wrapper: CodeType, keyword: str) -> bool:
    """To keep or rename a keyword, as "axis" becomes "dim", a wrapper's file must spell it out."""
    source = "".join(linecache.getlines(wrapper.co_filename))
    return keyword in wrapper.co_varnames or f'"{keyword}"' in source


def result(called: Named) -> Named | None:
    """What a call gives, as far as the class or the annotation tells."""
    function = _function_called(called)
    if function is Tensor:
        return TENSOR
    if inspect.isclass(function):
        return Named(called.name, function, is_instance=True)
    return _returned(function)


def _returned(function: Any) -> Named | None:
    try:
        annotation = inspect.signature(function).return_annotation
    except (TypeError, ValueError):
        return None
    return TENSOR if annotation in (Tensor, "Tensor") else None
