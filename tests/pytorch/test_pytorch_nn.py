"""Layers, losses and modules, with the same weights in both libraries."""

import pytest

torch = pytest.importorskip("torch")

import numpy as np  # noqa: E402
from side_by_side import agree, both_refuse, run, table  # noqa: E402

import minigrad  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")

SUMS = {"rtol": 2e-5, "atol": 2e-5}  # for results that add up many terms of size 1


@table("""
    m = fixed(nn.Linear(4, 5)); m(x), m(v), m(cube), m(none), m(w.T)
    fixed(nn.Linear(4, 1, bias=False))(x), F.linear(x, y), F.linear(cube, y, col[:, 0])
    m = fixed(nn.Embedding(3, 5)); m(idx), m(idx[0]), m(idx.expand(2, 3).int()), m(idx[:0])
    F.embedding(idx, w.T), F.one_hot(idx), F.one_hot(idx[None], num_classes=5), F.one_hot(idx[0])
    F.one_hot(idx[:0], 3), F.one_hot(idx, 3).float() @ x
    m = fixed(nn.LayerNorm(4)); m(x), m(cube), m(v), m(none), m(w.T)
    fixed(nn.LayerNorm((3, 4), eps=0.1))(cube), fixed(nn.LayerNorm(4, bias=False))(x)
    nn.LayerNorm(4, elementwise_affine=False)(x), F.layer_norm(cube, [4], None, v)
    fixed(nn.LayerNorm(67))(data(5, 67)), F.layer_norm(ties.detach(), (4,))
    m = fixed(nn.BatchNorm1d(4)); m(x), m(y), m.eval()(v[None]), dict(m.state_dict())
    m = fixed(nn.BatchNorm1d(3, 0.01, 0.5)); m(cube), m.eval()(cube), dict(m.state_dict())
    m = nn.BatchNorm1d(4, momentum=None, affine=False); m(x), m(y), dict(m.state_dict())
    m = fixed(nn.BatchNorm1d(4)); m(x); m.train()(y), m.running_mean, m.running_var
    F.batch_norm(img, None, None, training=True), F.batch_norm(x, y.data[0], pos.data[0], v)
    nn.Tanh()(x), nn.Sigmoid()(x), nn.ReLU()(kinks), nn.ReLU(inplace=True)(x * 1)
    nn.GELU()(x), nn.GELU(approximate="tanh")(y), nn.Flatten()(img), nn.Flatten(0, 1)(cube)
    nn.Dropout(0.5).eval()(x), nn.Dropout(0)(x), nn.Dropout(1)(x), F.dropout(x, training=False)
    nn.Dropout(0.5)(none), F.dropout(x * 1, 1.0, inplace=True)
    m = fixed(nn.RNNCell(4, 5)); m(x), m(y, m(x, data(3, 5))), m(v), m(v, w[0]), m(none), list(m.state_dict())
    m = fixed(nn.RNNCell(4, 4, False, "relu")); m(x, m(y)).mul(2), fixed(nn.RNN(4, 3, 2, "relu"))(x)
    m = fixed(nn.GRUCell(4, 5)); m(x), m(y, m(x, data(3, 5))), m(v), m(v, w[0]), m(none)
    m = fixed(nn.GRUCell(4, 4, bias=False)); m(x, x), m(w.T, v.expand(5, 4)), m(x.data * 1e3)
    m = fixed(nn.LSTMCell(4, 5)); m(x), m(y, m(x, (data(3, 5), data(3, 5)))), m(v), m(none)
    m = fixed(nn.LSTMCell(4, 4, bias=False)); m(x, (x, x))[0], m(w.T, [v.expand(5, 4)] * 2)[1]
    m = fixed(nn.LSTMCell(4, 19)); m.weight_hh.requires_grad = False; m(x.data, m(y.data))
    m = fixed(nn.Conv2d(3, 2, 3)); m(img[0]), m(img.mT), m(img[:0]), m(img[:, :, :3, :3])
    F.conv2d(img, data(2, 3, 2, 2), stride=2, padding=1), F.conv2d(img, data(1, 3, 7, 6))
    F.max_pool2d(ties[None], 2), F.max_pool2d(ties[None], 2, 1), F.max_pool2d(img.mT, 2)
    F.max_pool2d(holes[None], 2, 1).clamp(-9, 9)
    F.max_pool2d(holes[None], (1, 2))
    F.max_pool2d(img[:0], 2), F.max_pool2d(-img.abs(), 3, padding=1)
""")
def test_layers(program):
    agree(program, **SUMS)


@table("""
    1
    3, padding=1
    3, stride=2
    (2, 3), (3, 1), (0, 2), bias=False
    (4, 1), stride=(1, 4), padding=3
    2, stride=5, padding=1
    5, padding="same"
    (1, 3), padding="valid"
""")
def test_convolution(program):
    agree(f"fixed(nn.Conv2d(3, 5, {program}))(img)", **SUMS)


