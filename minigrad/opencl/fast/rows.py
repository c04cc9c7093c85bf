"""Fast paths that work along one dimension, a row or a line at a time."""

import math
from itertools import accumulate, groupby, islice
from typing import Any

from ...core import Array, Elementwise, Formula, Shape, dtypes, mode
from ...core.elementwise import add
from ...core.sums import plan_reduce, reduce
from .. import bounds
from ..plans import axis, ceil_div, ints
from ..tiles import PIECES, SPAN
from . import Path

Gradients = list[Array | None]


def _rows(x: Array) -> tuple[int, int]:
    """How many rows there are, and how long each is."""
    return x.size // x.shape[-1], x.shape[-1]


def _lines(x: Array, dim: int) -> tuple[int, int, int]:
    """The shape as (outer, n, inner), where `dim` is the middle one."""
    return math.prod(x.shape[:dim]), x.shape[dim], math.prod(x.shape[dim + 1 :])


class Softmax(Path):
    files, is_log = ("softmax",), False

    def forward(self, x: Array) -> Any:
        shares, logs, (rows, n) = x.new(), x.new() if self.is_log else None, _rows(x)
        self.run("softmax", rows, 4 * x.size, shares, logs, x, rows, n)
        return (logs, shares) if logs else shares

    def gradients(self, g: Array, needed: list[bool], shares: Array) -> Gradients:
        dx, (rows, n) = g.reused_or_new(), _rows(shares)
        self.run("softmax_backward", rows, 4 * g.size, dx, g, shares, self.is_log, rows, n)
        return [dx]


class LogSoftmax(Softmax):
    is_log = True


class CrossEntropy(Path):
    files, are_logs = ("softmax",), False

    def forward(self, x: Array, labels: Array, *, ignored: int, is_mean: bool) -> Any:
        losses, (rows, n) = x.new(labels.shape), _rows(x)
        work = rows if self.are_logs else 4 * x.size
        if image := self.image(x):
            self.pixels("cross_entropy_of_pixels", image, losses, image, labels, ignored)
        else:
            args = losses, x, self.are_logs, labels, ignored, rows, n
            self.run("cross_entropy", rows, work, *args)
        if not is_mean:
            return losses
        mean, count = x.new(()), x.new(())
        self.run("mean_loss", 1, rows, mean, count, losses, labels, ignored, rows, n)
        return mean, count

    def gradients(self, g: Array, _: Any, *saved: Any, ignored: int, is_mean: bool) -> Gradients:
        (x, labels), count = saved[:2], saved[2] if is_mean else None
        if image := self.image(x):
            dx, name = image.new(), "cross_entropy_of_pixels_backward"
            self.pixels(name, image, dx, g, count, image, labels, ignored)
            return [dx.view(x.shape, x.strides), None]
        dx, rest = x.new(), (None if self.are_logs else x, labels, ignored, *_rows(x))
        self.run("cross_entropy_backward", labels.size, 4 * x.size, dx, g, count, *rest)
        return [dx, None]

    def image(self, x: Array) -> Array | None:
        """`x` with its classes back in dimension 1, if that is how it lies."""
        if x.layout.is_contiguous or self.are_logs or len(x.shape) < 3:
            return None
        image = x.permute((0, -1, *range(1, len(x.shape) - 1)))
        return image if image.layout.is_contiguous else None

    def pixels(self, name: str, image: Array, *args: Any) -> None:
        outer, _, inner = sizes = _lines(image, 1)
        self.run(name, outer * self.bands(image, inner), 4 * image.size, args[0], *args[1:], *sizes)


class NllLoss(CrossEntropy):
    are_logs = True


class FirstExtreme(Path):
    def accepts(self, x: Array, *, dim: int, **how: Any) -> bool:
        """A lane goes down a whole line. If that is long, there must be lines enough."""
        outer, n, inner = _lines(x, dim)
        return n <= 256 or (n <= 1 << 16 and (inner if inner > 1 else outer) >= 8)

    def forward(self, x: Array, *, op: Elementwise, dim: int, keepdim: bool) -> Array:
        out = x.new(plan_reduce(x.shape, (dim,), keepdim)[0], dtypes.int64)
        kernel = self.device.reductions(op.value, x.dtype)["first_extreme"]
        self.device.run_tasks(
            kernel, self.bands(x, out.size), x.size, out, x.contiguous(), *_lines(x, dim)
        )
        bounds.note(out, bounds.between(0, x.shape[dim] - 1))
        return out


