"""Elementwise operations: ordinary values, kinks, NaN, infinities and result dtypes."""

import pytest

torch = pytest.importorskip("torch")

from side_by_side import (  # noqa: E402
    REFUSALS,
    agree,
    assert_same,
    both_refuse,
    run,
    table,
)

import minigrad  # noqa: E402

pytestmark = pytest.mark.usefixtures("device")

UNARY = [
    "neg", "abs", "sign", "square", "sqrt", "rsqrt", "exp", "log", "log10", "log1p", "sin", "cos",
    "erf", "tanh", "sigmoid", "relu",
]  # fmt: skip
ARITHMETIC = ["+", "-", "*", "/", "//", "%", "**"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]


@pytest.mark.parametrize("name", UNARY)
def test_unary(name):
    agree(f"T.{name}(x), pos.T.{name}(), s.{name}(), none.{name}(), (y * 1).{name}_()")


@pytest.mark.parametrize("name", UNARY)
def test_unary_at_the_edges(name):
    agree(f"edge.{name}()")


@pytest.mark.parametrize("op", ["+", "-", "*", "/", "**", *COMPARISONS])
def test_binary(op):
    agree(f"pos {op} y, pos[:, :1] {op} v, pos.T {op} s, pos {op} 1.5, 1.5 {op} y, none {op} v")


@table(
    [f"a {op} b" for op in ARITHMETIC + COMPARISONS]
    + ["T.maximum(a, b)", "T.minimum(a, b)", "T.where(a > 0, a, b)", "a.clamp(min=b)"]
)
def test_every_pair_of_edge_values(program):
    agree(f"a, b = edge.detach()[:, None], edge.detach(); {program}")


@table(
    [f"a {op} b" for op in ["*", "/", "%", "**"]]
    + ["T.maximum(a, b)", "T.minimum(a, b)", "a.clamp(min=b)", "a.clamp(max=b)"]
)
def test_gradient_at_every_pair_of_kinks(program):
    pair = "[t.detach().expand(7, 7).clone().requires_grad_() for t in (kinks[:, None], kinks)]"
    agree(f"a, b = {pair}; out = {program}; T.autograd.grad(out, [a, b], T.ones(7, 7))")


@pytest.mark.parametrize("n", [0, 1, 2, 3, 4, -1, -2, 0.5, -0.5, 1.5])
def test_powers_with_a_number(n):
    agree(f"kinks ** {n}")
    agree(f"T.pow({n}, kinks)")


@table("""
    -x, +x, abs(x), ~mask, ~ints
    mask & mask[0], mask | mask[0], mask ^ mask[0], mask & True, False | mask
    ints & 6, ints | ints[0], 5 ^ ints
    ints // 2, ints // -2, ints % 3, ints % -3, 7 // ints[1], -7 % ints[1]
    x.data // pos.data, x.data // -0.5, 2 // y.data, 2 % y.data, x % v, x.T % s, x % -0.5
    ints ** 2, ints ** 0, 2 ** ints.abs(), ints[1] ** ints[2]
    T.tensor([2**62 + 1]) + 1, T.tensor([2**53 + 1]) // 1, T.tensor([2**53 + 1]) == 2**53
    T.tensor([1.0, 6.0, -1.0]) // 0.1, T.tensor([1.0, 6.0, -1.0]) % 0.1
    T.tensor([1e4, -1e6, 1e10]).sin(), T.tensor([1e4, -1e6, 1e10]).cos()
    [getattr(T.tensor([1e-10, -1e-6]), f)() * 1e10 for f in ("log1p", "tanh", "erf", "sin")]
    T.tensor([-20.0, -50.0, -80.0]).sigmoid().log()
    T.add(x, y, alpha=2), T.sub(x, y, alpha=0.5), T.mul(x, y), T.div(x, pos), x.add(1, alpha=3)
    T.floor_divide(ints, 2), T.remainder(x, pos), T.pow(pos, y), x.pow(exponent=2)
    T.eq(ties, 2), T.ne(ties, 2), T.lt(ties, 2), T.le(ties, 2), T.gt(ties, 2), T.ge(ties, 2)
    kinks.clamp(-1, 2)
    kinks.clamp(min=0), T.clamp(kinks, max=1)
    kinks.clamp(2, -1)
    kinks.clamp(1, 1)
    edge.clamp(-1, 1)
    x.clamp(y - 0.5, y + 0.5)
    x.clamp(pos, -pos)
    x.clamp(min=nan)
    ints.clamp(0, 4), ints.clamp(min=0), ints.clamp(max=0), ints.clamp(min=0.5)
    T.max(x, y), T.min(x, v), x.maximum(s), x.minimum(col)
    T.maximum(edge, T.zeros(12))
    T.where(mask, x, y), T.where(mask, x, 0), T.where(mask, 1.5, v), x.where(mask[0], col)
    T.where(mask, 1, 0), T.where(mask, 1.0, 0), T.where(mask, True, False)
    T.where(kinks > 0, kinks.log(), 0)
    x.masked_fill(mask, -inf), x.masked_fill(mask[0], 2), T.masked_fill(x, mask, s)
    v.masked_fill(mask, 0), ints.masked_fill(mask, 2.7), mask.masked_fill(mask[0], False)
    edge.isnan(), T.isnan(ints), edge.isfinite(), T.isfinite(mask), none.isnan()
    T.allclose(x, x + 1e-9), x.allclose(y), T.allclose(x, x + 0.01, atol=0.1)
    T.allclose(pos, pos * 1.01, rtol=0.1), T.allclose(none, none), T.allclose(v.expand(3, 4), v)
    T.allclose(edge, edge), T.allclose(edge, edge, equal_nan=True), T.allclose(ints, ints + 1)
    T.allclose(T.tensor(inf), T.tensor(-inf)), T.allclose(s, T.tensor(inf))
    T.allclose(mask, mask), T.allclose(mask, ~mask)
    T.equal(x, x), x.equal(y), T.equal(x, x[None]), T.equal(edge, edge), T.equal(none, none)
    F.gelu(kinks), F.gelu(x, approximate="tanh"), F.relu(y), F.tanh(v), F.sigmoid(s)
    F.gelu(edge[:9]), F.gelu(edge[:9], approximate="tanh")
    x.long(), x.int(), ties.bool(), ints.float(), mask.float(), mask.long(), edge.bool()
    x.double() * y, x.double().exp().float(), ints.double() / 3
    x.to(T.long), ints.to(T.float), x.to(dtype=T.double), ints.to(x), x.to(x.device, T.float32)
    x.to(x.dtype) is x, x.float() is x, x.contiguous() is x, x.clone() is x, x.cpu().sum().item()
    np.float64(2) * x, np.float32(2) - x, np.int64(2) / pos, np.float64(2) ** x, np.float32(0) < x
    x * np.float64(2), ints + np.int32(1), ints * np.float32(0.5), x ** np.int64(2)
""")
def test_values(program):
    agree(program)


