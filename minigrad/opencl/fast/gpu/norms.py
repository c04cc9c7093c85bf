"""The normalisations and the variance: reductions find the statistics, and a map applies them.

The three norms differ only in which numbers share a mean, and which share a weight. Each says so
by three shapes: that of x, and those of the statistics and the weight, which broadcast to it.
"""

import math
from typing import Any, NamedTuple

from ....core import Array, Operand, Shape
from ....core.sums import plan_reduce
from ...gpu.reductions import fold
from .. import Gradients, Path, rows
from . import formula

DEVIATION = formula("deviation", "y0 = deviation(x0, x1);")
MOMENTS = formula("moments", "y0 = deviation(x0, x1);", "y1 = squared_deviation(x0, x1);")
SQUARES = formula("squares", "y0 = squared_deviation(x0 - x1, x2);")
ROOT = formula("root", "y0 = sqrt(x0);")
# x0 to x2 are the centre, the mean and the mean square, and x3 is n / (n - 1).
STATISTICS = formula("statistics", "y0 = x0 + x1;", "y1 = variance_of(x1, x2) * x3;")

# In these x0 is x, x1 to x3 are its centre, mean and mean square, x4 is eps, and x5 the weight.
_Z = "real z = standardised(x0, x1, x2, x3, x4);"
NORM = formula("norm", _Z, "y0 = z * x5 + x6;")  # x6 is the bias
NORM_SUMS = formula("norm_sums", _Z, "y0 = x6 * x5;", "y1 = y0 * z;")  # x6 is g
NORM_DX = formula(  # x7 and x8 are the means of those two, and x9 is the gradient so far
    "norm_dx", _Z, "y0 = norm_dx(x6 * x5, z, scale_of(x2, x3, x4), x7, x8) + x9;"
)


class Shapes(NamedTuple):
    x: Shape
    statistics: Shape
    weight: Shape

    @property
    def terms(self) -> int:
        """How many numbers share a mean."""
        return math.prod(self.x) // math.prod(self.statistics)


def _seen_as(x: Array | None, shape: Shape, missing: float) -> Operand:
    return x.contiguous().reshape(shape) if x else missing


class _Norm(Path):
    """The workspace has a row each for the centre, the mean and the mean square of terms.cl."""

    is_centred = True

    def shapes(self, x: Shape, **settings: Any) -> Shapes:
        raise NotImplementedError

    def moments(self, workspace: Array, shapes: Shapes) -> list[Any]:
        centre, mean, square = [workspace.index([i]).reshape(shapes.statistics) for i in range(3)]
        if self.is_centred:
            return [centre, mean, square]
        return [0, 0, square]

    def forward(
        self, x: Array, weight: Array | None, bias: Array | None, *, eps: float, **settings: Any
    ) -> tuple[Array, ...]:
        shapes = self.shapes(x.shape, **settings)
        out = x.new()
        x = x.contiguous().reshape(shapes.x)
        workspace = x.new((3, math.prod(shapes.statistics)))
        centre, mean, square = self.moments(workspace, shapes)
        if self.is_centred:
            firsts = x.view(shapes.statistics, x.strides)  # counting from these cannot overflow
            fold(DEVIATION, [centre], [x, firsts], over=shapes.terms, plus=firsts)
            fold(MOMENTS, [mean, square], [x, centre], over=shapes.terms)
        else:
            fold(SQUARES, [square], [x, 0, 0], over=shapes.terms)
        affine = [_seen_as(weight, shapes.weight, 1), _seen_as(bias, shapes.weight, 0)]
        inputs = [x, centre, mean, square, eps, *affine]
        self.device.map(NORM, x.dtype, [out.reshape(shapes.x)], inputs)
        return out, workspace

    def gradients(
        self,
        g: Any,
        needed: list[bool],
        x: Array,
        weight: Array | None,
        bias: Array | None,
        workspace: Array,
        *,
        eps: float,
        totals: Any = (None,),
        **settings: Any,
    ) -> Gradients:
        shapes = self.shapes(x.shape, **settings)
        g = g.contiguous()
        upstream = g.reshape(shapes.x)
        for_z = [_seen_as(x, shapes.x, 0), *self.moments(workspace, shapes), eps]
        dx = dweight = dbias = None
        if needed[1] or needed[2]:  # first, since dx may be written over g
            sums = [x.new(shapes.weight), x.new(shapes.weight)]
            fold(NORM_SUMS, sums, [*for_z, 1, upstream])
            dbias, dweight = [each.reshape((each.size,)) for each in sums]
        if needed[0]:
            inputs = [*for_z, _seen_as(weight, shapes.weight, 1), upstream]
            h_mean = x.new(shapes.statistics)
            hz_mean = x.new(shapes.statistics)
            fold(NORM_SUMS, [h_mean, hz_mean], inputs, over=shapes.terms)
            inputs += [h_mean if self.is_centred else 0, hz_mean, _seen_as(totals[0], shapes.x, 0)]
            dx = g.reused_or_new()
            self.device.map(NORM_DX, x.dtype, [dx.reshape(shapes.x)], inputs)
        return [dx, dweight, dbias]


class LayerNorm(_Norm):
    adds_into = (0,)  # in a transformer, x also goes around the norm

    def shapes(self, x: Shape, **settings: Any) -> Shapes:
        count = math.prod(x[:-1])
        return Shapes((count, x[-1]), (count, 1), (1, x[-1]))


class RMSNorm(LayerNorm):
    is_centred = False


class GroupNorm(_Norm):
    def shapes(self, x: Shape, **settings: Any) -> Shapes:
        batch = x[0]
        groups = settings["groups"]
        channels = x[1] // groups
        whole = (batch, groups, channels, math.prod(x[2:]))
        return Shapes(whole, (batch, groups, 1, 1), (1, groups, channels, 1))


class BatchNorm(_Norm):
    def shapes(self, x: Shape, **settings: Any) -> Shapes:
        by_channel = (1, x[1], 1)
        return Shapes((*x[:2], math.prod(x[2:])), by_channel, by_channel)

    def forward(self, x: Array, *affine: Any, **settings: Any) -> tuple[Array, ...]:
        """Also gives the means and the unbiased variances, for the running averages."""
        out, workspace = super().forward(x, *affine, **settings)
        channels = x.shape[1]
        n = x.size // channels
        statistics = x.new((2, channels))
        results = [statistics.index([i]) for i in range(2)]
        moments = [workspace.index([i]) for i in range(3)]
        self.device.map(STATISTICS, x.dtype, results, [*moments, n / (n - 1)])
        return out, statistics, workspace

    def gradients(self, g: Any, *rest: Any, **settings: Any) -> Gradients:
        return super().gradients(g[0], *rest, **settings)  # the statistics have no gradient


class Variance(rows.Variance):
    def accepts(self, x: Array, **settings: Any) -> bool:
        return True

    def forward(
        self, x: Array, *, dims: Shape, keepdim: bool, freedom: float, is_root: bool
    ) -> tuple[Array, ...]:
        shape, _ = plan_reduce(x.shape, dims, keepdim)
        kept_shape, _ = plan_reduce(x.shape, dims, True)
        out = x.new(shape)
        means = x.new(kept_shape)
        x = x.contiguous()
        firsts = x.view(kept_shape, x.strides)
        fold(DEVIATION, [means], [x, firsts], over=x.size // means.size)
        fold(SQUARES, [out.reshape(kept_shape)], [x, firsts, means], over=freedom)
        if not is_root:
            return out, means
        self.device.map(ROOT, x.dtype, [out], [out])
        return out, means, out
