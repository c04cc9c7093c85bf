"""Old spellings and loose habits that PyTorch allows, and that minigrad itself does not teach."""

import re
from abc import ABC
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import numpy as np

from .. import devices, narrow_dtypes, nn
from ..autograd import detect_anomaly
from ..core import Device, Tensor, dtypes
from ..core.layout import Size
from ..ops import creation
from .modules import lacking

__all__ = ["BoolTensor", "DoubleTensor", "FloatTensor", "IntTensor", "LongTensor", "device"]
__all__ += ["BFloat16Tensor", "ByteTensor", "CharTensor", "HalfTensor", "ShortTensor"]
__all__ += ["asarray", "is_tensor", "set_default_tensor_type"]


class device(ABC):  # noqa: B024
    """A class, so that it can stand in an annotation or in isinstance."""

    def __new__(cls, type: Any = None, index: int | None = None) -> Any:
        return devices.get_device(type if index is None else f"{type}:{index}")


device.register(Device)


class _Typed(type):
    """FloatTensor and its kin."""

    dtype: dtypes.DType
    place: str | None = None

    def __call__(cls, *data: Any, device: Any = None) -> Tensor:
        device = device or cls.place
        if len(data) == 1 and not isinstance(data[0], (int, np.integer, Size)):
            make = creation.as_tensor if isinstance(data[0], np.ndarray) else creation.tensor
            return make(data[0], dtype=cls.dtype, device=device)
        return creation.zeros(*data or [0], dtype=cls.dtype, device=device)

    def __instancecheck__(cls, x: Any) -> bool:
        is_typed = isinstance(x, Tensor) and x.dtype is cls.dtype
        return is_typed and not (cls.place and x.device.is_host)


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


def typed_classes(place: str) -> dict[str, Any]:
    """The same classes for another device, such as `torch.cuda.FloatTensor`."""
    names = {dtype: each.__name__ for dtype, each in _TYPED.items()}
    return {name: _Typed(name, (), {"dtype": d, "place": place}) for d, name in names.items()}


def as_dtype(kind: Any) -> Any:
    """The dtype that is meant by a class such as FloatTensor, by its name, or by a dtype."""
    if isinstance(kind, str):
        known = {each.__name__: each for each in _TYPED.values()}
        kind = known.get(kind.rpartition(".")[2], kind)
    return kind.dtype if isinstance(kind, _Typed) else kind


def _place_of(kind: Any) -> str | None:
    if isinstance(kind, str):
        return "cuda" if kind.startswith("torch.cuda.") else None
    return getattr(kind, "place", None)


