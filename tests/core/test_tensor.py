"""A tensor as a Python object."""

import copy
import itertools
import pickle
import sys

import numpy as np
import pytest
from helpers import close, leaf

import minigrad as mg


def test_repr(device):
    assert repr(leaf([1, 2.5])) == "tensor([1.0000, 2.5000], requires_grad=True)"
    assert repr(leaf([[1], [2]]) * 2) == "tensor([[2.],\n        [4.]], grad_fn=<mul>)"
    assert repr(mg.zeros(0, 2, dtype=mg.int32)) == "tensor([], size=(0, 2), dtype=minigrad.int32)"
    assert repr(mg.tensor([1e-7, 0.12])) == "tensor([1.0000e-07, 1.2000e-01])"
    assert "..." in repr(mg.zeros(10_000))


def test_python_habits(device):
    x = mg.arange(6).view(2, 3)
    assert len(x) == 2 and [row.tolist() for row in x] == np.asarray(x).tolist()
    assert "abcdef"[x[1, 1]] == "e" and int(x[0, 2]) == 2 and f"{x[0, 1] / 3:.2f}" == "0.33"
    assert 5 in x and 6 not in x and {x: 1}[x] == 1
    assert isinstance(np.float32(2) * x, mg.Tensor)


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([1, 2.5], mg.float32),
        (True, mg.bool),
        ([], mg.float32),
        (np.array([255], "u1"), mg.uint8),
        (np.array([65535], "u2"), mg.int64),
        (np.array([1], ">i4"), mg.int32),
        (np.array([0.5], "f2"), mg.float16),
    ],
)
def test_data_keeps_its_values_and_finds_its_dtype(data, dtype, device):
    x = mg.tensor(data)
    assert x.dtype is dtype and x.tolist() == np.asarray(data).tolist()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copied_model_is_whole_and_independent(duplicate, device):
    model = mg.nn.Sequential(mg.nn.Linear(2, 2), mg.nn.Linear(2, 2))
    model[1].weight = model[0].weight
    twin = duplicate(model)
    close(twin(mg.ones(2)), model(mg.ones(2)))
    twin(mg.ones(2)).sum().backward()
    twin[0].weight.data.zero_()
    assert twin[1].weight is twin[0].weight and type(twin[0].weight) is mg.nn.Parameter
    assert model[0].weight.grad is None and model[0].weight.any()


def test_seeds_repeat_and_generators_are_separate(device):
    def draws():
        return [mg.randn(3).tolist(), mg.randperm(5).tolist(), mg.nn.Dropout()(mg.ones(9)).tolist()]

    mg.manual_seed(7)
    first = draws()
    mg.manual_seed(7)
    mg.rand(3, generator=mg.Generator().manual_seed(1))
    assert draws() == first != draws()


def test_sampling_follows_the_weights():
    draws = mg.multinomial(mg.tensor([[1.0, 0, 3], [0, 1, 0]]), 4000, replacement=True).numpy()
    assert set(draws[0]) == {0, 2} and abs(draws[0].mean() - 1.5) < 0.06 and set(draws[1]) == {1}
    kept = mg.nn.functional.dropout(mg.ones(100_000), 0.3)
    assert abs((kept == 0).float().mean() - 0.3) < 0.01 and abs(kept.mean() - 1) < 0.01


def test_the_constructor():
    assert mg.Tensor([[1, 2]], requires_grad=True).tolist() == [[1, 2]]
    assert mg.Tensor((2, 3)).tolist() == [2, 3]
    assert mg.Tensor(2, 1).tolist() == mg.Tensor(mg.ones(2, 1).shape).tolist() == [[0], [0]]
    assert mg.Tensor().shape == (0,) and mg.Tensor(np.ones(2)).dtype is mg.float32
    with pytest.raises(TypeError, match="real numbers"):
        mg.Tensor(["1"])


def test_a_shape_is_a_size_and_numpy_s_keywords_work():
    x = mg.ones(2, 3, 4)
    assert x.shape[1:].numel() == 12 and str(x.shape) == "(2, 3, 4)"
    assert x.sum(axis=1, keepdims=True).shape == (2, 1, 4) and x.cumsum(axis=2).max() == 4


def test_numpy_arrays_are_operands(device):
    w, array = mg.ones(2, requires_grad=True), np.array([2, 3], "f4")
    (array * w + w / array + w @ array + array @ w).sum().backward()
    np.testing.assert_allclose(w.grad.numpy(), 5 * array + 1 / array)
    x = mg.ones(2)
    x += array
    assert (x == array + 1).all()


def test_any_byte_but_zero_is_true(device):
    mask = mg.tensor(np.array([255, 0, 2], "u1").view(bool))
    assert mask.float().tolist() == [1, 0, 1] and (~mask).sum() == 1


def test_every_kernel_gives_what_it_writes_a_new_version(device):
    """Wherever Ctrl-C strikes, the number that the host believes is still the device's."""
    n = mg.tensor(0)
    for victim in itertools.count():
        lines = itertools.count()

        def strike(frame, event, _, lines=lines, victim=victim):
            if event == "line" and "minigrad" in frame.f_code.co_filename and next(lines) == victim:
                raise KeyboardInterrupt
            return strike

        try:
            sys.settrace(strike)
            n += 1
            break
        except KeyboardInterrupt:
            assert n.item() == n.float().item()
        finally:
            sys.settrace(None)
    assert victim > 20
