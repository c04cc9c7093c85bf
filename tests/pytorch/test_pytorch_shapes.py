"""Making tensors, reshaping them, matrix products, and Python's protocols."""

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, table  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")


@table("""
    T.tensor(1), T.tensor(1.5), T.tensor(True), T.tensor([1, 2.5]), T.tensor([True, 2])
    T.tensor([]), T.tensor([[], []]), T.tensor(range(3)), T.tensor(((1, 2), (3, 4)))
    T.tensor([x.sum(), y.sum()]), T.tensor([idx[0], idx[1]]), T.tensor([[s, 1.0]]), T.tensor(x)
    T.tensor([1.7, -1.7], dtype=T.long), T.tensor([0, 2], dtype=T.bool), T.tensor(2**63 - 1)
    T.tensor([0.1], dtype=T.double), T.tensor(np.float64(0.1)), T.tensor([np.float64(0.1)])
    T.tensor([np.float32(1), 2.0]), T.tensor([np.int32(1)]), T.tensor([1e40, nan])
    T.tensor([1], dtype=T.float, requires_grad=True), T.ones(2, requires_grad=True).is_leaf
    T.Tensor([1, 2]), T.Tensor([[1.5]]), T.Tensor(2, 3).shape, T.Tensor(), T.Tensor([3]).double()
    T.from_numpy(np.arange(6, dtype="f4").reshape(2, 3).T), T.from_numpy(np.array(True))
    T.from_numpy(np.array([0, 255], "u1")).float() / 255, T.from_numpy(np.ones(2, "i4"))
    T.zeros(2, 3), T.zeros((2,)), T.zeros([]), T.ones(0), T.ones(size=(2,)), T.ones(x.shape)
    T.zeros(2, dtype=T.long), T.ones(2, dtype=T.bool), T.ones(2, dtype=T.int), T.empty(2).shape
    T.zeros(2, dtype=int), T.zeros(2, dtype=bool)
    T.zeros(2, device="cpu"), T.ones(2, device=T.device("cpu")), T.ones(2, device=x.device) + s
    T.full((2,), 1), T.full([2], 1.5), T.full((), True), T.full((2,), -inf), T.full((1,), idx[0])
    T.full((2,), 2.7, dtype=T.long), T.full(size=(2,), fill_value=3.0, requires_grad=True)
    T.eye(3), T.eye(2, 3), T.eye(0), T.eye(2, dtype=T.long)
    T.arange(3), T.arange(1, 8, 3), T.arange(3, 0, -1), T.arange(0), T.arange(idx[0])
    T.arange(3.0), T.arange(0, 1, 0.1), T.arange(-5, 5, 0.25), T.arange(3, dtype=T.float)
    T.arange(end=3), T.arange(start=1, end=5, step=2), T.arange(1, 1.3, 0.1)
    T.linspace(-3, 0, 7), T.linspace(0, 1, 1), T.linspace(0, 1, 0), T.linspace(1, 0, steps=3)
    T.linspace(0, 10, 4, dtype=T.long), 10 ** T.linspace(-3, 0, 5)
    T.zeros_like(x), T.ones_like(ints), T.full_like(mask, 1), T.full_like(ints, 2.5)
    T.ones_like(ints, dtype=T.float, requires_grad=True), T.full_like(x.T, fill_value=2)
    T.rand_like(x) * 0, T.randn_like(ints, dtype=T.float) * 0, T.empty_like(ints) * 0
    T.rand(2, 3) * 0, T.randn((2,), dtype=T.double) * 0, T.randn(()) * 0, T.rand(0)
    T.randint(1, (2,)), T.randint(4, 5, (2, 1)), T.randint(1, size=(2,)), T.randint(-2, -1, ())
    T.randint(low=3, high=4, size=(2,), dtype=T.float), T.randint(high=1, size=(2,))
    T.randperm(1), T.randperm(0), T.randperm(50).topk(50).values
    T.multinomial(T.tensor([0.0, 3, 0]), 4, replacement=True), T.eye(3).multinomial(num_samples=1)
    T.multinomial(T.ones(2, 6), 6).topk(6).values
""")
def test_making(program):
    agree(program)


