"""Loss functions. `reduction` is "mean", "sum" or "none"."""

import math

from ...caller import warn
from ...core import Op, Tensor, integer, layout, tensors
from ...core.dtypes import int64
from ...ops import elementary as ew
from ...ops import indexing, softmax
from ...ops.arguments import floats
from ...ops.checks import check_between
from ...ops.widening import rounded_once

# With more classes than this, it pays to copy the scores of each pixel side by side.
MOST_PLANES = 256
PLANES_A_PIXEL = 4


def _reduced(name: str, losses: Tensor, reduction: str, weight: Tensor | None = None) -> Tensor:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{name}: reduction must be 'mean', 'sum' or 'none', got {reduction!r}")
    _check_weight(name, weight, losses)
    if weight is not None:
        losses = losses * weight
    if reduction == "mean":
        return losses.mean()
    if reduction == "sum":
        return losses.sum()
    return losses


def _check_weight(name: str, weight: Tensor | None, losses: Tensor) -> None:
    """A weight that made the losses larger would count each of them several times."""
    if weight is None:
        return
    tensors(name, weight)
    if not layout.broadcasts_to(weight.shape, losses.shape):
        raise RuntimeError(f"{name}: weight {weight.shape} does not fit input {losses.shape}")


def _by_class(name: str, input: Tensor, weight: Tensor | None) -> Tensor:
    """The input with its classes moved from dimension 1 to the end."""
    floats(name, input, weight)
    scores = input
    if input.ndim > 2:
        scores = input.movedim(1, -1)
        if not _is_read_as_planes(input):
            scores = scores.contiguous()
    if not input.ndim or (weight is not None and weight.shape != scores.shape[-1:]):
        raise ValueError(f"{name}: input {input.shape} needs classes, and one weight for each")
    return scores


def _is_read_as_planes(input: Tensor) -> bool:
    """A few planes of many pixels, one for each class, are read fastest as they lie."""
    pixels = math.prod(input.shape[2:])
    return input.is_contiguous() and input.shape[1] <= min(MOST_PLANES, PLANES_A_PIXEL * pixels)


def _from_labels(
    op: Op, name: str, scores: Tensor, target: Tensor, weight: Tensor | None, ignored: int,
    reduction: str, smoothing: float = 0.0,
) -> Tensor:  # fmt: skip
    """With smoothing, the scores must be log-probabilities."""
    tensors(name, target)
    if target.shape != scores.shape[:-1]:
        raise ValueError(f"{name}: input {scores.shape} does not fit target {target.shape}")
    classes = scores.shape[-1]
    ignored = int64.number(integer(name, ignored))
    indexing.check_range(name, target, 0, classes, ignored)
    target = target.long()
    if reduction == "mean" and weight is None and not smoothing:
        return op(scores, target, ignored=ignored, is_mean=True)
    counts = target != ignored
    weights = counts
    losses = op(scores, target, ignored=ignored, is_mean=False)
    if weight is not None:
        weights = weight[target.clamp(0, classes - 1)].where(counts, 0)
        losses = losses * weights
    if smoothing:
        spread = (scores if weight is None else scores * weight).mean(-1)
        losses = (1 - smoothing) * losses - smoothing * spread.where(counts, 0)
    if reduction == "mean":
        return losses.sum() / weights.sum()
    return _reduced(name, losses, reduction)


@rounded_once
def nll_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, ignore_index: int = -100,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """-input[target], for log-probabilities with the classes along dimension 1."""
    logs = _by_class("nll_loss", input, weight)
    return _from_labels(softmax.nll_loss, "nll_loss", logs, target, weight, ignore_index, reduction)


