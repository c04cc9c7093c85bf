"""Tensors in PyTorch's pickles.

The elements lie outside the pickle, in storages. Inside it, a tensor is a call that names a
storage, an offset, a shape and strides. Each storage is uploaded once and its tensors are views of
it, so those that shared memory when they were saved share it again.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ...core import Device, Tensor
from ...devices import get_device
from ...nn import Parameter
from ...ops import host
from ...ops.creation import Size, empty
from .elements import BY_NAME, TABLE, Element, are_sizes, check


class Options(NamedTuple):
    """What `load` was asked for."""

    device: Device | None  # None unless map_location was given
    is_trusted: bool
    encoding: str  # of the strings in a trusted pickle of Python 2


class Storage(NamedTuple):
    """A reference to a storage, or to the part of one from element `skip` on."""

    key: str
    element: Element
    bytes: int
    skip: int


class Storages:
    """The storages of one file. `fetch(storage)` gives one of them as a flat tensor."""

    def __init__(self, fetch: Callable[[Storage], Tensor], device: Device | None) -> None:
        self.fetch = fetch
        self.device = get_device(device)
        self.fetched: dict[tuple[str, Element], Tensor] = {}
        self.sizes: dict[str, int] = {}  # in bytes, by key
        self.unused = 0  # references that no tensor has taken

    def reference(self, persistent_id: tuple[Any, ...]) -> Any:
        if persistent_id[0] == "module":  # before 1.6, a module's class came with its source
            return persistent_id[1]
        _, element, key, _, count, *view = persistent_id
        skip = view[0][1] if any(view) else 0
        is_sound = isinstance(element, Element) and type(key) is str and are_sizes([count, skip])
        check(is_sound, "a storage is damaged")
        self.unused += 1
        self.sizes[key] = count * element.width
        return Storage(key, element, self.sizes[key], skip)

    def finish(self) -> None:
        self.fetched.clear()
        check(self.unused <= 0, "it holds a bare storage; save a tensor instead")

    def names(self) -> dict[str, Any]:
        """What PyTorch's globals stand for here."""
        return NAMES | {
            **{f"torch.{element.name}": _dtype_or_name(element) for element in TABLE},
            "torch._utils._rebuild_tensor": self.view,
            "torch._utils._rebuild_tensor_v2": self.tensor_v2,
            "torch._utils._rebuild_tensor_v3": self.tensor_v3,
            "torch._tensor._rebuild_from_type_v2": self.tensor_of_class,
        }

    def view(self, storage: Storage, offset: int, shape: Any, strides: Any) -> Tensor:
        self.unused -= 1
        element = storage.element
        check(all(map(are_sizes, ([offset], shape, strides))), "a tensor has a damaged shape")
        if not all(shape):
            return empty(shape, dtype=element.dtype, device=self.device)
        first = storage.skip + offset
        last = first + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        if (storage.key, element) not in self.fetched:
            self.fetched[storage.key, element] = self.fetch(storage)
        flat = self.fetched[storage.key, element]
        check(last < flat.numel(), "a tensor exceeds its storage")
        return host.view_of(flat, first, shape, strides)

    def tensor_v2(
        self, storage: Storage, offset: int, shape: Any, strides: Any, requires_grad: bool,
        hooks: Any, flags: Any = None,
    ) -> Tensor:  # fmt: skip
        check(not flags, "a tensor has an unsupported flag; clone() it before saving")
        return self.view(storage, offset, shape, strides).requires_grad_(bool(requires_grad))

    def tensor_v3(
        self, storage: Storage, offset: int, shape: Any, strides: Any, requires_grad: bool,
        hooks: Any, dtype: Any, flags: Any = None,
    ) -> Tensor:  # fmt: skip
        """For the dtypes that have no class of storage."""
        typed = storage._replace(element=BY_NAME[getattr(dtype, "name", dtype)])
        return self.tensor_v2(typed, offset, shape, strides, requires_grad, hooks, flags)

    def tensor_of_class(self, rebuild: Any, kind: type, arguments: Any, attributes: Any) -> Tensor:
        is_sound = rebuild in (self.tensor_v2, self.tensor_v3) and issubclass(kind, Tensor)
        check(is_sound, "a tensor is damaged")
        data = rebuild(*arguments)
        return host.new_leaf(kind, data, data.requires_grad, attributes or {})


def _parameter(data: Tensor, requires_grad: bool, hooks: Any, state: Any = None) -> Tensor:
    return host.new_leaf(Parameter, data, requires_grad, state or {})


def _dtype_or_name(element: Element) -> Any:
    return element.dtype if element.loads_as == element.name else element.name


NAMES: dict[str, Any] = {
    **{f"torch.{element.storage}": element for element in TABLE if element.storage},
    **{f"torch.cuda.{element.storage}": element for element in TABLE if element.storage},
    "torch.storage.UntypedStorage": BY_NAME["uint8"],
    "torch.Size": Size,
    "torch.Tensor": Tensor,
    "torch.nn.parameter.Parameter": Parameter,
    "torch.device": lambda kind, index=None: kind,
    "torch._utils._rebuild_parameter": _parameter,
    "torch._utils._rebuild_parameter_with_state": _parameter,
}
