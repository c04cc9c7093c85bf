"""Dropout stores no mask. The mask is a hash of one seed, so backward can work it out again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import Array, Primitive, Shape
from ..core.elementwise import mul
from ..repeating import Arguments, repeated
from .generator import stream


@dataclass
class DropoutMask:
    """The randomness of one dropout. Backward uses the same seed, and each replay a new one."""

    p: float
    seed: int = field(default=0, compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.p <= 1:
            raise ValueError(f"dropout: p must be between 0 and 1, got {self.p}")

    @repeated
    def draw_seed(self) -> DropoutMask:
        self.seed = stream(None).dropout_seed()
        return self

    @repeated
    def arguments(self) -> Arguments:
        """The factor for what is kept, the seed, and the least 32-bit hash that is kept."""
        gain = 1 / (1 - self.p) if self.p < 1 else 0
        return Arguments([gain, self.seed, min(round(self.p * 2**32), 2**32 - 1)])


def _drop(x: Array, shape: Shape, mask: DropoutMask, out: Array | None = None) -> Array:
    """The mask has this `shape`, which broadcasts to that of `x`."""
    if x.dtype.wide is not x.dtype:
        dropped = _drop(x.copy(x.dtype.wide), shape, mask)
        return (out or x.new()).write(dropped)
    if shape != x.shape:
        return mul.forward(x, _drop(x.new(shape).write(1), shape, mask), out=out)
    if path := x.device.fast_path("dropout", x):
        return path.forward(x, mask, out or x.new())
    gain, seed, threshold = mask.arguments()
    u = np.uint64  # the hash is SplitMix64, as in cl_kernels/tuned/random.cl
    z = u(seed) + np.arange(x.size, dtype=u) * u(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u(30))) * u(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u(27))) * u(0x94D049BB133111EB)
    return mul.forward(x, x.new().upload(gain * (z >> u(32) >= threshold).reshape(shape)), out=out)


def _drop_gradient(g: Any, shape: Shape, mask: DropoutMask) -> Any:
    """The same elements are dropped again."""
    if isinstance(g, Array):
        return _drop(g, shape, mask, out=g.reused_or_new())
    return dropout(g, shape=shape, mask=mask)


dropout: Primitive = Primitive("dropout", _drop, x=_drop_gradient)
