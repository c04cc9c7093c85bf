import itertools

import pytest
from helpers import close

import minigrad as mg
from minigrad import nn
from minigrad.utils.data import DataLoader, RandomSampler, TensorDataset


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = nn.ModuleDict({"body": nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))})
        self.scale = nn.Parameter(mg.ones(1))
        self.register_buffer("hidden", mg.ones(1), persistent=False)
        self.again = self.parts.body[0]


def test_parameters_are_found_once_and_in_pytorchs_order():
    net = Net()
    names = [name.removeprefix("parts.body.") for name, _ in net.named_parameters()]
    assert names == ["scale", "0.weight", "0.bias", "1.weight", "1.bias"]
    saved = net.state_dict()
    assert {"again.bias", "parts.body.1.running_var"} <= set(saved) and "hidden" not in saved
    with pytest.raises(TypeError, match="scale is a parameter"):
        net.scale = net.scale * 2


def test_modes_and_moves_reach_the_whole_tree():
    net = Net().eval()
    weight = net.again.weight
    net.to("numpy", mg.float64)
    assert not any(m.training for m in net.modules()) and net.again.weight is weight
    assert {(str(x.device), x.dtype.name) for x in net.state_dict().values()} == {
        ("numpy", "float64"),
        ("numpy", "int64"),
    }
    net.parts.body(mg.ones(1, 2).to(weight)).sum().backward()
    assert weight.grad.dtype is mg.float64


def test_repr():
    inside = "(0): Linear(in_features=1, out_features=2, bias=True)\n  (1): ReLU()"
    assert repr(nn.Sequential(nn.Linear(1, 2), nn.ReLU())) == f"Sequential(\n  {inside}\n)"


def test_clipping(device):
    a, b = nn.Parameter(mg.ones(1)), nn.Parameter(mg.ones(1))
    (3 * a + 4 * b).backward()
    close(nn.utils.clip_grad_norm_([a, b], 1.0), 5)
    close(mg.cat([a.grad, b.grad]), [0.6, 0.8])


def test_groups_have_their_own_settings_and_adams_first_step_is_lr(device):
    a, b = nn.Parameter(mg.zeros(1)), nn.Parameter(mg.zeros(1))
    optimizer = mg.optim.Adam([{"params": [a]}, {"params": [b], "lr": 0.5}], lr=1)
    optimizer.param_groups[0]["lr"] = 0.1
    (3 * a - b).backward()
    with mg.trace() as t:
        optimizer.step()
    close(mg.cat([a, b]), [-0.1, 0.5])
    assert sum(launch.kernel == "adam_step" for launch in t.launches) == 2


def test_a_loader_visits_every_item_once():
    data = TensorDataset(mg.arange(10), mg.arange(10) * 2)
    batches = list(DataLoader(data, 4, shuffle=True, num_workers=2, pin_memory=True))
    xs, ys = (mg.cat(column) for column in zip(*batches))
    assert sorted(xs.tolist()) == list(range(10)) != xs.tolist() and ys.equal(xs * 2)
    assert len(DataLoader(data, 4, drop_last=True)) == 2


def test_an_endless_sampler_is_lazy():
    data = [{"x": mg.ones(2) * i, "y": i} for i in range(3)]
    loader = DataLoader(data, 5, sampler=RandomSampler(data, True, 10**10))
    for batch in itertools.islice(loader, 3):
        assert batch["x"][:, 0].tolist() == batch["y"].tolist()
    assert len(loader) == 2 * 10**9
