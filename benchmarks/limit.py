"""Time against memory for a deep transformer. Prints a table, and draws build/limit.png.

    python benchmarks/limit.py

minigrad runs the model as it is, under a memory limit. PyTorch runs it as it is, and with
checkpoints placed by hand. Each measurement has a process of its own, and the best of two counts.
"""

import importlib
import json
import subprocess
import sys
from functools import partial
from itertools import accumulate
from pathlib import Path

from measure import seconds

LAYERS = 16
BATCH = (16, 128, 96)  # sequences, tokens, features
SHARES = [1 / 2, 1 / 3, 1 / 4, 1 / 6]  # of the memory that PyTorch's step adds
SPANS = [1, 4]  # layers in each hand-placed checkpoint
MiB = 2**20


def trainer(lib, span):
    checkpoint = importlib.import_module(f"{lib.__name__}.utils.checkpoint").checkpoint
    width = BATCH[-1]
    settings = {"dropout": 0, "activation": "gelu", "batch_first": True, "norm_first": True}
    layer = partial(lib.nn.TransformerEncoderLayer, width, 4, 4 * width, **settings)
    model = lib.nn.Sequential(*[layer() for _ in range(LAYERS)])
    optimizer = lib.optim.Adam(model.parameters())
    x = lib.randn(BATCH)

    def by_hand(h):
        for start in range(0, LAYERS - span, span):
            h = checkpoint(model[start : start + span], h, use_reentrant=False)
        return model[-span:](h)

    def step():
        loss = (by_hand(x) if span else model(x)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()

    return step


def of_pytorch(span):
    """Milliseconds, and the most MiB that a step adds to what is live between steps."""
    import torch

    step = trainer(torch, int(span))
    time = seconds(step)
    with torch.profiler.profile(profile_memory=True) as log:
        step()
    events = sorted(log.profiler.kineto_results.events(), key=lambda event: event.start_ns())
    peak = max(accumulate(event.nbytes() for event in events if event.name() == "[memory]"))
    return 1e3 * time, peak / MiB


def of_minigrad(room):
    """The same, but counting all that the pool reserves. It has `room` MiB, or 0 for no limit."""
    import minigrad as mg

    step = trainer(mg, 0)
    step()
    mg.memory.empty_cache()
    rest = mg.memory.stats().allocated
    if room:
        mg.memory.set_limit(rest + room * MiB)
    mg.memory.reset_peak()
    time = seconds(step)
    return 1e3 * time, (mg.memory.stats().peak_reserved - rest) / MiB


def apart(function, argument):
    command = [sys.executable, __file__, function.__name__, str(argument)]
    return min(json.loads(subprocess.check_output(command)) for _ in range(2))


def main():
    time, peak = apart(of_pytorch, 0)
    theirs = {"PyTorch": (time, peak)}
    theirs |= {f"PyTorch, checkpoints of {n}": apart(of_pytorch, n) for n in SPANS}
    ours = {"minigrad": apart(of_minigrad, 0)}
    for share in SHARES:
        ours[f"minigrad, limit of 1/{1 / share:.0f}"] = apart(of_minigrad, share * peak)
    print("| | MiB | ratio | ms | ratio |\n| --- | --- | --- | --- | --- |")
    for name, (ms, size) in (theirs | ours).items():
        print(f"| {name} | {size:.0f} | {size / peak:.2f} | {ms:.0f} | {ms / time:.2f} |")
    draw(theirs, ours)


def draw(theirs, ours):
    import matplotlib.pyplot as plt

    figure, ax = plt.subplots(figsize=(7, 3.6), layout="constrained")
    times, sizes = zip(*sorted(ours.values(), key=lambda point: point[1]))
    ax.plot(sizes, times, "o-", color="#4477aa", label="minigrad, unedited, under a limit")
    for marker, (name, (time, size)) in zip("s^v", theirs.items()):
        ax.plot(size, time, marker, color="#cc6677", label=name)
    ax.set(xlabel="memory that a step adds, MiB", ylabel="one step, ms", xlim=0, ylim=0)
    ax.set_title(f"A transformer of {LAYERS} layers")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False, loc="lower right")
    Path("build").mkdir(exist_ok=True)
    figure.savefig("build/limit.png", dpi=100)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(globals()[sys.argv[1]](float(sys.argv[2]))))
    else:
        main()
