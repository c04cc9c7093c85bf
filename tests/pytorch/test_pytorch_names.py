"""The rarer names of minigrad.torch, beside PyTorch's.

They are composites, whose kernels are tested elsewhere, so they run on the NumPy device.
`COMPOSITES_ON=opencl` runs them on OpenCL, which is mostly a wait for the compiler.
"""

import os

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, table  # noqa: E402

import minigrad.torch as ours  # noqa: E402

SUMS = {"rtol": 5e-5, "atol": 5e-5}  # for results that add up many terms of size 1


@pytest.fixture(autouse=True)
def _device():
    ours.set_default_device(os.environ.get("COMPOSITES_ON", "numpy"))


@table("""
    [F.avg_pool2d(img, *how, True, counts) for how in ([2, 2, 0], [3, 2, 1], [(2, 3), 5, 1], [8, 3, 0]) for counts in (True, False)], F.avg_pool2d(img, 3, 2, 1, False, True, 5)
    nn.MaxPool2d(3, 2, 1, 1, True, True)(img), F.max_pool2d(img[0], 2, 1, 1, (2, 3)), F.max_pool2d(img, 8, 3, ceil_mode=True), nn.MaxPool1d(2, 1, 1, 2, True)(cube), F.avg_pool1d(cube, 3, 2, 0, True)
    F.max_unpool2d(*F.max_pool2d(img, 3, 2, return_indices=True), 3, 2, 0, img.shape), F.max_unpool1d(*F.max_pool1d(cube, 2, return_indices=True), 2), F.adaptive_avg_pool1d(cube, 3), F.adaptive_max_pool1d(x, 1)
    [F.grid_sample(img, data(2, 3, 5, 2), m, p, c) for m in ("bilinear", "nearest", "bicubic") for p in ("zeros", "border", "reflection") for c in (False, True)]
    [F.affine_grid(data(2, 2, 3), (2, 1, *size), c) for size in ((4, 5), (1, 2)) for c in (False, True)], F.pixel_unshuffle(data(2, 3, 4, 6), 2)
    [F.interpolate(img, (4, 9), mode=m) for m in ("area", "nearest-exact", "bicubic")], F.interpolate(img, None, 1.7, "bicubic", True), F.interpolate(img, None, 1.7, "bilinear", False, True)
    F.interpolate(img, (3, 8), mode="bicubic", antialias=True), F.interpolate(img[:, :, :6], None, 0.5, "bilinear", antialias=True)
    F.adaptive_max_pool2d(img, (3, None), True), nn.AdaptiveMaxPool2d(2, True)(img[0]), F.adaptive_max_pool1d(cube, 3, True)
    [m(img) for m in (nn.ZeroPad2d(1), nn.ConstantPad2d((1, 0, 2, -1), 3.5), nn.ReplicationPad2d(2), nn.CircularPad2d((1, 2, 0, 1)))]
    [m(cube) for m in (nn.ZeroPad1d(1), nn.ConstantPad1d((2, 0), 3), nn.ReflectionPad1d(2), nn.ReplicationPad1d((0, 3)), nn.AdaptiveAvgPool1d(1))]
    [m(kinks * 1.1) for m in (nn.CELU(2.0), nn.Hardsigmoid(), nn.Hardswish(), nn.Softsign(), nn.Tanhshrink(), nn.Threshold(0, 7.0))]
    nn.Hardshrink()(kinks), nn.Softshrink(1.0)(kinks), nn.Hardswish(True)(kinks * 3), nn.GLU()(x), nn.Softmin(0)(x), nn.Softmax2d()(img), nn.LocalResponseNorm(2, 0.5)(img)
    T.manual_seed(1); F.gumbel_softmax(x, 0.5), F.gumbel_softmax(x, hard=True, dim=0), nn.AlphaDropout(0.3)(x), nn.Dropout1d(1.0)(cube)
    cols = nn.Unfold((2, 3), (2, 1), 1, 2)(img); cols, nn.Fold((7, 6), (2, 3), (2, 1), 1, 2)(cols), F.fold(F.unfold(img[0], 2), (7, 6), 2)
    fixed(nn.ConvTranspose1d(3, 2, 3, 2, 1, 1))(cube), fixed(nn.ConvTranspose2d(3, 1, 3, 2))(img, (16, 13)), fixed(nn.Bilinear(4, 5, 2))(x, data(3, 5))
    m = fixed(nn.InstanceNorm1d(3, 1e-3, 0.2, True, True)); m(cube), m(x), m.eval()(cube), dict(m.state_dict()), nn.UpsamplingBilinear2d(scale_factor=2)(img)
    [fixed(nn.EmbeddingBag(4, 2, mode=m, padding_idx=p))(T.tensor([1, 0, 3, 3, 2]), T.tensor([0, 2, 2, 5])) for m in ("sum", "mean", "max") for p in (None, 0)]
    F.embedding_bag(ints % 4, w), F.embedding_bag(idx, x, T.tensor([0, 1, 3]), mode="sum", per_sample_weights=v[:3], include_last_offset=True)
    m = fixed(nn.Embedding(3, 4, max_norm=0.5)); m(idx), m.weight.detach(), fixed(nn.MultiheadAttention(4, 2, kdim=5, vdim=3))(x, w, x.T)
    signs = (v > 0) * 2.0 - 1; nn.MarginRankingLoss(0.5)(x[0], y[0], signs), nn.HingeEmbeddingLoss()(x, signs), nn.CosineEmbeddingLoss(-0.2)(x.T, y.T, signs), nn.SoftMarginLoss()(x, signs.expand(3, 4))
    nn.TripletMarginLoss(2.0, 1, swap=True)(x, y, pos), nn.TripletMarginWithDistanceLoss()(x, y, pos), nn.PairwiseDistance()(x, y), nn.MultiMarginLoss(2, 0.5, v.detach())(x, idx)
    nn.GaussianNLLLoss(full=True)(x, y, pos[:, 0]), nn.PoissonNLLLoss(False, True)(pos, ties.detach().abs()), nn.MultiLabelSoftMarginLoss()(x, mask.float())
    [nn.CTCLoss(b, r, True)(data(5, 3, 4).log_softmax(2), T.tensor([[1, 1, 2], [2, 0, 0], [1, 2, 2]]), T.tensor([5, 4, 3]), T.tensor([3, n, 3])) for b, r, n in ((0, "mean", 1), (3, "none", 0))]
    F.ctc_loss(data(5, 2, 4), T.tensor([1, 2, 3]), (4, 5), (2, 1)), F.ctc_loss(w, idx[:1], T.tensor(4), T.tensor(1), reduction="none")
    nn.MSELoss(size_average=False)(x, y), F.l1_loss(x, y, reduce=False), F.nll_loss(x, idx, None, False, 0), nn.CrossEntropyLoss(None, True, 2)(x, idx), nn.KLDivLoss(False)(x, pos), nn.BCELoss(reduce=False).reduction
""")
def test_layers_and_losses(program):
    agree(program, ours, **SUMS)


