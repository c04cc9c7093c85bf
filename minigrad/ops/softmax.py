"""Softmax, and the loss that is built on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..backend.array import Array
from . import elementwise as ew
from .arguments import dim_of, floats, numpy_names
from .copying import positions
from .fused import Fused
from .op import Operation

if TYPE_CHECKING:
    from ..tensor import Tensor


def _on_rows(name: str, like: Any, *args: Any) -> None:
    """Run a kernel of softmax.cl over the rows of an array shaped like `like`."""
    device, n = like.device, like.shape[-1]
    rows = like.size // n
    device.run(device.kernel("softmax", name, like.dtype), rows, 4 * like.size, *args, rows, n)


def _shifted(x: Tensor, dim: int) -> Tensor:
    """Softmax does not change when a constant is subtracted, and then exp cannot overflow."""
    return x - x.detach().amax(dim, keepdim=True) if x.numel() else x


class Softmax(Fused):
    """Along the last dimension. The result alone is enough for backward."""

    inputs = ("x",)

    def composite(self, x: Tensor) -> Tensor:
        terms = _shifted(x, -1).exp()
        return terms / terms.sum(-1, keepdim=True)

    def forward(self, x: Array) -> Any:
        out = x.new()
        _on_rows("softmax", x, out, x.dense())
        return out

    def keeps(self, needed: tuple[bool, ...]) -> Sequence[str]:
        return ("out",)

    def gradients(self, g: Array, needed: list[bool], out: Array) -> Any:
        dx = out.new()
        _on_rows("softmax_backward", out, dx, g.dense(), out)
        return [dx]

    def differentiable_gradients(self, node: Operation, g: Tensor, needed: list[bool]) -> Any:
        out = node.recall("out", g)
        return [out * (g - (g * out).sum(-1, keepdim=True))]


class CrossEntropy(Fused):
    """One loss for each row of scores, and 0 where the label is the ignored one."""

    inputs = ("x", "labels")

    def composite(self, x: Tensor, labels: Tensor, *, ignored: int) -> Tensor:
        labels = labels.unsqueeze(-1)
        chosen = (positions(x, -1) == labels) & (labels != ignored)
        return ew.where(chosen, -log_softmax(x, -1), 0).sum(-1)

    def forward(self, x: Array, labels: Array, *, ignored: int) -> Any:
        loss = x.new(labels.shape)
        _on_rows("cross_entropy", x, loss, x.dense(), labels.dense(), ignored)
        return loss

    def gradients(
        self, g: Array, needed: list[bool], x: Array, labels: Array, *, ignored: int
    ) -> Any:
        dx, g = x.new(), g.reshape((g.size,))
        _on_rows(
            "cross_entropy_backward", x, dx, g, g.strides[0], x.dense(), labels.dense(), ignored
        )
        return [dx, None]


_softmax, row_losses = Softmax("softmax"), CrossEntropy("cross_entropy")


@numpy_names
def softmax(input: Tensor, dim: int) -> Tensor:
    """exp(input), scaled to sum to 1 along `dim`."""
    floats("softmax", input)
    if dim_of("softmax", dim, input.ndim) == input.ndim - 1:
        return _softmax(input)
    if input.ndim == 0:
        return _softmax.composite(input)
    return _softmax(input.transpose(dim, -1)).transpose(dim, -1).contiguous()


@numpy_names
def log_softmax(input: Tensor, dim: int) -> Tensor:
    """log(softmax(input)), without the underflow."""
    floats("log_softmax", input)
    shifted = _shifted(input, dim_of("log_softmax", dim, input.ndim))
    return shifted - shifted.exp().sum(dim, keepdim=True).log()
