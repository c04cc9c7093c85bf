"""Train on Fashion-MNIST (Xiao, Rasul and Vollgraf, Zalando Research), and score on its test set.

apt-get install dataset-fashion-mnist
python examples/fashion_mnist.py mlp
python examples/fashion_mnist.py cnn
"""

import argparse
import gzip
import time
from pathlib import Path

import numpy as np

import minigrad as mg
from minigrad import nn
from minigrad.utils.data import DataLoader, TensorDataset


def mlp():
    return nn.Sequential(
        nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(),
        nn.Linear(128, 100), nn.ReLU(), nn.Linear(100, 10),
    )  # fmt: skip


def cnn():
    return nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(32 * 7 * 7, 128), nn.ReLU(), nn.Linear(128, 10),
    )  # fmt: skip


def read(folder, part):
    def numbers(kind, header):
        data = gzip.decompress((folder / f"{part}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    images = numbers("images-idx3", 16).reshape(-1, 1, 28, 28) / np.float32(255)
    return TensorDataset(mg.tensor(images), mg.tensor(numbers("labels-idx1", 8)).long())


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("model", choices=["mlp", "cnn"])
parser.add_argument("--epochs", type=int, default=8)
parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
options = parser.parse_args()
if not (options.data / "train-images-idx3-ubyte.gz").exists():
    parser.error(f"no data in {options.data}: install dataset-fashion-mnist, or pass --data")

mg.manual_seed(0)
training, test = read(options.data, "train"), read(options.data, "t10k")
model = {"mlp": mlp, "cnn": cnn}[options.model]()
optimizer, start = mg.optim.Adam(model.parameters()), time.perf_counter()
for epoch in range(options.epochs):
    optimizer.param_groups[0]["lr"] = 2e-3 * (1 - epoch / options.epochs)
    for x, y in DataLoader(training, batch_size=128, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
    with mg.no_grad():
        right = sum((model(x).argmax(1) == y).sum().item() for x, y in DataLoader(test, 500))
    print(f"epoch {epoch + 1}: {right / len(test):.2%} after {time.perf_counter() - start:.0f} s")
