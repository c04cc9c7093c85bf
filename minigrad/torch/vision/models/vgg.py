"""VGG (Simonyan and Zisserman, 2014): only 3 x 3 convolutions, in five stages."""

from functools import partial
from typing import Any

from .... import nn
from ....core import Tensor
from .weights import WeightsEnum, builder, imagenet


def _stages(*convolutions: int) -> list[Any]:
    """The channels of each convolution, given how many each stage has. "M" is a max pool."""
    plan: list[Any] = []
    for channels, count in zip([64, 128, 256, 512, 512], convolutions):
        plan += [channels] * count + ["M"]
    return plan


cfgs = {  # by their letters in the paper
    "A": _stages(1, 1, 2, 2, 2),
    "B": _stages(2, 2, 2, 2, 2),
    "D": _stages(2, 2, 3, 3, 3),
    "E": _stages(2, 2, 4, 4, 4),
}


def make_layers(cfg: list[Any], batch_norm: bool = False) -> nn.Sequential:
    features = nn.Sequential()
    channels = 3
    for step in cfg:
        if step == "M":
            features.append(nn.MaxPool2d(2, stride=2))
            continue
        features.append(nn.Conv2d(channels, step, 3, padding=1))
        if batch_norm:
            features.append(nn.BatchNorm2d(step))
        features.append(nn.ReLU(inplace=True))
        channels = step
    return features


class VGG(nn.Module):
    """`features`, and three fully connected layers."""

    def __init__(
        self, features: nn.Module, num_classes: int = 1000, init_weights: bool = True,
        dropout: float = 0.5,
    ) -> None:  # fmt: skip
        self.features = features
        self.avgpool = nn.AdaptiveAvgPool2d((7, 7))
        self.classifier = nn.Sequential()
        for inputs in (512 * 7 * 7, 4096):
            hidden = nn.Linear(inputs, 4096)
            self.classifier.extend([hidden, nn.ReLU(inplace=True), nn.Dropout(dropout)])
        self.classifier.append(nn.Linear(4096, num_classes))
        if init_weights:
            self.apply(_initialise)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def _initialise(layer: Any) -> None:
    if isinstance(layer, nn.Conv2d):
        nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    elif isinstance(layer, nn.Linear):
        nn.init.normal_(layer.weight, std=0.01)
    if getattr(layer, "bias", None) is not None:
        nn.init.zeros_(layer.bias)


def _vgg(letter: str, batch_norm: bool, **settings: Any) -> VGG:
    return VGG(make_layers(cfgs[letter], batch_norm), **settings)


class VGG11_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("vgg11-8a719046.pth")


class VGG13_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("vgg13-19584684.pth")


class VGG16_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("vgg16-397923af.pth")


class VGG19_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("vgg19-dcbb9e9d.pth")


class VGG11_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("vgg11_bn-6002323d.pth")


class VGG13_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("vgg13_bn-abd245e5.pth")


class VGG16_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("vgg16_bn-6c64b313.pth")


class VGG19_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = imagenet("vgg19_bn-c79401a0.pth")


vgg11 = builder("vgg11", VGG11_Weights, partial(_vgg, "A", False), init_weights=False)
vgg13 = builder("vgg13", VGG13_Weights, partial(_vgg, "B", False), init_weights=False)
vgg16 = builder("vgg16", VGG16_Weights, partial(_vgg, "D", False), init_weights=False)
vgg19 = builder("vgg19", VGG19_Weights, partial(_vgg, "E", False), init_weights=False)
vgg11_bn = builder("vgg11_bn", VGG11_BN_Weights, partial(_vgg, "A", True), init_weights=False)
vgg13_bn = builder("vgg13_bn", VGG13_BN_Weights, partial(_vgg, "B", True), init_weights=False)
vgg16_bn = builder("vgg16_bn", VGG16_BN_Weights, partial(_vgg, "D", True), init_weights=False)
vgg19_bn = builder("vgg19_bn", VGG19_BN_Weights, partial(_vgg, "E", True), init_weights=False)

__all__ = [name for name in dir() if name.lower().startswith("vgg")]
