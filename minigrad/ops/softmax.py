"""Softmax, and the loss that is built on it."""

from collections.abc import Sequence
from typing import Any

from ..core import Operation, Tensor, dim_of
from . import elementary as ew
from .arguments import floats, numpy_names
from .creation import positions
from .fused import Fused


def _shifted(x: Tensor, dim: int) -> Tensor:
    """Softmax does not change when a constant is subtracted, and then exp cannot overflow."""
    return x - x.detach().amax(dim, keepdim=True) if x.numel() else x


class Softmax(Fused):
    """Along the last dimension. The result alone is enough for backward."""

    inputs = ("x",)

    def composite(self, x: Tensor, dim: int = -1) -> Tensor:
        terms = _shifted(x, dim).exp()
        return terms / terms.sum(dim, keepdim=True)

    def keeps(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return ("out",)

    def differentiable_gradients(self, node: Operation, g: Tensor, *_: Any) -> list[Tensor]:
        out = node.recall("out")
        return [out * (g - (g * out).sum(-1, keepdim=True))]


class CrossEntropy(Fused):
    """One loss for each row of scores, and 0 for the ignored label; or the mean of the others."""

    inputs = ("x", "labels")

    def composite(self, x: Tensor, labels: Tensor, *, ignored: int, is_mean: bool) -> Tensor:
        labels = labels.unsqueeze(-1)
        counts = labels != ignored
        losses = ew.where((positions(x, -1) == labels) & counts, -log_softmax(x, -1), 0).sum(-1)
        return losses.sum() / counts.sum() if is_mean else losses


_softmax, label_losses = Softmax("softmax"), CrossEntropy("cross_entropy")


@numpy_names
def softmax(input: Tensor, dim: int) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`."""
    floats("softmax", input)
    is_last = dim_of("softmax", dim, input.ndim) == input.ndim - 1
    return _softmax(input) if is_last else _softmax.composite(input, dim)


@numpy_names
def log_softmax(input: Tensor, dim: int) -> Tensor:
    """log(softmax(input)), without the underflow."""
    floats("log_softmax", input)
    shifted = _shifted(input, dim_of("log_softmax", dim, input.ndim))
    return shifted - shifted.exp().sum(dim, keepdim=True).log()
