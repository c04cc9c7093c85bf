"""Random numbers. They come from NumPy on the host, except dropout's, which a kernel makes."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from .backend import dtypes
from .backend.array import Array
from .ops.arguments import floats, integer
from .ops.copying import constant

if TYPE_CHECKING:
    from .tensor import Tensor

_generators: weakref.WeakSet[Generator] = weakref.WeakSet()


class Generator:
    """A stream of random numbers of its own, to pass as `generator=`. It serves any device."""

    def __init__(self, device: Any = None) -> None:
        self._stream = np.random.default_rng()
        _generators.add(self)

    def manual_seed(self, seed: int) -> Generator:
        self._stream = np.random.default_rng(integer("manual_seed", seed) % 2**64)
        return self


_default = Generator()


def manual_seed(seed: int) -> Generator:
    """Make every later random draw repeatable."""
    return _default.manual_seed(seed)


def stream(generator: Generator | None) -> np.random.Generator:
    if not isinstance(generator, (Generator, type(None))):
        raise TypeError(f"generator must be a minigrad.Generator, got {generator!r}")
    return (generator or _default)._stream


def snapshot() -> dict[Generator, Any]:
    """The state of every generator, for `rewind`."""
    return {each: each._stream.bit_generator.state for each in _generators}


def rewind(states: dict[Generator, Any]) -> None:
    for each, state in states.items():
        each._stream.bit_generator.state = state


def uniform_(
    x: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from [a, b)."""
    floats("uniform_", x)
    if not a <= b:
        raise RuntimeError(f"uniform_: cannot draw from {a} up to {b}")
    draws = stream(generator).random(x.shape, x.dtype.numpy)
    return _fill(x, float(a) + float(b - a) * draws)


def normal_(
    x: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a normal distribution."""
    floats("normal_", x)
    if not std >= 0:
        raise RuntimeError(f"normal_: std must be at least 0, got {std}")
    draws = stream(generator).standard_normal(x.shape, x.dtype.numpy)
    return _fill(x, float(mean) + float(std) * draws)


def _fill(x: Tensor, draws: np.ndarray) -> Tensor:
    return x.copy_(x._wrap(Array.of(draws, x.device, x.dtype)))


def coin_flips(like: Tensor, p: float) -> Tensor:
    """Booleans in the shape of `like`, each false with probability `p`."""
    flips: Array = like._array.new(dtype=dtypes.boolean)
    if flips.size:
        flips.device.coin_flips(flips, int(stream(None).integers(2**63)), round(p * 2**32))
    return like._wrap(flips)


def multinomial(
    x: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """For each row of weights, draw indices with probability in proportion to the weights."""
    floats("multinomial", x)
    if x.ndim not in (1, 2) or integer("multinomial", num_samples) < 1:
        raise RuntimeError(f"multinomial: cannot draw {num_samples} from shape {x.shape}")
    rows = np.atleast_2d(x._array.numpy()).astype(float)
    if not (np.isfinite(rows).all() and (rows >= 0).all() and (rows.sum(1) > 0).all()):
        raise RuntimeError("multinomial: weights must be finite, not negative and not all zero")
    if not replacement and ((rows > 0).sum(1) < num_samples).any():
        raise RuntimeError(f"multinomial: too few positive weights to draw {num_samples} distinct")
    choose = stream(generator).choice
    draws = [choose(len(row), num_samples, replacement, row / row.sum()) for row in rows]
    return constant(np.array(draws, np.int64).reshape(*x.shape[:-1], num_samples), x)
