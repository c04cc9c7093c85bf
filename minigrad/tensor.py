"""Tensor: the operators and methods. Each is a line that points to its operation in ops/."""

from __future__ import annotations

import builtins
import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import host, sampling
from .backend import dtypes, get_device
from .backend.array import Array
from .backend.device import Device
from .backend.dtypes import DType
from .backend.layout import Shape
from .graph import TensorNode
from .mode import mode
from .ops import copying, indexing, inplace, joining, pointwise, reductions, statistics, views
from .ops import elementwise as ew
from .ops import matmul as products
from .ops import softmax as softmaxes
from .ops.arguments import dim_of, integers
from .variable import Variable

Method = Callable[..., "Tensor"]


def _named(name: str, method: Method) -> Method:
    method.__name__ = method.__qualname__ = name
    method.__code__ = method.__code__.replace(co_name=name)  # for tracebacks and traces
    return method


def _unary(op: ew.Elementwise) -> tuple[Method, Method]:
    """x.op() and, in place, x.op_()."""
    in_place = _named(f"{op.name}_", lambda x: inplace.apply(op, x, x))
    return _named(op.name, lambda x: op(x)), in_place


def _binary(op: ew.Elementwise) -> tuple[Method, Method, Method]:
    """x.op(other); the same reflected, for `other op x`; and in place."""
    return (
        _named(op.name, lambda x, other: op(x, other)),
        _named(op.name, lambda x, other: op(other, x)),
        _named(f"{op.name}_", lambda x, other: inplace.apply(op, x, x, other)),
    )


def _scaling(method: Method) -> Method:
    """The method with an `alpha` that multiplies its other operand."""
    return _named(
        method.__name__,
        lambda x, other, *, alpha=1: method(x, other if alpha == 1 else other * alpha),
    )


def _cast(dtype: DType) -> Method:
    return _named(dtype.name, lambda x: copying.to(x, dtype=dtype))


