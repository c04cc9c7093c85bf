"""What "cpu", "gpu" and "cuda" name. A second context, with the GPU form, stands in for a GPU."""

import numpy as np
import pytest
from helpers import close, output_of

import minigrad as mg
import minigrad.torch as torch
from minigrad import devices
from minigrad.opencl.drivers import DriverError

WITH_A_GPU = """
from minigrad.opencl import drivers

class Graphics:
    '''The processor's device, seen a second time.'''
    def __init__(self, hardware):
        self.hardware = hardware

import minigrad.devices
kind, installed, open_hardware = drivers.kind, drivers.installed, minigrad.devices.open_hardware
drivers.installed = lambda: [Graphics(installed()[0]), *installed()]
drivers.kind = lambda device: "GPU" if isinstance(device, Graphics) else kind(device)
minigrad.devices.open_hardware = lambda name, x: open_hardware(name, getattr(x, "hardware", x))
"""


@pytest.fixture(scope="module")
def second_context():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MINIGRAD_KERNELS", "gpu")
        device = devices.open_hardware("opencl:9", mg.device().hardware)
    device.is_host = False
    return device


@pytest.fixture
def gpu(second_context, monkeypatch):
    monkeypatch.setitem(devices._opened, "gpu", second_context)
    return second_context


@pytest.mark.parametrize(
    ("library", "default"), [("minigrad", "opencl:0"), ("minigrad.torch", "opencl:1")]
)
def test_cpu_and_gpu_have_one_meaning_and_only_the_default_differs(library, default):
    code = f"import {library} as T\nprint(*map(T.device, ['cpu', 'gpu', 'numpy', None]))"
    said = output_of(WITH_A_GPU + code, MINIGRAD_DEVICE=None).split()
    assert said == ["opencl:1", "opencl:0", "numpy", default]


def test_with_no_driver_cpu_is_the_reference_and_says_how_to_get_one():
    code = """
        import warnings, minigrad as mg
        from minigrad.opencl import drivers
        drivers.installed = lambda: []
        with warnings.catch_warnings(record=True) as said:
            print(mg.device("cpu"), mg.device("cpu"))
        print(len(said), "To fix this" in str(said[0].message))
    """
    assert output_of(code, MINIGRAD_DEVICE=None) == "numpy numpy\n1 True\n"


def test_with_no_gpu_a_hard_coded_cuda_runs_on_the_default_device(monkeypatch):
    monkeypatch.setattr(devices, "_opened", {})
    monkeypatch.setattr(devices.drivers, "installed", lambda: [])
    assert not (torch.cuda.is_available() or torch.backends.mps.is_available())
    x = torch.ones(2)
    assert x.cuda() is x.to("cuda:0") is x.to(torch.device("mps")) is x and not x.is_cuda
    assert torch.nn.Linear(1, 1).cuda().weight.device is x.device
    with pytest.raises(DriverError, match="no GPU works"):
        x.to("gpu")


def test_a_program_moves_to_the_gpu_and_back(gpu):
    def train(device):
        torch.manual_seed(0)
        model = torch.nn.Linear(3, 2).to(device)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        x, y = torch.randn(8, 3), torch.randint(2, (8,))
        assert x.device is torch.device("cpu")
        for _ in range(3):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(x.to(device)), y.to(device))
            loss.backward()
            optimizer.step()
        assert loss.device is torch.device(device) and loss.is_cuda == (device != "cpu")
        return model.weight.detach().cpu().numpy()

    assert torch.cuda.is_available() and torch.cuda.device_count() == 1
    assert torch.device("cuda") is torch.device("mps") is torch.device("cuda", 0) is gpu
    close(train("cuda"), train("cpu"))


def test_only_a_0_d_tensor_or_an_index_may_stay_on_the_processor(gpu):
    x, scale = torch.ones(2, device="cuda"), torch.tensor(3.0, requires_grad=True)
    y = (scale * x)[torch.tensor([1, 0])].sum() + scale
    y.backward()
    assert y.device is gpu and scale.grad.item() == 3 and scale.grad.device is scale.device
    x += torch.tensor(1.0)
    assert x.tolist() == [2, 2]
    for mixed in lambda: x + torch.ones(2), lambda: x[0] * torch.ones(2):
        with pytest.raises(RuntimeError, match="different devices"):
            mixed()
    with pytest.raises(RuntimeError, match="cannot take in one from elsewhere"):
        torch.tensor(0.0).add_(x[0])


def test_float64_from_numpy_needs_none_on_the_gpu(gpu, monkeypatch):
    monkeypatch.setattr(gpu, "has_float64", False)
    mg.set_default_device(gpu)
    assert torch.from_numpy(np.ones(2)).float().cuda().tolist() == [1, 1]
