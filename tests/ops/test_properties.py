"""Every operation against NumPy, and its derivatives against finite differences."""

import numpy as np
import pytest
from cases import COMPOSED, REGISTERED
from helpers import is_tuned
from hypothesis import given
from hypothesis import strategies as st

import minigrad as mg
from minigrad import testing
from minigrad.core import REGISTRY
from minigrad.ops.fused import Fused
from minigrad.scopes import Observer

CASES = {**REGISTERED, **{f"composed: {name}": case for name, case in COMPOSED.items()}}


@pytest.mark.parametrize("name", sorted(REGISTRY))
def test_every_registered_operation_has_a_case_that_runs_it(name):
    if isinstance(REGISTRY[name], Fused) and not is_tuned():
        pytest.skip("without a fast path, the operations that it is composed of run in its place")
    ran = set()

    class Witness(Observer):
        def ran(self, op, results, node):
            ran.add(op.name)

    @given(REGISTERED[name].inputs)
    def run(inputs):
        floats = [isinstance(x, np.ndarray) and x.dtype == float for x in inputs]
        xs = [
            mg.tensor(x, dtype=mg.float32, requires_grad=True) if is_float
            else mg.tensor(x) if isinstance(x, np.ndarray) else x
            for x, is_float in zip(inputs, floats)
        ]  # fmt: skip
        REGISTERED[name].function(*xs)

    with Witness():
        run()
    assert name in ran


@pytest.mark.parametrize("name", CASES)
@given(data=st.data())
def test_value_and_gradients(name, device, data):
    """OpenCL checks the kernels, NumPy the rules. Second order goes through the rules on both."""
    case = CASES[name]
    testing.check(case.function, data.draw(case.inputs), case.reference, order=2)


@pytest.mark.parametrize("name", CASES)
@given(data=st.data())
def test_forward_mode_is_the_transpose_of_reverse_mode(name, data):
    """u . (J v) = (J^T u) . v. There is no step size, so the two agree to rounding."""
    case, draw = CASES[name], np.random.default_rng(0).normal
    where = mg.device() if mg.device().has_float64 else "numpy"
    given = data.draw(case.inputs)
    xs = [testing.to_tensor(x, None, where) if isinstance(x, np.ndarray) else x for x in given]
    varied = [i for i, x in enumerate(xs) if isinstance(x, mg.Tensor) and x.is_floating_point()]

    def function(*values):
        chosen = dict(zip(varied, values))
        result = case.function(*(chosen.get(i, x) for i, x in enumerate(xs)))
        results = result if isinstance(result, (tuple, list)) else [result]
        return [y for y in results if y.is_floating_point()]

    def random(tensors):
        return [mg.tensor(draw(size=x.shape), dtype=x.dtype, device=x.device) for x in tensors]

    def dot(left, right):
        return sum(float((a.numpy().astype(float) * b.numpy()).sum()) for a, b in zip(left, right))

    primals = tuple(xs[i] for i in varied)
    v = random(primals)
    ys, pushed = mg.func.jvp(function, primals, tuple(v))
    u = random(ys)
    pulled = mg.func.vjp(function, *primals)[1](u)
    tolerance = 1e-10 if all(y.dtype is mg.float64 for y in ys) and name != "copy" else 1e-5
    assert dot(u, pushed) == pytest.approx(dot(pulled, v), rel=tolerance, abs=tolerance)


@pytest.mark.parametrize("name", ["tanh", "mul", "softmax", "layer_norm", "gru_cell", "conv2d"])
@given(data=st.data())
def test_third_derivatives(name, data):
    case = REGISTERED[name]

    def slope(*xs):
        wanted = xs[0]
        return mg.autograd.grad(case.function(*xs).sin().sum(), wanted, create_graph=True)

    inputs = [x / 2 if isinstance(x, np.ndarray) else x for x in data.draw(case.inputs)]
    testing.check(
        slope,
        [np.array(x) if isinstance(x, np.floating) else x for x in inputs],
        order=2,
        device="numpy",
    )
