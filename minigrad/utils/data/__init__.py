"""Datasets, and batches drawn from them."""

# ruff: noqa: F401, I001
from .dataloader import DataLoader, default_collate, get_worker_info
from .dataset import ConcatDataset, Dataset, IterableDataset, Subset, TensorDataset, random_split
from .sampler import BatchSampler, RandomSampler, Sampler, SequentialSampler
from .sampler import SubsetRandomSampler, WeightedRandomSampler

__all__ = [name for name, value in globals().items() if callable(value)]
