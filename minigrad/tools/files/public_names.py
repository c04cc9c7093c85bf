"""Pickles name what they need by its public name, so they outlive any move of the source.

Python would name the module that defines a class or function. A function can simply carry its
public name. A class cannot, as `inspect.getsource` and a notebook's `??` find its source by that
module. So an object of a public class is pickled as a call of `blank`, with that name.
"""

import copyreg
import inspect
from collections.abc import Iterable
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

from ...core.dtypes import DType
from ...narrow_dtypes import BFloat16, Half, SmallInteger

PUBLIC_NAMES: dict[Any, str] = {}  # of classes and functions, such as "minigrad.nn:Linear"


def blank(name: str, *args: Any) -> Any:
    """An object of the class with this name, not yet initialised. Pickles call it."""
    kind = resolve_name(name)
    return kind.__new__(kind, *args)


def publish(module_name: str, names: Iterable[str] = ()) -> None:
    """Note the public names of a module (by default its `__all__`), and of the modules in it."""
    module = import_module(module_name)
    for name in names or module.__all__:
        thing = getattr(module, name)
        if inspect.ismodule(thing):
            publish(thing.__name__)
        elif inspect.isclass(thing) and thing not in PUBLIC_NAMES:
            PUBLIC_NAMES[thing] = f"{module_name}:{name}"
            copyreg.pickle(thing, _reduce_dtype if thing is DType else _reduce)
        elif inspect.isfunction(thing) and thing not in PUBLIC_NAMES:
            PUBLIC_NAMES[thing] = f"{module_name}:{name}"
            thing.__module__ = module_name
            thing.__qualname__ = name


def _reduce(obj: Any) -> Any:
    make, arguments, *state = obj.__reduce_ex__(2)
    if make is not copyreg.__newobj__:  # type: ignore[attr-defined]
        return make, arguments, *state
    kind, *rest = arguments
    return blank, (PUBLIC_NAMES[kind], *rest), *state


def _reduce_dtype(dtype: Any) -> Any:
    return resolve_name, (f"minigrad:{dtype.name}",)


for _kind in (SmallInteger, Half, BFloat16):  # copyreg goes by the exact class
    copyreg.pickle(_kind, _reduce_dtype)
