"""Old spellings and loose habits that PyTorch allows, and that minigrad itself does not teach."""

import functools
from abc import ABC
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import devices, functions, nn
from ..caller import warn
from ..core import Device, Tensor, dtypes
from ..core.context import process
from ..core.graph import TensorNode
from ..core.layout import Size
from ..ops import creation
from .modules import lacking

__all__ = ["BoolTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "device"]
__all__ += ["bfloat16", "float16", "half", "int8", "uint8", "is_tensor", "matmul", "mul"]

PATCHES: list[tuple[Any, str, Any, Any]] = []  # (owner, name, what was there, what is there now)


def patch(owner: Any, **members: Any) -> None:
    for name, new in members.items():
        PATCHES.append((owner, name, vars(owner).get(name), new))
        setattr(owner, name, new)


class device(ABC):  # noqa: B024
    """A class, so that it can stand in an annotation or in isinstance."""

    def __new__(cls, type: Any = None, index: int | None = None) -> Any:
        return devices.get_device(type if index is None else f"{type}:{index}")


device.register(Device)  # type: ignore[type-abstract]


class _Narrow(NamedTuple):
    """A dtype that is only a name. It computes in a wider one, and says so once."""

    name: str
    dtype: dtypes.DType
    warning: str = "minigrad has no half precision: it computes in float32"


half = float16 = _Narrow("float16", dtypes.float32)
bfloat16 = _Narrow("bfloat16", dtypes.float32)
uint8 = _Narrow("uint8", dtypes.int64, "minigrad has no uint8: it computes in int64")
int8 = _Narrow("int8", dtypes.int64, "minigrad has no int8: it computes in int64")
_checked, _said = dtypes.checked, functools.cache(warn)


class _Typed(type):
    """FloatTensor and its kin."""

    dtype: dtypes.DType

    def __call__(cls, *data: Any, device: Any = None) -> Tensor:
        if len(data) == 1 and not isinstance(data[0], (int, np.integer, Size)):
            return creation.tensor(data[0], dtype=cls.dtype, device=device)
        return creation.zeros(*data or [0], dtype=cls.dtype, device=device)

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, Tensor) and x.dtype is cls.dtype


_KINDS = {"Float": dtypes.float32, "Double": dtypes.float64, "Bool": dtypes.boolean}
_KINDS |= {"Int": dtypes.int32, "Long": dtypes.int64}
_TYPED = {dtype: _Typed(f"{kind}Tensor", (), {"dtype": dtype}) for kind, dtype in _KINDS.items()}
FloatTensor, DoubleTensor, BoolTensor, IntTensor, LongTensor = _TYPED.values()


def _dtype(given: Any) -> dtypes.DType:
    if isinstance(given, _Narrow):
        _said(given.warning)
    return given.dtype if isinstance(given, (_Narrow, _Typed)) else _checked(given)


def _type(x: Tensor, dtype: Any = None) -> Any:
    names = {f"torch.{each.__name__}": each for each in _TYPED.values()}
    return f"torch.{_TYPED[x.dtype].__name__}" if dtype is None else x.to(names.get(dtype, dtype))


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)


def variable(data: Tensor, requires_grad: bool = False) -> Tensor:
    return data.detach().requires_grad_(requires_grad)


def softmax(input: Tensor, dim: int | None = None, dtype: Any = None) -> Tensor:
    return input.to(dtype).softmax(int(input.ndim not in (0, 1, 3)) if dim is None else dim)


def log_softmax(input: Tensor, dim: int | None = None, dtype: Any = None) -> Tensor:
    return input.to(dtype).log_softmax(int(input.ndim not in (0, 1, 3)) if dim is None else dim)


def assert_close(actual: Any, expected: Any, *, rtol: float = 1.3e-6, atol: float = 1e-5) -> None:
    both = (creation.as_tensor(x).numpy() for x in (actual, expected))
    np.testing.assert_allclose(next(both), next(both), rtol, atol, equal_nan=False, strict=True)


def _with_out(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *args, out=None: function(*args) if out is None else out.copy_(function(*args))


matmul, mul = _with_out(functions.matmul), _with_out(functions.mul)


def _taking_hints(method: Callable[..., Any], *hints: str) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*args: Any, **named: Any) -> Any:
        return method(*args, **{name: x for name, x in named.items() if name not in hints})

    return call


def _refuse(x: Tensor, name: str) -> Any:
    raise AttributeError(lacking(f"Tensor.{name}", dir(Tensor)))


patch(devices, cpu_is_default=True)
patch(dtypes, checked=_dtype)
patch(process, as_pytorch=True)
patch(TensorNode, next_functions=property(lambda node: tuple((edge, 0) for edge in node.edges)))
patch(nn.Module, half=lambda module: module.to(half), cuda=lambda module: module.to("cuda"))
patch(
    Tensor, __getattr__=_refuse, is_cuda=False, type=_type, pin_memory=lambda x: x,
    half=lambda x: x.to(half), byte=lambda x: x.to(uint8), cuda=lambda x: x.to("cuda"),
    new=lambda x, *data: _TYPED[x.dtype](*data, device=x.device),
    data_ptr=lambda x: (id(x._array.storage.buffer) << 32) + x._array.offset * x.dtype.itemsize,
    to=_taking_hints(Tensor.to, "memory_format"),
    __array_wrap__=lambda x, array, *_: creation.tensor(array, device=x.device),
)  # fmt: skip
