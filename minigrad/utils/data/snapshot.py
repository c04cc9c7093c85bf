"""Copies of a dataset, such as a forked process would have, without the cost of its big arrays.

The objects are pickled once, and unpickled for each copy. What a fork shares, such as a function or
an open file, stays out of the pickle and is shared here too. So do arrays and tensors: small ones
are then copied, and large ones are borrowed, which means shared for as long as nobody writes.
"""

import copy
import copyreg
import functools
import io
import pickle
import random
import re
from collections.abc import Callable
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ...core import Tensor
from ...ops.generator import default_generator
from ...scopes import Observer

COPIED_BYTES = 16 << 20  # of arrays, in each copy: this much takes a few milliseconds
LEAST_BYTES = 16 << 10  # to copy a smaller array takes as long, so it counts as this many

_IMMUTABLE = {type(None), bool, int, float, complex, str, bytes}
_CONTAINERS = {list, tuple, dict, set, frozenset}
_SHARED = (str, bytes, type, FunctionType, ModuleType, np.memmap)
# A worker seeds the global generators anew, so what refers to one must go on doing so.
_GENERATORS = default_generator, random.random.__self__, np.random.rand.__self__  # type: ignore


class Snapshot:
    """`thing` as it is now, from which copies can be made."""

    def __init__(self, thing: Any, copied_bytes: int = COPIED_BYTES) -> None:
        file = io.BytesIO()
        pickler = _Pickler(file)
        pickler.dump(thing)
        self._pickle = file.getvalue()
        self.size = len(self._pickle)
        self._outside = pickler.outside
        self._borrowed = _beyond(copied_bytes, self._outside)
        self.borrows = bool(self._borrowed)
        self.guard = _Guard([self._outside[key] for key in self._borrowed])
        for key, x in self._outside.items():
            if key not in self._borrowed:
                self._outside[key] = _copied(x)

    def copy(self, borrow: bool = True) -> Any:
        """With `borrow`, use the copy inside `with self.guard`: writes to large arrays raise."""

        @functools.cache
        def load(key: int) -> Any:
            x = self._outside[key]
            return _view(x) if borrow and key in self._borrowed else _copied(x)

        unpickler = pickle.Unpickler(io.BytesIO(self._pickle))
        unpickler.persistent_load = load  # type: ignore[method-assign]
        return unpickler.load()


def copied(thing: Any) -> Any:
    """One copy, which borrows nothing."""
    return Snapshot(thing, copied_bytes=0).copy(borrow=False)


def is_refused_write(error: BaseException | None) -> bool:
    """Whether this error, or one that led to it, says that an array may not be written."""
    while error:
        if re.search("read-?only|write?able", str(error), re.IGNORECASE):
            return True
        error = error.__context__
    return False


class _Guard(Observer):
    """Makes borrowed tensors read-only, as NumPy's flag does for arrays."""

    def __init__(self, borrowed: list[Any]) -> None:
        self.storages = {x._array.storage for x in borrowed if isinstance(x, Tensor)}

    def began(self, op: Any, operands: Any, settings: dict[str, Any]) -> None:
        out = settings.get("out")
        if out is not None and out.storage in self.storages:
            raise RuntimeError("this tensor is read-only in a DataLoader's worker")


# Arrays and tensors


def _is_array(x: Any) -> bool:
    if isinstance(x, Tensor):
        return not x.requires_grad
    return type(x) is np.ndarray and not x.dtype.hasobject


def _beyond(budget: int, things: dict[int, Any]) -> set[int]:
    """The keys of the arrays that are left when the smallest have used up `budget` bytes."""
    sizes = {key: _bytes(x) for key, x in things.items() if _is_array(x)}
    left = set()
    for key in sorted(sizes, key=sizes.__getitem__):
        budget -= max(sizes[key], LEAST_BYTES)
        if budget < 0:
            left.add(key)
    return left


def _bytes(x: Any) -> int:
    return x.numel() * x.dtype.itemsize if isinstance(x, Tensor) else x.nbytes


def _view(x: Any) -> Any:
    if isinstance(x, Tensor):
        return x.detach() if type(x) is Tensor else x
    view = x.view()
    view.flags.writeable = False
    return view


def _copied(x: Any) -> Any:
    """A copy of something that stayed out of the pickle, unless it is to be shared."""
    if type(x) is list:
        return x.copy()
    if not _is_array(x):
        return x
    return x.clone() if type(x) is Tensor else copy.deepcopy(x)


# Pickling


class _Shared:
    """Carries an object that cannot be pickled past the pickler."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def unwrap(self) -> Any:
        return self.thing


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.outside: dict[int, Any] = {}

    def persistent_id(self, x: Any) -> int | None:
        if not _stays_outside(x):
            return None
        self.outside[id(x)] = x
        return id(x)

    def reducer_override(self, x: Any) -> Any:
        kind: Any = type(x)
        if kind is MethodType:
            return MethodType, (x.__func__, x.__self__)
        has_setstate = hasattr(kind, "__setstate__")
        recipe = _recipe(x) if has_setstate or not _is_plain(kind) else None
        if not isinstance(recipe, tuple):
            if _is_plain(kind):
                return _blank, (kind,), vars(x), None, None, _fill
            return _Shared.unwrap, (_Shared(x),)
        if len(recipe) == 5 and type(recipe[2]) is dict and not has_setstate:
            return *recipe, _fill  # pickle's own way would call a __getattr__ on the empty object
        return recipe


def _stays_outside(x: Any) -> bool:
    kind = type(x)
    if kind in (list, tuple):  # a long row of numbers or names is not gone through one by one
        return _IMMUTABLE.issuperset(map(type, x))
    if issubclass(kind, _SHARED) or kind in (_Shared, object):
        return True
    if kind in _IMMUTABLE or kind in _CONTAINERS:
        return False
    if issubclass(kind, Tensor) or (kind is np.ndarray and _is_array(x)):
        return True
    return _is_for_processes(x) or any(x is each for each in _GENERATORS)


def _is_for_processes(x: Any) -> bool:
    """Whether it is one of multiprocessing's ways to share something, such as a `Value`."""
    return str(type(x).__module__).startswith(("multiprocessing.", "ctypes"))


@functools.cache
def _is_plain(kind: Any) -> bool:
    """Whether all that an object of this class holds is in its `__dict__`."""
    has_slots = any(vars(base).get("__slots__") for base in kind.__mro__)
    has_recipe = kind.__reduce__ is not object.__reduce__
    has_recipe |= kind.__reduce_ex__ is not object.__reduce_ex__
    is_python = kind.__new__ is object.__new__ and kind.__dictoffset__ != 0
    return is_python and not has_slots and not has_recipe


def _recipe(x: Any) -> Any:
    """How pickle would make `x` again. None if it cannot, or if a copy would close a resource."""
    if hasattr(type(x), "__del__"):
        return None
    reducer: Callable[[Any], Any] | None = copyreg.dispatch_table.get(type(x))
    try:
        return reducer(x) if reducer else x.__reduce_ex__(4)
    except Exception:  # each library has its own way to say so
        return None


def _blank(kind: type) -> Any:
    return object.__new__(_without_finalizer(kind))


def _fill(x: Any, attributes: dict[str, Any]) -> None:
    vars(x).update(attributes)


@functools.cache
def _without_finalizer(kind: type) -> type:
    """A copy's `__del__` would close the files that it shares with the original."""
    if not hasattr(kind, "__del__"):
        return kind
    return type(kind.__name__, (kind,), {"__del__": lambda self: None})
