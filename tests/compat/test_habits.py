"""minigrad.torch: what PyTorch programs take for granted."""

import numpy as np
import pytest

import minigrad as mg
import minigrad.torch as torch
from minigrad.torch import nn


def test_a_device_is_a_torch_device():
    x = torch.ones(2, device="cpu")
    assert x.cpu() is x and x.device is torch.device("cpu")
    assert isinstance(x.device, torch.device) and x.device.type == "opencl"


def test_old_spellings():
    x = torch.FloatTensor([[1, 2], [3, 4]])
    assert x.type() == "torch.FloatTensor" and isinstance(
        x.type(torch.LongTensor), torch.LongTensor
    )
    assert torch.Tensor(x.shape).shape == x.new(2, 2).shape == (2, 2) != torch.Tensor((2, 2)).shape
    assert f"{x.size()[1:]} {x.dtype}" == "torch.Size([2]) torch.float32" and x.shape.numel() == 4
    assert torch.cumsum(x, axis=1)[1, 1] == 7 and torch.autograd.Variable(x, True).requires_grad
    assert nn.Softmax()(x).equal(x.softmax(1)) and x[1].data_ptr() == x.data_ptr() + 8
    assert torch.mul(x, x, out=x) is x and x[1, 1] == 16


def test_walking_the_graph_and_the_older_scheduler_base():
    y = torch.ones(1, requires_grad=True).exp()
    assert (torch.ones(1) * y).grad_fn.next_functions == ((None, 0), (y.grad_fn, 0))
    assert torch.optim.lr_scheduler._LRScheduler is mg.optim.lr_scheduler.LRScheduler


def test_numpy_arrays_as_operands():
    x = torch.tensor([1, 2])
    assert (x == np.array([1, 3])).tolist() == [True, False] and (x @ np.array([1, 1])) == 3
    assert np.square(x).equal(x * x)
    assert torch.linalg.inv(torch.eye(2) * 2)[0, 0] == 0.5
    with pytest.raises(NotImplementedError, match="no gradient for linalg.svd"):
        torch.svd(torch.eye(2, requires_grad=True))


def test_half_precision():
    x = torch.ones(1, dtype=torch.float16)
    assert (x.type(), x.numpy().dtype.name) == ("torch.HalfTensor", "float16")
    torch.testing.assert_close(x, x + 2**-10)
    with pytest.raises(AssertionError, match="dtypes differ"):
        torch.testing.assert_close(x.bfloat16(), x.float())
    with pytest.raises(TypeError, match="NumPy has no bfloat16"):
        x.bfloat16().numpy()


def test_hints_change_nothing():
    model = nn.Linear(1, 1)
    torch.backends.cudnn.benchmark = True
    assert torch.compile(model) is torch.compile(mode="fast")(model) is model
    optimizer, scaler = torch.optim.SGD([model.bias], 1, foreach=True), torch.amp.GradScaler()
    before = model.bias.item()
    scaler.scale(model(torch.zeros(1).pin_memory())).backward()
    scaler.step(optimizer), scaler.update()
    assert model.bias.item() == pytest.approx(before - 1)


def test_lazy_layers_grow_under_an_optimizer_or_a_state_dict():
    def make():
        layers = nn.LazyConv2d(2, 3), nn.LazyBatchNorm2d(), nn.Flatten(), nn.LazyLinear(1)
        return nn.Sequential(*layers)

    model, twin, x = make(), make(), torch.randn(4, 3, 5, 5)
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    model(x).sum().backward()
    before = model[3].weight.clone()
    optimizer.step()
    assert (
        type(model[3]) is nn.Linear
        and before.shape == (1, 18)
        and not before.equal(model[3].weight)
    )
    twin.load_state_dict(model.state_dict())
    assert twin(x).equal(model(x)) and not hasattr(mg.nn, "LazyLinear")


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: torch.nn.Conv3d, "no torch.nn.Conv3d; the nearest is torch.nn.Conv.d$"),
        (lambda: torch.quantization, "no torch.quantization$"),
        (lambda: torch.filed, "no torch.filed$"),  # `files` is a source file, and no name to use
        (lambda: torch.ones(1).atann, "no Tensor.atann; the nearest is Tensor.atan$"),
        (lambda: torch.vision.datasets.Cifar10, "nearest is torchvision.datasets.CIFAR10$"),
        (lambda: torch.onnx.export(), "no torch.onnx.export$"),
    ],
)
def test_what_is_missing_says_so_in_one_line(use, message):
    with pytest.raises((AttributeError, NotImplementedError), match=message):
        use()
