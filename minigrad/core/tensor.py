"""A Tensor is an array and its place in the computational graph.

References point only from results towards inputs, and a leaf's node holds its tensor weakly. With
no cycle anywhere, everything is freed the moment it is dropped, without the garbage collector.

The library adds many more methods in minigrad/methods.py: printing, comparing, indexing, `**`,
writing in place with `+=`. It replaces none of these.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import dtypes
from .arguments import dim_of, dims_of, integers, numpy_names
from .array import Array
from .context import call_in_mode, mode, process, tell
from .device import Device
from .dtypes import DType
from .layout import Size, broadcasts_to
from .opencl import find_device

if TYPE_CHECKING:
    from .bound import Bound  # declares the library's methods, for editors and mypy
else:
    Bound = object


class Tensor(Bound):
    """An n-dimensional array on a device, which can record how it was made."""

    _array: Array
    _node: graph.TensorNode | None = None  # None if no gradient is wanted
    _grad: Tensor | None = None
    _leaf: graph.Leaf | None = None  # outlives requires_grad = False, and so do its hooks
    _view: aliasing.View | None = None  # if this is a view, its link to its base

    __array_priority__ = 1000  # so that `ndarray * tensor` comes to __rmul__

    def __init__(self, *data: Any, device: Any = None, requires_grad: bool = False) -> None:
        """`Tensor([[1, 2], [3, 4]])` holds these numbers as float32. `Tensor(2, 3)` is zeros."""
        device = find_device(device)
        dtype = dtypes.OF_PYTHON[float]
        if len(data) == 1 and not isinstance(data[0], (int, np.integer, Size)):
            values = call_in_mode(lambda: np.asarray(data[0]), grad_enabled=False)
            dtypes.from_numpy(values.dtype)  # raises unless these are numbers
            self._array = Array.empty(device, dtype, values.shape).upload(values)
        else:
            shape = integers("Tensor", data or 0)
            self._array = Array.empty(device, dtype, shape).write(0)
        self.requires_grad = requires_grad

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return Size(self._array.shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(self._array.shape)

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._array.dtype

    @property
    def device(self) -> Device:
        """Where the elements are."""
        return self._array.device

    def numpy(self, *, force: bool = False) -> np.ndarray:
        """A copy on the host. Under minigrad.torch it is the same memory, as in PyTorch."""
        if process.as_pytorch:
            return self._shared_with_numpy(force)
        return self._download()

    def _download(self) -> np.ndarray:
        """A copy on the host. It waits until the device has computed this tensor."""
        tell("escaped", self._array, "host")
        return self._array.numpy()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self._array.size != 1:
            raise RuntimeError(f"item: a tensor of shape {self.shape} is not one number")
        return self._download().item()

    # Arithmetic. Each operation's gradient stands beside it, in the module that is named.

    def __add__(self, other: Any) -> Tensor:
        return elementwise.add(self, other)

    def __radd__(self, other: Any) -> Tensor:
        return elementwise.add(other, self)

    def __sub__(self, other: Any) -> Tensor:
        return elementwise.sub(self, other)

    def __rsub__(self, other: Any) -> Tensor:
        return elementwise.sub(other, self)

    def __mul__(self, other: Any) -> Tensor:
        return elementwise.mul(self, other)

    def __rmul__(self, other: Any) -> Tensor:
        return elementwise.mul(other, self)

    def __truediv__(self, other: Any) -> Tensor:
        return elementwise.div(self, other)

    def __rtruediv__(self, other: Any) -> Tensor:
        return elementwise.div(other, self)

    def __neg__(self) -> Tensor:
        return elementwise.neg(self)

    def __matmul__(self, other: Any) -> Tensor:
        return matmul.matmul(self, other)

    def exp(self) -> Tensor:
        """`exp`, element by element."""
        return elementwise.exp(self)

    def log(self) -> Tensor:
        """`log`, element by element."""
        return elementwise.log(self)

    def tanh(self) -> Tensor:
        """`tanh`, element by element."""
        return elementwise.tanh(self)

    def relu(self) -> Tensor:
        """`relu`, element by element."""
        return elementwise.relu(self)

    @numpy_names
    def sum(self, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        """The total along `dim`, or of everything. Integers and booleans add up in int64."""
        if dtype is None:
            dtype = self.dtype if self.dtype.is_floating_point else dtypes.int64
        x = self._cast(dtypes.checked(dtype))
        dims = dims_of("sum", dim, x.ndim)
        return sums.add_up(x, dims=dims, keepdim=bool(keepdim), over=1)

    @numpy_names
    def mean(self, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
        """The average along `dim`, or of everything."""
        x = self._cast(dtypes.checked(dtype or self.dtype))
        if not x.dtype.is_floating_point:
            raise RuntimeError(f"mean: expected a floating dtype, got {x.dtype.name}")
        dims = dims_of("mean", dim, x.ndim)
        terms = math.prod(x._array.shape[d] for d in dims)
        return sums.add_up(x, dims=dims, keepdim=bool(keepdim), over=terms)

    # Views and copies.

    def reshape(self, shape: Any, *more: int) -> Tensor:
        """The same elements in another shape: a view if possible, else a copy. A size may be -1."""
        asked = integers("reshape", (shape, *more))
        shape = views.resolve_shape("reshape", self._array.shape, asked)
        return aliasing.link(views.reshape(self, shape=shape), self)

    def permute(self, dims: Any, *more: int) -> Tensor:
        """A view with the dimensions in another order."""
        order = [dim_of("permute", d, self.ndim) for d in integers("permute", (dims, *more))]
        if sorted(order) != list(range(self.ndim)):
            raise RuntimeError(f"permute: {order} is not an order of the dims of {self.shape}")
        return aliasing.link(views.permute(self, order=order), self)

    def transpose(self, dim0: int, dim1: int) -> Tensor:
        """A view with two dimensions swapped."""
        ndim = self.ndim
        a = dim_of("transpose", dim0, ndim)
        b = dim_of("transpose", dim1, ndim)
        order = [{a: b, b: a}.get(d, d) for d in range(ndim)]
        return aliasing.link(views.permute(self, order=order), self)

    @property
    def mT(self) -> Tensor:
        """A view with the last two dimensions swapped."""
        return self.transpose(-2, -1)

    def expand(self, *sizes: Any) -> Tensor:
        """Repeat dimensions of size 1, by giving them stride 0. A size of -1 is left as it is."""
        asked = integers("expand", sizes)
        old = self._array.shape
        aligned = (-1,) * (len(asked) - len(old)) + old
        shape = tuple(was if n == -1 else n for n, was in zip(asked, aligned))
        if -1 in shape or not broadcasts_to(old, shape):
            raise RuntimeError(f"expand: shape {old} cannot be expanded to {asked}")
        return aliasing.link(views.expand(self, shape=shape), self)

    def clone(self) -> Tensor:
        """A contiguous copy, which stays in the graph."""
        return views.copy(self)

    def _cast(self, dtype: DType) -> Tensor:
        if dtype is self.dtype:
            return self
        return views.copy(self, dtype=dtype)

    # Gradients.

    def backward(self, gradient: Tensor | None = None, retain_graph: bool | None = None) -> None:
        """Add this tensor's gradient to the `grad` of every leaf it depends on."""
        backward.run("backward", [self], [gradient], retain_graph=bool(retain_graph))

    @property
    def grad(self) -> Any:  # not `Tensor | None`, so that `p.grad.zero_()` passes a type checker
        """The sum of the gradients since it was last cleared, or None."""
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            check_gradient("grad", grad, self._array)
        self._grad = grad

    @property
    def requires_grad(self) -> bool:
        """Whether gradients flow to this tensor. A leaf's can be set."""
        return self._history() is not None

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if bool(wanted) == self.requires_grad:
            return
        if self.grad_fn is not None:
            raise RuntimeError("requires_grad: only a leaf's can be changed; use detach()")
        if not self.dtype.is_floating_point:
            raise RuntimeError(f"requires_grad: needs a float tensor, got {self.dtype}")
        self._leaf = self._leaf or graph.Leaf(self)
        self._node = self._leaf if wanted else None
        self._view = None

    @property
    def grad_fn(self) -> graph.TensorNode | None:
        """The node that made this tensor, or None for a leaf."""
        node = self._history()
        return None if isinstance(node, graph.Leaf) else node

    def detach(self) -> Tensor:
        """The same memory with no history."""
        array = self._array
        if mode.interceptor:  # forward mode must be able to tell the two apart
            array = array.view(array.shape, array.strides)
            tell("detached", array)
        return from_array(array)

    def _history(self) -> graph.TensorNode | None:
        """The node. A view's is brought up to date first, in case its base was written to."""
        if self._view:
            self._view.update(self)
        return self._node


def from_array(array: Array, node: graph.TensorNode | None = None) -> Tensor:
    out = object.__new__(Tensor)
    out._array = array
    out._node = node
    return out


def check_gradient(name: str, grad: object, of: Array) -> None:
    """Raise unless `grad` could be the gradient of the array `of`."""
    if not isinstance(grad, Tensor):
        raise TypeError(f"{name}: a gradient must be a Tensor, got {type(grad).__name__}")
    got = grad._array
    if (got.shape, got.dtype, got.device) != (of.shape, of.dtype, of.device):
        raise RuntimeError(f"{name}: got a gradient of {got} for a tensor of {of}")


# A gradient rule is written once, and runs on arrays as well as on tensors (see op.py).
for _name in "add radd sub rsub mul rmul truediv rtruediv neg matmul".split():  # noqa: SIM905
    setattr(Array, f"__{_name}__", getattr(Tensor, f"__{_name}__"))

# The methods above call the operations, and operations make Tensors. So these imports come last.
from . import aliasing, backward, elementwise, graph, matmul, sums, views  # noqa: E402