@table("""
    T.mul(2, x), T.sub(1, x, alpha=2), T.div(7, idx + 1, rounding_mode="floor"), T.add(0.5, ints), T.add(1, 2), T.true_divide(ints, 2), x.clone().add_(-0.1, y), ints.clone().div_(2, rounding_mode="trunc"), x.clone().addcmul_(2, x, y)
    x.clamp_min(0), T.clamp_max(x, y), x.fmod(0.7), ints.fmod(-3), x.frac(), x.exp2(), x.deg2rad(), x.sigmoid().logit(0.3), T.xlogy(mask * 1.0, pos), x.logaddexp(y)
    (x * 3).lgamma(), T.isin(ints, idx), T.addcdiv(x, y, pos, value=2), x.arctan(), x.greater(y), T.bitwise_not(mask), (x * 1).clip_(0, 1).tril_().t_(), x.softmax(0, dtype=T.float64).float()
    T.addmm(w[0], x, w, beta=2, alpha=3), v[:3].addmv(x, v), T.baddbmm(s, cube, cube.mT), T.tensordot(cube, x), T.tensordot(cube, y, ([2, 1], [1, 0])), x.inner(y), x.kron(v), T.cross(x, y, 0), T.trace(x), x.dist(y, 1)
    T.broadcast_to(v, (2, 4)), T.broadcast_tensors(col, v), T.atleast_2d(v), T.dstack([x, y]), x.tensor_split(3, 1), x.hsplit([1, 3]), [x.rot90(k) for k in range(-1, 3)], x.diag_embed(1), T.block_diag(x, v)
    x.take(idx), x.take_along_dim(idx[:, None], 1), x.select(1, -1), x.index_fill(1, idx, 5), (x * 1).index_copy_(0, idx[:2], y[:2]), x.index_put((idx,), v, True), x.masked_scatter(mask, y), (x * 1).fill_diagonal_(0)
    T.range(1, 4), T.range(0, 1, 0.25), T.logspace(-1, 2, 4), T.tril_indices(3, 4), T.cartesian_prod(idx, idx[:2]), T.unravel_index(idx + 3, (2, 3)), cube.movedim((0, 1), (2, 0))
    x.hypot(y), holes.fmax(x).isnan(), x.fmin(y), T.combinations(v), ints << 2, ints >> 1, nn.utils.rnn.pad_sequence([v, v[:2]], padding_side="left")
    x.diff(), x.diff(2, 0, y), T.trapezoid(x, v), ties.cummax(1), holes.cummin(1).indices, x.kthvalue(2), ints.mode().values, T.var_mean(x, 0), x.cov(), T.corrcoef(x), holes[0].nanmean(), x.renorm(2, 0, 1.5)
    x.quantile(0.3), x.quantile(T.tensor([0.1, 1.0]), 1, True), [T.quantile(x, 0.4, 0, interpolation=i) for i in ("lower", "higher", "nearest", "midpoint")], ints.unique_consecutive(True, True)
    [T.bucketize(ties, T.tensor([0.0, 2, 2, 3]), right=r) for r in (False, True)], T.searchsorted(x.sort().values, y), x.detach().histc(5), ties.detach().histc(3, 0, 3), x.norm(0).detach(), x.norm(-1, 1)
    [x.scatter_reduce(1, ints % 4, ties, r, include_self=own) for r in ("sum", "mean", "amax", "amin") for own in (True, False)]
    A = x @ x.T + T.eye(3); T.inverse(A), A.det(), T.slogdet(-A), A.logdet(), T.linalg.cholesky(A), T.linalg.solve(A, y), T.linalg.solve(A, v[:3]), A.matrix_power(-3)
    U, S, V = T.svd(x.detach()); U @ S.diag() @ V.T, S, T.linalg.lstsq(x.detach().T, v.detach()).solution, T.linalg.matrix_rank(x), [T.linalg.norm(x.detach(), p) for p in ("nuc", 2, -1, inf)]
    a = T.arange(6.0); b = a[2:]; b.storage()[0] = 9; a, b.storage_offset(), list(b.storage()), b.untyped_storage().nbytes(), a.as_strided((2, 2), (1, 2), 1), b.resize_(2, 1), T.zero_(a.clone())
    a = T.arange(6.0); a.resize_(2, 2).clone(), a.resize_(3, 2).clone(), a.resize_(2, 4).flatten()[:6], T.add(a, 1, out=T.empty(0)).shape[0], x.is_xpu, isinstance(x, T.autograd.Variable)
    T.autograd.backward([x * 2, (x * y).sum()], [pos.detach(), None]); T.autograd.backward((x * y).sum(), inputs=[y]); x.contiguous(memory_format=T.contiguous_format).detach()
""")
def test_operations(program):
    agree(program, ours, **SUMS)