@table(["1", "2", "3", "3, 2", "3, stride=2, padding=1", "(2, 3), (3, 1)", "(7, 6)", "2, 1, 1"])
def test_pooling(program):
    agree(f"m = nn.MaxPool2d({program}); m(img), m(img.relu() - img.relu().detach())")


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@table("""
    F.cross_entropy(x, idx, $), F.cross_entropy(w.T[:3], idx, $), F.cross_entropy(v, idx[0], $)
    F.cross_entropy(x, idx, ignore_index=2, $), F.cross_entropy(y, idx - 1, ignore_index=-1, $)
    F.cross_entropy(x, T.tensor([-100, 1, 3]), $), F.cross_entropy(x, idx, ignore_index=1, $)
    F.cross_entropy(x, idx * 0, ignore_index=0, $)
    F.cross_entropy(none, idx[:0], $)
    F.cross_entropy(cube, ints[:2] % 3, $), F.cross_entropy(x, y.softmax(1), $)
    F.cross_entropy(x * 1e4, idx, $), F.cross_entropy(y.masked_fill(mask, -inf), idx, $)
    F.cross_entropy(x.masked_fill(mask, -inf), idx * 0, $)
    nn.CrossEntropyLoss(ignore_index=0, $)(x, idx), F.cross_entropy(data(3, 1001), idx, $)
    F.mse_loss(x, y, $), nn.MSELoss($)(x.T, pos.T), F.mse_loss(none, none, $)
    F.binary_cross_entropy_with_logits(x, y.sigmoid(), $)
    F.binary_cross_entropy_with_logits(edge[:9], (edge[:9] < 1).float(), $)
""")
def test_losses(program, reduction):
    agree(program.replace("$", f"reduction={reduction!r}"))


NET = (
    "shared = nn.Linear(4, 4); m = nn.Sequential(shared, nn.BatchNorm1d(4), nn.Tanh(), shared); "
    "m = fixed(m); "
)


@table("""
    dict(m.named_parameters()), dict(m.named_buffers()), dict(m.state_dict()), m(x)
    [n for n, _ in m.named_modules()], [n for n, _ in m.named_children()], len(m), m[1:3](x)
    seen = []; m.apply(lambda each: seen.append(type(each).__name__)) is m, seen
    [e.training for e in m.eval().modules()], [e.training for e in m.train().modules()]
    m(x).sum().backward(); m.zero_grad(); [p.grad for p in m.parameters()], x.grad.shape
    m(x).sum().backward(); m.zero_grad(set_to_none=False); x.grad = None; m[0].weight.grad
    p = shared.weight; m.to(T.double) is m, p is shared.weight, dict(m.state_dict()), m(x.double())
    m.to("cpu")(x.cpu()).tolist(), m.to(y.device)(y)
    m.requires_grad_(False); m(x)
    c = copy.deepcopy(m); c[0].weight.data.zero_(); c[0] is c[3], shared.weight, c[3].weight
    c = pickle.loads(pickle.dumps(m)); c[0] is c[3], c(x)
    m.state_dict()["0.bias"].fill_(2); m(x)
    tuple(shared.load_state_dict({"bias": v, "extra": v}, strict=False)), m(x)
    m.load_state_dict({k: t * 0 + 1 for k, t in m.state_dict().items()}); dict(m.state_dict())
    m.register_buffer("b", v.data, persistent=False); list(m.state_dict()), len(list(m.buffers()))
    m[1].running_mean = v.data; del shared.bias; shared.extra = v; dict(m.state_dict())
    m[1].weight = shared.bias; [n for n, _ in m.named_parameters()], m(x)
    m.append(nn.ReLU()); m[2] = nn.Sigmoid(); m(x)
    d = nn.ModuleDict(dict(a=m, h=nn.ModuleList([shared]))); list(d.state_dict()), d.h[0](x)
    d = nn.ModuleDict({"b": m, "a": shared}); list(d), len(d), "a" in d, d["a"] is d.a
    repr(nn.Sequential(shared, nn.Sequential(nn.ReLU(), nn.Dropout(0.1)), nn.GELU(), nn.Flatten()))
    (m(x) * y).sum().backward(); nn.utils.clip_grad_norm_(m.parameters(), 0.1)
    (m(x) * y).sum().backward(); nn.utils.clip_grad_norm_(m.parameters(), 1e3, norm_type=1)
    (x * y).sum().backward(); nn.utils.clip_grad_norm_(x, 0.1, inf), nn.utils.clip_grad_norm_(v, 1)
""")
def test_modules(program):
    agree(NET + program, **SUMS)


