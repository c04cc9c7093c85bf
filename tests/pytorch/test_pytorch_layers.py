"""The wider family of layers, losses and optimizers."""

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, table  # noqa: E402

import minigrad  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")

SUMS = {"rtol": 5e-5, "atol": 5e-5}  # for results that add up many terms of size 1


@table("""
    [m(kinks) for m in (nn.LeakyReLU(0.2), nn.ReLU6(), nn.Hardtanh(), nn.ELU(2.0), nn.SELU(), nn.SiLU())]
    [m(edge[:9]) for m in (nn.Mish(), nn.Softplus(), nn.Softplus(2, 1), nn.LogSigmoid(), nn.Identity(3))]
    nn.LeakyReLU(0.1, True)(x * 1), F.silu(x * 1, inplace=True), fixed(nn.PReLU(3))(cube), nn.PReLU()(v)
    nn.Softmax(1)(x), nn.LogSoftmax(dim=0)(x), nn.Unflatten(1, (2, 2))(x), nn.Dropout2d(1.0)(img)
    m = fixed(nn.BatchNorm2d(3)); m(img), m.eval()(img), dict(m.state_dict())
    m = nn.BatchNorm2d(3, track_running_stats=False); m.eval()(img), list(m.state_dict())
    fixed(nn.RMSNorm(4))(cube), nn.RMSNorm((3, 4), 0.1, False)(cube), F.normalize(x), F.normalize(x, 1, 0)
    fixed(nn.GroupNorm(2, 4))(data(2, 4, 3)), nn.InstanceNorm2d(3)(img), nn.CosineSimilarity()(x, y[:1])
    fixed(nn.Conv2d(3, 6, (3, 2), (2, 1), (1, 2), (1, 2), 3))(img), fixed(nn.Conv2d(3, 3, 3, groups=3))(img)
    fixed(nn.Conv2d(3, 2, (2, 4), padding="same"))(img), fixed(nn.Conv2d(3, 2, 3, 1, "same", 2))(img[0])
    fixed(nn.Conv2d(3, 2, 3, padding=(1, 2), padding_mode="reflect"))(img), fixed(nn.Conv2d(3, 5, 1, 3))(img)
    fixed(nn.Conv1d(3, 2, 2, 2, 1))(cube), fixed(nn.Conv1d(3, 3, 2, padding="same", groups=3))(x)
    fixed(nn.ConvTranspose2d(3, 2, 4, 2, 1))(img), fixed(nn.ConvTranspose2d(3, 2, 1, 3, 0, 2))(img[0])
    fixed(nn.ConvTranspose2d(3, 6, (3, 2), (2, 1), (3, 0), (1, 1), 3, False, 2))(img)
    fixed(nn.Conv2d(3, 2, (2, 3), 1, "same", (1, 2), padding_mode="circular"))(img), fixed(nn.Conv1d(3, 2, 2, 1, "valid", padding_mode="reflect"))(cube)
    nn.InstanceNorm2d(3)(data(3, 6, 2)), F.avg_pool2d(img[0], 3, 2, 1), [*fixed(nn.ParameterList([T.ones(2), T.ones(3), T.ones(1)]))[1:]]
    [F.max_pool2d(img, *how, ceil_mode=True) for how in ([2], [3, 2], [3, 2, 1], [2, 2, 1], [1, 4], [(2, 3), 5, 1])], nn.MaxPool2d(2, ceil_mode=True)(img[0])
    nn.AvgPool2d(2)(img), F.avg_pool2d(img, 3, 2, 1), nn.AvgPool1d(3, 1)(cube), nn.MaxPool1d(2)(cube)
    [F.adaptive_avg_pool2d(img, n) for n in (1, (7, 3), (None, 4), 9)], nn.AdaptiveMaxPool2d((3, 2))(img)
    F.pad(x, (1, 2)), F.pad(cube, (0, 1, -1, 2), value=3), F.pad(ints, (-1, -1)), nn.ReflectionPad2d(2)(img)
    [F.pad(img, (2, 0, 1, 3), mode) for mode in ("reflect", "replicate", "circular")]
    F.interpolate(img, (5, 13)), nn.Upsample(scale_factor=2)(img), F.interpolate(cube, scale_factor=1.6)
    [F.interpolate(img, n, mode="bilinear", align_corners=c) for n in ((3, 11), 1) for c in (False, True)]
    F.interpolate(cube, scale_factor=2.5, mode="linear"), nn.PixelShuffle(2)(data(2, 8, 3, 2))
    fixed(nn.Embedding(3, 2, padding_idx=-1))(idx), nn.Embedding(3, 2, 0)(idx)[1] + 0 * s.detach() == 0
    nn.Embedding.from_pretrained(x.detach())(idx), fixed(nn.ParameterList([T.ones(2), T.ones(3)]))[-1]
    m = nn.Tanh(); m.register_forward_hook(lambda m, a, y: y + a[0]); m.register_forward_pre_hook(lambda m, a: a[0] * 2); m(x)
""")
def test_layers(program):
    agree(program, **SUMS)


