"""Probability distributions: draw from them, and differentiate the probability of a draw."""

import math
from typing import Any

from .core import Tensor, integers
from .nn import functional as F
from .ops.checks import check_between
from .ops.creation import as_tensor
from .ops.limits import finfo
from .ops.sampling import randn

__all__ = ["Categorical", "Multinomial", "Normal", "kl_divergence"]


class Categorical:
    """One of several classes, which lie along the last dimension of `probs` or of `logits`."""

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: Any = None) -> None:
        if (probs is None) == (logits is None):
            raise ValueError("Categorical: give either probs or logits")
        if probs is None:
            self.logits, self.probs = logits.log_softmax(-1), logits.softmax(-1)
        else:
            self.probs = probs / probs.sum(-1, keepdim=True)
            if validate_args is not False:
                check_between("Categorical: probs", self.probs, 0, math.inf, ValueError)
            eps = finfo(self.probs.dtype).eps
            self.logits = self.probs.clamp(eps, 1 - eps).log()

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Class numbers, in `sample_shape` followed by the shape of the batch."""
        shape, (*batch, classes) = integers("sample", sample_shape), self.probs.shape
        draws = self.probs.detach().reshape(-1, classes).multinomial(math.prod(shape), True)
        return draws.T.reshape([*shape, *batch])

    def log_prob(self, value: Tensor) -> Tensor:
        """The log of the probability of each class number in `value`."""
        chosen = F.one_hot(value.long(), self.logits.shape[-1]).bool()
        return self.logits.where(chosen, 0).sum(-1)

    def entropy(self) -> Tensor:
        """-sum(p log p)."""
        return -(self.probs * self.logits.clamp(min=finfo(self.logits.dtype).min)).sum(-1)


class Multinomial:
    """How often each class comes up in `total_count` draws."""

    def __init__(self, total_count: int = 1, probs: Any = None, logits: Any = None) -> None:
        self.total_count, self._one = total_count, Categorical(probs, logits)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Counts, with the classes along the last dimension."""
        draws = self._one.sample((self.total_count, *sample_shape))
        return F.one_hot(draws, self._one.probs.shape[-1]).sum(0).to(self._one.probs)


class Normal:
    """The bell curve with mean `loc` and standard deviation `scale`."""

    def __init__(self, loc: Any, scale: Any, validate_args: Any = None) -> None:
        both = as_tensor(loc + scale * 1.0)  # has the shape and dtype that they broadcast to
        self.loc, self.scale = (as_tensor(x).to(both).expand(both.shape) for x in (loc, scale))
        if validate_args is not False:
            check_between("Normal: scale", self.scale, 0, math.inf, ValueError)
        self.mean, self.stddev, self.variance = self.loc, self.scale, self.scale**2

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        """Draws through which gradients flow to `loc` and `scale`."""
        noise = randn(*sample_shape, *self.loc.shape, dtype=self.loc.dtype, device=self.loc.device)
        return self.loc + self.scale * noise

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Draws with no history."""
        return self.rsample(sample_shape).detach()

    def log_prob(self, value: Tensor) -> Tensor:
        """The log of the density at `value`."""
        return -((value - self.loc) ** 2) / (2 * self.variance) - self.entropy() + 0.5

    def entropy(self) -> Tensor:
        """log(scale sqrt(2 pi e))."""
        return self.scale.log() + math.log(2 * math.pi * math.e) / 2


def kl_divergence(p: Normal, q: Normal) -> Tensor:
    """How much two normal distributions differ: the mean under `p` of log(p / q)."""
    if not (isinstance(p, Normal) and isinstance(q, Normal)):
        raise NotImplementedError("kl_divergence: both distributions must be Normal")
    return p.variance / (2 * q.variance) - q.log_prob(p.loc) - p.entropy()