@table("""
    x + w
    x + "1"
    x + [1]
    x + None
    x & y
    ~x
    -mask
    mask - mask
    ints // 0
    ints % ints
    ints ** -1
    x.clamp()
    T.where(x, x, y)
    x.masked_fill(ints, 0)
    x.masked_fill(mask.T, 0)
    x.masked_fill(mask, v)
    ints.masked_fill(mask, inf)
    T.allclose(x, w)
    T.exp(1.0)
    F.gelu(x, approximate="fast")
""")
def test_refused(program):
    both_refuse(program)


DTYPES = ["bool", "int32", "int64", "float32", "float64"]
TENSORS = [f"T.tensor({values}, dtype=T.{d})" for d in DTYPES for values in ("[1, 2, 3]", "2")]
NUMBERS = ["True", "2", "2.5"]


def disagreements(programs):
    """The programs that PyTorch accepts and for which minigrad gives something else."""
    found = []
    for program in programs:
        try:
            expected = run(torch, program)
        except REFUSALS:
            continue
        try:
            assert_same(run(minigrad, program), expected)
        except (AssertionError, *REFUSALS) as error:
            found.append(f"{program}: {error}")
    return found


@pytest.mark.parametrize("device", ["numpy"], indirect=True)
@table(
    [f"a {op} b" for op in ["+", "-", "*", "/", "//", "%", "<", "==", "&", "|"]]
    + [f"a {op}= b; a" for op in ["+", "-", "*", "/", "//", "%"]]
    + ["(a * 1) ** b", "a = a * 1; a **= b; a"]
    + ["T.maximum(a, b)", "T.where(T.tensor(False), a, b)", "T.clamp(a * 1, min=b)", "a @ b"]
    + ["T.cat([a, b])", "T.stack([a, b])"]
)
def test_promotion(program):
    pairs = [(a, b) for a in TENSORS for b in TENSORS + NUMBERS]
    pairs += [(a, b) for a in NUMBERS for b in TENSORS]
    assert not disagreements(f"a, b = {a}, {b}; {program}" for a, b in pairs)


@pytest.mark.parametrize("device", ["numpy"], indirect=True)
@table(
    [f"{name}()" for name in UNARY if name not in ("sign", "square")]
    + ["sum()", "prod()", "max()", "argmin()", "all()", "any()", "isnan()", "mul(1).square()"]
    + ["mean()", "var()", "norm()", "max(0)", "amin(0)", "logsumexp(0)", "softmax(0)", "topk(1)"]
    + ["flip(0)", "roll(1)", "expand(3, 3).tril()", "clone().fill_(2.5)", "tolist()"]
)
def test_result_dtype(program):
    assert not disagreements(f"{a}.{program}" for a in TENSORS)
