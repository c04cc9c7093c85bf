"""Recurrent layers: a matrix product and one kernel for all the gates, at each step (law 2).

The inputs' products, and the weights' gradients, are done for all the steps at once. On a CPU the
gates' kernel can also do each step's product, and then the whole sequence is one launch. A cell is
a sequence of one step, without the dimension for time.
"""

from typing import Any

from ...core import Array
from ...core.elementwise import add
from ...core.matmul import contract
from ..plans import ceil_div
from ..tiles import tile_sides
from . import Path

CACHED = 1 << 21  # bytes of weights that every core can read at every step without waiting


def _parts(w: Array | None, *xs: Any) -> list[Any]:
    """The stretches of time that each get a launch: with packed weights all of it, else a step."""
    if w or len(xs[0].shape) == 2:
        return [xs]
    return [[x and x.index([t]) for x in xs] for t in range(xs[0].shape[0])]


def _before(w: Array | None, first: Array, states: list[Array]) -> list[Array]:
    """The state from which each of those stretches starts."""
    return [first, *[each for (each,) in _parts(w, states[-1])]] if states else [first]


def _by_weight(g: Array, x: Array, plus: Array | None = None) -> Array:
    return contract("...n,...k->nk", g, x, plus, plus)


class _Recurrent(Path):
    adds_into = 2, 3, 4, 5  # the weights and biases

    def gates(self, name: str, state: Array, out: Array, *arrays: Any) -> None:
        """The last of the `arrays` is the packed weights, or None."""
        (batch, n), steps = state.shape, out.shape[0] if arrays[-1] else 1
        self.files = ("recurrent",) if self.device.gpu_style else ("tile", "recurrent")
        tasks = min(self.device.units, ceil_div(batch, 4)) if arrays[-1] else batch
        self.run(name, tasks, 4 * steps * state.size, out, *arrays, steps, batch, n)

    def packed(self, w: Array, xs: Array) -> Array | None:
        """`w` as panels, if the sequence is long enough to repay that and can be one launch."""
        is_short = len(xs.shape) == 2 or xs.shape[0] < 3
        is_lopsided = w.size * w.dtype.itemsize > CACHED and xs.shape[-2] < 2 * self.device.units
        if is_short or is_lopsided or self.device.gpu_style:
            return None
        (depth, n), width = w.shape, self.device.width(w.dtype)
        panel = tile_sides(width) * width
        wide = w.new((depth, panel * ceil_div(n, panel))).write(0) if n % panel else w
        if wide is not w:
            wide.index([slice(n)], 1).write(w)
        return wide.reshape((depth, wide.shape[1] // panel, panel)).permute((1, 0, 2)).copy()

    def start(self, xs: Array, h: Array, w_ih: Array, w_hh: Array, b_ih: Array) -> list[Any]:
        """Room for every h, the inputs' products, and W_hh^T as it is and packed."""
        hs = h.new((*xs.shape[:-1], h.shape[1]))
        w = self.packed(turned := w_hh.permute((1, 0)), xs)
        turned = turned.copy() if hs.size > 2 * h.size and not w else turned  # dense is faster
        return [hs, contract("...k,nk->...n", xs, w_ih, b_ih), turned, w]

    def finish(self, needed: Any, totals: Any, d_x: Array, d_h: Array, *saved: Array) -> list[Any]:
        """The gradients of xs and of the four weights, from those of the two products."""
        xs, h, w_ih, *hs = saved
        dw_ih, dw_hh, *biases = [total and total.reused_or_copied() for total in totals]
        if needed[3]:
            dw_hh = _by_weight(d_h.index([0]) if len(xs.shape) == 3 else d_h, h, dw_hh)
            if hs:  # step t multiplied the h of step t - 1
                _by_weight(d_h.index([slice(1, None)]), hs[0].index([slice(-1)]), dw_hh)
        dxs = contract("...n,nk->...k", d_x, w_ih) if needed[0] else None
        dw_ih = _by_weight(d_x, xs, dw_ih) if needed[2] else None
        sizes = 1, d_x.size // d_x.shape[-1], d_x.shape[-1]
        for i, d in enumerate((d_x, d_h)):
            if needed[4 + i]:
                biases[i] = out = (total := biases[i]) or d.new(sizes[2:])
                self.device.reduce(add.value, 0, out, d, sizes, 1, out is total)
        return [dxs, dw_ih, dw_hh if needed[3] else None, *biases]


def _from_h(h: Array, turned: Array, bias: Array | None, w: Array | None) -> Array:
    """A step's product, or room for the kernel's."""
    return h.new((h.shape[0], turned.shape[1])) if w else contract("bk,kn->bn", h, turned, bias)


class RNN(_Recurrent):
    def forward(
        self, xs: Array, h: Array, w_ih: Array, w_hh: Array, *biases: Array, is_relu: bool
    ) -> Any:
        hs, workspace, turned, w = self.start(xs, h, w_ih, w_hh, biases[0])
        for new_h, kept in _parts(w, hs, workspace):
            from_h = _from_h(h, turned, biases[1], w)
            self.gates("rnn", h, new_h, kept, from_h, h, biases[1], is_relu, w)
            h = new_h
        return hs, workspace

    def gradients(self, g: Array, needed: Any, *saved: Array, totals: Any, is_relu: bool) -> Any:
        xs, h, w_ih, w_hh, _, _, hs = saved
        w, g, dh, later = self.packed(w_hh, xs), g.reused_or_copied(), h.new(), None
        for step, (part, kept) in reversed([*enumerate(_parts(w, g, hs))]):
            self.gates("rnn_backward", h, part, dh, later, kept, is_relu, w)
            if not w and (step or needed[1]):
                later = contract("bn,nk->bk", part, w_hh, out=dh)
        states = [hs] if hs.size > h.size else []
        dxs, *weights = self.finish(needed, totals, g, g, xs, h, w_ih, *states)
        return dxs, dh, *weights


class GRU(_Recurrent):
    def forward(self, xs: Array, h: Array, w_ih: Array, w_hh: Array, *biases: Array) -> Any:
        hs, from_x, turned, w = self.start(xs, h, w_ih, w_hh, biases[0])
        workspace, is_long = h.new((*xs.shape[:-1], 4 * h.shape[1])), hs.size > h.size
        for new_h, *rest in _parts(w, hs, workspace, from_x):
            self.gates("gru", h, new_h, *rest, _from_h(h, turned, biases[1], w), h, biases[1], w)
            h = new_h
        return (hs, workspace, hs) if is_long else (hs, workspace)

    def gradients(self, g: Array, needed: list[bool], *saved: Array, totals: Any) -> Any:
        xs, h, w_ih, w_hh, _, _, workspace, *hs = saved
        d_x = h.new((*xs.shape[:-1], w_hh.shape[0]))
        d_h, w, dh, later = d_x.new(), self.packed(w_hh, xs), h.new(), None
        parts = zip(_before(w, h, hs), _parts(w, g, workspace, d_x, d_h))
        for old, (upstream, kept, by_x, by_h) in reversed([*parts]):
            self.gates(
                "gru_backward", h, by_x, by_h, dh, upstream, later, kept, old, w and hs[0], w
            )
            if not w and (old is not h or needed[1]):
                later = contract("bn,nk->bk", by_h, w_hh, dh, dh)
        dxs, *weights = self.finish(needed, totals, d_x, d_h, xs, h, w_ih, *hs)
        return dxs, dh, *weights


class LSTM(_Recurrent):
    def forward(self, xs: Array, h: Array, w_ih: Array, w_hh: Array, *rest: Array) -> Any:
        b_ih, b_hh, c = rest
        hs, workspace, turned, w = self.start(xs, h, w_ih, w_hh, b_ih)
        cs, is_long = hs.new(), hs.size > h.size
        for part in _parts(w, hs, cs, workspace):
            self.gates("lstm", h, *part, _from_h(h, turned, b_hh, w), h, c, b_hh, w)
            h, c = part[:2]
        last = cs.index([hs.shape[0] - 1]).copy() if is_long else c
        return (hs, last, workspace, hs, cs) if is_long else (hs, last, workspace)

    def gradients(self, g: dict[int, Array], needed: Any, *saved: Array, totals: Any) -> Any:
        xs, h, w_ih, w_hh, _, _, c, workspace, *states = saved
        w, d_gates, dh, dc = self.packed(w_hh, xs), workspace.new(), h.new(), h.new()
        later = [None, g.get(1)]
        parts = zip(_before(w, c, states), _parts(w, workspace, d_gates, g.get(0)))
        for old, (kept, by_gates, upstream) in reversed([*parts]):
            known = kept, old, w and states[1], w
            self.gates("lstm_backward", h, by_gates, dh, dc, upstream, *later, *known)
            if not w and (old is not c or needed[1]):
                later = [contract("bn,nk->bk", by_gates, w_hh, out=dh), dc]
        dxs, *weights = self.finish(needed, totals, d_gates, d_gates, xs, h, w_ih, *states[:1])
        return dxs, dh, *weights, dc
