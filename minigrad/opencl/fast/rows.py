"""Fast paths that work along the last dimension, a row at a time."""

from __future__ import annotations

from ...core import Array, add, fold
from ..plans import ceil_div
from ..tiles import SPAN
from . import Path

Gradients = list[Array | None]


def _rows(x: Array) -> tuple[int, int]:
    """How many rows there are, and how long each is."""
    return x.size // x.shape[-1], x.shape[-1]


class Softmax(Path):
    file = "softmax"

    def forward(self, x: Array) -> Array:
        out, (rows, n) = x.new(), _rows(x)
        self.run("softmax", rows, 4 * x.size, out, x, rows, n)
        return out

    def gradients(self, g: Array, needed: list[bool], out: Array) -> Gradients:
        dx, (rows, n) = out.new(), _rows(out)
        self.run("softmax_backward", rows, 4 * out.size, dx, g, out, rows, n)
        return [dx]


class CrossEntropy(Path):
    file = "softmax"

    def forward(self, x: Array, labels: Array, *, ignored: int) -> Array:
        loss, (rows, n) = x.new(labels.shape), _rows(x)
        self.run("cross_entropy", rows, 4 * x.size, loss, x, labels, ignored, rows, n)
        return loss

    def gradients(
        self, g: Array, needed: list[bool], x: Array, labels: Array, *, ignored: int
    ) -> Gradients:
        dx, (rows, n) = x.new(), _rows(x)
        step = int(any(g.strides))  # after a mean, g is one number repeated
        g = g if step else g.view((), ())
        self.run(
            "cross_entropy_backward", rows, 4 * x.size, dx, g, step, x, labels, ignored, rows, n
        )
        return [dx, None]


class LayerNorm(Path):
    file = "layer_norm"
    group = 32  # rows whose shares of the parameters' gradients are added up inside the kernel

    def forward(self, x: Array, weight: Array | None, bias: Array | None, *, eps: float) -> Array:
        out, (rows, n) = x.new(), _rows(x)
        self.run("layer_norm", rows, 2 * x.size, out, x, weight, bias, eps, rows, n)
        return out

    def gradients(
        self, g: Array, needed: list[bool], x: Array, weight: Array, bias: Array, *, eps: float
    ) -> Gradients:
        rows, n = _rows(x)
        groups = ceil_div(rows, self.group)
        dx, shares = x.new(), x.new((groups, 2, n))
        arrays = dx, shares, g, x, weight
        self.run("layer_norm_backward", groups, 4 * x.size, *arrays, eps, rows, n, self.group)
        totals = fold(add, 0, shares, (0,))
        return [dx, totals.index([0]), totals.index([1])]


class CoinFlips(Path):
    file = "random"

    def forward(self, out: Array, seed: int, threshold: int) -> Array:
        self.run("coin_flips", ceil_div(out.size, SPAN), out.size, out, out.size, seed, threshold)
        return out
