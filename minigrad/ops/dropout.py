"""Dropout keeps no mask. Its coins are a hash of one seed, so backward can flip them again."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..core import Array, Operation, Primitive, Shape
from ..core.elementwise import mul
from ..core.tensor import spare
from ..repeating import Arguments, repeated
from .sampling import stream
from .shortcuts import Gradients, shortcut


@dataclass
class Coins:
    """The randomness of one dropout. Backward flips the same coins, and each replay new ones."""

    p: float
    seed: int = field(default=0, compare=False)

    def __post_init__(self) -> None:
        if not 0 <= self.p <= 1:
            raise ValueError(f"dropout: p must be between 0 and 1, got {self.p}")

    @repeated
    def shake(self) -> Coins:
        self.seed = int(stream(None).integers(2**63))
        return self

    @repeated
    def arguments(self) -> Arguments:
        """The factor for what is kept, the seed, and the least 32-bit hash that is kept."""
        gain = 1 / (1 - self.p) if self.p < 1 else 0
        return Arguments([gain, self.seed, min(round(self.p * 2**32), 2**32 - 1)])


def _drop(x: Array, shape: Shape, coins: Coins, out: Array | None = None) -> Array:
    """There is a coin for each element of `shape`, which broadcasts to that of `x`."""
    if shape != x.shape:
        return mul.forward(x, _drop(x.new(shape).write(1), shape, coins), out=out)
    if path := x.device.fast_path("dropout", x):
        return path.forward(x, coins, out or x.new())
    (gain, seed, threshold), u = coins.arguments(), np.uint64  # as in cl_kernels/tuned/random.cl
    z = u(seed) + np.arange(x.size, dtype=u) * u(0x9E3779B97F4A7C15)
    z = (z ^ (z >> u(30))) * u(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u(27))) * u(0x94D049BB133111EB)
    return mul.forward(x, x.new().upload(gain * (z >> u(32) >= threshold).reshape(shape)), out=out)


dropout: Primitive = Primitive(
    "dropout", _drop, x=lambda g, shape, coins: dropout(g, shape=shape, coins=coins)
)


@shortcut("dropout")
def _in_place(node: Operation, g: Array, needed: list[bool]) -> Gradients:
    return [_drop(g, node.settings["shape"], node.settings["coins"], spare(g))]
