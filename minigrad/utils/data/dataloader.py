"""Batches: take a few items from a dataset, and stack them."""

import copy
from collections import UserDict, deque
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle, islice
from typing import Any

import numpy as np

from ...core import Tensor, arguments, dtypes
from ...ops.creation import tensor
from ...ops.generator import Rng, stream
from ...ops.joining import stack
from ...ops.variates import new_seed
from .dataset import IterableDataset, Subset, TensorDataset
from .sampler import BatchSampler, RandomSampler, SequentialSampler
from .snapshot import Snapshot, copied
from .worker import Job, Worker

_END = object()  # what a worker gives when its stream has run out
PREFETCH_FACTOR = 2  # PyTorch's default: each worker is told of so many batches ahead


class DataLoader:
    """Iterates over batches. Workers give PyTorch's results, but take turns in this process."""

    def __init__(
        self, dataset: Any, batch_size: Any = 1, shuffle: bool | None = None, sampler: Any = None,
        batch_sampler: Any = None, num_workers: int = 0, collate_fn: Any = None,
        pin_memory: bool = False, drop_last: bool = False, *, generator: Rng = None,
        worker_init_fn: Any = None, prefetch_factor: Any = None, persistent_workers: bool = False,
    ) -> None:  # fmt: skip
        is_stream = isinstance(dataset, IterableDataset)
        if is_stream + bool(shuffle) + (sampler is not None) + (batch_sampler is not None) > 1:
            raise ValueError("give only one of shuffle, sampler, batch_sampler and IterableDataset")
        if batch_sampler is not None and (batch_size != 1 or drop_last):
            raise ValueError("DataLoader: a batch_sampler decides batch_size and drop_last itself")
        if batch_size is None and drop_last:
            raise ValueError("DataLoader: without a batch_size there is no last batch to drop")
        if arguments.integer("num_workers", num_workers) < 0:
            raise ValueError(f"DataLoader: num_workers must be at least 0, got {num_workers}")
        if shuffle:
            sampler = RandomSampler(dataset, generator=generator)
        elif sampler is None:  # a stream gives items where a sampler gives indices
            sampler = dataset if is_stream else SequentialSampler(dataset)
        self.dataset, self.sampler, self._batch_sampler = dataset, sampler, batch_sampler
        self.batch_size: Any = batch_size if batch_sampler is None else None
        self.drop_last, self.collate_fn = drop_last, collate_fn
        self.generator = generator
        self.pin_memory = pin_memory
        self.num_workers = num_workers
        self.worker_init_fn = worker_init_fn
        self.prefetch_factor = prefetch_factor
        self.persistent_workers = persistent_workers
        self._workers: list[Worker] = []  # those that persist
        _ = self.batch_sampler  # checks batch_size

    @property
    def batch_sampler(self) -> Any:
        """What gives the indices of each batch."""
        if self._batch_sampler is not None:
            return self._batch_sampler
        size = 1 if self.batch_size is None else self.batch_size
        return BatchSampler(self.sampler, size, self.drop_last)

    def __len__(self) -> int:
        return len(self.batch_sampler)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_workers": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(DataLoader([])) | state)  # what an older pickle lacks is the default

    def __iter__(self) -> Iterator[Any]:
        collate = self.collate_fn
        if self.batch_size is None and self._batch_sampler is None:  # items come one by one
            collate = partial(_only_item, collate or default_convert)
        job = Job(self.dataset, collate, self.worker_init_fn)
        order = iter(self.batch_sampler)
        workers = self._workers or self._start_workers(job)
        if workers and not self._workers:
            order = iter(self.batch_sampler)  # PyTorch starts it twice, and each start may draw
        if self.persistent_workers:
            self._workers = workers
        if not workers:
            return (_collated(job, keys) for keys in order)
        if isinstance(self.dataset, IterableDataset):
            return _from_streams(workers, self.batch_size or 1, self.drop_last)
        ahead = (self.prefetch_factor or PREFETCH_FACTOR) * len(workers)
        turns = zip(_read_ahead(map(list, order), ahead), cycle(workers))
        return (worker.run(partial(_sent, keys=keys)) for keys, worker in turns)

    def _start_workers(self, job: Job) -> list[Worker]:
        # The seed is drawn even for no workers, so that their number changes no later draw.
        seed = new_seed(stream(self.generator))
        if not self.num_workers:
            return []
        snapshot = Snapshot(job)
        return [Worker(snapshot, id, self.num_workers, seed) for id in range(self.num_workers)]


