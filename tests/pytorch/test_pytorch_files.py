"""Files that PyTorch wrote, read by minigrad."""

import io
import tracemalloc
from collections import Counter

import pytest

torch = pytest.importorskip("torch")

import numpy as np  # noqa: E402

import minigrad  # noqa: E402

DTYPES = """bool uint8 uint16 uint32 uint64 int8 int16 int32 int64
float16 bfloat16 float32 float64"""


def saved(obj, **options):
    torch.save(obj, file := io.BytesIO(), **options)
    file.seek(0)
    return file


@pytest.mark.parametrize("dtype", DTYPES.split())
def test_every_dtype_and_layout(dtype):
    x = (torch.arange(24.0) * 1.37).view(2, 3, 4).to(getattr(torch, dtype))
    views = [x, x.permute(2, 0, 1), x[1, ::2, 1:], x[1, 2, 3], x[:, :0], x[:, :1].expand(2, 5, 4)]
    for ours, theirs in zip(minigrad.load(saved(views), "numpy"), views, strict=True):
        assert ours.shape == theirs.shape and ours.tolist() == theirs.tolist()
        assert ours.dtype.is_floating_point == theirs.dtype.is_floating_point


def test_bfloat16_in_a_safetensors_file():
    files = pytest.importorskip("safetensors.torch")
    x = torch.randn(3, 2).bfloat16()
    assert minigrad.load(io.BytesIO(files.save({"x": x})))["x"].tolist() == x.tolist()


def test_a_checkpoint_resumes(tmp_path, device):
    def step(T, model, optimizer):
        optimizer.zero_grad()
        loss = (model(T.arange(6.0).view(2, 3)) ** 2).mean()
        loss.backward()
        optimizer.step()
        return loss.item()

    theirs, ours = torch.nn.Linear(3, 2), minigrad.nn.Linear(3, 2)
    old, new = torch.optim.Adam(theirs.parameters(), 0.1), minigrad.optim.Adam(ours.parameters())
    step(torch, theirs, old)
    torch.save({"model": theirs.state_dict(), "optimizer": old.state_dict()}, tmp_path / "é.pt")
    loaded = minigrad.load(tmp_path / "é.pt")
    ours.load_state_dict(loaded["model"])
    new.load_state_dict(loaded["optimizer"])
    for _ in range(3):
        assert step(minigrad, ours, new) == pytest.approx(step(torch, theirs, old), rel=1e-3)


def test_plain_data():
    plain = [Counter([3, 3]), b"", set(), -(2**40), 1e-3, "", (), {n: [n] for n in range(2500)}]
    assert minigrad.load(saved(plain)) == plain
    named = [torch.device("cuda", 1), torch.float16, torch.int64]
    assert minigrad.load(saved(named)) == ["cuda", "float16", minigrad.int64]


def test_requires_grad_and_parameters_are_kept():
    frozen = torch.nn.Parameter(torch.ones(1), requires_grad=False)
    frozen.note = "dropped"
    x, parameter = minigrad.load(saved([torch.ones(1, requires_grad=True), frozen]))
    assert x.requires_grad and type(parameter) is minigrad.nn.Parameter
    assert not parameter.requires_grad


def test_the_rows_of_a_data_set_load_as_pairs():
    x, y = torch.randn(2000, 500), torch.arange(2000)
    pairs = minigrad.load(saved(list(zip(x, y))), "numpy")
    assert pairs[-1][0].tolist() == x[-1].tolist() and pairs[-1][1].item() == 1999


def test_the_host_holds_about_one_tensor():
    size = 2**21
    file = saved([torch.ones(size // 4) for _ in range(8)])
    tracemalloc.start()
    minigrad.load(file)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.5 * size


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: saved(torch.nn.Linear(1, 1)), "Linear.*state_dict"),
        (lambda: saved(torch.ones(1, dtype=torch.complex64)), "ComplexFloatStorage"),
        (lambda: saved(torch.ones(1).to(torch.float8_e5m2)), "float8_e5m2"),
        (lambda: saved(torch.eye(2).to_sparse()), "sparse"),
        (lambda: saved(torch._neg_view(torch.ones(1))), "flag"),
        (lambda: saved(torch.ones(1).untyped_storage()), "bare storage"),
        (lambda: saved(np.array(["cat"])), "NumPy values"),
        (lambda: saved(np.arange(3)), "NumPy values"),
        (lambda: saved(torch.ones(1), pickle_protocol=4), "pickle_protocol=2"),
        (lambda: saved(1, _use_new_zipfile_serialization=False), "before 1.6"),
    ],
)
def test_anything_else_is_refused_by_name(make, cause):
    with pytest.raises(RuntimeError, match=cause):
        minigrad.load(make())
