"""Solutions for chapter 11."""

import math

import minigrad as mg


def windowed_attention(q, k, v, window):
    places = mg.arange(q.shape[-2])
    age = places[:, None] - places[None, :]
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    return scores.masked_fill((age < 0) | (age >= window), -math.inf).softmax(-1) @ v


def nucleus(probabilities, p):
    chances = probabilities.tolist()
    kept, total = [0.0] * len(chances), 0.0
    for i in sorted(range(len(chances)), key=lambda i: -chances[i]):
        if total < p:
            kept[i] = chances[i]
            total += chances[i]
    return mg.tensor(kept) / total