@table("""
    Bernoulli(x.sigmoid())
    Bernoulli(logits=x)
    Uniform(x - 3, 3)
    Independent(Normal(x, pos), 1)
    OneHotCategorical(logits=x)
    Exponential(pos)
    Laplace(x, pos)
    LogNormal(x, pos)
    MultivariateNormal(y.T, x @ x.T + T.eye(3))
    MixtureSameFamily(Categorical(logits=y), Normal(x, pos))
    Gamma(pos, 2.0)
    Beta(pos, 0.5)
    Dirichlet(pos)
    Poisson(pos * 12)
    TransformedDistribution(Independent(Normal(x, pos), 1), [TanhTransform(1), AffineTransform(y, -2.0, cache_size=1)])
    TransformedDistribution(Normal(x, 1), [SigmoidTransform(), ExpTransform()])
""")
def test_distributions(program):
    steps = f"""
globals().update(vars(T.distributions)); T.manual_seed(3)
d = {program}
draws = d.sample((2,))
draws, d.log_prob(draws), tuple(d.batch_shape), tuple(d.event_shape), "Transformed" in repr(d) or d.mean, T.rand(1)"""
    agree(steps, ours, **SUMS)


@table("""
    Categorical(logits=x), Categorical(pos)
    Bernoulli(logits=x), Bernoulli(y.sigmoid())
    Independent(Normal(x, pos), 1), Independent(Normal(y, 1), 1)
    MultivariateNormal(y.T, x @ x.T + T.eye(3)), MultivariateNormal(v[:3], scale_tril=pos[:, :3].tril())
""")
def test_divergences(program):
    steps = f"globals().update(vars(T.distributions)); p, q = {program}; kl_divergence(p, q), p.entropy()"
    agree(steps, ours, **SUMS)


