"""Ways to read what is in an object now. Each is called before every replay, so each is brief.

Given an object of another kind than before, each gives other results or raises one of `MISFITS`.
"""

import weakref
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, repeat
from operator import attrgetter, itemgetter
from types import FunctionType, MemberDescriptorType
from typing import Any

import numpy as np

from ...core import Tensor
from ...nn import Module
from .kinds import MISSING

Read = Callable[[Any], Iterable[Any]]
MISFITS = TypeError, AttributeError, LookupError, ValueError

_CLASS = attrgetter("__name__", "__class__")
_FUNCTION = attrgetter("__code__", "__name__", "__defaults__", "__kwdefaults__")
_LEAF = attrgetter("_leaf")
_PARAMETERS = itemgetter("params")
_HAS_LEAF = itemgetter(1)
_joined = chain.from_iterable
_is_tensor = Tensor.__instancecheck__
_is_no_rate = "lr".__ne__
_MISSING = repeat(MISSING)
_PART_OF_A_MODULE = repeat((Tensor, Module))

CONTAINERS: dict[type, Read] = {  # a subclass comes before its base
    OrderedDict: lambda x: (*OrderedDict.keys(x), *OrderedDict.values(x)),
    defaultdict: lambda x: (*dict.keys(x), *dict.values(x), x.default_factory),
    dict: lambda x: (*dict.keys(x), *dict.values(x)),
    deque: lambda x: (*deque.__iter__(x), x.maxlen),
    list: list.__iter__,
    tuple: tuple.__iter__,
    set: set.__iter__,
    frozenset: frozenset.__iter__,
}


def picker(positions: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    """A function that gives the items of a list at these positions."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def array(x: np.ndarray) -> Iterable[Any]:
    return np.ndarray.tobytes(x), x.dtype, *x.shape, *x.strides


def fields(*names: str) -> Read:
    return attrgetter(*names, names[0])  # of one name, it would give no tuple


def named(present: Sequence[str], absent: frozenset[str]) -> Read:
    """Some attributes, whether some others are still not there, and the class."""

    def read(x: Any) -> Iterable[Any]:
        space = vars(x)
        return *map(space.get, present, _MISSING), space.keys().isdisjoint(absent), type(x)

    return read


def everything(names: Sequence[str]) -> Read:
    """All the attributes, whether those are still the ones called `names`, and the class."""
    known = [*names]

    def read(x: Any) -> Iterable[Any]:
        space = vars(x)
        return *space.values(), [*space] == known, type(x)

    return read


def chosen(present: Sequence[str], names: Sequence[str]) -> Read:
    """Some attributes, the names of all, and whether the others are still no part of a module."""
    known = [*names]
    others = [*set(names).difference(present)]

    def read(x: Any) -> Iterable[Any]:
        space = vars(x)
        has_new_part = others and any(map(isinstance, map(space.get, others), _PART_OF_A_MODULE))
        return *map(space.get, present), [*space] == known and not has_new_part, type(x)

    return read


def members(present: Sequence[str], names: Sequence[str]) -> Read:
    """Of a class: some members, the names of all, and the classes that it takes others from."""
    known = [*names]

    def read(kind: type) -> Iterable[Any]:
        space = vars(kind)
        return *map(space.get, present), [*space] == known, *_CLASS(kind), *kind.__bases__

    return read


def referent(x: weakref.ref[Any]) -> Iterable[Any]:
    return [weakref.ref.__call__(x)]


def slots(descriptors: Sequence[MemberDescriptorType]) -> Read:
    def read(x: Any) -> Iterable[Any]:
        for descriptor in descriptors:
            try:
                yield descriptor.__get__(x)
            except AttributeError:
                yield MISSING
        yield type(x)

    return read


def variables(cells: Sequence[int], names: Sequence[str], builtins: Sequence[str]) -> Read:
    """Of a function: some variables of its closure, some globals and builtins, and its code."""

    def read(f: Any) -> Iterable[Any]:
        found = []
        for i in cells:
            try:
                found.append(f.__closure__[i].cell_contents)
            except ValueError:  # the variable has no value yet
                found.append(MISSING)
        found += map(f.__globals__.get, names, _MISSING)
        if builtins:
            found += map(f.__globals__.get, builtins, map(f.__builtins__.get, builtins, _MISSING))
        return *found, *_FUNCTION(f), bool(f.__dict__)

    return read


def code(f: FunctionType) -> Iterable[Any]:
    return f.__code__, f.__name__, bool(f.__dict__)


def extras(names: frozenset[str]) -> Read:
    """Of several tensors: the hooks and the attributes among `names`, which few have."""

    def read(tensors: Sequence[Tensor]) -> Iterable[Any]:
        found: list[Any] = []
        for i, leaf in filter(_HAS_LEAF, enumerate(map(_LEAF, tensors))):
            if leaf.hooks or leaf.afterwards:
                hooks = leaf.hooks or {}
                found += i, *hooks.values(), None, *leaf.afterwards.values()
        if not names.isdisjoint(_joined(map(vars, tensors))):
            for i, x in enumerate(tensors):
                for name in sorted(names.intersection(vars(x))):
                    found += i, name, vars(x)[name]
        return found

    return read


def groups(optimizer: Any) -> Iterable[Any]:
    return list.__iter__(optimizer.param_groups)


def structure(of: Any) -> Read:
    """What decides an optimizer's kernels. Its numbers are worked out again at every replay."""
    known = _layout(of)

    def read(optimizer: Any) -> Iterable[Any]:
        entries = _joined(map(dict.values, optimizer.state.values()))
        parameters = _joined(map(_PARAMETERS, optimizer.param_groups))
        is_same = _layout(optimizer) == known
        return is_same, *optimizer.state, *filter(_is_tensor, entries), *parameters

    return read


def _layout(optimizer: Any) -> list[Any]:
    """The keys of the state and of each group, and which settings are in use, such as momentum."""
    found: list[Any] = [*_joined(optimizer.state.values())]
    for group in optimizer.param_groups:
        found += len(group["params"]), *group
        if not any(map(_is_tensor, group.values())):  # its truth would have to be downloaded
            found += map(bool, map(group.get, filter(_is_no_rate, group)))
    return found
