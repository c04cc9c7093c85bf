"""Making tensors. Every function here takes `dtype=`, `device=` and `requires_grad=`."""

import reprlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import sharing
from ..core import (
    Array,
    Device,
    Primitive,
    Tensor,
    as_number,
    dtypes,
    from_array,
    integers,
    layout,
    tensors,
)
from ..core.context import process
from ..core.dtypes import DType, int64
from ..core.elementwise import signature
from ..core.layout import Size
from ..devices import get_device
from ..scopes import changed

__all__ = ["Size", "as_tensor", "from_numpy", "get_default_dtype", "set_default_dtype", "tensor"]
__all__ += ["arange", "empty", "eye", "full", "linspace", "ones", "zeros"]
__all__ += ["empty_like", "full_like", "ones_like", "zeros_like"]

Blank = tuple[Device, DType, layout.Shape]


def get_default_dtype() -> DType:
    """The dtype that Python's floats get."""
    return dtypes.OF_PYTHON[float]


def set_default_dtype(d: DType) -> None:
    """Give new floating tensors this dtype from now on."""
    if not dtypes.checked(d).is_floating_point:
        raise TypeError(f"set_default_dtype: expected a floating dtype, got {d}")
    dtypes.OF_PYTHON[float] = dtypes.checked(d)
    signature.cache_clear()


def blank(
    name: str, size: Any, default: DType | None, dtype: Any = None, device: Any = None, **rest: Any
) -> Blank:
    """What a new tensor is to be, checked before any memory is spent on it."""
    if unknown := rest and {key for key, x in rest.items() if not _is_understood(key, x)}:
        raise TypeError(f"{name}() got an unexpected keyword argument {unknown.pop()!r}")
    shape, dtype = integers(name, size), dtypes.checked(dtype or default or get_default_dtype())
    try:
        layout.layout_of(dtype, shape)
    except RuntimeError as error:
        raise RuntimeError(f"{name}: {error}") from None
    return get_device(device), dtype, shape


def _is_understood(option: str, value: Any) -> bool:
    """PyTorch's choices of layout are None under minigrad.torch, as there is only one here."""
    if option in ("layout", "memory_format"):
        return value is None
    return option in ("requires_grad", "pin_memory")


def finished(x: Tensor, options: dict[str, Any]) -> Tensor:
    return x.requires_grad_(options.get("requires_grad", False))


# From the host.


def tensor(
    data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """A copy of a number, nested lists, a NumPy array or a tensor."""
    if isinstance(data, Tensor):
        copy = data.detach().to(dtype=dtype, device=device)
        is_shared = copy._array.storage is data._array.storage
        return (copy.clone() if is_shared else copy).requires_grad_(requires_grad)
    values = data if type(data) is np.ndarray else _gathered(data)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"tensor: expected real numbers that fit 64 bits, got {reprlib.repr(data)}")
    natural = dtypes.from_numpy(values.dtype)
    if isinstance(data, (list, tuple)) and data and isinstance(data[0], Tensor):
        natural = _of_tensors(data) or natural
    if natural is dtypes.float64 and not _holds_float64(data):
        natural = get_default_dtype()
    out = Array.empty(*blank("tensor", values.shape, natural, dtype, device))
    out.upload(values if values.dtype == out.dtype.numpy else _converted(values, out.dtype))
    return from_array(out).requires_grad_() if requires_grad else from_array(out)


def _gathered(data: Any) -> np.ndarray:
    try:
        with changed(grad_enabled=False):  # the lists may hold tensors
            return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"tensor: the lists in {reprlib.repr(data)} are ragged: {error}") from None


def _of_tensors(items: Any) -> DType | None:
    """The one dtype of a list of tensors, which NumPy may have lost: it has no bfloat16."""
    found = {getattr(item, "dtype", None) for item in items}
    return items[0].dtype if len(found) == 1 else None


def _converted(values: np.ndarray, dtype: DType) -> np.ndarray:
    if dtype.kind == dtypes.INTEGER and values.size:
        for extreme in (values.min(), values.max()):
            dtype.number(extreme.item())  # raises, where NumPy would wrap around
    with np.errstate(over="ignore"):
        return values.astype(dtype.numpy, order="C")


