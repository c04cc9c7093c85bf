"""The plain, GRU and LSTM cells. Fused, each keeps one small workspace for backward (law 2)."""

from typing import Any

from ..core import Tensor
from .algebra import linear
from .fused import Fused
from .joining import stack

WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class RNN(Fused):
    inputs = ("x", "h", *WEIGHTS)

    def composite(self, x: Tensor, h: Tensor, *weights: Tensor, is_relu: bool) -> Tensor:
        total = linear(x, *weights[0::2]) + linear(h, *weights[1::2])
        return total.relu() if is_relu else total.tanh()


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


class Sequence(Fused):
    """A cell run over (time, batch, feature) inputs. Gives every h, and an LSTM's last c."""

    def __init__(self, name: str, cell: Fused) -> None:
        super().__init__(name)
        self.cell, self.inputs, self.outputs = cell, cell.inputs, cell.outputs

    def composite(self, xs: Tensor, h: Tensor, *rest: Tensor, **how: Any) -> Any:
        weights, more, hs = rest[:4], rest[4:], []
        for x in xs.unbind():
            state = self.cell(x, h, *weights, *more, **how)
            h, more = (state[0], state[1:]) if more else (state, ())
            hs.append(h)
        return (stack(hs), *more) if more else stack(hs)


rnn_cell, gru_cell, lstm_cell = RNN("rnn_cell"), GRU("gru_cell"), LSTM("lstm_cell")
rnn, gru, lstm = Sequence("rnn", rnn_cell), Sequence("gru", gru_cell), Sequence("lstm", lstm_cell)
