"""Connectionist temporal classification: the likelihood of a text whose timing is not known.

A path names one class, or the blank, at each time step. It spells the text that is left when
repeats are merged and blanks dropped. The forward algorithm sums over all the paths that spell the
target. Its states are the target's labels with a blank around each: _ c _ a _ t _.
"""

import math
from typing import Any

from ...core import Tensor
from ...ops.arguments import floats
from ...ops.checks import check_between
from ...ops.creation import arange, as_tensor, positions
from ...ops.joining import stack
from .losses import _reduced
from .resizing import pad

IMPOSSIBLE = -1e30  # stands for log 0: a sum of nothing but -inf would have a NaN as its gradient


def ctc_loss(
    log_probs: Tensor, targets: Tensor, input_lengths: Any, target_lengths: Any, blank: int = 0,
    reduction: str = "mean", zero_infinity: bool = False,
) -> Tensor:  # fmt: skip
    """-log p(target), from (time, batch, class) log-probabilities. "mean" is for each label.

    The targets are the rows of a matrix, padded; or they lie end to end in a vector. As in
    PyTorch, the gradient is meant to go through a `log_softmax` next.
    """
    floats("ctc_loss", log_probs)
    if log_probs.ndim == 2:
        rest = input_lengths, target_lengths, blank, reduction, zero_infinity
        return ctc_loss(log_probs[:, None], targets, *rest).squeeze()
    steps = as_tensor(input_lengths, device=log_probs.device).flatten()
    lengths = as_tensor(target_lengths, device=log_probs.device).flatten()
    if log_probs.ndim != 3 or not log_probs.shape[1] == len(steps) == len(lengths):
        raise RuntimeError(f"ctc_loss: expected two lengths for each sequence of {log_probs.shape}")
    check_between("ctc_loss: an input length", steps, 0, len(log_probs))
    states = _states(targets.to(log_probs.device).long(), lengths.long(), blank)
    emitted = log_probs.gather(2, states.expand(len(log_probs), -1, -1)).clamp(min=IMPOSSIBLE)
    may_skip = states != pad(states, (2, 0), value=blank)[:, :-2]  # a blank must part equal labels
    place = arange(states.shape[1], device=states.device)
    # alpha[n, s] is the log-probability of the paths so far that end in state s.
    alpha = log_probs.new_zeros(states.shape).masked_fill(place > 0, IMPOSSIBLE)
    for time, emission in enumerate(emitted):
        earlier = pad(alpha, (2, 0), value=IMPOSSIBLE)
        ways = [alpha, earlier[:, 1:-1], earlier[:, :-2].where(may_skip, IMPOSSIBLE)]
        alpha = (stack(ways).logsumexp(0) + emission).where(time < steps[:, None], alpha)
    last = 2 * lengths[:, None]
    losses = -alpha.where((place == last) | (place == last - 1), IMPOSSIBLE).logsumexp(1)
    # PyTorch's gradient has the probabilities added to it. A log_softmax before takes them out.
    total = log_probs.exp().sum(2, keepdim=True).where(positions(log_probs, 0) < steps[:, None], 0)
    losses = losses + (total - total.detach()).sum((0, 2))
    losses = losses.masked_fill(losses > -IMPOSSIBLE / 2, 0 if zero_infinity else math.inf)
    if reduction == "mean":
        losses = losses / lengths.clamp(min=1)
    return _reduced("ctc_loss", losses, reduction)


def _states(targets: Tensor, lengths: Tensor, blank: int) -> Tensor:
    """Each target as a row, with blanks around its labels and after its end."""
    is_padded = targets.ndim == 2
    check_between("ctc_loss: a target length", lengths, 0, targets.shape[-1])
    total = int(lengths.sum())
    if len(targets) != (len(lengths) if is_padded else total):
        raise RuntimeError(f"ctc_loss: targets {targets.shape} do not fit their lengths")
    longest = int(lengths.max())
    is_label = arange(longest, device=targets.device) < lengths[:, None]
    states = targets.new_full((len(lengths), 2 * longest + 1), blank)
    states[:, 1::2][is_label] = targets[:, :longest][is_label] if is_padded else targets
    return states
