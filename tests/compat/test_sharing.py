"""Under minigrad.torch, a tensor on "cpu" shares its memory with NumPy."""

import gc
import weakref

import numpy as np
import pytest
from helpers import allocated, close, output_of
from hypothesis import given
from hypothesis import strategies as st

import minigrad as mg
import minigrad.torch as torch
from minigrad.memory import activations
from minigrad.utils.checkpoint import checkpoint

F = torch.nn.functional

VIEWS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "a column": lambda a: a[:, 1],
    "every other": lambda a: a[1::2, ::2],
    "one number": lambda a: a[2, 1, ...],
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dtype", ["f4", "i8", "u1"])
def test_from_numpy_shares_both_ways(view, dtype, device):
    array = np.arange(12, dtype=dtype).reshape(4, 3)
    expected = array.copy()
    x = torch.from_numpy(VIEWS[view](array))
    x += 1
    VIEWS[view](expected)[...] += 1
    close(array, expected)
    array *= 2
    assert x.tolist() == VIEWS[view](array).tolist()
    assert (x + 0).tolist() == VIEWS[view](array).tolist()
    assert np.shares_memory(x.numpy(), array)


@pytest.mark.parametrize("view", VIEWS)
def test_numpy_shares_both_ways(view, device):
    x = torch.arange(12).view(4, 3)
    expected = np.arange(12).reshape(4, 3)
    array = VIEWS[view](x).numpy()
    array[...] = 7
    VIEWS[view](expected)[...] = 7
    assert x.tolist() == expected.tolist()
    x.mul_(2)
    assert (array == 14).all()


def test_which_calls_share():
    array = np.ones(3, "f4")
    x = torch.ones(3)
    sharing = torch.as_tensor(array), torch.FloatTensor(array)
    copies = torch.tensor(array), torch.as_tensor(array, torch.float64)
    seen, copied = np.asarray(x), np.array(x)
    array[0] = x[0] = 5
    assert [each[0].item() for each in (*sharing, *copies)] == [5, 5, 1, 1]
    assert (seen[0], copied[0]) == (5, 1)


@pytest.mark.parametrize(
    "array",
    [
        np.broadcast_to(np.float32(2), 3),
        np.frombuffer(np.full(3, 2, "f4").tobytes(), "f4"),
        np.full(3, 2, ">f4"),
        np.full(3, 2, "u2"),
        np.full(3, 2, "f4")[::-1],
        np.array([(0, 2)] * 3, "u1,f4")["f1"],
    ],
    ids=["broadcast", "read-only", "big-endian", "uint16", "reversed", "unaligned"],
)
def test_what_cannot_be_shared_is_copied(array):
    assert torch.from_numpy(array).add_(1).tolist() == [3] * 3
    assert array.tolist() == [2] * 3


def test_numpy_refuses_a_tensor_that_requires_grad():
    w = torch.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match=r"requires grad.*detach\(\)"):
        w.numpy()
    assert w.numpy(force=True).tolist() == w.tolist() == [1, 1]
    with torch.no_grad():
        assert w.numpy().tolist() == [1, 1]


def test_each_keeps_the_other_s_memory_alive(device, no_collector):
    before = allocated()
    array = torch.full((1000,), 3.0).numpy()[10:]
    torch.zeros(1000)
    assert (array == 3).all() and allocated() > before
    del array
    assert allocated() == before

    array = np.full(1000, 3, "f4")
    weak, x = weakref.ref(array), torch.from_numpy(array)[10:]
    del array
    assert x.tolist() == [3] * 990 and allocated() == before
    del x
    assert weak() is None and not device.viewers


def test_a_write_does_not_reach_an_earlier_launch():
    slow = torch.ones(400, 400)
    given = np.ones((400, 400), "f4")
    own = torch.ones(400, 400)
    results = [slow @ slow @ torch.from_numpy(given)]
    given[:] = 0
    results.append(slow @ slow @ own)
    own.numpy()[:] = 0
    assert [y.min().item() for y in results] == [400 * 400] * 2


@pytest.mark.parametrize("is_exposed_first", [False, True])
@pytest.mark.parametrize("wrap", [lambda f, x: f(x), checkpoint], ids=["plain", "checkpoint"])
def test_a_write_does_not_spoil_what_was_saved(is_exposed_first, wrap, device):
    w, x = torch.ones(2, requires_grad=True), torch.tensor([2.0, 3])
    array = x.numpy() if is_exposed_first else None
    y = wrap(lambda x: (w * x.expand(4, 2)).exp(), x)
    (x.numpy() if array is None else array)[:] = 0
    y.detach().numpy()[:] = 0
    y.sum().backward()
    close(w.grad, 4 * np.exp([2, 3]) * [2, 3])


