"""Reading a pickle that the user trusts, with Python's own unpickler, which runs its code.

Only the names are looked up differently: those of earlier releases in older.py, and PyTorch's in
pytorch_objects.py.
"""

import pickle
from typing import IO, Any

from ...core import Device, Tensor
from . import older, pytorch_objects
from .elements import check
from .storages import Options


class MissingClass(AttributeError):
    """The file needs a class or function that this program does not have."""


class Unpickler(pickle.Unpickler):
    """`names` has stand-ins for globals, and `reference` gives what a persistent id stands for."""

    def __init__(
        self, file: IO[bytes], encoding: str, names: dict[str, Any], reference: Any = None
    ) -> None:
        super().__init__(file, encoding=encoding)
        self.names = names
        self.reference = reference
        self.from_pytorch: set[Any] = set()

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" in self.names:
            return self.names[f"{module}.{name}"]
        if module.partition(".")[0] == "torch":
            found = pytorch_objects.find(module, name)
            self.from_pytorch.add(found)
            return found
        try:
            return older.find(module, name) or super().find_class(module, name)
        except (AttributeError, ImportError) as error:
            advice = "define or import it before loading"
            raise MissingClass(f"load: the file needs {module}.{name}; {advice}") from error

    def persistent_load(self, persistent_id: Any) -> Any:
        check(self.reference, "it is damaged, or only a part of a file")
        return self.reference(persistent_id)

    def adopt(self) -> None:
        """Give PyTorch's objects our attributes. Their tensors must have their values by now."""
        pytorch_objects.adopt(self.objects(), self.from_pytorch)

    def objects(self) -> list[Any]:
        """Everything that was built. A pickle notes each in its memo, in case it comes again."""
        return list(self.memo.copy().values())


def read_pickle(file: IO[bytes], options: Options) -> Any:
    """A plain pickle. Its tensors return to their own devices, unless one is given."""
    unpickler = Unpickler(file, options.encoding, {})
    result = unpickler.load()
    unpickler.adopt()
    if options.device is not None:
        _move([x for x in unpickler.objects() if isinstance(x, Tensor)], options.device)
    return result


def _move(tensors: list[Tensor], device: Device) -> None:
    """Gradients are among the tensors, and moving a tensor drops its own."""
    grads = [x.grad for x in tensors]
    for x in tensors:
        x.data = x.detach().to(device)
    for x, grad in zip(tensors, grads):
        x.grad = grad
