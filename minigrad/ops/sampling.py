"""Random numbers. They come from NumPy on the host."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..core import Array, Tensor, dtypes, from_array, integer
from ..repeating import not_captured, repeated
from .arguments import floats
from .checks import check_between
from .creation import Blank, blank, finished, like, tensor

__all__ = ["Generator", "get_rng_state", "initial_seed", "manual_seed", "set_rng_state"]
__all__ += ["normal", "rand", "rand_like", "randint", "randn", "randn_like", "randperm"]

CHUNK = 1 << 20  # so many numbers are drawn at a time, so that the host needs little memory


class Generator:
    """A stream of random numbers of its own, to pass as `generator=`. It serves any device."""

    def __init__(self, device: Any = None) -> None:
        self._stream = np.random.default_rng()

    def manual_seed(self, seed: int) -> Generator:
        """Start the stream again from `seed`."""
        self._start(integer("manual_seed", seed) % 2**64)
        return self

    @repeated
    def _start(self, seed: int) -> None:
        self._stream = np.random.default_rng(seed)

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._stream.bit_generator._seed_seq.entropy % 2**64  # type: ignore[attr-defined]

    def get_state(self) -> Tensor:
        """Where the stream is, as a tensor of bytes that `save` can store."""
        return tensor(list(json.dumps(self._stream.bit_generator.state).encode()))

    def set_state(self, new_state: Tensor) -> Generator:
        """Go on from what `get_state` gave."""
        try:
            self._stream.bit_generator.state = json.loads(bytes(new_state.tolist()))
        except (AttributeError, KeyError, TypeError, ValueError):
            raise RuntimeError("set_state: this is not the state of a minigrad generator") from None
        return self


Rng = Generator | None  # None means the default generator
default_generator = Generator()
get_rng_state, set_rng_state = default_generator.get_state, default_generator.set_state
initial_seed = default_generator.initial_seed


def manual_seed(seed: int) -> Generator:
    """Make every later random draw repeatable."""
    return default_generator.manual_seed(seed)


def stream(generator: Rng) -> np.random.Generator:
    if not isinstance(generator, (Generator, type(None))):
        raise TypeError(f"generator must be a minigrad.Generator, got {generator!r}")
    not_captured("draws a random number for Python's use")
    return (generator or default_generator)._stream


def in_pieces(made: Blank, draw: Callable[[int], np.ndarray]) -> Tensor:
    """A tensor of `draw`n numbers. It meets the memory limit before anything is drawn."""
    return from_array(_upload_pieces(Array.empty(*made), draw))


@repeated
def _upload_pieces(out: Array, draw: Callable[[int], np.ndarray]) -> Array:
    for done in range(0, out.size, CHUNK):
        n = min(CHUNK, out.size - done)
        out.view((n,), (1,), done).upload(draw(n))
    return out


def _floats(name: str, kind: str, generator: Rng, size: Any, options: dict[str, Any]) -> Tensor:
    _, dtype, _ = made = blank(name, size or options.pop("size", ()), None, **options)
    if not dtype.is_floating_point:
        raise RuntimeError(f"{name}: expected a floating dtype, got {dtype.name}")
    return finished(_scaled(made, kind, generator), options)


def _scaled(made: Blank, kind: str, generator: Rng, shift: float = 0, scale: float = 1) -> Tensor:
    dtype = made[1].numpy

    def draw(n: int) -> np.ndarray:
        values = getattr(stream(generator), kind)(n, dtype)
        return values if (shift, scale) == (0, 1) else shift + scale * values

    return in_pieces(made, draw)


def rand(*size: Any, generator: Rng = None, **options: Any) -> Tensor:
    """Draws from [0, 1)."""
    return _floats("rand", "random", generator, size, options)


def randn(*size: Any, generator: Rng = None, **options: Any) -> Tensor:
    """Draws from the standard normal distribution."""
    return _floats("randn", "standard_normal", generator, size, options)


rand_like, randn_like = like(rand), like(randn)


def normal(mean: Any = 0.0, std: Any = 1.0, size: Any = None, **options: Any) -> Tensor:
    """Draws from normal distributions, in the shape `size`, or else that of `mean` and `std`."""
    wanted = options.pop("requires_grad", False)
    if isinstance(std, (int, float)) and not std >= 0:
        raise RuntimeError(f"normal: std must be at least 0, got {std}")
    if isinstance(std, Tensor):
        check_between("normal: std", std, 0, math.inf)
    noise = randn_like(mean + std, **options) if size is None else randn(size, **options)
    draws = noise * std + mean
    if draws.requires_grad:
        return _with_zero_gradient(draws.detach(), draws)
    return draws.requires_grad_(wanted)


def _with_zero_gradient(draws: Tensor, source: Tensor) -> Tensor:
    """As in PyTorch, draws stay in the graph of what they were drawn from, and pass back zeros."""
    everywhere = draws.new_ones((), dtype=dtypes.boolean)
    return draws.where(everywhere, source)


def bernoulli(x: Tensor, *, generator: Rng = None) -> Tensor:
    """1 with the probabilities in `x`, else 0."""
    check_between("bernoulli: a probability", x, 0, 1)
    draws = (rand_like(x, generator=generator) < x).to(x.dtype)
    return _with_zero_gradient(draws, x) if x.requires_grad else draws


def bernoulli_(x: Tensor, p: Any = 0.5, *, generator: Rng = None) -> Tensor:
    """Fill with 1 with probability `p`, else with 0."""
    if isinstance(p, Tensor):
        check_between("bernoulli_: p", p, 0, 1)
    elif not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli_: p must be between 0 and 1, got {p}")
    return x.copy_(rand(x.shape, generator=generator, device=x.device) < p)


def random_(x: Tensor, low: int, high: int | None = None, *, generator: Any = None) -> Tensor:
    """Fill with whole numbers below a limit, or from one limit up to another."""
    return x.copy_(randint(low, high, x.shape, generator=generator, device=x.device))


def randint(
    low: Any = 0, high: Any = None, size: Any = None, *, generator: Rng = None, **options: Any
) -> Tensor:
    """Integers from low up to but not including high. `randint(high, size)` starts at 0."""
    if size is None or high is None:
        low, high, size = 0, low, high if size is None else size
    low, high = integer("randint", low), integer("randint", high)
    if low >= high:
        raise RuntimeError(f"randint: low {low} must be less than high {high}")
    made = blank("randint", size, dtypes.int64, **options)
    made[1].number(low), made[1].number(high - 1)  # these raise if they do not fit
    out = in_pieces(made, lambda n: stream(generator).integers(low, high, n))
    return finished(out, options)


def randperm(n: int, *, generator: Rng = None, **options: Any) -> Tensor:
    """0 to n - 1 in random order."""
    out = Array.empty(*blank("randperm", n, dtypes.int64, **options))
    return finished(from_array(_shuffle(out, generator)), options)


@repeated
def _shuffle(out: Array, generator: Rng) -> Array:
    return out.upload(stream(generator).permutation(out.size))


def uniform_(x: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Rng = None) -> Tensor:
    """Fill with draws from [a, b)."""
    if not a <= b:
        raise RuntimeError(f"uniform_: cannot draw from {a} up to {b}")
    return _fill("uniform_", x, "random", generator, float(a), float(b - a))


def normal_(x: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Rng = None) -> Tensor:
    """Fill with draws from a normal distribution."""
    if not std >= 0:
        raise RuntimeError(f"normal_: std must be at least 0, got {std}")
    return _fill("normal_", x, "standard_normal", generator, float(mean), float(std))


def _fill(name: str, x: Tensor, *how: Any) -> Tensor:
    floats(name, x)
    return x.copy_(_scaled((x.device, x.dtype, x._array.shape), *how))


def multinomial(
    x: Tensor, num_samples: int, replacement: bool = False, *, generator: Rng = None
) -> Tensor:
    """For each row of weights, draw indices with probability in proportion to the weights."""
    floats("multinomial", x)
    shape, num_samples = x._array.shape, integer("multinomial", num_samples)
    if len(shape) not in (1, 2) or not shape[-1] or num_samples < 1:
        raise RuntimeError(f"multinomial: cannot draw {num_samples} from shape {shape}")
    out = x._array.new((*shape[:-1], num_samples), dtypes.int64)
    return from_array(_choose(out, x._array, replacement, generator))


@repeated
def _choose(out: Array, weights: Array, replacement: bool, generator: Rng) -> Array:
    rows, num_samples = weights.numpy().reshape(-1, weights.shape[-1]).astype(float), out.shape[-1]
    totals = np.add.accumulate(rows, 1)
    for total, least in zip(totals[:, -1].tolist(), np.minimum.reduce(rows, 1).tolist()):
        if not 0 < total < math.inf or least < 0:
            raise RuntimeError("multinomial: weights must be finite, not negative and not all zero")
    if out.size == 1:  # what `choice` does, without its checks
        draws = (totals[0] / totals[0, -1]).searchsorted(stream(generator).random(), "right")
    elif num_samples == 1:  # the same for all the rows at once
        draws = (totals / totals[:, -1:] > stream(generator).random((len(rows), 1))).argmax(1)
    elif replacement or ((rows > 0).sum(1) >= num_samples).all():
        choose = stream(generator).choice
        draws = [choose(len(row), num_samples, replacement, row / row.sum()) for row in rows]
    else:
        raise RuntimeError(f"multinomial: too few positive weights to draw {num_samples} distinct")
    return out.upload(np.asarray(draws).reshape(out.shape))
