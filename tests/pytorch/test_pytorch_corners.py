"""Odd but legal input, and bad input that would give plausible numbers."""

import numpy as np
import pytest
import torch
from side_by_side import agree, both_refuse, noise, table

import minigrad.torch as mini


@table("""
    T.arange(2.1, -2.9, -1.0, dtype=T.int64), T.arange(0.1, -7.9, -4.0, dtype=T.int64)
    T.arange(2.1, -2.9, -1.0, dtype=T.int32), T.arange(0.5, 9, 2.5, dtype=T.int32)
    T.linspace(4.3, -3, 50, dtype=T.int64), T.linspace(0, 7, 22, dtype=T.int64), T.linspace(2, 5, 1)
    T.atan2(kinks, ties[0, 3]), T.atan2(ties, ties)
    T.div(edge[:, None], kinks, rounding_mode="trunc"), T.div(ints, 0.1, rounding_mode="trunc")
    F.pad(img, (-1, 1, -2, 1), "circular"), F.pad(img, (2, -1, 1, -3), "circular")
    F.interpolate(img, scale_factor=1.1, mode="bilinear"), F.avg_pool1d(cube, 2, ())
    holes.detach().median(1)[1][0]
    F.hardtanh(ints), F.relu6(ints), F.hardtanh(ints, -2.5, 3.5)
    F.prelu(s, s), F.prelu(v, s), F.prelu(cube, col[:, 0])
    mask.all(()), mask.any([]), x.any((), True)
    s.nonzero(as_tuple=True), (s * 0).nonzero(as_tuple=True), s.median(0)
    T.bincount(idx, idx).float(), idx.bincount(idx).dtype == T.float64
    v.masked_select(mask), x.masked_select(mask[0])
    T.normal(x, pos) * 0, T.bernoulli(x.sigmoid()) * 0
    z = x * 1; z.unfold(1, 2, 2)[0].zero_(); z.unfold(0, 1, 2).mul_(2); z, x.unfold(1, 1, 3)
    cube[[slice(None), idx]], cube[[..., 1]], x[[idx[1]] * 32], x[[[0, 1]] * 32]
    nn.InstanceNorm2d(1)(img)
    m = nn.BatchNorm1d(4); m.track_running_stats = False; m(x), m.eval()(x), m.state_dict()
    m = nn.Linear(1, 2); z = v.detach(); nn.utils.vector_to_parameters(z, m.parameters()); m.bias.data += 1; z
""")
def test_agrees(program):
    agree(program)


@table("""
    F.binary_cross_entropy(x.sigmoid(), mask * 255.0)
    F.binary_cross_entropy(x.sigmoid(), -pos.sigmoid())
    F.binary_cross_entropy(x, mask.float())
    F.binary_cross_entropy(s * nan, s)
    z = T.zeros(5000); z[4321] = 1.001; F.binary_cross_entropy(z * 0, z)
    z = T.zeros(5000); z[4321] = nan; F.binary_cross_entropy(z, T.ones(5000))
    F.binary_cross_entropy(v.sigmoid(), v.sigmoid(), pos.detach())
    F.binary_cross_entropy_with_logits(v, v.sigmoid(), pos_weight=col.detach())
    F.cross_entropy(x, pos, ignore_index=1)
    F.huber_loss(x, y, delta=0)
    T.bernoulli(pos + 1)
    x.detach().bernoulli_(50.0)
    T.normal(x, -pos)
    T.distributions.Normal(x, -pos)
    T.distributions.Categorical(T.tensor([2.0, -1]))
    T.arange(0, 3, 0.5, dtype=T.int64)
    T.isclose(x, y, rtol=-0.4)
    T.logical_and(mask, 2)
    T.cdist(x, col)
    x.masked_select(mask.long())
    x.unfold(1, 5, 1)
    nn.PReLU(3)(img[:, :1])
    F.prelu(cube, col)
    F.hardtanh(x, 0.5, -0.5)
    F.embedding(idx % 2, cube)
    F.pad(img, (1, 1, 1, 1), "reflect", 2.0)
    F.adaptive_avg_pool2d(x, 2)
    F.adaptive_max_pool2d(img, ())
    F.max_pool1d(none, 1)
    F.interpolate(img, 0)
    F.interpolate(img, 3, align_corners=True)
    F.conv_transpose2d(img, T.ones(3, 2, 2, 2), T.ones(1))
    nn.Conv2d(3, 3, 3, 2, "same", padding_mode="reflect")
    nn.BatchNorm1d(4, eps=0.0)(x)
    nn.BatchNorm1d(4, eps=-1.0).eval()(x)
    nn.GroupNorm(5, 13)
    nn.InstanceNorm2d(4)(x)
    nn.InstanceNorm2d(3)(img[..., :1, :1])
    nn.LSTM(3, 5, 0)
    nn.GRU(3, 0)
    nn.RNN(0, 5)
    nn.LSTM(3, 5, 2, 0.5)
    nn.LSTM(3, 5, batch_first="False")
    nn.GRU(3, 5, dropout=50)
    nn.MultiheadAttention(4, 2)(x, x, x, attn_mask=mask[:1, :3])
    nn.MultiheadAttention(4, 2)(cube, cube[:, :1], cube[:, :1])
    nn.TransformerEncoderLayer(4, 2, activation="tanh")
""")
def test_both_refuse(program):
    both_refuse(program)


def test_a_sparse_embedding_trains_the_same():
    def trained(lib):
        table = lib.nn.Embedding(5, 3, sparse=True)
        table.load_state_dict({"weight": lib.tensor(noise(5, 3))})
        optimizer = lib.optim.SGD(table.parameters(), 0.1, momentum=0.9)
        for rows in ([0, 2, 2], [1], [4, 0]):
            optimizer.zero_grad()
            table(lib.tensor(rows)).square().sum().backward()
            optimizer.step()
        return table.weight.detach().numpy()

    np.testing.assert_allclose(trained(mini), trained(torch), 1e-5)


def on(lib):
    square = lib.tensor(noise(3, 3, 3) + 3 * np.eye(3, dtype="f4"))
    return {"L": lib.linalg, "A": square, "B": lib.tensor(noise(3, 3))}


@table("""
    L.solve(A, B)
    L.solve(A, B[0])
    L.solve(A, B[None])
    L.solve(A[0], B)
    L.pinv(B[:, :1] * B[:1])
    L.pinv(B, 0.5)
    L.inv(A) * L.det(A[0])
    L.eigh(A, "U").eigenvalues
    L.svd(A[:, :2], False).Vh.abs()
    L.norm(A, 1, (1,)) + L.norm(A, "fro", (0, 2)) + L.norm(A)
""")
def test_linalg(program):
    ours, theirs = (eval(program, on(lib)).numpy() for lib in (mini, torch))
    np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5, strict=True)


@table("""
    L.inv(A * 0)
    L.det(A.long())
    L.solve(A, B[:2])
    L.norm(A, "fro")
""")
def test_linalg_refuses(program):
    for lib in (mini, torch):
        with pytest.raises(RuntimeError):
            eval(program, on(lib))
