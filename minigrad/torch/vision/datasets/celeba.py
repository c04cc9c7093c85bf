"""CelebA: a folder of faces, and text files with a row of numbers for each."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from ....core import Tensor
from ....ops.creation import tensor
from .folder import pil_loader
from .vision import VisionDataset

SPLITS = {"train": [0], "valid": [1], "test": [2], "all": [0, 1, 2]}  # as the files number them
TARGETS = {"attr": "attr", "identity": "identity", "bbox": "bbox", "landmarks": "landmarks_align"}
PICTURES = "img_align_celeba"
BY_HAND = (
    "CelebA is on Google Drive, and minigrad cannot download it: follow "
    "https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html, and unpack img_align_celeba.zip"
)


class CelebA(VisionDataset):
    """Faces, with 40 attributes, an identity, a box and five landmarks. `target_type` chooses."""

    base_folder = "celeba"

    def __init__(
        self, root: Any, split: str = "train", target_type: Any = "attr", transform: Any = None,
        target_transform: Any = None, download: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.split = split
        self.target_type = target_type if isinstance(target_type, list) else [target_type]
        if split.lower() not in SPLITS:
            raise ValueError(f"CelebA: the split is one of {[*SPLITS]}, got {split!r}")
        if not set(self.target_type) <= set(TARGETS):
            raise ValueError(f"CelebA: the target types are {[*TARGETS]}, got {target_type!r}")
        self._pictures = self._find(PICTURES)
        _, parts = self._table("list_eval_partition.txt", has_header=False)
        wanted = SPLITS[split.lower()]
        self.filename = [name for name, [part] in parts.items() if part in wanted]
        _, self.identity = self._chosen("identity_CelebA.txt", has_header=False)
        _, self.bbox = self._chosen("list_bbox_celeba.txt")
        _, self.landmarks_align = self._chosen("list_landmarks_align_celeba.txt")
        self.attr_names, signs = self._chosen("list_attr_celeba.txt")
        self.attr = (signs > 0).long()

    def _find(self, name: str) -> Path:
        path = Path(self.root, self.base_folder, name).expanduser()
        if not path.exists():
            raise RuntimeError(f"{path} was not found. {BY_HAND}")
        return path

    def _table(self, name: str, has_header: bool) -> tuple[list[str], dict[str, list[int]]]:
        """The columns' names, and the numbers of each picture. Above a header stands a count."""
        path = self._find(name)
        with open(path, encoding="utf-8-sig") as file:
            rows = list(filter(None, csv.reader(file, delimiter=" ", skipinitialspace=True)))
        try:
            header = rows[1] if has_header else []
            rows = rows[2:] if has_header else rows
            return header, {picture: [int(x) for x in row if x] for picture, *row in rows}
        except (IndexError, ValueError) as error:
            raise RuntimeError(f"{path} is damaged ({error})") from error

    def _chosen(self, name: str, has_header: bool = True) -> tuple[list[str], Tensor]:
        """The columns' names, and the rows of this split."""
        header, rows = self._table(name, has_header)
        try:
            return header, tensor(np.array([rows[picture] for picture in self.filename], np.int64))
        except (KeyError, ValueError) as error:
            raise RuntimeError(f"{self._find(name)} lacks a row or a number ({error})") from error

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        index = int(index)
        image = pil_loader(self._pictures / self.filename[index])
        targets = [getattr(self, TARGETS[kind])[index].squeeze(0) for kind in self.target_type]
        if len(targets) == 1:
            return self._transformed(image, targets[0])
        return self._transformed(image, tuple(targets) or None)

    def __len__(self) -> int:
        return len(self.filename)

    def extra_repr(self) -> str:
        return f"Target type: {self.target_type}\nSplit: {self.split}"