class Cumsum(Path):
    files = ("cumsum",)

    def accepts(self, x: Array, *, dim: int) -> bool:
        """A longer line would lose digits, and integers would lose their known bounds."""
        return x.dtype.is_floating_point and bool(x.shape) and x.shape[dim] <= 1 << 16

    def forward(self, x: Array, *, dim: int, backwards: bool = False) -> Array:
        out, sizes = x.new(), _lines(x, dim)
        self.run("cumsum", self.bands(x, x.size // sizes[1]), 4 * x.size, out, x, backwards, *sizes)
        return out

    def gradients(self, g: Array, needed: list[bool], *, dim: int) -> Gradients:
        return [self.forward(g, dim=dim, backwards=True)]


class Variance(Path):
    files = ("moments", "variance")
    slope = Formula("variance_dx", "y0 = x0 * (x1 - x2 - x3) * 2 / x4;")
    root_slope = Formula("std_dx", "y0 = x5 == 0 ? 0 : x0 * (x1 - x2 - x3) / (x4 * x5);")

    def accepts(self, x: Array, *, dims: Shape, **_: Any) -> bool:
        passes = plan_reduce(x.shape, dims, True)[1]
        return len(passes) == 1 and passes[0][1] <= 1 << 16  # a task has a whole line to itself

    def forward(
        self, x: Array, *, dims: Shape, keepdim: bool, freedom: float, is_root: bool
    ) -> Any:
        kept, ((outer, n, inner),) = plan_reduce(x.shape, dims, True)
        out, means = x.new(plan_reduce(x.shape, dims, keepdim)[0]), x.new(kept)
        tasks = outer * self.bands(x, inner)
        name = "variance_of_rows" if inner == 1 else "variance_of_columns"
        self.run(name, tasks, 2 * x.size, out, means, x, freedom, is_root, outer, n, inner)
        return (out, means, out) if is_root else (out, means)

    def gradients(self, g: Array, _: Any, x: Array, means: Array, *std: Array, **how: Any) -> Any:
        g, *roots = (each.reshape(means.shape) for each in (g, *std))
        dx, inputs = x.new(), (g, x, x.view(means.shape, x.strides), means, how["freedom"], *roots)
        self.device.map(self.root_slope if roots else self.slope, x.dtype, (dx,), inputs)
        return [dx]


class SumOfSquares(Path):
    """Of all the elements of several arrays, in a launch for each. It has no gradient."""

    files = Variance.files

    def accepts(self, *xs: Array) -> bool:
        return len({(x.dtype, x.device) for x in xs}) == 1

    def forward(self, *xs: Array) -> Array:
        spans = [ceil_div(x.size, SPAN) for x in xs]
        sums = xs[0].new((sum(spans),))
        for x, count, first in zip(xs, spans, accumulate(spans, initial=0)):
            self.run("squares", count, x.size // 2, sums.view((count,), (1,), first), x, x.size)
        return reduce(add, 0, sums, (0,))


class Stack(Path):
    """Many small pieces, such as the items of a batch, in a launch or two rather than one each."""

    def accepts(self, *pieces: Any, out: Array) -> bool:
        if mode.recorder is not None:  # a replay moves the pieces, and this table would be wrong
            return False
        if len(pieces) < 8 or out.size > SPAN * len(pieces) or set(map(type, pieces)) != {Array}:
            return False
        return len({(x.dtype, x.strides) for x in pieces}) == 1

    def forward(self, *pieces: Array, out: Array) -> None:
        kernel, done = self.device.program(out.dtype, "index")["stack"], 0
        # A launch takes pieces from one buffer, near enough for an int to say where they are.
        for _, run in groupby(pieces, lambda x: (id(x.storage.buffer), x.offset >> 30)):
            while some := [*islice(run, PIECES)]:
                first, count = some[0], len(some)
                table = ints(*[x.offset - first.offset for x in some]).ljust(4 * PIECES)
                args = out.index([done]), first, table, count, axis(first.shape, first.strides)
                self.device.run_tasks(kernel, count, count * first.size, *args, first.size)
                done += count
        if out.dtype.kind == dtypes.INTEGER:
            bounds.note(out, bounds.union(*set(map(bounds.of, pieces))))


class Dropout(Path):
    files = ("random",)

    def forward(self, x: Array, drop_mask: Any, out: Array) -> Array:
        x = (
            x.contiguous()
        )  # first, because a replay gives the mask's numbers to the very next launch
        self.run(
            "dropout", ceil_div(x.size, SPAN), 2 * x.size, out, x, x.size, *drop_mask.arguments()
        )
        return out


class KnownBounds(Path):
    """No kernel, but what the device has noted of an array's integers."""

    def forward(self, x: Array) -> bounds.Bounds:
        return bounds.of(x)