@table("""
    m = fixed(nn.DataParallel(nn.Linear(4, 2))); repr(m.load_state_dict(m.state_dict())), m(x), list(m.state_dict()), isinstance(m.module, nn.modules.linear.Linear)
    m = fixed(nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3))); m._modules["end"] = nn.Tanh(); m(x), list(m._modules), list(m[1]._parameters), dict(m[1]._buffers), m._modules.pop("1").eps, len(m)
    m = fixed(nn.Linear(4, 2)); m._parameters["weight"] = m.weight * 2; m._parameters["weight"] = m._parameters["weight"] + 1; m(x), [n for n, _ in m.named_parameters()]
    m = fixed(nn.Sequential(nn.Linear(4, 4), nn.Tanh())); m.insert(1, nn.ReLU()); m += m[:1]; del m[0]; m(x), list(m.state_dict())
    m = nn.ParameterDict({"b": nn.Parameter(x.detach()), "a": nn.Parameter(v.detach())}); m.seen = 1; list(m), list(m.state_dict()), m.pop("a").detach(), len(m)
    m = nn.Module(); m.a = nn.Buffer(v.detach()); m.b = nn.Buffer(idx, persistent=False); list(m.state_dict()), dict(m.double().named_buffers())
    ms = [nn.BatchNorm1d(4), nn.LayerNorm(4), nn.GroupNorm(2, 4), nn.PReLU(), nn.RMSNorm(4), nn.Embedding(3, 2), nn.Bilinear(2, 3, 1)]; ms[0](x); T.manual_seed(0); [(fixed(m).reset_parameters(), dict(m.state_dict())) for m in ms]
    T.manual_seed(0); m = fixed(nn.utils.spectral_norm(nn.ConvTranspose2d(3, 2, 2))); m(img), m(img), m.eval()(img), sorted(m.state_dict()), nn.utils.remove_spectral_norm(m).weight.detach()
    m = fixed(nn.utils.weight_norm(nn.Conv1d(3, 2, 2))); m(cube), list(m.state_dict()), nn.utils.remove_weight_norm(m).weight.detach()
    T.manual_seed(0); P = nn.utils.parametrizations; ms = [fixed(f(nn.Linear(4, 3))) for f in (P.spectral_norm, P.weight_norm)]; [(m(x), m(y), list(m.state_dict())) for m in ms]
    P = nn.utils.parametrize; m = P.register_parametrization(fixed(nn.Linear(4, 3)), "weight", nn.Tanh()); copy.deepcopy(m)(x), P.remove_parametrizations(m, "weight").weight.detach(), type(m).__name__
    P = nn.utils.prune; m = fixed(nn.Linear(4, 5)); P.l1_unstructured(m, "weight", 0.3); P.ln_structured(m, "weight", 2, 2, 0); P.l1_unstructured(m, "weight", 2); m(x), list(m.state_dict()), P.is_pruned(m)
    T.manual_seed(0); P = nn.utils.prune; a, b = fixed(nn.Linear(4, 5)), fixed(nn.Linear(2, 3)); P.global_unstructured([(a, "weight"), (b, "bias")], P.L1Unstructured, amount=0.5); P.random_unstructured(a, "bias", 2); dict(a.state_dict()), P.remove(b, "bias").bias.detach()
    list(T.utils.data.DataLoader([(np.ones(2), 3, {"a": "b"})] * 2, batch_size=None)), T.__version__ > "2.9.1", T.__version__ < (3, 0)
    [list(T.utils.data.DistributedSampler(range(7), 3, 1, seed=4, drop_last=d)) for d in (False, True)]
""")
def test_modules(program):
    pytest.importorskip("torch.nn.utils.prune")
    agree(program, ours, **SUMS)


