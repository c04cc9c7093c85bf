"""torchinfo, torchmetrics and torchviz under `python -m minigrad run`.

Each is skipped unless it is installed. They depend on PyTorch, so install them with `--no-deps`.
"""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

MODEL = """
import torch
from torch import nn
torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ReLU(), nn.Flatten(), nn.Linear(8, 3)
)
"""


def output(package, program):
    if not find_spec(package):
        pytest.skip(f"{package} is not installed")
    command = [sys.executable, "-m", "minigrad", "run", "-c", MODEL + program]
    settings = os.environ | {"MINIGRAD_DEVICE": "numpy"}
    done = subprocess.run(command, env=settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_torchinfo():
    program = "import torchinfo; torchinfo.summary(model, (5000, 1, 4, 4), device=torch.device())"
    lines = [" ".join(line.split()) for line in output("torchinfo", program).splitlines()]
    assert "├─Conv2d: 1-1 [5000, 2, 2, 2] 20" in lines and "Total params: 51" in lines
    assert "Input size (MB): 0.32" in lines


def test_torchmetrics():
    program = """
from torchmetrics import AUROC, Accuracy, ConfusionMatrix, F1Score, MetricCollection
task = dict(task="multiclass", num_classes=2)
metrics = MetricCollection([kind(**task) for kind in (Accuracy, AUROC, ConfusionMatrix, F1Score)])
for p, labels in ([0.9, 0.4], [1, 1]), ([0.6, 0.2], [0, 0]):
    metrics(torch.tensor([[1 - each, each] for each in p]), torch.tensor(labels))
print([value.tolist() for value in metrics.compute().values()])
metrics.set_dtype(torch.float64)
print(metrics["MulticlassAccuracy"].tp.dtype)
"""
    assert output("torchmetrics", program) == "[0.5, 0.75, [[1, 1], [1, 1]], 0.5]\ntorch.float64\n"


def test_torchviz():
    program = """
import torchviz
print(torchviz.make_dot(model(torch.randn(2, 1, 4, 4)), dict(model.named_parameters())).source)
"""
    source = output("torchviz", program)
    assert source.count("AccumulateGrad") == 6 and "4.weight\n (3, 8)" in source
    assert "ReluBackward" in source and "Operation" not in source
