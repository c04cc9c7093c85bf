"""MNIST, and the datasets that are drop-in replacements for it."""

import gzip
from functools import cached_property
from pathlib import Path

import numpy as np

from ....ops.creation import Tensor, tensor
from .utils import reading
from .vision import InMemory


class MNIST(InMemory):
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
        path = Path(self.root, type(self).__name__, "raw", name).expanduser()
        path = path if path.exists() else path.with_suffix(".gz")
        with reading(path, self.mirror, md5, download):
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

    # The names that older programs use
    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)


class FashionMNIST(MNIST):
    """Pictures of clothes, in the size and number of MNIST's digits."""

    mirror = "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"
    _train_md5 = "8d4fb7e6c68d591d4c3dfef9ec88bf0d", "25c81989df183df01b3e8a0aad5dffbe"
    _test_md5 = "bef4ecab320f06d8554ea6380940ec79", "bb300cfdad3c16e7a12a480ee83cd310"
    classes = ["T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker"]
    classes += ["Bag", "Ankle boot"]


class KMNIST(MNIST):
    """Ten characters of cursive Japanese, in the size and number of MNIST's digits."""

    mirror = "http://codh.rois.ac.jp/kmnist/dataset/kmnist/"
    _train_md5 = "bdb82020997e1d708af4cf47b453dcf7", "e144d726b3acfaa3e44228e80efcd344"
    _test_md5 = "5c965bf0a639b31b8f53240b1b52f4d7", "7320c461ea6c1c855c0b718fb2a4b134"
    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]
