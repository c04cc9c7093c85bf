"""Batches: take a few items from a dataset, and stack them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ...core.tensor import Tensor
from ...ops.creation import tensor
from ...ops.joining import stack
from ...ops.sampling import Generator
from .dataset import IterableDataset, Subset, TensorDataset
from .sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader", "default_collate", "get_worker_info"]


class DataLoader:
    """Iterates over batches, in this process: what concerns workers or pinning is only a hint."""

    _batch_sampler, num_workers, pin_memory = None, 0, False  # pickles from 0.1.0 lack these

    def __init__(
        self, dataset: Any, batch_size: int | None = 1, shuffle: bool | None = None,
        sampler: Any = None, batch_sampler: Any = None, num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None, pin_memory: bool = False,
        drop_last: bool = False, timeout: float = 0, worker_init_fn: Any = None,
        multiprocessing_context: Any = None, generator: Generator | None = None, *,
        prefetch_factor: int | None = None, persistent_workers: bool = False,
        pin_memory_device: str = "", in_order: bool = True,
    ) -> None:  # fmt: skip
        orders = bool(shuffle) + (sampler is not None) + (batch_sampler is not None)
        if orders > 1:
            raise ValueError("DataLoader: give only one of shuffle, sampler and batch_sampler")
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError("DataLoader: a batch_sampler decides batch_size and drop_last itself")
        if batch_size is None and drop_last:
            raise ValueError("DataLoader: drop_last needs a batch_size")
        if isinstance(dataset, IterableDataset):
            if orders:
                raise ValueError("DataLoader: an IterableDataset cannot be shuffled or sampled")
            sampler = dataset  # it gives items where a sampler gives indices
        elif shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:
            sampler = SequentialSampler(dataset)
        self.dataset, self.sampler, self._batch_sampler = dataset, sampler, batch_sampler
        self.batch_size = batch_size if batch_sampler is None else None
        self.collate_fn, self.drop_last = collate_fn, drop_last
        self.num_workers, self.pin_memory = num_workers, pin_memory
        _ = self.batch_sampler  # checks batch_size

    @property
    def batch_sampler(self) -> Any:
        """What gives the indices of each batch. None if items come one by one."""
        if self.batch_size is None:
            return self._batch_sampler
        return BatchSampler(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        if self.batch_sampler is None:
            yield from map(self.collate_fn or _convert, map(self._item, self.sampler))
            return
        for indices in self.batch_sampler:
            if self.collate_fn is None and _is_tensors(self.dataset):
                yield list(self.dataset[list(indices)])  # one kernel a tensor, not one an item
            else:
                yield (self.collate_fn or default_collate)([self._item(i) for i in indices])

    def _item(self, index: Any) -> Any:
        return index if isinstance(self.dataset, IterableDataset) else self.dataset[index]


def _is_tensors(dataset: Any) -> bool:
    """Whether a list of indices gives a whole batch. A subclass may change items, so it may not."""
    if type(dataset) is Subset:
        return _is_tensors(dataset.dataset)
    return type(dataset) is TensorDataset


def default_collate(batch: Sequence[Any]) -> Any:
    """A list of items becomes one item of the same form, with a batch where each tensor was."""
    items, first = list(batch), batch[0]
    if isinstance(first, Tensor):
        return stack(items)
    if isinstance(first, (str, bytes)):
        return items
    if isinstance(first, Mapping):
        return {key: default_collate([item[key] for item in items]) for key in first}
    if not isinstance(first, (tuple, list)):
        return tensor(items)  # numbers and NumPy arrays: stacked on the host, and uploaded once
    if any(len(item) != len(first) for item in items):
        raise RuntimeError(f"DataLoader: items differ in length: {[len(item) for item in items]}")
    columns = [default_collate(list(column)) for column in zip(*items)]
    return type(first)(*columns) if hasattr(first, "_fields") else columns


def _convert(item: Any) -> Any:
    """One item, with a tensor where each NumPy value was."""
    if isinstance(item, Mapping):
        return {key: _convert(value) for key, value in item.items()}
    if isinstance(item, (tuple, list)):
        parts = [_convert(part) for part in item]
        return type(item)(*parts) if hasattr(item, "_fields") else parts
    is_numeric = isinstance(item, (np.ndarray, np.generic)) and item.dtype.kind in "biuf"
    return tensor(item) if is_numeric else item


def get_worker_info() -> None:
    """None, which says that this is the main process."""
