"""Making tensors. Every function here takes `dtype=`, `device=` and `requires_grad=`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from . import host
from .backend import dtypes, get_device, layout
from .backend.array import Array
from .backend.dtypes import DType, float32, int64
from .ops.arguments import integer, integers, tensors
from .ops.op import as_number
from .sampling import Generator, stream
from .tensor import Tensor

__all__ = [
    "arange", "empty", "empty_like", "eye", "from_numpy", "full", "full_like", "linspace", "ones",
    "ones_like", "rand", "rand_like", "randint", "randn", "randn_like", "randperm", "tensor",
    "zeros", "zeros_like",
]  # fmt: skip


def tensor(
    data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """A copy of a number, nested lists, a NumPy array or a tensor."""
    array = host.to_array("tensor", data, dtype and dtypes.checked(dtype), device)
    return Tensor._wrap(array).requires_grad_(requires_grad)


def from_numpy(array: np.ndarray) -> Tensor:
    """A copy of a NumPy array, on the default device."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: expected an ndarray, got {type(array).__name__}")
    return tensor(array)


def full(
    size: Any,
    fill_value: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    value = fill_value.item() if isinstance(fill_value, Tensor) else as_number("full", fill_value)
    dtype = dtypes.checked(dtype or dtypes.OF_PYTHON[type(value)])
    array = Array(get_device(device), dtype, integers("full", size)).write(value)
    return Tensor._wrap(array).requires_grad_(requires_grad)


def zeros(*size: Any, **options: Any) -> Tensor:
    return full(_size("zeros", size, options), 0.0, **options)


def ones(*size: Any, **options: Any) -> Tensor:
    return full(_size("ones", size, options), 1.0, **options)


def empty(*size: Any, **options: Any) -> Tensor:
    """The same as `zeros`: minigrad never shows what a block held before."""
    return zeros(*size, **options)


def eye(n: int, m: int | None = None, **options: Any) -> Tensor:
    shape = _size("eye", (n, n if m is None else m), {})
    return _from_host(np.eye(*shape, dtype=bool), float32, options)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    """start, start + step, ... up to but not including end. `arange(n)` counts from 0."""
    given = (0, start, step) if end is None else (start, end, step)
    start, end, step = [
        x.item() if isinstance(x, Tensor) else as_number("arange", x) for x in given
    ]
    if not step or not 0 <= (end - start) / step <= layout.MAX_ELEMENTS:
        raise RuntimeError(f"arange: cannot go from {start} to {end} in steps of {step}")
    values = np.arange(start, end, step)
    return _from_host(values, float32 if values.dtype.kind == "f" else int64, options)


def linspace(start: float, end: float, steps: int, **options: Any) -> Tensor:
    """`steps` evenly spaced numbers, including both ends."""
    (count,) = _size("linspace", (steps,), {})
    return _from_host(np.linspace(float(start), float(end), count), float32, options)


def rand(*size: Any, generator: Generator | None = None, **options: Any) -> Tensor:
    """Draws from [0, 1)."""
    return _draw("rand", stream(generator).random, size, options)


def randn(*size: Any, generator: Generator | None = None, **options: Any) -> Tensor:
    """Draws from the standard normal distribution."""
    return _draw("randn", stream(generator).standard_normal, size, options)


def randint(
    low: Any = 0,
    high: Any = None,
    size: Any = None,
    *,
    generator: Generator | None = None,
    **options: Any,
) -> Tensor:
    """Integers from low up to but not including high. `randint(high, size)` starts at 0."""
    if size is None or high is None:
        low, high, size = 0, low, high if size is None else size
    if integer("randint", low) >= integer("randint", high):
        raise RuntimeError(f"randint: low {low} must be less than high {high}")
    draws = stream(generator).integers(int(low), int(high), _size("randint", (size,), {}))
    return _from_host(draws, int64, options)


def randperm(n: int, *, generator: Generator | None = None, **options: Any) -> Tensor:
    """0 to n - 1 in random order."""
    return _from_host(stream(generator).permutation(*_size("randperm", (n,), {})), int64, options)


def _like(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def make_like(input: Tensor, *args: Any, **options: Any) -> Tensor:
        tensors(make_like.__name__, input)
        options["dtype"] = options.get("dtype") or input.dtype
        options["device"] = options.get("device") or input.device
        return make(input.shape, *args, **options)

    make_like.__name__ = f"{make.__name__}_like"
    make_like.__doc__ = f"`{make.__name__}` with the shape, dtype and device of `input`."
    return make_like


zeros_like, ones_like, empty_like, full_like = map(_like, (zeros, ones, empty, full))
rand_like, randn_like = map(_like, (rand, randn))


def _size(name: str, size: Any, options: dict[str, Any]) -> layout.Shape:
    """A shape that is within the limits, before any host memory is spent on it."""
    shape = integers(name, size or options.pop("size", ()))
    try:
        layout.dense(shape)
    except RuntimeError as error:
        raise RuntimeError(f"{name}: {error}") from None
    return shape


def _from_host(values: Any, default: DType, options: dict[str, Any]) -> Tensor:
    return tensor(values, **{**options, "dtype": options.get("dtype") or default})


def _draw(name: str, sample: Any, size: Any, options: dict[str, Any]) -> Tensor:
    dtype = dtypes.checked(options.get("dtype") or float32)
    if not dtype.is_floating_point:
        raise RuntimeError(f"{name}: expected a floating dtype, got {dtype.name}")
    return _from_host(sample(_size(name, size, options), dtype.numpy), dtype, options)
