"""Statistics: ranks, differences, spreads and counts."""

import math
from typing import Any, NamedTuple

from ...core import Tensor, dim_of, dims_of, dtypes
from ...nn.functional.layers import no_longer_than
from ...ops.checks import check_between
from ...ops.creation import as_tensor, positions
from ...ops.joining import cat
from ...ops.pointwise import where
from ...ops.reductions import Selection
from .arranging import atleast_1d, atleast_2d


class Extremes(NamedTuple):
    min: Tensor
    max: Tensor


def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Extremes:
    return Extremes(input.amin(dim, keepdim), input.amax(dim, keepdim))


def _spread_and_mean(spread: Any, x: Tensor, dim: Any, *args: Any, **named: Any) -> Any:
    spreads = spread(x, dim, *args, **named)
    return spreads, x.mean(None if isinstance(dim, bool) else dim).view(spreads.shape)


def var_mean(input: Tensor, dim: Any = None, *args: Any, **named: Any) -> tuple[Tensor, Tensor]:
    return _spread_and_mean(Tensor.var, input, dim, *args, **named)


def std_mean(input: Tensor, dim: Any = None, *args: Any, **named: Any) -> tuple[Tensor, Tensor]:
    return _spread_and_mean(Tensor.std, input, dim, *args, **named)


