"""Datasets, and batches drawn from them."""

from .dataloader import DataLoader
from .dataset import Dataset, RandomSampler, TensorDataset

__all__ = ["DataLoader", "Dataset", "RandomSampler", "TensorDataset"]