@table("""
    nn.Linear(3, 2)(x)
    nn.Linear(4, 2)(ints)
    nn.Embedding(2, 2)(idx)
    nn.Embedding(3, 2)(-idx)
    nn.Embedding(3, 2)(v)
    F.one_hot(idx, 2)
    F.one_hot(-idx)
    F.one_hot(v, 5)
    nn.LayerNorm(3)(x)
    nn.BatchNorm1d(3)(x)
    nn.BatchNorm1d(4)(x[:1])
    nn.BatchNorm1d(3)(img)
    nn.Dropout(1.5)
    nn.Conv2d(2, 2, 3)(img)
    nn.Conv2d(3, 2, 7)(img)
    nn.Conv2d(3, 2, 3, stride=0)(img)
    nn.MaxPool2d(7)(img)
    nn.MaxPool2d(2, padding=2)(img)
    nn.GRUCell(4, 5)(x, y)
    nn.LSTMCell(3, 5)(x)
    F.cross_entropy(x, idx + 2)
    F.cross_entropy(x, idx - 1)
    F.cross_entropy(x, idx[:2])
    F.cross_entropy(x, idx.float())
    F.cross_entropy(x, idx, reduction="average")
    F.binary_cross_entropy_with_logits(x, v)
    nn.Sequential([nn.ReLU()])
    m = nn.Linear(4, 3); m.weight = x; 0
    m = nn.Sequential(nn.ReLU()); m.train("no"); 0
    nn.Linear(4, 3).to(T.long)
    nn.Linear(4, 3).load_state_dict({"weight": x})
    nn.Linear(4, 3).load_state_dict({"weight": x, "bias": v})
    nn.init.xavier_normal_(v)
""")
def test_refused(program):
    both_refuse(program)


@table("""
    nn.Linear(50, 4000).parameters()
    nn.Embedding(100, 40).parameters()
    nn.Conv2d(3, 4000, (2, 3)).parameters()
    nn.GRUCell(3, 700).parameters()
    nn.LSTMCell(3, 500).parameters()
    [*nn.LayerNorm(4).parameters(), *nn.BatchNorm1d(4).state_dict().values()]
    [nn.init.zeros_(p), nn.init.ones_(p * 1), nn.init.constant_(p * 1, 3)]
    [nn.init.uniform_(p, -1, 3), nn.init.normal_(p * 1, mean=1, std=0.02)]
    [nn.init.xavier_uniform_(p, gain=2), nn.init.xavier_normal_(p * 1)]
    [nn.init.kaiming_uniform_(p, a=5**0.5), nn.init.kaiming_uniform_(p * 1, mode="fan_out")]
    [nn.init.kaiming_normal_(p), nn.init.kaiming_normal_(p * 1, nonlinearity="tanh")]
    [T.rand(9000), T.randn(9000), T.randint(3, 900, (9000,)), T.randperm(9000)[:4000]]
    [T.multinomial(T.arange(200.0), 9000, True), T.arange(200.0).expand(99, 200).multinomial(50)]
    [F.dropout(T.rand(40000), 0.3), nn.Dropout(0.1)(T.rand(200, 200).T)]
""")
def test_random_values_have_the_same_distribution(program):
    start = "T.manual_seed(0); p = nn.Parameter(T.zeros(60, 20, 3, 2)); "
    ours, theirs = (run(lib, f"{start}[t.data for t in {program}]") for lib in (minigrad, torch))
    for a, b in zip(ours["result"], theirs["result"], strict=True):
        a, b = a["values"], b["values"]
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        levels = [0.03, 0.2, 0.5, 0.8, 0.97]
        assert abs(np.quantile(a, levels) - np.quantile(b, levels)).max() <= 0.2 * b.std()
        assert a.std() == pytest.approx(b.std(), rel=0.05)


@table("""
    T.rand(9, generator=g)
    T.randn((3, 3), generator=g)
    T.randint(0, 99, (9,), generator=g)
    T.randperm(20, generator=g)
    T.multinomial(T.ones(99), num_samples=9, replacement=True, generator=g)
    nn.init.normal_(T.zeros(9), generator=g)
    T.tensor(list(T.utils.data.RandomSampler(range(20), generator=g)))
    next(iter(T.utils.data.DataLoader(range(99), 9, shuffle=True, generator=g)))
""")
def test_a_generator_is_a_stream_of_its_own(program):
    agree(
        f"draw = lambda g: {program}; seeded = lambda n: T.Generator().manual_seed(n); "
        "T.manual_seed(0); before = T.rand(3); T.manual_seed(0); g = seeded(1); a = draw(g); "
        "a.equal(draw(seeded(1))), a.equal(draw(seeded(2))), a.equal(draw(g)), "
        "before.equal(T.rand(3))"
    )
