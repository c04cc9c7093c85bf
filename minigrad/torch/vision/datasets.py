"""Labelled pictures, read from the files and folders in which torchvision keeps them.

Pixels stay on the host as bytes. An item is a PIL image and a class number, until `transform` and
`target_transform` make something else of them.
"""

from __future__ import annotations

import gzip
import hashlib
import os
import pickle
import secrets
import sys
import tarfile
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from http.client import HTTPException
from pathlib import Path
from typing import IO, Any

import numpy as np

from ...core.tensor import Tensor
from ...ops.creation import tensor
from ...utils.data import Dataset
from .transforms import pillow, to_pil_image

__all__ = ["CIFAR10", "MNIST", "FashionMNIST", "ImageFolder"]


@contextmanager
def _writing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes its name only when it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(draft, "xb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Whatever goes wrong while a dataset's file is read, name the file and the cure."""
    if not path.exists():
        raise RuntimeError(f"Dataset not found: there is no {path}. Pass download=True to fetch it")
    try:
        yield
    except Exception as error:  # a damaged pickle can raise nearly anything
        cure = "If it is damaged, delete it and pass download=True"
        raise RuntimeError(f"cannot read {path} ({error!r}). {cure}") from error


def _download(urls: list[str], path: Path, md5: str) -> None:
    """Fetch `path` from the first address that gives the right checksum."""
    failures = []
    for url in urls:
        try:
            with urllib.request.urlopen(url, timeout=60) as reply, _writing(path) as file:
                digest, total = hashlib.md5(usedforsecurity=False), reply.length
                while chunk := reply.read(1 << 18):
                    file.write(chunk)
                    digest.update(chunk)
                    bar = "#" * (30 * file.tell() // total if total else 0)
                    sys.stderr.write(f"\r{path.name} [{bar:30}] {file.tell() / 1e6:.1f} MB")
                sys.stderr.write("\n")
                if digest.hexdigest() != md5:
                    raise OSError(f"the checksum is {digest.hexdigest()}, not {md5}")
            return
        except (OSError, HTTPException) as error:
            failures.append(f"{url}: {error}")
    raise RuntimeError("\n".join([f"cannot download {path}", *failures]))


class VisionDataset(Dataset[Any]):
    """What the datasets share. Each defines `_item`, which gives an image and its class."""

    classes: list[str]
    _item: Callable[[Any], tuple[Any, int]]

    def __init__(self, root: Any, transform: Any = None, target_transform: Any = None) -> None:
        self.root = os.path.expanduser(root)
        self.transform, self.target_transform = transform, target_transform

    @cached_property
    def class_to_idx(self) -> dict[str, int]:
        """The number of each class."""
        return {name: i for i, name in enumerate(self.classes)}

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image, target = self._item(index)
        image = image if self.transform is None else self.transform(image)
        return image, target if self.target_transform is None else self.target_transform(target)

    def __repr__(self) -> str:
        name, size = type(self).__name__, len(self)  # type: ignore[arg-type]
        return f"Dataset {name}: {size} images in {self.root}, transform={self.transform}"


class MNIST(VisionDataset):
    """Handwritten digits of 28 x 28 grey pixels: 60,000 to train on and 10,000 to test."""

    mirrors = [
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "http://yann.lecun.com/exdb/mnist/",
    ]
    resources = [
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    ]
    classes = [
        "0 - zero", "1 - one", "2 - two", "3 - three", "4 - four", "5 - five", "6 - six",
        "7 - seven", "8 - eight", "9 - nine",
    ]  # fmt: skip

    def __init__(
        self, root: Any, train: bool = True, transform: Any = None, target_transform: Any = None,
        download: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(root, transform, target_transform)
        self.train, self.raw_folder = train, os.path.join(self.root, type(self).__name__, "raw")
        paths = []
        for name, md5 in self.resources:
            packed = Path(self.raw_folder, name)
            paths.append(packed.with_suffix("") if packed.with_suffix("").exists() else packed)
            if download and not paths[-1].exists():
                _download([mirror + name for mirror in self.mirrors], packed, md5)
        images, labels = paths[:2] if train else paths[2:]
        self._pixels, self._labels = _read_idx(images, 3), _read_idx(labels, 1)
        if len(self._pixels) != len(self._labels):
            raise RuntimeError(f"{images} and {labels} differ in length, so one is damaged")

    # Once made or assigned, these two are in vars(self), and items come from them: edits count.

    @cached_property
    def data(self) -> Tensor:
        """All the pixels, as int64. It is made when first read: 376 MB for 60,000 images."""
        return tensor(self._pixels)

    @cached_property
    def targets(self) -> Tensor:
        """The class of each image."""
        return tensor(self._labels)

    train_data = test_data = property(lambda self: self.data, doc="An older name for `data`.")
    train_labels = test_labels = property(lambda self: self.targets, doc="The same as `targets`.")

    def _item(self, index: Any) -> tuple[Any, int]:
        pixels = vars(self).get("data", self._pixels)[int(index)]
        return to_pil_image(pixels), int(vars(self).get("targets", self._labels)[int(index)])

    def __len__(self) -> int:
        return len(vars(self).get("data", self._pixels))


def _read_idx(path: Path, ndim: int) -> np.ndarray:
    """The IDX format: 0, 0, 8 and ndim; each size as four bytes, largest first; the elements."""
    with _reading(path):
        raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if raw[:4] != bytes([0, 0, 8, ndim]):
            raise ValueError(f"not an IDX file of bytes in {ndim} dimensions")
        shape = np.frombuffer(raw, ">u4", count=ndim, offset=4)
        return np.frombuffer(raw, "u1", offset=4 + 4 * ndim).reshape(shape)


class FashionMNIST(MNIST):
    """Pictures of clothes, in the size and number of MNIST's digits."""

    mirrors = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources = [
        ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    ]
    classes = [
        "T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag",
        "Ankle boot",
    ]  # fmt: skip


class _Inert:
    """Stands in for a pickled NumPy object, and only keeps the state that it is given."""

    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    """A pickle runs whichever functions it names. This one is handed none, not even NumPy's."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] != "numpy" or name not in ("_reconstruct", "ndarray", "dtype"):
            raise pickle.UnpicklingError(f"it asks to run {module}.{name}")
        return _Inert


def _unpickle(path: Path) -> dict[str, Any]:
    with open(path, "rb") as file:  # written by Python 2, whose strings are bytes
        return {os.fsdecode(key): x for key, x in _Unpickler(file, encoding="bytes").load().items()}


class CIFAR10(VisionDataset):
    """Photos of 32 x 32 colour pixels. `data` is a NumPy array, and `targets` a list."""

    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"

    def __init__(
        self, root: Any, train: bool = True, transform: Any = None, target_transform: Any = None,
        download: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(root, transform, target_transform)
        names = [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch", "batches.meta"]
        paths = [Path(self.root, "cifar-10-batches-py", name) for name in names]
        self._unpack([path for path in paths if not path.exists()], download)
        self.train, self.targets, batches = train, list[int](), []
        for path in paths[:5] if train else paths[5:6]:
            with _reading(path):
                batch = _unpickle(path)
                pixels = np.frombuffer(batch["data"].state[-1], "u1")
                batches.append(pixels.reshape(len(batch["labels"]), 3, 32, 32))
                self.targets += map(int, batch["labels"])
        self.data = np.concatenate(batches).transpose(0, 2, 3, 1)
        with _reading(paths[6]):
            self.classes = [os.fsdecode(name) for name in _unpickle(paths[6])["label_names"]]

    def _unpack(self, missing: list[Path], download: bool) -> None:
        """Take the missing files out of the archive. No name in it decides where a file goes."""
        archive = Path(self.root, "cifar-10-python.tar.gz")
        if missing and download and not archive.exists():
            _download([self.url], archive, self.tgz_md5)
        wanted = {f"{path.parent.name}/{path.name}": path for path in missing}
        if missing and archive.exists():
            with _reading(archive), tarfile.open(archive) as tar:
                for member in tar:
                    if member.name in wanted and (source := tar.extractfile(member)):
                        with _writing(wanted[member.name]) as file:
                            file.write(source.read())

    def _item(self, index: Any) -> tuple[Any, int]:
        return to_pil_image(self.data[int(index)]), self.targets[index]

    def __len__(self) -> int:
        return len(self.data)


IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")


def default_loader(path: str) -> Any:
    """The picture in a file, as a PIL image in colour."""
    try:
        with pillow().open(path) as image:
            return image.convert("RGB")
    except (OSError, SyntaxError) as error:  # Pillow raises the second for some broken PNGs
        raise OSError(f"cannot read the image {path}: {error}") from error


class ImageFolder(VisionDataset):
    """The pictures under `root`, which holds a folder for each class."""

    def __init__(
        self, root: Any, transform: Any = None, target_transform: Any = None,
        loader: Callable[[str], Any] = default_loader, is_valid_file: Any = None,
        allow_empty: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(root, transform, target_transform)
        self.classes = sorted(path.name for path in Path(self.root).iterdir() if path.is_dir())
        if not self.classes:
            raise FileNotFoundError(f"ImageFolder: {self.root} needs a folder for each class")
        is_valid_file = is_valid_file or (lambda path: path.lower().endswith(IMG_EXTENSIONS))
        self.loader, self.samples = loader, list[tuple[str, int]]()
        for target, name in enumerate(self.classes):
            tree = sorted(os.walk(os.path.join(self.root, name), followlinks=True))
            paths = [
                os.path.join(place, file) for place, _, files in tree for file in sorted(files)
            ]
            found = [(path, target) for path in paths if is_valid_file(path)]
            if not found and not allow_empty:
                raise FileNotFoundError(f"ImageFolder: no image in {Path(self.root, name)}")
            self.samples += found
        self.imgs, self.targets = self.samples, [target for _, target in self.samples]

    def _item(self, index: Any) -> tuple[Any, int]:
        path, target = self.samples[index]
        return self.loader(path), target

    def __len__(self) -> int:
        return len(self.samples)
