"""Attention: each query takes a weighted mean of the values, by how well it matches their keys."""

import math

from ..core import Tensor
from .creation import positions
from .dropout import DropoutMask, dropout
from .fused import Fused


def weights(q: Tensor, k: Tensor, bias: Tensor | None, scale: float, is_causal: bool) -> Tensor:
    """A query from which every key is hidden gets weights of 0."""
    scores = (q * scale) @ k.mT
    if is_causal:
        is_future = positions(scores, -1) > positions(scores, -2)
        scores = scores.masked_fill(is_future, -math.inf)
        del is_future  # to make room for the softmax
    if bias is None:
        return scores.softmax(-1)
    scores = scores + bias
    sees_nothing = (scores == -math.inf).all(-1, keepdim=True)
    return scores.masked_fill(sees_nothing, 0).softmax(-1).masked_fill(sees_nothing, 0)


class Attention(Fused):
    inputs = ("q", "k", "v", "bias")
    composed = (3,)  # a learnt bias has a gradient as large as the scores: no fast path makes it

    def composite(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        bias: Tensor | None,
        *,
        scale: float,
        is_causal: bool,
        dropout_mask: DropoutMask | None,
    ) -> Tensor:
        probabilities = weights(q, k, bias, scale, is_causal)
        if dropout_mask:
            probabilities = dropout(probabilities, shape=probabilities.shape, mask=dropout_mask)
        return probabilities @ v


attention = Attention("attention")
