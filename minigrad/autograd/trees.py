"""Arguments and results may be nested in tuples, lists and dicts: a pytree, as JAX says."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """The same nesting, with `function` applied to each leaf."""
    if isinstance(tree, dict):
        items = {key: mapped(function, each) for key, each in tree.items()}
        return OrderedDict(items) if isinstance(tree, OrderedDict) else items
    if isinstance(tree, (tuple, list)):
        make = getattr(tree, "_make", type(tree))  # a named tuple has `_make`
        return make([mapped(function, each) for each in tree])
    return function(tree)


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, dict):
        tree = [*tree.values()]
    if isinstance(tree, (tuple, list)):
        return [leaf for each in tree for leaf in leaves(each)]
    return [tree]


def rebuilt(tree: Any, new_leaves: Any) -> Any:
    """The same nesting around other leaves."""
    remaining = iter(new_leaves)
    return mapped(lambda _: next(remaining), tree)