@table("""
    x.view(-1), x.view(2, -1), x.view((4, 3)), s.view(1, 1), v[:1].view(()), none.view(2, 0, 2)
    x.T.reshape(12), T.reshape(cube, (6, 4)), cube[:, :, ::2].view(6, 2), x.view_as(y.T)
    cube.permute(2, 0, 1), T.permute(cube, (-1, 1, 0)), s.permute(()), x.T, v.T, cube.mT, x.t()
    cube.transpose(0, -1), T.transpose(x, 1, 1), s.transpose(0, -1), x.T.contiguous().view(-1)
    col.squeeze(), col.squeeze(0), col.squeeze(-1), col[None].squeeze((0, 2)), s.squeeze(0)
    col.squeeze(())
    x.unsqueeze(0), x.unsqueeze(-1), T.unsqueeze(x.T, 1), s.unsqueeze(0), none.unsqueeze(1)
    cube.flatten(), cube.flatten(1), T.flatten(img, 1, 2), s.flatten(), none.flatten()
    col.expand(3, 4), col.expand(2, -1, 4), v.expand_as(x), s.expand(0), col.expand((3, 0))
    T.cat([x, y]), T.cat((x, col, y), 1), T.cat([x, x], dim=-1), T.cat([none, x]), T.cat([x])
    T.cat([T.tensor([]), x], 1), T.cat([x, ints]), T.cat([x.T, w], 1), T.cat([none, none])
    T.cat([x, y], axis=1), T.stack([x, y], axis=1)
    T.stack([x, y]), T.stack([x, y, x], -1), T.stack([s, s]), T.stack([none, none], 1)
    x.split(3, 1), x.split([1, 0, 2]), T.split(cube, 2, dim=-1)[1], none.split(2)
    x.chunk(2, 1), x.chunk(2), v.chunk(3), v.chunk(9), x.unbind(), T.unbind(cube, -1)[1:3]
    x.roll(1), T.roll(x, -1, 1), x.roll((1, 9), (0, 1)), none.roll(1, 0), s.roll(1)
    x.flip(0), x.flip(0, 1), T.flip(cube, [-1]), x.T.flip(dims=(0,)), none.flip(0), s.flip(0)
    x.tril(), T.triu(x), x.tril(-1), x.triu(diagonal=2), cube.tril(9), x.T.triu(-1), none.tril()
    holes.tril(), mask.tril(), ints.triu(1)
    x.gather(1, idx[:, None]), T.gather(x, 0, idx[None]), x.gather(-1, T.tensor([[3, 3, 0, 3, 1]]))
    cube.gather(1, idx.expand(2, 2, 3)), v.gather(0, idx[:0]), s.gather(0, T.tensor(0))
    x.size(), x.size(-1), x.shape, x.dim(), s.ndim, x.numel(), none.nelement(), T.numel(s)
    x.is_contiguous(), x.T.is_contiguous(), x[:, :1].is_contiguous(), x.T.stride(), x.stride(0)
    x @ w, v @ w, x @ v, v @ v, cube @ w, cube @ v, v @ cube.mT, x @ cube.mT, x.T @ y
    data(2, 1, 3, 4) @ data(5, 4, 2), T.matmul(cube, data(1, 4, 2)), col.expand(3, 4).matmul(w)
    none @ w, none.T @ none, v[:0] @ v[:0], data(0, 3, 4) @ w, cube[:, ::2, ::2] @ w[::2, 1:]
    ints @ ints.T, holes.detach() @ w.detach(), T.zeros(2, 3) @ holes.detach()
    data(33, 17) @ data(17, 35) / 8, data(1, 70) @ data(70, 1) / 8
""")
def test_shapes_and_products(program):
    agree(program)


