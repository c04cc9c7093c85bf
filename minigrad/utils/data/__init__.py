"""Datasets, and batches drawn from them."""

# ruff: noqa: F401, I001
from .dataloader import DataLoader, default_collate, default_convert
from .dataset import ConcatDataset, Dataset, IterableDataset, Subset, TensorDataset, random_split
from .sampler import BatchSampler, RandomSampler, Sampler, SequentialSampler
from .sampler import SubsetRandomSampler, WeightedRandomSampler
from .worker import get_worker_info

__all__ = [name for name, value in globals().items() if callable(value)]
