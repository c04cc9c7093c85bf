"""The GRU and LSTM cells: two matrix products and one kernel for all the gates (law 2)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..backend.array import Array
from . import elementwise as ew
from .fused import Fused
from .matmul import contract, linear
from .reductions import fold

if TYPE_CHECKING:
    from ..tensor import Tensor

WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def _gates(name: str, state: Any, *arrays: Array | None) -> None:
    """Run a kernel of recurrent.cl for a (batch, hidden) state."""
    kernel = state.device.kernel("recurrent", name, state.dtype)
    dense = [x and x.dense() for x in arrays]
    state.device.run(kernel, state.shape[0], 16 * state.size, *dense, *state.shape)


def _products(product: Any, x: Any, h: Any, w_ih: Any, w_hh: Any, b_ih: Any, b_hh: Any) -> Any:
    return product(x, w_ih, b_ih), product(h, w_hh, b_hh)


def _array_linear(x: Array, weight: Array, bias: Array | None) -> Array:
    return contract("bk,nk->bn", x, weight, bias)


def _linear_gradients(
    g: Array, x: Array, weight: Array, needed: Any, plus: Array | None = None
) -> Any:
    """The gradients of x W^T + b: for x (added to `plus`), W and b."""
    return (
        contract("bn,nk->bk", g, weight, plus) if needed[0] else None,
        contract("bn,bk->nk", g, x) if needed[1] else None,
        fold(ew.add, 0, g, (0,)) if needed[2] else None,
    )


class GRU(Fused):
    inputs, workspace = ("x", "h", *WEIGHTS), ("workspace",)

    def composite(self, x: Tensor, h: Tensor, *weights: Any) -> Tensor:
        from_x, from_h = (part.chunk(3, -1) for part in _products(linear, x, h, *weights))
        reset, keep = (from_x[0] + from_h[0]).sigmoid(), (from_x[1] + from_h[1]).sigmoid()
        fresh = (from_x[2] + reset * from_h[2]).tanh()
        return fresh + keep * (h - fresh)

    def forward(self, x: Array, h: Array, *weights: Any) -> Any:
        new_h, workspace = h.new(), h.new((h.shape[0], 4, h.shape[1]))
        _gates("gru", h, new_h, workspace, *_products(_array_linear, x, h, *weights), h)
        return new_h, workspace

    def gradients(self, g: Array, needed: list[bool], *saved: Any) -> Any:
        x, h, w_ih, w_hh, _, _, workspace = saved
        wide = (h.shape[0], 3 * h.shape[1])
        d_from_x, d_from_h, direct = h.new(wide), h.new(wide), h.new()
        _gates("gru_backward", h, d_from_x, d_from_h, direct, g, workspace, h)
        dx, dw_ih, db_ih = _linear_gradients(d_from_x, x, w_ih, needed[0::2])
        dh, dw_hh, db_hh = _linear_gradients(d_from_h, h, w_hh, needed[1::2], plus=direct)
        return [dx, dh, dw_ih, dw_hh, db_ih, db_hh]


class LSTM(Fused):
    inputs, workspace = ("x", "h", *WEIGHTS, "c"), ("workspace",)

    def composite(self, x: Tensor, h: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
        *weights, c = rest
        from_x, from_h = _products(linear, x, h, *weights)
        admit, keep, fresh, show = (from_x + from_h).chunk(4, -1)
        c = keep.sigmoid() * c + admit.sigmoid() * fresh.tanh()
        return show.sigmoid() * c.tanh(), c

    def forward(self, x: Array, h: Array, *rest: Any) -> Any:
        *weights, c = rest
        new_h, new_c, workspace = h.new(), h.new(), h.new((h.shape[0], 4, h.shape[1]))
        _gates("lstm", h, new_h, new_c, workspace, *_products(_array_linear, x, h, *weights), c)
        return (new_h, new_c), workspace

    def gradients(self, g: dict[int, Array], needed: list[bool], *saved: Any) -> Any:
        x, h, w_ih, w_hh, _, _, c, workspace = saved
        d_gates, dc = h.new((h.shape[0], 4 * h.shape[1])), h.new()
        _gates("lstm_backward", h, d_gates, dc, g.get(0), g.get(1), workspace, c)
        dx, dw_ih, db_ih = _linear_gradients(d_gates, x, w_ih, needed[0::2])
        dh, dw_hh, db_hh = _linear_gradients(d_gates, h, w_hh, needed[1::2])
        return [dx, dh, dw_ih, dw_hh, db_ih, db_hh, dc]


gru_cell, lstm_cell = GRU("gru_cell"), LSTM("lstm_cell")
