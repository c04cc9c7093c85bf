"""Losses for ranking and for embeddings, most of which ask for a margin; and two likelihoods."""

import math
from collections.abc import Callable

from ...core import Tensor
from ...ops.checks import check_between
from ...ops.widening import rounded_once
from .activations import logsigmoid
from .layers import one_hot
from .losses import _reduced, binary_cross_entropy_with_logits

LEAST_SQUARED_LENGTH = 1e-12  # keeps the cosine with a vector of zeros finite


@rounded_once
def pairwise_distance(
    x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Tensor:
    """The distance between corresponding rows."""
    return (x1 - x2 + eps).norm(p, -1, keepdim)


def _check_ranks(name: str, *xs: Tensor) -> None:
    if len({x.ndim for x in xs}) > 1:
        raise RuntimeError(f"{name}: the shapes {[x.shape for x in xs]} differ in length")


@rounded_once
def margin_ranking_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, *, reduction: str = "mean"
) -> Tensor:
    """max(0, margin - target (input1 - input2)), for targets of 1 or -1."""
    _check_ranks("margin_ranking_loss", input1, input2, target)
    losses = (margin - target * (input1 - input2)).clamp(min=0)
    return _reduced("margin_ranking_loss", losses, reduction)


@rounded_once
def hinge_embedding_loss(
    input: Tensor, target: Tensor, margin: float = 1.0, *, reduction: str = "mean"
) -> Tensor:
    """A distance where the target is 1, and max(0, margin - distance) where it is -1."""
    together = input.where(target != -1, 0)
    apart = (margin - input).clamp(min=0).where(target != 1, 0)
    return _reduced("hinge_embedding_loss", together + apart, reduction)


@rounded_once
def cosine_embedding_loss(
    input1: Tensor, input2: Tensor, target: Tensor, margin: float = 0.0, *, reduction: str = "mean"
) -> Tensor:
    """1 - cosine where the target is 1, and max(0, cosine - margin) where it is -1."""
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        shapes = f"{input1.shape} and {input2.shape} do not fit target {target.shape}"
        raise RuntimeError(f"cosine_embedding_loss: inputs {shapes}")
    first, second = ((x * x).sum(-1) + LEAST_SQUARED_LENGTH for x in (input1, input2))
    cosine = (input1 * input2).sum(-1) / (first * second).sqrt()
    together = (1 - cosine).where(target == 1, 0)
    apart = (cosine - margin).clamp(min=0).where(target == -1, 0)
    return _reduced("cosine_embedding_loss", together + apart, reduction)


def triplet_margin_with_distance_loss(
    anchor: Tensor, positive: Tensor, negative: Tensor, *,
    distance_function: Callable[..., Tensor] | None = None, margin: float = 1.0,
    swap: bool = False, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """max(0, margin + distance(anchor, positive) - distance(anchor, negative))."""
    _check_ranks("triplet_margin_loss", anchor, positive, negative)
    if margin <= 0:
        raise ValueError(f"triplet_margin_loss: margin must be positive, got {margin}")
    distance = distance_function or pairwise_distance
    near = distance(anchor, positive)
    far = distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return _reduced("triplet_margin_loss", (margin + near - far).clamp(min=0), reduction)


def triplet_margin_loss(
    anchor: Tensor, positive: Tensor, negative: Tensor, margin: float = 1.0, p: float = 2.0,
    eps: float = 1e-6, swap: bool = False, *, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """`triplet_margin_with_distance_loss` with the p-norm."""
    return triplet_margin_with_distance_loss(
        anchor, positive, negative, distance_function=lambda a, b: pairwise_distance(a, b, p, eps),
        margin=margin, swap=swap, reduction=reduction,
    )  # fmt: skip


@rounded_once
def multi_margin_loss(
    input: Tensor, target: Tensor, p: int = 1, margin: float = 1.0, weight: Tensor | None = None,
    *, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """The hinge loss of a support vector machine, averaged over the classes."""
    if p not in (1, 2):
        raise ValueError(f"multi_margin_loss: p must be 1 or 2, got {p}")
    scores = input if input.ndim == 2 else input.reshape(1, -1)
    fits = input.ndim <= 2 and target.ndim <= 1 and target.numel() == len(scores)
    if not fits or (weight is not None and weight.shape != scores.shape[1:]):
        raise RuntimeError(f"multi_margin_loss: target or weight does not fit input {input.shape}")
    labels = target.flatten()
    is_right = one_hot(labels, scores.shape[1]).bool()
    shortfalls = (margin - scores.gather(1, labels[:, None]) + scores).relu()
    losses = (shortfalls**p).masked_fill(is_right, 0).mean(1)
    if weight is not None:
        losses = losses * weight[labels]
    return _reduced("multi_margin_loss", losses.view(target.shape), reduction)


@rounded_once
def soft_margin_loss(input: Tensor, target: Tensor, *, reduction: str = "mean") -> Tensor:
    """log(1 + exp(-target input)), for targets of 1 or -1."""
    return _reduced("soft_margin_loss", -logsigmoid(target.expand_as(input) * input), reduction)


@rounded_once
def multilabel_soft_margin_loss(
    input: Tensor, target: Tensor, weight: Tensor | None = None, *, reduction: str = "mean"
) -> Tensor:
    """`binary_cross_entropy_with_logits`, averaged over the classes first."""
    losses = binary_cross_entropy_with_logits(input, target, weight, reduction="none")
    return _reduced("multilabel_soft_margin_loss", losses.mean(-1), reduction)


@rounded_once
def gaussian_nll_loss(
    input: Tensor, target: Tensor, var: Tensor | float, full: bool = False, eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """-log of the normal density with mean `input` and variance `var`; its constant if `full`."""
    if not isinstance(var, Tensor):
        var = input.new_full(input.shape, var)
    check_between("gaussian_nll_loss: var", var, 0, math.inf, ValueError)
    if var.shape != input.shape and var.shape == input.shape[:-1]:  # one for each row
        var = var.unsqueeze(-1)
    if var.ndim != input.ndim:
        raise ValueError(f"gaussian_nll_loss: var {var.shape} does not fit input {input.shape}")
    var = var + (var.clamp(min=eps) - var).detach()  # a variance that is too small still learns
    losses = (var.log() + (input - target) ** 2 / var) / 2
    if full:
        losses = losses + math.log(math.tau) / 2
    return _reduced("gaussian_nll_loss", losses, reduction)


@rounded_once
def poisson_nll_loss(
    input: Tensor, target: Tensor, log_input: bool = True, full: bool = False, *,
    eps: float = 1e-8, reduction: str = "mean",
) -> Tensor:  # fmt: skip
    """rate - target log(rate); with `full`, also Stirling's log(target!)."""
    rate = input.exp() if log_input else input
    log_rate = input if log_input else (input + eps).log()
    losses = rate - target * log_rate
    if full:
        n = target.clamp(min=1)
        stirling = n * n.log() - n + (math.tau * n).log() / 2
        losses = losses + stirling.where(target > 1, 0)
    return _reduced("poisson_nll_loss", losses, reduction)
