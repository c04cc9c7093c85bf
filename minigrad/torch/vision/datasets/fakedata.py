"""Noise in the shape of a dataset, to try a program on."""

import math
from typing import Any

import numpy as np

from ....core.dtypes import float32
from ....ops import variates
from ....ops.bitstream import BitStream
from ..transforms.pictures import to_pil_image
from .vision import VisionDataset


class FakeData(VisionDataset):
    """Random pictures and classes. Each item has its own seed, so it is the same every time."""

    def __init__(
        self, size: int = 1000, image_size: Any = (3, 224, 224), num_classes: int = 10,
        transform: Any = None, target_transform: Any = None, random_offset: int = 0,
    ) -> None:  # fmt: skip
        super().__init__(transform=transform, target_transform=target_transform)
        self.size = size
        self.image_size = image_size
        self.num_classes = num_classes
        self.random_offset = random_offset

    def __getitem__(self, index: Any) -> tuple[Any, Any]:
        if index >= len(self):
            raise IndexError(f"FakeData: there is no item {index} among {len(self)}")
        bits = BitStream((int(index) + self.random_offset) % 2**64)
        noise = variates.normal(bits, math.prod(self.image_size), float32, 0, 1).astype(np.float32)
        label = variates.integers(bits, 1, 0, self.num_classes).item()
        levels = (noise * 255).astype(np.int32).astype(np.uint8)  # these wrap around
        planes = levels.reshape(-1, *self.image_size[-2:])
        return self._transformed(to_pil_image(planes.transpose(1, 2, 0)), label)

    def __len__(self) -> int:
        return self.size