@table("""
    m = fixed(KIND(4, 3)); m(cube), m(x), list(m.state_dict())
    m = fixed(KIND(4, 5, 2, batch_first=True, bidirectional=True)); m(cube, m(cube * 2)[1]), m(x)
    m = fixed(KIND(4, 2, 3, bias=False, dropout=0.5)).eval(); m(cube[:1]), list(m.state_dict())
    R = nn.utils.rnn; out, h = fixed(KIND(4, 3, 2, bidirectional=True))(R.pack_sequence([x[:1], y, w.T, x], False)); R.pad_packed_sequence(out, True, 7.0, 6), h
    R = nn.utils.rnn; m = fixed(KIND(4, 3)); out, h = m(R.pack_padded_sequence(cube, [3, 2], True), m(cube.transpose(0, 1))[1]); out.data, out.batch_sizes, h
""")
@pytest.mark.parametrize("kind", ["nn.RNN", "nn.GRU", "nn.LSTM"])
def test_sequences(program, kind):
    agree(program.replace("KIND", kind), **SUMS)


@table("""
    F.scaled_dot_product_attention(cube, data(2, 5, 4), data(2, 5, 2)), F.scaled_dot_product_attention(x, y, cube, scale=2.0)
    [F.scaled_dot_product_attention(data(2, 2, n, 4), data(2, 2, 5, 4), data(2, 2, 5, 3), is_causal=True) for n in (3, 7)]
    F.scaled_dot_product_attention(cube, w.T[:4], w.T[1:], mask), F.scaled_dot_product_attention(cube, cube, cube, y[:, :3])
    F.scaled_dot_product_attention(data(1, 4, 3, 2), data(1, 2, 3, 2), data(1, 2, 3, 2), enable_gqa=True)
    m = fixed(nn.MultiheadAttention(4, 2)); m(cube, cube * 2, cube + 1), m(x, y, y, average_attn_weights=False), list(m.state_dict())
    m = fixed(nn.MultiheadAttention(4, 2, bias=False, batch_first=True)); m(cube, cube, cube, mask[:2, :3], False, mask[:, 1:].triu(1))
    fixed(nn.MultiheadAttention(4, 2, batch_first=True))(cube, cube, cube, attn_mask=data(4, 3, 3))
    m = fixed(nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, 0.0, "gelu", batch_first=True, norm_first=True), 2)); m(cube, src_key_padding_mask=mask[:2, :3]), list(m.state_dict())
    m = fixed(nn.Transformer(4, 2, 1, 2, 6, 0.0)); m(cube, data(5, 3, 4), tgt_mask=m.generate_square_subsequent_mask(5)), list(m.state_dict())
""")
def test_attention(program):
    agree(program, **SUMS)


