"""What a class is made of."""

import functools
import types
from typing import Any

from . import kinds
from .footprint import nested

# Each holds nothing but these fields.
WRAPPERS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset", "fdel"),
    slice: ("start", "stop", "step"),
}


def library_classes(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if kinds.is_library(base.__module__)]


def users_classes(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if kinds.is_users_class(base)]


def functions_in(member: Any) -> list[types.FunctionType]:
    """The Python functions that make up a method or a property."""
    kind = type(member)
    if kind is types.FunctionType:
        return [member, *functions_in(vars(member).get("__wrapped__"))]
    if kind in (staticmethod, classmethod, property, functools.cached_property):
        return [f for name in WRAPPERS[kind] for f in functions_in(getattr(member, name))]
    return []


@functools.cache
def named_by_library(kind: type) -> set[str]:
    """The attributes that the methods of a library class name."""
    members = vars(kind).values()
    codes = [code for x in members for f in functions_in(x) for code in nested(f.__code__)]
    return {name for code in codes for name in code.co_names}
