"""The wider family of tensor functions."""

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, table  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")


@table("""
    T.inf, T.pi, T.Size([2, 3]).numel(), tuple(T.Tensor(T.Size([2, 3])).shape), x.element_size()
    T.as_tensor(x) is x, T.as_tensor([1, 2], dtype=T.float32), T.as_tensor(np.ones(2, "f4"))
    x.new_zeros(2, 3), ints.new_ones((2,)), x.new_full((2,), 3), x.new_tensor([1]), ints.type_as(x)
    T.meshgrid(v, col[:, 0], indexing="ij"), T.meshgrid([v, s, v[:2]], indexing="xy")
    T.mm(x, w), cube.bmm(cube.mT), T.mv(x, v), v.dot(v), T.outer(v, x[0, :3]), T.cdist(x, y)
    x.diag(), x.diag(2), T.diag(v), v.diag(-1), cube.diagonal(1, 2, 0), x.diagonal(9)
    T.einsum("ij,jk", x, w), T.einsum("ij->", x), T.einsum("ii", w[:, :4]), T.einsum("ji", x)
    T.einsum("bij,bkj->bik", cube, cube), T.einsum("...j,ij->i...", cube, x), T.einsum("i,j", v, v)
    T.einsum("ij,jk,lk->l", [x, w, w]), T.einsum("...j,...j->...", cube, x[:1]), T.einsum(",i", s, v)
    T.einsum("iij,ij->ji", data(3, 3, 4), x), T.einsum("ij,kj->ik", ints, ints), T.einsum("i,j->", v, v)
    x.repeat(2, 3), v.repeat(2, 1, 2), s.repeat(3), x.repeat(0, 1), x.tile((2,)), ints.repeat(1, 1)
    x.repeat_interleave(2), x.repeat_interleave(3, dim=0), T.repeat_interleave(x, idx, 0)
    x.narrow(1, 1, 2), x.narrow(-2, -2, 2), cube.swapaxes(0, 2), cube.movedim(0, -1), x.unfold(1, 2, 1)
    cube.unfold(-1, 2, 2), cube.unfold(1, 2, 2), x.unfold(0, 1, 1), T.cdist(cube, cube[0] * 2, 1)
    x.unflatten(1, (2, -1)), (x * 1).unsqueeze_(1), (col * 1).squeeze_(), (x * 1).detach_()
    x.index_select(1, idx), T.index_select(cube, -2, idx[0]), x.masked_select(mask[0])
    (x * 1).index_add_(0, idx, y), (x * 1).index_add_(-1, idx, y[:, :3], alpha=2)
    x.scatter(1, idx[:, None], y[:, :1]), x.scatter(0, idx[None], 7), T.zeros(4).scatter_(0, idx[0], value=1)
    x.scatter_add(0, idx.expand(2, 3), y[:2, :3]), x.scatter_add(0, idx.expand(2, 3), y.detach()), (v * 1).scatter_add_(0, idx, v[:3]), ints.scatter_add(1, idx[None], ints)
    mask.nonzero(), ints.nonzero(as_tuple=True), T.where(mask), s.nonzero(), T.count_nonzero(ints, 0)
    ints.unique(), T.unique(ints, return_inverse=True, return_counts=True), T.unique(mask.long(), dim=1)
    idx.bincount(), T.bincount(idx, v[:3].detach(), 5), idx[:0].bincount()
    ties.sort(stable=True), ties.sort(dim=0, descending=True, stable=True), holes.argsort(stable=True)
    x.median(), x.median(1), v[:3].median(0, keepdim=True), holes.detach().median(1).values, s.sort()
    x.cumsum(1), data(2, 37).cumsum(-1), mask.cumsum(0), s.cumsum(0), none.cumsum(0), ties.cumprod(1)
    kinks.floor(), kinks.ceil(), kinks.round(), kinks.trunc(), ints.floor(), x.round(decimals=1)
    T.div(ints, 2, rounding_mode="trunc"), ints.div(-3, rounding_mode="floor"), T.clip(x, 0, 1)
    T.logical_and(mask, ints), T.logical_or(mask, x > 0), T.logical_xor(ints, mask), T.logical_not(ints)
    x.tan(), x.tanh().asin(), x.tanh().acos(), x.atan(), T.atan2(x, y), x.sinh(), x.cosh(), x.asinh()
    (pos + 1).acosh(), (x / 9).atanh(), x.expm1(), pos.log2(), pos.reciprocal(), x.lerp(y, 0.3)
    edge.isinf(), edge.detach().nan_to_num(), T.isclose(x, x + 1e-3, atol=1e-2), T.is_floating_point(x)
    (x * 1).addcmul_(x, y, value=2), (x * 1).addcdiv_(x, pos), (x * 1).floor_(), (x * 1).lt_(0).detach()
    T.vstack([v, x]), T.hstack([v, s]), T.hstack([x, col]), T.column_stack([col[:, 0], x])
    T.finfo(T.float32).eps, T.finfo(x.dtype).min, T.finfo(T.float64).tiny
    under(T.set_grad_enabled(False), lambda: x * 2), T.set_grad_enabled(False)(T.neg)(x), x * 2
    T.normal(x.detach(), 0), T.normal(1.0, 0.0, (2,)), T.bernoulli(mask.float()), T.zeros(3).random_(1)
    state = T.get_rng_state(); a = T.rand(3); T.set_rng_state(state); a == T.rand(3)
""")
def test_functions(program):
    agree(program)


