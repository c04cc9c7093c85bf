"""Gradients on demand, higher derivatives, hooks, custom functions and checkpoints."""

import pytest

torch = pytest.importorskip("torch")

from side_by_side import agree, both_refuse, table  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")

NAMES = "A = T.autograd.functional; grad = T.autograd.grad; log = []\n"


@table("""
    a = (x * x).sum(); a.backward(retain_graph=True); a.backward(); x.grad
    (x * v).backward(y.detach()); (x + 1)[:1, :1].backward(); s.backward(); s.grad
    (x + y).sum().backward(); x.grad.mul_(2); y.grad
    g = T.ones(3, 4); x.backward(g); x.backward(g); g
    a = x * 2; a.retain_grad(); (a * a).sum().backward(); a.grad
    a = x * 2; a.retain_grad(); a *= 3; (a * a).sum().backward(); a.grad
    a = x * 2; b = a.view(-1); b.retain_grad(); (b.exp().sum() + a.sum()).backward(); b.grad
    grad((x * v).sum(), [x, v]), grad(x * y, x, pos.detach()), grad(s, s)
    a = x * 2; grad((a * a * x).sum(), [a, x, a])
    grad([x.sum(), x * y], [x, v], [None, pos.detach()], allow_unused=True)
    grad(x.tanh() * y, x, pos, create_graph=True)
    g, = grad(s.sin() * s, s, create_graph=True); grad(g, s, create_graph=True)
    a = x * y; a.register_hook(lambda g: g * 2); a.register_hook(lambda g: g + 1); a * a + a
    x.register_hook(lambda g: log.append(g.clone())); (x * x + x).sum().backward(); log
    h = x.register_hook(lambda g: g * 0); h.remove(); x * y
    x.register_hook(lambda g: g * 2); grad((x * y).sum(), x)
    a = x * 2; a.retain_grad(); a.register_hook(lambda g: g * 3); a.sum().backward(); a.grad
    a = x * 2; a.register_hook(lambda g: g + 1); a *= 3; a
    a, b = x.chunk(2, 1); a.register_hook(lambda g: g * 2); a * b
    x.register_post_accumulate_grad_hook(lambda t: log.append(t.grad)); x.sum().backward(); log
    A.vjp(T.tanh, x, y), A.vjp(T.sum, x), A.vjp(lambda a, b: (a * b, a), (x, v), (y, pos))
    A.jvp(T.tanh, x, y), A.jvp(T.sin, s), A.jvp(lambda a, b: (a * b, a.sum()), (x, v), (y, v))
    A.vjp(T.tanh, x, y, create_graph=True), A.jvp(T.tanh, x, y, create_graph=True)
    A.jacobian(lambda a: a.softmax(0), v), A.jacobian(lambda a, b: (a @ b, b * b), (x, v))
    A.jacobian(lambda a, b: a * 2, (v, s)), A.jacobian(lambda a: T.ones(2), v)
    A.jacobian(lambda a: a * v, v), A.jacobian(lambda a, b: a * b.sin(), (v, v), create_graph=True)
    A.hessian(lambda a, b: (a @ b).tanh().sum(), (x, v)), A.hessian(T.sum, v)
    A.hessian(lambda a: (a**3).sum(), v, create_graph=True)
    under(T.no_grad(), lambda: A.jacobian(T.exp, v))
    checkpoint = T.utils.checkpoint.checkpoint; checkpoint(T.mul, x.exp(), y, use_reentrant=False)
""")
def test_gradients(program):
    agree(NAMES + program)


