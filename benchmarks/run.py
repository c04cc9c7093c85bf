"""minigrad beside PyTorch and tinygrad. Prints Markdown tables, and draws build/benchmarks.png.

    python benchmarks/run.py [steps] [captured] [kernels] [overheads] [scaling]

Every working OpenCL device gets a row. The libraries take turns, and the best of three counts.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import matplotlib.pyplot as plt
from models import MODELS

from minigrad.opencl import drivers

PATIENCE = 240  # seconds for one measurement, which may include torch.compile
OURS = {
    f"minigrad, {drivers.describe(device).rpartition(', ')[2]}": ("minigrad", f"opencl:{n}")
    for n, device in enumerate(drivers.installed())
}
TORCH = {"PyTorch": ("torch", "")}
TINYGRAD = {"tinygrad": ("tinygrad", "")} if find_spec("tinygrad") else {}


def once(what, contender, *arguments, **settings):
    """The result of measure.py, or None if it failed or did not finish."""
    library, device = contender
    command = [
        sys.executable,
        Path(__file__).with_name("measure.py"),
        what,
        library,
        *map(str, arguments),
    ]
    env = {**os.environ, "MINIGRAD_DEVICE": device, "DEV": "CL", **settings}
    try:
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        return print(
            f"({library} {what} {arguments}: unfinished after {PATIENCE} s)", file=sys.stderr
        )
    if done.returncode:
        return print(f"({library} {what} {arguments}: {done.stderr[-200:]})", file=sys.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def best(what, contenders, *arguments, choose=min, rounds=3):
    runs = [
        {name: once(what, each, *arguments) for name, each in contenders.items()}
        for _ in range(rounds)
    ]
    return {
        name: choose(filter(None, (run[name] for run in runs)), default=None) for name in contenders
    }


def table(corner, columns, rows):
    def cell(x):
        return (
            "-"
            if x is None
            else x
            if isinstance(x, str)
            else f"{x:.3g}"
            if x < 1000
            else f"{x:.0f}"
        )

    lines = [[corner, *map(str, columns)], ["---"] * (len(columns) + 1)]
    lines += [[name, *map(cell, values)] for name, values in rows.items()]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n", flush=True)


def against_torch(corner, results):
    """A table of each model's results, with ratios. The mean leaves out `fused`."""
    rows = {name: [results[model].get(name) for model in MODELS] + [""] for name in results["mlp"]}
    ratios = {
        name: [ours / theirs for ours, theirs in zip(rows[name][:-1], rows["PyTorch"])]
        for name in OURS if name in rows and all(rows[name][:-1])
    }  # fmt: skip
    for name, each in ratios.items():
        mean = statistics.geometric_mean(r for r, model in zip(each, MODELS) if model != "fused")
        rows[f"{name} / PyTorch"] = [f"{r:.2f}" for r in (*each, mean)]
        rows[f"{name} / PyTorch"][-1] += f" (worst {max(each):.2f})"
    table(corner, [*MODELS, "geometric mean"], rows)
    return ratios


def steps():
    times = {model: best("step", OURS | TORCH, model) for model in MODELS}
    for model in ["chain", "mlp", "cnn"]:  # tinygrad does not finish the others in time
        times[model] |= best("step", TINYGRAD, model, rounds=1)
    first = dict([next(iter(OURS.items()))])
    peaks = {model: best("peak", first | TORCH, model, rounds=1) for model in MODELS}
    panels = {
        "Step time": against_torch("One step, ms", times),
        "Peak memory": against_torch("Peak, MiB", peaks),
    }
    figure, axes = plt.subplots(1, 2, figsize=(12, 3.6), sharey=True, layout="constrained")
    for ax, (title, ratios) in zip(axes, panels.items()):
        for i, (name, each) in enumerate(ratios.items()):
            width = 0.8 / len(ratios)
            places = [x - 0.4 + (i + 0.5) * width for x in range(len(each))]
            ax.bar(places, each, width, label=name, color=["#4477aa", "#88bbdd", "#225555"][i % 3])
        ax.axhline(1, color="black", linewidth=1)
        ax.set(
            title=f"{title} / PyTorch's (lower is better)",
            xticks=range(len(MODELS)),
            xticklabels=MODELS,
        )
        ax.tick_params("x", rotation=45)
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    Path("build").mkdir(exist_ok=True)
    figure.savefig("build/benchmarks.png", dpi=100)


def captured():
    """`capture` beside eager PyTorch, and beside torch.compile, which needs a C++ compiler."""
    first, times = dict([next(iter(OURS.items()))]), {}
    for model in MODELS:
        compiled = {"torch.compile": once("replayed", TORCH["PyTorch"], model)}
        times[model] = best("replayed", first, model) | best("step", TORCH, model) | compiled
    against_torch("One captured step, ms", times)


def kernels():
    sizes, everyone = [64, 127, 128, 256, 500, 512, 1024, 1025], OURS | TORCH | TINYGRAD
    speeds = best("bandwidth", everyone, choose=max)
    rows = {
        name: [*(once("matmul", each, *sizes) or [None] * len(sizes)), speeds[name]]
        for name, each in everyone.items()
    }
    table("n x n product, GFLOP/s", [*sizes, "a + b, GB/s"], rows)


def least_of_each(runs, default):
    return [*map(min, zip(*runs))]


def overheads():
    small, imports, rows = best("small_op", OURS | TORCH), best("importing", OURS | TORCH), {}
    for name, each in OURS.items():
        with tempfile.TemporaryDirectory() as cache:
            starts = [once("first_step", each, XDG_CACHE_HOME=cache) for _ in ("cold", "warm")]
        rows[name] = [small[name], imports[name], *starts]
    rows["PyTorch"] = [small["PyTorch"], imports["PyTorch"], None, None]
    table("", ["small op, µs", "import, s", "first MLP step, cold, s", "warm, s"], rows)
    chores = ["indexed item", "converted item", "multinomial", "counts[i, j] += 1"]
    table("µs", chores, best("chores", OURS | TORCH, choose=least_of_each))
    scalar = best("scalars", {"minigrad": ("minigrad", ""), "micrograd": ("micrograd", "")})
    table("Values", ["forward and backward, ms"], {name: [ms] for name, ms in scalar.items()})


def scaling():
    first = dict([next(iter(OURS.items()))])

    def growth(what, model, *scales, rounds):
        usual, *rest = [
            best(what, first, model, s, rounds=rounds).popitem()[1] for s in (1, *scales)
        ]
        return [each / usual for each in rest]

    columns = [
        growth("step", m, 1.05, 10, rounds=2) + growth("peak", m, 10, rounds=1) for m in MODELS
    ]
    labels = ["time at 1.05 times the size", "time at 10 times", "memory at 10 times"]
    table("Growth", list(MODELS), dict(zip(labels, zip(*columns))))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (steps, captured, kernels, overheads, scaling)}
    for name in sys.argv[1:] or parts:
        parts[name]()
