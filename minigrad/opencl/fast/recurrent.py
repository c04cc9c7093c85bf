"""The GRU and LSTM cells: two matrix products and one kernel for all the gates (law 2)."""

from __future__ import annotations

from collections.abc import Sequence

from ...core import Array, add, contract, fold
from . import Path


def _products(x: Array, h: Array, weights: Sequence[Array]) -> tuple[Array, Array]:
    w_ih, w_hh, b_ih, b_hh = weights
    return contract("bk,nk->bn", x, w_ih, b_ih), contract("bk,nk->bn", h, w_hh, b_hh)


def _linear_gradients(
    g: Array, x: Array, weight: Array, needed: list[bool], plus: Array | None = None
) -> list[Array | None]:
    """The gradients of x W^T + b: for x (added to `plus`), W and b."""
    return [
        contract("bn,nk->bk", g, weight, plus) if needed[0] else None,
        contract("bn,bk->nk", g, x) if needed[1] else None,
        fold(add, 0, g, (0,)) if needed[2] else None,
    ]


class _Cell(Path):
    file = "recurrent"

    def gates(self, name: str, state: Array, out: Array, *arrays: Array | None) -> None:
        self.run(name, state.shape[0], 16 * state.size, out, *arrays, *state.shape)


class GRU(_Cell):
    def forward(self, x: Array, h: Array, *weights: Array) -> tuple[Array, ...]:
        new_h, workspace = h.new(), h.new((h.shape[0], 4, h.shape[1]))
        self.gates("gru", h, new_h, workspace, *_products(x, h, weights), h)
        return new_h, workspace

    def gradients(self, g: Array, needed: list[bool], *saved: Array) -> list[Array | None]:
        x, h, w_ih, w_hh, _, _, workspace = saved
        wide = (h.shape[0], 3 * h.shape[1])
        d_from_x, d_from_h, direct = h.new(wide), h.new(wide), h.new()
        self.gates("gru_backward", h, d_from_x, d_from_h, direct, g, workspace, h)
        dx, dw_ih, db_ih = _linear_gradients(d_from_x, x, w_ih, needed[0::2])
        dh, dw_hh, db_hh = _linear_gradients(d_from_h, h, w_hh, needed[1::2], plus=direct)
        return [dx, dh, dw_ih, dw_hh, db_ih, db_hh]


class LSTM(_Cell):
    def forward(self, x: Array, h: Array, *rest: Array) -> tuple[Array, ...]:
        *weights, c = rest
        new_h, new_c, workspace = h.new(), h.new(), h.new((h.shape[0], 4, h.shape[1]))
        self.gates("lstm", h, new_h, new_c, workspace, *_products(x, h, weights), c)
        return new_h, new_c, workspace

    def gradients(
        self, g: dict[int, Array], needed: list[bool], *saved: Array
    ) -> list[Array | None]:
        x, h, w_ih, w_hh, _, _, c, workspace = saved
        d_gates, dc = h.new((h.shape[0], 4 * h.shape[1])), h.new()
        self.gates("lstm_backward", h, d_gates, dc, g.get(0), g.get(1), workspace, c)
        dx, dw_ih, db_ih = _linear_gradients(d_gates, x, w_ih, needed[0::2])
        dh, dw_hh, db_hh = _linear_gradients(d_gates, h, w_hh, needed[1::2])
        return [dx, dh, dw_ih, dw_hh, db_ih, db_hh, dc]
