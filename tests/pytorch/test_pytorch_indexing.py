"""Indexing to read, assign and add; and writing in place, in the graph and outside it."""

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, table  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")

# Keys for a tensor of shape (2, 3, 4) that choose no element twice.
DISTINCT = """
    1
    -1, 0
    1, 2, -1
    ()
    ...
    None
    :, 1:
    ..., ::3
    :, -2:99, 1:-1:2
    :, 2:1
    None, 0, ..., None, 1
    np.int64(1), idx[0]
    :, :idx[0]
    [1, 0]
    []
    :, range(2)
    :, (0, 2)
    ..., [-1, 0]
    np.array([1, 0]), 1
    [0, 1], [2, -3]
    [0, 1], :, [3, 0]
    :, [0, 2], [1, 3]
    0, :, [1, 2]
    [1, 0], 1, [1, 2]
    [0, 1], None, [2, 0]
    :, [0, 1], ..., [2, 0]
    T.tensor([[0], [1]]), T.tensor([2, 0])
    :, T.tensor([[0], [2]]), T.tensor([[1, 3, 0]])
    T.tensor([1]).int()
    T.tensor(1), :, [0, 1]
    :, [idx[0], idx[1]]
    cube > 0
    cube > 99
    :, mask
    1, mask
    :, mask[:, 0], 1:
    [True, False]
    T.tensor([False, True]), :, [0, 2]
    ..., np.array([True, False, True, True])
    True
    T.tensor(True), 1
"""
REPEATED = """
    [0, 0, -2]
    :, idx
    :, idx, idx
    idx % 2, :, -idx
    T.tensor([[0, 1], [1, 1]])
    :, idx[:1].expand(2, 5)
"""


@table(DISTINCT + REPEATED)
def test_read(program):
    agree(f"cube[{program}], data(4, 3, 2).permute(2, 1, 0)[{program}]")


@table(DISTINCT)
def test_write(program):
    part = f"a[{program}]"
    for start in ("cube * 1", "cube.detach().clone()"):
        agree(f"a = {start}; {part} = 5; a")
        agree(f"a = {start}; {part} = data(*{part}.shape); a")
        agree(f"a = {start}; {part} += data(*{part}.shape[-1:]); a")
    agree(f"a = T.zeros(4, 3, 2).permute(2, 1, 0); {part} += cube.detach()[{program}]; a")


@table(REPEATED)
def test_write_with_repeats(program):
    agree(f"a = cube * 1; a[{program}] = s.detach(); a")
    agree(f"a = cube.detach().clone(); a[{program}] += 1; a")


@pytest.mark.parametrize("op", ["+", "-", "*", "/", "%", "**"])
def test_augmented_assignment(op):
    agree(f"a = b = pos * 1; a {op}= 1.5; a is b, a")
    agree(f"a = pos * 1; a[1:, ::2] {op}= 1.5; a")
    agree(f"a = pos.detach(); a {op}= v.detach(); pos")


@table("""
    x[False]
    s[...], s[None], s[()], s[s > 0], none[:, 1], none[[]], none[:, [0]], ints[mask], mask[idx]
    a = ints.clone(); a //= 2; a &= 7; a |= 8; a ^= 1; a %= 5; a
    a = mask.clone(); a |= mask[0]; a &= mask[2]; a[1, 1] = 1; a
    a = ints.clone(); a[0] = 2.7; a[1] = v.detach() * 3; a[idx, idx] = True; a
    a = T.zeros(3, 3, dtype=T.int32); a[1, 2] += 1; a[1, 2] += 1; a[idx[0], idx[1]] += 1; a
    a = T.zeros(3, 4); a[0] = v[None, None]; a[[1, 2]] = v[None]; a[mask] = s; a
    a = x * 1; a[range(3), idx] -= 1; a /= 3; a
    a = x * 1; a[a < 0] = -inf; a.exp()
    a = x * 1; a.zero_(); a + y
    a = x * 1; a.fill_(2), (y * 1).fill_(s), ints.fill_(3), mask.zero_()
    a = x * 1; a[0].zero_(); a[:, 1].fill_(s); a
    a = T.zeros(3, 4); a.copy_(v), ints.copy_(x * 3)
    a = x * 1; a.add_(y, alpha=2).sub_(v).mul_(3).div_(2).clamp_(-1, 1).masked_fill_(mask, 0)
    a = x * 1; a *= y; a
    a = x * 1; a /= pos; a
    a = T.zeros(3, 4); a += x; a += a; a
    a = x * 1; b = a[0]; a *= 2; b
    a = x * 1; b = a.T; b[0] += col[:, 0]; a, b
    a = x * 1; b, c = a[:2], a[1:]; b *= 2; c += v; a, b, c
    a = T.zeros(3, 4); b = a.view(-1); a[1] = v; b
    a = x * 1; b = a[0].expand(2, 4); a += y; b
    a = x * 1; b = a.T.reshape(-1); b *= 0; a, b
    a = x * 1; b = a[[0]]; b *= 0; a, b
    a = x * 1; b = a * 2; a.relu_(); a, b
    a = x * 1; a[0] = a[1]; a[2] = a[0] * 2; a
    a = x * 1; a[[0, 1]] = a[[1, 0]]; a
    a = x * 1; a.detach().mul_(2); a
    a = x * 1; under(T.no_grad(), lambda: a.add_(1)); a * a
    a = x.T * 1; a[0] = 0; a.T[1] *= 2; a
    a = x.detach().T; a[0] = col[:, 0]; a
    a = x.detach()[1:]; a[0] += v; a
    under(T.no_grad(), lambda: x[0].mul_(2)); x * y
    a = T.zeros(4); b = a.view(2, 2); a.requires_grad_(); (a * v).sum().backward(); a.grad
""")
def test_in_place(program):
    agree(program)


@table("""
    x[3]
    x[-4]
    x[0, 0, 0]
    s[0]
    x[::-1]
    x[::0]
    x[1.0]
    x[:1.5]
    x["a"]
    x[v]
    x[[0, 3]]
    x[idx + 1]
    x[idx - 4]
    none[[0]]
    x[[0, 1], [0, 1, 2]]
    x[mask.T]
    x[[True, False]]
    a = x * 1; a[0] = y; a
    a = x * 1; a[mask] = v; a
    a = x * 1; a[idx + 1] = 0; a
    a = x * 1; a[0] = "1"; a
    a = v * 1; a += x; a
    ints += 0.5; ints
    ints /= 2; ints
    mask += 1; mask
    ints[0] = nan; ints
    x += 1; x
    x[0] = 1; x
    x[idx] = 1; x
    x.T.zero_()
    T.zeros(3, 4).fill_(v)
    T.zeros(1).expand(3).add_(1)
    a = x.exp(); a += 1; a
    a = x * 1; b = a.sin(); a[0, 0] = 0; b
    a = x * y; under(T.no_grad(), lambda: y.add_(1)); a
    a = x[idx]; idx[0] = 1; a
    a = x.masked_fill(mask, 0); mask[0] = True; a
""")
def test_refused(program):
    both_refuse(program)
