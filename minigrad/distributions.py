"""Probability distributions: draw from them, and differentiate the probability of a draw."""

import math
from collections.abc import Callable
from typing import Any

from .core import Tensor, integers, layout
from .core.layout import Size
from .nn import functional as F
from .ops.checks import check_between
from .ops.creation import as_tensor, get_default_dtype
from .ops.limits import finfo
from .ops.sampling import rand, randn

__all__ = ["Bernoulli", "Categorical", "Distribution", "Independent", "Multinomial", "Normal"]
__all__ += ["Uniform", "kl_divergence", "register_kl"]


class Distribution:
    """A batch of distributions. A draw from each has the `event_shape`."""

    has_rsample = False
    event_shape = Size()
    mean: Any
    variance: Any
    _parameters: tuple[str, ...] = ()  # those that repr shows

    def __init__(
        self, batch_shape: Any = (), event_shape: Any = (), validate_args: Any = None
    ) -> None:
        self.batch_shape = Size(batch_shape)
        self.event_shape = Size(event_shape)

    def _extended_shape(self, sample_shape: Any = ()) -> Size:
        return Size((*integers("sample", sample_shape), *self.batch_shape, *self.event_shape))

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        """Draws through which gradients flow to the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no rsample in minigrad")

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Draws with no history, in `sample_shape` followed by the shapes of batch and event."""
        return self.rsample(sample_shape).detach()

    def __repr__(self) -> str:
        texts = [f"{name}: {_brief(getattr(self, name))}" for name in self._parameters]
        return f"{type(self).__name__}({', '.join(texts)})"


def _brief(x: Tensor) -> Any:
    return x.item() if x.numel() == 1 else x.shape


def broadcast_all(*values: Any) -> list[Tensor]:
    """Numbers and tensors as tensors of one shape. Numbers take the type of the tensors."""
    like = next((x for x in values if isinstance(x, Tensor)), as_tensor(0.0))
    dtype = like.dtype if like.is_floating_point() else get_default_dtype()
    xs = [as_tensor(x, dtype, like.device) for x in values]
    shape = layout.broadcast("distribution", *[x.shape for x in xs])
    return [x.expand(shape) for x in xs]


def check_positive(what: str, x: Tensor, validate_args: Any) -> None:
    if validate_args is not False:
        check_between(what, x, 0, math.inf, ValueError)


def noise(draw: Callable[..., Tensor], shape: Size, like: Tensor) -> Tensor:
    return draw(shape, dtype=like.dtype, device=like.device)


def _short_of_certain(probs: Tensor) -> Tensor:
    """Probabilities whose logarithms are finite."""
    eps = finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


class Categorical(Distribution):
    """One of several classes, which lie along the last dimension of `probs` or of `logits`."""

    _parameters = ("probs",)

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: Any = None) -> None:
        if (probs is None) == (logits is None):
            raise ValueError("Categorical: give either probs or logits")
        if probs is None:
            self.logits = logits.log_softmax(-1)
            self.probs = logits.softmax(-1)
        else:
            self.probs = probs / probs.sum(-1, keepdim=True)
            check_positive("Categorical: probs", self.probs, validate_args)
            self.logits = _short_of_certain(self.probs).log()

    @property
    def batch_shape(self) -> Size:  # type: ignore[override]
        """The shape of the parameters, without the classes."""
        return self.probs.shape[:-1]

    @property
    def mode(self) -> Tensor:
        """The likeliest class."""
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Class numbers, in `sample_shape` followed by the shape of the batch."""
        shape = integers("sample", sample_shape)
        *batch, classes = self.probs.shape
        draws = self.probs.detach().reshape(-1, classes).multinomial(math.prod(shape), True)
        return draws.T.reshape([*shape, *batch])

    def log_prob(self, value: Tensor) -> Tensor:
        """The log of the probability of each class number in `value`."""
        chosen = F.one_hot(value.long(), self.logits.shape[-1]).bool()
        return self.logits.where(chosen, 0).sum(-1)

    def entropy(self) -> Tensor:
        """-sum(p log p)."""
        return -(self.probs * self.logits.clamp(min=finfo(self.logits.dtype).min)).sum(-1)


class Multinomial(Distribution):
    """How often each class comes up in `total_count` draws."""

    def __init__(
        self, total_count: int = 1, probs: Any = None, logits: Any = None, validate_args: Any = None
    ) -> None:
        self.total_count = total_count
        self._one = Categorical(probs, logits, validate_args)
        self.probs = self._one.probs
        super().__init__(self._one.batch_shape, self.probs.shape[-1:])

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Counts, with the classes along the last dimension."""
        draws = self._one.sample((self.total_count, *sample_shape))
        return F.one_hot(draws, self._one.probs.shape[-1]).sum(0).to(self._one.probs)


