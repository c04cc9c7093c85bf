"""The same seed gives PyTorch's numbers, and leaves the generator where PyTorch's is left."""

import random
import re

import numpy as np
import pytest
import torch
from side_by_side import agree, both_refuse, table

import minigrad
import minigrad.torch


def seeded(program, seed=7, **tolerance):
    """A further draw of each kind shows that the words, and the spare normal, were used alike."""
    *steps, last = program.split("; ")
    start = [f"T.manual_seed({seed})", "g = T.Generator().manual_seed(5)", "D = T.utils.data"]
    further = "T.randn(1).mul(1000).round(), T.rand(2), T.rand(2, generator=g)"
    agree("; ".join([*start, *steps, f"({last}), {further}"]), **tolerance)


@table("""
    [T.rand(n) for n in (0, 1, 5, 700)], T.rand(()), T.rand(3, 4, generator=g)
    T.rand(9, dtype=T.float64), T.zeros(9).double().uniform_(-3, 1)
    T.zeros(999).uniform_(-0.3, 1.7), T.zeros(3).uniform_(2, 2), T.zeros(99).uniform_(1e7, 1e7 + 2)
    T.zeros(4, 5).T.uniform_(), T.zeros(4, 6)[:, ::2].uniform_(), T.zeros(2, 3, 4).permute(1, 2, 0).uniform_()
    T.rand_like(cube.permute(2, 0, 1)), T.rand_like(col.expand(3, 4)), T.rand_like(ints, dtype=T.float32)
    [T.randint(3, high, (9,)) for high in (4, 99, 2**28 + 2, 2**28 + 3, 2**32, 2**40, 2**63 - 1)]
    T.randint(-2**63, 2**63 - 1, (9,)), T.randint(-9, -2, (2, 3)), T.randint(5, size=(4,))
    [T.randint(2, (9,), dtype=dtype) for dtype in (T.bool, T.int32, T.float32, T.float64)]
    T.randint(2**31, (9,), dtype=T.int32), T.randint(-2**26 - 3, 2**25, (99,), dtype=T.float32)
    T.randint_like(ints, 9), T.randint_like(ints.T, 2, 9), T.randint_like(x, high=4)
    [T.zeros(9, dtype=dtype).random_() for dtype in (T.bool, T.int32, T.int64, T.float32, T.float64)]
    T.zeros(9).random_(7), ints.T.random_(-3, 7), T.zeros(5).random_(3, None), idx.random_(-2**63, None)
    [T.randperm(n) for n in (0, 1, 2, 3, 10, 257, 60000)], T.randperm(9, generator=g, dtype=T.int32)
    T.bernoulli(T.rand(40)), T.bernoulli(T.rand(5, 8).T), T.rand(40).double().bernoulli()
    T.zeros(40).bernoulli_(T.tensor(0.3)), T.zeros(5, 8).T.bernoulli_(T.rand(5)), mask.bernoulli_(T.rand(4))
    [T.multinomial(T.rand(27), n, again) for n in (1, 2, 27) for again in (False, True)]
    [T.multinomial(T.rand(5, 9), n, again, generator=g) for n in (1, 4) for again in (False, True)]
    [T.multinomial(T.rand(9, 5).T, n, again) for n in (1, 4) for again in (False, True)]
    [T.multinomial(T.rand(3, 9).double(), n, again) for n in (1, 4) for again in (False, True)]
    T.multinomial(T.rand(50000), 2000, True), T.multinomial(T.tensor([0, 3.0, 0, 1]), 20, True)
    T.distributions.Categorical(logits=x).sample(), T.distributions.Categorical(pos).sample((2, 3))
    T.distributions.Multinomial(9, pos).sample((2,)), T.distributions.Multinomial(1, pos[0]).sample()
""")  # noqa: E501
def test_to_the_bit(program):
    seeded(program, rtol=0, atol=0)


