"""CIFAR-10 and CIFAR-100, which are published as pickles."""

import pickle
import tarfile
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from .utils import reading
from .vision import InMemory


class _Inert:
    """Stands in for a pickled NumPy object, and only keeps the state that it is given."""

    def __init__(self, *args: Any) -> None:
        """The arguments describe an empty array, and are not needed."""

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    """A pickle runs whichever functions it names. This one is handed none, not even NumPy's."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] != "numpy":
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return _Inert


class CIFAR10(InMemory):
    """Photos of 32 x 32 colour pixels. `data` is a NumPy array, and `targets` a list."""

    mirror = "https://www.cs.toronto.edu/~kriz/"
    filename = "cifar-10-python.tar.gz"
    base_folder = "cifar-10-batches-py"
    _md5 = "c58f30108f718f92721af3b95e74349a"
    _train_files = [f"data_batch_{i}" for i in range(1, 6)]
    _test_files = ["test_batch"]
    _meta_file = "batches.meta"
    _label = b"label"  # how the keys in those files begin. Python 2 wrote them: hence bytes.

    def _load(self, download: bool) -> None:
        names = [*(self._train_files if self.train else self._test_files), self._meta_file]
        root = Path(self.root).expanduser()
        is_unpacked = all((root / self.base_folder / name).exists() for name in names)
        source = root / (self.base_folder if is_unpacked else self.filename)
        with reading(source, self.mirror, self._md5, download):
            files = map(BytesIO, self._contents(source, names))
            *batches, meta = [_Unpickler(file, encoding="bytes").load() for file in files]
            self.targets = [label for batch in batches for label in batch[self._label + b"s"]]
            pixels = np.concatenate([np.frombuffer(b[b"data"].state[-1], "u1") for b in batches])
            self.data = pixels.reshape(len(self.targets), 3, 32, 32).transpose(0, 2, 3, 1)
            self.classes = [name.decode() for name in meta[self._label + b"_names"]]

    def _contents(self, source: Path, names: list[str]) -> list[bytes]:
        """Files in the folder, or straight from the archive: nothing is unpacked to the disk."""
        if source.is_dir():
            return [(source / name).read_bytes() for name in names]
        with tarfile.open(source) as tar:
            members: Any = (tar.extractfile(f"{self.base_folder}/{name}") for name in names)
            return [member.read() for member in members]


class CIFAR100(CIFAR10):
    """As many photos of that size, in 100 classes."""

    filename = "cifar-100-python.tar.gz"
    base_folder = "cifar-100-python"
    _md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    _train_files = ["train"]
    _test_files = ["test"]
    _meta_file = "meta"
    _label = b"fine_label"