@table("""
    T.mm(x, v)
    T.bmm(cube, cube[:1].mT)
    v.dot(x)
    cube.diag()
    T.einsum("ij,jk", x, x)
    T.einsum("ij->iz", x)
    T.einsum("ii", x)
    T.einsum("ijk", x)
    T.einsum("ij,jk", x)
    x.repeat(2)
    x.narrow(1, 3, 2)
    x.index_select(0, idx - 1)
    x.scatter(0, idx[None] + 1, y)
    x.scatter_add(0, idx[None], ints)
    (x * 1).index_add_(0, idx[:2], y)
    (idx - 1).bincount()
    x.unsqueeze_(0)
    T.set_default_dtype(T.int64)
    T.set_rng_state(idx)
""")
def test_refusals(program):
    both_refuse(program)


@table("""
    T.set_default_dtype(T.float64); r = T.ones(1), T.tensor(0.1), idx / 3, idx * 0.1, nn.Linear(1, 1).bias * 0; T.set_default_dtype(T.float32); r
""")
def test_the_default_dtype(program):
    agree(program)


@table("""
    str(x.detach()), str(x.detach() * 100), str(edge.detach()), str(T.tensor([1e-7, -2.0])), str(ints)
    T.set_printoptions(precision=2, sci_mode=True); r = str(x.detach()); T.set_printoptions(profile="default"); r
    T.set_printoptions(sci_mode=False); r = str(T.tensor([1e-7, 2.5])); T.set_printoptions(profile="default", sci_mode=None); r.split()[-1]
""")
def test_printing(program):
    agree(program)


@table("""
    d = T.distributions.Categorical(logits=x); d.log_prob(idx), d.entropy(), d.probs, tuple(d.sample((5,)).shape)
    d = T.distributions.Categorical(pos[0]); d.log_prob(idx), d.entropy(), d.logits, tuple(d.sample().shape)
    T.distributions.Categorical(T.eye(3)).sample((2,)), T.distributions.Multinomial(4, T.eye(2)).sample()
    d = T.distributions.Normal(v, pos); d.log_prob(y), d.entropy(), d.mean, tuple(d.rsample((2,)).shape)
    N = T.distributions.Normal; T.distributions.kl_divergence(N(x, pos), N(0, 2)), N(0, 1).log_prob(s)
""")
def test_distributions(program):
    agree(program)
