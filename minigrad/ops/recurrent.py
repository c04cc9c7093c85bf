"""The plain, GRU and LSTM cells. Fused, each keeps one small workspace for backward (law 2)."""

from typing import Any

from ..core import Tensor
from .algebra import linear
from .fused import Fused
from .joining import stack

WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
Bias = Tensor | None


class RNN(Fused):
    inputs = ("x", "h", *WEIGHTS)

    def composite(
        self,
        x: Tensor,
        h: Tensor,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Bias,
        b_hh: Bias,
        *,
        is_relu: bool,
    ) -> Tensor:
        total = linear(x, w_ih, b_ih) + linear(h, w_hh, b_hh)
        return total.relu() if is_relu else total.tanh()


class GRU(Fused):
    inputs = ("x", "h", *WEIGHTS)

    def composite(
        self, x: Tensor, h: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias
    ) -> Tensor:
        x_reset, x_update, x_new = linear(x, w_ih, b_ih).chunk(3, -1)
        h_reset, h_update, h_new = linear(h, w_hh, b_hh).chunk(3, -1)
        reset = (x_reset + h_reset).sigmoid()
        update = (x_update + h_update).sigmoid()
        candidate = (x_new + reset * h_new).tanh()
        return candidate + update * (h - candidate)


class LSTM(Fused):
    inputs = ("x", "h", *WEIGHTS, "c")
    outputs = 2

    def composite(
        self, x: Tensor, h: Tensor, w_ih: Tensor, w_hh: Tensor, b_ih: Bias, b_hh: Bias, c: Tensor
    ) -> tuple[Tensor, Tensor]:
        gates = linear(x, w_ih, b_ih) + linear(h, w_hh, b_hh)
        input_gate, forget_gate, candidate, output_gate = gates.chunk(4, -1)
        c = forget_gate.sigmoid() * c + input_gate.sigmoid() * candidate.tanh()
        h = output_gate.sigmoid() * c.tanh()
        return h, c


class Sequence(Fused):
    """A cell run over (time, batch, feature) inputs. Gives every h, and an LSTM's last c."""

    def __init__(self, name: str, cell: Fused) -> None:
        super().__init__(name)
        self.cell = cell
        self.inputs = cell.inputs
        self.outputs = cell.outputs

    def composite(
        self,
        xs: Tensor,
        h: Tensor,
        w_ih: Tensor,
        w_hh: Tensor,
        b_ih: Bias,
        b_hh: Bias,
        c: Tensor | None = None,
        **settings: Any,
    ) -> Any:
        hs = []
        for x in xs.unbind():
            if c is None:
                h = self.cell(x, h, w_ih, w_hh, b_ih, b_hh, **settings)
            else:
                h, c = self.cell(x, h, w_ih, w_hh, b_ih, b_hh, c)
            hs.append(h)
        if c is None:
            return stack(hs)
        return stack(hs), c


rnn_cell = RNN("rnn_cell")
gru_cell = GRU("gru_cell")
lstm_cell = LSTM("lstm_cell")
rnn = Sequence("rnn", rnn_cell)
gru = Sequence("gru", gru_cell)
lstm = Sequence("lstm", lstm_cell)
