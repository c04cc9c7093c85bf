"""SqueezeNet (Iandola and others, 2016): its 3 x 3 convolutions see few channels."""

from functools import partial

from .... import nn
from ....core import Tensor
from ....ops.joining import cat
from .weights import WeightsEnum, builder, imagenet

__all__ = [
    "SqueezeNet", "SqueezeNet1_0_Weights", "SqueezeNet1_1_Weights",
    "squeezenet1_0", "squeezenet1_1",
]  # fmt: skip

# For each version: the first convolution's channels and side, and then the fire modules of each
# stage, by the channels that they squeeze to. A stage begins by pooling.
VERSIONS = {
    "1_0": (96, 7, [[16, 16, 32], [32, 48, 48, 64], [64]]),
    "1_1": (64, 3, [[16, 16], [32, 32], [48, 48, 64, 64]]),
}
EXPANSION = 4  # in each of a fire module's two branches


class Fire(nn.Module):
    """Squeezes to a few channels, and expands them by two convolutions side by side."""

    def __init__(self, inplanes: int, squeezed: int, by_1x1: int, by_3x3: int) -> None:
        self.squeeze = nn.Conv2d(inplanes, squeezed, 1)
        self.squeeze_activation = nn.ReLU(inplace=True)
        self.expand1x1 = nn.Conv2d(squeezed, by_1x1, 1)
        self.expand1x1_activation = nn.ReLU(inplace=True)
        self.expand3x3 = nn.Conv2d(squeezed, by_3x3, 3, padding=1)
        self.expand3x3_activation = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        squeezed = self.squeeze_activation(self.squeeze(x))
        narrow = self.expand1x1_activation(self.expand1x1(squeezed))
        wide = self.expand3x3_activation(self.expand3x3(squeezed))
        return cat([narrow, wide], 1)


class SqueezeNet(nn.Module):
    """Its classifier is a convolution too, whose scores are averaged over the picture."""

    def __init__(self, version: str = "1_0", num_classes: int = 1000, dropout: float = 0.5) -> None:
        if version not in VERSIONS:
            raise ValueError(f"SqueezeNet: the version is '1_0' or '1_1', not {version!r}")
        channels, side, stages = VERSIONS[version]
        layers: list[nn.Module] = [nn.Conv2d(3, channels, side, stride=2), nn.ReLU(inplace=True)]
        for stage in stages:
            layers.append(nn.MaxPool2d(3, stride=2, ceil_mode=True))
            for squeezed in stage:
                branch = EXPANSION * squeezed
                layers.append(Fire(channels, squeezed, branch, branch))
                channels = 2 * branch
        scores = nn.Conv2d(channels, num_classes, 1)
        self.num_classes = num_classes
        self.features = nn.Sequential(*layers)
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), scores, nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d((1, 1))
        )
        for layer in self.features.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_uniform_(layer.weight)
        nn.init.normal_(scores.weight, std=0.01)
        for name, parameter in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(parameter)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.features(x)).flatten(1)


class SqueezeNet1_0_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("squeezenet1_0-b66bff10.pth")


class SqueezeNet1_1_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("squeezenet1_1-b8a52dc0.pth")


squeezenet1_0 = builder("squeezenet1_0", SqueezeNet1_0_Weights, partial(SqueezeNet, "1_0"))
squeezenet1_1 = builder("squeezenet1_1", SqueezeNet1_1_Weights, partial(SqueezeNet, "1_1"))
