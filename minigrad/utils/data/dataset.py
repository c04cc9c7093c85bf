"""A dataset is anything with a length and items. A sampler says in which order to visit them."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from typing import Any, Generic, TypeVar

from ...core import arguments
from ...core.tensor import Tensor
from ...ops.sampling import Generator, stream

Item = TypeVar("Item")


class Dataset(Generic[Item]):
    """Subclass it, and define `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> Item:
        raise NotImplementedError("a Dataset needs a __getitem__ method")


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Item i is row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        arguments.tensors("TensorDataset", *tensors)
        if len({len(x) for x in tensors}) != 1:
            raise ValueError(f"TensorDataset: lengths differ: {[len(x) for x in tensors]}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(x[index] for x in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class RandomSampler:
    """Random indices, drawn as they are needed, so `num_samples` may be as large as you like."""

    def __init__(
        self, data_source: Sized, replacement: bool = False, num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:  # fmt: skip
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._count = num_samples
        if not len(data_source) or arguments.integer("RandomSampler", self.num_samples) < 1:
            sizes = f"{self.num_samples} samples from {len(data_source)} items"
            raise ValueError(f"RandomSampler: cannot draw {sizes}")

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._count is None else self._count

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        n, left, draw = len(self.data_source), self.num_samples, stream(self.generator)
        while left:
            indices = (draw.integers(n, size=32) if self.replacement else draw.permutation(n))[
                :left
            ]
            left -= len(indices)
            yield from indices.tolist()
