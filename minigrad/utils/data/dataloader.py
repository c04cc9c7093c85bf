"""Batches: take a few items from a dataset, and stack them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from ...core.arguments import integer
from ...core.tensor import Tensor
from ...ops.creation import tensor
from ...ops.joining import stack
from ...ops.sampling import Generator
from .dataset import RandomSampler, TensorDataset

__all__ = ["DataLoader"]


class DataLoader:
    """Iterates over batches. `num_workers` and `pin_memory` are hints: loading stays in-process."""

    def __init__(
        self, dataset: Any, batch_size: int = 1, shuffle: bool | None = None, sampler: Any = None,
        *, num_workers: int = 0, collate_fn: Callable[[list[Any]], Any] | None = None,
        pin_memory: bool = False, drop_last: bool = False, generator: Generator | None = None,
    ) -> None:  # fmt: skip
        if integer("DataLoader: batch_size", batch_size) < 1:
            raise ValueError(f"DataLoader: batch_size must be at least 1, got {batch_size}")
        if shuffle and sampler is not None:
            raise ValueError("DataLoader: give shuffle or a sampler, not both")
        if sampler is None:
            sampler = (
                RandomSampler(dataset, generator=generator) if shuffle else range(len(dataset))
            )
        self.dataset, self.batch_size, self.sampler = dataset, batch_size, sampler
        self.collate_fn, self.drop_last = collate_fn, drop_last

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[Any]:
        order = iter(self.sampler)
        while indices := list(islice(order, self.batch_size)):
            if self.drop_last and len(indices) < self.batch_size:
                return
            if type(self.dataset) is TensorDataset and self.collate_fn is None:
                yield list(self.dataset[indices])  # one kernel for each tensor, not for each item
            else:
                yield (self.collate_fn or _collate)([self.dataset[i] for i in indices])


def _collate(items: list[Any]) -> Any:
    """A list of items becomes one item of the same form, with a batch where each tensor was."""
    first = items[0]
    if isinstance(first, Tensor):
        return stack(items)
    if isinstance(first, (str, bytes)):
        return items
    if isinstance(first, Mapping):
        return {key: _collate([item[key] for item in items]) for key in first}
    if not isinstance(first, (tuple, list)):
        return tensor(items)
    if any(len(item) != len(first) for item in items):
        raise RuntimeError(f"DataLoader: items differ in length: {[len(item) for item in items]}")
    columns = [_collate(list(column)) for column in zip(*items)]
    return type(first)(*columns) if hasattr(first, "_fields") else columns
