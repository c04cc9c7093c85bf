"""Fast paths that work along one dimension, a row or a line at a time.

A row runs along the last dimension. A line runs along any: the array is then seen as
(outer, n, inner), with the line in the middle.
"""

import math
from itertools import groupby
from typing import Any

from ...core import Array, Elementwise, Formula, Shape, dtypes, mode
from ...core.elementwise import add
from ...core.sums import plan_reduce, reduce
from .. import bounds
from ..plans import axis, ceil_div, ints
from ..tiles import PIECES, SPAN
from . import Gradients, Path

LONGEST_LINE = 1 << 16  # that one task does alone. A longer one is slow, and its sum loses digits
SHORT_LINE = 256  # is done sooner by one lane than by the several launches of a composite
ENOUGH_LINES = 8  # to fill a SIMD vector
FEWEST_PIECES = 8  # that repay building a table, rather than launching a copy for each
NEARBY_BITS = 30  # offsets that differ only in these bits are near enough for an int to span


def _rows(x: Array) -> tuple[int, int]:
    """How many rows there are, and how long each is."""
    n = x.shape[-1]
    return x.size // n, n


def as_lines(x: Array, dim: int) -> tuple[int, int, int]:
    """The shape as (outer, n, inner), where `dim` is the middle one."""
    outer = math.prod(x.shape[:dim])
    inner = math.prod(x.shape[dim + 1 :])
    return outer, x.shape[dim], inner


class Softmax(Path):
    files = ("softmax",)
    is_log = False

    def forward(self, x: Array) -> Any:
        rows, n = _rows(x)
        probabilities = x.new()
        logs = x.new() if self.is_log else None
        self.run("softmax", rows, 4 * x.size, probabilities, logs, x, rows, n)
        if logs:
            return logs, probabilities
        return probabilities

    def gradients(self, g: Array, needed: list[bool], probabilities: Array) -> Gradients:
        rows, n = _rows(probabilities)
        dx = g.reused_or_new()
        self.run("softmax_backward", rows, 4 * g.size, dx, g, probabilities, self.is_log, rows, n)
        return [dx]


class LogSoftmax(Softmax):
    is_log = True


class CrossEntropy(Path):
    files = ("softmax",)
    are_logs = False  # whether x holds log-probabilities already

    def forward(self, x: Array, labels: Array, *, ignored: int, is_mean: bool) -> Any:
        rows, n = _rows(x)
        losses = x.new(labels.shape)
        image = self.as_image(x)
        if image:
            self.run_on_pixels("cross_entropy_of_pixels", image, losses, image, labels, ignored)
        else:
            work = rows if self.are_logs else 4 * x.size
            args = (losses, x, self.are_logs, labels, ignored, rows, n)
            self.run("cross_entropy", rows, work, *args)
        if not is_mean:
            return losses
        mean = x.new(())
        count = x.new(())  # of the labels that are not ignored
        self.run("mean_loss", 1, rows, mean, count, losses, labels, ignored, rows, n)
        return mean, count

    def gradients(
        self,
        g: Array,
        needed: list[bool],
        x: Array,
        labels: Array,
        count: Array | None = None,
        *,
        ignored: int,
        is_mean: bool,
    ) -> Gradients:
        image = self.as_image(x)
        if image:
            dx = image.new()
            name = "cross_entropy_of_pixels_backward"
            self.run_on_pixels(name, image, dx, g, count, image, labels, ignored)
            return [dx.view(x.shape, x.strides), None]
        rows, n = _rows(x)
        dx = x.new()
        logits = None if self.are_logs else x
        args = (dx, g, count, logits, labels, ignored, rows, n)
        self.run("cross_entropy_backward", rows, 4 * x.size, *args)
        return [dx, None]

    def as_image(self, x: Array) -> Array | None:
        """`x` with its classes back in dimension 1, if that is how it lies."""
        if x.layout.is_contiguous or self.are_logs or len(x.shape) < 3:
            return None
        pixel_dims = range(1, len(x.shape) - 1)
        image = x.permute((0, -1, *pixel_dims))
        return image if image.layout.is_contiguous else None

    def run_on_pixels(self, name: str, image: Array, out: Array, *args: Any) -> None:
        batch, classes, pixels = as_lines(image, 1)
        tasks = batch * self.bands(image, pixels)
        self.run(name, tasks, 4 * image.size, out, *args, batch, classes, pixels)


class NllLoss(CrossEntropy):
    are_logs = True


class FirstExtreme(Path):
    """argmax and argmin."""

    def accepts(self, x: Array, *, op: Elementwise, dim: int, keepdim: bool) -> bool:
        """A lane goes down a whole line. If that is long, there must be lines enough."""
        outer, n, inner = as_lines(x, dim)
        if n <= SHORT_LINE:
            return True
        side_by_side = inner if inner > 1 else outer
        return n <= LONGEST_LINE and side_by_side >= ENOUGH_LINES

    def forward(self, x: Array, *, op: Elementwise, dim: int, keepdim: bool) -> Array:
        shape, _ = plan_reduce(x.shape, (dim,), keepdim)
        out = x.new(shape, dtypes.int64)
        kernel = self.device.reductions(op.value, x.dtype)["first_extreme"]
        tasks = self.bands(x, out.size)
        outer, n, inner = as_lines(x, dim)
        self.device.run_tasks(kernel, tasks, x.size, out, x.contiguous(), outer, n, inner)
        bounds.note(out, bounds.between(0, n - 1))
        return out


