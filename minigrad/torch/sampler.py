"""`DistributedSampler`, which needs no other process if it is told its rank."""

import math
from collections.abc import Iterator
from itertools import cycle, islice
from typing import Any

from ..ops.generator import Generator
from ..ops.sampling import randperm
from ..utils.data import Sampler


class DistributedSampler(Sampler[int]):
    """One rank's share of the indices. Some are repeated or dropped, to make the shares even."""

    def __init__(
        self, dataset: Any, num_replicas: int = 1, rank: int = 0, shuffle: bool = True,
        seed: int = 0, drop_last: bool = False,
    ) -> None:  # fmt: skip
        if not 0 <= rank < num_replicas:
            raise ValueError(f"DistributedSampler: rank {rank} is not one of {num_replicas}")
        self.dataset = dataset
        self.num_replicas = num_replicas
        self.rank = rank
        self.shuffle = shuffle
        self.seed = seed
        self.epoch = 0
        self.num_samples = (math.floor if drop_last else math.ceil)(len(dataset) / num_replicas)

    def set_epoch(self, epoch: int) -> None:
        """Every rank shuffles alike, by the seed and the epoch."""
        self.epoch = epoch

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        order: Any = range(len(self.dataset))
        if self.shuffle:
            generator = Generator().manual_seed(self.seed + self.epoch)
            order = randperm(len(order), generator=generator, device="numpy").tolist()
        return islice(cycle(order), self.rank, len(self) * self.num_replicas, self.num_replicas)
