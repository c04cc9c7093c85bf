"""Recurrent layers: a matrix product and one kernel for all the gates, at each step (law 2).

The inputs' products, and the weights' gradients, are done for all the steps at once. On a CPU the
gates' kernel can also do each step's product, if it is given the weights `packed` into panels.
Then the whole sequence is one launch; else there is one for each step.

A cell is a sequence of one step, without the dimension for time. `xs`, `hs` and `cs` hold every
step's x, h and c. Backward is given `hs` and `cs` only if there was more than one step.
"""

from typing import Any

from ...core import Array
from ...core.elementwise import add
from ...core.matmul import contract
from ..plans import ceil_div
from ..tiles import tile_sides
from . import Gradients, Path

CACHED = 1 << 21  # bytes of weights that every core can read at every step without waiting
WORTH_COPYING = 3  # steps. A shorter sequence does not repay packing or transposing the weights
FEWEST_ROWS = 4  # of the batch in one task: each task reads all the weights at every step

Bias = Array | None


def _by_launch(packed: Array | None, *sequences: Any) -> list[Any]:
    """For each launch, its stretch of each sequence: all of the time, or else one step."""
    first = sequences[0]
    if packed or len(first.shape) == 2:
        return [sequences]
    steps = range(first.shape[0])
    return [[x and x.index([t]) for x in sequences] for t in steps]


def _starting_states(packed: Array | None, first: Array, states: Array | None) -> list[Array]:
    """The state from which each launch starts."""
    if states is None:
        return [first]
    return [first] + [state for (state,) in _by_launch(packed, states)]


def _hidden_product(h: Array, transposed: Array, bias: Bias, packed: Array | None) -> Array:
    """A step's h W_hh^T + b_hh, or room for the kernel to compute it in."""
    if packed:
        return h.new((h.shape[0], transposed.shape[1]))
    return contract("bk,kn->bn", h, transposed, bias)


def _weight_gradient(g: Array, x: Array, total: Array | None) -> Array:
    return contract("...n,...k->nk", g, x, total, total)