@table("""
    x.exp() * x.sin() + x.sigmoid() + x.erf() + x.abs() * x.relu() + x.cos()
    pos.log() + pos.log1p() + pos.log10() + pos.rsqrt() + pos.sqrt() + pos**x + x / pos
    F.gelu(x) + F.gelu(x, approximate="tanh") + x.clamp(-1, 1) + T.maximum(x, pos)
    x.softmax(0) + x.log_softmax(1) + x.logsumexp(0)
    x.prod(0) + x.std(0) + x.norm(dim=0) + x.max(0).values + x.amin(0)
    (x * ties.detach()).prod(1)
    T.cat([x[idx], x.flip(0), x.roll(1).tril()]) @ x.T
    F.cross_entropy(x, idx, ignore_index=0) + F.binary_cross_entropy_with_logits(x, pos.data)
    F.layer_norm(x, [4], x[0], x[1]) + F.batch_norm(x, None, None, x[0], training=True)
    fixed(nn.GRUCell(4, 4))(x, x) + sum(fixed(nn.LSTMCell(4, 4))(x, (x, x)))
    F.max_pool2d(F.conv2d(x[None], x[None, None, :2, :2], x[0, :1], 1, 1), 2)
""")
def test_second_derivatives(program):
    agree(f"{NAMES}grad(({program}).tanh().sum(), x, create_graph=True)", rtol=1e-4, atol=2e-5)


FUNCTION = """
class Scale(T.autograd.Function):
    @staticmethod
    def forward(ctx, a, b, k):
        out = (a * b * k).exp()
        ctx.save_for_backward(a, b, out)
        ctx.k = k
        log.append(ctx.needs_input_grad)
        return out, a + b

    @staticmethod
    def backward(ctx, g, h):
        a, b, out = ctx.saved_tensors
        g = g * out * ctx.k
        return g * b + h, g * a + h if ctx.needs_input_grad[1] else None, None

class Reverse(T.autograd.Function):
    forward = staticmethod(lambda ctx, a: a.view_as(a))
    backward = staticmethod(lambda ctx, g: -g)

class Rank(T.autograd.Function):
    forward = staticmethod(lambda ctx, a: tuple(a.max(1)))
    backward = staticmethod(lambda ctx, g, _: g[:, None].expand(3, 4))
"""


@table("""
    Scale.apply(x, y, 0.5), log
    Scale.apply(x, y.detach(), 0.5)[0], Scale.apply(x, x, 0.1)[1], log
    Scale.apply(x, v, 0.5), Reverse.apply(x), Rank.apply(y)
    Scale.apply(x.data, y.data, 0.5), under(T.no_grad(), lambda: Scale.apply(x, y, 0.5))
    grad(Scale.apply(x, y, 0.5)[0].sum(), [x, y], create_graph=True)
""")
def test_function(program):
    agree(NAMES + FUNCTION + program)


@table("""
    again(m, x), again(m, y.detach())
    again(lambda a: again(m, a).sin() * v, again(m, x))
    again(lambda a, k: (a.exp() * k, a.max(1).indices), x, k=2)
    grad(again(m, x).sum(), x, create_graph=True)
    a = again(m, x).sum(); a.backward(retain_graph=True); a
    again(fixed(nn.BatchNorm1d(4)), x)
    a = again(F.dropout, x); T.allclose(grad(a.sum(), x)[0] * x, a)
""")
def test_checkpoint(program):
    again = "lambda *a, **k: T.utils.checkpoint.checkpoint(*a, use_reentrant=False, **k)"
    model = "fixed(nn.Sequential(nn.Linear(4, 4), nn.Tanh()))"
    agree(f"{NAMES}again = {again}; m = {model}; {program}")


@table("""
    x.backward()
    x.backward(v)
    s.detach().backward()
    a = (x * y).sum(); a.backward(); a
    grad(x.sum(), y)
    grad(x.sum(), ints)
    grad(x * 2, x)
    grad(grad((x * x).sum(), x)[0].sum(), x)
    ints.register_hook(print)
    x.register_hook(lambda g: g[0]); x * 2
    A.vjp(T.exp, x)
    A.jvp(T.exp, x, v)
    A.hessian(T.exp, v)
    A.jacobian(lambda a: 1.0, v)
    a = Scale.apply(x, y, 1)[0]; a += 1; a
""")
def test_refused(program):
    both_refuse(NAMES + FUNCTION + program)