@rounded_once
def cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, ignore_index: int = -100,
    reduction: str = "mean", label_smoothing: float = 0.0,
) -> Tensor:  # fmt: skip
    """-log softmax(input)[target], with the classes along dimension 1.

    The target holds class numbers, or is a distribution over classes in the shape of the input.
    """
    name = "cross_entropy"
    smoothing = label_smoothing
    scores = _by_class(name, input, weight)
    tensors(name, target)
    if not 0 <= smoothing <= 1:
        raise ValueError(f"{name}: label_smoothing must be between 0 and 1, got {smoothing}")
    if target.is_floating_point() and target.shape == input.shape:
        if ignore_index >= 0:
            raise RuntimeError(f"{name}: ignore_index needs class numbers as the target")
        weights = _by_class(name, target, None) * (1 - smoothing) + smoothing / scores.shape[-1]
        weights = weights if weight is None else weights * weight
        return _reduced(name, -(weights * scores.log_softmax(-1)).sum(-1), reduction)
    op = softmax.cross_entropy
    if smoothing:
        op = softmax.nll_loss
        scores = scores.log_softmax(-1)
    return _from_labels(op, name, scores, target, weight, ignore_index, reduction, smoothing)


def _errors(name: str, input: Tensor, target: Tensor) -> Tensor:
    tensors(name, input, target)
    errors = input - target
    if input.shape != target.shape:
        shapes = f"input {input.shape} and target {target.shape}"
        warn(f"{name}: {shapes} were broadcast to {errors.shape}, which is seldom meant")
    return errors


@rounded_once
def mse_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """(input - target)^2."""
    return _reduced("mse_loss", _errors("mse_loss", input, target) ** 2, reduction)


@rounded_once
def l1_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """|input - target|."""
    return _reduced("l1_loss", _errors("l1_loss", input, target).abs(), reduction)


@rounded_once
def smooth_l1_loss(
    input: Tensor, target: Tensor, *, reduction: str = "mean", beta: float = 1.0
) -> Tensor:
    """|input - target|, with its corner rounded into a parabola within `beta` of zero."""
    if beta < 0:
        raise ValueError(f"smooth_l1_loss: beta must be at least 0, got {beta}")
    errors = _errors("smooth_l1_loss", input, target)
    losses = ew.smooth_abs(errors, beta) if beta else errors.abs()
    return _reduced("smooth_l1_loss", losses, reduction)


@rounded_once
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0
) -> Tensor:
    """`delta` times `smooth_l1_loss`."""
    if not delta > 0:
        raise RuntimeError(f"huber_loss: delta must be positive, got {delta}")
    return delta * smooth_l1_loss(input, target, reduction=reduction, beta=delta)


@rounded_once
def kl_div(
    input: Tensor, target: Tensor, *, reduction: str = "mean", log_target: bool = False
) -> Tensor:
    """target (log target - input), for log-probabilities `input`. "batchmean" is the usual mean."""
    tensors("kl_div", input, target)
    logs = target if log_target else target.masked_fill(target == 0, 1).log()
    losses = (target.exp() if log_target else target) * (logs - input)
    if reduction == "batchmean":
        return losses.sum() / (len(input) if input.ndim else 1)
    return _reduced("kl_div", losses, reduction)


def _check_pair(name: str, input: Tensor, target: Tensor) -> None:
    tensors(name, input, target)
    if input.shape != target.shape:
        raise ValueError(f"{name}: input {input.shape} does not fit target {target.shape}")


@rounded_once
def binary_cross_entropy(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """-target log(input) - (1 - target) log(1 - input). Both must lie in [0, 1]."""
    _check_pair("binary_cross_entropy", input, target)
    check_between("binary_cross_entropy: the input", input, 0, 1)
    check_between("binary_cross_entropy: the target", target, 0, 1)
    return _reduced("binary_cross_entropy", ew.log_loss(input, target), reduction, weight)


@rounded_once
def binary_cross_entropy_with_logits(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """`binary_cross_entropy` of sigmoid(input), without overflow."""
    name = "binary_cross_entropy_with_logits"
    _check_pair(name, input, target)
    losses = ew.logit_loss(input, target)
    _check_weight(name, pos_weight, losses)
    if pos_weight is not None:
        losses = losses + (pos_weight - 1) * target * ew.softplus(-input)
    return _reduced(name, losses, reduction, weight)