@table("""
    m = fixed(nn.Linear(4, 2)); m.register_full_backward_hook(note); m(x).sum().backward(); m(y.detach()).square().sum().backward()
    m = fixed(nn.Bilinear(4, 4, 2)); m.register_full_backward_pre_hook(lambda m, g: (g[0] * 2,)); m.register_full_backward_hook(lambda m, g, _: g[::-1]); m.register_full_backward_hook(note); m(x, y).sum().backward()
    m = fixed(nn.GRU(4, 2)); m.register_full_backward_hook(note); m(x)[0].sum().backward()
    m = nn.Tanh(); handle = m.register_full_backward_hook(note); m(m(x)).sum().backward(); handle.remove(); m(y).sum().backward()
    m = fixed(nn.Sequential(nn.Linear(4, 3), nn.ReLU(True))); m[0].register_backward_hook(lambda m, _, g: seen.append(g)); m[1].register_backward_hook(lambda m, g, _: (g[0].clamp(min=0),)); (m(x) * y[:, :3]).sum().backward()
    m = nn.ReLU(True); m.register_backward_hook(note); h = x * 1; (m(h) + h * y).sum().backward()
""")
def test_backward_hooks(program):
    agree(f"seen = []; note = lambda m, *grads: seen.append(grads); {program}; seen", ours)


@table("""
    Adamax([p], 0.1, weight_decay=0.1)
    NAdam([p], 0.1, weight_decay=0.1, momentum_decay=0.1)
    NAdam([p], 0.1, weight_decay=0.1, decoupled_weight_decay=True, maximize=True)
    RAdam([p], 0.1, (0.8, 0.9), 1e-2, 0.1)
    SGD([p], 0.01, 0.5, weight_decay=0.1, maximize=True)
    Rprop([p], 0.3)
    ASGD([p], 0.05, 0.1, t0=2, weight_decay=0.1)
    LBFGS([p], 0.1, 3, history_size=2)
    LBFGS([p], max_iter=2, line_search_fn="strong_wolfe")
""")
def test_optimizers_across_saved_states(program):
    steps = f"""
p = nn.Parameter(x.detach().clone())
def closure():
    optimizer.zero_grad()
    loss = ((p - y.detach()).cosh() * pos.detach()).sum()
    loss.backward()
    return loss.detach()
losses = []
for step in range(3 if "LBFGS" in {program!r} else 9):
    old, optimizer = step and optimizer.state_dict(), T.optim.{program}
    if old:
        optimizer.load_state_dict(copy.deepcopy(old))
    losses.append(optimizer.step(closure))
p.detach(), losses, sorted(set(optimizer.state[p]) - {{"al"}}), optimizer.state[p].get("func_evals")"""
    agree(steps, ours, **SUMS)