def _read_ahead(order: Iterator[Any], ahead: int) -> Iterator[Any]:
    """The same items, each taken `ahead` turns early: that is when PyTorch's sampler draws."""
    waiting = deque(islice(order, ahead))

    def in_turn() -> Iterator[Any]:
        while waiting:
            waiting.extend(islice(order, 1))
            yield waiting.popleft()

    return in_turn()


def _from_streams(workers: list[Worker], batch_size: int, drop_last: bool) -> Iterator[Any]:
    """Each worker goes through the whole of its own copy of the stream. They take turns."""

    def start(job: Job) -> None:
        job.batches = iter(BatchSampler(iter(job.dataset), batch_size, drop_last))

    def advance(job: Job) -> Any:
        items = next(job.batches, _END)
        return _END if items is _END else _sent(job, items)

    for worker in workers:
        worker.run(start)
    waiting = deque(workers)
    while waiting:
        worker = waiting.popleft()
        batch = worker.run(advance)
        if batch is not _END:
            waiting.append(worker)
            yield batch


def _sent(job: Job, keys: Any) -> Any:
    """A batch that leaves a worker. A collate_fn may have left parts of the dataset in it."""
    batch = _collated(job, keys)
    return batch if job.collate_fn is None else copied(batch)


def _collated(job: Job, keys: Any) -> Any:
    """The batch for a list of indices, or of a stream's items."""
    if job.collate_fn is None and _is_tensors(job.dataset):
        return list(job.dataset[list(keys)])  # one kernel a tensor, not one an item
    collate = job.collate_fn or default_collate
    return collate(_items(job.dataset, keys))


def _items(dataset: Any, keys: Any) -> Any:
    if isinstance(dataset, IterableDataset):
        return keys
    if type(dataset) is Subset:
        return _items(dataset.dataset, [dataset.indices[i] for i in keys])
    if getattr(dataset, "__getitems__", None):
        return dataset.__getitems__(keys)
    return [dataset[i] for i in keys]


def _is_tensors(data: Any) -> bool:
    """Whether a list of indices gives a whole batch. A subclass may change items, so it may not."""
    return _is_tensors(data.dataset) if type(data) is Subset else type(data) is TensorDataset


def _only_item(convert: Any, batch: Sequence[Any]) -> Any:
    return convert(batch[0])


def default_convert(data: Any) -> Any:
    """An item with tensors in place of its NumPy arrays. A `batch_size` of None uses it."""
    if isinstance(data, (np.ndarray, np.number)):
        return tensor(data) if data.dtype.kind in "biuf" else data
    if isinstance(data, Mapping):
        return {key: default_convert(value) for key, value in data.items()}
    if not isinstance(data, (tuple, list)):
        return data
    items = [default_convert(item) for item in data]
    return type(data)(*items) if hasattr(data, "_fields") else items


def default_collate(batch: Sequence[Any]) -> Any:
    """A list of items becomes one item of the same form, with a batch where each tensor was."""
    items, first = list(batch), batch[0]
    if isinstance(first, Tensor):
        return stack(items)
    if isinstance(first, (str, bytes)):
        return batch
    if isinstance(first, float):
        return tensor(items, dtype=dtypes.float64)  # which is what a Python float is
    if isinstance(first, Mapping):
        merged = copy.copy(first) if isinstance(first, (dict, UserDict)) else {}
        merged.update({key: default_collate([item[key] for item in items]) for key in first})
        return merged
    if not isinstance(first, (tuple, list)):
        return tensor(items)  # numbers and NumPy arrays: stacked on the host, and uploaded once
    if any(len(item) != len(first) for item in items):
        raise RuntimeError(f"DataLoader: items differ in length: {[len(item) for item in items]}")
    columns = [default_collate(column) for column in zip(*items)]
    return type(first)(*columns) if hasattr(first, "_fields") else columns
