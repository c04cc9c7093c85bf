"""The memory behind a tensor, as PyTorch shows it: `storage()`, offsets, and `resize_`."""

import math
from collections.abc import Iterator
from typing import Any

from ..core import Tensor, integers, layout
from ..ops.host import storage_of, view_of
from ..repeating import not_captured
from .habits import add_members, data_ptr


class _Storage:
    """All the memory that a tensor is a view of."""

    def __init__(self, x: Tensor) -> None:
        not_captured("looks at a tensor's storage")
        _, self._flat, _ = storage_of(x)
        self.device = x.device

    tolist: Any
    element_size: Any
    _title: str

    def nbytes(self) -> int:
        return self._flat.nbytes  # type: ignore[return-value]

    def size(self) -> int:
        return self.nbytes() // self.element_size()

    __len__ = size

    def data_ptr(self) -> int:
        return data_ptr(self._flat)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __sizeof__(self) -> int:
        return super().__sizeof__() + self.nbytes()

    def __repr__(self) -> str:
        lines = [f" {element}" for element in self]
        return "\n".join([*lines, f"[torch.storage.{self._title} of size {len(self)}]"])


class TypedStorage(_Storage):
    """Its elements, which can be read and written by number."""

    def __init__(self, x: Tensor) -> None:
        super().__init__(x)
        self.dtype = x.dtype
        self._title = f"TypedStorage(dtype={x.dtype}, device={x.device})"

    def element_size(self) -> int:
        return self.dtype.itemsize

    def tolist(self) -> list[Any]:
        return self._flat.tolist()

    def __getitem__(self, index: int) -> Any:
        return self._flat[index].item()

    def __setitem__(self, index: Any, value: Any) -> None:
        self._flat[index] = value


class UntypedStorage(_Storage):
    """Its bytes, which can be read."""

    def __init__(self, x: Tensor) -> None:
        super().__init__(x)
        self._title = f"UntypedStorage(device={x.device})"

    def element_size(self) -> int:
        return 1

    def tolist(self) -> list[int]:
        return list(self._flat.dtype.encode(self._flat._download()).tobytes())

    def __getitem__(self, index: int) -> int:
        place, byte = divmod(range(len(self))[index], self._flat.element_size())
        return self._flat.dtype.encode(self._flat[place]._download()).tobytes()[byte]


def storage_offset(x: Tensor) -> int:
    return x._array.offset - x._array.storage.start


def resize_(x: Tensor, *size: Any) -> Tensor:
    """Another shape over the memory from the first element on. If that is short, zeros follow."""
    shape = integers("resize_", size)
    if shape == x.shape:
        return x
    if x.requires_grad:
        raise RuntimeError("resize_: a tensor that requires grad cannot be resized")
    not_captured("resizes a tensor")
    _, flat, offset = storage_of(x)
    if offset + math.prod(shape) > len(flat):
        larger = flat.new_zeros(offset + math.prod(shape))
        larger[: len(flat)] = flat
        flat = larger
    x._array = view_of(flat, offset, shape, layout.row_major(shape))._array
    return x


def as_strided(input: Tensor, size: Any, stride: Any, storage_offset: int | None = None) -> Tensor:
    """A view with any strides, of a tensor that needs no gradient."""
    if input.requires_grad:
        raise NotImplementedError("minigrad has no gradient for as_strided: see unfold")
    _, flat, offset = storage_of(input)
    offset = offset if storage_offset is None else storage_offset
    last = offset + sum((n - 1) * step for n, step in zip(size, stride, strict=True))
    if min([offset, *size, *stride]) < 0 or (last >= len(flat) and 0 not in size):
        raise RuntimeError(f"as_strided: the view does not lie within {len(flat)} elements")
    return view_of(flat, offset, size, stride)


add_members(
    Tensor,
    as_strided=as_strided,
    resize=lambda x, *size: x.contiguous().view(*size),
    resize_=resize_,
    resize_as_=lambda x, other: resize_(x, other.shape),
    storage=lambda x: TypedStorage(x),
    storage_offset=storage_offset,
    untyped_storage=lambda x: UntypedStorage(x),
)