class Cumsum(Path):
    files = ("cumsum",)

    def accepts(self, x: Array, *, dim: int) -> bool:
        if not x.dtype.is_floating_point:  # integers would lose their known bounds
            return False
        return bool(x.shape) and x.shape[dim] <= LONGEST_LINE

    def forward(self, x: Array, *, dim: int, backwards: bool = False) -> Array:
        outer, n, inner = as_lines(x, dim)
        out = x.new()
        tasks = self.bands(x, outer * inner)
        self.run("cumsum", tasks, 4 * x.size, out, x, backwards, outer, n, inner)
        return out

    def gradients(self, g: Array, needed: list[bool], *, dim: int) -> Gradients:
        return [self.forward(g, dim=dim, backwards=True)]


class Variance(Path):
    """The workspace holds each line's mean less its first element, which loses fewer digits."""

    files = ("moments", "variance")
    # x0 is g, x1 is x, x2 + x3 is the mean, x4 the degrees of freedom, and x5 the result.
    variance_dx = Formula("variance_dx", "y0 = x0 * (x1 - x2 - x3) * 2 / x4;")
    std_dx = Formula("std_dx", "y0 = x5 == 0 ? 0 : x0 * (x1 - x2 - x3) / (x4 * x5);")

    def accepts(self, x: Array, *, dims: Shape, **settings: Any) -> bool:
        _, passes = plan_reduce(x.shape, dims, True)
        if len(passes) != 1:
            return False
        _, n, _ = passes[0]
        return n <= LONGEST_LINE

    def forward(
        self, x: Array, *, dims: Shape, keepdim: bool, freedom: float, is_root: bool
    ) -> tuple[Array, ...]:
        shape, _ = plan_reduce(x.shape, dims, keepdim)
        kept_shape, passes = plan_reduce(x.shape, dims, True)
        outer, n, inner = passes[0]
        out = x.new(shape)
        means = x.new(kept_shape)
        tasks = outer * self.bands(x, inner)
        name = "variance_of_rows" if inner == 1 else "variance_of_columns"
        self.run(name, tasks, 2 * x.size, out, means, x, freedom, is_root, outer, n, inner)
        if is_root:
            return out, means, out
        return out, means

    def gradients(
        self,
        g: Array,
        needed: list[bool],
        x: Array,
        means: Array,
        std: Array | None = None,
        *,
        freedom: float,
        **settings: Any,
    ) -> Gradients:
        firsts = x.view(means.shape, x.strides)
        inputs: list[Any] = [g.reshape(means.shape), x, firsts, means, freedom]
        formula = self.variance_dx
        if std:
            inputs.append(std.reshape(means.shape))
            formula = self.std_dx
        dx = x.new()
        self.device.map(formula, x.dtype, (dx,), inputs)
        return [dx]


class SumOfSquares(Path):
    """Of all the elements of several arrays, in a launch for each. It has no gradient."""

    files = Variance.files

    def accepts(self, *xs: Array) -> bool:
        kinds = {(x.dtype, x.device) for x in xs}
        return len(kinds) == 1

    def forward(self, *xs: Array) -> Array:
        spans = [ceil_div(x.size, SPAN) for x in xs]
        partial_sums = xs[0].new((sum(spans),))
        first = 0
        for x, count in zip(xs, spans):
            out = partial_sums.view((count,), (1,), first)
            self.run("squares", count, x.size // 2, out, x, x.size)
            first += count
        return reduce(add, 0, partial_sums, (0,))


def _neighbourhood(x: Array) -> tuple[int, int]:
    """One launch stacks pieces from one buffer, near enough for an int to say where they are."""
    return id(x.storage.buffer), x.offset >> NEARBY_BITS


class Stack(Path):
    """Many small pieces, such as the items of a batch, in a launch or two rather than one each."""

    def accepts(self, *pieces: Any, out: Array) -> bool:
        if mode.recorder is not None:  # a replay moves the pieces, and this table would be wrong
            return False
        if len(pieces) < FEWEST_PIECES or out.size > SPAN * len(pieces):
            return False
        if set(map(type, pieces)) != {Array}:
            return False
        kinds = {(x.dtype, x.strides) for x in pieces}
        return len(kinds) == 1

    def forward(self, *pieces: Array, out: Array) -> None:
        done = 0
        for _, group in groupby(pieces, _neighbourhood):
            neighbours = list(group)
            for start in range(0, len(neighbours), PIECES):
                some = neighbours[start : start + PIECES]
                self.launch(some, out.index([done]))
                done += len(some)
        if out.dtype.kind == dtypes.INTEGER:
            known = set(map(bounds.of, pieces))
            bounds.note(out, bounds.union(*known))

    def launch(self, pieces: list[Array], out: Array) -> None:
        kernel = self.device.program(out.dtype, "index")["stack"]
        first = pieces[0]
        count = len(pieces)
        offsets = ints(*[x.offset - first.offset for x in pieces])
        table = offsets.ljust(4 * PIECES)  # the kernel takes that many ints, of 4 bytes
        elements = axis(first.shape, first.strides)
        work = count * first.size
        self.device.run_tasks(kernel, count, work, out, first, table, count, elements, first.size)


class Dropout(Path):
    files = ("random",)

    def forward(self, x: Array, mask: Any, out: Array) -> Array:
        # This goes first, because a replay gives the mask's numbers to the very next launch.
        x = x.contiguous()
        tasks = ceil_div(x.size, SPAN)
        self.run("dropout", tasks, 2 * x.size, out, x, x.size, *mask.arguments())
        return out


class KnownBounds(Path):
    """No kernel, but what the device has noted of an array's integers."""

    def forward(self, x: Array) -> bounds.Bounds:
        return bounds.of(x)
