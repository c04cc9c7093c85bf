"""Small random programs on tensors, and their true gradients, for testing a backward pass."""

import numpy as np
from hypothesis import strategies as st
from tensor import Tensor

SHAPES = {"a": (2, 3), "b": (3,), "c": (2, 1)}


@st.composite
def programs(draw):
    """Lines of Python, such as ["t0 = a * b", "t1 = t0 + a"]. The last result is the root."""
    names, lines = list(SHAPES), []
    for k in range(draw(st.integers(1, 4))):
        earlier = st.sampled_from(names)
        first = names[-1] if k else draw(earlier)
        lines.append(f"t{k} = {first} {draw(st.sampled_from('+*-'))} {draw(earlier)}")
        names.append(f"t{k}")
    return lines


def run(program, leaves):
    """The results of a program's lines. The leaves may be Tensors or NumPy arrays."""
    names = dict(leaves)
    exec("\n".join(program), {}, names)
    return [names[f"t{k}"] for k in range(len(program))]


def leaves_for(bench):
    """The leaves as Tensors, and as NumPy arrays."""
    pairs = {name: bench.random(shape, low=1, high=4, scale=0.5) for name, shape in SHAPES.items()}
    tensors = {name: Tensor(x, requires_grad=True) for name, (x, _) in pairs.items()}
    return tensors, {name: values for name, (_, values) in pairs.items()}


def true_gradients(program, values):
    """For each leaf that is used, by a nudge along the imaginary axis, which loses no digits."""
    gradients = {}
    for name in sorted(set(" ".join(program).split()) & set(values)):
        gradients[name] = np.zeros(SHAPES[name])
        for index in np.ndindex(SHAPES[name]):
            nudged = values[name].astype(complex)
            nudged[index] += 1e-20j
            gradients[name][index] = run(program, {**values, name: nudged})[-1].sum().imag * 1e20
    return gradients


def summed_to(x, shape):
    x = np.asarray(x)
    x = x.sum(tuple(range(x.ndim - len(shape))))
    return x.sum(tuple(axis for axis, n in enumerate(shape) if n == 1), keepdims=True)
