"""What the datasets share."""

import os
import textwrap
from typing import Any

import numpy as np

from ....utils.data import Dataset
from ..transforms.pictures import to_pil_image


class VisionDataset(Dataset[Any]):
    """Keeps a folder and the transforms. `transforms` is a function of a picture and its target."""

    def __init__(
        self, root: Any = None, transforms: Any = None, transform: Any = None,
        target_transform: Any = None,
    ) -> None:  # fmt: skip
        self.root = os.path.expanduser(root) if isinstance(root, str) else root
        self.transform = transform
        self.target_transform = target_transform
        self.transforms = transforms
        if transforms is None and (transform is not None or target_transform is not None):
            self.transforms = _Both(transform, target_transform)

    def _transformed(self, image: Any, target: Any) -> tuple[Any, Any]:
        return _Both(self.transform, self.target_transform)(image, target)

    def extra_repr(self) -> str:
        return ""

    def __repr__(self) -> str:
        lines = [f"Number of datapoints: {len(self)}"]  # type: ignore[arg-type]
        if self.root is not None:
            lines.append(f"Root location: {self.root}")
        lines += self.extra_repr().splitlines()
        if self.transform is not None:
            lines.append(f"Transform: {self.transform!r}")
        return f"Dataset {type(self).__name__}\n" + textwrap.indent("\n".join(lines), "    ")


class _Both:
    def __init__(self, transform: Any, target_transform: Any) -> None:
        self.transform = transform
        self.target_transform = target_transform

    def __call__(self, image: Any, target: Any) -> tuple[Any, Any]:
        if self.transform is not None:
            image = self.transform(image)
        if self.target_transform is not None:
            target = self.target_transform(target)
        return image, target


class InMemory(VisionDataset):
    """A dataset whose pictures are all read at once, by its `_load`.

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
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        self._load(download)
        self.class_to_idx = {name: i for i, name in enumerate(self.classes)}

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        pixels = vars(self).get("data", self._pixels)[int(index)]
        label = vars(self).get("targets", self._labels)[int(index)]
        return self._transformed(to_pil_image(pixels), int(label))

    def __len__(self) -> int:
        return len(vars(self).get("data", self._pixels))

    def extra_repr(self) -> str:
        return "Split: Train" if self.train else "Split: Test"
