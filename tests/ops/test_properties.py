"""Every operation against NumPy, and its derivatives against finite differences."""

import numpy as np
import pytest
from cases import COMPOSED, REGISTERED
from hypothesis import given
from hypothesis import strategies as st

import minigrad as mg
from minigrad import testing
from minigrad.core.context import Observer
from minigrad.core.op import REGISTRY

CASES = {**REGISTERED, **{f"composed: {name}": case for name, case in COMPOSED.items()}}


@pytest.mark.parametrize("name", sorted(REGISTRY))
def test_every_registered_operation_has_a_case_that_runs_it(name):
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
