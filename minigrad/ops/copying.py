"""Copies: to another dtype, to another device, and into a tensor that exists."""

from collections.abc import Callable, Sequence
from typing import Any

from ..core import Array, Device, Leaf, Operand, Primitive, Tensor, as_number, dtypes, tensors
from ..devices import get_device
from . import inplace


def _moved(x: Array, *, dtype: dtypes.DType, target: Device, home: Any) -> Array:
    return Array.empty(target, dtype, x.shape).upload(x.numpy())


def _moved_back(g: Any, home: tuple[Device, dtypes.DType]) -> Any:
    return _move(g, target=home[0], dtype=home[1], home=(g.device, g.dtype))


def _assigned(source: Operand, out: Array) -> Array:
    if isinstance(source, Array) and source.same_elements(out):  # as at the end of t[i] += v
        return out
    return out.write(source)


_move: Primitive = Primitive("move", _moved, x=_moved_back)
_assign = Primitive("assign", _assigned, source=lambda g: g)


def on_one_device(x: Tensor, name: str, operands: Sequence[Any]) -> list[Any]:
    """Operands on several devices. As in PyTorch, a 0-d tensor on the processor joins the rest."""
    given = [each for each in operands if isinstance(each, Tensor)]
    home = max(given, key=lambda each: (each.ndim > 0, not each.device.is_host)).device
    for each in given:
        if each.device is not home and (each.ndim or not each.device.is_host):
            raise RuntimeError(
                f"{name}: the tensors are on different devices, {home} and {each.device}; "
                "move one with .to()"
            )
    return [each.to(home) if isinstance(each, Tensor) else each for each in operands]


def contiguous(x: Tensor, *, memory_format: None = None) -> Tensor:
    """`x` itself if its elements are in row-major order in memory, else a copy."""
    return x if x._array.layout.is_contiguous else x.clone()


def to(
    x: Tensor,
    *targets: Any,
    dtype: Any = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: None = None,
) -> Tensor:
    """`x` with another dtype, on another device, or like another tensor. Copies only if needed."""
    for target in targets:
        if isinstance(target, Tensor):
            dtype, device = target.dtype, target.device
        elif isinstance(target, (str, int, Device)):
            device = target
        elif target is not None:
            dtype = target
    dtype = x.dtype if dtype is None else dtypes.checked(dtype)
    if device is not None and get_device(device) is not x.device:
        return _move(x, dtype=dtype, target=get_device(device), home=(x.device, x.dtype))
    return x.clone() if copy and dtype is x.dtype else x._cast(dtype)


def converter(dtype: dtypes.DType) -> Callable[[Tensor], Tensor]:
    def convert(x: Tensor) -> Tensor:
        return x._cast(dtype)

    convert.__doc__ = f"`x` as {dtype.name}. Copies only if needed."
    return convert


def type_as(x: Tensor, other: Tensor) -> Tensor:
    """`to(other)`."""
    return x.to(other)


def cpu(x: Tensor) -> Tensor:
    """`to("cpu")`."""
    return x.to("cpu")


def copy_(target: Tensor, src: Any, non_blocking: bool = False) -> Tensor:
    """Overwrite every element from a number, or from a tensor that broadcasts to this shape."""
    source = src.to(target.device) if isinstance(src, Tensor) else as_number("copy_", src)
    values, edges = _assign.unwrap([source, target])
    is_recorded = any(edges) and target.dtype.is_floating_point
    inplace.check_writable("copy_", target, getattr(values[0], "shape", ()), is_recorded)
    source = inplace.protected(source, target._array, is_saved=False)
    return inplace.write(_assign, target, [source], is_recorded)


def fill_(x: Tensor, value: Any) -> Tensor:
    """Set every element to one number."""
    if isinstance(value, Tensor) and value.ndim:
        raise RuntimeError(f"fill_: expected one number, got shape {value.shape}; use copy_")
    return x.copy_(value)


def zero_(x: Tensor) -> Tensor:
    """Set every element to 0."""
    return x.copy_(0)


def set_data(x: Tensor, data: Tensor) -> None:
    tensors("data", data)
    old, new = x._array, data._array
    if new is old or new.same_elements(old):
        return
    alike = (old.shape, old.dtype, old.device) == (new.shape, new.dtype, new.device)
    if x.requires_grad and not alike and not (x.is_leaf and new.dtype.is_floating_point):
        raise RuntimeError(f"data: a tensor of {old} in the graph cannot become {new}")
    x._array, x._view = new, None
    if x._leaf and not alike:  # graphs that exist keep the node with the old shape
        was, x._leaf, x._grad = x._leaf, Leaf(x), None
        x._leaf.hooks, x._leaf.afterwards = was.hooks, was.afterwards
        x._node = x._node and x._leaf
