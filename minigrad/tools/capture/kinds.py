"""The kinds of Python object that `capture` understands. Any other keeps a step eager.

These are lists of what is allowed, never of what is not. So what nobody thought of costs speed,
and cannot cost a wrong number.
"""

import abc
import builtins
import collections
import contextlib
import dataclasses
import enum
import functools
import sys
import types
import typing
from fractions import Fraction
from typing import Any

import numpy as np

from ...autograd.modes import no_grad
from ...core import Device, DType, Op
from ...ops.generator import Generator
from ..kernel import Kernel

MISSING = object()  # stands for a variable or an attribute that has no value

# These count by their value. Some have values that are equal, and yet differ: 0.0 and -0.0.
_BY_EQUALITY = {bool, int, str, bytes, type(None), Fraction}
_BY_TEXT = {float, complex, range}
_NUMPY_SCALARS = {np.dtype(code).type for code in "?bhilqBHILQefdFD"}
PLAIN = frozenset(_BY_EQUALITY | _BY_TEXT | _NUMPY_SCALARS)

# These never change, or only in repeated functions.
_FIXED_TYPES = {
    object, type(...), type(NotImplemented), types.CodeType, types.MemberDescriptorType,
    types.GenericAlias, types.UnionType, np.ufunc, np.finfo, np.iinfo,
    type(vars(collections.namedtuple("Pair", "first"))["first"]),
}  # fmt: skip
_FIXED_BASES = Device, DType, Op, Generator, Kernel, no_grad, np.dtype, types.DynamicClassAttribute

# An instance may derive from these: they keep nothing but its items and its attributes.
_BASES = {
    object, int, float, str, list, tuple, dict, set, frozenset, collections.deque,
    collections.OrderedDict, collections.defaultdict, types.SimpleNamespace, abc.ABC,
    typing.Generic, typing.Protocol, contextlib.nullcontext, contextlib.AbstractContextManager,
    contextlib.AbstractAsyncContextManager, contextlib.ContextDecorator, collections.Counter,
    type(dataclasses.MISSING),
}  # fmt: skip
METACLASSES = {type, abc.ABCMeta, enum.EnumMeta, type(typing.Protocol)}

# What may be called, because its result follows from its arguments and it has no other effect.
_PURE_MODULES = {
    "math", "cmath", "itertools", "bisect", "_bisect", "numbers", "fractions", "typing", "enum",
    "collections", "collections.abc", "_collections_abc", "abc", "operator", "_operator",
}  # fmt: skip
_LOOKS_UP_BY_NAME = {"attrgetter", "methodcaller"}  # those of `operator` that are not
_BUILTINS = """abs all any bool bytes callable classmethod complex dict divmod enumerate filter
    float format frozenset int isinstance issubclass iter len list locals map max min next object
    ord chr pow property range repr reversed round set slice sorted staticmethod str sum super tuple
    type zip"""
_NUMPY = """array asarray ascontiguousarray arange dtype empty eye finfo full identity iinfo
    isscalar ndarray ones tri zeros generic number integer floating"""
_PURE = {
    *(getattr(builtins, name) for name in _BUILTINS.split()),
    *(getattr(np, name) for name in _NUMPY.split()),
    functools.partial, functools.reduce, functools.wraps, contextlib.contextmanager,
    contextlib.ExitStack, *PLAIN, *_BASES, *METACLASSES,
}  # fmt: skip
_CONTEXT_MANAGER = contextlib.contextmanager(iter).__code__

# The parts of minigrad that work only on tensors: not its files, loaders or memory reports.
_TENSOR_CODE = (
    "autograd", "core", "cuda", "devices", "distributions", "func", "functions", "methods", "nn",
    "ops", "optim", "repeating", "scopes", "tools.capture", "tools.fusion", "tools.kernel",
    "torch.habits", "torch.hints", "torch.lazy", "torch.linalg", "torch.scaler", "utils.checkpoint",
    "tools.bench.models",
    "torch.vision.models.alexnet", "torch.vision.models.resnet", "torch.vision.models.vgg",
    "torch.vision.models.mobilenet", "torch.vision.models.squeezenet", "torch.vision.ops",
    "torch.composites", "torch.families", "torch.gpu", "torch.internals", "torch.layers",
    "torch.losses", "torch.parametrize", "torch.prune", "torch.storages", "torch.optimizers",
    "torch.transformed",
)  # fmt: skip