def nansum(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    return input.masked_fill(input.isnan(), 0).sum(dim, keepdim, dtype=dtype)


def nanmean(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    return nansum(input, dim, keepdim, dtype=dtype) / (~input.isnan()).sum(dim, keepdim)


def cov(input: Tensor, *, correction: int = 1) -> Tensor:
    """The covariances of variables, which are the rows."""
    if input.ndim > 2:
        raise RuntimeError(f"cov: expected at most 2 dimensions, got shape {input.shape}")
    rows = atleast_2d(input) * 1.0
    deviations = rows - rows.mean(1, keepdim=True)
    return (deviations @ deviations.T / max(rows.shape[1] - correction, 0)).squeeze()


def corrcoef(input: Tensor) -> Tensor:
    covariances = cov(input)
    if not covariances.ndim:
        return covariances / covariances
    spreads = covariances.diagonal().sqrt()
    return (covariances / spreads[:, None] / spreads).clamp(-1, 1)


def renorm(input: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    if input.ndim < 2 or p <= 0 or maxnorm < 0:
        raise RuntimeError("renorm: expected 2 or more dimensions, p > 0 and maxnorm >= 0")
    dim = dim_of("renorm", dim, input.ndim)
    return no_longer_than(input, maxnorm, p, [d for d in range(input.ndim) if d != dim])


# Neighbours along a dimension.


def _neighbours(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All but the last, and all but the first."""
    n = x.size(dim)
    pairs = max(n - 1, 0)
    return x.narrow(dim, 0, pairs), x.narrow(dim, n - pairs, pairs)


def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Any = None, append: Any = None
) -> Tensor:
    if n < 0:
        raise RuntimeError(f"diff: n must be at least 0, got {n}")
    x = cat([each for each in (prepend, input, append) if each is not None], dim) if n else input
    for _ in range(n):
        before, after = _neighbours(x, dim)
        x = after != before if x.dtype is dtypes.boolean else after - before
    return x


def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float = 1, dim: int = -1) -> Tensor:
    """The area under the straight lines through the points."""
    before, after = _neighbours(y, dim)
    widths: Any = dx
    if x is not None and x.ndim == 1:
        widths = diff(x).view(-1, *[1] * (y.ndim - 1 - dim % y.ndim))
    elif x is not None:
        widths = diff(x.view((1,) * (y.ndim - x.ndim) + x.shape), dim=dim)
    return ((before + after) * widths).sum(dim) / 2


def _running(x: Tensor, dim: int, loses: Any) -> Selection:
    """A prefix scan of who is best so far. Of equals the later wins, and NaN beats all."""
    if not x.ndim:
        return Selection(x.clone(), x.new_zeros((), dtype=dtypes.int64))
    here = positions(x, dim).expand(x.shape)
    best = here.clone()
    apart = 1
    while apart < x.size(dim):
        rival = best.gather(dim, (here - apart).clamp(min=0))
        mine, theirs = (x.detach().gather(dim, index) for index in (best, rival))
        best = where(loses(mine, theirs) | (theirs.isnan() & ~mine.isnan()), rival, best)
        apart *= 2
    return Selection(x.gather(dim, best), best)


def cummax(input: Tensor, dim: int) -> Selection:
    return _running(input, dim, Tensor.lt)


def cummin(input: Tensor, dim: int) -> Selection:
    return _running(input, dim, Tensor.gt)


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    x = input.flatten()
    before, after = _neighbours(x, 0)
    is_first = cat([x.new_ones(min(len(x), 1), dtype=dtypes.boolean), before != after])
    run = is_first.cumsum(0) - 1
    more = [run.view(input.shape)] * return_inverse + [run.bincount()] * return_counts
    return (x[is_first], *more) if more else x[is_first]


# Ranks.


def _selected(x: Tensor, index: Tensor, dim: int, keepdim: bool) -> Selection:
    values = atleast_1d(x).gather(dim, index)
    if keepdim and x.ndim:
        return Selection(values, index)
    return Selection(values.squeeze(dim), index.squeeze(dim))


def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Selection:
    order = atleast_1d(input).argsort(dim)
    if not 1 <= k <= order.size(dim):
        raise RuntimeError(f"kthvalue: k = {k} is out of range for dim {dim} of {input.shape}")
    return _selected(input, order.narrow(dim, k - 1, 1), dim, keepdim)


def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Selection:
    """The commonest value, or the least of several, and the last place where it is."""
    values, order = atleast_1d(input.detach()).sort(dim)
    rows = values.movedim(dim, -1)
    earlier_equals = positions(rows, -1) - searchsorted(rows, rows)
    rank = earlier_equals.movedim(-1, dim).argmax(dim, keepdim=True)
    return _selected(input, order.gather(dim, rank), dim, keepdim)


def msort(input: Tensor) -> Tensor:
    return input.sort(0).values


def quantile(
    input: Tensor, q: Any, dim: int | None = None, keepdim: bool = False, *,
    interpolation: str = "linear",
) -> Tensor:  # fmt: skip
    """The value below which the fraction `q` of the elements lie. Several q's come first."""
    q = as_tensor(q, input.dtype, input.device)
    if not input.is_floating_point() or not input.numel() or q.ndim > 1:
        raise RuntimeError("quantile: expected some floats, and a number or a vector as q")
    check_between("quantile: q", q, 0, 1)
    rows = input.flatten() if dim is None else atleast_1d(input).movedim(dim, -1)
    ranked = rows.sort(-1).values.movedim(-1, 0)
    rank = q * (len(ranked) - 1)
    whole = {"lower": rank.floor, "higher": rank.ceil, "nearest": rank.round}
    if interpolation in whole:
        result = ranked[whole[interpolation]().long()]
    elif interpolation in ("linear", "midpoint"):
        fraction = (rank % 1).view(q.shape + (1,) * (rows.ndim - 1))
        weight = fraction if interpolation == "linear" else 0.5
        result = ranked[rank.long()].lerp(ranked[rank.ceil().long()], weight)
    else:
        raise RuntimeError(f"quantile: unknown interpolation {interpolation!r}")
    result = where(ranked[-1].isnan(), ranked[-1], result)  # a NaN is sorted last
    reduced = dims_of("quantile", dim, input.ndim)
    kept = [1 if d in reduced else n for d, n in enumerate(input.shape)]
    return result.reshape(*q.shape, *kept) if keepdim and input.ndim else result


def searchsorted(
    sorted_sequence: Tensor, input: Any, *, out_int32: bool = False, right: bool = False,
    side: str | None = None,
) -> Tensor:  # fmt: skip
    """How many elements of each sorted row come before each value: a binary search of all."""
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f"searchsorted: side={side!r} does not go with right={right}")
    rows = sorted_sequence.detach()
    given = as_tensor(input, device=rows.device).detach()
    values = given.flatten() if rows.ndim == 1 else given
    if not rows.ndim or rows.shape[:-1] != values.shape[:-1]:
        raise RuntimeError(f"searchsorted: {given.shape} does not fit sequences {rows.shape}")
    n = rows.shape[-1]
    count = values.new_zeros(values.shape, dtype=dtypes.int64)
    for bit in reversed(range(n.bit_length())):
        more = (count + 2**bit).clamp(max=n)
        last = rows.gather(-1, more - 1)
        is_too_far = last > values if right or side == "right" else last >= values
        count = where(is_too_far, count, more)
    return count.view(given.shape).to(dtypes.int32 if out_int32 else dtypes.int64)


def bucketize(
    input: Any, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    if boundaries.ndim != 1:
        raise RuntimeError(f"bucketize: the boundaries must be a vector, got {boundaries.shape}")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """Counts in bins of one width. Limits that are equal mean those of the data."""
    x = input.detach().flatten()
    if min == max and len(x):
        min, max = (float(each) for each in aminmax(x))
    if min == max:
        min -= 1
        max += 1
    if bins < 1 or not -math.inf < min < max < math.inf:
        raise RuntimeError(f"histc: cannot make {bins} bins from {min} to {max}")
    places = ((x - min) * bins / (max - min)).long().clamp(0, bins - 1)
    return x.new_zeros(bins).index_add(0, places, ((min <= x) & (x <= max)).to(x.dtype))


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter`, where the values for one place give their "sum", "mean", "amax" or "amin"."""
    if reduce not in ("sum", "mean", "amax", "amin"):
        raise NotImplementedError(f"scatter_reduce: minigrad has no reduce={reduce!r}")
    blank = input.new_zeros(input.shape)
    counts = blank.scatter_add(dim, index, src.new_ones(src.shape))
    is_own = (counts == 0) | include_self
    if reduce in ("sum", "mean"):
        sums = input.where(is_own, 0).scatter_add(dim, index, src)
        rounding = None if input.is_floating_point() else "floor"
        return sums if reduce == "sum" else sums.div(counts + is_own, rounding_mode=rounding)
    # In sorted order the best value is written last, and so it stays.
    values, order = src[tuple(map(slice, index.shape))].sort(dim, descending=reduce == "amin")
    best = input.scatter(dim, index.gather(dim, order), values).detach()
    best = where(is_own, input.maximum(best) if reduce == "amax" else input.minimum(best), best)
    if not (input.requires_grad or src.requires_grad):
        return best
    # Those that tie for the best share its gradient.
    values = src[tuple(map(slice, index.shape))]
    has_won = values == best.gather(dim, index)
    own_won = is_own & (input == best)
    winners = own_won.to(input.dtype).scatter_add(dim, index, has_won.to(input.dtype))
    mean = input.where(own_won, 0).scatter_add(dim, index, values.where(has_won, 0)) / winners
    return best.detach() + (mean - mean.detach()).where(mean.isfinite(), 0)


METHODS: list[Any] = [
    aminmax,
    corrcoef,
    cov,
    cummax,
    cummin,
    diff,
    histc,
    kthvalue,
    mode,
    msort,
    nanmean,
]
METHODS += [nansum, quantile, renorm, scatter_reduce, unique_consecutive]
FUNCTIONS: list[Any] = [bucketize, searchsorted, std_mean, trapezoid, var_mean]
