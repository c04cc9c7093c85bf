"""A network made of Values learns to tell the middle of a ring from the ring itself."""

import matplotlib.pyplot as plt
import numpy as np
from value import Value

HIDDEN, EPOCHS, RATE, GOAL = 6, 20, 0.05, 0.95


def points(n, rng):
    """Points in the plane, each with its label: 1 in the middle, and -1 on the ring."""
    labels = np.resize([1, -1], n)
    radius = np.where(labels == 1, 0.8 * rng.random(n) ** 0.5, rng.uniform(1.2, 1.8, n))
    angle = rng.uniform(0, 2 * np.pi, n)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1), labels


def neuron(weights, inputs):
    """The last weight is the bias."""
    return sum((w * x for w, x in zip(weights, inputs)), weights[-1]).tanh()


def run(picture):
    rng = np.random.default_rng(0)
    (xs, labels), (unseen, unseen_labels) = points(100, rng), points(200, rng)
    hidden = [[Value(rng.normal()) for _ in range(3)] for _ in range(HIDDEN)]
    last = [Value(rng.normal(0, 0.3)) for _ in range(HIDDEN + 1)]

    def network(point):
        return neuron(last, [neuron(weights, point) for weights in hidden])

    for _ in range(EPOCHS):
        for point, label in zip(xs.tolist(), labels.tolist()):
            loss = (network(point) - label) ** 2
            loss.backward()
            for weight in sum(hidden, last):
                weight.data -= RATE * weight.grad
                weight.grad = 0.0

    accuracy = np.mean(np.sign([network(point).data for point in unseen.tolist()]) == unseen_labels)
    ticks = np.linspace(-2, 2, 36).tolist()
    answers = [[network([x, y]).data for x in ticks] for y in ticks]

    fig, ax = plt.subplots(figsize=(5, 5), layout="constrained")
    ax.contourf(ticks, ticks, answers, np.linspace(-1, 1, 11), cmap="RdBu", alpha=0.45)
    ax.contour(ticks, ticks, answers, [0], colors="black")
    ax.scatter(*unseen.T, s=18, c=unseen_labels, cmap="RdBu", edgecolors="white", linewidths=0.5)
    ax.set(title=f"Your Value gets {accuracy:.1%} of new points right", aspect="equal")
    fig.savefig(picture)
    return accuracy >= GOAL, f"Accuracy on 200 new points: {accuracy:.1%} (the goal is {GOAL:.0%})"
