"""Subtly wrong answers for chapter 11. The checks must fail each of them."""

import math

import minigrad as mg


def windowed_attention(q, k, v, window):
    places = mg.arange(q.shape[-2])
    age = places[:, None] - places[None, :]
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    # Wrong: > for >=, so each position sees one too many.
    return scores.masked_fill((age < 0) | (age > window), -math.inf).softmax(-1) @ v


def nucleus(probabilities, p):
    chances = probabilities.tolist()
    kept, total = [0.0] * len(chances), 0.0
    for i in sorted(range(len(chances)), key=lambda i: -chances[i]):
        # Wrong: it stops before the character that would reach p, and so keeps less than p.
        if total and total + chances[i] > p:
            break
        kept[i] = chances[i]
        total += chances[i]
    return mg.tensor(kept) / total