# The special attributes that lead to nothing unwatched. Operators such as `__add__` do not either.
_SPECIAL = {"__init__", "__post_init__", "__new__", "__call__", "__class__", "__name__"}
_SPECIAL |= {"__enter__", "__exit__", "__next__", "__wrapped__", "__getattr__"}
_SPECIAL |= {name for kind in (int, list) for name in vars(kind) if name not in vars(object)}
# What arrays, tensors and generators can do besides arithmetic.
_OUTWARD = {"tofile", "dump", "ctypes", "data_ptr", "storage_offset", "_version", "gi_frame"}

_HEAP_TYPE = 1 << 9  # in a class's flags: it was made while the program ran
_IN_C = types.WrapperDescriptorType, types.MethodDescriptorType, types.GetSetDescriptorType


def mark(x: Any) -> Any:
    """Equal for two constants only if no step could tell them apart."""
    kind = type(x)
    if kind in _BY_EQUALITY:
        return kind, x
    if kind in _BY_TEXT:
        return kind, repr(x)
    if kind in _NUMPY_SCALARS:
        return kind, x.tobytes()
    return id(x)


def is_fixed(x: Any) -> bool:
    """Whether there is nothing in `x` that could change."""
    kind = type(x)
    if kind in PLAIN or kind in _FIXED_TYPES:
        return True
    if issubclass(kind, _FIXED_BASES):
        return not is_users_class(kind)
    return kind.__module__ == "typing" and not issubclass(kind, type)


def is_fixed_function(f: Any) -> bool:
    """Whether this is a function of the library's, and wraps nothing that could change."""
    if type(f) is not types.FunctionType or not is_tensor_code(f.__globals__.get("__name__")):
        return False
    contents = [cell.cell_contents for cell in f.__closure__ or ()]
    return all(is_fixed(x) or _is_plain_function(x) for x in contents)


def _is_plain_function(f: Any) -> bool:
    return type(f) is types.FunctionType and not f.__closure__ and is_fixed_function(f)


def is_library(module: Any) -> bool:
    return f"{module}.".startswith("minigrad.")


@functools.cache
def is_users(module: Any) -> bool:
    """Whether this module's Python is read line by line. That of other people's packages is too."""
    package = str(module).partition(".")[0]
    if package == "argparse":  # its Namespace is a class like any of the user's
        return True
    return package not in sys.stdlib_module_names and package not in ("minigrad", "numpy")


def is_users_class(kind: type) -> bool:
    """Whether it is written in Python, and by the user. A class in C can hide anything."""
    module = kind.__module__
    is_generated = module in ("builtins", "types", "abc")  # as by `make_dataclass`
    is_generated = is_generated and getattr(sys.modules[module], kind.__name__, None) is not kind
    if not kind.__flags__ & _HEAP_TYPE or not (is_users(module) or is_generated):
        return False
    members = [x for name, x in vars(kind).items() if name not in ("__dict__", "__weakref__")]
    has_c_methods = any(type(x) in _IN_C and x.__objclass__ is kind for x in members)
    has_c_constructor = getattr(vars(kind).get("__new__"), "__self__", None) is kind
    return not has_c_methods and not has_c_constructor


def is_tensor_code(module: Any) -> bool:
    return f"{module}.".startswith(tuple(f"minigrad.{part}." for part in _TENSOR_CODE))


def is_transparent(kind: type) -> bool:
    """Whether an instance keeps nothing but its items and its attributes."""
    for base in kind.__mro__:
        if is_library(base.__module__):
            return is_tensor_code(base.__module__)
        is_mixin = base.__module__ in ("collections.abc", "enum")
        if not (base in _BASES or is_mixin or is_users_class(base)):
            return False
    return True


def is_pure(x: Any) -> bool:
    """Whether a function or a class that is not the user's may be called."""
    module = getattr(x, "__module__", None)
    if type(x) is types.FunctionType:
        module = x.__globals__.get("__name__")  # a decorator copies `__module__`
        if x.__code__ is _CONTEXT_MANAGER:
            return True
    if x in _PURE or is_tensor_code(module):
        return True
    if type(x) is type(np.sum):  # one of NumPy's functions of arrays
        return not x.__name__.startswith("save")
    if isinstance(x, type) and issubclass(x, BaseException):
        return module == "builtins"
    return module in _PURE_MODULES and x.__name__ not in _LOOKS_UP_BY_NAME


def is_special(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_harmless_attribute(name: str) -> bool:
    return name in _SPECIAL if is_special(name) else name not in _OUTWARD
