"""The core stands by itself, and what is bound onto it stays visible."""

import shutil

from helpers import ROOT, output_of

TRAINING = """
    import sys
    import numpy as np
    from core import dtypes
    from core.array import Array
    from core.context import changed
    from core.numpy_device import NumpyDevice
    from core.tensor import from_array

    device, draw = NumpyDevice(), np.random.default_rng(0)

    def tensor(values):
        return from_array(Array(device, dtypes.float32, values.shape).upload(values))

    points = draw.normal(size=(256, 2))
    x, y = tensor(points), tensor(np.sign(points[:, :1] * points[:, 1:]))
    weights = [tensor(draw.normal(size=shape) / 2) for shape in [(2, 32), (32,), (32, 1)]]
    for w in weights:
        w.requires_grad = True
    for _ in range(300):
        guess = ((x @ weights[0] + weights[1]).relu() @ weights[2]).tanh()
        ((guess - y) * (guess - y)).mean().backward()
        with changed(grad_enabled=False):
            for w in weights:
                w -= 0.3 * w.grad
                w.grad = None
    assert not any(name.startswith(("minigrad", "pyopencl")) for name in sys.modules)
    print((np.sign(guess.numpy()) == y.numpy()).mean())
"""


def test_the_core_alone_trains_a_network(tmp_path):
    shutil.copytree(ROOT / "minigrad/core", tmp_path / "core")
    assert float(output_of(TRAINING, cwd=tmp_path, PYTHONPATH=tmp_path)) > 0.95


def test_a_new_elementwise_operation_is_its_c_functions_and_one_entry(tmp_path):
    for folder in ("minigrad", "cl_kernels", "scripts", "tests"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    with open(tmp_path / "cl_kernels/elementwise.cl", "a") as c:
        c.write("""
static real bump_value(real x) { return 1 / (1 + x * x); }
static real bump_dx(real g, real x, real out) { return -2 * g * x * out * out; }
""")
    with open(tmp_path / "minigrad/ops/elementary.py", "a") as table:
        rule = "x=lambda g, x, out: -2 * g * x * out * out"
        table.write(f'bump = Elementwise("bump", lambda x: 1 / (1 + x * x), REAL, {rule})\n')
    uses = """
        import sys, minigrad as mg
        from minigrad import testing
        sys.path += ["scripts", "tests/ops"]
        import api_reference, cases
        x = mg.tensor([1.0, 2.0])
        print(x.bump()[0].item(), mg.bump(x)[0].item(), mg.fuse(mg.bump)(x)[0].item())
        print(x.bump_()[0].item(), "`Tensor.bump_()`" in api_reference.page())
        case = cases.REGISTERED["bump"]
        testing.check_gradients(case.function, case.inputs, case.reference, order=2, examples=3)
    """
    assert output_of(uses, cwd=tmp_path, PYTHONPATH=tmp_path).split() == ["0.5"] * 4 + ["True"]