class Bernoulli(Distribution):
    """1 with the probability `probs`, or sigmoid(logits), and else 0."""

    _parameters = ("probs",)

    def __init__(self, probs: Any = None, logits: Any = None, validate_args: Any = None) -> None:
        if (probs is None) == (logits is None):
            raise ValueError("Bernoulli: give either probs or logits")
        if probs is None:
            (self.logits,) = broadcast_all(logits)
            self.probs = self.logits.sigmoid()
        else:
            (self.probs,) = broadcast_all(probs)
            if validate_args is not False:
                check_between("Bernoulli: probs", self.probs, 0, 1, ValueError)
            uncertain = _short_of_certain(self.probs)
            self.logits = uncertain.log() - (-uncertain).log1p()
        self.mean = self.probs
        self.variance = self.probs * (1 - self.probs)
        self._validates = validate_args is not False
        super().__init__(self.probs.shape)

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """Zeros and ones, as floats."""
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        """The log of the probability of each 0 or 1 in `value`."""
        logits, value = broadcast_all(self.logits, value)
        if self._validates:
            others = value.masked_fill(value == 1, 0)
            check_between("Bernoulli: a value other than 1", others, 0, 0, ValueError)
        return -F.binary_cross_entropy_with_logits(logits, value, reduction="none")

    def entropy(self) -> Tensor:
        """-p log p - (1 - p) log(1 - p)."""
        return F.binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")


class Uniform(Distribution):
    """Equally likely anywhere from `low` up to `high`."""

    has_rsample = True
    _parameters = ("low", "high")

    def __init__(self, low: Any, high: Any, validate_args: Any = None) -> None:
        self.low, self.high = broadcast_all(low, high)
        self._width = self.high - self.low
        check_positive("Uniform: high - low", self._width, validate_args)
        self.mean = (self.low + self.high) / 2
        self.variance = self._width**2 / 12
        self.stddev = self._width / math.sqrt(12)
        super().__init__(self.low.shape)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        """Draws through which gradients flow to `low` and `high`."""
        return self.low + self._width * noise(rand, self._extended_shape(sample_shape), self.low)

    def log_prob(self, value: Tensor) -> Tensor:
        """The log of the density at `value`, which outside is -inf."""
        is_inside = (self.low <= value) & (value < self.high)
        return is_inside.to(self.low.dtype).log() - self._width.log()

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below `value`."""
        return ((value - self.low) / self._width).clamp(0, 1)

    def entropy(self) -> Tensor:
        """log(high - low)."""
        return self._width.log()


class Normal(Distribution):
    """The bell curve with mean `loc` and standard deviation `scale`."""

    has_rsample = True
    _parameters = ("loc", "scale")

    def __init__(self, loc: Any, scale: Any, validate_args: Any = None) -> None:
        both = as_tensor(loc + scale * 1.0)  # has the shape and dtype that they broadcast to
        self.loc, self.scale = (as_tensor(x).to(both).expand(both.shape) for x in (loc, scale))
        check_positive("Normal: scale", self.scale, validate_args)
        self.mean = self.mode = self.loc
        self.stddev = self.scale

    @property
    def batch_shape(self) -> Size:  # type: ignore[override]
        """The shape of the parameters."""
        return self.loc.shape

    @property
    def variance(self) -> Tensor:
        """scale^2."""
        return self.scale**2

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        """Draws through which gradients flow to `loc` and `scale`."""
        return self.loc + self.scale * noise(randn, self._extended_shape(sample_shape), self.loc)

    def log_prob(self, value: Tensor) -> Tensor:
        """The log of the density at `value`."""
        return -((value - self.loc) ** 2) / (2 * self.variance) - self.entropy() + 0.5

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below `value`."""
        return (1 + ((value - self.loc) / (self.scale * math.sqrt(2))).erf()) / 2

    def entropy(self) -> Tensor:
        """log(scale sqrt(2 pi e))."""
        return self.scale.log() + math.log(2 * math.pi * math.e) / 2


