"""Attention: each query takes a weighted mean of the values, by how well it matches their keys."""

import math
from typing import Any

from ..core import Tensor
from .creation import positions
from .dropout import dropout
from .fused import Fused


def weights(q: Tensor, k: Tensor, bias: Tensor | None, scale: float, is_causal: bool) -> Tensor:
    """A query from which every key is hidden gets weights of 0."""
    scores = (q * scale) @ k.mT
    if is_causal:
        scores = scores.masked_fill(positions(scores, -1) > positions(scores, -2), -math.inf)
    if bias is None:
        return scores.softmax(-1)
    scores = scores + bias
    is_blind = (scores == -math.inf).all(-1, keepdim=True)
    return scores.masked_fill(is_blind, 0).softmax(-1).masked_fill(is_blind, 0)


class Attention(Fused):
    inputs = ("q", "k", "v", "bias")
    composed = (3,)  # a learnt bias has a gradient as large as the scores: no fast path makes it

    def composite(
        self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, *, drop_mask: Any, **how: Any
    ) -> Tensor:
        shares = weights(q, k, bias, **how)
        return (
            dropout(shares, shape=shares.shape, drop_mask=drop_mask) if drop_mask else shares
        ) @ v


attention = Attention("attention")
