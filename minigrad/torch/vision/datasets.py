"""Labelled pictures, read from the archives and folders in which torchvision keeps them.

Pixels stay on the host as bytes. An item is a PIL image and a class number, until `transform` and
`target_transform` make something else of them.
"""

import gzip
import hashlib
import os
import pickle
import sys
import tarfile
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np

from ...ops.creation import Tensor, tensor
from ...utils.data import Dataset
from .transforms import _pillow, to_pil_image

SUFFIXES = ".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp"


def _download(url: str, path: Path, md5: str) -> None:
    """Nothing is written until all of it has come, with the right checksum."""
    with urlopen(url, timeout=60) as reply:
        content, total = bytearray(), reply.length
        while chunk := reply.read(1 << 18):
            content += chunk
            bar = "#" * (30 * len(content) // total if total else 0)
            print(f"\r{path.name} [{bar:30}] {len(content) / 1e6:.1f} MB", end="", file=sys.stderr)
    print(file=sys.stderr)
    if hashlib.md5(content, usedforsecurity=False).hexdigest() != md5:
        raise RuntimeError(f"the download from {url} has the wrong checksum")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


@contextmanager
def _reading(path: Path, mirror: str, md5: str, download: bool) -> Any:
    """Fetch a file if it is missing and that is allowed. If reading it fails, name the cure."""
    if download and not path.exists():
        _download(mirror + path.name, path, md5)
    try:
        yield
    except Exception as error:  # a damaged pickle can raise nearly anything
        cure = "is damaged: delete it and" if path.exists() else "was not found:"
        raise RuntimeError(f"{path} {cure} pass download=True ({error})") from error


class _Pictures(Dataset[Any]):
    """What the datasets share. Each defines `_load`, which reads its files.

    Items come from `data` and `targets` once those are in vars(self), so edits to them count. Until
    then they come from `_pixels` and `_labels`, which spares MNIST from making tensors.
    """

    classes: list[str]
    _load: Any
    _pixels = _labels = np.empty(0)

    def __init__(
        self, root: Any, train: bool = True, transform: Any = None, target_transform: Any = None,
        download: bool = False,
    ) -> None:  # fmt: skip
        self.root, self.train = Path(root).expanduser(), train
        self.transform, self.target_transform = transform, target_transform
        self._load(download)
        self.class_to_idx = {name: i for i, name in enumerate(self.classes)}

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image, target = self._item(int(index))
        image = image if self.transform is None else self.transform(image)
        return image, target if self.target_transform is None else self.target_transform(target)

    def _item(self, index: int) -> tuple[Any, int]:
        pixels = vars(self).get("data", self._pixels)[index]
        return to_pil_image(pixels), int(vars(self).get("targets", self._labels)[index])

    def __len__(self) -> int:
        return len(vars(self).get("data", self._pixels))


class MNIST(_Pictures):
    """Handwritten digits of 28 x 28 grey pixels: 60,000 to train on and 10,000 to test."""

    mirror = "https://ossci-datasets.s3.amazonaws.com/mnist/"
    # The checksums of the images and of the labels
    _train_md5 = "f68b3c2dcbeaaa9fbdd348bbdeb94873", "d53e105ee54ea40749a09fcbcd1e9432"
    _test_md5 = "9fb629c4189551a2d022fa330f9573f3", "ec29112dd5afa0611ce80d1b7f02629c"
    _words = "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"
    classes = [f"{digit} - {word}" for digit, word in enumerate(_words)]

    def _load(self, download: bool) -> None:
        part, md5 = ("train", self._train_md5) if self.train else ("t10k", self._test_md5)
        self._pixels = self._read(f"{part}-images-idx3-ubyte", 3, md5[0], download)
        self._labels = self._read(f"{part}-labels-idx1-ubyte", 1, md5[1], download)
        if len(self._pixels) != len(self._labels):
            raise RuntimeError(f"{self.root}: the {part} images and labels differ in number")

    def _read(self, name: str, ndim: int, md5: str, download: bool) -> np.ndarray:
        """The IDX format: a tag and then each size, as four bytes each; then the elements."""
        path = self.root / type(self).__name__ / "raw" / name
        path = path if path.exists() else path.with_suffix(".gz")
        with _reading(path, self.mirror, md5, download):
            content = gzip.decompress(path.read_bytes()) if path.suffix else path.read_bytes()
            _, *shape = np.frombuffer(content, ">u4", count=1 + ndim)
            return np.frombuffer(content, "u1", offset=4 + 4 * ndim).reshape(shape)

    @cached_property
    def data(self) -> Tensor:
        """All the pixels, as uint8."""
        return tensor(self._pixels)

    @cached_property
    def targets(self) -> Tensor:
        """The class of each image."""
        return tensor(self._labels, dtype=int)


class FashionMNIST(MNIST):
    """Pictures of clothes, in the size and number of MNIST's digits."""

    mirror = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
    _train_md5 = "8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe"
    _test_md5 = "bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"
    classes = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker"]
    classes += ["Bag", "Ankle boot"]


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


class CIFAR10(_Pictures):
    """Photos of 32 x 32 colour pixels. `data` is a NumPy array, and `targets` a list."""

    mirror, _md5 = "https://www.cs.toronto.edu/~kriz/", "c58f30108f718f92721af3b95e74349a"

    def _load(self, download: bool) -> None:
        names = [f"data_batch_{i}" for i in range(1, 6)] if self.train else ["test_batch"]
        names.append("batches.meta")
        folder, packed = self.root / "cifar-10-batches-py", self.root / "cifar-10-python.tar.gz"
        source = folder if all((folder / name).exists() for name in names) else packed
        with _reading(source, self.mirror, self._md5, download):
            files = map(BytesIO, self._contents(source, names))  # Python 2 wrote them: hence bytes
            *batches, meta = [_Unpickler(file, encoding="bytes").load() for file in files]
            self.targets = [label for batch in batches for label in batch[b"labels"]]
            pixels = np.concatenate([np.frombuffer(b[b"data"].state[-1], "u1") for b in batches])
            self.data = pixels.reshape(len(self.targets), 3, 32, 32).transpose(0, 2, 3, 1)
            self.classes = [name.decode() for name in meta[b"label_names"]]

    def _contents(self, source: Path, names: list[str]) -> list[bytes]:
        """Files in the folder, or straight from the archive: nothing is unpacked to the disk."""
        if source.is_dir():
            return [(source / name).read_bytes() for name in names]
        with tarfile.open(source) as tar:
            members: Any = (tar.extractfile(f"cifar-10-batches-py/{name}") for name in names)
            return [member.read() for member in members]


def _files_under(top: Path) -> list[str]:
    """In torchvision's order: by folder, and then by name. Links are followed."""
    found = []
    for folder, _, names in os.walk(top, followlinks=True):
        if os.path.islink(folder) and any(map(Path(folder).samefile, Path(folder).parents)):
            raise RuntimeError(f"ImageFolder: the link {folder} leads to a folder that it is in")
        found += [(folder, name) for name in names]
    return [os.path.join(folder, name) for folder, name in sorted(found)]


class ImageFolder(_Pictures):
    """The pictures under `root`, which holds a folder for each class."""

    def __init__(self, root: Any, transform: Any = None, target_transform: Any = None) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)

    def _load(self, download: bool) -> None:
        self.classes = sorted(path.name for path in self.root.iterdir() if path.is_dir())
        self.samples: list[tuple[str, int]] = []
        for target, name in enumerate(self.classes):
            paths = [p for p in _files_under(self.root / name) if p.lower().endswith(SUFFIXES)]
            self.samples += [(path, target) for path in paths]
        self.imgs, self.targets = self.samples, [target for _, target in self.samples]
        if not self.classes or len(set(self.targets)) < len(self.classes):
            raise FileNotFoundError(f"{self.root} needs a folder for each class, each with images")

    def _item(self, index: int) -> tuple[Any, int]:
        path, target = self.samples[index]
        return _pillow().open(path).convert("RGB"), target

    def __len__(self) -> int:
        return len(self.samples)
