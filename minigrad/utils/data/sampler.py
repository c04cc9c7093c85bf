"""A sampler says in which order to visit a dataset. Any iterable of indices will do as one."""

from collections.abc import Iterator, Sized
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from ...core import arguments
from ...ops import variates
from ...ops.creation import tensor
from ...ops.generator import Generator, Rng, stream

Index = TypeVar("Index")

AT_A_TIME = 32  # indices drawn with replacement: PyTorch's number, as other draws may come between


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
        n = len(self.data_source)
        generator = self.generator
        if generator is None:  # the default generator gives only a seed for each pass
            generator = Generator().manual_seed(variates.new_seed(stream(None)))
        if self.replacement:
            for done in range(0, self.num_samples, AT_A_TIME):
                count = min(AT_A_TIME, self.num_samples - done)
                yield from variates.integers(stream(generator), count, 0, n).tolist()
            return
        # As in PyTorch, a last shuffle is drawn even if none of it is left to give.
        for left in range(self.num_samples, -1, -n):
            yield from variates.permutation(stream(generator), n)[:left].tolist()


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new random order on each pass."""

    def __init__(self, indices: Any, generator: Rng = None) -> None:
        self.indices, self.generator = indices, generator

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        order = variates.permutation(stream(self.generator), len(self))
        yield from np.asarray(self.indices)[order].tolist()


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
        yield from draws.tolist()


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