class Tensor(Variable):
    """An n-dimensional array on a device, which can record how it was made.

    `Tensor(data)` makes a float32 tensor and `Tensor(2, 3)` one of zeros, as in older PyTorch
    code. `minigrad.tensor(data)` is the usual way.
    """

    __array_priority__ = 1000  # so that `np.float64(2) * tensor` comes to __rmul__
    __hash__ = object.__hash__

    def __init__(self, *data: Any) -> None:
        if len(data) == 1 and type(data[0]) is tuple and all(type(n) is int for n in data[0]):
            raise TypeError(f"Tensor: is {data[0]} a shape or data? Use zeros() or tensor()")
        if len(data) == 1 and not isinstance(data[0], (builtins.int, np.integer)):
            self._array = host.to_array("Tensor", data[0], dtypes.float32, None)
        else:
            self._array = Array(get_device(), dtypes.float32, integers("Tensor", data or 0)).write(
                0
            )

    @staticmethod
    def _wrap(array: Array, node: TensorNode | None = None) -> Tensor:
        out = object.__new__(Tensor)
        out._array, out._node, out._view = array, node, None
        return out

    # What it is.

    @property
    def shape(self) -> Shape:
        return self._array.shape

    @property
    def ndim(self) -> builtins.int:
        return len(self._array.shape)

    @property
    def dtype(self) -> DType:
        return self._array.dtype

    @property
    def device(self) -> Device:
        return self._array.device

    def size(self, dim: builtins.int | None = None) -> Any:
        if dim is not None and not self.ndim:
            raise IndexError(f"size: a 0-d tensor has no dim {dim}")
        return self.shape if dim is None else self.shape[dim_of("size", dim, self.ndim)]

    def stride(self, dim: builtins.int | None = None) -> Any:
        strides = self._array.strides
        return strides if dim is None else strides[dim_of("stride", dim, self.ndim)]

    def dim(self) -> builtins.int:
        return self.ndim

    def numel(self) -> builtins.int:
        return self._array.size

    nelement = numel

    def is_contiguous(self) -> builtins.bool:
        return self._array.is_dense

    def is_floating_point(self) -> builtins.bool:
        return self.dtype.is_floating_point

    # Arithmetic.

    __add__, __radd__, __iadd__ = _binary(ew.add)
    __sub__, __rsub__, __isub__ = _binary(ew.sub)
    __mul__, __rmul__, __imul__ = _binary(ew.mul)
    __truediv__, __rtruediv__, __itruediv__ = _binary(ew.div)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _binary(ew.floor_divide)
    __mod__, __rmod__, __imod__ = _binary(ew.remainder)
    __and__, __rand__, __iand__ = _binary(ew.bitwise_and)
    __or__, __ror__, __ior__ = _binary(ew.bitwise_or)
    __xor__, __rxor__, __ixor__ = _binary(ew.bitwise_xor)
    add, add_, sub, sub_ = map(_scaling, (__add__, __iadd__, __sub__, __isub__))
    mul, mul_, div, div_ = __mul__, __imul__, __truediv__, __itruediv__
    floor_divide, remainder = __floordiv__, __mod__
    __pow__ = pow = pointwise.pow
    __ipow__ = pow_ = pointwise.pow_
    __rpow__ = _binary(ew.pow)[1]
    matmul = products.matmul
    __invert__ = pointwise.invert
    maximum, minimum = _binary(ew.maximum)[0], _binary(ew.minimum)[0]

    neg, neg_ = _unary(ew.neg)
    abs, abs_ = _unary(ew.abs)
    sign, sign_ = _unary(ew.sign)
    square, square_ = _unary(ew.square)
    sqrt, sqrt_ = _unary(ew.sqrt)
    rsqrt, rsqrt_ = _unary(ew.rsqrt)
    exp, exp_ = _unary(ew.exp)
    log, log_ = _unary(ew.log)
    log10, log10_ = _unary(ew.log10)
    log1p, log1p_ = _unary(ew.log1p)
    sin, sin_ = _unary(ew.sin)
    cos, cos_ = _unary(ew.cos)
    erf, erf_ = _unary(ew.erf)
    tanh, tanh_ = _unary(ew.tanh)
    sigmoid, sigmoid_ = _unary(ew.sigmoid)
    relu, relu_ = _unary(ew.relu)
    __neg__, __abs__ = neg, abs
    clamp, clamp_ = pointwise.clamp, pointwise.clamp_
    masked_fill, masked_fill_ = pointwise.masked_fill, pointwise.masked_fill_

    def where(self, condition: Tensor, other: Any) -> Tensor:
        return pointwise.where(condition, self, other)

    def __matmul__(self, other: Tensor) -> Tensor:
        return products.matmul(self, other)

    def __pos__(self) -> Tensor:
        return self

    # Comparing.

    __lt__ = lt = _binary(ew.lt)[0]
    __le__ = le = _binary(ew.le)[0]
    __gt__ = gt = _binary(ew.gt)[0]
    __ge__ = ge = _binary(ew.ge)[0]
    eq, ne = _binary(ew.eq)[0], _binary(ew.ne)[0]
    isnan, isfinite = pointwise.isnan, pointwise.isfinite
    equal, allclose = pointwise.equal, pointwise.allclose

    def __eq__(self, other: Any) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else ew.eq(self, other)

    def __ne__(self, other: Any) -> Any:
        return NotImplemented if other is None or isinstance(other, str) else ew.ne(self, other)

    # Reducing.

    sum, mean, prod = reductions.sum, reductions.mean, statistics.prod
    max, amax, argmax = reductions.max, reductions.amax, reductions.argmax
    min, amin, argmin = reductions.min, reductions.amin, reductions.argmin
    all, any, _sum_to = reductions.all, reductions.any, reductions.sum_to
    var, std, norm = statistics.var, statistics.std, statistics.norm
    logsumexp, topk, histogram = statistics.logsumexp, statistics.topk, statistics.histogram
    softmax, log_softmax = softmaxes.softmax, softmaxes.log_softmax

    # Shape and indexing.

    view, reshape, flatten = views.view, views.reshape, views.flatten
    squeeze, unsqueeze, expand = views.squeeze, views.unsqueeze, views.expand
    permute, transpose, t = views.permute, views.transpose, views.t
    unbind, split, chunk, roll = joining.unbind, joining.split, joining.chunk, joining.roll
    gather, flip, tril, triu = indexing.gather, indexing.flip, indexing.tril, indexing.triu
    __getitem__, __setitem__ = indexing.getitem, indexing.setitem

    def view_as(self, other: Tensor) -> Tensor:
        return self.view(other.shape)

    def expand_as(self, other: Tensor) -> Tensor:
        return self.expand(other.shape)

    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
        return self.permute([*reversed(range(self.ndim))])

    @property
    def mT(self) -> Tensor:
        """A view with the last two dimensions swapped."""
        return self.transpose(-2, -1)

    # Copying and writing.

    clone, contiguous, to, copy_ = copying.clone, copying.contiguous, copying.to, inplace.copy_
    float, double = _cast(dtypes.float32), _cast(dtypes.float64)
    int, long, bool = _cast(dtypes.int32), _cast(dtypes.int64), _cast(dtypes.boolean)

    def cpu(self) -> Tensor:
        return self.to("numpy")

    def fill_(self, value: Any) -> Tensor:
        if isinstance(value, Tensor) and value.ndim:
            raise RuntimeError(f"fill_: expected one number, got shape {value.shape}; use copy_")
        return self.copy_(value)

    def zero_(self) -> Tensor:
        return self.copy_(0)

    uniform_, normal_, multinomial = sampling.uniform_, sampling.normal_, sampling.multinomial

    # Coming back to Python. Each of these waits for the device.

    def numpy(self) -> np.ndarray:
        """A copy on the host."""
        mode.escapes += self.dtype.is_floating_point
        return self._array.numpy()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    def item(self) -> Any:
        if self.numel() != 1:
            raise RuntimeError(f"item: a tensor of shape {self.shape} is not one number")
        return self.numpy().item()

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> builtins.bool:
        if self.numel() != 1:
            raise RuntimeError(f"bool: shape {self.shape} is ambiguous; use any() or all()")
        return bool(self.item())

    def __int__(self) -> builtins.int:
        return int(self.item())

    def __float__(self) -> builtins.float:
        return float(self.item())

    def __index__(self) -> builtins.int:
        if self.is_floating_point() or self.numel() != 1:
            raise TypeError(f"a tensor of {self._array} is not an index")
        return int(self.item())

    def __len__(self) -> builtins.int:
        if not self.ndim:
            raise TypeError("a 0-d tensor has no length and cannot be iterated over")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.unbind() if len(self) else ())

    def __contains__(self, value: Any) -> builtins.bool:
        return bool(self.eq(value).any())

    def __format__(self, spec: str) -> str:
        return format(str(self) if self.ndim else self.item(), spec)

    __repr__ = host.describe

    # Pickling and deepcopy go through the host, and keep the gradient but not the graph.

    def __getstate__(self) -> dict[str, Any]:
        extras = {name: value for name, value in vars(self).items() if not hasattr(Variable, name)}
        del extras["_array"]
        return {
            "values": self.numpy(), "device": self.device.name, "grad": self._grad,
            "requires_grad": self.requires_grad, "attributes": extras,
        }  # fmt: skip

    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Tensor:
        if not self.is_leaf:
            raise RuntimeError("deepcopy: a copy would be cut off from the graph; use clone()")
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._array = host.to_array("pickle", state["values"], None, state["device"])
        self.requires_grad, self._grad = state["requires_grad"], state["grad"]
        vars(self).update(state["attributes"])
