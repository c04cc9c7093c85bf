# %% [markdown]
# # 8. Recurrent networks
#
# A recurrent network applies one small function, its *cell*, over and over:
# $h_t = \text{cell}(x_t, h_{t-1})$. To the autograd, a sequence of four hundred steps is a network
# four hundred layers deep, and whatever a step wastes is wasted four hundred times. **How do we
# train on a sequence whose activations do not fit in memory?**
#
# First we make each step cheaper, by fusing its operations. Then we stop keeping most of the steps.
# (On the NumPy device nothing is fused, so there you will see only the second saving.)
#
# ## A cell, written out
#
# The gated recurrent unit (GRU) multiplies the input and the state each by a matrix, and cuts each
# product in three: $(x_r, x_z, x_n)$ and $(h_r, h_z, h_n)$. Then, element by element,
#
# $$r = \sigma(x_r + h_r), \qquad z = \sigma(x_z + h_z), \qquad n = \tanh(x_n + r\,h_n), \qquad
# h' = n + z\,(h - n).$$
#
# $n$ is a fresh proposal for the state, $r$ says how much of the old state it may look at, and $z$
# says how much of the old state to keep instead. With $z$ near 1 a memory, and its gradient, can
# pass through many steps unharmed. We borrow the weights of an `nn.GRUCell`, to compare with it.

# %%
import math
import re

import matplotlib.pyplot as plt
import numpy as np
from course import show

import minigrad as mg
from minigrad import nn
from minigrad.memory import stats
from minigrad.nn import functional as F
from minigrad.utils.checkpoint import checkpoint

mg.manual_seed(0)
BLUE, AMBER, RED, MiB = "#4477aa", "#eeaa33", "#cc3366", 2**20
batch, symbols, hidden = 64, 8, 64
state = 4 * batch * hidden  # the bytes in one h
gru = nn.GRUCell(symbols, hidden)
on_opencl = str(mg.device()).startswith("opencl")


def gates(x_r, x_z, x_n, h_r, h_z, h_n, h):
    r, z = (x_r + h_r).sigmoid(), (x_z + h_z).sigmoid()
    n = (x_n + r * h_n).tanh()
    return n + z * (h - n)


def cell_with(gates):
    def cell(x, h):
        from_x = F.linear(x, gru.weight_ih, gru.bias_ih)
        from_h = F.linear(h, gru.weight_hh, gru.bias_hh)
        return gates(*from_x.chunk(3, 1), *from_h.chunk(3, 1), h)

    return cell


def scan(cell, xs, h):
    for x in xs:
        h = cell(x, h)
    return h


# %% [markdown]
# A step has two costs. One is its kernel launches: with arrays this small, starting a kernel can
# take longer than running it. The other is what it leaves in memory for backward, which we count in
# *states*, the size of one $h$.

# %%
xs, h0 = mg.randn(20, batch, symbols), mg.zeros(batch, hidden)
costs, results = {}, {}


def measure(name, cell):
    before = stats().allocated
    with mg.trace() as forward:
        h = scan(cell, xs, h0)
    kept = (stats().allocated - before) / state
    with mg.trace() as backward:
        grads = mg.autograd.grad(h.sum(), gru.parameters())
    costs[name] = np.array([len(forward.launches), len(backward.launches), kept]) / len(xs)
    results[name] = np.concatenate([grad.numpy().ravel() for grad in grads])
    np.testing.assert_allclose(results[name], results["written out"], rtol=1e-4, atol=1e-3)
    line = "{}: {:.0f} launches forward, {:.0f} backward, {:.1f} states kept, for each step"
    print(line.format(name, *costs[name]))


measure("written out", cell_with(gates))

# %% [markdown]
# ## Fusing
#
# Each `+`, `*` and `sigmoid` in `gates` is a kernel that reads whole arrays and writes another,
# only for the next kernel to read it back. But all of them are elementwise, so one work-item could
# carry one element through the whole formula without writing anything down. `mg.fuse` writes that
# kernel for you, and a second one for the gradient. Here is what it makes of a small function.


# %%
@mg.fuse
def blend(z, h, n):
    return n + z.sigmoid() * (h - n)


source = blend.source(mg.zeros(4), mg.zeros(4), mg.zeros(4))
for line in source.splitlines():  # leave out the loops and the addressing
    if re.match(r"kernel| +(real [vd]|d_|y\d)", line):
        print(line.partition("(")[0] if line.startswith("kernel") else "    " + line.strip())

# %% [markdown]
# The inputs are called `x0`, `x1` and `x2`, and the `v` lines are our formula, one operation each.
# The second kernel computes them again, which is cheaper than fetching them, and then its `d_`
# lines go through them in reverse: backpropagation as in chapter 1, inside one work-item. Now for
# the cell.

# %%
measure("mg.fuse", cell_with(mg.fuse(gates)))
if on_opencl:
    assert costs["mg.fuse"][0] == 3 < costs["written out"][0]

