"""Sorting, and results whose size depends on the values.

The host works out which elements go where. The device then gathers them, so gradients flow.
"""

from typing import Any

import numpy as np

from ..core import Tensor, dim_of, dtypes, integer
from .creation import constant
from .indexing import check_range
from .reductions import Selection


def _host(x: Tensor) -> np.ndarray:
    return np.atleast_1d(x._array.numpy())


def _order(host: np.ndarray, dim: int, descending: bool) -> np.ndarray:
    if not descending:
        return host.argsort(dim, "stable")
    # Sorting the mirror image keeps equal elements in their order, and NaN first.
    mirrored = np.flip(host, dim).argsort(dim, "stable")
    last = host.shape[dim] - 1
    return last - np.flip(mirrored, dim)


def _candidates(host: np.ndarray, k: int, dim: int, largest: bool) -> np.ndarray:
    """Where the elements are that the k-th does not beat, so that only those need sorting."""
    if not k or not host.size:
        return np.zeros(host.shape, int).take(range(k), dim)
    place = host.shape[dim] - k if largest else k - 1
    kth = np.partition(host, place, dim).take([place], dim)
    is_beaten = host < kth if largest else host > kth
    count = (~is_beaten).sum(dim).max()  # more than k if there are ties
    return is_beaten.argsort(dim, "stable").take(range(count), dim)


def argsort(x: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """The indices that would sort `x`. Equal elements always keep their order."""
    order = _order(_host(x), dim_of("sort", dim, x.ndim), descending)
    return constant(order.reshape(x.shape), x)


def sort(x: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Selection:
    """(values, indices), in order along `dim`."""
    indices = argsort(x, dim, descending)
    return Selection(x.gather(dim, indices), indices)


def topk(x: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Selection:
    """The `k` largest elements along `dim`, in order, and their indices."""
    host = _host(x)
    dim = dim_of("topk", dim, x.ndim)
    if not 0 <= integer("topk", k) <= host.shape[dim]:
        raise RuntimeError(f"topk: k = {k} is out of range for dim {dim} of shape {x.shape}")
    candidates = _candidates(host, k, dim, largest)
    values = np.take_along_axis(host, candidates, dim)
    best = _order(values, dim, largest).take(range(k), dim)
    order = np.take_along_axis(candidates, best, dim)
    indices = constant(order if x.ndim else order.reshape(()), x)
    return Selection(x.gather(dim, indices), indices)


def median(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle element, or the lower of two, or NaN; along `dim`, (values, indices)."""
    if dim is None:
        return median(x.flatten(), 0).values
    if not x.ndim:
        return sort(x, dim)
    order = argsort(x, dim)
    middle = order.narrow(dim, (x.size(dim) - 1) // 2, 1)
    is_nan = x.isnan()
    first_nan = is_nan.argmax(dim, keepdim=True)
    index = first_nan.where(is_nan.any(dim, keepdim=True), middle)
    values = x.gather(dim, index)
    if keepdim:
        return Selection(values, index)
    return Selection(values.squeeze(dim), index.squeeze(dim))


def nonzero(x: Tensor, *, as_tuple: bool = False) -> Any:
    """A row of indices for each element that is not zero; or one tensor for each dimension."""
    found = constant(np.argwhere(_host(x) if as_tuple else x._array.numpy()), x)
    return found.unbind(1) if as_tuple else found


def unique(
    x: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False,
    dim: int | None = None,
) -> Any:  # fmt: skip
    """The distinct values in order and, if asked, which each element is, and their counts."""
    values, inverse, counts = np.unique(x._array.numpy(), False, True, True, dim, equal_nan=False)
    inverse = inverse.reshape(x.shape if dim is None else -1)
    distinct = constant(values, x).to(x.dtype)
    more = [inverse] * return_inverse + [counts] * return_counts
    if not more:
        return distinct
    return distinct, *(constant(each, x) for each in more)


def bincount(x: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs, or the sum of its `weights`."""
    check_range("bincount", x, 0, 2**31)
    if weights is None:
        weights = x.new_ones(x.shape).long()
    elif weights.dtype is not dtypes.float32:
        weights = weights.double()
    count = max(int(x.max()) + 1 if x.numel() else 0, minlength)
    return weights.new_zeros(count).index_add_(0, x, weights)