@table("""
    [T.randn(n) for n in range(50)], T.randn(()), T.randn(7, 9, generator=g)
    [T.randn(n, dtype=T.float64) for n in (1, 2, 15, 16, 17, 32, 45)]
    T.randn(3), T.rand(1), T.randn(20), T.randn(0), T.randn(2)
    T.randn(1), T.manual_seed(1) and T.randn(1)
    T.randn(2 * 2**16 + 3), T.randn(2**16 + 3), T.randn(3 * 2**16)
    T.zeros(5).normal_(2, 3), T.zeros(50).normal_(2, 3), T.zeros(50).normal_(2, 0)
    T.zeros(5, 7).T.normal_(1, 2), T.zeros(9, 8)[:, ::2].normal_(), T.zeros(9, 8)[2:].normal_()
    T.zeros(3, 50001).T.normal_(), T.zeros(1, 20).T.normal_()
    T.randn_like(img), T.randn_like(img.permute(0, 2, 3, 1)), T.randn_like(img[..., ::2])
    T.randn_like(col.expand(3, 9)), T.randn_like(w.T[None].expand(2, 5, 4))
    T.normal(2, 3, (4,)), T.normal(2, 3, size=(4, 5), generator=g), T.normal(w.T, 2.0)
    T.normal(1.0, pos), T.normal(cube, pos), T.normal(mean=x, std=pos, generator=g)
    d = T.distributions.Normal(x, pos); d.sample(), d.sample((2,)), d.rsample(), d.rsample((3,))
    d = T.distributions.Normal(0, 1); d.sample(), d.sample(), d.sample((20,))
    T.randn(1); state = T.get_rng_state(); a = T.randn(3); T.set_rng_state(state); a, T.randn(3)
    T.rand(3, generator=T.Generator()), T.Generator().initial_seed()
    T.randn(1, generator=g); T.randn(3, generator=pickle.loads(pickle.dumps(g)))
""")
def test_draws(program):
    seeded(program)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@table("""
    T.rand(5000, dtype=d), T.zeros(99, dtype=d).uniform_(-0.3, 1.7), nn.Linear(3, 4, dtype=d).bias.data
    T.randn(5, dtype=d), T.randn(40, dtype=d), T.zeros(40, dtype=d).normal_(1, 2)
    T.zeros(9, dtype=d).random_(), T.randint(5000, (99,), dtype=d), T.rand(40, dtype=d).bernoulli()
""")  # noqa: E501
def test_half_types(program, dtype):
    seeded(f"d = T.{dtype}; [each.float() for each in ({program})]")


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_small_integers(dtype):
    draws = "T.zeros(9, dtype=d).random_(), T.randint(128, (9,), dtype=d), T.randperm(99, dtype=d)"
    seeded(f"d = T.{dtype}; {draws}")
    both_refuse(f"T.randint(2**15 + 1, (2,), dtype=T.{dtype})")


@pytest.mark.parametrize("seed", [0, -1, -(2**63), 2**32, 2**40 + 9, 2**64 - 1])
def test_any_seed(seed):
    seeded("T.initial_seed()", seed)


@table("""
    T.randint(3, (2,), dtype=T.bool)
    T.randint(2**31 + 1, (2,), dtype=T.int32)
    T.randint(3, 3, (2,))
    T.randint(-1, 3, (2,), dtype=T.uint8)
    T.zeros(2).uniform_(-3e38, 3e38)
    T.zeros(2).uniform_(0, inf)
    T.bernoulli(idx * 0)
    T.set_rng_state(T.get_rng_state() * 0)
    T.set_rng_state(T.get_rng_state()[1:])
""")
def test_refusals(program):
    both_refuse(program)


@pytest.mark.parametrize("drawn", [0, 1, 15, 620, 624, 2000])
def test_states_carry_over_both_ways(drawn):
    for source, target in [(torch, minigrad), (minigrad, torch)]:
        first = source.Generator().manual_seed(2**40 + 1)
        source.rand(drawn, generator=first)
        source.randn(drawn % 2, generator=first)
        state = first.get_state().numpy()
        second = target.Generator().set_state(target.tensor(state))
        assert second.initial_seed() == 2**40 + 1
        expected = source.randn(5, generator=first).tolist()
        assert target.randn(5, generator=second).tolist() == pytest.approx(expected)


@pytest.mark.parametrize("shape", [(3, 4), (9, 5), (4, 3, 3, 2)])
@table("""
    uniform_(t, -1, 2), normal_(t, 1, 2, generator=g)
    xavier_uniform_(t, 2), xavier_normal_(t)
    kaiming_uniform_(t, 0.3), kaiming_normal_(t, mode="fan_out", nonlinearity="relu")
    orthogonal_(t), orthogonal_(t, 2, generator=g)
    trunc_normal_(t), trunc_normal_(t, std=0.02), trunc_normal_(t, 1, 2, 0, 3, generator=g)
    trunc_normal_(t, 0, 1, 1, 3), trunc_normal_(t, 1, 2, 0.9, 1.2), trunc_normal_(t, a=0, b=inf)
""")
def test_initialisers(program, shape):
    seeded(re.sub(r"(\w+)\(t\b", rf"nn.init.\1(T.zeros{shape}", program))


