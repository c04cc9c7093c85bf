"""Race the student's two matrix products, taking turns so that both meet the same conditions."""

import time

import device
import matplotlib.pyplot as plt
import numpy as np
import sums
import tiles

N, ROUNDS, GOAL = 500, 4, 5


def seconds(matmul, a, b):
    device.queue.finish()
    began = time.perf_counter()
    matmul(a, b)
    device.queue.finish()  # a launch only joins the queue: wait until the work is done
    return time.perf_counter() - began


def run(picture):
    values = np.random.default_rng(0).integers(-3, 4, (2, N, N)).astype(np.float32)
    a, b = device.upload(values[0]), device.upload(values[1])
    products = {"sums.matmul": sums.matmul, "tiles.matmul": tiles.matmul}
    for name, matmul in products.items():  # this also compiles them, which is not to be timed
        is_right = np.array_equal(device.download(matmul(a, b)), values[0] @ values[1])
        assert is_right, f"{name} gives a wrong product of two {N} x {N} matrices"
    times = np.min([[seconds(f, a, b) for f in products.values()] for _ in range(ROUNDS)], axis=0)
    rates, ratio = 2 * N**3 / times / 1e9, times[0] / times[1]

    fig, ax = plt.subplots(figsize=(7, 2.4), layout="constrained")
    ax.bar_label(ax.barh(list(products), rates, color=["#b8b8b8", "#4c8fcb"]), fmt=" %.1f")
    ax.axvline(GOAL * rates[0], color="black", linestyle=":", label="the goal")
    ax.set(
        title=f"Your tiles are {ratio:.1f} times as fast", xlabel="billions of operations a second"
    )
    ax.margins(x=0.1)
    ax.invert_yaxis()
    ax.legend(loc="upper right")
    fig.savefig(picture)

    report = [f"{N} x {N} matrices on {device.queue.device.name.strip()}, best of {ROUNDS}"]
    report += [f"    {name:16}{1000 * each:8.1f} ms" for name, each in zip(products, times)]
    report += [f"That is {ratio:.1f} times as fast (the goal is {GOAL})"]
    return ratio >= GOAL, "\n".join(report)
