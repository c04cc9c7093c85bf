"""Old spellings and loose habits that PyTorch allows, and that minigrad itself does not teach."""

from abc import ABC
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import devices, functions, narrow_dtypes, nn
from ..core import Device, Tensor, dtypes
from ..core.graph import TensorNode
from ..core.layout import Size
from ..ops import creation
from .modules import lacking

__all__ = ["BoolTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "device"]
__all__ += ["BFloat16Tensor", "ByteTensor", "CharTensor", "HalfTensor", "ShortTensor"]
__all__ += ["is_tensor", "matmul", "mul"]


class device(ABC):  # noqa: B024
    """A class, so that it can stand in an annotation or in isinstance."""

    def __new__(cls, type: Any = None, index: int | None = None) -> Any:
        return devices.get_device(type if index is None else f"{type}:{index}")


device.register(Device)


class _Typed(type):
    """FloatTensor and its kin."""

    dtype: dtypes.DType

    def __call__(cls, *data: Any, device: Any = None) -> Tensor:
        if len(data) == 1 and not isinstance(data[0], (int, np.integer, Size)):
            make = creation.as_tensor if isinstance(data[0], np.ndarray) else creation.tensor
            return make(data[0], dtype=cls.dtype, device=device)
        return creation.zeros(*data or [0], dtype=cls.dtype, device=device)

    def __instancecheck__(cls, x: Any) -> bool:
        return isinstance(x, Tensor) and x.dtype is cls.dtype


FloatTensor = _Typed("FloatTensor", (), {"dtype": dtypes.float32})
DoubleTensor = _Typed("DoubleTensor", (), {"dtype": dtypes.float64})
HalfTensor = _Typed("HalfTensor", (), {"dtype": narrow_dtypes.float16})
BFloat16Tensor = _Typed("BFloat16Tensor", (), {"dtype": narrow_dtypes.bfloat16})
BoolTensor = _Typed("BoolTensor", (), {"dtype": dtypes.boolean})
ByteTensor = _Typed("ByteTensor", (), {"dtype": narrow_dtypes.uint8})
CharTensor = _Typed("CharTensor", (), {"dtype": narrow_dtypes.int8})
ShortTensor = _Typed("ShortTensor", (), {"dtype": narrow_dtypes.int16})
IntTensor = _Typed("IntTensor", (), {"dtype": dtypes.int32})
LongTensor = _Typed("LongTensor", (), {"dtype": dtypes.int64})
_TYPED = {each.dtype: each for each in list(globals().values()) if isinstance(each, _Typed)}


def _type(x: Tensor, dtype: Any = None) -> Any:
    if dtype is None:
        return f"torch.{_TYPED[x.dtype].__name__}"
    for each in _TYPED.values():
        if dtype in (each, f"torch.{each.__name__}"):
            return x.to(each.dtype)
    return x.to(dtype)


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)


def variable(data: Tensor, requires_grad: bool = False) -> Tensor:
    return data.detach().requires_grad_(requires_grad)


def softmax(input: Tensor, dim: int | None = None, dtype: Any = None) -> Tensor:
    return input.to(dtype).softmax(int(input.ndim not in (0, 1, 3)) if dim is None else dim)


def log_softmax(input: Tensor, dim: int | None = None, dtype: Any = None) -> Tensor:
    return input.to(dtype).log_softmax(int(input.ndim not in (0, 1, 3)) if dim is None else dim)


def assert_close(actual: Any, expected: Any, *, rtol: Any = None, atol: float = 1e-5) -> None:
    actual, expected = map(creation.as_tensor, (actual, expected))
    if actual.dtype is not expected.dtype:
        raise AssertionError(f"the dtypes differ: {actual.dtype} and {expected.dtype}")
    if rtol is None:
        rtol = {"float16": 1e-3, "bfloat16": 1.6e-2}.get(actual.dtype.name, 1.3e-6)
    both = (x.to(x.dtype.wide)._download() for x in (actual, expected))
    np.testing.assert_allclose(next(both), next(both), rtol, atol, equal_nan=False, strict=True)


def _with_out(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *args, out=None: function(*args) if out is None else out.copy_(function(*args))


matmul, mul = _with_out(functions.matmul), _with_out(functions.mul)


def _refuse(x: Tensor, name: str) -> Any:
    raise AttributeError(lacking(f"Tensor.{name}", dir(Tensor)))


def _add(owner: type, **members: Any) -> None:
    for name, member in members.items():
        assert not hasattr(owner, name), f"{owner.__name__}.{name} is there already"
        setattr(owner, name, member)


def _data_ptr(x: Tensor) -> int:
    array = x._array
    start = id(array.storage.buffer) << 32  # on a GPU, only the differences mean anything
    if array.size and array.device.is_host:
        start = array.device.host_bytes(array.storage.buffer).ctypes.data
    return start + array.offset * array.dtype.itemsize


def _cuda(x: Any, device: Any = None, non_blocking: bool = False) -> Any:
    return x.to("cuda" if device is None else device)


_add(TensorNode, next_functions=property(lambda node: tuple((edge, 0) for edge in node.edges)))
_add(nn.Module, cuda=_cuda)
_add(
    Tensor,
    __getattr__=_refuse,
    __array_wrap__=lambda x, array, *_: creation.tensor(array, device=x.device),
    cuda=_cuda,
    data_ptr=_data_ptr,
    is_cuda=property(lambda x: not x.device.is_host),
    is_cpu=property(lambda x: x.device.is_host),
    new=lambda x, *data: _TYPED[x.dtype](*data, device=x.device),
    pin_memory=lambda x: x,
    type=_type,
)
