"""The numbers that PyTorch 2.13 and torchvision 0.28 print for a seed, and how a stream is kept."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest

import minigrad as mg
from minigrad.ops import variates
from minigrad.ops.bitstream import BitStream

F = mg.nn.functional


def printed(*numbers):
    return pytest.approx(numbers, abs=5e-5)


def test_the_numbers_in_the_book():
    mg.manual_seed(42)
    assert mg.rand(2).tolist() == printed(0.8823, 0.9150)
    assert mg.randn(3).tolist() == printed(0.4740, 0.1978, 1.1561)
    assert mg.randn(20)[[0, 8, 19]].tolist() == printed(-0.2429, -0.2234, 2.1228)
    assert mg.randint(3, 99, (4,)).tolist() == [50, 49, 96, 32]
    assert mg.randperm(6).tolist() == [0, 5, 4, 3, 2, 1]


def test_the_first_weights_and_the_first_batch():
    mg.manual_seed(42)
    layer = mg.nn.Linear(2, 1)
    assert layer.weight[0].tolist() + layer.bias.tolist() == printed(0.5406, 0.5869, -0.1657)
    (batch,) = mg.utils.data.DataLoader(range(6), 6, shuffle=True)
    assert batch.tolist() == [4, 1, 0, 2, 3, 5]


def test_choices_from_a_generator():
    g = mg.Generator().manual_seed(2147483647)
    p = mg.rand(3, generator=g)
    assert p.tolist() == printed(0.7081, 0.3542, 0.1054)
    assert mg.multinomial(p, 10, True, generator=g).tolist() == [1, 1, 2, 0, 0, 2, 1, 1, 0, 0]
    assert mg.multinomial(p, 3, generator=g).tolist() == [0, 1, 2]


def test_random_transforms():
    image = pytest.importorskip("PIL.Image")
    from minigrad.torch.vision import transforms as V

    steps = [V.RandomCrop(18), V.RandomHorizontalFlip(), V.RandomVerticalFlip()]
    steps += [V.RandomRotation(20), V.ColorJitter(0.3, 0, 0.3), V.RandomResizedCrop(2)]
    picture = image.fromarray((np.arange(20 * 24).reshape(20, 24) // 2).astype("u1"))
    mg.manual_seed(0)
    seen = [np.array(V.Compose(steps)(picture)).ravel().tolist() for _ in range(3)]
    assert seen == [[180, 186, 123, 129], [68, 58, 122, 112], [79, 60, 133, 109]]
    assert mg.rand(1).tolist() == printed(0.5846)


@pytest.mark.parametrize("n", [0, 1, 2, 3, 4, 7, 100, 1000])
def test_a_permutation_is_the_plain_loop_of_swaps(n):
    for seed in range(10):
        expected = list(range(n))
        for i, word in enumerate(BitStream(seed).words(max(n - 1, 0)).tolist()):
            j = i + word % (n - i)
            expected[i], expected[j] = expected[j], expected[i]
        assert variates.permutation(BitStream(seed), n).tolist() == expected


def test_dropout_repeats_and_leaves_the_main_stream_alone():
    def mask():
        return F.dropout(mg.ones(200)).tolist()

    mg.manual_seed(42)
    first = mask()
    state = mg.get_rng_state()
    second = mask()
    assert first != second
    assert mg.rand(2).tolist() == printed(0.8823, 0.9150)
    mg.set_rng_state(state)
    assert mask() == second
    mg.manual_seed(42)
    assert mask() == first
    mg.manual_seed(43)
    assert mask() not in (first, second)


def test_a_state_and_a_copy_hold_the_spare_normal_and_the_seed():
    g = mg.Generator().manual_seed(-1)
    mg.randn(1, generator=g)
    state = g.get_state()
    assert (state.dtype, state.shape) == (mg.uint8, (5056,))
    others = [mg.Generator().set_state(state), copy.copy(g), pickle.loads(pickle.dumps(g))]
    expected = mg.randn(4, generator=g).tolist()
    for other in others:
        assert mg.randn(4, generator=other).tolist() == expected
        assert other.initial_seed() == 2**64 - 1


@pytest.mark.parametrize("data", [b"", b"{", b"{}", b'{"bit_generator": "PCG64"}', bytes(5056)])
def test_a_bad_state_is_refused_and_changes_nothing(data):
    mg.manual_seed(42)
    with pytest.raises(RuntimeError, match="not the state of a generator"):
        mg.set_rng_state(mg.tensor(list(data), dtype=mg.uint8))
    assert mg.rand(2).tolist() == printed(0.8823, 0.9150)


def test_fresh_seeds():
    assert mg.Generator().initial_seed() == 67280421310721
    assert mg.seed() != mg.seed() == mg.initial_seed()


@pytest.mark.parametrize("scale", [1e-44, 3e38])
@pytest.mark.parametrize(("count", "replacement"), [(1, False), (2, False), (2, True)])
def test_weights_at_the_ends_of_the_range(scale, count, replacement):
    def choices(weight):
        mg.manual_seed(0)
        return mg.tensor([[0, weight, weight]] * 50).multinomial(count, replacement).tolist()

    assert choices(scale) == choices(1.0)


def test_a_truncated_normal_far_out_in_an_open_tail():
    mg.manual_seed(0)
    draws = mg.nn.init.trunc_normal_(mg.zeros(400, device="numpy"), a=3, b=mg.inf)
    assert draws.min() >= 3
    assert draws.mean().item() == pytest.approx(3.283, abs=0.06)  # 4.5 standard errors


def test_a_large_draw_needs_little_host_memory():
    if mg.device() is mg.device("numpy"):
        pytest.skip("the tensor itself is in host memory")
    tracemalloc.start()
    try:
        x = mg.randn(2**22)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < x.numel() * x.element_size() / 4
