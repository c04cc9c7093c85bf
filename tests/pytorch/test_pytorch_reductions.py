"""Reductions, with ties, NaN, infinities, and empty and 0-d inputs."""

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, table  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")

MANY_DIMS = ["sum", "mean", "var", "std", "amax", "amin", "logsumexp", "all", "any"]
ONE_DIM = ["prod", "max", "min", "argmax", "argmin"]


@pytest.mark.parametrize("name", MANY_DIMS + ONE_DIM)
def test_one_dim(name):
    agree(f"T.{name}(cube, 1), cube.{name}(dim=-1, keepdim=True), x.T.{name}(0, keepdims=True)")
    agree(f"s.{name}(0), none.{name}(1), v.expand(3, 4).{name}(axis=1)")


@pytest.mark.parametrize("name", [*MANY_DIMS, "norm"])
def test_several_dims(name):
    agree(f"cube.{name}(dim=(0, 2)), img.{name}(dim=[-1, 1], keepdim=True)")


@pytest.mark.parametrize("name", [n for n in [*MANY_DIMS, *ONE_DIM, "norm"] if n != "logsumexp"])
def test_all_dims(name):
    agree(f"T.{name}(cube), ties.{name}(), x.T[::2].{name}()")
    agree(f"s.{name}()")


@pytest.mark.parametrize("name", [*MANY_DIMS, *ONE_DIM, "norm", "softmax", "log_softmax"])
def test_ties_nan_and_infinities(name):
    agree(f"ties.{name}(dim=1)")
    agree(f"holes.detach().{name}(dim=1), holes.detach().{name}(dim=0)")


@table("""
    none.sum(), none.sum(0), none.prod(), none.prod(0), none.all(), none.any(0), none.norm()
    none.mean(), none.mean(0), none.var(), none.std(0), none.logsumexp(0)
    none.softmax(0), none.softmax(1), none.log_softmax(0), s.softmax(0), s.log_softmax(-1)
    x.var(unbiased=False), x.var(1, False), x.var(False), x.std(0, True, True)
    x.var(correction=0), x.std(1, correction=2), T.var(x, 0, correction=0.5, keepdim=True)
    x.detach().var(0, correction=3), x.detach().std(0, correction=5), col.detach().var(1)
    col.std(1, unbiased=False)
    (ties.data + 1e4).var(), (ties.data + 1e4).std(0)
    x.norm(1), x.norm(3, 1), x.norm(p=inf, dim=0), T.norm(x, "fro"), x.norm(0.5)
    kinks.norm(1), (x * 0).norm(), (y * 0).norm(3), ties.norm(inf, 1)
    holes.max(1), holes.min(0)
    holes[1:].amax(1)
    holes.max(), holes.argmax(), holes.argmin()
    holes[1, :2].logsumexp(0), (x * 1000).logsumexp(1)
    x.max(1).values, x.max(1).indices, x.min(dim=0).values, x.topk(2).values, x.topk(2).indices
    x.argmax(keepdim=True), ints.max(1), ints.min(), ints.amax(0), ints.argmin(1), mask.max(1)
    ints.sum(), ints.prod(1), mask.sum(0), mask.all(1), mask.any(0), ints.all(0), ints.any()
    mask.sum(dtype=T.float32), ints.mean(dtype=T.float32), x.data.sum(1, dtype=T.long)
    x.sum(()), x.sum(None), x.sum(dim=None, keepdim=True), x.amax()
    T.full((1_000_003,), 0.1).sum(), T.arange(100_001).sum(), T.arange(70_000.0).argmax()
    cube.softmax(0), T.softmax(cube, 1), F.softmax(cube, dim=-1), x.T.softmax(1)
    cube.log_softmax(0), T.log_softmax(cube, 1), F.log_softmax(cube, dim=-1)
    (x * 1e4).softmax(1), (y * 1e4).log_softmax(1)
    x.masked_fill(mask, -inf).softmax(1), y.masked_fill(mask, -inf).log_softmax(1)
    data(3, 1001).softmax(1), data(37, 19).log_softmax(1), data(130, 67).max(0)
    T.topk(x, 2), x.topk(1, 0), cube.topk(3, dim=1, largest=False), x.topk(0), s.topk(1)
    ties.detach().topk(3).values, holes.detach().topk(3).values, ints.topk(2, 0, False).values
    T.histogram(x.detach(), 5), x.detach().histogram(bins=3, range=(-1, 1), density=True)
    T.histogram(img.detach(), density=True).hist, T.histogram(x.detach()).bin_edges
    T.histogram(ties.detach(), T.tensor([0.0, 1, 3])), T.histogram(T.ones(3), 2)
    T.histogram(none.detach(), 2), T.histogram(ties.detach(), 4)
""")
def test_values(program):
    agree(program)


@table("""
    x.sum(2)
    x.sum((0, 0))
    x.sum(1.0)
    x.max(-3)
    x.max((0, 1))
    x.argmax((0, 1))
    none.max()
    none.min(0)
    none.amax(0)
    none.argmax()
    ints.mean()
    ints.var()
    ints.norm()
    x.softmax(2)
    x.topk(5)
    x.topk(-1)
    T.histogram(holes.detach(), 3)
    T.histogram(x.detach(), 0)
""")
def test_refused(program):
    both_refuse(program)
