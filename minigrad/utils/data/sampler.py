"""A sampler says in which order to visit a dataset. Any iterable of indices will do as one."""

from collections.abc import Iterator, Sized
from itertools import islice
from typing import Any, Generic, TypeVar

from ...core import arguments
from ...ops.creation import tensor
from ...ops.sampling import Rng, stream

Index = TypeVar("Index")


class Sampler(Generic[Index]):
    """Subclass it, and define `__iter__` and usually `__len__`."""


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __len__(self) -> int:
        return len(self.data_source)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))


class RandomSampler(Sampler[int]):
    """Random indices, drawn as they are needed, so `num_samples` may be as large as you like."""

    def __init__(
        self, data_source: Sized, replacement: bool = False, num_samples: int | None = None,
        generator: Rng = None,
    ) -> None:  # fmt: skip
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._count = num_samples
        if not len(data_source) or arguments.integer("RandomSampler", self.num_samples) < 1:
            raise ValueError(f"cannot draw {self.num_samples} samples of {len(data_source)} items")

    @property
    def num_samples(self) -> int:
        """How many indices one pass gives."""
        return len(self.data_source) if self._count is None else self._count

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        n, left, draw = len(self.data_source), self.num_samples, stream(self.generator)
        while left > 0:
            indices = draw.integers(n, size=32) if self.replacement else draw.permutation(n)
            yield from indices[:left].tolist()
            left -= len(indices)


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new random order on each pass."""

    def __init__(self, indices: Any, generator: Rng = None) -> None:
        self.indices, self.generator = indices, generator

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        return iter(stream(self.generator).permutation(self.indices).tolist())


class WeightedRandomSampler(Sampler[int]):
    """Draws index i with a probability in proportion to `weights[i]`."""

    def __init__(
        self, weights: Any, num_samples: int, replacement: bool = True, generator: Any = None
    ) -> None:
        self.weights = tensor(weights, dtype=float, device="numpy")  # the host does the drawing
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator
        if self.weights.ndim != 1 or arguments.integer("num_samples", num_samples) < 1:
            raise ValueError("WeightedRandomSampler needs a row of weights and num_samples >= 1")

    def __len__(self) -> int:
        return self.num_samples

    def __iter__(self) -> Iterator[int]:
        draws = self.weights.multinomial(len(self), self.replacement, generator=self.generator)
        return iter(draws.tolist())


class BatchSampler(Sampler[list[int]]):
    """Groups what `sampler` gives into lists of `batch_size`."""

    def __init__(self, sampler: Any, batch_size: int, drop_last: bool) -> None:
        if arguments.integer("batch_size", batch_size) < 1:
            raise ValueError(f"batch_size must be at least 1, got {batch_size}")
        self.sampler, self.batch_size, self.drop_last = sampler, batch_size, drop_last

    def __len__(self) -> int:
        whole, rest = divmod(len(self.sampler), self.batch_size)
        return whole + (rest > 0 and not self.drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        order = iter(self.sampler)
        while batch := list(islice(order, self.batch_size)):
            if len(batch) == self.batch_size or not self.drop_last:
                yield batch
