"""Train with and without the pool, counting what is asked of the driver, and draw one step."""

import device
import freeing
import matplotlib.pyplot as plt
import numpy as np
from maps import apply
from matplotlib.patches import Patch, Rectangle
from pool import Pool
from tensor import Tensor

from track.checks import spy

ROWS, WIDTH, LAYERS, STEPS = 256, 32, 6, 8
SEGMENT = 2**19  # room for a whole step, so that the picture is of one segment
KIB = 4 / 1024  # in a float
COLOURS = {"weights and data": "#b8b8b8", "forward": "#4c8fcb", "backward": "#f0a030"}


class Recorder:
    """An allocator that passes every request on, and notes when each block was lent."""

    def __init__(self, allocator):
        self.allocator, self.phase = allocator, "weights and data"
        self.clock = self.peak = 0
        self.starts = {}  # where each buffer begins, if they are laid end to end
        self.lent, self.history = {}, []

    def take(self, size):
        block = self.allocator.take(size)
        self.starts.setdefault(block.buffer, sum(buffer.size // 4 for buffer in self.starts))
        self.lent[block] = self.clock, self.phase
        self.peak = max(self.peak, sum(each.size for each in self.lent))
        self.clock += 1
        return block

    def give_back(self, block):
        self.history.append((block, *self.lent.pop(block), self.clock))
        self.allocator.give_back(block)


def train(allocator, backward):
    """Returns the driver's new buffers at each step, the losses, and the last step's record."""
    spy.calls.clear()
    record = device.allocator = Recorder(allocator)
    rng = np.random.default_rng(0)
    x = Tensor(rng.normal(size=(ROWS, WIDTH)))
    shape, spread = (WIDTH, WIDTH), (2 / WIDTH) ** 0.5
    weights = [Tensor(rng.normal(0, spread, shape), requires_grad=True) for _ in range(LAYERS)]

    def forward(h):
        for weight in weights:
            h = (h @ weight).relu()
        return (h * h).mean()

    def step():
        record.history, record.phase, record.began = [], "forward", record.clock
        loss = forward(x)
        record.phase = "backward"
        backward(loss)
        for weight in weights:
            apply("x - 0.01f * y", weight.data, weight.grad, out=weight.data)
            weight.grad = None
        return float(loss.numpy())

    asked, losses = [], []
    for _ in range(STEPS):
        losses.append(step())
        asked.append(spy.calls.pop("buffer", 0))
    record.blocks = record.history + [(b, *when, record.clock) for b, when in record.lent.items()]
    return asked, losses, record


def draw(ax, title, record):
    for block, born, phase, died in record.blocks:
        born, died = max(born - record.began, 0), died - record.began
        address = (record.starts[block.buffer] + block.offset) * KIB
        box = (born, address), died - born, block.size * KIB
        ax.add_patch(Rectangle(*box, fc=COLOURS[phase], ec="white", lw=0.4))
    ax.set(title=f"{title}: at most {record.peak * KIB:.0f} KiB", xlabel="time, in blocks taken")
    ax.margins(x=0)
    ax.autoscale_view()


def run(picture):
    direct, losses, _ = train(device.Direct(), Tensor.backward)
    _, _, keeping = train(Pool(device.new_buffer, SEGMENT), Tensor.backward)
    pooled, pooled_losses, freed = train(Pool(device.new_buffer, SEGMENT), freeing.backward)

    fig, axes = plt.subplots(1, 2, figsize=(10, 4.6), sharey=True, layout="constrained")
    draw(axes[0], "Tensor.backward", keeping)
    draw(axes[1], "freeing.backward", freed)
    axes[0].set(ylabel="address, in KiB", ylim=(0, None))
    axes[1].legend(handles=[Patch(color=c, label=name) for name, c in COLOURS.items()])
    fig.suptitle("One warm step in your pool")
    fig.savefig(picture)

    report = [
        f"New buffers from the driver, in steps 1 to {STEPS} (the first includes setting up)",
        f"    without your pool    {direct}",
        f"    with it              {pooled}    (the goal is 0 after the first)",
        "Most memory in use at once",
        f"    Tensor.backward      {keeping.peak * KIB:.0f} KiB",
        f"    freeing.backward     {freed.peak * KIB:.0f} KiB    (the goal is less)",
    ]
    learns_alike = np.allclose(losses, pooled_losses, rtol=1e-4) and losses[-1] < losses[0]
    if not learns_alike:
        report += [f"The losses should fall, and agree, but are {losses} and {pooled_losses}"]
    return learns_alike and not any(pooled[1:]) and freed.peak < keeping.peak, "\n".join(report)
