"""Random tensors. The host draws their numbers (variates.py), and uploads them in pieces."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Array, DType, Tensor, dtypes, from_array, integer, tensors
from ..repeating import repeated
from . import variates
from .arguments import floats
from .checks import check_between
from .creation import Blank, blank, finished
from .generator import Generator, Rng, stream  # noqa: F401 (stored pickles find Generator here)
from .limits import finfo

__all__ = ["normal", "rand", "rand_like", "randn", "randn_like"]
__all__ += ["randint", "randint_like", "randperm"]

# So many numbers are drawn at a time, so that the host needs little memory and works in its cache.
# It is a multiple of variates.BLOCK.
CHUNK = 1 << 16

Variate = Callable[..., np.ndarray]  # takes a stream, a count and its own settings


def in_pieces(made: Blank, draw: Callable[[int], np.ndarray]) -> Tensor:
    """A tensor of `draw`n numbers. It meets the memory limit before anything is drawn."""
    return from_array(_upload_pieces(Array.empty(*made), draw))


def _upload_pieces(out: Array, draw: Callable[[int], np.ndarray]) -> Array:
    rest = out
    while rest.size >= 2 * CHUNK:  # no piece is short, as a few normal draws are made another way
        rest.view((CHUNK,), (1,)).upload(draw(CHUNK))
        rest = rest.view((rest.size - CHUNK,), (1,), CHUNK)
    if rest.size:
        rest.upload(draw(rest.size).reshape(rest.shape))
    return out


@repeated
def _draw(out: Array, generator: Rng, variate: Variate, *settings: Any) -> Array:
    bits = stream(generator)
    if out.size < CHUNK:
        return out.upload(variate(bits, out.size, *settings).reshape(out.shape))
    return _upload_pieces(out, lambda n: variate(bits, n, *settings))


def _drawn(made: Blank, generator: Rng, variate: Variate, *settings: Any) -> Tensor:
    return from_array(_draw(Array.empty(*made), generator, variate, *settings))


# A tensor that exists is filled in the order of its memory, and so is one that is made like it.


def _memory_order(x: Array) -> list[int]:
    """The dimensions, from the longest stride to the shortest. Those that have none stay put."""
    order = list(range(len(x.shape)))
    places = [d for d in order if x.shape[d] > 1 and x.strides[d]]
    for place, d in zip(places, sorted(places, key=lambda d: -x.strides[d])):
        order[place] = d
    return order


def _drawn_as(x: Tensor, made: Blank, generator: Rng, variate: Variate, *settings: Any) -> Tensor:
    """Draws in the shape of `x`, made in the order of its memory."""
    device, dtype, shape = made
    order = _memory_order(x._array)
    out = Array.empty(device, dtype, tuple(shape[d] for d in order))
    _draw(out, generator, variate, *settings)
    back = [order.index(d) for d in range(len(order))]
    return from_array(out.permute(back).contiguous())


def _fill(x: Tensor, generator: Rng, variate: Variate, *settings: Any) -> Tensor:
    made = x.device, x.dtype, x._array.shape
    return x.copy_(_drawn_as(x, made, generator, variate, *settings))


def _blank_like(name: str, x: Tensor, options: dict[str, Any]) -> Blank:
    tensors(name, x)
    device = options.get("device") or x.device
    return blank(name, x.shape, x.dtype, **(options | {"device": device}))


def _floating(name: str, made: Blank) -> DType:
    dtype = made[1]
    if not dtype.is_floating_point:
        raise RuntimeError(f"{name}: expected a floating dtype, got {dtype.name}")
    return dtype


# Uniform.


def rand(*size: Any, generator: Rng = None, **options: Any) -> Tensor:
    """Draws from [0, 1)."""
    made = blank("rand", size or options.pop("size", ()), None, **options)
    dtype = _floating("rand", made)
    return finished(_drawn(made, generator, variates.uniform, dtype, 0, 1), options)


def rand_like(input: Tensor, *, generator: Rng = None, **options: Any) -> Tensor:
    """`rand` with the shape, dtype and device of `input`."""
    made = _blank_like("rand_like", input, options)
    dtype = _floating("rand_like", made)
    return finished(_drawn_as(input, made, generator, variates.uniform, dtype, 0, 1), options)


def uniform_(x: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Rng = None) -> Tensor:
    """Fill with draws from [a, b)."""
    floats("uniform_", x)
    low = float(a)
    high = float(b)
    if not (low <= high and max(high - low, -low, high) <= finfo(x.dtype).max):
        raise RuntimeError(f"uniform_: cannot draw from {a} up to {b} in {x.dtype.name}")
    return _fill(x, generator, variates.uniform, x.dtype, low, high)


# Normal. Only memory in row-major order is filled in blocks.


def randn(*size: Any, generator: Rng = None, **options: Any) -> Tensor:
    """Draws from the standard normal distribution."""
    made = blank("randn", size or options.pop("size", ()), None, **options)
    dtype = _floating("randn", made)
    return finished(_drawn(made, generator, variates.normal, dtype, 0, 1), options)


def randn_like(input: Tensor, *, generator: Rng = None, **options: Any) -> Tensor:
    """`randn` with the shape, dtype and device of `input`."""
    made = _blank_like("randn_like", input, options)
    dtype = _floating("randn_like", made)
    order = _memory_order(input._array)
    if order == sorted(order):
        return finished(_drawn(made, generator, variates.normal, dtype, 0, 1), options)
    return finished(_drawn_as(input, made, generator, variates.normal_in_pairs, 0, 1), options)


def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Rng = None) -> Tensor:
    """Fill with draws from a normal distribution."""
    floats("normal_", x)
    if not std >= 0:
        raise RuntimeError(f"normal_: std must be at least 0, got {std}")
    if x.is_contiguous():
        return _fill(x, generator, variates.normal, x.dtype, float(mean), float(std))
    return _fill(x, generator, variates.normal_in_pairs, float(mean), float(std))


def normal(mean: Any = 0.0, std: Any = 1.0, size: Any = None, **options: Any) -> Tensor:
    """Draws from normal distributions, in the shape `size`, or else that of `mean` and `std`."""
    wanted = options.pop("requires_grad", False)
    if isinstance(std, (int, float)) and not std >= 0:
        raise RuntimeError(f"normal: std must be at least 0, got {std}")
    if isinstance(std, Tensor):
        check_between("normal: std", std, 0, math.inf)
    if size is None:
        both = mean + std  # has the shape and dtype that they broadcast to
        tensors("normal", both)
        noise = randn_like(both.contiguous(), **options)
    else:
        noise = randn(size, **options)
    draws = noise * std + mean
    if draws.requires_grad:
        return _with_zero_gradient(draws.detach(), draws)
    return draws.requires_grad_(wanted)


def _with_zero_gradient(draws: Tensor, source: Tensor) -> Tensor:
    """As in PyTorch, draws stay in the graph of what they were drawn from, and pass back zeros."""
    everywhere = draws.new_ones((), dtype=dtypes.boolean)
    return draws.where(everywhere, source)


def exponential_(x: Tensor, lambd: float = 1.0, *, generator: Rng = None) -> Tensor:
    """Fill with waiting times whose mean is 1 / lambd."""
    floats("exponential_", x)
    if not lambd > 0:
        raise RuntimeError(f"exponential_: lambd must be positive, got {lambd}")
    return _fill(x, generator, variates.exponential, float(lambd))


# Zeros and ones.


def bernoulli(x: Tensor, p: float | None = None, *, generator: Rng = None) -> Tensor:
    """1 with the probabilities in `x`, or with `p` if that is given, else 0."""
    tensors("bernoulli", x)
    chances = x.detach() if p is None else p
    draws = bernoulli_(x.new_zeros(x.shape), chances, generator=generator)
    return _with_zero_gradient(draws, x) if x.requires_grad else draws


def bernoulli_(x: Tensor, p: Any = 0.5, *, generator: Rng = None) -> Tensor:
    """Fill with 1 with probability `p`, else with 0."""
    if not isinstance(p, Tensor):
        if not 0 <= p <= 1:
            raise RuntimeError(f"bernoulli: a probability must be between 0 and 1, got {p}")
        return _fill(x, generator, variates.bernoulli, float(p))
    floats("bernoulli", p)
    check_between("bernoulli: a probability", p, 0, 1)
    dtype = dtypes.float64 if p.dtype is dtypes.float64 else dtypes.float32
    made = x.device, dtype, x._array.shape
    return x.copy_(_drawn_as(x, made, generator, variates.uniform, dtype, 0, 1) < p)


# Whole numbers.


def _range(name: str, dtype: DType, low: Any, high: Any) -> tuple[int, int]:
    """`low` and `high`, checked, and moved inwards where rounding would carry a draw past them."""
    low = integer(name, low)
    high = integer(name, high)
    if not (dtypes.int64.holds(low) and dtypes.int64.holds(high - 1)):
        raise RuntimeError(f"{name}: the range from {low} to {high} does not fit in int64")
    if dtype.is_floating_point:
        if max(-low, high - 1) > finfo(dtype).max:
            raise RuntimeError(f"{name}: {low} to {high} does not fit in {dtype.name}")
        first, last = map(int, variates.rounded(np.array([low + 1, high - 1]), dtype).tolist())
        if first < low:
            low = first + _spacing(low + 1, dtype)
        if last >= high:
            high = last - _spacing(high - 1, dtype)
    elif dtype.number(low) != low or dtype.number(high - 1) != high - 1:
        raise RuntimeError(f"{name}: {low} to {high} does not fit in {dtype.name}")
    if low >= high:
        raise RuntimeError(f"{name}: low {low} must be less than high {high}")
    return low, high


def _spacing(number: int, dtype: DType) -> int:
    """How far apart the floats are near `number`."""
    return int(2 ** (number.bit_length() - 1) * finfo(dtype).eps)


def _largest_whole(dtype: DType) -> int:
    """Up to here, `dtype` holds every whole number."""
    if dtype.is_floating_point:
        return int(2 / finfo(dtype).eps)
    if dtype is dtypes.boolean:
        return 1
    return np.iinfo(dtype.numpy).max


def randint(
    low: Any = 0, high: Any = None, size: Any = None, *, generator: Rng = None, **options: Any
) -> Tensor:
    """Integers from low up to but not including high. `randint(high, size)` starts at 0."""
    if size is None:
        size = high
        high = None
    if high is None:
        high = low
        low = 0
    made = blank("randint", size, dtypes.int64, **options)
    limits = _range("randint", made[1], low, high)
    return finished(_drawn(made, generator, variates.integers, *limits), options)


def randint_like(
    input: Tensor, low: Any = 0, high: Any = None, *, generator: Rng = None, **options: Any
) -> Tensor:
    """`randint` with the shape, dtype and device of `input`."""
    if high is None:
        high = low
        low = 0
    made = _blank_like("randint_like", input, options)
    limits = _range("randint_like", made[1], low, high)
    return finished(_drawn_as(input, made, generator, variates.integers, *limits), options)


def random_(x: Tensor, low: Any = None, high: Any = ..., *, generator: Rng = None) -> Tensor:
    """Fill with whole numbers: any from 0 on, those below a limit, or those between two limits."""
    end = _largest_whole(x.dtype) + 1
    if low is None and high is ...:
        return _fill(x, generator, variates.naturals, x.dtype, end)
    if high is ...:
        high = low
        low = 0
    if high is None:
        high = end
    return _fill(x, generator, variates.integers, *_range("random_", x.dtype, low or 0, high))


def randperm(n: int, *, generator: Rng = None, **options: Any) -> Tensor:
    """0 to n - 1 in random order."""
    made = blank("randperm", integer("randperm", n), dtypes.int64, **options)
    if n - 1 > _largest_whole(made[1]):
        raise RuntimeError(f"randperm: {made[1].name} does not hold every number below {n}")
    return finished(from_array(_shuffle(Array.empty(*made), generator)), options)


@repeated
def _shuffle(out: Array, generator: Rng) -> Array:
    return out.upload(variates.permutation(stream(generator), out.size))


def multinomial(
    x: Tensor, num_samples: int, replacement: bool = False, *, generator: Rng = None
) -> Tensor:
    """For each row of weights, draw indices with probability in proportion to the weights."""
    floats("multinomial", x)
    shape = x._array.shape
    num_samples = integer("multinomial", num_samples)
    if len(shape) not in (1, 2) or not shape[-1] or num_samples < 1:
        raise RuntimeError(f"multinomial: cannot draw {num_samples} from shape {shape}")
    out = x._array.new((*shape[:-1], num_samples), dtypes.int64)
    return from_array(_choose(out, x._array, replacement, generator))


def _precision(weights: Array) -> type[np.floating[Any]]:
    """That of the weights, as in PyTorch, unless a float32 sum would lose the last of them."""
    is_long = weights.shape[-1] > _largest_whole(dtypes.float32)
    return np.float64 if is_long or weights.dtype is dtypes.float64 else np.float32


@repeated
def _choose(out: Array, weights: Array, replacement: bool, generator: Rng) -> Array:
    count = out.shape[-1]
    rows = weights.numpy().reshape(-1, weights.shape[-1])
    largest = rows.max(1, keepdims=True)
    if not ((largest > 0) & (largest < math.inf) & (rows >= 0)).all():
        raise RuntimeError("multinomial: weights must be finite, not negative and not all zero")
    # A power of two changes no digit, and keeps sums and quotients within the range of a float.
    rows = np.ldexp(rows, -np.frexp(largest)[1], dtype=_precision(weights))
    if replacement and count > 1:
        draws = variates.with_replacement(stream(generator), rows, count)
        return out.upload(draws.reshape(out.shape))
    if count > 1 and (np.count_nonzero(rows, 1) < count).any():
        raise RuntimeError(f"multinomial: too few positive weights to draw {count} distinct")
    waits = variates.exponential(stream(generator), rows.size).astype(rows.dtype)
    is_transposed = _memory_order(weights) == [1, 0]
    waits = waits.reshape(rows.shape, order="F" if is_transposed else "C")
    return out.upload(variates.first_to_arrive(rows, waits, count).reshape(out.shape))