def _holds_float64(data: Any) -> bool:
    if isinstance(data, (list, tuple)):
        return any(_holds_float64(item) for item in data if type(item) is not float)
    if isinstance(data, Tensor):
        return data.dtype is dtypes.float64
    return hasattr(data, "__array__") and np.asarray(data).dtype == np.float64


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` itself if it is such a tensor already, else a copy. A tensor stays in the graph.

    Under minigrad.torch, a NumPy array is shared if it needs no converting.
    """
    if _is_shared(data):
        data = from_numpy(data)
    if isinstance(data, Tensor):
        return data.to(dtype, device)
    return tensor(data, dtype=dtype, device=device)


def from_numpy(array: np.ndarray) -> Tensor:
    """A copy of a NumPy array, on the default device. Under minigrad.torch, the same memory."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy: expected an ndarray, got {type(array).__name__}")
    if not process.as_pytorch:
        return tensor(array)
    device = get_device()
    if not device.is_host:
        device = get_device("cpu")
    if _is_shared(array):
        return from_array(sharing.as_array(array, device))
    return tensor(array, device=device)


def _is_shared(data: Any) -> bool:
    return process.as_pytorch and isinstance(data, np.ndarray) and sharing.can_share(data)


def constant(data: np.ndarray, like: Tensor) -> Tensor:
    """Host data as a tensor on the device of `like`."""
    return from_array(
        Array.empty(like.device, dtypes.from_numpy(data.dtype), data.shape).upload(data)
    )


# On the device.


def _counted(*, blank: Blank, first: int, step: int) -> Array:
    out = Array.empty(*blank)
    if out.size:
        out.device.count(out, first, step)
    return out


def _identity(*, blank: Blank) -> Array:
    out = Array.empty(*blank).write(0)
    out.view((min(out.shape),), (out.shape[1] + 1,)).write(1)
    return out


_full = Primitive("full", lambda blank, value: Array.empty(*blank).write(value))
_count, _eye = Primitive("arange", _counted), Primitive("eye", _identity)


def _number(name: str, x: Any) -> Any:
    return x.item() if isinstance(x, Tensor) else as_number(name, x)


def full(
    size: Any, fill_value: Any, *, dtype: Any = None, device: Any = None,
    requires_grad: bool = False,
) -> Tensor:  # fmt: skip
    """One number, everywhere."""
    value = _number("full", fill_value)
    made = blank("full", size, dtypes.OF_PYTHON[type(value)], dtype, device)
    return _full(blank=made, value=value).requires_grad_(requires_grad)


def zeros(*size: Any, **options: Any) -> Tensor:
    """0, everywhere."""
    size = size or options.pop("size", ())
    return finished(_full(blank=blank("zeros", size, None, **options), value=0), options)


def ones(*size: Any, **options: Any) -> Tensor:
    """1, everywhere."""
    size = size or options.pop("size", ())
    return finished(_full(blank=blank("ones", size, None, **options), value=1), options)


def empty(*size: Any, **options: Any) -> Tensor:
    """The same as `zeros`: minigrad never shows what a block held before."""
    return zeros(*size, **options)


def eye(n: int, m: int | None = None, **options: Any) -> Tensor:
    """An n by m matrix with ones on its diagonal."""
    return finished(_eye(blank=blank("eye", (n, n if m is None else m), None, **options)), options)


def arange(start: Any = 0, end: Any = None, step: Any = 1, **options: Any) -> Tensor:
    """start, start + step, ... up to but not including end. `arange(n)` counts from 0."""
    given = (0, start, step) if end is None else (start, end, step)
    start, end, step = numbers = [_number("arange", x) for x in given]
    if not step or not 0 <= (end - start) / step <= layout.MAX_ELEMENTS:
        raise RuntimeError(f"arange: cannot go from {start} to {end} in steps of {step}")
    is_float = float in map(type, numbers)
    n = int(np.ceil((end - start) / step)) if is_float else len(range(start, end, step))
    made = blank("arange", n, None if is_float else int64, **options)
    if is_float and made[1].kind == dtypes.INTEGER:  # as in PyTorch, the fractions go first
        if not int(step):
            raise RuntimeError(f"arange: integers cannot go in steps of {step}")
        end = int(end) if made[1] is int64 else int(start) + n * int(step)
        return arange(int(start), end, int(step), **options)
    fits = int64.holds(start) and int64.holds(end)
    if start % 1 or step % 1 or not fits or made[1] is dtypes.boolean:
        return finished(from_array(Array.empty(*made).upload(start + step * np.arange(n))), options)
    for extreme in (start, start + step * max(n - 1, 0)):
        made[1].number(extreme)  # raises if it does not fit
    return finished(_count(blank=made, first=int(start), step=int(step)), options)


def linspace(start: float, end: float, steps: int, **options: Any) -> Tensor:
    """`steps` evenly spaced numbers, including both ends."""
    out = Array.empty(*blank("linspace", steps, None, **options))
    if out.dtype.kind == dtypes.INTEGER:  # as in PyTorch, the ends lose their fractions first
        start, end = int(start), int(end)
    values = np.linspace(float(start), float(end), out.size)
    back = out.size // 2 if out.size > 1 else 1  # from here on, it counts back from the end
    values[back:] = np.linspace(float(end), float(start), out.size)[::-1][back:]
    out.upload(values)
    return finished(from_array(out), options)


def positions(x: Tensor, dim: int, step: int = 1) -> Tensor:
    """0, step, 2 step, ... along one dimension of `x`, in a shape that broadcasts against it."""
    shape = (x.shape[dim], *[1] * (x.ndim - 1 - dim % x.ndim))
    return _count(blank=(x.device, int64, shape), first=0, step=step)


# Like another tensor.


def _as(x: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    dtype, device = options.get("dtype") or x.dtype, options.get("device") or x.device
    return {**options, "dtype": dtype, "device": device}


def like(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def make_like(input: Tensor, *args: Any, **options: Any) -> Tensor:
        tensors(make_like.__name__, input)
        return make(input.shape, *args, **_as(input, options))

    make_like.__name__ = f"{make.__name__}_like"
    make_like.__doc__ = f"`{make.__name__}` with the shape, dtype and device of `input`."
    return make_like


def _new(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def new(x: Tensor, *args: Any, **options: Any) -> Tensor:
        return make(*args, **_as(x, options))

    new.__doc__ = f"`{make.__name__}` with this tensor's dtype and device."
    return new


zeros_like, ones_like, empty_like, full_like = map(like, (zeros, ones, empty, full))
new_zeros, new_ones, new_empty, new_full = map(_new, (zeros, ones, empty, full))
new_tensor = _new(tensor)
