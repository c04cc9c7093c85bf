"""Three small networks. Each function gives a training step on one batch, on the default device."""

from functools import partial

from ... import nn, optim
from ...core import Tensor
from ...nn.functional import cross_entropy
from ...ops.sampling import randint, randn

CLASSES = 10

Step = partial[Tensor]  # `train`, with its arguments


def mlp(batch: int) -> Step:
    model = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, CLASSES))
    return _training(model, randn(batch, 784))


def cnn(batch: int) -> Step:
    model = nn.Sequential(
        nn.Conv2d(1, 16, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, padding=1),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(32 * 7 * 7, CLASSES),
    )
    return _training(model, randn(batch, 1, 28, 28))


def transformer(batch: int) -> Step:
    length = 32
    width = 64
    model = nn.Sequential(
        nn.Embedding(100, width),
        nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0.0, batch_first=True),
        nn.Flatten(),
        nn.Linear(length * width, CLASSES),
    )
    return _training(model, randint(100, (batch, length)))


def _training(model: nn.Module, x: Tensor) -> Step:
    labels = randint(CLASSES, (len(x),))
    # So small a rate keeps the loss well above zero in a check, where its digits are compared.
    optimizer = optim.Adam(model.parameters(), lr=1e-4)
    return partial(train, model, optimizer, x, labels)


def train(model: nn.Module, optimizer: optim.Optimizer, x: Tensor, labels: Tensor) -> Tensor:
    optimizer.zero_grad()
    loss = cross_entropy(model(x), labels)
    loss.backward()
    optimizer.step()
    return loss
