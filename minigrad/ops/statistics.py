"""Products, spreads, norms and rankings, composed from simpler operations."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..core import Operation, Shape, Tensor, dim_of, dims_of
from ..core.aliasing import part
from . import elementary as ew
from .arguments import floats, named
from .fused import Fused
from .joining import cat
from .widening import rounded_once


class Histogram(NamedTuple):
    hist: Tensor
    bin_edges: Tensor


@rounded_once
def prod(x: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Multiplies halves together. That needs no division, so the gradient is right at zeros."""
    if dtype is not None:
        return prod(x.to(dtype), dim, keepdim).to(dtype)
    dims = dims_of("prod", dim, x.ndim)
    if not x.dtype.is_floating_point:
        x = x.long()
    for d in dims:
        if x.shape[d] == 0:
            x = x.sum(d, keepdim=True) + 1
        while x.shape[d] > 1:
            half, odd = divmod(x.shape[d], 2)
            front, back, rest = x.split([half, half, odd], d)
            x = cat([front * back, rest], d)
    return x.sum(dims, keepdim)  # drops the dimensions, now of size 1


def _deviations(x: Tensor, dims: Shape) -> Tensor:
    """x less its mean. Counting from the first element keeps the digits of data far from zero."""
    key = [slice(1 if d in dims else None) for d in range(x.ndim)]
    x = x - part(x.detach(), pick=lambda array: array.index(key))
    return x - x.mean(dims, keepdim=True)


class Variance(Fused):
    inputs = ("x",)

    def composite(
        self, x: Tensor, *, dims: Shape, keepdim: bool, freedom: float, is_root: bool
    ) -> Tensor:
        variance = (_deviations(x, dims) ** 2).sum(dims, keepdim) / freedom
        return ew.root(variance) if is_root else variance


_variance = Variance("variance")


def _spread(name: str, doc: str) -> Any:
    def spread(
        x: Tensor, dim: Any = None, unbiased: bool = True, keepdim: bool = False, *,
        correction: float | None = None,
    ) -> Tensor:  # fmt: skip
        if isinstance(dim, bool):  # x.var(False)
            unbiased = dim
            dim = None
        if correction is None:
            correction = unbiased
        floats(name, x)
        dims = dims_of(name, dim, x.ndim)
        terms = math.prod([x.shape[d] for d in dims])
        freedom = max(terms - float(correction), 0)  # the degrees of freedom
        return _variance(x, dims=dims, keepdim=keepdim, freedom=freedom, is_root=name == "std")

    return named(name, doc, spread)


var = _spread(
    "var", "The sum of squared deviations over n - correction: by default 1 if `unbiased`."
)
std = _spread("std", "The square root of `var`.")


@rounded_once
def norm(
    x: Tensor, p: Any = 2, dim: Any = None, keepdim: bool = False, dtype: Any = None
) -> Tensor:
    """The vector p-norm. That for p = 0 counts the elements that are not zero."""
    if dtype is not None:
        return norm(x.to(dtype), p, dim, keepdim)
    floats("norm", x)
    if p in ("fro", None):
        p = 2
    if not isinstance(p, (int, float)) or math.isnan(p):
        raise ValueError(f"norm: p must be a number, inf or 'fro', got {p!r}")
    if p == 1:
        return x.abs().sum(dim, keepdim)
    if p == 2:
        return ew.root((x**2).sum(dim, keepdim))
    if p == math.inf:
        return x.abs().amax(dim, keepdim)
    if p == -math.inf:
        return x.abs().amin(dim, keepdim)
    if p == 0:
        return ew.where(x == 0, x * 0, 1).sum(dim, keepdim)
    if p < 0:
        return (x.abs() ** p).sum(dim, keepdim) ** (1 / p)
    total = _flat_at_zero(x.abs(), p).sum(dim, keepdim)
    return _flat_at_zero(total, 1 / p)


def _flat_at_zero(x: Tensor, exponent: float) -> Tensor:
    """x ** exponent, with slope 0 at zero, where a root's true slope would spread NaN."""
    if exponent == 0.5:
        return ew.root(x)
    is_zero = x == 0
    powers = ew.where(is_zero, 1, x) ** exponent
    return ew.where(is_zero, 0, powers)


@rounded_once
def logsumexp(x: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow."""
    if not x.dtype.is_floating_point:
        x = x * 1.0
    dims = dims_of("logsumexp", dim, x.ndim)
    reduce = Tensor.amax if x.numel() else Tensor.sum  # an empty tensor has no maximum
    top = reduce(x.detach(), dims, True)
    top = ew.where(top.isfinite(), top, 0)
    total = (x - top).exp().sum(dims, keepdim).log()
    return total + top.reshape(total.shape)


@rounded_once
def _scan(x: Tensor, dim: int, combine: Any) -> Tensor:
    """A prefix scan. Each round joins elements twice as far apart, so there are log n rounds."""
    if not x.is_floating_point():
        x = x.long()
    x = x.clone()
    n = x.shape[dim_of("cumsum", dim, x.ndim)] if x.ndim else 1
    apart = 1
    while apart < n:
        done, rest = x.split([apart, n - apart], dim)
        earlier = x.narrow(dim, 0, n - apart)
        x = cat([done, combine(earlier, rest)], dim)
        apart *= 2
    return x


class Cumsum(Fused):
    """An element is in every later sum, so its gradient is a running sum from the far end."""

    inputs = ("x",)

    def composite(self, x: Tensor, *, dim: int) -> Tensor:
        return _scan(x, dim, operator.add)

    def saves(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return ()

    def differentiable_gradients(self, node: Operation, g: Tensor, _: Any, how: Any) -> list[Any]:
        dim = how["dim"]
        return [self(g.flip(dim), dim=dim).flip(dim)]


_cumsum = Cumsum("cumsum")


def cumsum(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running sum along `dim`."""
    return _cumsum(x.to(dtype), dim=dim_of("cumsum", dim, x.ndim)).to(dtype)


def cumprod(x: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running product along `dim`."""
    return _scan(x.to(dtype), dim, operator.mul).to(dtype)


def count_nonzero(x: Tensor, dim: Any = None) -> Tensor:
    """How many elements are not zero."""
    return (x != 0).sum(dim)


def histogram(x: Tensor, bins: Any = 100, *, range: Any = None, density: bool = False) -> Histogram:
    """(hist, bin_edges) of all the elements. Counts on the host."""
    floats("histogram", x)
    values = x.to(x.dtype.wide)._array.numpy()
    counts, edges = np.histogram(values, np.asarray(bins), range, density)
    return Histogram(x.new_tensor(counts), x.new_tensor(edges))