class Independent(Distribution):
    """Takes the last dimensions of another distribution's batch as one event."""

    def __init__(
        self, base_distribution: Any, reinterpreted_batch_ndims: int, validate_args: Any = None
    ) -> None:
        self.base_dist = base = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        kept = len(base.batch_shape) - reinterpreted_batch_ndims
        if kept < 0:
            raise ValueError(f"Independent: the batch has only the shape {base.batch_shape}")
        super().__init__(base.batch_shape[:kept], base.batch_shape[kept:] + base.event_shape)
        self.has_rsample = base.has_rsample

    mean = property(lambda self: self.base_dist.mean, doc="That of the other distribution.")
    variance = property(lambda self: self.base_dist.variance, doc="Likewise.")
    stddev = property(lambda self: self.variance.sqrt(), doc="The root of the variance.")

    def _total(self, x: Tensor) -> Tensor:
        count = self.reinterpreted_batch_ndims
        return x.flatten(-count).sum(-1) if count else x

    def sample(self, sample_shape: Any = ()) -> Tensor:
        """The other distribution's draws."""
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Any = ()) -> Tensor:
        """Likewise, with gradients."""
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        """The sum over each event."""
        return self._total(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        """The sum over each event."""
        return self._total(self.base_dist.entropy())


_DIVERGENCES: dict[tuple[type, type], Callable[..., Tensor]] = {}


def register_kl(type_p: type, type_q: type) -> Callable[..., Any]:
    """Decorate the function that `kl_divergence` is to call for distributions of these classes."""

    def register(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
        _DIVERGENCES[type_p, type_q] = function
        return function

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """How much two distributions differ: the mean under `p` of log(p / q)."""
    for type_p in type(p).__mro__:
        for type_q in type(q).__mro__:
            if (type_p, type_q) in _DIVERGENCES:
                return _DIVERGENCES[type_p, type_q](p, q)
    names = f"{type(p).__name__} and {type(q).__name__}"
    raise NotImplementedError(f"kl_divergence: there is no formula for {names}")


@register_kl(Normal, Normal)
def _between_normals(p: Normal, q: Normal) -> Tensor:
    return p.variance / (2 * q.variance) - q.log_prob(p.loc) - p.entropy()


def _terms(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """p log(p / q): 0 where p is, and else infinite where q is 0."""
    return (p * log_ratio.masked_fill(p == 0, 0)).masked_fill((q == 0) & (p != 0), math.inf)


@register_kl(Categorical, Categorical)
def _between_categoricals(p: Categorical, q: Categorical) -> Tensor:
    return _terms(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Bernoulli, Bernoulli)
def _between_bernoullis(p: Bernoulli, q: Bernoulli) -> Tensor:
    ones = _terms(p.probs, q.probs, F.logsigmoid(p.logits) - F.logsigmoid(q.logits))
    zeros = _terms(1 - p.probs, 1 - q.probs, F.logsigmoid(-p.logits) - F.logsigmoid(-q.logits))
    return ones + zeros


@register_kl(Independent, Independent)
def _between_independents(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence: the events differ in their number of dimensions")
    return p._total(kl_divergence(p.base_dist, q.base_dist))