def test_sparse_adam_moves_the_rows_that_were_looked_up():
    steps = """
m = fixed(nn.Embedding(5, 2, padding_idx=4, sparse=True)); optimizer = T.optim.SparseAdam(m.parameters(), 0.1)
for step, rows in enumerate([[0, 1, 4], [1, 2], [0], [3, 3]]):
    m(idx).sum().backward(); optimizer.zero_grad(set_to_none=step % 2)
    m(T.tensor(rows)).square().sum().backward(); (m(idx[1:2]) * 0).sum().backward()
    optimizer.step()
m.zero_grad(); m.weight.detach()"""
    agree(steps, ours)


@table("""
    lr_scheduler.CyclicLR(optimizer, 0.1, 1.0, 2, 3, "triangular2")
    lr_scheduler.CyclicLR(optimizer, 0.1, 1.0, 2, mode="exp_range", gamma=0.9, cycle_momentum=False)
    lr_scheduler.CyclicLR(optimizer, 0.1, 1.0, 3, scale_fn=lambda i: 1 / (1 + i), scale_mode="iterations")
    swa_utils.SWALR(optimizer, 0.05, 4)
    swa_utils.SWALR(optimizer, 0.05, 3, "linear")
""")
def test_schedules(program):
    steps = f"""
optimizer = T.optim.SGD([x], 0.5, 0.9); scheduler = T.optim.{program}; seen = []
for step in range(12):
    seen.append([float(optimizer.param_groups[0][key]) for key in ("lr", "momentum")])
    scheduler.load_state_dict(scheduler.state_dict()); scheduler.step()
seen"""
    agree(steps, ours)


@pytest.mark.parametrize("how", ["", "multi_avg_fn=S.get_ema_multi_avg_fn(0.8)"])
def test_averaged_weights(how):
    steps = f"""
S = T.optim.swa_utils; m = fixed(nn.Sequential(nn.Linear(4, 2), nn.BatchNorm1d(2)))
average = S.AveragedModel(m, {how})
for step in range(3):
    m(x); m[0].weight.data += step; average.update_parameters(m)
S.update_bn([x, (y, idx)], average)
dict(average.state_dict())"""
    agree(steps, ours, **SUMS)


@table("""
    F.grid_sample(img, data(1, 2, 2, 2))
    F.fold(cube, (4, 4), 2)
    F.embedding_bag(idx, x, T.tensor([1, 2]))
    T.trace(cube)
    T.addmm(cube, x, w)
    x.quantile(1.5)
    x.resize_(2)
    T.arange(4).as_strided((3,), (2,))
    T.distributions.Bernoulli(1.5)
    T.distributions.Bernoulli(0.5).log_prob(pos)
    m = nn.Embedding(3, 2); optimizer = T.optim.SparseAdam(m.parameters()); m(idx).sum().backward(); optimizer.step()
    T.optim.NAdam([x], betas=(1.0, 0.9))
    nn.utils.weight_norm(nn.utils.weight_norm(nn.Linear(2, 2)))
    m = nn.Tanh(); m.register_full_backward_hook(lambda m, g, _: g + g); m(x)
""")
def test_refusals(program):
    both_refuse(program, ours)