# %% [markdown]
# Forward is down to two products and one kernel. Memory has hardly moved, though. A fused function
# keeps its *inputs*, and these are the two products, three states each, and $h$.
#
# A person who looks at the derivatives can do better. They need only $r$, $z$, $n$ and $h_n$,
# besides $h$ itself. `nn.GRUCell` has a hand-written kernel that puts those four in one block, the
# *workspace*, and lets the products go.

# %%
measure("nn.GRUCell", gru)
if on_opencl:
    assert costs["nn.GRUCell"][2] == 5 < costs["mg.fuse"][2]

figure, panes = plt.subplots(1, 3, figsize=(9, 2.2), sharey=True, layout="constrained")
titles = ["launches forward", "launches backward", "states kept"]
for axes, title, values in zip(panes, titles, np.array(list(costs.values())).T):
    axes.bar_label(axes.barh(list(costs), values, color=[RED, AMBER, BLUE]), fmt="%.0f", padding=3)
    axes.set(title=title, xticks=[], xmargin=0.15)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
panes[0].invert_yaxis()
figure.suptitle("The cost of one step")
show(figure, "08_costs")

# %% [markdown]
# ## Look, but do not touch
#
# Whoever writes such a kernel meets a temptation. Backward reads the workspace and writes gradients
# of the same size, so why not write them *over* it? Here is that trick on a single tanh, with its
# workspace in NumPy, where minigrad cannot see what we do.


