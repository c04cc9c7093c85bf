"""What the host believes of an array's integers is true, and spares training any transfer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.opencl import bounds
from minigrad.utils.checkpoint import checkpoint
from minigrad.utils.data import DataLoader


def write(target, key, value):
    target[key] = value
    return target


STEPS = [
    lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: -a, lambda a, b: a % 3,
    lambda a, b: a // 2, lambda a, b: a // -2, lambda a, b: a % (b * b + 1), lambda a, b: a.int(),
    lambda a, b: a.maximum(b), lambda a, b: a.clamp(-1, 2), lambda a, b: a.clamp(b, 1),
    lambda a, b: a.masked_fill(b > 0, -100), lambda a, b: (a > b).long(), lambda a, b: a.flip(0),
    lambda a, b: mg.cat([a[:1], b[1:]]), lambda a, b: a[[2, 2, 0]], lambda a, b: a.add_(b),
    lambda a, b: write(a, 1, 77), lambda a, b: write(a, [0], b[:1]), lambda a, b: a**2,
    lambda a, b: write(a, slice(2), b[:2] * 2), lambda a, b: (a * 0.7).long(), lambda a, b: a.abs(),
    lambda a, b: mg.stack([a, b]).argmax(0), lambda a, b: mg.stack([a, b]).amin(0),
    lambda a, b: (a[1:].mul_(-3), a)[1], lambda a, b: mg.arange(9, 0, -3), lambda a, b: a.copy_(b),
]  # fmt: skip
triples = st.lists(st.integers(-9, 9) | st.sampled_from([2**30, -(2**62)]), min_size=3, max_size=3)
programs = st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 9), st.integers(0, 9)))


def truth(x):
    """Read from the device itself, which `tolist` does not if the bounds are one number."""
    x._array.storage.bounds = 0, None
    return x.tolist()


@settings(max_examples=20 * settings.default.max_examples)
@given(triples, triples, programs)
def test_bounds_always_hold(a, b, program):
    values = [mg.tensor(a), mg.tensor(b)]
    for step, i, j in program:
        try:
            values.append(step(values[i % len(values)], values[j % len(values)]))
        except RuntimeError as error:
            assert "zero" in str(error)
    for x, known in [(x, bounds.of(x._array)) for x in values]:
        if known:
            assert all(n in known or len(known) == 4 and known[1] < n < known[2] for n in truth(x))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(9, 8), nn.Embedding(7, 8)
        self.norm, self.head = nn.LayerNorm(8), nn.Linear(8, 9)

    def forward(self, x):
        steps = x.shape[1]
        h = self.tokens(x) + self.places(mg.arange(steps) + 1)
        scores = (h @ h.mT).masked_fill(mg.ones(steps, steps).tril() == 0, -np.inf)
        return self.head(F.dropout(checkpoint(self.norm, scores.softmax(-1) @ h), 0.1))


def padded(y):
    y = y.clone()
    y[:, :2] = -100
    y[y == 3] = -100
    return y


LOSSES = {
    "language model": lambda m, x, y: F.cross_entropy(m(x).view(-1, 9), y.flatten()),
    "ignored labels": lambda m, x, y: F.cross_entropy(m(x).mT, padded(y)),
    "shifted labels": lambda m, x, y: F.cross_entropy(m(x[:, :-1]).mT, (y[:, 1:] + 4) % 9),
    "gather": lambda m, x, y: m(x).log_softmax(-1).gather(2, y[..., None]).mean(),
    "pairs of indices": lambda m, x, y: m(x)[mg.arange(4), -1, y[:, 0]].mean(),
    "one-hot": lambda m, x, y: (m(x.flip(1)) * F.one_hot(y.int(), 9)).mean(),
    "its own guesses": lambda m, x, y: m(m(x).argmax(-1)).max(-1).values.triu().mean(),
    "joined": lambda m, x, y: m(mg.cat([x[:, :2], mg.stack(y.unbind()).clone()[:, :3]], 1)).mean(),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_training_step_neither_uploads_nor_downloads(name):
    model = Model()
    optimizer = mg.optim.AdamW(model.parameters())
    items = [(mg.randint(9, (6,)), mg.tensor(np.arange(6) + i)) for i in range(4)]
    with mg.trace() as t:
        for x, y in DataLoader(items, 4):
            optimizer.zero_grad()
            LOSSES[name](model, x, y).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
    assert len(t.launches) > 50
    assert not [(e.operation, e.line) for e in t.launches if e.kernel in ("upload", "download")]
