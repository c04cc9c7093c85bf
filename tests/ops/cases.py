"""For each operation: how to call it, what plain NumPy says it means, and what inputs to try.

REGISTERED has an entry for every operation in the registry; test_properties.py sees to that.
An elementwise one that is not listed gets a case from its table entry.
COMPOSED covers the differentiable functions that are built from those.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import minigrad as mg
from minigrad import testing
from minigrad.core import REGISTRY
from minigrad.core.elementwise import Elementwise
from minigrad.nn import functional as F
from minigrad.ops import elementary, recurrent

# Long sides are slow under second-order differences. tests/opencl/test_kernels.py has those.
shapes, broadcastable = testing.shapes, partial(testing.broadcastable, max_side=4)


def arrays(shape=None, low=-2.0, high=2.0):
    return testing.arrays(shapes() if shape is None else shape, low, high)


class Case(NamedTuple):
    function: object
    reference: object
    inputs: object  # a strategy for the arguments of both


def apart(inputs):
    """Nudge every element by its own small amount: no ties or zeros, so no kinks."""
    count = 0
    for x in inputs:
        if isinstance(x, np.ndarray) and x.dtype.kind == "f":
            x += (count + 1 + np.arange(x.size).reshape(x.shape)) * 5.3e-5
            count += x.size
    return inputs


def args(*strategies):
    return st.tuples(*(s if isinstance(s, st.SearchStrategy) else st.just(s) for s in strategies))


sizes = st.integers(1, 3)
one, two = args(arrays()), broadcastable(2)
positive = args(arrays(low=0.3, high=3))
nonzero = st.one_of(broadcastable(2, 0.4, 2), broadcastable(2, -2, -0.4))
divisible = (
    st.tuples(broadcastable(2, 0.4, 2), st.sampled_from([1, -1]))
    .map(lambda drawn: apart((np.array(drawn[0][0] * drawn[1]), drawn[0][1])))
    .filter(lambda x: np.all(np.abs(x[0] / x[1] - np.round(x[0] / x[1])) > 1e-4))
)
bits = two.map(lambda xs: tuple(np.array(x * 4, int) for x in xs))
erf = np.vectorize(math.erf, otypes=[float])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x, dim):
    return np.exp(x) / np.exp(x).sum(dim, keepdims=True)


def normalized(x, dims, eps=0.1):
    return (x - x.mean(dims, keepdims=True)) / np.sqrt(x.var(dims, keepdims=True) + eps)


@st.composite
def with_dim(draw, min_side=1):
    x = draw(arrays(shapes(1, min_side=min_side)))
    return x, draw(st.integers(-x.ndim, x.ndim - 1))


@st.composite
def with_dims(draw, min_side=1):
    x = draw(arrays(shapes(1, min_side=min_side)))
    dims = draw(st.sets(st.integers(0, x.ndim - 1), min_size=1))
    return x, tuple(dims), draw(st.booleans())


def reducing(name, reference, min_side=1, **options):
    return Case(
        lambda x, dims, keep: getattr(x, name)(dim=dims, keepdim=keep),
        lambda x, dims, keep: reference(x, axis=dims, keepdims=keep, **options),
        with_dims(min_side).map(apart),
    )


@st.composite
def matrices(draw):
    both = hnp.mutually_broadcastable_shapes(signature=np.matmul.signature, max_dims=2, max_side=3)
    return tuple(draw(arrays(shape)) for shape in draw(both).input_shapes)


@st.composite
def points(draw):
    """Two sets that lie apart: a distance has a kink at zero."""
    both = hnp.mutually_broadcastable_shapes(signature="(m,k),(n,k)->(m,n)", max_dims=1, max_side=3)
    first, second = draw(both).input_shapes
    return draw(arrays(first, 0.3, 2)), draw(arrays(second, -2, -0.3)), draw(st.integers(1, 2))


@st.composite
def layer(draw):
    shape, n = draw(shapes(1)), draw(sizes)
    return draw(args(arrays(shape), arrays((n, shape[-1])), st.none() | arrays((n,))))


@st.composite
def indexed(draw, advanced):
    x = draw(arrays(shapes(1)))
    if not advanced:
        key = draw(hnp.basic_indices(x.shape, allow_newaxis=True, max_dims=4))
        items = key if isinstance(key, tuple) else (key,)
        forwards = [
            slice(i.start, i.stop, abs(i.step or 1)) if type(i) is slice else i for i in items
        ]
        return x, tuple(forwards)
    key = draw(hnp.integer_array_indices(x.shape, result_shape=shapes(1, 2, max_side=3)))
    kept = draw(st.sets(st.integers(0, x.ndim - 1), min_size=1))
    return x, tuple(index if d in kept else slice(None) for d, index in enumerate(key))


@st.composite
def assignment(draw, advanced):
    x, key = draw(indexed(advanced))
    shape = x[key].shape
    return x, key, draw(arrays(shape[draw(st.integers(0, len(shape))) :]))


def assign(x, key, value):
    x = x.copy() if isinstance(x, np.ndarray) else x.clone()
    x[key] = value
    return x


def scatter(x, key):
    """The gradient of indexing, as a function of the upstream gradient."""
    blank = mg.zeros_like(x, requires_grad=True)
    return mg.autograd.grad(blank[key], blank, x[key], create_graph=True)[0]


def scattered(x, key):
    out = np.zeros(x.shape)
    np.add.at(out, key, x[key])
    return out


@st.composite
def with_expanded_index(draw):
    """An array, a dimension, and an index along it of which some sides have size 1."""
    x, dim = draw(with_dim())
    sides = [draw(st.sampled_from([n, 1])) for n in x.shape]
    places = draw(hnp.arrays(int, tuple(sides), elements=st.integers(0, x.shape[dim] - 1)))
    return x, dim, places.tolist()


def there_and_back(x, dim, places):
    index = mg.tensor(places, device=x.device).expand(x.shape)
    taken = x.gather(dim, index)
    return [taken, x.scatter_add(dim, index, x * x), x.scatter(dim, index, taken * 2)]


def there_and_back_in_numpy(x, dim, places):
    key = [*np.indices(x.shape)]
    key[dim] = np.broadcast_to(places, x.shape)
    key, added, written = tuple(key), x.copy(), x.copy()
    np.add.at(added, key, x * x)
    written[key] = x[key] * 2
    return [x[key], added, written]


@st.composite
def labelled(draw):
    rows, classes = draw(sizes), draw(st.integers(1, 10))
    labels = draw(hnp.arrays(int, rows, elements=st.integers(-1, classes - 1)))
    return draw(arrays((rows, classes))), labels


def row_losses(x, labels):
    return -np.log(softmax(x, 1))[np.arange(len(x)), labels] * (labels != -1)


@st.composite
def normalizing(draw, least=1, dim=-1):
    shape = draw(shapes(least, min_side=least))
    shape = draw(st.sampled_from([(*shape[:2], 5), shape])) if dim == 1 else shape  # for the kernel
    parameter = st.none() | arrays((shape[dim],))
    return draw(args(arrays(shape), parameter, parameter))


def layer_norm(x, weight, bias, dims=-1):
    return normalized(x, dims) * (1 if weight is None else weight) + (0 if bias is None else bias)


@st.composite
def grouping(draw):
    (batch, groups), rows = draw(pairs(1, 2)), draw(sizes)
    parameter, rest = (
        st.none() | arrays((groups * rows,)),
        draw(st.sampled_from([(4,), (2, 2), ()])),
    )
    return draw(args(arrays((batch, groups * rows, *rest)), groups, parameter, parameter))


def group_norm(x, groups, weight, bias):
    out = normalized(x.reshape(len(x), groups, -1), -1).reshape(x.shape).swapaxes(1, -1)
    return (out * (1 if weight is None else weight) + (0 if bias is None else bias)).swapaxes(1, -1)


@st.composite
def cell(draw, gates, states):
    batch, width, n = draw(st.tuples(*[st.integers(1, 2)] * 3))
    bias = arrays((gates * n,)) if draw(st.booleans()) else None
    weights = [arrays((gates * n, width)), arrays((gates * n, n)), bias, bias]
    state = arrays((batch, n))
    return draw(args(arrays((batch, width)), state, *weights, *[state] * (states - 1)))


def gate_inputs(gates, x, h, w_ih, w_hh, b_ih, b_hh):
    parts = [v @ w.T + (0 if b is None else b) for v, w, b in ((x, w_ih, b_ih), (h, w_hh, b_hh))]
    return [np.split(part, gates, 1) for part in parts]


def rnn(x, h, *weights):
    return np.tanh(np.add(*gate_inputs(1, x, h, *weights))[0])


def rectified_rnn(x, h, *weights):
    return np.add(*gate_inputs(1, x, h, *weights))[0].clip(0)


def clear_of_kinks(drawn):
    """Whether no unit of a rectified RNN comes near zero before its ReLU."""
    xs, h, *weights = drawn
    for x in xs:
        h = np.add(*gate_inputs(1, x, h, *weights))[0]
        if np.abs(h).min() < 1e-2:
            return False
        h = h.clip(0)
    return True


def gru(x, h, *weights):
    (xr, xz, xn), (hr, hz, hn) = gate_inputs(3, x, h, *weights)
    z = sigmoid(xz + hz)
    return (1 - z) * np.tanh(xn + sigmoid(xr + hr) * hn) + z * h


def lstm(x, h, w_ih, w_hh, b_ih, b_hh, c):
    i, f, g, o = np.add(*gate_inputs(4, x, h, w_ih, w_hh, b_ih, b_hh))
    c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
    return sigmoid(o) * np.tanh(c), c


def with_steps(drawn):
    return args(sizes.flatmap(lambda steps: arrays((steps, *drawn[0].shape))), *drawn[1:])


def over_time(step):
    def run(xs, h, *rest):
        weights, c, hs = rest[:4], rest[4:], []
        for x in xs:
            h, *c = step(x, h, *weights, *c) if c else [step(x, h, *weights)]
            hs.append(h)
        return np.stack(hs), *c

    return run


@st.composite
def attending(draw):
    batch, keys, width = draw(st.tuples(*[st.integers(1, 3)] * 3))
    queries, values = draw(st.integers(3, 5)), draw(st.sampled_from([width, width, 2]))
    q, k = arrays((batch, queries, width)), arrays((batch, keys, width))
    bias = draw(st.none() | arrays((queries, keys)))
    return draw(args(q, k, arrays((batch, keys, values)), bias, bias is None and st.booleans()))


def attend(q, k, v, bias, is_causal):
    scores = q @ k.swapaxes(1, 2) / q.shape[-1] ** 0.5 + (0 if bias is None else bias)
    return softmax(scores - 1e3 * is_causal * np.triu(np.ones(scores.shape), 1), -1) @ v


def stamped(x, weight, bias, stride, padding):
    size = [(n - 1) * s + k for n, s, k in zip(x.shape[2:], stride, weight.shape[2:])]
    out = np.zeros((len(x), weight.shape[1], *size))
    for i, j in np.ndindex(x.shape[2:]):
        spot = out[:, :, i * stride[0] :, j * stride[1] :][
            ..., : weight.shape[2], : weight.shape[3]
        ]
        spot += np.einsum("bc,coij->boij", x[:, :, i, j], weight)
    return out[..., padding[0] : size[0] - padding[0], padding[1] : size[1] - padding[1]]


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def convolving(draw):
    (batch, channels), filters, window = draw(pairs(1, 2)), draw(sizes), draw(pairs(1, 2))
    image = arrays((batch, channels, *draw(pairs(2, 3))))
    weight, bias = arrays((filters, channels, *window)), st.none() | arrays((filters,))
    return draw(args(image, weight, bias, pairs(1, 2), pairs(0, 2)))


def windows(x, window, stride, padding=(0, 0)):
    x = np.pad(x, [(0, 0), (0, 0), padding[:1] * 2, padding[1:] * 2])
    every = np.lib.stride_tricks.sliding_window_view(x, window, (2, 3))
    return every[:, :, :: stride[0], :: stride[1]]


def conv2d(x, weight, bias, stride, padding):
    out = np.einsum("bchwij,ocij->bohw", windows(x, weight.shape[2:], stride, padding), weight)
    return out if bias is None else out + bias[:, None, None]


images = pairs(3, 4).flatmap(lambda size: arrays((1, 2, *size)))
same_shape = shapes(1).flatmap(
    lambda s: args(arrays(s), arrays(s), st.integers(-len(s), len(s) - 1))
)
permuted = arrays().flatmap(lambda x: args(x, st.permutations(range(x.ndim))))
masked = broadcastable(3).map(lambda xs: (np.array(xs[0] > 0), *xs[1:]))

REGISTERED = {
    "add": Case(lambda a, b: a + b, np.add, two),
    "sub": Case(lambda a, b: a - b, np.subtract, two),
    "mul": Case(lambda a, b: a * b, np.multiply, two),
    "div": Case(lambda a, b: a / b, np.divide, nonzero),
    "pow": Case(lambda a, b: a**b, np.power, broadcastable(2, 0.3, 2)),
    "floor_divide": Case(lambda a, b: a // b, np.floor_divide, divisible),
    "trunc_divide": Case(
        lambda a, b: a.div(b, rounding_mode="trunc"), lambda a, b: np.trunc(a / b), divisible
    ),
    "remainder": Case(lambda a, b: a % b, np.mod, divisible),
    "neg": Case(mg.neg, np.negative, one),
    "square": Case(lambda x: x**2, np.square, one),
    "cube": Case(lambda x: x**3, lambda x: x**3, one),
    "sign": Case(mg.sign, np.sign, one.map(apart)),
    "abs": Case(abs, np.abs, one.map(apart)),
    "relu": Case(mg.relu, lambda x: x * (x > 0), one.map(apart)),
    "exp": Case(mg.exp, np.exp, one),
    "log": Case(mg.log, np.log, positive),
    "log10": Case(mg.log10, np.log10, positive),
    "log1p": Case(mg.log1p, np.log1p, positive),
    "pow_half": Case(lambda x: x**0.5, np.sqrt, positive),
    "pow_minus_half": Case(lambda x: x**-0.5, lambda x: x**-0.5, positive),
    "pow_minus_one": Case(lambda x: x**-1, lambda x: 1 / x, nonzero.map(lambda xs: xs[:1])),
    "smooth_abs": Case(
        elementary.smooth_abs,
        lambda x, r: np.minimum(abs(x), r) ** 2 / (2 * r) + np.maximum(abs(x) - r, 0),
        args(arrays((3,)), arrays((3,), 0.3, 2)).map(apart),
    ),
    "sqrt": Case(mg.sqrt, np.sqrt, positive),
    "rsqrt": Case(mg.rsqrt, lambda x: x**-0.5, positive),
    "sin": Case(mg.sin, np.sin, one),
    "cos": Case(mg.cos, np.cos, one),
    "tanh": Case(mg.tanh, np.tanh, one),
    "sigmoid": Case(mg.sigmoid, lambda x: (1 + np.tanh(x / 2)) / 2, one),
    "erf": Case(mg.erf, erf, one),
    "gelu": Case(F.gelu, lambda x: x / 2 * (1 + erf(x / 2**0.5)), one),
    "gelu_tanh": Case(
        lambda x: F.gelu(x, "tanh"),
        lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
        one,
    ),
    "maximum": Case(mg.maximum, np.maximum, two.map(apart)),
    "minimum": Case(mg.minimum, np.minimum, two.map(apart)),
    "clamp": Case(mg.clamp, np.clip, broadcastable(3).map(apart)),
    "hardtanh": Case(
        elementary.hardtanh,
        lambda x, low, high: np.select([x <= low, x >= high], [low, high], x),
        broadcastable(3).map(apart),
    ),
    "leak": Case(elementary.leak, lambda mask, x, slope: x * np.where(mask, 1, slope), masked),
    "where": Case(mg.where, np.where, masked),
    "eq": Case(lambda a, b: a == b, np.equal, bits),
    "ne": Case(lambda a, b: a != b, np.not_equal, bits),
    "lt": Case(lambda a, b: a < b, np.less, bits),
    "le": Case(lambda a, b: a <= b, np.less_equal, bits),
    "gt": Case(lambda a, b: a > b, np.greater, bits),
    "ge": Case(lambda a, b: a >= b, np.greater_equal, bits),
    "bitwise_and": Case(lambda a, b: a & b, np.bitwise_and, bits),
    "bitwise_or": Case(lambda a, b: a | b, np.bitwise_or, bits),
    "bitwise_xor": Case(lambda a, b: a ^ b, np.bitwise_xor, bits),
    "copy": Case(mg.clone, np.copy, one),
    "move": Case(lambda x: x.to("numpy"), np.copy, one),
    "reshape": Case(lambda x: x.reshape(x.shape[::-1]), lambda x: x.reshape(x.shape[::-1]), one),
    "expand": Case(
        lambda a, b: a.expand(np.broadcast_shapes(a.shape, b.shape)),
        lambda a, b: np.broadcast_arrays(a, b)[0],
        two,
    ),
    "permute": Case(mg.permute, np.transpose, permuted),
    "slice": Case(lambda x, key: x[key], lambda x, key: x[key], indexed(False)),
    "paste": Case(assign, assign, assignment(False)),
    "assign": Case(assign, assign, assignment(False)),
    "put": Case(assign, assign, assignment(True)),
    "flip": Case(mg.flip, np.flip, with_dim()),
    "full": Case(lambda x: x * mg.full_like(x, 1.5), lambda x: x * 1.5, one),
    "arange": Case(mg.arange, np.arange, args(st.integers(-9, 0), st.integers(0, 9), sizes)),
    "eye": Case(mg.eye, np.eye, args(sizes, sizes)),
    "dropout": Case(lambda x: (mg.manual_seed(1), F.dropout(x, 0.3))[1], None, one),
    "take": Case(lambda x, key: x[key], lambda x, key: x[key], indexed(True)),
    "scatter_add": Case(scatter, scattered, indexed(True)),
    "cat": Case(
        lambda a, b, d: mg.cat([a, b, a], d),
        lambda a, b, d: np.concatenate([a, b, a], d),
        same_shape,
    ),
    "split": Case(
        lambda x, d: x.unbind(d)[::2], lambda x, d: list(np.moveaxis(x, d, 0)[::2]), with_dim()
    ),
    "sum": reducing("mean", np.mean),
    "variance": reducing("var", np.var, min_side=2, ddof=1),
    "amax": reducing("amax", np.max),
    "amin": reducing("amin", np.min),
    "matmul": Case(mg.matmul, np.matmul, matrices()),
    "linear": Case(F.linear, lambda x, w, b: x @ w.T + (0 if b is None else b), layer()),
    "softmax": Case(mg.softmax, softmax, with_dim()),
    "log_softmax": Case(mg.log_softmax, lambda x, d: np.log(softmax(x, d)), with_dim()),
    "first_extreme": Case(
        lambda x, d: [*x.max(d), *x.min(d)],
        lambda x, d: [x.max(d), x.argmax(d), x.min(d), x.argmin(d)],
        with_dim().map(apart),
    ),
    "nll_loss": Case(
        lambda x, y: F.nll_loss(x.sin(), y, ignore_index=-1, reduction="none").exp(),
        lambda x, y: np.exp(-np.sin(x)[np.arange(len(x)), y] * (y != -1)),
        labelled(),
    ),
    "cross_entropy": Case(
        lambda x, y: F.cross_entropy(x, y, ignore_index=-1, reduction="none"),
        row_losses,
        labelled(),
    ),
    "layer_norm": Case(
        lambda x, w, b: F.layer_norm(x, x.shape[-1], w, b, eps=0.1), layer_norm, normalizing()
    ),
    "rms_norm": Case(
        lambda x, w, _: F.rms_norm(x, x.shape[-1], w, eps=0.1),
        lambda x, w, _: (
            x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1) * (1 if w is None else w)
        ),
        normalizing(),
    ),
    "group_norm": Case(partial(F.group_norm, eps=0.1), group_norm, grouping()),
    "rescale": Case(
        elementary.rescale, lambda x, c, scale, b: x * scale - c * scale + b, broadcastable(4)
    ),
    "elu": Case(
        elementary.elu, lambda x, a: x.clip(0) + a * (np.exp(x) - 1).clip(None, 0), two.map(apart)
    ),
    "distances": Case(
        mg.cdist,
        lambda a, b, p: np.linalg.norm(a[..., None, :] - b[..., None, :, :], p, axis=-1),
        points(),
    ),
    "cumsum": Case(mg.cumsum, np.cumsum, with_dim()),
    "rnn_cell": Case(partial(recurrent.rnn_cell, is_relu=False), rnn, cell(1, 1)),
    "rnn": Case(
        partial(recurrent.rnn, is_relu=False), over_time(rnn), cell(1, 1).flatmap(with_steps)
    ),
    "gru_cell": Case(recurrent.gru_cell, gru, cell(3, 1)),
    "lstm_cell": Case(recurrent.lstm_cell, lstm, cell(4, 2)),
    "gru": Case(recurrent.gru, over_time(gru), cell(3, 1).flatmap(with_steps)),
    "lstm": Case(recurrent.lstm, over_time(lstm), cell(4, 2).flatmap(with_steps)),
    "batch_norm": Case(
        lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True, eps=0.1),
        lambda x, w, b: layer_norm(x.swapaxes(1, -1), w, b, (*range(x.ndim - 1),)).swapaxes(1, -1),
        normalizing(2, 1),
    ),
    "attention": Case(
        lambda *xs: F.scaled_dot_product_attention(*xs[:-1], is_causal=xs[-1]), attend, attending()
    ),
    "conv_transpose2d": Case(
        F.conv_transpose2d,
        stamped,
        args(arrays((1, 2, 2, 3)), arrays((2, 2, 3, 2)), None, pairs(1, 2), pairs(0, 1)),
    ),
    "log_loss": Case(
        lambda p, y: F.binary_cross_entropy(p, y, reduction="none"),
        lambda p, y: -y * np.log(p) - (1 - y) * np.log(1 - p),
        args(arrays((3,), 0.2, 0.8), arrays((3,), 0.1, 0.9)),
    ),
    "atan2": Case(mg.atan2, np.arctan2, args(arrays((2, 3), 0.3, 3), arrays((3,)))),  # not at 0
    "conv2d": Case(F.conv2d, conv2d, convolving()),
    "max_pool2d": Case(
        F.max_pool2d,
        lambda x, window, stride: windows(x, window, stride).max((4, 5)),
        args(images, pairs(1, 3), pairs(1, 2)).map(apart),
    ),
}


def default_case(op):
    """Tries the first of these ranges on which the NumPy function is finite and not too steep."""
    for low, high in [(-2, 2), (0.3, 3), (-0.9, 0.9), (1.2, 3)]:
        grid = np.meshgrid(*[np.linspace(low, high, 65)] * len(op.inputs))
        with np.errstate(all="ignore"):
            if np.all(np.abs(op.value.numpy(*grid)) < 50):
                return Case(op, op.value.numpy, broadcastable(len(op.inputs), low, high).map(apart))
    raise LookupError(f"{op.name} needs a case of its own")


for name, op in REGISTRY.items():
    if isinstance(op, Elementwise) and name not in REGISTERED:
        REGISTERED[name] = default_case(op)

wide = args(arrays(shapes(2, min_side=2)))

COMPOSED = {
    "attention with dropout": Case(
        lambda *xs: (mg.manual_seed(1), F.scaled_dot_product_attention(*xs[:-1], 0.4, xs[-1]))[1],
        None,
        attending(),
    ),
    "cross-entropy of pixels": Case(
        lambda x, y: F.cross_entropy(x, y, ignore_index=-1, reduction="none").flatten(),
        lambda x, y: row_losses(np.moveaxis(x, 1, -1).reshape(-1, 3), y.ravel()),
        args(arrays((2, 3, 2, 2)), hnp.arrays(np.int64, (2, 2, 2), elements=st.integers(-1, 2))),
    ),
    "a layer used twice": Case(
        lambda x, w, b: F.linear(F.linear(x, w, b).tanh(), w, b),
        lambda x, w, b: np.tanh(x @ w.T + b) @ w.T + b,
        args(arrays((2,)) | arrays((3, 1, 2)), arrays((2, 2)), arrays((2,)) | arrays((1,))),
    ),
    "pieces of a permuted tensor": Case(
        lambda x, order, dim: math.prod((x * 2).permute(order).unbind(dim)[:2]),
        lambda x, order, dim: np.moveaxis((x * 2).transpose(order), dim, 0)[:2].prod(0),
        args(arrays((2, 3, 2)), st.permutations(range(3)), st.integers(0, 2)),
    ),
    "numbers on either side": Case(
        lambda x: (2 - x) * 3 / x + 1.5**x + x**-1.5,
        lambda x: (2 - x) * 3 / x + 1.5**x + x**-1.5,
        positive,
    ),
    "rectified rnn": Case(
        partial(recurrent.rnn, is_relu=True),
        over_time(rectified_rnn),
        cell(1, 1).flatmap(with_steps).filter(clear_of_kinks),
    ),
    "sum": reducing("sum", np.sum),
    "prod": reducing("prod", np.prod),
    "logsumexp": reducing("logsumexp", lambda x, **how: np.log(np.exp(x).sum(**how))),
    "std": Case(
        lambda x: x.std(), lambda x: x.std(ddof=1), wide.filter(lambda x: x[0].std() > 0.2)
    ),
    "std along a dimension": Case(
        lambda x: x.std(0, correction=0),
        lambda x: x.std(0),
        args(arrays((3, 4))).map(lambda drawn: (drawn[0] + [[0], [5], [10]],)),
    ),
    "norm": Case(
        lambda x: [x.norm(p) for p in (1, 2, 3, math.inf)],
        lambda x: [np.linalg.norm(x.ravel(), p) for p in (1, 2, 3, math.inf)],
        positive.map(apart),
    ),
    "topk": Case(
        lambda x, d: x.topk(2, d).values,
        lambda x, d: -np.sort(-x, d).take([0, 1], d),
        with_dim(2).map(apart),
    ),
    "masked_fill": Case(
        lambda x: x.masked_fill(x > 0.5, 7), lambda x: np.where(x > 0.5, 7, x), one.map(apart)
    ),
    "mask as index": Case(lambda x: x[x > 0], lambda x: x[x > 0], one.map(apart)),
    "gather": Case(
        lambda x, d: x.gather(d, (x > 0).long()),
        lambda x, d: np.take_along_axis(x, (x > 0) * 1, d),
        with_dim(2).map(apart),
    ),
    "expanded index": Case(there_and_back, there_and_back_in_numpy, with_expanded_index()),
    "stack": Case(
        lambda a, b, d: mg.stack([a, b], d), lambda a, b, d: np.stack([a, b], d), same_shape
    ),
    "chunk": Case(lambda x, d: x.chunk(2, d), lambda x, d: np.array_split(x, 2, d), with_dim(2)),
    "roll": Case(lambda x, d: x.roll(-5, d), lambda x, d: np.roll(x, -5, d), with_dim()),
    "triangles": Case(lambda x: [x.tril(), x.triu(1)], lambda x: [np.tril(x), np.triu(x, 1)], wide),
    "mse_loss": Case(
        lambda a, b, _: F.mse_loss(a, b), lambda a, b, _: np.mean((a - b) ** 2), same_shape
    ),
    "binary cross-entropy": Case(
        lambda x, y, _: F.binary_cross_entropy_with_logits(x, y),
        lambda x, y, _: np.mean(-y * np.log(sigmoid(x)) - (1 - y) * np.log(sigmoid(-x))),
        same_shape,
    ),
    "mean nll_loss": Case(
        lambda x, y: F.nll_loss(x.log_softmax(1), y, ignore_index=-1),
        lambda x, y: row_losses(x, y).sum() / (y != -1).sum(),
        labelled().filter(lambda drawn: drawn[1].max() >= 0),
    ),
    "mean cross-entropy": Case(
        lambda x, y: F.cross_entropy(x, y, ignore_index=-1),
        lambda x, y: row_losses(x, y).sum() / (y != -1).sum(),
        labelled().filter(lambda drawn: drawn[1].max() >= 0),
    ),
    "fuse": Case(
        mg.fuse(lambda a, b: mg.where(a > b, (a * b).tanh(), a / 2) + b * b),
        lambda a, b: np.where(a > b, np.tanh(a * b), a / 2) + b * b,
        two.map(apart),
    ),
}

# The values of these are compared with PyTorch's in tests/pytorch/. Here their gradients are tried.
INDEX, LABELS = np.array([[1, 0, 1], [1, 1, 0]]), np.array([2, -100])
OF_TWO_MATRICES = {
    "products": lambda a, b: [a.mm(b.T), a[None].bmm(b.T[None]), a.mv(b[0]), a[0].dot(b[1])],
    "einsum": lambda a, b: [mg.einsum("ij,kj,ii->k", a, b, a[:, :2]), a[0].outer(b[1])],
    "diagonals": lambda a, b: [a.diag(1), b[0].diag(-1), a.cdist(b + 5, 3)],
    "repeats": lambda a, b: [
        a.repeat(2, 1, 2),
        b.repeat_interleave(2, 1),
        *mg.meshgrid(a[0], b[1]),
    ],
    "windows": lambda a, b: [
        a.unfold(1, 2, 1),
        b.unfold(-1, 2, 2),
        b.narrow(1, 1, 2),
        mg.column_stack([a, b[:, 0]]),
    ],
    "scatter": lambda a, b: [
        f(a, 1, mg.tensor(INDEX).to(a.device), b) for f in (mg.scatter, mg.scatter_add)
    ],
    "index_add_": lambda a, b: a.index_add(1, mg.tensor(INDEX[0]), b).index_select(
        0, mg.tensor([1, 1])
    ),
    "sorting": lambda a, b: [a.sort(1, True).values, b.median()],
    "scans": lambda a, b: [a.cumsum(1), b.cumprod(1), a.lerp(b, a)],
    "activations": lambda a, b: (
        [f(a) for f in (F.leaky_relu, F.hardtanh, F.selu, F.mish, F.logsigmoid)]
        + [F.prelu(a, b[0])]
    ),
    "norms": lambda a, b: [
        F.rms_norm(a[None], (2, 3), b, 0.1),
        F.batch_norm(a, b[0], b[1] + 3, a[0], a[1]),
        F.cosine_similarity(a + 3, b - 3),
    ],
    "padding": lambda a, b: [
        F.pad(a, (2, 1), mode) for mode in ("constant", "reflect", "replicate", "circular")
    ],
    "resizing": lambda a, b: [
        F.interpolate(a[None, None], (3, 5), mode=m) for m in ("nearest", "bilinear")
    ],
    "pooling": lambda a, b: [
        F.avg_pool2d(a[None], 2, 1, 1),
        F.adaptive_avg_pool2d(a[None], 2),
        F.adaptive_max_pool2d(b[None], 2),
    ],
    "conv1d": lambda a, b: F.conv1d(a, b[:, None, :2], None, 1, "same", 2, 2),
    "weighted losses": lambda a, b: [
        F.cross_entropy(a, mg.tensor(LABELS).to(a.device), b[0] + 3, label_smoothing=0.2),
        F.cross_entropy(a, mg.tensor(LABELS).to(a.device), b[0] + 3, reduction="none"),
        F.cross_entropy(a[None], mg.tensor(INDEX[:1]).to(a.device), b[:, 0] + 3),
        F.cross_entropy(a, b, a[1], label_smoothing=0.1),
        F.binary_cross_entropy_with_logits(a, b, a, pos_weight=b[0]),
    ],
    "distances": lambda a, b: [F.l1_loss(a, b), F.huber_loss(a, b, delta=0.7), F.kl_div(a, b + 3)],
    "distributions": lambda a, b: [
        mg.distributions.Categorical(logits=a).entropy(),
        mg.distributions.Categorical(b + 3).log_prob(mg.tensor([2, 0]).to(a.device)),
        mg.distributions.Normal(a, b + 3).log_prob(b),
    ],
}
for name, function in OF_TWO_MATRICES.items():
    COMPOSED[name] = Case(function, None, args(arrays((2, 3)), arrays((2, 3))).map(apart))
