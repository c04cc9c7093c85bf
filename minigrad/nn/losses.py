"""Loss functions. `reduction` is "mean", "sum" or "none"."""

from __future__ import annotations

import warnings

from ..core.arguments import integer, tensors
from ..core.tensor import Tensor
from ..ops import indexing
from ..ops.arguments import floats
from ..ops.softmax import row_losses


def _reduced(name: str, losses: Tensor, reduction: str) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{name}: reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    return losses if reduction == "none" else getattr(losses, reduction)()


def cross_entropy(
    input: Tensor, target: Tensor, *, ignore_index: int = -100, reduction: str = "mean"
) -> Tensor:
    """-log softmax(input)[target], with the classes along dimension 1.

    The target holds class numbers, or is a distribution over classes in the shape of the input.
    """
    name, ignored = "cross_entropy", integer("cross_entropy", ignore_index)
    floats(name, input)
    tensors(name, target)
    classes = min(1, input.ndim - 1)
    if target.is_floating_point() and target.shape == input.shape and input.ndim:
        return _reduced(name, -(target * input.log_softmax(classes)).sum(classes), reduction)
    scores = input.permute(0, *range(2, input.ndim), 1) if input.ndim > 2 else input
    if not input.ndim or target.shape != scores.shape[:-1]:
        raise ValueError(f"{name}: input {input.shape} does not fit target {target.shape}")
    lowest, highest = indexing.check_range(name, target, 0, scores.shape[-1], ignored)
    losses = row_losses(scores, target.long(), ignored=ignored)
    if reduction == "mean" and lowest <= ignored <= highest:
        return losses.sum() / (target != ignored).sum()
    return _reduced(name, losses, reduction)


def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """(input - target)^2."""
    tensors("mse_loss", input, target)
    errors = (input - target) ** 2
    if input.shape != target.shape:
        message = f"mse_loss: input {input.shape} and target {target.shape} were broadcast"
        warnings.warn(f"{message} to {errors.shape}, which is seldom meant", stacklevel=2)
    return _reduced("mse_loss", errors, reduction)


def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, *, reduction: str = "mean"
) -> Tensor:
    """-target log p - (1 - target) log(1 - p), for p = sigmoid(input), without overflow."""
    name = "binary_cross_entropy_with_logits"
    tensors(name, input, target)
    if input.shape != target.shape:
        raise ValueError(f"{name}: input {input.shape} does not fit target {target.shape}")
    # log(1 + e^x) = m + log(1 + e^(x - 2m)) for m = x or 0. Unlike abs, this has no kink at zero.
    m = input.where(input > 0, 0)
    return _reduced(name, m - input * target + (input - 2 * m).exp().log1p(), reduction)
