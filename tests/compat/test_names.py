"""PyTorch's names for which PyTorch on a processor is no oracle, and the new ones under capture."""

import copy
import io
import pickle

import pytest

import minigrad as mg
import minigrad.torch as torch
from minigrad.torch import nn


def test_answers_about_the_hardware_are_true():
    assert torch.cuda.get_device_name(0) == mg.device("cuda").description
    x = torch.ones(1000).cuda()
    assert (torch.cuda.memory_allocated() >= x.nbytes) == torch.cuda.is_available() == x.is_cuda
    assert isinstance(torch.cuda.FloatTensor(2), torch.cuda.FloatTensor) == x.is_cuda
    assert not torch.distributed.is_initialized() and torch.distributed.get_world_size() == 1
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    with pytest.raises(RuntimeError, match="both events"):
        start.elapsed_time(end)
    end.record()
    assert start.elapsed_time(end) == -end.elapsed_time(start)


def test_trace_is_a_sum_or_the_memory_tracer():
    for tracer in mg.trace, torch.trace:
        with tracer() as t:
            assert torch.trace(torch.eye(3)) == 3
        assert t.allocations


def test_numbers_of_very_different_sizes_print_as_in_pytorch():
    assert str(torch.tensor([204.8, 0.2])) == "tensor([2.0480e+02, 2.0000e-01])"
    assert str(torch.tensor([204.8, 0.3])) == "tensor([204.8000,   0.3000])"


def test_anomaly_detection_is_switched_on_and_off():
    def backward():
        torch.tensor(-1.0, requires_grad=True).sqrt().backward()

    with torch.autograd.set_detect_anomaly(True), pytest.raises(RuntimeError, match="NaN"):
        backward()
    backward()


def test_a_model_of_the_new_layers_is_saved_whole():
    model = nn.DataParallel(nn.Sequential(nn.ZeroPad1d(1), nn.utils.spectral_norm(nn.Linear(4, 2))))
    model.loss, model.function = nn.MSELoss(size_average=False), torch.logit
    file = io.BytesIO()
    torch.save(model.eval(), file)
    file.seek(0)
    x = torch.ones(1, 2)
    for twin in torch.load(file, weights_only=False), pickle.loads(pickle.dumps(model)):
        assert twin(x).equal(model(x)) and twin.loss.reduction == "sum"
        assert twin.function is torch.logit


class Walked(nn.Module):
    def __init__(self):
        self.first = nn.utils.parametrizations.spectral_norm(nn.Linear(3, 3))
        self.second = nn.utils.parametrizations.weight_norm(nn.Linear(3, 3))
        self.third = nn.Tanh()
        self.third.register_full_backward_hook(lambda module, grads, _: (grads[0] * 2,))

    def forward(self, x):
        for layer in self._modules.values():
            x = layer(x)
        return x


@pytest.mark.parametrize("kind", ["Adamax", "NAdam", "RAdam", "LBFGS"])
def test_a_captured_step_is_the_eager_one(kind, recwarn):
    def train(wrap):
        torch.manual_seed(0)
        model = Walked()
        settings = {"max_iter": 2} if kind == "LBFGS" else {}
        optimizer = getattr(torch.optim, kind)(model.parameters(), **settings)
        scheduler = torch.optim.lr_scheduler.CyclicLR(optimizer, 0.01, 0.1, 2, cycle_momentum=False)

        def step(x):
            def closure():
                optimizer.zero_grad()
                loss = model(x).clamp_min(-0.5).square().mean()
                loss.backward()
                return loss

            optimizer.step(closure)
            scheduler.step()

        step = wrap(step)
        for i in range(9):
            if i == 7:
                model._modules["third"] = nn.Sigmoid()
            step(torch.randn(2, 3))
        state = copy.deepcopy(optimizer.state_dict()["state"][0])
        return nn.utils.parameters_to_vector(model.parameters()), state.get("mu_product")

    eager, product = train(lambda step: step)
    captured, captured_product = train(mg.capture)
    assert captured.allclose(eager, atol=1e-6) and bool(captured_product == product)
    reasons = [str(warning.message) for warning in recwarn]  # for which a step stays eager
    assert len(reasons) == (kind == "LBFGS"), reasons
