"""The narrow dtypes promote, wrap around and round as PyTorch's do."""

import io
import itertools

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, default_device, table  # noqa: E402

import minigrad  # noqa: E402
from minigrad.torch.files import save  # noqa: E402

NARROW = ["uint8", "int8", "int16", "float16", "bfloat16"]
NAMES = [*NARROW, "bool", "int32", "int64", "float32", "float64"]
BYTES = "u = T.tensor([0, 1, 200, 255], dtype=T.uint8); c = T.tensor([-128, -1, 3, 127]).char(); "


@pytest.fixture(autouse=True)
def _on_the_reference():
    """tests/opencl/ compares the kernels with it."""
    with default_device("numpy"):
        yield


def seen(x):
    return str(x.dtype).partition(".")[2], str(x.tolist())


@pytest.mark.parametrize("first", NAMES)
def test_promotion_and_casts(first):
    def results(lib):
        a = lib.tensor([0, 1, 100.7, 127]).to(getattr(lib, first))
        for second, shape in itertools.product(NAMES, [(), (1,)]):
            b = lib.full(shape, 3).to(getattr(lib, second))
            assert lib.result_type(a, b) is (a * b).dtype
            yield from (a * b, a > b, a.to(b.dtype), lib.cat([a, b.view(1)]))
        yield from (a + 1, a * 0.5, a / 3, a.sum(), a.cumsum(0), a.max(), a.any())

    assert [*map(seen, results(minigrad))] == [*map(seen, results(torch))]


@table("""
    u + 300, u * -1, 300 - u, -u, ~u, u**2, 2**u, u @ u, u + c, c.abs(), u.prod()
    u == -1, u > 127.5, u > c, u < T.tensor(300)
    u // -2, u % -3, u // 300, u / 300, u.clamp(min=-1), T.maximum(u, T.tensor(300))
    u.isclose(u + 1, atol=2), u.all(), u.unique(), u.sum(dtype=T.uint8), u.clone().add_(c)
    v[u], T.where(u, v, 0), F.interpolate(u.view(1, 1, 2, 2), size=(3, 5))
    F.cross_entropy(data(4, 256), u, data(256).detach().abs())
    T.tensor([-1.5, 256.7, 300]).byte(), T.tensor([-1.5, 256.7, 70000]).short()
    T.tensor([2049, 2051, 65519, 65520, 3e-8, 1e-8, nan]).half(), edge.bfloat16().float()
    h = x.half(); h * 0.1, h + y.half(), h == x[0, 0], h.sum(1), h.relu()
    repr(u).replace("minigrad", "torch").replace(", device='numpy'", "")
""")
def test_agrees(program):
    agree(BYTES + program)


@table("""
    u // 256
    u.clamp(0, 300)
    T.where(u > 3, u, 300)
    u.mean()
    u.clone().mul_(0.5)
    v.masked_fill(u, 0)
    T.tensor([300], dtype=T.uint8)
    x.half() @ w
""")
def test_both_refuse(program):
    both_refuse(BYTES + program)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "bool"])
def test_limits(name):
    kind = "finfo" if "float" in name else "iinfo"
    ours, theirs = (getattr(lib, kind)(getattr(lib, name)) for lib in (minigrad, torch))
    assert (repr(ours), ours.bits, ours.max) == (repr(theirs), theirs.bits, theirs.max)


@pytest.mark.parametrize("name", NARROW)
def test_archives_keep_the_dtype_both_ways(name):
    x = torch.tensor([[0.1, 100], [7, 3]]).to(getattr(torch, name)).T
    there, back = io.BytesIO(), io.BytesIO()
    torch.save([x, x.dtype], there)
    there.seek(0)
    loaded = minigrad.load(there)
    assert seen(loaded[0]) == seen(x)
    save(loaded, back)
    back.seek(0)
    y, dtype = torch.load(back)
    assert (seen(y), dtype) == (seen(x), x.dtype)
