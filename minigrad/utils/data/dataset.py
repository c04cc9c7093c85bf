"""A dataset is anything with a length and items. Some datasets are made of others."""

from bisect import bisect_right
from itertools import accumulate, islice
from typing import Any, Generic, TypeVar

import numpy as np

from ...core import Tensor, arguments
from ...core import tensors as check_tensors
from ...ops.generator import default_generator
from .sampler import RandomSampler

Item = TypeVar("Item")


class Dataset(Generic[Item]):
    """Subclass it, and define `__getitem__` and `__len__`."""

    def __getitem__(self, index: Any) -> Item:
        raise NotImplementedError("a Dataset needs a __getitem__ method")

    def __add__(self, other: "Dataset[Item]") -> "ConcatDataset[Item]":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Item]):
    """A stream of items that have no indices. Subclass it, and define `__iter__`."""


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Item i is row i of each tensor."""

    def __init__(self, *tensors: Tensor) -> None:
        check_tensors("TensorDataset", *tensors)
        if len({len(x) for x in tensors}) != 1:
            raise ValueError(f"TensorDataset: lengths differ: {[len(x) for x in tensors]}")
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        if isinstance(index, list) and index:  # it names items, even if it holds tensors
            index = np.asarray(index)
        return tuple(x[index] for x in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class Subset(Dataset[Item]):
    """The items of `dataset` at `indices`."""

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> Item:
        if isinstance(index, list) and not isinstance(self.indices, Tensor):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[Item]):
    """Several datasets, one after another."""

    def __init__(self, datasets: Any) -> None:
        self.datasets = list(datasets)
        self.cumulative_sizes = list(accumulate(len(each) for each in self.datasets))

    def __getitem__(self, index: Any) -> Item:
        index = range(len(self))[index]  # counts from the end if negative, and checks the range
        which = bisect_right(self.cumulative_sizes, index)
        return self.datasets[which][index - (self.cumulative_sizes[which - 1] if which else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


def random_split(dataset: Any, lengths: Any, generator: Any = None) -> list[Subset[Any]]:
    """Subsets that share no item, of the given lengths or of fractions that add up to 1."""
    total, sizes = len(dataset), list(lengths)
    if abs(sum(sizes) - 1) < 1e-9 and min(sizes) >= 0:
        sizes = [int(total * fraction) for fraction in sizes]
        for i in range(total - sum(sizes)):  # deal out what rounding down left over
            sizes[i % len(sizes)] += 1
    if sum(sizes) != total or min(sizes) < 0:
        raise ValueError(f"random_split: the lengths {lengths} must add up to {total}, or to 1")
    generator = generator or default_generator
    order = iter(RandomSampler(dataset, generator=generator) if total else [])
    return [Subset(dataset, list(islice(order, arguments.integer("lengths", n)))) for n in sizes]
