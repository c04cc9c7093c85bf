"""Attention: each query takes a weighted mean of the values, by how well it matches their keys."""

from __future__ import annotations

import math
from typing import Any

from ..core import Tensor, mode
from .creation import positions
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

    def __call__(self, *operands: Any, **settings: Any) -> Any:
        bias = operands[3]  # its gradient is as large as the scores, so no fast path makes it
        is_learnt = bias is not None and bias.requires_grad and mode.grad_enabled
        return (self.composite if is_learnt else super().__call__)(*operands, **settings)

    def composite(
        self, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, *, scale: float, is_causal: bool
    ) -> Tensor:
        return weights(q, k, bias, scale, is_causal) @ v


attention = Attention("attention")