def _type(x: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    if dtype is None:
        return f"torch.{_TYPED[x.dtype].__name__}"
    return x.to(as_dtype(dtype), _place_of(dtype))


def set_default_tensor_type(t: Any) -> None:
    creation.set_default_dtype(as_dtype(t))
    if _place_of(t):
        devices.set_default_device("cuda")


def asarray(obj: Any, *, dtype: Any = None, device: Any = None, copy: Any = None) -> Tensor:
    x = creation.as_tensor(obj, dtype, device)
    return x.clone() if copy else x


def is_tensor(x: Any) -> bool:
    return isinstance(x, Tensor)


class Variable(ABC):  # noqa: B024
    """Before PyTorch 0.4, a tensor with a history. Now every tensor is one."""

    def __new__(cls, data: Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        return data.detach().requires_grad_(requires_grad)


Variable.register(Tensor)
_detectors = ExitStack()


class set_detect_anomaly(AbstractContextManager[None]):
    """Turn `detect_anomaly` on or off: from now on, or for a `with` block."""

    is_on = False

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._was_on = set_detect_anomaly.is_on
        if mode and not self._was_on:
            _detectors.enter_context(detect_anomaly())
        elif not mode:
            _detectors.close()
        set_detect_anomaly.is_on = bool(mode)

    def __exit__(self, *error: Any) -> None:
        set_detect_anomaly(self._was_on)


def once_differentiable(backward: Any) -> Any:
    """A `Function` here finds out by itself whether its backward can be differentiated."""
    return backward


class Version(str):
    """As PyTorch's, it is compared by its numbers, so that "2.13" is later than "2.9"."""

    def _order(self, other: Any) -> int:
        if isinstance(other, str):
            other = re.findall(r"\d+", other.partition("+")[0])[:3]
        ours = [int(n) for n in self.partition("+")[0].split(".")]
        theirs = [*map(int, other), 0, 0][:3]
        return (ours > theirs) - (ours < theirs)

    def __lt__(self, other: Any) -> bool:
        return self._order(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._order(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._order(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._order(other) >= 0


def softmax(input: Tensor, dim: int | None = None, dtype: Any = None) -> Tensor:
    return input.to(dtype).softmax(int(input.ndim not in (0, 1, 3)) if dim is None else dim)


def log_softmax(input: Tensor, dim: int | None = None, dtype: Any = None) -> Tensor:
    return input.to(dtype).log_softmax(int(input.ndim not in (0, 1, 3)) if dim is None else dim)


def assert_close(
    actual: Any, expected: Any, *, rtol: Any = None, atol: float = 1e-5, equal_nan: bool = False,
    check_dtype: bool = True, msg: str = "",
) -> None:  # fmt: skip
    actual, expected = map(creation.as_tensor, (actual, expected))
    if check_dtype and actual.dtype is not expected.dtype:
        raise AssertionError(f"the dtypes differ: {actual.dtype} and {expected.dtype}")
    if actual.shape != expected.shape:
        raise AssertionError(f"the shapes differ: {actual.shape} and {expected.shape}")
    if rtol is None:
        rtol = {"float16": 1e-3, "bfloat16": 1.6e-2}.get(actual.dtype.name, 1.3e-6)
    both = (x.to(x.dtype.wide)._download() for x in (actual, expected))
    np.testing.assert_allclose(next(both), next(both), rtol, atol, equal_nan, msg)


def _refuse(x: Tensor, name: str) -> Any:
    raise AttributeError(lacking(f"Tensor.{name}", dir(Tensor)))


def add_members(owner: type, **members: Any) -> None:
    for name, member in members.items():
        assert not hasattr(owner, name), f"{owner.__name__}.{name} is there already"
        setattr(owner, name, member)


def data_ptr(x: Tensor) -> int:
    array = x._array
    start = id(array.storage.buffer) << 32  # on a GPU, only the differences mean anything
    if array.size and array.device.is_host:
        start = array.device.host_bytes(array.storage.buffer).ctypes.data
    return start + array.offset * array.dtype.itemsize


def _cuda(x: Any, device: Any = None, non_blocking: bool = False) -> Any:
    return x.to("cuda" if device is None else device)


def _apply_(x: Tensor, callable: Any) -> Tensor:
    values = [callable(value) for value in x.flatten().tolist()]
    return x.copy_(x.new_tensor(values).view(x.shape))


add_members(Device, index=property(lambda device: None if device.is_host else 0))
add_members(nn.Module, cuda=_cuda)
add_members(
    Tensor,
    __getattr__=_refuse,
    __array_wrap__=lambda x, array, *_: creation.tensor(array, device=x.device),
    cuda=_cuda,
    data_ptr=data_ptr,
    is_cuda=property(lambda x: not x.device.is_host),
    is_cpu=property(lambda x: x.device.is_host),
    new=lambda x, *data: _TYPED[x.dtype](*data, device=x.device),
    pin_memory=lambda x: x,
    __lshift__=lambda x, bits: x * 2**bits,
    __rshift__=lambda x, bits: x // 2**bits,
    apply_=_apply_,
    get_device=lambda x: -1 if x.device.is_host else 0,
    is_complex=lambda x: False,
    is_pinned=lambda x: False,
    itemsize=property(Tensor.element_size),
    layout=None,
    ndimension=Tensor.dim,
    type=_type,
)
_NEVER = "ipu maia meta mkldnn mps mtia nested quantized sparse vulkan xla xpu"
add_members(Tensor, **{f"is_{kind}": False for kind in _NEVER.split()})
