"""Street View House Numbers, which are published as MATLAB files."""

from pathlib import Path
from typing import Any

import numpy as np

from ....tools.extras import require
from ..transforms.pictures import to_pil_image
from .utils import reading
from .vision import VisionDataset


class SVHN(VisionDataset):
    """Photos of digits. `data` is a NumPy array of shape (count, 3, 32, 32), beside `labels`."""

    mirror = "http://ufldl.stanford.edu/housenumbers/"
    _md5 = {
        "train": "e26dedcc434d2e4c54c9b2d4a06d8373",
        "test": "eb5a983be6a315427106f1b164d9cef3",
        "extra": "a93ce644f1a588dc4d68dda5feec44a7",
    }

    def __init__(
        self, root: Any, split: str = "train", transform: Any = None, target_transform: Any = None,
        download: bool = False,
    ) -> None:  # fmt: skip
        super().__init__(root, transform=transform, target_transform=target_transform)
        if split not in self._md5:
            raise ValueError(f"SVHN: the split is train, test or extra, got {split!r}")
        self.split = split
        loadmat = require("scipy.io", "svhn").loadmat
        path = Path(root, f"{split}_32x32.mat").expanduser()
        with reading(path, self.mirror, self._md5[split], download), open(path, "rb") as file:
            arrays = loadmat(file)
            self.data = arrays["X"].transpose(3, 2, 0, 1)
            self.labels = arrays["y"].ravel().astype(np.int64) % 10  # the file calls 0 "10"

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        image = to_pil_image(self.data[int(index)].transpose(1, 2, 0))
        return self._transformed(image, int(self.labels[int(index)]))

    def __len__(self) -> int:
        return len(self.data)

    def extra_repr(self) -> str:
        return f"Split: {self.split}"
