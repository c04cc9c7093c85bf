"""Planted: a slow line, a leak, vanishing gradients and a layer that is cut off."""

import torch
from torch import nn

torch.manual_seed(0)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(32, 64)
        self.body = nn.Sequential(
            *[nn.Sequential(nn.Linear(64, 64), nn.Sigmoid()) for _ in range(6)]
        )
        self.side = nn.Linear(64, 64)
        self.head = nn.Linear(64, 4)

    def forward(self, x):
        h = self.body(self.stem(x))
        return self.head(h + self.side(h).detach())


def main():
    model = Net()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    x, y = torch.randn(128, 32), torch.randint(4, (128,))
    history = []
    for _ in range(12):
        batch = torch.stack([row / row.norm() for row in x])
        scores = model(batch)
        loss = nn.functional.cross_entropy(scores, y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        history.append(batch[0])


main()
