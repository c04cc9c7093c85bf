"""More of `torch.distributions`. A seed gives PyTorch's draws from these too."""

import math
from typing import Any

import numpy as np

from ..core import Tensor
from ..distributions import (
    Categorical,
    Distribution,
    Normal,
    broadcast_all,
    check_positive,
    kl_divergence,
    noise,
    register_kl,
)
from ..nn import functional as F
from ..ops import variates
from ..ops.bitstream import BitStream
from ..ops.checks import check_between
from ..ops.generator import stream
from ..ops.joining import stack
from ..ops.limits import finfo
from ..ops.sampling import randn
from ..repeating import not_captured
from . import linalg
from .composites.arithmetic import lgamma, xlogy

__all__ = ["Beta", "Dirichlet", "Exponential", "Gamma", "Laplace", "LogNormal"]
__all__ += ["MixtureSameFamily", "MultivariateNormal", "OneHotCategorical", "Poisson"]


class OneHotCategorical(Distribution):
    """`Categorical`, with each class as a vector of zeros and one 1."""

    _parameters = ("probs",)

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: Any = None) -> None:
        self._classes = Categorical(probs, logits, validate_args)
        self.probs = self.mean = self._classes.probs
        self.logits = self._classes.logits
        super().__init__(self.probs.shape[:-1], self.probs.shape[-1:])

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return F.one_hot(self._classes.sample(sample_shape), *self.event_shape).to(self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._classes.log_prob(value.argmax(-1))

    def entropy(self) -> Tensor:
        return self._classes.entropy()


class Exponential(Distribution):
    """The wait for an event that comes `rate` times in a unit of time."""

    has_rsample = True
    _parameters = ("rate",)

    def __init__(self, rate: Any, validate_args: Any = None) -> None:
        (self.rate,) = broadcast_all(rate)
        check_positive("Exponential: rate", self.rate, validate_args)
        self.mean = self.stddev = 1 / self.rate
        self.variance = self.mean**2
        super().__init__(self.rate.shape)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.rate.new_zeros(self._extended_shape(sample_shape)).exponential_() / self.rate

    def log_prob(self, value: Tensor) -> Tensor:
        check_positive("Exponential: a value", value, True)
        return self.rate.log() - self.rate * value

    def entropy(self) -> Tensor:
        return 1 - self.rate.log()


class Laplace(Distribution):
    """An exponential fall to both sides of `loc`."""

    has_rsample = True
    _parameters = ("loc", "scale")

    def __init__(self, loc: Any, scale: Any, validate_args: Any = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        check_positive("Laplace: scale", self.scale, validate_args)
        self.mean = self.loc
        self.stddev = math.sqrt(2) * self.scale
        self.variance = 2 * self.scale**2
        super().__init__(self.loc.shape)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        u = self.loc.new_zeros(self._extended_shape(sample_shape))
        u.uniform_(finfo(u.dtype).eps - 1, 1)
        return self.loc - self.scale * u.sign() * (-u.abs()).log1p()

    def log_prob(self, value: Tensor) -> Tensor:
        return -(2 * self.scale).log() - (value - self.loc).abs() / self.scale

    def entropy(self) -> Tensor:
        return 1 + (2 * self.scale).log()


class LogNormal(Distribution):
    """exp of a `Normal`."""

    has_rsample = True
    _parameters = ("loc", "scale")

    def __init__(self, loc: Any, scale: Any, validate_args: Any = None) -> None:
        self.base_dist = Normal(loc, scale, validate_args)
        self.loc = self.base_dist.loc
        self.scale = self.base_dist.scale
        self.mean = (self.loc + self.scale**2 / 2).exp()
        self.variance = (self.scale**2).expm1() * self.mean**2
        super().__init__(self.loc.shape)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape).exp()

    def log_prob(self, value: Tensor) -> Tensor:
        check_positive("LogNormal: a value", value, True)
        return self.base_dist.log_prob(value.log()) - value.log()

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc


class MultivariateNormal(Distribution):
    """loc + scale_tril @ noise, so that the covariance is scale_tril @ scale_tril.T."""

    has_rsample = True
    _parameters = ("loc", "covariance_matrix")

    def __init__(
        self, loc: Tensor, covariance_matrix: Any = None, precision_matrix: Any = None,
        scale_tril: Any = None, validate_args: Any = None,
    ) -> None:  # fmt: skip
        if sum(x is not None for x in (covariance_matrix, precision_matrix, scale_tril)) != 1:
            raise ValueError("give one of covariance_matrix, precision_matrix and scale_tril")
        if precision_matrix is not None:
            covariance_matrix = linalg.inv(precision_matrix)
        if scale_tril is None:
            scale_tril = linalg.cholesky(covariance_matrix)
        self.scale_tril = scale_tril
        self.covariance_matrix = scale_tril @ scale_tril.mT
        self.mean, self.variance = broadcast_all(loc, (scale_tril**2).sum(-1))
        self.loc = self.mean
        self.stddev = self.variance.sqrt()
        super().__init__(self.loc.shape[:-1], self.loc.shape[-1:])

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        draws = noise(randn, self._extended_shape(sample_shape), self.loc)
        return self.loc + (self.scale_tril @ draws.unsqueeze(-1)).squeeze(-1)

    def _whitened(self, columns: Tensor) -> Tensor:
        """The sum of the squares, in units in which this distribution is the standard one."""
        return ((linalg.inv(self.scale_tril).tril() @ columns) ** 2).sum((-2, -1))

    def log_prob(self, value: Tensor) -> Tensor:
        squared_distance = self._whitened((value - self.loc).unsqueeze(-1))
        return (self.event_shape[0] - squared_distance) / 2 - self.entropy()

    def entropy(self) -> Tensor:
        log_volume = self.scale_tril.diagonal(0, -2, -1).log().sum(-1)
        per_dimension = math.log(math.tau * math.e) / 2
        return (log_volume + self.event_shape[0] * per_dimension).expand(self.batch_shape)


@register_kl(MultivariateNormal, MultivariateNormal)
def _between_multivariate_normals(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    return q._whitened(p.scale_tril) / 2 - q.log_prob(p.loc) - p.entropy()


@register_kl(OneHotCategorical, OneHotCategorical)
def _between_one_hots(p: OneHotCategorical, q: OneHotCategorical) -> Tensor:
    return kl_divergence(p._classes, q._classes)


class MixtureSameFamily(Distribution):
    """A `Categorical` chooses among the distributions along the last dimension of a batch."""

    def __init__(
        self, mixture_distribution: Categorical, component_distribution: Any,
        validate_args: Any = None,
    ) -> None:  # fmt: skip
        self.mixture_distribution = mixture_distribution
        self.component_distribution = parts = component_distribution
        if parts.batch_shape[-1:] != mixture_distribution.probs.shape[-1:]:
            raise ValueError("MixtureSameFamily: expected one component for each class")
        super().__init__(parts.batch_shape[:-1], parts.event_shape)
        self._dim = -1 - len(self.event_shape)  # that of the components, in their draws

    def _weighted(self, weights: Tensor, values: Tensor) -> Tensor:
        return (weights.view(weights.shape + (1,) * len(self.event_shape)) * values).sum(self._dim)

    @property
    def mean(self) -> Tensor:
        return self._weighted(self.mixture_distribution.probs, self.component_distribution.mean)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        classes = self.mixture_distribution.probs.shape[-1]
        chosen = F.one_hot(self.mixture_distribution.sample(sample_shape), classes)
        return self._weighted(chosen, self.component_distribution.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(value.unsqueeze(self._dim))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)


# The gamma distribution, and two that are made of it. They have `sample`, but no `rsample`.


def _gamma(bits: BitStream, shape: float) -> float:
    """Marsaglia and Tsang's method: propose the cube of a normal draw, and perhaps reject it."""
    if shape < 1:
        return (1 - bits.few_doubles(1)[0]) ** (1 / shape) * _gamma(bits, shape + 1)
    d = shape - 1 / 3
    while True:
        x = variates.normal_in_pairs(bits, 1, 0, 1).item()
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and math.log(1 - bits.few_doubles(1)[0]) < x * x / 2 + d * (1 - v + math.log(v)):
            return d * v


def _gammas(shapes: Tensor) -> np.ndarray:
    not_captured("draws from a gamma distribution")
    bits = stream(None)
    given = shapes.detach()._download()
    if not (given > 0).all() or not np.isfinite(given).all():
        raise ValueError("a concentration must be positive and finite")
    draws = [_gamma(bits, shape) for shape in given.ravel().tolist()]
    return np.reshape(draws, given.shape).clip(np.finfo(float).tiny)


class Gamma(Distribution):
    """The wait for `concentration` events that come at this `rate`."""

    _parameters = ("concentration", "rate")

    def __init__(self, concentration: Any, rate: Any, validate_args: Any = None) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        check_positive("Gamma: a parameter", self.concentration.minimum(self.rate), validate_args)
        self.mean = self.concentration / self.rate
        self.variance = self.mean / self.rate
        super().__init__(self.rate.shape)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        draws = _gammas(self.concentration.expand(self._extended_shape(sample_shape)))
        waits = self.rate.new_tensor(draws) / self.rate.detach()
        return waits.clamp(min=finfo(waits.dtype).tiny)

    def log_prob(self, value: Any) -> Tensor:
        k = self.concentration
        return xlogy(k, self.rate) + xlogy(k - 1, value) - self.rate * value - lgamma(k)


class Dirichlet(Distribution):
    """Probabilities of several classes: gamma draws, divided by their sum."""

    _parameters = ("concentration",)

    def __init__(self, concentration: Tensor, validate_args: Any = None) -> None:
        check_positive("Dirichlet: concentration", concentration, validate_args)
        self.concentration = concentration
        total = concentration.sum(-1, keepdim=True)
        self.mean = concentration / total
        self.variance = self.mean * (1 - self.mean) / (total + 1)
        super().__init__(concentration.shape[:-1], concentration.shape[-1:])

    def sample(self, sample_shape: Any = ()) -> Tensor:
        draws = _gammas(self.concentration.expand(self._extended_shape(sample_shape)))
        shares = self.concentration.new_tensor(draws / draws.sum(-1, keepdims=True))
        limits = finfo(shares.dtype)
        return shares.clamp(limits.tiny, 1 - limits.eps / 2)

    def log_prob(self, value: Tensor) -> Tensor:
        k = self.concentration
        return (xlogy(k - 1, value) - lgamma(k)).sum(-1) + lgamma(k.sum(-1))


class Beta(Distribution):
    """A probability: `Dirichlet` for two classes."""

    _parameters = ("concentration1", "concentration0")

    def __init__(self, concentration1: Any, concentration0: Any, validate_args: Any = None) -> None:
        both = broadcast_all(concentration1, concentration0)
        self.concentration1, self.concentration0 = both
        self._pair = Dirichlet(stack(both, -1), validate_args)
        self.mean = self._pair.mean[..., 0]
        self.variance = self._pair.variance[..., 0]
        super().__init__(self.mean.shape)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return self._pair.sample(sample_shape)[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        return self._pair.log_prob(stack([value, 1 - value], -1))


# Counts of events.

LONG_COUNT = 10  # from this rate on, a count is drawn by rejection, and not event by event


def _count(bits: BitStream, rate: float) -> int:
    """Multiply uniform draws until they fall below exp(-rate): each stands for one wait."""
    if rate >= LONG_COUNT:
        return _long_count(bits, rate)
    count = 0
    product = bits.few_doubles(1)[0] if rate else 0
    while product > math.exp(-rate):
        product *= bits.few_doubles(1)[0]
        count += 1
    return count


def _long_count(bits: BitStream, rate: float) -> int:
    """Hörmann's transformed rejection (1993), with the constants that he fitted."""
    b = 0.931 + 2.53 * math.sqrt(rate)
    a = 0.02483 * b - 0.059
    while True:
        u, v = bits.few_doubles(2)
        to_edge = 0.5 - abs(u - 0.5)
        k = math.floor((2 * a / to_edge + b) * (u - 0.5) + rate + 0.43)
        height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / to_edge**2 + b)
        if k >= 0 and math.log(height) <= k * math.log(rate) - rate - math.lgamma(k + 1):
            return k


def poisson(input: Tensor, generator: Any = None) -> Tensor:
    """For each rate, the number of events in a unit of time."""
    not_captured("draws from a Poisson distribution")
    check_between("poisson: a rate", input, 0, finfo(input.dtype).max)
    bits = stream(generator)
    counts = [_count(bits, rate) for rate in input.flatten().tolist()]
    return input.new_tensor(counts).view(input.shape)


class Poisson(Distribution):
    """The number of events that come at this `rate`, in a unit of time."""

    _parameters = ("rate",)

    def __init__(self, rate: Any, validate_args: Any = None) -> None:
        (self.rate,) = broadcast_all(rate)
        check_positive("Poisson: rate", self.rate, validate_args)
        self.mean = self.variance = self.rate
        super().__init__(self.rate.shape)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        return poisson(self.rate.expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        check_positive("Poisson: a value", value, True)
        return xlogy(value, self.rate) - self.rate - lgamma(value + 1)
