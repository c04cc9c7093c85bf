"""AlexNet, in the form for one GPU (Krizhevsky, 2014)."""

from typing import Any

from .... import nn
from ....core import Tensor
from .weights import WeightsEnum, builder, imagenet

__all__ = ["AlexNet", "AlexNet_Weights", "alexnet"]


def _with_relu(layer: nn.Module) -> list[Any]:
    return [layer, nn.ReLU(inplace=True)]


class AlexNet(nn.Module):
    """Five convolutions, and three fully connected layers."""

    def __init__(self, num_classes: int = 1000, dropout: float = 0.5) -> None:
        self.features = nn.Sequential(
            *_with_relu(nn.Conv2d(3, 64, 11, stride=4, padding=2)),
            nn.MaxPool2d(3, stride=2),
            *_with_relu(nn.Conv2d(64, 192, 5, padding=2)),
            nn.MaxPool2d(3, stride=2),
            *_with_relu(nn.Conv2d(192, 384, 3, padding=1)),
            *_with_relu(nn.Conv2d(384, 256, 3, padding=1)),
            *_with_relu(nn.Conv2d(256, 256, 3, padding=1)),
            nn.MaxPool2d(3, stride=2),
        )
        self.avgpool = nn.AdaptiveAvgPool2d((6, 6))
        self.classifier = nn.Sequential(
            nn.Dropout(dropout),
            *_with_relu(nn.Linear(256 * 6 * 6, 4096)),
            nn.Dropout(dropout),
            *_with_relu(nn.Linear(4096, 4096)),
            nn.Linear(4096, num_classes),
        )

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


class AlexNet_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("alexnet-owt-7be5be79.pth")


alexnet = builder("alexnet", AlexNet_Weights, AlexNet)