# %%
class ThriftyTanh(mg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        y = x.tanh()
        ctx.workspace = 1 - y.numpy() ** 2
        return y

    @staticmethod
    def backward(ctx, grad):
        ctx.workspace *= grad.numpy()  # no new array!
        return mg.tensor(ctx.workspace)


def twice(loss, x):
    return [mg.autograd.grad(loss, x, retain_graph=True)[0].numpy() for _ in range(2)]


x = mg.zeros(1, requires_grad=True)
first, second = twice(3 * ThriftyTanh.apply(x), x)
print(f"The slope of 3 tanh(x) at 0 is {first[0]:.0f}. Asked again, it is {second[0]:.0f}.")
assert first == 3 and second == 9

# %% [markdown]
# The first answer is right, so most tests pass. The second is wrong without a word, and a second
# pass is nothing exotic: two losses may share a network. PyTorch's fused cells once could not be
# run backward twice. The [quick cure](https://github.com/pytorch/pytorch/pull/1540) was to clone
# what backward would spoil, and the [lasting one](https://github.com/pytorch/pytorch/pull/1683) was
# a workspace. Chapter 6 showed why nothing is lost by it: the pool finds gradients a place anyway.
#
# > **Law 2.** A fused recurrent cell keeps one small read-only workspace and clones nothing.
# > Running backward twice gives the same gradients.

# %%
first, second = twice(scan(gru, xs, h0).sum(), gru.weight_hh)
assert first.any() and np.array_equal(first, second)

# %% [markdown]
# ## Something to remember
#
# Let us give the cell a job. It sees one of eight symbols, then a stretch of noise, and at the end
# it must name the symbol. We start the bias of $z$ high, so that the cell's first instinct is to
# keep what it has.

# %%
readout = nn.Linear(hidden, symbols)
parameters = [*gru.parameters(), *readout.parameters()]
with mg.no_grad():
    gru.bias_hh[hidden : 2 * hidden] = 4.0


def puzzle(length):
    answers = mg.randint(0, symbols, (batch,))
    xs = 0.1 * mg.randn(length, batch, symbols)
    xs[0] = 3 * F.one_hot(answers, symbols).float()
    return xs, answers


optimizer = mg.optim.Adam(parameters, lr=0.01)
for step in range(61):
    xs, answers = puzzle(30)
    loss = F.cross_entropy(readout(scan(gru, xs, h0)), answers)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if step % 20 == 0:
        print(f"step {step:2}: loss {loss.item():.3f}")

with mg.no_grad():
    xs, answers = puzzle(30)
    accuracy = (readout(scan(gru, xs, h0)).argmax(1) == answers).float().mean().item()
print(f"It names {accuracy:.0%} of new symbols correctly.")
assert accuracy > 0.9

# %% [markdown]
# ## Out of memory
#
# Now make the sequence 400 steps long. Five states a step make 2,000 states. We first work out the
# gradient with all the memory we like, to have something to compare with. Then we pretend to own a
# small device: `set_limit` caps what the pool may reserve.

# %%
length, limit = 400, 12 * MiB
xs, answers = puzzle(length)


def gradients(run):
    loss = F.cross_entropy(readout(run()), answers)
    return [grad.numpy() for grad in mg.autograd.grad(loss, parameters)]


with mg.trace() as plain:
    wanted = gradients(lambda: scan(gru, xs, h0))
print(f"With no limit, the peak is {plain.peak_bytes / MiB:.1f} MiB.\n")

mg.memory.set_limit(limit)
try:
    gradients(lambda: scan(gru, xs, h0))
except mg.memory.OutOfMemoryError as error:
    print(error)
else:
    raise AssertionError("that should not have fitted")

# %% [markdown]
# ## Checkpointing
#
# We keep activations so as not to compute them again. But we *could* compute them again: any
# stretch of the sequence can be replayed from the state at its start.
#
# `checkpoint(function, *args)` calls the function, and keeps only its arguments. When backward
# arrives and asks for what was not kept, its operations are run again. So cut the sequence
# into segments, and checkpoint each. Only one segment's activations exist at any moment.


# %%
def scan_in_segments(cell, xs, h, segment):
    for start in range(0, len(xs), segment):
        h = checkpoint(scan, cell, xs[start : start + segment], h)
    return h


with mg.trace() as rescued:
    found = gradients(lambda: scan_in_segments(gru, xs, h0, 20))
assert stats().reserved <= limit
mg.memory.set_limit(None)

for ours, theirs in zip(found, wanted):
    np.testing.assert_array_equal(ours, theirs)
print(f"The same gradients, to the bit, with a peak of {rescued.peak_bytes / MiB:.1f} MiB,")
print(f"for {len(rescued.launches) / len(plain.launches) - 1:.0%} more launches.")

# %% [markdown]
# The price is one more forward pass, however the sequence is cut. So how long should a segment be?
# With $T$ steps in segments of $k$, we hold $T/k$ checkpoints of one state each, and one replayed
# segment of $5k$ states:
#
# $$M(k) = \frac{T}{k} + 5k, \qquad \text{which is least at } k = \sqrt{T/5}, \text{ where }
# M = 2\sqrt{5T}.$$
#
# Memory now grows as the *square root* of the length. Let us see whether the pool agrees.

# %%
segments, peaks = [1, 2, 4, 9, 20, 50, 130, 400], []
for segment in segments:
    before = stats().allocated
    mg.memory.reset_peak()
    gradients(lambda k=segment: scan_in_segments(gru, xs, h0, k))
    peaks.append((stats().peak_allocated - before) / state)

best = segments[np.argmin(peaks)]
print(f"The formula says k = {math.sqrt(length / 5):.1f}; the best that we tried is {best}.")
print(f"It needs {min(peaks):.0f} states, where keeping everything needs {5 * length:,}.")
assert best in (4, 9) and min(peaks) < 5 * length / 10


# %%
def in_use(trace):
    """The MiB in use after each allocation or free."""
    changes = [(a.time, a.bytes) for a in trace.existing + trace.allocations]
    changes += [(free.time, -free.bytes) for free in trace.frees]
    return np.cumsum([change for _, change in sorted(changes)]) / MiB


figure, (left, right) = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
for trace, name, colour in [(plain, "keep every step", RED), (rescued, "segments of 20", BLUE)]:
    curve = in_use(trace)
    left.plot(np.linspace(0, 100, len(curve)), curve, color=colour, linewidth=1.2, label=name)
left.axhline(limit / MiB, color="black", linestyle="--", linewidth=1, label="the limit")
left.set(title=f"Forward and backward over {length} steps", xlim=(0, 100), ylim=0)
left.set(xlabel="progress (%)", ylabel="in use (MiB)")

k = np.geomspace(1, length)
right.loglog(k, length / k + 5 * k, color=AMBER, label="$T/k + 5k$")
right.loglog(segments, peaks, "o", color=BLUE, label="measured")
right.set(title="The best segment length", xlabel="steps in a segment, $k$", ylabel="peak (states)")
right.set_xticks(segments, map(str, segments))
right.set_yticks([100, 200, 500, 1000, 2000], ["100", "200", "500", "1,000", "2,000"])
right.minorticks_off()
for axes in (left, right):
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
show(figure, "08_recurrent")

# %% [markdown]
# On the left, the mountain has become a saw: each tooth is one segment, replayed and then used up.
# On the right, the measured peaks sit a little above the formula, which leaves out the gradients
# themselves.
#
# ## In the library
#
# - [minigrad/tools/fusion.py](../minigrad/tools/fusion.py) is `fuse`. It runs your function on
#   symbols that note each operation, and turns the notes into C.
# - [minigrad/ops/recurrent.py](../minigrad/ops/recurrent.py) has the GRU and the LSTM, written out,
#   and [minigrad/opencl/fast/recurrent.py](../minigrad/opencl/fast/recurrent.py) has them fused.
#   Their kernels are in [cl_kernels/tuned/recurrent.cl](../cl_kernels/tuned/recurrent.cl); see how
#   backward takes the workspace as `const`.
# - [minigrad/utils/checkpoint.py](../minigrad/utils/checkpoint.py) is `checkpoint`. It replays a
#   tape of the operations, not your function, so dropout drops the same units the second time.
#
# ## Exercises
#
# Open [exercises/08_recurrent.py](exercises/08_recurrent.py), and grade your answers with
# `python tutorials/grade.py 8`.
#
# 1. `lstm_gates`: the gates of an LSTM in two launches.
# 2. `sequence_loss`: a loss at every step of a long sequence, in square-root memory.