class _Recurrent(Path):
    adds_into = (2, 3, 4, 5)  # the weights and biases

    def __init__(self, device: Any) -> None:
        self.device = device
        self.files = ("recurrent",) if device.gpu_style else ("tile", "recurrent")

    def gates(self, name: str, h: Array, packed: Array | None, out: Array, *args: Any) -> None:
        """Launch a kernel of recurrent.cl, for states of the shape of `h`."""
        batch, n = h.shape
        if packed:
            steps = out.shape[0]
            tasks = min(self.device.units, ceil_div(batch, FEWEST_ROWS))
        else:
            steps = 1
            tasks = batch
        work = 4 * steps * h.size
        self.run(name, tasks, work, out, *args, packed, steps, batch, n)

    def pack(self, weight: Array, xs: Array) -> Array | None:
        """`weight` as panels of columns, if the sequence had better be one launch."""
        if len(xs.shape) == 2 or xs.shape[0] < WORTH_COPYING or self.device.gpu_style:
            return None
        is_cached = weight.size * weight.dtype.itemsize <= CACHED
        if not is_cached and xs.shape[-2] < 2 * self.device.units:
            return None  # the cores had better divide the weights than the few rows
        depth, n = weight.shape
        width = self.device.width(weight.dtype)
        panel = tile_sides(width) * width
        panels = ceil_div(n, panel)
        if n % panel:
            widened = weight.new((depth, panels * panel)).write(0)
            widened.index([slice(n)], 1).write(weight)
            weight = widened
        by_panel = weight.reshape((depth, panels, panel)).permute((1, 0, 2))
        return by_panel.copy()

    def start(
        self, xs: Array, h: Array, w_ih: Array, w_hh: Array, b_ih: Bias
    ) -> tuple[Array, Array, Array, Array | None]:
        """Room for every h, the inputs' products, and W_hh^T as it is and packed."""
        hs = h.new((*xs.shape[:-1], h.shape[1]))
        transposed = w_hh.permute((1, 0))
        packed = self.pack(transposed, xs)
        if not packed and hs.size >= WORTH_COPYING * h.size:
            transposed = transposed.copy()
        from_x = contract("...k,nk->...n", xs, w_ih, b_ih)
        return hs, from_x, transposed, packed

    def finish(
        self,
        needed: list[bool],
        totals: Gradients,
        d_from_x: Array,
        d_from_h: Array,
        xs: Array,
        h: Array,
        w_ih: Array,
        hs: Array | None,
    ) -> tuple[Array | None, Gradients]:
        """The gradients of xs and of the four parameters, from those of the two products."""
        dw_ih, dw_hh, db_ih, db_hh = [total and total.reused_or_copied() for total in totals]
        dxs = None
        if needed[3]:
            first_step = d_from_h.index([0]) if len(xs.shape) == 3 else d_from_h
            dw_hh = _weight_gradient(first_step, h, dw_hh)
            if hs:  # step t multiplied the h of step t - 1
                later_steps = d_from_h.index([slice(1, None)])
                _weight_gradient(later_steps, hs.index([slice(-1)]), dw_hh)
        if needed[0]:
            dxs = contract("...n,nk->...k", d_from_x, w_ih)
        if needed[2]:
            dw_ih = _weight_gradient(d_from_x, xs, dw_ih)
        if needed[4]:
            db_ih = self.bias_gradient(d_from_x, db_ih)
        if needed[5]:
            db_hh = self.bias_gradient(d_from_h, db_hh)
        return dxs, [dw_ih, dw_hh, db_ih, db_hh]

    def bias_gradient(self, g: Array, total: Array | None) -> Array:
        n = g.shape[-1]
        out = total or g.new((n,))
        sizes = (1, g.size // n, n)
        self.device.reduce(add.value, 0, out, g, sizes, 1, out is total)
        return out


class RNN(_Recurrent):
    def forward(
        self, xs: Array, h: Array, w_ih: Array, w_hh: Array, b_ih: Bias, b_hh: Bias, is_relu: bool
    ) -> tuple[Array, ...]:
        """The workspace starts as the inputs' products, and ends as a copy of `hs`."""
        hs, workspace, transposed, packed = self.start(xs, h, w_ih, w_hh, b_ih)
        for new_h, kept in _by_launch(packed, hs, workspace):
            from_h = _hidden_product(h, transposed, b_hh, packed)
            self.gates("rnn", h, packed, new_h, kept, from_h, h, b_hh, is_relu)
            h = new_h
        return hs, workspace

    def gradients(
        self,
        g: Array,
        needed: list[bool],
        xs: Array,
        h: Array,
        w_ih: Array,
        w_hh: Array,
        b_ih: Bias,
        b_hh: Bias,
        hs: Array,
        *,
        totals: Gradients,
        is_relu: bool,
    ) -> Gradients:
        packed = self.pack(w_hh, xs)
        g = g.reused_or_copied()  # the kernel turns it into the products' gradient
        dh = h.new()
        from_later = None
        launches = list(enumerate(_by_launch(packed, g, hs)))
        for step, (d_step, new_h) in reversed(launches):
            self.gates("rnn_backward", h, packed, d_step, dh, from_later, new_h, is_relu)
            if not packed and (step or needed[1]):
                from_later = contract("bn,nk->bk", d_step, w_hh, out=dh)
        states = hs if hs.size > h.size else None
        dxs, parameters = self.finish(needed, totals, g, g, xs, h, w_ih, states)
        return [dxs, dh, *parameters]


class GRU(_Recurrent):
    def forward(
        self, xs: Array, h: Array, w_ih: Array, w_hh: Array, b_ih: Bias, b_hh: Bias
    ) -> tuple[Array, ...]:
        hs, from_x, transposed, packed = self.start(xs, h, w_ih, w_hh, b_ih)
        workspace = h.new((*xs.shape[:-1], 4 * h.shape[1]))
        is_one_step = hs.size == h.size
        for new_h, kept, from_this_x in _by_launch(packed, hs, workspace, from_x):
            from_h = _hidden_product(h, transposed, b_hh, packed)
            self.gates("gru", h, packed, new_h, kept, from_this_x, from_h, h, b_hh)
            del from_h  # to make room for the next
            h = new_h
        if is_one_step:
            return hs, workspace
        return hs, workspace, hs

    def gradients(
        self,
        g: Array,
        needed: list[bool],
        xs: Array,
        h: Array,
        w_ih: Array,
        w_hh: Array,
        b_ih: Bias,
        b_hh: Bias,
        workspace: Array,
        hs: Array | None = None,
        *,
        totals: Gradients,
    ) -> Gradients:
        d_from_x = h.new((*xs.shape[:-1], w_hh.shape[0]))
        d_from_h = d_from_x.new()
        packed = self.pack(w_hh, xs)
        dh = h.new()
        from_later = None
        starts = _starting_states(packed, h, hs)
        stretches = _by_launch(packed, g, workspace, d_from_x, d_from_h)
        for old_h, stretch in reversed(list(zip(starts, stretches))):
            upstream, kept, by_x, by_h = stretch
            read = (upstream, from_later, kept, old_h, packed and hs)
            self.gates("gru_backward", h, packed, by_x, by_h, dh, *read)
            if not packed and (old_h is not h or needed[1]):
                from_later = contract("bn,nk->bk", by_h, w_hh, dh, dh)
        dxs, parameters = self.finish(needed, totals, d_from_x, d_from_h, xs, h, w_ih, hs)
        return [dxs, dh, *parameters]


class LSTM(_Recurrent):
    def forward(
        self, xs: Array, h: Array, w_ih: Array, w_hh: Array, b_ih: Bias, b_hh: Bias, c: Array
    ) -> tuple[Array, ...]:
        """The workspace starts as the inputs' products, and ends as the gates."""
        hs, workspace, transposed, packed = self.start(xs, h, w_ih, w_hh, b_ih)
        cs = hs.new()
        is_one_step = hs.size == h.size
        for new_h, new_c, kept in _by_launch(packed, hs, cs, workspace):
            from_h = _hidden_product(h, transposed, b_hh, packed)
            self.gates("lstm", h, packed, new_h, new_c, kept, from_h, h, c, b_hh)
            del from_h  # to make room for the next
            h = new_h
            c = new_c
        if is_one_step:
            return hs, c, workspace
        last_c = cs.index([hs.shape[0] - 1]).copy()
        return hs, last_c, workspace, hs, cs

    def gradients(
        self,
        g: dict[int, Array],
        needed: list[bool],
        xs: Array,
        h: Array,
        w_ih: Array,
        w_hh: Array,
        b_ih: Bias,
        b_hh: Bias,
        c: Array,
        workspace: Array,
        hs: Array | None = None,
        cs: Array | None = None,
        *,
        totals: Gradients,
    ) -> Gradients:
        """`g` has the gradients of `hs` and of the last c, or only one of them."""
        packed = self.pack(w_hh, xs)
        d_gates = workspace.new()
        dh = h.new()
        dc = h.new()
        later_dh = None
        later_dc = g.get(1)
        starts = _starting_states(packed, c, cs)
        stretches = _by_launch(packed, workspace, d_gates, g.get(0))
        for old_c, stretch in reversed(list(zip(starts, stretches))):
            kept, by_gates, upstream = stretch
            read = (upstream, later_dh, later_dc, kept, old_c, packed and cs)
            self.gates("lstm_backward", h, packed, by_gates, dh, dc, *read)
            if not packed and (old_c is not c or needed[1]):
                later_dh = contract("bn,nk->bk", by_gates, w_hh, out=dh)
                later_dc = dc
        dxs, parameters = self.finish(needed, totals, d_gates, d_gates, xs, h, w_ih, hs)
        return [dxs, dh, *parameters, dc]