@table("""
    len(x), len(none), list(x), list(none), [*idx], list(reversed(v)), sum(x), max(v), sorted(v)
    bool(s), bool(T.tensor([0])), bool(T.tensor(nan)), int(-s * 3), float(v[:1]), int(mask[0, 0])
    "abc"[idx[0]], list(range(idx[0])), [1, 2, 3][: idx[0]], np.arange(5)[idx[0]].item()
    f"{s:.3f} {idx[0]:4d} {idx[0]} {s} {mask[0, 0]}", "%.2f %d" % (s, idx[0]), f"{idx}"
    x.tolist(), s.tolist(), ints.tolist(), mask.tolist(), none.tolist(), s.item(), idx[:1].item()
    np.asarray(x.detach().T), np.array(ints, "f4"), np.asarray([s.detach(), s.detach()])
    2 in idx, 1 in idx, x == None, x != None, {x: 1}[x], x in [x], isinstance(x, T.Tensor)
    x.dtype == T.float32, T.long is T.int64, ints.dtype.is_floating_point, x.device == y.device
    copy.deepcopy(x), copy.deepcopy(x).is_leaf, pickle.loads(pickle.dumps([x, ints, mask, none]))
    (x * y).sum().backward(); copy.deepcopy(x).grad
    a = ints.clone(); b = copy.deepcopy(a); b += 1; a, b
    a = copy.deepcopy(nn.Parameter(x.detach())); type(a) is nn.Parameter, a
    copy.deepcopy(x.dtype) is x.dtype, pickle.loads(pickle.dumps(x.dtype)) is x.dtype
    copy.deepcopy(x.device) == x.device, pickle.loads(pickle.dumps(x.device)) == x.device
    repr(idx), repr(T.tensor(3)), repr(T.zeros(2, 2)), repr(mask[0, 0]), repr(T.tensor(3.14159))
    float(repr(T.tensor(1e-7))[7:-1]) * 1e7
    x.requires_grad = False; x * y
    a = T.ones(4); a.requires_grad = True; (a * v).sum().backward(); a.grad
    x.grad = T.ones(3, 4); x * y
    (x * y).sum().backward(); x.grad = None; y.grad.zero_(); x + y
    (x * y).sum().backward(); x.data += -0.1 * x.grad; x * x
    x.data = T.ones(3, 4); x * y
    x.data = T.ones(2); x * s
    x.data.mul_(2); x.data[0] = 1; x * y
    T.no_grad()(lambda: x * 2)(), T.inference_mode()(lambda: x * 2)(), x * 3
    T.no_grad(lambda: x * 2)(), under(T.inference_mode(False), lambda: x * 2)
    under(T.no_grad(), lambda: (T.is_grad_enabled(), under(T.enable_grad(), lambda: x * 2)))
    x.is_leaf, (x * 2).is_leaf, (ints * 2).is_leaf, x.grad_fn, x.detach(), x.data
""")
def test_python_habits(program):
    agree(program)


@table("""
    T.tensor([[1], [2, 3]])
    T.tensor("a")
    T.tensor(None)
    T.tensor(2**64)
    T.tensor([1], requires_grad=True)
    T.from_numpy([1])
    T.zeros(-1)
    T.zeros(2.0)
    T.zeros(2, dtype="float32")
    T.zeros(2, colour=1)
    T.eye(-1)
    T.arange(0, 1, 0)
    T.arange(1, 0)
    T.linspace(0, 1, -1)
    T.randint(3, 3, (1,))
    T.randint(0, 3)
    T.randn(2, dtype=T.long)
    T.multinomial(T.zeros(3), 1)
    T.multinomial(T.tensor([1.0, -1]), 1)
    T.multinomial(T.tensor([1.0, nan]), 1)
    T.multinomial(T.ones(3), 4)
    T.multinomial(T.ones(2, 2, 2), 1)
    T.ones(2).uniform_(1, 0)
    T.ones(2).normal_(0, -1)
    x.view(5)
    x.view(-1, -1)
    x.T.view(12)
    none.view(0, -1)
    x.permute(0, 0)
    x.permute(0)
    x.unsqueeze(3)
    x.squeeze(2)
    cube.flatten(2, 1)
    cube.t()
    x.expand(3, 5)
    x.expand(4)
    v.expand(-1, 4)
    T.cat([])
    T.cat([x, w])
    T.cat([s, s])
    T.cat([x, v])
    T.stack([x, col])
    x.split([1, 1])
    x.roll((1, 1), 0)
    x.flip(0, 0)
    v.tril()
    x.gather(1, idx)
    x.gather(1, -idx[:, None])
    x.gather(0, idx[None] + 1)
    x.gather(0, y)
    x @ y
    s @ v
    ints @ w
    cube @ data(3, 4, 2)
    x.size(2)
    len(s)
    list(s)
    bool(v)
    bool(none)
    float(v)
    v.item()
    [1, 2][s]
    f"{v:.2f}"
    x.grad = T.ones(4); x
    x.grad = ints; x
    (x * 2).requires_grad = False; x
    x.data = 1.0; x
""")
def test_refused(program):
    both_refuse(program)
