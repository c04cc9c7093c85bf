"""The GRU and LSTM cells. Fused, each keeps one small workspace for backward (law 2)."""

from __future__ import annotations

from ..core.matmul import linear
from ..core.tensor import Tensor
from .fused import Fused

WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class GRU(Fused):
    inputs = ("x", "h", *WEIGHTS)

    def composite(self, x: Tensor, h: Tensor, *weights: Tensor) -> Tensor:
        from_x, from_h = (
            linear(x, *weights[0::2]).chunk(3, -1),
            linear(h, *weights[1::2]).chunk(3, -1),
        )
        reset, keep = (from_x[0] + from_h[0]).sigmoid(), (from_x[1] + from_h[1]).sigmoid()
        fresh = (from_x[2] + reset * from_h[2]).tanh()
        return fresh + keep * (h - fresh)


class LSTM(Fused):
    inputs, outputs = ("x", "h", *WEIGHTS, "c"), 2

    def composite(self, x: Tensor, h: Tensor, *rest: Tensor) -> tuple[Tensor, Tensor]:
        *weights, c = rest
        gates = linear(x, *weights[0::2]) + linear(h, *weights[1::2])
        admit, keep, fresh, show = gates.chunk(4, -1)
        c = keep.sigmoid() * c + admit.sigmoid() * fresh.tanh()
        return show.sigmoid() * c.tanh(), c


gru_cell, lstm_cell = GRU("gru_cell"), LSTM("lstm_cell")
