"""The GRU and the LSTM: a matrix product and one kernel for all the gates, at each step (law 2).

The inputs' products, and the weights' gradients, are done for all the steps at once. A cell is a
sequence of one step, without the dimension for time.
"""

from typing import Any

from ...core import Array, add, contract, fold
from . import Path


def _steps(x: Array) -> list[Array]:
    return [x] if len(x.shape) == 2 else [x.index([t]) for t in range(x.shape[0])]


def _rows(x: Array) -> Array:
    return x if len(x.shape) == 2 else x.reshape((x.size // x.shape[-1], x.shape[-1]))


def _by_weight(g: Array, x: Array, plus: Array | None = None) -> Array:
    return contract("bn,bk->nk", _rows(g), _rows(x), plus, plus)


class _Recurrent(Path):
    files, totals = ("recurrent",), {2: None, 3: None}

    def gates(self, name: str, state: Array, out: Array, *arrays: Array | None) -> None:
        self.run(name, state.shape[0], 4 * state.size, out, *arrays, *state.shape)

    def start(self, xs: Array, h: Array, w_ih: Array, w_hh: Array, b_ih: Array) -> list[Array]:
        """Room for every h and workspace, the inputs' products, and W_hh^T."""
        hs, workspace = (h.new((*xs.shape[:-1], n * h.shape[1])) for n in (1, 4))
        turned = w_hh.permute((1, 0))  # over many steps, a dense copy repays its making
        turned = turned.copy() if hs.size > 2 * h.size else turned
        return [hs, workspace, contract("...k,nk->...n", xs, w_ih, b_ih), turned]

    def finish(self, needed: list[bool], d_x: Array, d_h: Array, *saved: Array) -> list[Any]:
        """The gradients of xs and of the four weights, from those of the two products."""
        xs, h, w_ih, *hs = saved
        dw_ih, dw_hh = self.totals.values()
        if needed[3]:
            dw_hh = _by_weight(_steps(d_h)[0], h, dw_hh)
            if hs:  # step t multiplied the h of step t - 1
                _by_weight(d_h.index([slice(1, None)]), hs[0].index([slice(-1)]), dw_hh)
        dxs = contract("...n,nk->...k", d_x, w_ih) if needed[0] else None
        dw_ih = _by_weight(d_x, xs, dw_ih) if needed[2] else None
        biases = zip((d_x, d_h), needed[4:])
        d_biases = [fold(add, 0, _rows(d), (0,)) if wanted else None for d, wanted in biases]
        return [dxs, dw_ih, dw_hh if needed[3] else None, *d_biases]


class GRU(_Recurrent):
    def forward(self, xs: Array, h: Array, w_ih: Array, w_hh: Array, *biases: Array) -> Any:
        hs, workspace, from_x, turned = self.start(xs, h, w_ih, w_hh, biases[0])
        for new_h, kept, part in zip(*map(_steps, (hs, workspace, from_x))):
            self.gates("gru", h, new_h, kept, part, contract("bk,kn->bn", h, turned, biases[1]), h)
            h = new_h
        return (hs, workspace, hs) if hs.size > h.size else (hs, workspace)

    def gradients(self, g: Array, needed: list[bool], *saved: Array) -> Any:
        xs, h, w_ih, w_hh, _, _, workspace, *hs = saved
        d_x, d_h = (h.new((*xs.shape[:-1], w_hh.shape[0])) for _ in range(2))
        before, dh = [h, *_steps(hs[0])] if hs else [h], None
        steps = [*zip(before, *map(_steps, (g, workspace, d_x, d_h)))]
        for old, upstream, kept, by_x, by_h in reversed(steps):
            upstream, dh = add.forward(dh, upstream, out=dh) if dh else upstream, h.new()
            self.gates("gru_backward", h, by_x, by_h, dh, upstream, kept, old)
            if old is not h or needed[1]:
                contract("bn,nk->bk", by_h, w_hh, dh, dh)
        dxs, *weights = self.finish(needed, d_x, d_h, xs, h, w_ih, *hs)
        return dxs, dh, *weights


class LSTM(_Recurrent):
    def forward(self, xs: Array, h: Array, w_ih: Array, w_hh: Array, *rest: Array) -> Any:
        b_ih, b_hh, c = rest
        hs, workspace, from_x, turned = self.start(xs, h, w_ih, w_hh, b_ih)
        cs = hs.new()
        for new_h, new_c, kept, part in zip(*map(_steps, (hs, cs, workspace, from_x))):
            from_h = contract("bk,kn->bn", h, turned, b_hh)
            self.gates("lstm", h, new_h, new_c, kept, part, from_h, c)
            h, c = new_h, new_c
        return (hs, c.copy(), workspace, hs, cs) if hs.size > h.size else (hs, c, workspace)

    def gradients(self, g: dict[int, Array], needed: list[bool], *saved: Array) -> Any:
        xs, h, w_ih, w_hh, _, _, c, workspace, *states = saved
        d_gates, dh, dc = workspace.new(), None, g.get(1)
        before = [c, *_steps(states[1])] if states else [c]
        upstreams: list[Any] = _steps(g[0]) if 0 in g else [None] * len(before)
        steps = [*enumerate(zip(before, *map(_steps, (workspace, d_gates))))]
        for t, (old, kept, by_gates) in reversed(steps):
            later, dc = dc, h.new()
            self.gates("lstm_backward", h, by_gates, dc, dh or upstreams[t], later, kept, old)
            earlier = upstreams[t - 1] if t else None
            dh = contract("bn,nk->bk", by_gates, w_hh, earlier) if t or needed[1] else None
        dxs, *weights = self.finish(needed, d_gates, d_gates, xs, h, w_ih, *states[:1])
        return dxs, dh, *weights, dc
