"""A first run on PoCL compiles few programs, by the short cuts of pocl_source.py."""

import pytest
from helpers import is_cpu_form

import minigrad as mg
from minigrad.devices import open_hardware
from minigrad.opencl import pocl, pocl_source
from minigrad.opencl.runtime import Runtime

pytestmark = pytest.mark.skipif(
    not (isinstance(mg.device(), pocl.PoCLDevice) and is_cpu_form()), reason="short cuts for PoCL"
)


@pytest.fixture
def builds(monkeypatch):
    """For each program that a new default device builds, whether it skips the header."""
    mg.set_default_device(open_hardware("fresh", mg.device().hardware))
    skips = []
    compile = Runtime.compile

    def noting(device, text, real="", *options):
        skips.append(pocl_source.SKIP_HEADER in options)
        return compile(device, text, real, *options)

    monkeypatch.setattr(Runtime, "compile", noting)
    return skips


def test_training_builds_few_programs_and_none_needs_the_header(builds):
    nn = mg.nn
    layers = nn.Conv2d(1, 2, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(18, 4)
    model = nn.Sequential(*layers)
    optimizer = mg.optim.Adam(model.parameters())
    nn.functional.cross_entropy(model(mg.randn(4, 1, 8, 8)), mg.tensor([0, 1, 2, 3])).backward()
    optimizer.step()
    mg.tensor([1.5]).to(mg.float16).to(mg.bfloat16)
    assert all(builds) and 0 < len(builds) <= 13
    nn.RNN(2, 2)(mg.ones(3, 1, 2))
    assert all(builds)


def test_a_kernel_that_needs_another_built_in_function_gets_the_header(builds):
    text = "kernel void length_of(global float *x) { x[0] = hypot(x[0], x[1]); }"
    kernel = mg.device()._compile_tuned(text, mg.float32, "")["length_of"]
    x = mg.tensor([3.0, 4.0])
    mg.device().run_tasks(kernel, 1, 1, x._array)
    assert x.tolist() == pytest.approx([5, 4]) and builds == [True, False]