@table("""
    nn.Linear(5, 3), nn.Linear(30, 2, bias=False), nn.PReLU(3), nn.BatchNorm2d(3), nn.LayerNorm(4)
    nn.Conv1d(2, 3, 3), nn.Conv2d(4, 6, (2, 3), groups=2), nn.ConvTranspose2d(4, 6, 3, groups=2)
    nn.Embedding(3, 4), nn.Embedding(9, 4, 2), nn.Embedding.from_pretrained(T.ones(9, 4))
    nn.RNNCell(3, 4), nn.GRUCell(3, 4, bias=False), nn.LSTMCell(3, 4)
    nn.RNN(3, 4), nn.GRU(3, 4, 2, bias=False), nn.LSTM(3, 4, 2, bidirectional=True)
    nn.MultiheadAttention(8, 2), nn.MultiheadAttention(8, 2, bias=False)
    nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 6), 2), nn.TransformerDecoderLayer(8, 2, 6)
    nn.Transformer(8, 2, 2, 2, 6), nn.Linear(3, 3, dtype=T.float64)
""")  # noqa: E501
def test_first_weights(program):
    seeded(f"[dict(layer.state_dict()) for layer in ({program})]")


@table("""
    nn.Linear(3, 4), nn.Conv2d(2, 3, 2), nn.ConvTranspose2d(2, 3, 2, bias=False)
    nn.Embedding(9, 4, 2), nn.GRUCell(3, 4), nn.LSTM(3, 4, 2, bidirectional=True)
""")
def test_reset_parameters(program):
    seeded(f"[layer.reset_parameters() or dict(layer.state_dict()) for layer in ({program})]")


def test_lazy_layers_draw_when_they_grow():
    def draws(T):
        T.manual_seed(3)
        model = T.nn.Sequential(T.nn.LazyConv2d(2, 3), T.nn.Flatten(), T.nn.LazyLinear(3))
        before = T.rand(2)
        model(T.ones(1, 2, 4, 4))
        T.nn.LazyLinear(3).load_state_dict(model[2].state_dict())
        return [x.tolist() for x in (before, *model.parameters(), T.rand(2))]

    assert draws(minigrad.torch) == draws(torch)


@table("""
    [list(D.RandomSampler(range(9), again, n, generator=h)) for again in (False, True) for n in (4, 9, 70) for h in (None, g)]
    list(D.SubsetRandomSampler([5, 3, 9, 1])), list(D.SubsetRandomSampler(range(9), g))
    [list(D.WeightedRandomSampler([1, 5, 2, 0.1], n, again)) for n in (1, 3) for again in (False, True)]
    [part.indices for part in D.random_split(range(11), [0.5, 0.3, 0.2]) + D.random_split(range(9), [4, 5], g)]
    loader = D.DataLoader(range(10), 4, shuffle=True); [(batch, T.rand(1)) for _ in range(2) for batch in loader]
    loader = D.DataLoader(range(8), 4, True, generator=g); list(loader), next(iter(loader)), list(loader)
    loader = D.DataLoader(range(10), 4, True, drop_last=True, generator=g); list(loader), list(loader)
    batches = iter(D.DataLoader(range(10), 4, shuffle=True)); T.rand(1), list(batches)
    list(D.DataLoader(range(5), 2)), list(D.DataLoader(range(5), 2, sampler=D.SubsetRandomSampler([4, 1, 2])))
""")  # noqa: E501
def test_samplers_and_loaders(program):
    seeded(program)


class Noisy:
    def __init__(self, T):
        self.T = T

    def __len__(self):
        return 12

    def __getitem__(self, i):
        seed = self.T.utils.data.get_worker_info().seed
        return i, seed, self.T.rand(1).item(), random.random(), np.random.rand()


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
@pytest.mark.parametrize("persistent", [False, True])
def test_workers(persistent):
    def batches(T):
        generator = T.manual_seed(11)
        options = {"num_workers": 2, "persistent_workers": persistent, "collate_fn": list}
        options["generator"] = generator if persistent else None
        loader = T.utils.data.DataLoader(Noisy(T), 2, shuffle=True, **options)
        return [(batch, T.rand(1).item()) for _ in range(2) for batch in loader]

    assert batches(minigrad) == batches(torch)


def losses_of_a_seeded_script(T):
    nn, data = T.nn, T.utils.data
    T.manual_seed(1337)
    tokens = T.randint(20, (60, 6))
    labels = T.multinomial(T.rand(20, 3)[tokens[:, 0]] ** 4, 1)[:, 0]
    train, _ = data.random_split(data.TensorDataset(tokens, labels), [0.8, 0.2])
    embed = nn.Embedding(20, 8)
    block = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
    model = nn.Sequential(block, nn.Conv1d(6, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(24, 3))
    nn.init.kaiming_normal_(model[-1].weight)
    optimizer = T.optim.AdamW([*embed.parameters(), *model.parameters()], 0.01)
    losses = []
    for _ in range(4):
        for x, y in data.DataLoader(train, 16, shuffle=True):
            features = embed(x)
            loss = nn.functional.cross_entropy(model(features + T.randn_like(features) / 10), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return losses


def test_a_seeded_script_prints_the_same_losses():
    expected = losses_of_a_seeded_script(torch)
    assert losses_of_a_seeded_script(minigrad) == pytest.approx(expected, abs=5e-5)
