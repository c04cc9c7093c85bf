"""Softmax, and the loss that is built on it."""

from collections.abc import Sequence
from typing import Any

from ..core import Operation, Tensor, dim_of, from_array
from ..core.arguments import numpy_names
from . import elementary as ew
from .arguments import floats
from .creation import positions
from .fused import Fused
from .widening import rounded_once


def _shifted(x: Tensor, dim: int) -> Tensor:
    """Softmax does not change when a constant is subtracted, and then exp cannot overflow."""
    return x - x.detach().amax(dim, keepdim=True) if x.numel() else x


class Softmax(Fused):
    """Along the last dimension. The result alone is enough for backward."""

    inputs = ("x",)

    def composite(self, x: Tensor, dim: int = -1) -> Tensor:
        terms = _shifted(x, dim).exp()
        return terms / terms.sum(dim, keepdim=True)

    def saves(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return ("out",)

    def differentiable_gradients(self, node: Operation, g: Tensor, *_: Any) -> list[Tensor]:
        out = node.tensor("out")
        return [out * (g - (g * out).sum(-1, keepdim=True))]


class LogSoftmax(Fused):
    """Along the last dimension. Its workspace, the softmax itself, is enough for backward."""

    inputs = ("x",)

    def composite(self, x: Tensor, dim: int = -1) -> Tensor:
        shifted = _shifted(x, dim)
        return shifted - shifted.exp().sum(dim, keepdim=True).log()

    def saves(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return ()

    def differentiable_gradients(self, node: Operation, g: Tensor, *_: Any) -> list[Tensor]:
        out = from_array(from_array(node.array("workspace")).log()._array, node)
        return [g - out.exp() * g.sum(-1, keepdim=True)]


class CrossEntropy(Fused):
    """One loss for each row of scores, and 0 for the ignored label; or the mean of the others."""

    inputs = ("x", "labels")

    def logs(self, x: Tensor) -> Tensor:
        return log_softmax(x, -1)

    def composite(self, x: Tensor, labels: Tensor, *, ignored: int, is_mean: bool) -> Tensor:
        labels = labels.unsqueeze(-1)
        counts = labels != ignored
        losses = ew.where((positions(x, -1) == labels) & counts, -self.logs(x), 0).sum(-1)
        return losses.sum() / counts.sum() if is_mean else losses


class NllLoss(CrossEntropy):
    """The same for scores that are log-probabilities already."""

    def logs(self, x: Tensor) -> Tensor:
        return x

    def record(self, values: list[Any], *rest: Any) -> Operation:
        """The gradient does not depend on the scores, so any numbers in their shape will do."""
        x, labels = values
        return super().record([x.new(()).expand(x.shape), labels.copy()], *rest)


_softmax = Softmax("softmax")
_log_softmax = LogSoftmax("log_softmax")
cross_entropy = CrossEntropy("cross_entropy")
nll_loss = NllLoss("nll_loss")


@rounded_once
def _along(x: Tensor, op: Fused, dim: int) -> Tensor:
    """The fast paths are for the last dimension."""
    return op.composite(x, dim)


@numpy_names
def softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`."""
    if dtype is not None:
        input = input.to(dtype)
    floats("softmax", input)
    is_last = dim_of("softmax", dim, input.ndim) == input.ndim - 1
    return _softmax(input) if is_last else _along(input, _softmax, dim)


@numpy_names
def log_softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """log(softmax(input)), without the underflow."""
    if dtype is not None:
        input = input.to(dtype)
    floats("log_softmax", input)
    is_last = dim_of("log_softmax", dim, input.ndim) == input.ndim - 1
    return _log_softmax(input) if is_last else _along(input, _log_softmax, dim)
