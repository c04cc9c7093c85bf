"""Softmax and cross-entropy.

softmax.cl gives each row a work-group, and does all in one launch. That suits a GPU too, unless the
rows are long, as a language model's are, or run across memory, as an image's classes do. For those,
one reduction finds each row's top score, another its sum, and a map does the rest.
"""

import math
from typing import Any

from ....core import Array
from ....core.array import COPY
from ...gpu.reductions import fold
from .. import Gradients, rows
from . import EXACT_IN_FLOAT32, MAXIMUM, formula

LONGEST_ROW = 2048  # that one work-group takes: 32 numbers for each work-item
MOST_LOSSES = 4096  # that one work-group takes the mean of

# In these x0 is a score, x1 its row's top, and x2 the row's sum of exps.
EXPS = formula("exps", "y0 = exp(x0 - x1);")
SOFTMAX = formula("softmax", "y0 = probability(x0, x1, x2);")
LOG_SOFTMAX = formula("log_softmax", SOFTMAX.c, "y1 = log_probability(x0, x1, x2);")
# Here x0 is g, x1 the probability, and x2 the row's sum of g y, or for logarithms of g.
WEIGHTED = formula("weighted", "y0 = x0 * x1;")
SOFTMAX_DX = formula("softmax_dx", "y0 = x1 * (x0 - x2);")
LOG_SOFTMAX_DX = formula("log_softmax_dx", "y0 = x0 - x1 * x2;")

# In these x1 is the label, and x2 the one that is ignored.
CHOSEN = formula("chosen", "y0 = k == x1 && x1 != x2 ? x0 : 0;")  # x0 is a score
NLL = formula("nll", "y0 = x1 == x2 ? 0 : -x0;")  # x0 is the chosen score
LOSS = formula("loss", "y0 = x1 == x2 ? 0 : -log_probability(x0, x3, x4);")  # with its top and sum
TOTALS = formula("totals", "y0 = x0;", "y1 = x1 != x2;")  # x0 is a loss
MEAN = formula("mean", "y0 = x0 / x1;")
# x0 is g, which x3 rows share, and x4 is the class. x5 to x7 are its score, the top and the sum.
_WEIGHT = "real weight = x1 == x2 ? 0 : x0 / x3;"
NLL_DX = formula("nll_dx", _WEIGHT, "y0 = x4 == x1 ? -weight : 0;")
LOSS_DX = formula("loss_dx", _WEIGHT, "y0 = weight * (probability(x5, x6, x7) - (x4 == x1));")


def _one_a_row(x: Array) -> Array:
    return x.new((*x.shape[:-1], 1))


def _top_and_sum(x: Array) -> list[Array]:
    top = _one_a_row(x)
    total = _one_a_row(x)
    fold(COPY, [top], [x], MAXIMUM, -math.inf)
    fold(EXPS, [total], [x, top])
    return [top, total]


class Softmax(rows.Softmax):
    def forward(self, x: Array) -> Any:
        if x.shape[-1] <= LONGEST_ROW:
            return super().forward(x)
        inputs = [x, *_top_and_sum(x)]
        probabilities = x.new()
        if not self.is_log:
            self.device.map(SOFTMAX, x.dtype, [probabilities], inputs)
            return probabilities
        logs = x.new()
        self.device.map(LOG_SOFTMAX, x.dtype, [probabilities, logs], inputs)
        return logs, probabilities

    def gradients(self, g: Array, needed: list[bool], probabilities: Array) -> Gradients:
        if g.shape[-1] <= LONGEST_ROW:
            return super().gradients(g, needed, probabilities)
        total = _one_a_row(g)
        fold(WEIGHTED, [total], [g, 1 if self.is_log else probabilities])
        dx = g.reused_or_new()
        rule = LOG_SOFTMAX_DX if self.is_log else SOFTMAX_DX
        self.device.map(rule, g.dtype, [dx], [g, probabilities, total])
        return [dx]


class LogSoftmax(Softmax):
    is_log = True


class CrossEntropy(rows.CrossEntropy):
    """The host has refused the labels that are out of range, but for the ignored one."""

    def accepts(self, x: Array, labels: Array, **settings: Any) -> bool:
        return x.shape[-1] < EXACT_IN_FLOAT32

    def is_small(self, x: Array, labels: Array) -> bool:
        return x.shape[-1] <= LONGEST_ROW and labels.size <= MOST_LOSSES and not self.as_image(x)

    def forward(self, x: Array, labels: Array, *, ignored: int, is_mean: bool) -> Any:
        if self.is_small(x, labels):
            return super().forward(x, labels, ignored=ignored, is_mean=is_mean)
        losses = x.new(labels.shape)
        by_row = losses.reshape((*labels.shape, 1))
        labels = labels.reshape(by_row.shape)
        fold(CHOSEN, [by_row], [x, labels, ignored])
        if self.are_logs:
            self.device.map(NLL, x.dtype, [by_row], [by_row, labels, ignored])
        else:
            self.device.map(LOSS, x.dtype, [by_row], [by_row, labels, ignored, *_top_and_sum(x)])
        if not is_mean:
            return losses
        mean = x.new(())
        count = x.new(())  # of the labels that are not ignored
        single = (1,) * len(by_row.shape)
        fold(TOTALS, [mean.reshape(single), count.reshape(single)], [by_row, labels, ignored])
        self.device.map(MEAN, x.dtype, [mean], [mean, count])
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
        if self.is_small(x, labels):
            return super().gradients(g, needed, x, labels, count, ignored=ignored, is_mean=is_mean)
        image = self.as_image(x)
        dx = image.new().view(x.shape, x.strides) if image else x.new()
        classes = x.new(x.shape[-1:])
        self.device.count(classes, 0, 1)
        by_row = [each.reshape((*each.shape, 1)) for each in (g, labels)]
        inputs: list[Any] = [*by_row, ignored, count or 1, classes]
        if self.are_logs:
            self.device.map(NLL_DX, x.dtype, [dx], inputs)
        else:
            self.device.map(LOSS_DX, x.dtype, [dx], [*inputs, x, *_top_and_sum(x)])
        return [dx, None]


class NllLoss(CrossEntropy):
    are_logs = True