@pytest.mark.parametrize("wrap", [lambda f, x: f(x), checkpoint], ids=["plain", "checkpoint"])
def test_a_write_between_two_operations_is_not_undone_by_recomputing(wrap, monkeypatch):
    monkeypatch.setattr(activations, "WORTHWHILE", 1)
    w = torch.ones(1, 2, requires_grad=True)

    def function(x):
        h = F.gelu(x)
        h.detach().numpy()[:] = 5
        return F.linear(h, w)

    wrap(function, torch.ones(1, 2, requires_grad=True)).backward()
    assert w.grad.tolist() == [[5, 5]]


def test_an_index_that_numpy_changed_is_checked_again():
    table, rows = torch.ones(4), torch.tensor([1, 1])
    rows.numpy()[:] = 9
    assert rows[0].item() == 9
    with pytest.raises(IndexError, match="9 is out of range"):
        table[rows]


def test_a_function_in_numpy(device):
    slope = np.full(2, 3, "f4")

    class Triple(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: torch.from_numpy(3 * x.detach().numpy()))
        backward = staticmethod(lambda ctx, g: torch.from_numpy(slope))

    x = torch.ones(2, requires_grad=True)
    for _ in range(2):
        Triple.apply(x * 2).sum().backward()
    assert x.grad.tolist() == [12, 12] and slope.tolist() == [3, 3]


def test_two_tensors_over_one_array_may_overlap_in_a_write():
    array = np.arange(100, dtype="f4")
    torch.from_numpy(array[1:]).copy_(torch.from_numpy(array[:-1]))
    assert array.tolist() == [0, *range(99)]


@given(st.integers(0, 20))
def test_a_batch_costs_the_same_whatever_it_is_cut_from(start):
    w = torch.ones(8, 1, requires_grad=True)

    def work(rows):
        data = torch.from_numpy(np.ones((rows, 8), "f4"))
        with mg.trace() as t:
            for batch in data[start : start + 4], data[torch.tensor([start, 3])]:
                checkpoint(lambda x: (x @ w).tanh(), batch).sum().backward()
        w.grad = None
        return [each.bytes for each in t.allocations], [each.kernel for each in t.launches]

    assert work(30) == work(30_000)


def test_a_trace_counts_numpy_s_memory_apart():
    gc.collect()
    earlier = torch.from_numpy(np.ones(1 << 18, "f4"))
    with mg.trace() as t:
        (earlier[:2] + torch.from_numpy(np.ones(1 << 19, "f4"))[:2]).sum()
    assert t.shared_bytes == 3 << 20 and sum(each.bytes for each in t.allocations) < 1024
    assert "3.0 MiB shared with NumPy" in str(t)


def test_a_replay_sees_numpy_s_writes_and_numpy_the_replay_s():
    given, total = np.zeros(3, "f4"), torch.zeros(3)
    x, slow = torch.from_numpy(given), torch.ones(300, 300)
    step = mg.capture(lambda: total.add_((slow @ slow).mean() / 300 * x).sum())
    seen = None
    for n in range(1, 9):
        given[:] = n
        step()
        given[:] = -1
        if n == 5:
            seen = total.numpy()
        assert seen is None or seen.tolist() == [n * (n + 1) / 2] * 3
    assert "launches" in repr(step)


def test_plain_minigrad_goes_on_copying():
    code = """
        import numpy as np, minigrad as mg
        array = np.ones(2, "f4")
        x = mg.from_numpy(array).requires_grad_()
        array[0] = x.numpy()[1] = 5
        print(x.tolist(), x.shape, x.dtype)
    """
    assert output_of(code) == "[1.0, 1.0] (2,) minigrad.float32\n"


def test_an_array_with_more_elements_than_a_kernel_can_count_is_refused():
    repeated = np.lib.stride_tricks.as_strided(np.ones(1, "f4"), (2**31,), (0,))
    with pytest.raises(RuntimeError, match="at most .* elements"):
        torch.from_numpy(repeated)


def test_numpy_may_write_to_what_an_evicted_array_was_made_from(no_holes):
    def gradient():
        a, b = np.ones((64, 256), "f4"), torch.ones(64, 256)
        h = w = torch.ones(64, 256, requires_grad=True)
        h = h + torch.from_numpy(a) + b
        for _ in range(12):
            h = h.sin()
        a[:] = 7
        b.numpy()[:] = 3
        return torch.autograd.grad(h.sum(), w)[0].tolist()

    expected = gradient()
    mg.memory.empty_cache()
    before = mg.memory.stats()
    mg.memory.set_limit(before.reserved + 9 * 64 * 256 * 4)
    assert gradient() == expected
    assert mg.memory.stats().recomputations > before.recomputations