@table("""
    nn.NLLLoss()(x, idx), F.nll_loss(x, idx, pos[0].detach(), ignore_index=0), F.nll_loss(v, idx[0], reduction="sum")
    F.nll_loss(cube, T.tensor([[0, 1, -100, 2]] * 2), reduction="none"), F.nll_loss(-edge[None, 9:11].flip(1), idx[1:2]).isinf()
    nn.CrossEntropyLoss(pos[0].detach(), label_smoothing=0.2, ignore_index=0)(x, idx), list(nn.NLLLoss(v).state_dict())
    F.cross_entropy(x, y.softmax(1), pos[0].detach(), label_smoothing=0.1), F.cross_entropy(x, idx, label_smoothing=1.0, reduction="none")
    nn.BCELoss()(x.sigmoid(), y.sigmoid()), F.binary_cross_entropy(ties.clamp(0, 1), mask.float(), v.detach(), reduction="sum") / 1e12
    nn.BCEWithLogitsLoss(v.detach(), pos_weight=pos[0].detach())(x, mask.float()), F.binary_cross_entropy_with_logits(x * 100, pos / 9)
    nn.L1Loss()(x, y), nn.SmoothL1Loss(beta=0.5)(x, y), F.smooth_l1_loss(x, y, beta=0.0), nn.HuberLoss(delta=2.0)(x * 3, y)
    nn.KLDivLoss(reduction="batchmean")(x, mask / 2), F.kl_div(x, y, reduction="none", log_target=True), F.kl_div(x, pos, reduction="sum")
""")
def test_losses(program):
    agree(program, **SUMS)


@table("""
    nn.BatchNorm2d(3)(cube)
    nn.Conv2d(3, 4, 1, groups=2)
    nn.ConvTranspose2d(3, 2, 2, 2, 0, 2)(img)
    F.pad(img, (6, 0, 0, 0), "reflect")
    F.interpolate(img, 3, 2)
    nn.LSTM(3, 3)(cube)
    nn.GRU(4, 3)(cube, x)
    nn.utils.rnn.pack_padded_sequence(cube, [1, 2, 2])
    nn.MultiheadAttention(4, 2)(cube, cube, cube, attn_mask=mask)
    F.scaled_dot_product_attention(x, w, w)
    F.nll_loss(x, idx + 2)
    F.cross_entropy(x, idx, v[:3].detach())
    F.binary_cross_entropy(x.sigmoid(), v)
    nn.LeakyReLU(slope=1)
""")
def test_refusals(program):
    both_refuse(program)


@table("""
    RMSprop([p], 0.1)
    RMSprop([p], 0.1, 0.9, 1e-3, 0.1, 0.5)
    Adagrad([p], 0.5, 0.1, 0.1)
    Adadelta([p], rho=0.8, weight_decay=0.1)
    AdamW([p], 0.1, amsgrad=True)
    Adam([p], 0.1, (0.5, 0.5), 1e-8, 0.1, True)
""")
def test_optimizers(program):
    steps = f"""
p = nn.Parameter(x.detach().clone())
for step in range(6):
    old, optimizer = step and optimizer.state_dict(), T.optim.{program}
    if old:
        optimizer.load_state_dict(old)
    p.grad = (p * (y if step < 3 else y / 9)).detach()
    nn.utils.clip_grad_value_([p], 1.0)
    optimizer.step()
p.detach(), sorted(optimizer.state[p])"""
    agree(steps)


@table("""
    Conv1d(16, 32, 5)
    Conv2d(16, 32, 3, groups=2)
    ConvTranspose2d(16, 32, 3)
    LSTM(30, 40)
    MultiheadAttention(64, 4)
    Transformer(64, 4, 1, 1, 128, batch_first=True)
""")
def test_first_values_have_pytorchs_spread(program):
    ours, theirs = (eval(program, vars(lib.nn)).state_dict() for lib in (minigrad, torch))
    for name, values in theirs.items():
        assert ours[name].abs().max().item() == pytest.approx(values.abs().max().item(), rel=0.3)


def test_more_ways_to_start():
    w = minigrad.nn.init.orthogonal_(minigrad.zeros(3, 2, 4), gain=2).flatten(1)
    assert (w @ w.T).allclose(4 * minigrad.eye(3), atol=1e-5)
    ours, theirs = (T.nn.init.trunc_normal_(T.zeros(20_000), 1, 2, 0, 5) for T in (minigrad, torch))
    assert ours.min() >= 0 and ours.max() <= 5 and abs(ours.mean().item() - theirs.mean()) < 0.06
