"""Stand-ins for the calls in NumPy's pickles. They make numbers and text, never objects."""

import re
from typing import Any

import numpy as np

from .elements import check

OBJECTS = "it has NumPy values other than numbers and text, which need weights_only=False"


def _dtype(code: str, *flags: Any) -> np.dtype[Any]:
    check(re.fullmatch(r"[biufcSU]\d+", code), OBJECTS)
    return np.dtype(code, copy=True)  # a later step sets its byte order


def _scalar(dtype: np.dtype[Any], data: bytes) -> Any:
    check(isinstance(dtype, np.dtype) and isinstance(data, bytes), OBJECTS)
    return np.ndarray((), dtype, data)[()]


def _blank_array(*ignored: Any) -> np.ndarray:
    return np.empty(0)


def set_state(target: Any, state: tuple[Any, ...]) -> Any:
    if isinstance(target, np.dtype):
        own: Any = target.__reduce__()[2]
        version, _, *rest = own  # only the byte order is taken on trust
        target.__setstate__((version, state[1], *rest))  # type: ignore[attr-defined]
    else:
        target.__setstate__(state)  # NumPy checks that the bytes fill the shape
    return target


NAMES = {
    "numpy.dtype": _dtype,
    "numpy.ndarray": np.ndarray,
    "numpy.core.multiarray._reconstruct": _blank_array,
    "numpy._core.multiarray._reconstruct": _blank_array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy._core.multiarray.scalar": _scalar,
}
