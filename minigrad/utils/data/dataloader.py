"""Batches: take a few items from a dataset, and stack them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...core import Tensor
from ...ops.creation import tensor
from ...ops.joining import stack
from ...ops.sampling import Rng
from .dataset import IterableDataset, Subset, TensorDataset
from .sampler import BatchSampler, RandomSampler, SequentialSampler


class DataLoader:
    """Iterates over batches, in this process: what concerns workers or pinning is only a hint."""

    _batch_sampler = None  # pickles from 0.1.0 lack it

    def __init__(
        self, dataset: Any, batch_size: int = 1, shuffle: bool | None = None, sampler: Any = None,
        batch_sampler: Any = None, num_workers: int = 0, collate_fn: Any = None,
        pin_memory: bool = False, drop_last: bool = False, *, generator: Rng = None,
        worker_init_fn: Any = None, prefetch_factor: Any = None, persistent_workers: bool = False,
    ) -> None:  # fmt: skip
        is_stream = isinstance(dataset, IterableDataset)
        if is_stream + bool(shuffle) + (sampler is not None) + (batch_sampler is not None) > 1:
            raise ValueError("give only one of shuffle, sampler, batch_sampler and IterableDataset")
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError("DataLoader: a batch_sampler decides batch_size and drop_last itself")
        if shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:  # a stream gives items where a sampler gives indices
            sampler = dataset if is_stream else SequentialSampler(dataset)
        self.dataset, self.sampler, self._batch_sampler = dataset, sampler, batch_sampler
        self.batch_size: Any = batch_size if batch_sampler is None else None
        self.drop_last, self.collate_fn = drop_last, collate_fn
        _ = self.batch_sampler  # checks batch_size

    @property
    def batch_sampler(self) -> Any:
        """What gives the indices of each batch."""
        if self._batch_sampler is not None:
            return self._batch_sampler
        return BatchSampler(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        collate, dataset = self.collate_fn or default_collate, self.dataset
        for indices in self.batch_sampler:
            if self.collate_fn is None and _is_tensors(dataset):
                yield list(dataset[list(indices)])  # one kernel a tensor, not one an item
            else:
                is_stream = isinstance(dataset, IterableDataset)
                yield collate(indices if is_stream else [dataset[i] for i in indices])


def _is_tensors(data: Any) -> bool:
    """Whether a list of indices gives a whole batch. A subclass may change items, so it may not."""
    return _is_tensors(data.dataset) if type(data) is Subset else type(data) is TensorDataset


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


def get_worker_info() -> None:
    """None, which says that this is the main process."""
